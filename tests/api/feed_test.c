#include "base/thread.h"
#include "tests/api/harness.h"

// For ever: takes ((values, scale), nothing, number), and hands out (number, (the running sum of the scaled
// values)).
static const char RUNNING_SUM[] =
    "HloModule running_sum\n"
    "always {\n"
    "  state = (f32[3], token[]) parameter(0)\n"
    "  ROOT yes = pred[] constant(true)\n"
    "}\n"
    "step {\n"
    "  state = (f32[3], token[]) parameter(0)\n"
    "  sum = f32[3] get-tuple-element(state), index=0\n"
    "  before = token[] get-tuple-element(state), index=1\n"
    "  fed = (((f32[3], f32[]), f32[0], s32[]), token[]) infeed(before)\n"
    "  item = ((f32[3], f32[]), f32[0], s32[]) get-tuple-element(fed), index=0\n"
    "  between = token[] get-tuple-element(fed), index=1\n"
    "  pair = (f32[3], f32[]) get-tuple-element(item), index=0\n"
    "  number = s32[] get-tuple-element(item), index=2\n"
    "  values = f32[3] get-tuple-element(pair), index=0\n"
    "  scale = f32[] get-tuple-element(pair), index=1\n"
    "  scales = f32[3] broadcast(scale), dimensions={}\n"
    "  scaled = f32[3] multiply(values, scales)\n"
    "  total = f32[3] add(sum, scaled)\n"
    "  inner = (f32[3]) tuple(total)\n"
    "  report = (s32[], (f32[3])) tuple(number, inner)\n"
    "  after = token[] outfeed(report, between), outfeed_shape=(s32[], (f32[3]))\n"
    "  ROOT next = (f32[3], token[]) tuple(total, after)\n"
    "}\n"
    "ENTRY main {\n"
    "  zeros = f32[3] constant({0, 0, 0})\n"
    "  first = token[] after-all()\n"
    "  start = (f32[3], token[]) tuple(zeros, first)\n"
    "  end = (f32[3], token[]) while(start), condition=always, body=step\n"
    "  ROOT sum = f32[3] get-tuple-element(end), index=0\n"
    "}";

// More than both feeds hold together.
enum { ITEM_COUNT = 6000 };

typedef struct {
  troupe_runtime *runtime;
  troupe_device *device;
  troupe_feed *infeed;
  troupe_feed *outfeed;
  troupe_program *program;
} Stage;

static Stage set_up(const char *text) {
  Stage stage = {open_runtime(0)};
  stage.device = troupe_device_at(stage.runtime, 0);
  stage.infeed = troupe_device_feed(stage.device, TROUPE_INFEED, 0);
  stage.outfeed = troupe_device_feed(stage.device, TROUPE_OUTFEED, 0);
  stage.program = compile(stage.runtime, text);
  return stage;
}

static void tear_down(Stage stage) {
  troupe_program_free(stage.program);
  close_runtime(stage.runtime);
}

static troupe_error *put_numbered_item(troupe_feed *infeed, int32_t number, int64_t timeout) {
  troupe_array leaves[] = {{SHAPE(TROUPE_F32, 3), (float[]){1, (float)(number % 2), -1}},
                           {{TROUPE_F32}, &(float){2}},
                           {SHAPE(TROUPE_F32, 0)},
                           *SCALAR(number)};
  return troupe_feed_put(infeed, leaves, 4, timeout, NULL);
}

static bool is_report_of(const troupe_item *item, int32_t number) {
  const float *sum = item->leaves[1].data;
  return item->leaf_count == 2 && item->leaves[1].shape.sizes[0] == 3 &&
         *(int32_t *)item->leaves[0].data == number && sum[0] == (float)(2 * (number + 1)) &&
         sum[1] == (float)(number + number % 2) && sum[2] == -sum[0];
}

static void *put_all_items(void *infeed) {
  troupe_error *error = NULL;
  for (int32_t number = 0; number < ITEM_COUNT && !error; number++) {
    error = put_numbered_item(infeed, number, TROUPE_FOREVER);
  }
  troupe_feed_close(infeed);
  return error;
}

