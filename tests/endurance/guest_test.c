// Troupe as a guest in another's process, which opens it with dlopen and has no other link to it.
#include <dlfcn.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/troupe.h"
#include "tests/support/test.h"
#include "tests/support/usage.h"

// The function of this name in a library.
#define IN(library, name) ((__typeof__(name) *)dlsym(library, #name))

static const char SQUARE[] = "HloModule square\nENTRY main {\nx = f32[64,64] parameter(0)\n"
                             "y = f32[64,64] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
                             "ROOT z = f32[64,64] add(y, x)\n}";

static void *open_library(void) {
  const char *path = getenv("TROUPE_LIBRARY");
  void *library = dlopen(path ? path : "libtroupe.so", RTLD_NOW | RTLD_GLOBAL);
  CU_ASSERT_PTR_NOT_NULL_FATAL(library);
  return library;
}

static troupe_runtime *open_runtime(void *library) {
  troupe_runtime *runtime = NULL;
  CU_ASSERT_PTR_NULL_FATAL(IN(library, troupe_open)(NULL, &runtime));
  return runtime;
}

// Gives the right value once, and an error once.
static bool works(void *library, troupe_runtime *runtime) {
  float values[64 * 64] = {3};
  troupe_array array = {{TROUPE_F32, 2, (int64_t[]){64, 64}}, values};
  troupe_program *program = NULL;
  troupe_buffer *argument = NULL;
  troupe_buffer *result = NULL;
  troupe_error *refusal = IN(library, troupe_compile)(runtime, SQUARE, sizeof SQUARE / 2, NULL, &program);
  troupe_error *error = IN(library, troupe_compile)(runtime, SQUARE, strlen(SQUARE), NULL, &program);
  troupe_device *device = IN(library, troupe_device_at)(runtime, 0);
  error = error ? error : IN(library, troupe_upload)(device, &array, &argument, NULL);
  error = error ? error : IN(library, troupe_run)(program, NULL, &argument, 1, &result, 1, NULL);
  error = error ? error : IN(library, troupe_download)(result, values, sizeof values, NULL);
  bool is_right = refusal && !error && values[0] == 12;
  IN(library, troupe_error_free)(error);
  IN(library, troupe_error_free)(refusal);
  IN(library, troupe_buffer_free)(result);
  IN(library, troupe_buffer_free)(argument);
  IN(library, troupe_program_free)(program);
  return is_right;
}

static bool visit(void) {
  void *library = open_library();
  troupe_runtime *runtime = open_runtime(library);
  bool is_right = works(library, runtime);
  IN(library, troupe_close)(runtime);
  return dlclose(library) == 0 && is_right;
}

typedef struct {
  void (*handlers[NSIG])(int);
  bool blocked[NSIG];
  void *allocators[4];
} HostState;

static void read_host_state(HostState *state) {
  memset(state, 0, sizeof *state);
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    state->handlers[number] = action.sa_handler;
    state->blocked[number] = sigismember(&mask, number) == 1;
  }
  const char *const names[] = {"malloc", "free", "realloc", "posix_memalign"};
  for (int position = 0; position < COUNT_OF(names); position++) {
    state->allocators[position] = dlsym(RTLD_DEFAULT, names[position]);
  }
}

