// Streams through resident kernels and through the bus, from the outside.
#include <jemalloc/jemalloclocal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/thread.h"
#include "tests/api/harness.h"

// For ever: takes (number, bytes), and hands out (number + what the state has gathered, bytes + 1). The state
// stays 0, which the compiler cannot know, and its size chooses the kernel's team.
static const char ECHO[] =
    "func.func @main(%%start: tensor<%2$dxi32>) -> tensor<%2$dxi32> {\n"
    "  %%first = stablehlo.create_token : !stablehlo.token\n"
    "  %%end:2 = stablehlo.while(%%state = %%start, %%token = %%first) : tensor<%2$dxi32>, !stablehlo.token\n"
    "  cond {\n"
    "    %%yes = stablehlo.constant dense<true> : tensor<i1>\n"
    "    stablehlo.return %%yes : tensor<i1>\n"
    "  } do {\n"
    "    %%fed:3 = \"stablehlo.infeed\"(%%token) : (!stablehlo.token)\n"
    "        -> (tensor<i32>, tensor<%1$dxui8>, !stablehlo.token)\n"
    "    %%numbers = stablehlo.broadcast_in_dim %%fed#0, dims = [] : (tensor<i32>) -> tensor<%2$dxi32>\n"
    "    %%next = stablehlo.multiply %%state, %%numbers : tensor<%2$dxi32>\n"
    "    %%last = stablehlo.slice %%next [%3$d:%2$d] : (tensor<%2$dxi32>) -> tensor<1xi32>\n"
    "    %%gathered = stablehlo.reshape %%last : (tensor<1xi32>) -> tensor<i32>\n"
    "    %%number = stablehlo.add %%fed#0, %%gathered : tensor<i32>\n"
    "    %%ones = stablehlo.constant dense<1> : tensor<%1$dxui8>\n"
    "    %%bytes = stablehlo.add %%fed#1, %%ones : tensor<%1$dxui8>\n"
    "    %%after = \"stablehlo.outfeed\"(%%number, %%bytes, %%fed#2)\n"
    "        : (tensor<i32>, tensor<%1$dxui8>, !stablehlo.token) -> !stablehlo.token\n"
    "    stablehlo.return %%next, %%after : tensor<%2$dxi32>, !stablehlo.token\n"
    "  }\n"
    "  return %%end#0 : tensor<%2$dxi32>\n"
    "}\n";

typedef struct {
  troupe_runtime *runtime;
  troupe_device *device;
  troupe_feed *infeed;
  troupe_feed *outfeed;
  troupe_program *program;
  troupe_buffer *state;
  int64_t bytes;
  int32_t count;   // For the writer to put.
  unsigned stalls; // If not 0, each side pauses once in so many items, at random.
} Echo;

static Echo echo_in(troupe_runtime *runtime, int device, int bytes, int state_size) {
  Echo echo = {runtime, troupe_device_at(runtime, device), .bytes = bytes};
  echo.infeed = troupe_device_feed(echo.device, TROUPE_INFEED, 0);
  echo.outfeed = troupe_device_feed(echo.device, TROUPE_OUTFEED, 0);
  Text text = {0};
  text_append(&text, ECHO, bytes, state_size, state_size - 1);
  echo.program = compile(runtime, text_string(&text));
  text_free(&text);
  void *zeros = memory_allocate(sizeof(int32_t) * (size_t)state_size);
  echo.state = upload(echo.device, &(troupe_array){SHAPE(TROUPE_S32, state_size), zeros});
  memory_free(zeros);
  return echo;
}

static Echo set_up(int bytes) {
  return echo_in(open_runtime(0), 0, bytes, 1);
}

static void free_echo(const Echo *echo) {
  troupe_buffer_free(echo->state);
  troupe_program_free(echo->program);
}

static void tear_down(const Echo *echo) {
  free_echo(echo);
  close_runtime(echo->runtime);
}

static troupe_buffer *start(const Echo *echo) {
  return call(echo->program, NULL, echo->state);
}

static void stop(const Echo *echo, troupe_buffer *result) {
  troupe_feed_close(echo->infeed);
  ASSERT_FAILS_WITH(take_outcome(result), "end of stream: the infeed");
  troupe_feed_reset(echo->infeed);
}

static uint8_t byte_of(int32_t number, int64_t position) {
  return (uint8_t)((number + position) % 251);
}

