// No item is lost, repeated or reordered around a cancel, whatever brings that about.
#include <unistd.h>

#include "base/text.h"
#include "tests/api/harness.h"

// For ever: takes (number, bytes), and hands out (what %2$s makes of the number, ~bytes). From a negative
// number it never comes back.
static const char ECHO[] =
    "HloModule echo, replica_count=%3$d\n"
    "sum { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] add(a, b) }\n"
    "is_negative { n = s32[] parameter(0) zero = s32[] constant(0)\n"
    "  ROOT below = pred[] compare(n, zero), direction=LT }\n"
    "stay { n = s32[] parameter(0) seven = s32[] constant(7) ROOT m = s32[] xor(n, seven) }\n"
    "always { state = (s32[], token[]) parameter(0) ROOT yes = pred[] constant(true) }\n"
    "step {\n"
    "  state = (s32[], token[]) parameter(0)\n"
    "  before = token[] get-tuple-element(state), index=1\n"
    "  fed = ((s32[], u8[%1$d]), token[]) infeed(before)\n"
    "  item = (s32[], u8[%1$d]) get-tuple-element(fed), index=0\n"
    "  between = token[] get-tuple-element(fed), index=1\n"
    "  given = s32[] get-tuple-element(item), index=0\n"
    "  bytes = u8[%1$d] get-tuple-element(item), index=1\n"
    "  number = s32[] while(given), condition=is_negative, body=stay\n"
    "  result = s32[] %2$s\n"
    "  flipped = u8[%1$d] not(bytes)\n"
    "  answer = (s32[], u8[%1$d]) tuple(result, flipped)\n"
    "  after = token[] outfeed(answer, between), outfeed_shape=(s32[], u8[%1$d])\n"
    "  ROOT next = (s32[], token[]) tuple(result, after)\n"
    "}\n"
    "ENTRY main {\n"
    "  zero = s32[] constant(0)\n"
    "  first = token[] after-all()\n"
    "  start = (s32[], token[]) tuple(zero, first)\n"
    "  end = (s32[], token[]) while(start), condition=always, body=step\n"
    "  ROOT last = s32[] get-tuple-element(end), index=0\n"
    "}";

static const char ALONE[] = "copy(number)";
static const char TOGETHER[] = "all-reduce(number), replica_groups={}, to_apply=sum";

// The largest that a kernel passes by itself, so that few fill a feed; one that a feed actor moves; and one
// whose memory a GPU's run takes over.
enum { SMALL = 4092, LARGE = 4100, HUGE = 1 << 19, MOST_DEVICES = 2 };

typedef struct {
  troupe_runtime *runtime;
  troupe_program *program;
  int64_t bytes;
  int device_count;
  troupe_buffer *results[MOST_DEVICES];
} Echo;

static Echo set_up(int bytes, const char *work, int device_count) {
  Echo echo = {open_runtime(device_count > 1 ? device_count : 0), .bytes = bytes,
               .device_count = device_count};
  Text text = {0};
  text_append(&text, ECHO, bytes, work, device_count);
  echo.program = compile(echo.runtime, text_string(&text));
  text_free(&text);
  for (int device = 0; device < device_count; device++) {
    ASSERT_OK(troupe_warm_up(echo.program, troupe_device_at(echo.runtime, device)));
  }
  return echo;
}

static troupe_feed *feed(const Echo *echo, int device, troupe_direction direction) {
  return troupe_device_feed(troupe_device_at(echo->runtime, device), direction, 0);
}

static void tear_down(const Echo *echo) {
  for (int device = 0; device < echo->device_count; device++) {
    troupe_feed_reset(feed(echo, device, TROUPE_INFEED));
  }
  troupe_program_free(echo->program);
  close_runtime(echo->runtime);
}

static void start(Echo *echo, troupe_run_options options) {
  options.struct_size = sizeof options;
  troupe_participant participants[] = {{&options, .out_results = &echo->results[0]},
                                       {&options, .out_results = &echo->results[1]}};
  ASSERT_OK(troupe_run_across(echo->program, participants, echo->device_count, 0, 1));
}

static void cancel(const Echo *echo, int device) {
  troupe_cancel(troupe_buffer_future(echo->results[device]));
}

