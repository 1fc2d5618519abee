// The least that any CUDA program does: it creates a context, and then writes a byte. For bench/startup.py.
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver) {
    return EXIT_FAILURE;
  }
  int (*start)(unsigned flags) = dlsym(driver, "cuInit");
  int (*retain_context)(void **context, int card) = dlsym(driver, "cuDevicePrimaryCtxRetain");
  void *context = NULL;
  if (start(0) != 0 || retain_context(&context, 0) != 0) {
    return EXIT_FAILURE;
  }
  return write(STDOUT_FILENO, "", 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
