// The library calls of the CPU.
#include "device/cpu/cpu.h"
#include "device/host_functions.h"

extern const Routine cpu_matrix_product;
extern const Routine cpu_linear_algebra;
extern const Routine cpu_fft;

static const Routine *const routines[] = {
    [LIBRARY_CUSTOM_CALL] = &host_function_routine,
    [LIBRARY_MATRIX_PRODUCT] = &cpu_matrix_product,
    [LIBRARY_CHOLESKY] = &cpu_linear_algebra,
    [LIBRARY_TRIANGULAR_SOLVE] = &cpu_linear_algebra,
    [LIBRARY_LU] = &cpu_linear_algebra,
    [LIBRARY_QR] = &cpu_linear_algebra,
    [LIBRARY_HOUSEHOLDER_PRODUCT] = &cpu_linear_algebra,
    [LIBRARY_EIGH] = &cpu_linear_algebra,
    [LIBRARY_SVD] = &cpu_linear_algebra,
    [LIBRARY_FFT] = &cpu_fft,
};

const Routine *cpu_find_routine(LibraryRoutine routine) {
  return (int)routine < COUNT_OF(routines) ? routines[routine] : NULL;
}