static void expect_end(const Echo *echo, const char *message) {
  for (int device = 0; device < echo->device_count; device++) {
    ASSERT_FAILS_WITH(take_outcome(echo->results[device]), message);
  }
}

static void fill(const troupe_item *item, int32_t number) {
  *(int32_t *)item->leaves[0].data = number;
  ((uint8_t *)item->leaves[1].data)[item->leaves[1].shape.sizes[0] - 1] = (uint8_t)number;
}

static bool send(const Echo *echo, int device, int32_t number, int64_t timeout) {
  troupe_shape shapes[] = {{TROUPE_S32}, {TROUPE_U8, 1, &echo->bytes}};
  troupe_item *item = NULL;
  troupe_error_free(troupe_feed_borrow(feed(echo, device, TROUPE_INFEED), shapes, 2, timeout, &item));
  if (item) {
    fill(item, number);
    ASSERT_OK(troupe_feed_commit(item));
  }
  return item;
}

// Takes answers until `*next` reaches `end`, or with -1 until the outfeed is empty.
static void receive(const Echo *echo, int device, int32_t *next, int32_t end, int factor) {
  for (; *next != end; ++*next) {
    troupe_item *item = NULL;
    int64_t timeout = end < 0 ? 0 : MILLISECONDS(20000);
    troupe_error_free(troupe_feed_take(feed(echo, device, TROUPE_OUTFEED), timeout, &item));
    if (!item) {
      CU_ASSERT_FATAL(end < 0);
      return;
    }
    CU_ASSERT_EQUAL(*(int32_t *)item->leaves[0].data, *next * factor);
    CU_ASSERT_EQUAL(((uint8_t *)item->leaves[1].data)[echo->bytes - 1], (uint8_t) ~*next);
    troupe_item_finish(item, NULL);
  }
}

static void finish_stream(Echo *echo, int32_t *next, int32_t end) {
  start(echo, (troupe_run_options){0});
  receive(echo, 0, next, end, 1);
  cancel(echo, 0);
  expect_end(echo, "cancelled");
  receive(echo, 0, next, -1, 1);
  CU_ASSERT_EQUAL(*next, end);
}

TEST(a_full_outfeed_takes_the_last_answer_of_each_run_however_that_is_ended) {
  Echo echo = set_up(SMALL, ALONE, 1);
  int32_t count = 0;
  for (int round = 0; round < 6; round++) {
    start(&echo, (troupe_run_options){.time_limit = round % 3 == 2 ? MILLISECONDS(40) : 0});
    while (send(&echo, 0, count, MILLISECONDS(20))) {
      count++;
    }
    if (round % 3 == 0) {
      cancel(&echo, 0);
    }
    while (round % 3 == 1 && !troupe_future_is_done(troupe_buffer_future(echo.results[0]))) {
      troupe_device_interrupt(troupe_device_at(echo.runtime, 0), 0);
      usleep(1000);
    }
    expect_end(&echo, (const char *[]){"cancelled", "interrupted", "time limit"}[round % 3]);
  }
  finish_stream(&echo, &(int32_t){0}, count);
  tear_down(&echo);
}

TEST(time_limits_that_end_runs_in_full_flight_lose_nothing) {
  for (int bytes = 8; bytes <= LARGE; bytes += LARGE - 8) {
    Echo echo = set_up(bytes, ALONE, 1);
    int32_t count = 0;
    int32_t next = 0;
    for (int round = 1; round <= 10; round++) {
      for (int32_t end = next + 20; count < end; count++) {
        CU_ASSERT(send(&echo, 0, count, 0));
      }
      start(&echo, (troupe_run_options){.time_limit = (int64_t)round * 100 * 1000});
      expect_end(&echo, "time limit");
      receive(&echo, 0, &next, -1, 1);
    }
    finish_stream(&echo, &next, count);
    tear_down(&echo);
  }
}

// Takes two items, feeds the first out, and returns the second's number.
static const char TWO_NUMBERS[] = "HloModule two ENTRY main {\n"
                                  "  start = token[] after-all()\n"
                                  "  one = ((s32[], u8[%1$d]), token[]) infeed(start)\n"
                                  "  first = (s32[], u8[%1$d]) get-tuple-element(one), index=0\n"
                                  "  between = token[] get-tuple-element(one), index=1\n"
                                  "  two = ((s32[], u8[%1$d]), token[]) infeed(between)\n"
                                  "  second = (s32[], u8[%1$d]) get-tuple-element(two), index=0\n"
                                  "  after = token[] get-tuple-element(two), index=1\n"
                                  "  out = token[] outfeed(first, after), outfeed_shape=(s32[], u8[%1$d])\n"
                                  "  ROOT number = s32[] get-tuple-element(second), index=0\n"
                                  "}";