static void fill(const troupe_item *item, int32_t number) {
  *(int32_t *)item->leaves[0].data = number;
  for (int64_t position = 0; position < item->leaves[1].shape.sizes[0]; position++) {
    ((uint8_t *)item->leaves[1].data)[position] = byte_of(number, position);
  }
}

static bool is_answer(const troupe_array *leaves, int32_t number) {
  bool is_right = *(int32_t *)leaves[0].data == number;
  for (int64_t position = 0; position < leaves[1].shape.sizes[0]; position++) {
    is_right &= ((uint8_t *)leaves[1].data)[position] == byte_of(number, position) + 1;
  }
  return is_right;
}

static troupe_error *borrow(const Echo *echo, int64_t timeout, troupe_item **out_item) {
  troupe_shape shapes[] = {{TROUPE_S32}, {TROUPE_U8, 1, &echo->bytes}};
  return troupe_feed_borrow(echo->infeed, shapes, 2, timeout, out_item);
}

static troupe_error *send(const Echo *echo, int32_t number, int64_t timeout) {
  troupe_item *item;
  TRY(borrow(echo, timeout, &item));
  fill(item, number);
  return troupe_feed_commit(item);
}

static bool receives(const Echo *echo, int32_t number) {
  troupe_item *item = NULL;
  troupe_error_free(troupe_feed_take(echo->outfeed, TROUPE_FOREVER, &item));
  bool is_right = item && is_answer(item->leaves, number);
  troupe_item_finish(item, NULL);
  return is_right;
}

static void stall(const Echo *echo, unsigned *seed) {
  if (echo->stalls && rand_r(seed) % echo->stalls == 0) {
    usleep(rand_r(seed) % 3000);
  }
}

static void *send_all(void *context) {
  const Echo *echo = context;
  unsigned seed = 1;
  for (int32_t number = 0; number < echo->count; number++) {
    stall(echo, &seed);
    TRY(send(echo, number, TROUPE_FOREVER));
  }
  return NULL;
}

// Returns how many items were wrong.
static int stream(Echo *echo, int32_t count) {
  echo->count = count;
  troupe_buffer *result = start(echo);
  pthread_t writer;
  ASSERT_OK(thread_start("writer", send_all, echo, &writer));
  int wrong = 0;
  unsigned seed = 2;
  for (int32_t number = 0; number < count; number++) {
    stall(echo, &seed);
    wrong += !receives(echo, number);
  }
  void *error;
  pthread_join(writer, &error);
  ASSERT_OK(error);
  stop(echo, result);
  troupe_item *item;
  ASSERT_FAILS_WITH(troupe_feed_take(echo->outfeed, 0, &item), "empty");
  return wrong;
}

static void serve_echo(void *context, troupe_item *item) {
  int32_t *next = context;
  troupe_error *error = NULL;
  if (item->direction == TROUPE_OUTFEED) {
    error =
        is_answer(item->leaves, (*next)++) ? NULL : troupe_error_create(TROUPE_INTERNAL, "a wrong answer");
  } else if (*next < 12) {
    fill(item, *next);
  } else {
    error = troupe_error_create(TROUPE_END_OF_STREAM, "that was all");
  }
  troupe_item_finish(item, error);
}

// Items that are empty, end inside a word, span windows, just fit a ring and just do not; then wider teams.
TEST(items_of_any_size_pass_through_teams_of_any_size) {
  static const int CASES[][2] = {{0, 1},    {61, 1},     {1500, 1}, {4092, 1},
                                 {4093, 1}, {300001, 1}, {60, 700}, {60, 5000}};
  troupe_runtime *runtime = open_runtime(0);
  for (int index = 0; index < COUNT_OF(CASES); index++) {
    Echo echo = echo_in(runtime, 0, CASES[index][0], CASES[index][1]);
    CU_ASSERT_EQUAL(stream(&echo, 24), 0);
    int32_t next = 0;
    troupe_run_options options =
        TROUPE_OPTIONS(troupe_run_options, .feed_handler = serve_echo, .feed_context = &next);
    ASSERT_FAILS_WITH(take_outcome(call(echo.program, &options, echo.state)), "that was all");
    CU_ASSERT_EQUAL(next, 12);
    free_echo(&echo);
  }
  close_runtime(runtime);
}

