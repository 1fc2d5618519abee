// A benchmark: the time and memory to read and plan programs of 12,000 and 120,000 ops, in several shapes.
// Ten times the ops should cost at most fifteen times as much. An argument picks one shape.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/compiler.h"
#include "compiler/sharding/sharding.h"
#include "hlo/read.h"

enum { FEWER_OPS = 12000, MORE_OPS = 120000, MOST_GROWTH = 15 };

#define MATRIX "tensor<128x128xf32>"
#define ROW "tensor<128xf32>"
#define COUNTER "tensor<i32>"

// Each link computes %x<n+1> from %x<n>, and returns how many ops it wrote.
static int elementwise_link(Text *text, int n) {
  text_append(text, "%%x%d = stablehlo.%s %%x%d, %%x%d : " MATRIX "\n", n + 1, n % 2 ? "add" : "multiply", n,
              n - n % 7);
  return 1;
}

static int view_link(Text *text, int n) {
  text_append(text, "%%a%d = stablehlo.transpose %%x%d, dims = [1, 0] : (" MATRIX ") -> " MATRIX "\n", n, n);
  text_append(text, "%%b%d = stablehlo.reverse %%a%d, dims = [0] : " MATRIX "\n", n, n);
  text_append(text, "%%x%d = stablehlo.add %%b%d, %%x%d : " MATRIX "\n", n + 1, n, n);
  return 3;
}

static int normalising_link(Text *text, int n) {
  text_append(text, "%%a%d = stablehlo.exponential %%x%d : " MATRIX "\n", n, n);
  text_append(
      text,
      "%%b%d = stablehlo.reduce(%%a%d init: %%zero) applies stablehlo.add across dimensions = [%d] : (" MATRIX
      ", tensor<f32>) -> " ROW "\n",
      n, n, n / 3 % 2);
  text_append(text, "%%c%d = stablehlo.broadcast_in_dim %%b%d, dims = [0] : (" ROW ") -> " MATRIX "\n", n, n);
  text_append(text, "%%x%d = stablehlo.divide %%a%d, %%c%d : " MATRIX "\n", n + 1, n, n);
  return 4;
}

static int product_link(Text *text, int n) {
  text_append(text,
              "%%x%d = stablehlo.dot_general %%x%d, %%x%d, contracting_dims = [1] x [0] : (" MATRIX
              ", " MATRIX ") -> " MATRIX "\n",
              n + 1, n, n / 2);
  return 1;
}

// Its products read early layers, as a backward pass does, so that many arrays are live at once.
static int layer_link(Text *text, int n) {
  return n % 8 == 0   ? product_link(text, n)
         : n % 8 == 4 ? normalising_link(text, n)
                      : elementwise_link(text, n);
}

static int update_link(Text *text, int n) {
  text_append(text, "%%a%d = stablehlo.constant dense<%d> : " COUNTER "\n", n, n % 128);
  text_append(text,
              "%%b%d = stablehlo.dynamic_slice %%x%d, %%index, %%a%d, sizes = [2, 2] : (" MATRIX ", " COUNTER
              ", " COUNTER ") -> tensor<2x2xf32>\n",
              n, n, n);
  text_append(text,
              "%%x%d = stablehlo.dynamic_update_slice %%x%d, %%b%d, %%a%d, %%index : (" MATRIX
              ", tensor<2x2xf32>, " COUNTER ", " COUNTER ") -> " MATRIX "\n",
              n + 1, n, n, n);
  return 3;
}

static void begin_loop(Text *text, const char *name, int n, const char *initial, const char *state) {
  text_append(text, "%%%si%d, %%%s%d = stablehlo.while(%%i = %%index, %s = %s) : " COUNTER ", " MATRIX "\n",
              name, n, name, n, state, initial);
  text_append(text,
              "cond {\n%%goes = stablehlo.compare LT, %%i, %%ten : (" COUNTER ", " COUNTER ") -> tensor<i1>\n"
              "stablehlo.return %%goes : tensor<i1>\n} do {\n%%next = stablehlo.add %%i, %%one : " COUNTER
              "\n");
}

static int loop_link(Text *text, int n) {
  char initial[32];
  (void)snprintf(initial, sizeof initial, "%%x%d", n);
  begin_loop(text, "x", n + 1, initial, "%state");
  text_append(text, "%%y = stablehlo.tanh %%state : " MATRIX "\nstablehlo.return %%next, %%y : " COUNTER
                    ", " MATRIX "\n}\n");
  return 4;
}