TEST(it_leaves_signals_malloc_rounding_and_the_output_alone) {
  HostState before;
  HostState during;
  read_host_state(&before);
  fflush(NULL);
  int output = memfd_create("output", 0);
  int originals[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  fesetround(FE_UPWARD);

  void *library = open_library();
  troupe_runtime *runtime = open_runtime(library);
  bool is_right = works(library, runtime);
  read_host_state(&during);
  IN(library, troupe_close)(runtime);

  int rounding = fegetround();
  fesetround(FE_TONEAREST);
  fflush(NULL);
  for (int position = 0; position < 2; position++) {
    dup2(originals[position], STDOUT_FILENO + position);
    close(originals[position]);
  }
  CU_ASSERT(is_right);
  CU_ASSERT_EQUAL(rounding, FE_UPWARD);
  CU_ASSERT_EQUAL(lseek(output, 0, SEEK_END), 0);
  for (int number = 1; number < NSIG; number++) {
    CU_ASSERT(before.handlers[number] == during.handlers[number] &&
              before.blocked[number] == during.blocked[number]);
  }
  CU_ASSERT(memcmp((void *)before.allocators, (void *)during.allocators, sizeof before.allocators) == 0);
  // A program that is linked to Troupe would get any `malloc` that Troupe or its libraries define.
  Dl_info source = {0};
  dladdr(dlsym(library, "malloc"), &source);
  CU_ASSERT(strstr(source.dli_fname, "/libc.so") || strstr(source.dli_fname, "san.so"));
  close(output);
  dlclose(library);
}

// A thread of Troupe's that let the signal in would end the process.
TEST(a_signal_that_the_host_blocks_later_stays_pending) {
  void *library = open_library();
  troupe_runtime *runtime = open_runtime(library);
  CU_ASSERT(works(library, runtime));
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  kill(getpid(), SIGTERM);
  CU_ASSERT(works(library, runtime));
  CU_ASSERT_EQUAL(sigtimedwait(&signals, NULL, &(struct timespec){0}), SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
  IN(library, troupe_close)(runtime);
  dlclose(library);
}

TEST(it_works_in_a_host_that_ignores_its_children) {
  setenv("TROUPE_CACHE_DIR", "", 1);
  signal(SIGCHLD, SIG_IGN);
  CU_ASSERT(visit());
  signal(SIGCHLD, SIG_DFL);
  unsetenv("TROUPE_CACHE_DIR");
}

TEST(two_runtimes_are_independent) {
  void *library = open_library();
  troupe_runtime *first = open_runtime(library);
  troupe_runtime *second = open_runtime(library);
  CU_ASSERT(works(library, first) && works(library, second));
  IN(library, troupe_close)(first);
  CU_ASSERT(works(library, second));
  IN(library, troupe_close)(second);
  dlclose(library);
}

TEST(it_survives_any_limit_on_descriptors) {
  void *library = open_library();
  CU_ASSERT(visit()); // Its libraries are then loaded.
  struct rlimit original;
  getrlimit(RLIMIT_NOFILE, &original);
  bool has_worked = false;
  int refusals = 0;
  for (rlim_t limit = 0; !has_worked && limit < original.rlim_cur; limit++) {
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, original.rlim_max});
    troupe_runtime *runtime = NULL;
    troupe_error *error =
        IN(library, troupe_open)(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "cpu"), &runtime);
    has_worked = !error && works(library, runtime);
    refusals += !has_worked;
    IN(library, troupe_error_free)(error);
    IN(library, troupe_close)(runtime);
  }
  setrlimit(RLIMIT_NOFILE, &original);
  CU_ASSERT(has_worked && refusals > 0);
  dlclose(library);
}

static void *visit_on_thread(void *is_right) {
  *(bool *)is_right = visit();
  return NULL;
}

// Each visit is on a thread that ends after the library has been closed.
TEST(it_can_be_loaded_and_unloaded_again_and_again) {
  CU_ASSERT(visit());
  Usage before = usage_now();
  for (int turn = 0; turn < 3; turn++) {
    bool is_right = false;
    pthread_t thread;
    pthread_create(&thread, NULL, visit_on_thread, &is_right);
    pthread_join(thread, NULL);
    CU_ASSERT(is_right);
  }
  CU_ASSERT(threads_fall_to(before.threads));
  CU_ASSERT(usage_now().descriptors <= before.descriptors);
}

// As the driver declares them.
int cuInit(unsigned flags);
int cuCtxCreate_v2(void **context, unsigned flags, int device);
int cuCtxGetCurrent(void **context);
int cuCtxDestroy_v2(void *context);

TEST(it_leaves_the_current_cuda_context_alone) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  if (!driver || IN(driver, cuInit)(0) != 0) {
    test_skip("a GPU");
  }
  void *own = NULL;
  for (int turn = 0; turn < 2; turn++) {
    CU_ASSERT_FATAL(turn == 0 || IN(driver, cuCtxCreate_v2)(&own, 0, 0) == 0);
    void *library = open_library();
    void *current[3] = {0};
    troupe_runtime *runtime = open_runtime(library);
    IN(driver, cuCtxGetCurrent)(&current[0]);
    CU_ASSERT(works(library, runtime));
    IN(driver, cuCtxGetCurrent)(&current[1]);
    IN(library, troupe_close)(runtime);
    IN(driver, cuCtxGetCurrent)(&current[2]);
    CU_ASSERT(current[0] == own && current[1] == own && current[2] == own);
    dlclose(library);
  }
  IN(driver, cuCtxDestroy_v2)(own);
}