TEST(ordinary_memory_is_copied_in_and_out_and_a_wrong_shape_leaves_the_stream_as_it_was) {
  enum { BYTES = 70000 };
  static uint8_t bytes[BYTES];
  Echo echo = set_up(BYTES);
  troupe_buffer *result = start(&echo);
  int32_t number = 5;
  troupe_array leaves[] = {{{TROUPE_S32}, &number}, {SHAPE(TROUPE_U8, BYTES), bytes}};
  fill(&(troupe_item){.leaves = leaves}, 5);
  ASSERT_FAILS_WITH(troupe_feed_put(echo.infeed, leaves, 1, 0, NULL),
                    "an infeed item is (s32[]), but the program takes (s32[], u8[70000])");
  ASSERT_OK(troupe_feed_put(echo.infeed, leaves, 2, 0, NULL));
  number = 0;
  ASSERT_FAILS_WITH(troupe_feed_read(echo.outfeed, leaves, 1, TROUPE_FOREVER),
                    "an outfeed item is (s32[], u8[70000]), but the caller takes (s32[])");
  ASSERT_OK(troupe_feed_read(echo.outfeed, leaves, 2, 0));
  CU_ASSERT(is_answer(leaves, 5));
  stop(&echo, result);
  tear_down(&echo);
}

TEST(items_line_up_as_they_are_committed_whichever_way_they_travel) {
  Echo echo = set_up(8);
  troupe_item *items[3];
  for (int32_t index = 0; index < 3; index++) {
    ASSERT_OK(borrow(&echo, 0, &items[index]));
    fill(items[index], index);
  }
  ASSERT_OK(troupe_feed_commit(items[2]));
  troupe_future *taken;
  ASSERT_OK(troupe_feed_put(echo.infeed, items[1]->leaves, 2, 0, &taken));
  troupe_item_finish(items[1], NULL);
  ASSERT_OK(troupe_feed_commit(items[0]));
  troupe_buffer *result = start(&echo);
  CU_ASSERT(receives(&echo, 2) && receives(&echo, 1) && receives(&echo, 0));
  ASSERT_OK(troupe_wait(taken, 0));
  troupe_future_free(taken);

  ASSERT_OK(borrow(&echo, 0, &items[0]));
  troupe_feed_close(echo.infeed);
  ASSERT_FAILS_WITH(troupe_feed_commit(items[0]), "end of stream");
  stop(&echo, result);
  tear_down(&echo);
  troupe_item_finish(items[0], NULL);
}

TEST(a_reset_drops_small_items_and_large_ones_on_their_way) {
  for (int bytes = 8; bytes < 1 << 20; bytes += 1 << 19) {
    Echo echo = set_up(bytes);
    for (int32_t number = 0; number < 5; number++) {
      ASSERT_OK(send(&echo, number, 0));
    }
    troupe_feed_reset(echo.infeed);
    troupe_buffer *result = start(&echo);
    ASSERT_OK(send(&echo, 7, 0));
    CU_ASSERT(receives(&echo, 7));
    stop(&echo, result);
    tear_down(&echo);
  }
}

TEST(all_that_a_run_has_fed_out_can_be_taken_at_once_when_it_is_done) {
  Echo echo = set_up(1 << 19);
  for (int32_t number = 0; number < 3; number++) {
    ASSERT_OK(send(&echo, number, 0));
    stop(&echo, start(&echo));
    troupe_item *item = NULL;
    ASSERT_OK(troupe_feed_take(echo.outfeed, 0, &item));
    CU_ASSERT(is_answer(item->leaves, number));
    troupe_item_finish(item, NULL);
  }
  tear_down(&echo);
}

TEST(each_device_has_its_own_feeds) {
  troupe_runtime *runtime = open_runtime(2);
  Echo echoes[] = {echo_in(runtime, 0, 8, 1), echo_in(runtime, 1, 8, 1)};
  troupe_buffer *results[] = {start(&echoes[0]), start(&echoes[1])};
  for (int32_t number = 0; number < 10; number++) {
    ASSERT_OK(send(&echoes[number % 2], number, 0));
  }
  for (int device = 1; device >= 0; device--) {
    for (int32_t number = device; number < 10; number += 2) {
      CU_ASSERT(receives(&echoes[device], number));
    }
    stop(&echoes[device], results[device]);
    free_echo(&echoes[device]);
  }
  close_runtime(runtime);
}

