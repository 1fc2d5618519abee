// The library calls of NVIDIA's GPUs. Each function of a routine makes its device's context current itself.
#include "device/cuda/cuda.h"
#include "device/host_functions.h"

extern const Routine cuda_matrix_product;
extern const Routine cuda_linear_algebra;
extern const Routine cuda_fft;
extern const Routine cuda_layer;

static const Routine *const routines[] = {
    [LIBRARY_CUSTOM_CALL] = &host_function_routine,
    [LIBRARY_MATRIX_PRODUCT] = &cuda_matrix_product,
    [LIBRARY_CHOLESKY] = &cuda_linear_algebra,
    [LIBRARY_TRIANGULAR_SOLVE] = &cuda_linear_algebra,
    [LIBRARY_LU] = &cuda_linear_algebra,
    [LIBRARY_QR] = &cuda_linear_algebra,
    [LIBRARY_HOUSEHOLDER_PRODUCT] = &cuda_linear_algebra,
    [LIBRARY_EIGH] = &cuda_linear_algebra,
    [LIBRARY_SVD] = &cuda_linear_algebra,
    [LIBRARY_FFT] = &cuda_fft,
    [LIBRARY_ATTENTION] = &cuda_layer,
    [LIBRARY_ATTENTION_GRADIENT] = &cuda_layer,
    [LIBRARY_CONVOLUTION] = &cuda_layer,
};

const Routine *cuda_find_routine(LibraryRoutine routine) {
  return (int)routine < COUNT_OF(routines) ? routines[routine] : NULL;
}
