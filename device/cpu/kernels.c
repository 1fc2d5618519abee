// A CPU kernel is a function in a shared library, which runs a range of blocks.
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include "device/binary.h"
#include "device/cpu/cpu.h"
#include "device/cpu/host_compiler.h"
#include "device/files.h"
#include "device/thread_pool.h"

typedef void KernelFunction(void *const *arguments, int64_t first_block, int64_t end_block);

const char cpu_dialect[] =
    "#define TR_FUNCTION static inline __attribute__((always_inline))\n"
    "#define TR_RESTRICT __restrict__\n"
    "#define TR_ALIGNED(bytes) __attribute__((aligned(bytes)))\n"
    "#define TR_PRAGMA(words) _Pragma(#words)\n"
    "#define TR_UNROLL(count) TR_PRAGMA(GCC unroll count)\n"
    "#define TR_KERNEL(name, count, threads) \\\n"
    "  void name(void *const *__restrict__ tr_arguments, long long tr_first, long long tr_end)\n"
    "#define TR_ARGUMENT(position) (tr_arguments[position])\n"
    "#define TR_FOR_BLOCKS(block) for (long long block = tr_first; block < tr_end; block++)\n";

// GCC 12 can misplace a vectorised local array in the red zone, and then faults on an aligned store to it.
#define OPTIONS "-O2 -mno-red-zone -fvect-cost-model=dynamic --param=vect-epilogues-nomask=0 -march="

Status cpu_describe_compiler(const Target *target, Text *description) {
  // Asking starts a process, so the answer is kept.
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static Digest answer;
  static bool has_answer;
  pthread_mutex_lock(&lock);
  Status status = NULL;
  if (!has_answer) {
    Text text = {0};
    status = host_compiler_describe(OPTIONS "native", &text);
    answer = digest_of(text_string(&text), text.length);
    has_answer = !status;
    text_free(&text);
  }
  text_append_bytes(description, &answer, sizeof answer);
  pthread_mutex_unlock(&lock);
  text_append(description, "%s, glibc %s\n", cpu_compiler_architecture(target), gnu_get_libc_version());
  return status;
}

Status cpu_compile(const Target *target, const char *source, Text *binary) {
  Text options = {0};
  text_append(&options, OPTIONS "%s", cpu_compiler_architecture(target));
  Status status = host_compile(text_string(&options), source, binary);
  text_free(&options);
  return status;
}

Status cpu_load_module(Device *device, const void *binary, size_t size, void **out_module) {
  (void)device;
  Text path = {0};
  TRY(file_create_temporary(binary, size, &path));
  *out_module = dlopen(path.bytes, RTLD_NOW | RTLD_LOCAL);
  Status status = NULL;
  if (!*out_module) {
    status = status_error(STATUS_UNAVAILABLE, "cannot load CPU kernels (TMPDIR must allow running code): %s",
                          dlerror());
  }
  unlink(path.bytes);
  text_free(&path);
  return status;
}

void cpu_unload_module(Device *device, void *module) {
  (void)device;
  dlclose(module);
}

Status cpu_load_kernel(Device *device, void *module, const Kernel *kernel, void **out_entry) {
  (void)device;
  *out_entry = dlsym(module, kernel->name);
  return *out_entry ? NULL : status_error(STATUS_INTERNAL, "the kernel %s was not built", kernel->name);
}

typedef struct {
  KernelFunction *function;
  void *const *arguments;
} Launch;

static void run_blocks(void *context, int64_t first, int64_t end) {
  const Launch *launch = context;
  launch->function(launch->arguments, first, end);
}

Status cpu_launch(Device *device, const Kernel *kernel, void *entry, void *const *arguments) {
  Launch launch = {(KernelFunction *)entry, arguments};
  thread_pool_run(device->threads, kernel->blocks, kernel->work, run_blocks, &launch);
  return NULL;
}