static troupe_buffer *take_two(const Echo *echo) {
  Text text = {0};
  text_append(&text, TWO_NUMBERS, (int)echo->bytes);
  troupe_program *program = compile(echo->runtime, text_string(&text));
  text_free(&text);
  troupe_buffer *result = NULL;
  ASSERT_OK(troupe_run(program, NULL, NULL, 0, &result, 1, NULL));
  troupe_program_free(program);
  return result;
}

static void expect_unchanged_item(const Echo *echo, int32_t number) {
  troupe_item *item = NULL;
  ASSERT_OK(troupe_feed_take(feed(echo, 0, TROUPE_OUTFEED), 0, &item));
  CU_ASSERT_EQUAL(*(int32_t *)item->leaves[0].data, number);
  CU_ASSERT_EQUAL(((uint8_t *)item->leaves[1].data)[echo->bytes - 1], (uint8_t)number);
  troupe_item_finish(item, NULL);
}

TEST(a_run_that_never_comes_back_is_ended_and_its_item_goes_to_the_next) {
  for (int bytes = SMALL; bytes <= HUGE; bytes += HUGE - SMALL) {
    Echo echo = set_up(bytes, ALONE, 1);
    start(&echo, (troupe_run_options){0});
    CU_ASSERT(send(&echo, 0, 0, 0) && send(&echo, 0, -5, 0));
    receive(&echo, 0, &(int32_t){0}, 1, 1);
    // Enough to go round the ring, if the writer were let.
    for (int32_t number = 1; number < (bytes == SMALL ? 30 : 2) && send(&echo, 0, number, MILLISECONDS(2));
         number++) {
    }
    cancel(&echo, 0);
    expect_end(&echo, "cancelled");
    CU_ASSERT_EQUAL(take_scalar(take_two(&echo)), 1);
    expect_unchanged_item(&echo, -5);
    tear_down(&echo);
  }
}

TEST(a_run_that_has_half_of_what_it_needs_gives_that_back) {
  Echo echo = set_up(8, ALONE, 1);
  troupe_future *taken;
  troupe_array leaves[] = {*SCALAR(3), {SHAPE(TROUPE_U8, 8), (uint8_t[8]){[7] = 3}}};
  ASSERT_OK(troupe_feed_put(feed(&echo, 0, TROUPE_INFEED), leaves, 2, 0, &taken));
  troupe_buffer *result = take_two(&echo);
  ASSERT_OK(troupe_wait(taken, TROUPE_FOREVER));
  troupe_future_free(taken);
  troupe_cancel(troupe_buffer_future(result));
  ASSERT_FAILS_WITH(take_outcome(result), "is back in its infeed");
  CU_ASSERT(send(&echo, 0, 4, 0));
  CU_ASSERT_EQUAL(take_scalar(take_two(&echo)), 4);
  expect_unchanged_item(&echo, 3);
  tear_down(&echo);
}

typedef struct {
  _Atomic int32_t given;
  int32_t answered;
  int wrong;
  useconds_t delay; // Of each call once the run has been cancelled.
  _Atomic bool is_cancelled;
} Source;

static void serve_numbers(void *context, troupe_item *item) {
  Source *source = context;
  bool gives = item->direction == TROUPE_INFEED;
  if (source->is_cancelled) {
    usleep(source->delay);
  }
  if (gives) {
    fill(item, source->given);
  } else {
    source->wrong += *(int32_t *)item->leaves[0].data != source->answered++;
  }
  source->given += troupe_item_finish(item, NULL) && gives;
}