TEST(closing_the_runtime_ends_a_stream_in_full_flight) {
  for (int bytes = 8; bytes < 1 << 20; bytes += 1 << 19) {
    Echo echo = set_up(bytes);
    troupe_buffer *result = start(&echo);
    for (int32_t number = 0; number < 20; number++) {
      ASSERT_OK(send(&echo, number, TROUPE_FOREVER));
    }
    troupe_item *item = NULL;
    ASSERT_OK(troupe_feed_take(echo.outfeed, TROUPE_FOREVER, &item));
    troupe_close(echo.runtime);
    ASSERT_FAILS_WITH(take_outcome(result), "the runtime was closed");
    free_echo(&echo);
    CU_ASSERT(is_answer(item->leaves, 0));
    troupe_item_finish(item, NULL);
  }
}

TEST(a_future_tells_when_a_feed_is_ready) {
  Echo echo = set_up(2000);
  troupe_future *has_item;
  troupe_future *has_room;
  ASSERT_OK(troupe_feed_ready(echo.outfeed, &has_item));
  int32_t count = 0;
  troupe_error *error;
  while (!(error = send(&echo, count, 0))) {
    count++;
  }
  ASSERT_FAILS_WITH(error, "the infeed is full");
  ASSERT_OK(troupe_feed_ready(echo.infeed, &has_room));
  CU_ASSERT(!troupe_future_is_done(has_item) && !troupe_future_is_done(has_room));
  troupe_buffer *result = start(&echo);
  ASSERT_OK(troupe_wait(has_item, TROUPE_FOREVER));
  troupe_item *item;
  ASSERT_OK(troupe_feed_take(echo.outfeed, 0, &item));
  troupe_item_finish(item, NULL);
  for (int32_t number = 1; number < count; number++) {
    CU_ASSERT(receives(&echo, number));
  }
  ASSERT_OK(troupe_wait(has_room, TROUPE_FOREVER));
  troupe_future_free(has_item);
  ASSERT_OK(troupe_feed_ready(echo.outfeed, &has_item));
  troupe_feed_close(echo.outfeed);
  CU_ASSERT(troupe_future_is_done(has_item));
  troupe_future_free(has_item);
  troupe_future_free(has_room);
  stop(&echo, result);
  tear_down(&echo);
}

static void stream_through_cancels(int bytes) {
  enum { RUNS = 12, EACH = 40 };
  Echo echo = set_up(bytes);
  int32_t next = 0;
  for (int32_t run = 0; run <= RUNS; run++) {
    troupe_buffer *result = start(&echo);
    for (int32_t number = run * EACH; number < (run + 1) * EACH; number++) {
      ASSERT_OK(send(&echo, number, TROUPE_FOREVER));
    }
    int32_t awaited = run < RUNS ? 0 : (RUNS + 1) * EACH;
    while (next < awaited) {
      CU_ASSERT(receives(&echo, next++));
    }
    if (run < RUNS) {
      usleep(run * run * 10);
      troupe_cancel(troupe_buffer_future(result));
      ASSERT_FAILS_WITH(take_outcome(result), "cancelled");
    } else {
      stop(&echo, result);
    }
    troupe_item *item;
    troupe_error *error;
    while (!(error = troupe_feed_take(echo.outfeed, 0, &item))) {
      CU_ASSERT(is_answer(item->leaves, next++));
      troupe_item_finish(item, NULL);
    }
    ASSERT_FAILS_WITH(error, "empty");
  }
  CU_ASSERT_EQUAL(next, (RUNS + 1) * EACH);
  tear_down(&echo);
}

TEST(cancelled_runs_answer_each_item_that_they_take_and_leave_the_rest_to_the_next) {
  stream_through_cancels(8);
  stream_through_cancels(5000);
}

TEST(a_polling_runtime_streams_and_lets_other_work_pass) {
  troupe_runtime *runtime;
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .actor_processors = "3-1"), &runtime),
                    "not a list");
  ASSERT_FAILS_WITH(
      troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .actor_processors = "1023"), &runtime),
      "no thread can run there");
  ASSERT_OK(troupe_open(
      &TROUPE_OPTIONS(troupe_runtime_options, .busy_polling = true, .actor_processors = "0,1-1023"),
      &runtime));
  Echo echo = echo_in(runtime, 0, 8, 1);
  troupe_program *other = compile(runtime, ADD_ONE);
  ASSERT_OK(troupe_warm_up(echo.program, echo.device));
  ASSERT_OK(troupe_warm_up(other, echo.device));
  CU_ASSERT(troupe_future_is_done(troupe_program_future(other)));
  troupe_buffer *result = start(&echo);
  for (int32_t number = 0; number < 3; number++) {
    CU_ASSERT_EQUAL(take_scalar(call_on(other, echo.device, number)), number + 1);
    ASSERT_OK(send(&echo, number, 0));
    CU_ASSERT(receives(&echo, number));
  }
  stop(&echo, result);
  troupe_program_free(other);
  tear_down(&echo);
}