typedef struct {
  const char *name;
  int (*write_link)(Text *text, int n);
  bool is_in_loop;
  bool returns_all;
  bool is_sharded; // By rows, over four devices.
} Family;

static const Family families[] = {
    {"elementwise", elementwise_link},
    {"results", elementwise_link, .returns_all = true},
    {"views", view_link},
    {"reductions", normalising_link},
    {"layers", layer_link},
    {"updates", update_link},
    {"loops", loop_link},
    {"loop-body", layer_link, .is_in_loop = true},
    {"sharded", layer_link, .is_sharded = true},
    {"shard-views", view_link, .is_sharded = true},
};

static void write_list(Text *text, int first, int last, bool of_types) {
  for (int n = first; n <= last; n++) {
    text_append(text, of_types ? "%s" MATRIX : "%s%%x%d", n > first ? ", " : "", n);
  }
}

static void write_program(Text *text, const Family *family, int op_count) {
  Text body = {0};
  int last = 0;
  for (int written = 0; written < op_count; last++) {
    written += family->write_link(&body, last);
  }
  int first = family->returns_all ? 1 : last;
  text_append(text, "module attributes {mhlo.num_partitions = %d} {\n", family->is_sharded ? 4 : 1);
  text_append(text,
              "func.func @main(%%%s: " MATRIX " {mhlo.sharding = \"{devices=[4,1]<=[4]}\"}, %%index: " COUNTER
              ") -> (",
              family->is_in_loop ? "input" : "x0");
  write_list(text, first, last, true);
  text_append(text, ") {\n%%zero = stablehlo.constant dense<0.0> : tensor<f32>\n"
                    "%%one = stablehlo.constant dense<1> : " COUNTER
                    "\n%%ten = stablehlo.constant dense<10> : " COUNTER "\n");
  if (family->is_in_loop) {
    begin_loop(text, "final", 0, "%input", "%x0");
    text_append(text, "%sstablehlo.return %%next, %%x%d : " COUNTER ", " MATRIX "\n}\nreturn %%final0",
                text_string(&body), last);
  } else {
    text_append(text, "%sreturn ", text_string(&body));
    write_list(text, first, last, false);
  }
  text_append(text, " : ");
  write_list(text, first, last, true);
  text_append(text, "\n}\n}\n");
  text_free(&body);
}

static Status read_and_plan(const Family *family, int op_count) {
  static const Target target = {
      TARGET_GPU, "", "sm_90", .processors = 132, .shared_bytes = 227 << 10, .largest_cluster = 16};
  Text text = {0};
  write_program(&text, family, op_count);
  Module *module = NULL;
  Status status = read_module(text.bytes, text.length, family->name, &module);
  text_free(&text);
  status = status ? status : shard_module(module);
  Executable *executable = NULL;
  return status ? status : compile_module(module, &target, &(CompileOptions){0}, &executable);
}

typedef struct {
  double seconds; // Of the processor, so that other work on the machine does not count.
  double megabytes;
} Cost;

// In a process of its own, for the sake of the peak. A failure costs nothing.
static Cost measure(const Family *family, int op_count) {
  (void)fflush(stdout);
  if (fork() == 0) {
    Status failure = read_and_plan(family, op_count);
    if (failure) {
      (void)fprintf(stderr, "%s\n", status_message(failure));
    }
    _exit(failure != NULL);
  }
  int wait_status = -1;
  struct rusage usage = {0};
  wait3(&wait_status, 0, &usage);
  double seconds = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                   (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
  return wait_status ? (Cost){0} : (Cost){seconds, (double)usage.ru_maxrss / 1024};
}

int main(int count, char **words) {
  bool is_linear = true;
  printf("%-12s %19s %19s %12s\n", "", "12,000 ops", "120,000 ops", "growth");
  for (const Family *family = families; family < families + COUNT_OF(families); family++) {
    if (count > 1 && strcmp(words[1], family->name) != 0) {
      continue;
    }
    Cost fewer = measure(family, FEWER_OPS);
    Cost more = measure(family, MORE_OPS);
    Cost growth = {more.seconds / fewer.seconds, more.megabytes / fewer.megabytes};
    printf("%-12s %7.2f s %6.0f MB %7.2f s %6.0f MB %6.1f %5.1f\n", family->name, fewer.seconds,
           fewer.megabytes, more.seconds, more.megabytes, growth.seconds, growth.megabytes);
    is_linear =
        is_linear && more.seconds > 0 && growth.seconds <= MOST_GROWTH && growth.megabytes <= MOST_GROWTH;
  }
  return is_linear ? EXIT_SUCCESS : EXIT_FAILURE;
}