static void close_feed(void *feed, const troupe_error *error) {
  (void)error;
  troupe_feed_close(feed);
}

static troupe_buffer *start_running_sum(Stage stage, const troupe_run_options *options) {
  troupe_buffer *result = NULL;
  ASSERT_OK(troupe_run(stage.program, options, NULL, 0, &result, 1, NULL));
  return result;
}

TEST(the_signature_lists_the_feeds) {
  Stage stage = set_up(RUNNING_SUM);
  const troupe_signature *signature = troupe_program_signature(stage.program);
  CU_ASSERT_EQUAL_FATAL(signature->feed_count, 2);
  CU_ASSERT(signature->feeds[0].direction == TROUPE_INFEED && signature->feeds[0].item.count == 4);
  CU_ASSERT_EQUAL(signature->feeds[0].item.tree->children[0].child_count, 2);
  CU_ASSERT(signature->feeds[1].direction == TROUPE_OUTFEED && signature->feeds[1].item.count == 2);
  tear_down(stage);
}

TEST(a_loop_streams_nested_tuples_in_order_until_the_end_of_the_stream) {
  Stage stage = set_up(RUNNING_SUM);
  pthread_t writer;
  ASSERT_OK(thread_start("writer", put_all_items, stage.infeed, &writer));
  troupe_buffer *result = start_running_sum(stage, NULL);
  troupe_when_done(troupe_buffer_future(result), close_feed, stage.outfeed);

  int32_t count = 0;
  int wrong = 0;
  troupe_item *item;
  troupe_error *error;
  while (!(error = troupe_feed_take(stage.outfeed, TROUPE_FOREVER, &item))) {
    wrong += !is_report_of(item, count++);
    troupe_item_finish(item, NULL);
  }
  CU_ASSERT_EQUAL(troupe_error_code(error), TROUPE_END_OF_STREAM);
  troupe_error_free(error);
  CU_ASSERT_EQUAL(count, ITEM_COUNT);
  CU_ASSERT_EQUAL(wrong, 0);
  ASSERT_FAILS_WITH(take_outcome(result), "end of stream: the infeed");
  void *writer_error;
  pthread_join(writer, &writer_error);
  ASSERT_OK(writer_error);
  tear_down(stage);
}

TEST(feeds_are_bounded_and_a_closed_outfeed_ends_the_program) {
  Stage stage = set_up(RUNNING_SUM);
  troupe_item *item;
  ASSERT_FAILS_WITH(troupe_feed_take(stage.outfeed, MILLISECONDS(1), &item), "the outfeed is empty");
  int32_t capacity = 0;
  troupe_error *error;
  while (!(error = put_numbered_item(stage.infeed, capacity, 0))) {
    capacity++;
  }
  ASSERT_FAILS_WITH(error, "the infeed is full");

  // The program fills the outfeed and stands still, and then the infeed fills too.
  troupe_buffer *result = start_running_sum(stage, NULL);
  int32_t count = capacity;
  ASSERT_OK(put_numbered_item(stage.infeed, count++, TROUPE_FOREVER));
  while (!(error = put_numbered_item(stage.infeed, count, MILLISECONDS(50)))) {
    count++;
  }
  ASSERT_FAILS_WITH(error, "the infeed is full");
  CU_ASSERT(count < 3 * capacity);
  troupe_feed_close(stage.outfeed);
  ASSERT_FAILS_WITH(take_outcome(result), "end of stream: the outfeed");
  int32_t delivered = 0;
  while (!(error = troupe_feed_take(stage.outfeed, 0, &item))) {
    CU_ASSERT(is_report_of(item, delivered++));
    troupe_item_finish(item, NULL);
  }
  // All but the one that it could not hand out, and those that are still in the infeed.
  CU_ASSERT(delivered >= count - capacity - 1);
  ASSERT_FAILS_WITH(error, "end of stream");
  tear_down(stage);
}

static const char MISMATCH[] = "an infeed item is (f32[2]), but the program takes (s32[])";