static int64_t allocation_count(troupe_device *device) {
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  ASSERT_OK(troupe_device_memory(device, &statistics));
  return statistics.allocation_count;
}

static uint64_t bytes_allocated_by_this_thread(void) {
  uint64_t bytes = 0;
  size_t size = sizeof bytes;
  CU_ASSERT_EQUAL(localmallctl("thread.allocated", &bytes, &size, NULL, 0), 0);
  return bytes;
}

TEST(a_steady_step_allocates_nothing) {
  Echo echo = set_up(60);
  troupe_buffer *result = start(&echo);
  uint64_t allocated = 0;
  int64_t on_device = 0;
  for (int32_t number = 0; number < 50; number++) {
    if (number == 1) {
      on_device = allocation_count(echo.device);
      allocated = bytes_allocated_by_this_thread();
    }
    ASSERT_OK(send(&echo, number, TROUPE_FOREVER));
    CU_ASSERT(receives(&echo, number));
  }
  CU_ASSERT_EQUAL(bytes_allocated_by_this_thread(), allocated);
  CU_ASSERT_EQUAL(allocation_count(echo.device), on_device);
  stop(&echo, result);
  tear_down(&echo);
}

typedef struct {
  const Echo *echo;
  _Atomic bool is_over;
  int programs;
  int wrong;
} Churn;

// A few programs in turn, each of which has been freed, and so is loaded again.
static void *churn_programs(void *context) {
  Churn *churn = context;
  do {
    Text text = {0};
    int addend = churn->programs++ % 3;
    text_append(
        &text,
        "HloModule m ENTRY e { x = s32[] parameter(0) c = s32[] constant(%d) ROOT y = s32[] add(x, c) }",
        addend + 1);
    troupe_program *program = NULL;
    TRY(troupe_compile(churn->echo->runtime, text.bytes, text.length, NULL, &program));
    text_free(&text);
    troupe_buffer *argument = NULL;
    troupe_buffer *result = NULL;
    int32_t sum = 0;
    TRY(troupe_upload(churn->echo->device, SCALAR(10), &argument, NULL));
    TRY(troupe_run(program, NULL, &argument, 1, &result, 1, NULL));
    TRY(troupe_download(result, &sum, sizeof sum, NULL));
    churn->wrong += sum != 11 + addend;
    troupe_buffer_free(argument);
    troupe_buffer_free(result);
    troupe_program_free(program);
  } while (!churn->is_over);
  return NULL;
}

static long peak_kibibytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// TROUPE_STREAM_ITEMS gives the long form, which also shows that memory stays flat after the first tenth.
TEST(numbered_items_arrive_once_and_in_order_through_stalls_while_programs_come_and_go) {
  const char *setting = getenv("TROUPE_STREAM_ITEMS");
  int32_t count = setting ? (int32_t)strtol(setting, NULL, 10) : 4000;
  Echo echo = set_up(60);
  echo.stalls = setting ? 20000 : 200;
  Churn churn = {&echo};
  pthread_t churner;
  ASSERT_OK(thread_start("churner", churn_programs, &churn, &churner));
  CU_ASSERT_EQUAL(stream(&echo, count / 10), 0);
  long early_peak = peak_kibibytes();
  CU_ASSERT_EQUAL(stream(&echo, count), 0);
  churn.is_over = true;
  void *error;
  pthread_join(churner, &error);
  ASSERT_OK(error);
  CU_ASSERT_EQUAL(churn.wrong, 0);
  if (setting) {
    printf("\n%d items beside %d programs; peak memory went from %ld to %ld KiB\n", count, churn.programs,
           early_peak, peak_kibibytes());
    CU_ASSERT(peak_kibibytes() < early_peak + (8 << 10));
  }
  tear_down(&echo);
}