TEST(a_handler_gets_an_answer_to_each_item_that_it_gives_even_if_it_is_slow) {
  for (int bytes = 8; bytes <= LARGE; bytes += LARGE - 8) {
    Echo echo = set_up(bytes, ALONE, 1);
    Source source = {0};
    for (int round = 0; round < 6; round++) {
      source.delay = round == 0 ? 300 * 1000 : 0;
      source.is_cancelled = false;
      int32_t awaited = source.given + 1 + round;
      start(&echo, (troupe_run_options){.feed_handler = serve_numbers, .feed_context = &source});
      while (source.given < awaited) {
        usleep(50);
      }
      source.is_cancelled = true;
      cancel(&echo, 0);
      expect_end(&echo, "cancelled");
      CU_ASSERT_EQUAL(source.answered, source.given);
    }
    CU_ASSERT_EQUAL(source.wrong, 0);
    tear_down(&echo);
  }
}

static troupe_error *dawdle(void *context, const troupe_call *call) {
  (void)context;
  (void)call;
  usleep(600 * 1000);
  return NULL;
}

TEST(a_step_that_is_long_but_does_not_loop_is_answered) {
  Source source = {0};
  Echo echo = {open_runtime(0), .bytes = 8, .device_count = 1};
  ASSERT_OK(troupe_register_function(echo.runtime, "dawdle", dawdle, NULL));
  Text text = {0};
  text_append(
      &text, ECHO, 8,
      "copy(number)\n"
      "  pause = s32[] custom-call(number), custom_call_target=\"dawdle\", custom_call_has_side_effect=true",
      1);
  echo.program = compile(echo.runtime, text_string(&text));
  text_free(&text);
  start(&echo, (troupe_run_options){.feed_handler = serve_numbers, .feed_context = &source});
  while (source.given == 0) {
    usleep(50);
  }
  cancel(&echo, 0);
  expect_end(&echo, "cancelled");
  CU_ASSERT_EQUAL(source.answered, source.given);
  tear_down(&echo);
}

static void stream_on_two_devices(const char *work, int factor) {
  Echo echo = set_up(8, work, 2);
  int32_t count = 0;
  int32_t next[] = {0, 0};
  for (int round = 0; round < 4; round++) {
    start(&echo, (troupe_run_options){0});
    for (int32_t end = count + 8; count < end; count++) {
      CU_ASSERT(send(&echo, 0, count, 0) && send(&echo, 1, count, 0));
    }
    receive(&echo, 0, &next[0], next[0] + 1 + round, factor);
    cancel(&echo, round % 2);
    expect_end(&echo, "cancelled");
    receive(&echo, 0, &next[0], -1, factor);
    receive(&echo, 1, &next[1], -1, factor);
  }
  // The end of one device's stream does not cut the other's last answer off.
  start(&echo, (troupe_run_options){0});
  receive(&echo, 1, &next[1], count, factor);
  receive(&echo, 0, &next[0], factor > 1 ? next[0] : count, factor);
  troupe_feed_close(feed(&echo, 1, TROUPE_INFEED));
  expect_end(&echo, "end of stream");
  receive(&echo, 0, &next[0], -1, factor);
  CU_ASSERT_EQUAL(next[0], count);
  tear_down(&echo);
}

TEST(a_program_on_two_devices_loses_nothing_on_either) {
  stream_on_two_devices(ALONE, 1);
  stream_on_two_devices(TOGETHER, 2);
}

TEST(a_device_that_waits_for_a_stopped_one_gives_its_item_back) {
  Echo echo = set_up(8, TOGETHER, 2);
  troupe_future *taken;
  troupe_array leaves[] = {*SCALAR(0), {SHAPE(TROUPE_U8, 8), (uint8_t[8]){0}}};
  start(&echo, (troupe_run_options){0});
  ASSERT_OK(troupe_feed_put(feed(&echo, 0, TROUPE_INFEED), leaves, 2, 0, &taken));
  ASSERT_OK(troupe_wait(taken, TROUPE_FOREVER));
  troupe_future_free(taken);
  cancel(&echo, 1);
  expect_end(&echo, "cancelled");
  CU_ASSERT(send(&echo, 1, 0, 0) && send(&echo, 0, 1, 0) && send(&echo, 1, 1, 0));
  start(&echo, (troupe_run_options){0});
  receive(&echo, 0, &(int32_t){0}, 2, 2);
  receive(&echo, 1, &(int32_t){0}, 2, 2);
  cancel(&echo, 0);
  expect_end(&echo, "cancelled");
  tear_down(&echo);
}