TEST(a_wrong_shape_is_refused_as_soon_as_its_program_has_been_given) {
  Stage stage = set_up(ADD_INFEED);
  troupe_array wrong = {SHAPE(TROUPE_F32, 2), (float[]){1, 2}};
  ASSERT_FAILS_WITH(troupe_feed_put(stage.infeed, &wrong, 1, 0, NULL), MISMATCH);
  ASSERT_FAILS_WITH(troupe_feed_put(stage.outfeed, &wrong, 1, 0, NULL), "only programs put");
  troupe_program *other = compile(stage.runtime, RUNNING_SUM);
  ASSERT_OK(troupe_feed_put(stage.infeed, SCALAR(2), 1, 0, NULL));
  ASSERT_OK(put_numbered_item(stage.infeed, 0, 0));
  troupe_program_free(other);
  CU_ASSERT_EQUAL(take_scalar(call_on(stage.program, stage.device, 1)), 3);
  tear_down(stage);
}

TEST(a_wrong_shape_that_came_before_its_program_is_refused_at_its_turn_and_the_run_goes_on) {
  enum { LARGE = 3000 };
  static float zeros[LARGE];
  Stage stage = set_up(ADD_ONE);
  troupe_array wrong = {SHAPE(TROUPE_F32, 2), zeros};
  troupe_future *refused;
  ASSERT_OK(troupe_feed_put(stage.infeed, &wrong, 1, 0, &refused));
  ASSERT_OK(troupe_feed_put(stage.infeed, &wrong, 1, 0, NULL));
  ASSERT_OK(troupe_feed_put(stage.infeed, &(troupe_array){SHAPE(TROUPE_F32, LARGE), zeros}, 1, 0, NULL));
  ASSERT_OK(troupe_feed_put(stage.infeed, SCALAR(2), 1, 0, NULL));
  ASSERT_OK(put_numbered_item(stage.infeed, 0, 0));
  ASSERT_OK(troupe_feed_put(stage.infeed, &wrong, 1, 0, NULL));
  ASSERT_OK(put_numbered_item(stage.infeed, 1, 0));
  ASSERT_OK(troupe_feed_refusal(stage.infeed));

  troupe_program *adder = compile(stage.runtime, ADD_INFEED);
  CU_ASSERT_EQUAL(take_scalar(call_on(adder, stage.device, 1)), 3);
  troupe_program_free(adder);
  ASSERT_FAILS_WITH(troupe_wait(refused, 0), MISMATCH);
  troupe_future_free(refused);
  ASSERT_FAILS_WITH(
      troupe_feed_refusal(stage.infeed),
      "2 items were refused at their turns, the first because: an infeed item is (f32[2]), but");
  ASSERT_OK(troupe_feed_refusal(stage.infeed));

  troupe_program_free(stage.program);
  stage.program = compile(stage.runtime, RUNNING_SUM);
  troupe_feed_close(stage.infeed);
  ASSERT_FAILS_WITH(take_outcome(start_running_sum(stage, NULL)), "end of stream");
  for (int32_t number = 0; number < 2; number++) {
    troupe_item *item = NULL;
    ASSERT_OK(troupe_feed_take(stage.outfeed, 0, &item));
    CU_ASSERT(is_report_of(item, number));
    troupe_item_finish(item, NULL);
  }
  ASSERT_FAILS_WITH(troupe_feed_refusal(stage.infeed), "is (f32[2]), but the program takes (f32[3], f32[],");
  tear_down(stage);
}

TEST(a_reset_drops_the_items_and_reopens_the_feed) {
  Stage stage = set_up(ADD_INFEED);
  troupe_future *taken;
  ASSERT_OK(troupe_feed_put(stage.infeed, SCALAR(100), 1, 0, &taken));
  troupe_feed_close(stage.infeed);
  ASSERT_FAILS_WITH(troupe_feed_put(stage.infeed, SCALAR(1), 1, 0, NULL), "end of stream");
  troupe_feed_reset(stage.infeed);
  ASSERT_FAILS_WITH(troupe_wait(taken, 0), "dropped");
  troupe_future_free(taken);
  ASSERT_OK(troupe_feed_put(stage.infeed, SCALAR(2), 1, 0, NULL));
  CU_ASSERT_EQUAL(take_scalar(call_on(stage.program, stage.device, 1)), 3);
  tear_down(stage);
}

TEST(runs_take_their_turns_at_a_feed_in_order_and_a_cancelled_one_takes_nothing) {
  Stage stage = set_up(ADD_INFEED);
  troupe_buffer *results[5];
  for (int index = 0; index < 5; index++) {
    results[index] = call_on(stage.program, stage.device, 10 * index);
  }
  for (int index = 2; index >= 0; index -= 2) {
    troupe_cancel(troupe_buffer_future(results[index]));
    ASSERT_FAILS_WITH(take_outcome(results[index]), "cancelled");
  }
  for (int32_t number = 1; number <= 3; number++) {
    ASSERT_OK(troupe_feed_put(stage.infeed, SCALAR(number), 1, 0, NULL));
  }
  CU_ASSERT_EQUAL(take_scalar(results[1]), 11);
  CU_ASSERT_EQUAL(take_scalar(results[3]), 32);
  CU_ASSERT_EQUAL(take_scalar(results[4]), 43);
  tear_down(stage);
}

typedef struct {
  int32_t count;
  int wrong;
} Tally;

static void serve_running_sum(void *context, troupe_item *item) {
  Tally *tally = context;
  if (item->direction == TROUPE_OUTFEED) {
    tally->wrong += !is_report_of(item, tally->count++);
  } else if (tally->count == 10) {
    troupe_item_finish(item, troupe_error_create(TROUPE_UNAVAILABLE, "the sensor is unplugged"));
    return;
  } else {
    float *values = item->leaves[0].data;
    values[0] = 1;
    values[1] = (float)(tally->count % 2);
    values[2] = -1;
    *(float *)item->leaves[1].data = 2;
    *(int32_t *)item->leaves[3].data = tally->count;
  }
  troupe_item_finish(item, NULL);
}

TEST(a_handler_serves_one_run_and_its_error_ends_it) {
  Stage stage = set_up(RUNNING_SUM);
  Tally tally = {0};
  troupe_run_options options =
      TROUPE_OPTIONS(troupe_run_options, .feed_handler = serve_running_sum, .feed_context = &tally);
  ASSERT_FAILS_WITH(take_outcome(start_running_sum(stage, &options)), "the sensor is unplugged");
  CU_ASSERT_EQUAL(tally.count, 10);
  CU_ASSERT_EQUAL(tally.wrong, 0);
  tear_down(stage);
}

typedef struct {
  pthread_barrier_t handed_over;
  troupe_item *item;
} Handover;

static void hand_over(void *context, troupe_item *item) {
  Handover *handover = context;
  handover->item = item;
  pthread_barrier_wait(&handover->handed_over);
}

TEST(a_lent_item_can_be_finished_by_another_thread_even_after_its_run_and_runtime) {
  Stage stage = set_up(ADD_INFEED);
  Handover handover;
  pthread_barrier_init(&handover.handed_over, NULL, 2);
  troupe_run_options options =
      TROUPE_OPTIONS(troupe_run_options, .feed_handler = hand_over, .feed_context = &handover);
  troupe_buffer *argument = upload(stage.device, SCALAR(1));

  troupe_buffer *result = call(stage.program, &options, argument);
  pthread_barrier_wait(&handover.handed_over);
  *(int32_t *)handover.item->leaves[0].data = 2;
  CU_ASSERT(troupe_item_finish(handover.item, NULL));
  CU_ASSERT_EQUAL(take_scalar(result), 3);

  result = call(stage.program, &options, argument);
  troupe_buffer_free(argument);
  pthread_barrier_wait(&handover.handed_over);
  troupe_cancel(troupe_buffer_future(result));
  ASSERT_FAILS_WITH(take_outcome(result), "cancelled");
  tear_down(stage);
  *(int32_t *)handover.item->leaves[0].data = 2;
  CU_ASSERT(!troupe_item_finish(handover.item, NULL));
  pthread_barrier_destroy(&handover.handed_over);
}
