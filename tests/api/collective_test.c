// Programs for several devices. StableHLO's own cases and the JAX tests cover what each collective means.
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "base/vector.h"
#include "tests/api/harness.h"

enum { SIZE = 4 };

#define ADD "add {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT c = s32[] add(a, b)\n}\n"
#define PROGRAM(computations, body)                                                                          \
  "HloModule grid, replica_count=4\n" ADD computations "ENTRY main {\n x = s32[] parameter(0)\n" body "}"

static const char SUM[] = PROGRAM("", "ROOT y = s32[] all-reduce(x), replica_groups={}, to_apply=add\n");

// Adds up the values of each pair of devices, for as long as a device's own is below 100.
static const char PAIRS_IN_A_LOOP[] =
    PROGRAM("below {\n v = s32[] parameter(0)\n most = s32[] constant(100)\n"
            " ROOT c = pred[] compare(v, most), direction=LT\n}\n"
            "step {\n v = s32[] parameter(0)\n"
            " ROOT s = s32[] all-reduce(v), replica_groups=[2,2]<=[2,2]T(1,0), to_apply=add\n}\n",
            "ROOT y = s32[] while(x), condition=below, body=step\n");

typedef struct {
  troupe_buffer *on[SIZE];
} Shards;

static Shards upload_shards(troupe_runtime *runtime, const int32_t values[SIZE]) {
  Shards shards;
  for (int number = 0; number < SIZE; number++) {
    shards.on[number] = upload(troupe_device_at(runtime, number), SCALAR(values[number]));
  }
  return shards;
}

// Consumes the arguments.
static Shards call_across(troupe_program *program, Shards arguments) {
  troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true});
  troupe_participant participants[SIZE];
  Shards results;
  for (int number = 0; number < SIZE; number++) {
    participants[number] = (troupe_participant){&options, &arguments.on[number], &results.on[number]};
  }
  ASSERT_OK(troupe_run_across(program, participants, SIZE, 1, 1));
  return results;
}

static void expect_shards(Shards shards, const int32_t values[SIZE]) {
  for (int number = 0; number < SIZE; number++) {
    CU_ASSERT_EQUAL(take_scalar(shards.on[number]), values[number]);
  }
}

static void expect_failures(Shards shards, const char *cause) {
  for (int number = 0; number < SIZE; number++) {
    ASSERT_FAILS_WITH(take_outcome(shards.on[number]), cause);
  }
}

static troupe_runtime *runtime;

static Shards run_once(const char *text, const int32_t values[SIZE]) {
  troupe_program *program = compile(runtime, text);
  Shards results = call_across(program, upload_shards(runtime, values));
  troupe_program_free(program);
  return results;
}

TEST(groups_may_differ_in_size_and_in_their_turns_of_a_loop) {
  runtime = open_runtime(SIZE);
  expect_shards(run_once(PAIRS_IN_A_LOOP, (int32_t[]){1, 30, 2, 40}), (int32_t[]){192, 140, 192, 140});
  expect_shards(
      run_once(PROGRAM("", "ROOT y = s32[] all-reduce(x), replica_groups={{3,0,1},{2}}, to_apply=add\n"),
               (int32_t[]){1, 2, 4, 8}),
      (int32_t[]){11, 11, 4, 11});
  close_runtime(runtime);
}

TEST(a_reducer_gets_the_values_in_the_order_of_the_group) {
  runtime = open_runtime(SIZE);
  // The array is large enough for each device to reduce a part, and does not divide among them.
  static const char DIGITS[] =
      PROGRAM("append {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ten = s32[] constant(10)\n"
              " shifted = s32[] multiply(a, ten)\n ROOT c = s32[] add(shifted, b)\n}\n",
              "many = s32[70001] broadcast(x), dimensions={}\n"
              "all = s32[70001] all-reduce(many), replica_groups={{2,0,3,1}}, to_apply=append\n"
              "zero = s32[] constant(0)\n"
              "ROOT y = s32[] reduce(all, zero), dimensions={0}, to_apply=add\n");
  int32_t total = 3142 * 70001;
  expect_shards(run_once(DIGITS, (int32_t[]){1, 2, 3, 4}), (int32_t[]){total, total, total, total});
  close_runtime(runtime);
}

TEST(an_operand_for_each_device_is_traded) {
  runtime = open_runtime(SIZE);
  static const char TRADE[] =
      PROGRAM("", "id = u32[] replica-id()\n number = s32[] convert(id)\n"
                  "both = (s32[], s32[]) all-to-all(x, number), replica_groups={{0,1},{3,2}}\n"
                  "ROOT y = s32[] get-tuple-element(both), index=1\n");
  expect_shards(run_once(TRADE, (int32_t[]){10, 20, 30, 40}), (int32_t[]){20, 1, 2, 30});
  close_runtime(runtime);
}

TEST(rows_of_odd_sizes_are_traded) {
  runtime = open_runtime(SIZE);
  // Each device gets three bytes of each, and adds them up with weights.
  static const char BYTES[] =
      PROGRAM("", "many = s32[12] broadcast(x), dimensions={}\n places = s32[12] iota(), iota_dimension=0\n"
                  "own = s32[12] add(many, places)\n bytes = u8[12] convert(own)\n"
                  "traded = u8[12] all-to-all(bytes), replica_groups={}, dimensions={0}\n"
                  "wide = s32[12] convert(traded)\n"
                  "ROOT y = s32[] dot(wide, places), lhs_contracting_dims={0}, rhs_contracting_dims={0}\n");
  int32_t expected[SIZE] = {0};
  for (int position = 0; position < SIZE * 12; position++) {
    int place = position % 12;
    expected[position / 12] += place * (20 * (place / 3) + position / 12 * 3 + place % 3);
  }
  expect_shards(run_once(BYTES, (int32_t[]){0, 20, 40, 60}), expected);
  close_runtime(runtime);
}

TEST(sums_of_every_width_of_element_and_row_agree) {
  static const char *const TYPES[] = {"u8", "s16", "bf16", "f16", "f32", "s64", "f64"};
  static const int LENGTHS[] = {1, 6, 1024, 70001};
  runtime = open_runtime(SIZE);
  Text body = {0};
  text_append(&body, "total0 = s32[] constant(0)\n");
  Text adders = {0};
  int32_t total = 0;
  for (int number = 0; number < COUNT_OF(TYPES); number++) {
    int length = LENGTHS[number % COUNT_OF(LENGTHS)];
    text_append(
        &adders,
        "add%1$s {\n a = %1$s[] parameter(0)\n b = %1$s[] parameter(1)\n ROOT c = %1$s[] add(a, b)\n}\n",
        TYPES[number]);
    text_append(&body,
                "one%3$d = %1$s[] convert(x)\n many%3$d = %1$s[%2$d] broadcast(one%3$d), dimensions={}\n"
                "all%3$d = %1$s[%2$d] all-reduce(many%3$d), replica_groups={}, to_apply=add%1$s\n"
                "wide%3$d = s32[%2$d] convert(all%3$d)\n"
                "sum%3$d = s32[] reduce(wide%3$d, total0), dimensions={0}, to_apply=add\n"
                "total%4$d = s32[] add(total%3$d, sum%3$d)\n",
                TYPES[number], length, number, number + 1);
    total += 15 * length;
  }
  Text text = {0};
  text_append(&text, PROGRAM("%s", "%sROOT y = s32[] copy(total%d)\n"), text_string(&adders),
              text_string(&body), COUNT_OF(TYPES));
  expect_shards(run_once(text_string(&text), (int32_t[]){1, 2, 4, 8}),
                (int32_t[]){total, total, total, total});
  text_free(&text);
  text_free(&adders);
  text_free(&body);
  close_runtime(runtime);
}

TEST(work_between_collectives_and_their_uses_sees_the_right_values) {
  runtime = open_runtime(SIZE);
  // The barriers keep the stages apart. Each sum is first used while the next is under way.
  static const char STAGES[] = PROGRAM(
      "", "zero = s32[] constant(0)\n a = s32[300000] broadcast(x), dimensions={}\n"
          "sum_a = s32[300000] all-reduce(a), replica_groups={}, to_apply=add\n"
          "held_a = s32[300000] opt-barrier(a)\n b = s32[300000] multiply(held_a, held_a)\n"
          "sum_b = s32[300000] all-reduce(b), replica_groups={{0,1},{2,3}}, to_apply=add\n"
          "c = s32[300000] subtract(sum_a, b)\n"
          "next_c = s32[300000] collective-permute(c), source_target_pairs={{0,1},{1,2},{2,3},{3,0}}\n"
          "total_b = s32[] reduce(sum_b, zero), dimensions={0}, to_apply=add\n"
          "total_c = s32[] reduce(next_c, zero), dimensions={0}, to_apply=add\n"
          "ROOT y = s32[] add(total_b, total_c)\n");
  expect_shards(run_once(STAGES, (int32_t[]){1, 2, 3, 4}),
                (int32_t[]){300000 * (5 - 6), 300000 * (5 + 9), 300000 * (25 + 6), 300000 * (25 + 1)});
  close_runtime(runtime);
}

TEST(a_participant_that_skips_a_collective_is_an_error_for_all) {
  runtime = open_runtime(SIZE);
  expect_failures(run_once(PAIRS_IN_A_LOOP, (int32_t[]){1, 1, 500, 1}), "never reaches it");
  close_runtime(runtime);
}

TEST(a_cancel_reaches_every_peer_and_every_dependent) {
  runtime = open_runtime(SIZE);
  troupe_program *sum = compile(runtime, SUM);
  Shards endless = run_once(PAIRS_IN_A_LOOP, (int32_t[]){0, 0, 0, 0});
  troupe_future *future = troupe_future_retain(troupe_buffer_future(endless.on[1]));
  Shards dependents = call_across(sum, endless);
  troupe_error_free(troupe_wait(future, MILLISECONDS(300)));
  troupe_cancel(future);
  troupe_future_free(future);
  expect_failures(dependents, "cancelled");
  expect_shards(call_across(sum, upload_shards(runtime, (int32_t[]){1, 2, 3, 4})),
                (int32_t[]){10, 10, 10, 10});
  troupe_program_free(sum);
  close_runtime(runtime);
}

TEST(a_failed_argument_ends_peers_that_wait_for_their_own) {
  runtime = open_runtime(SIZE);
  troupe_program *sum = compile(runtime, SUM);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  Shards arguments;
  for (int number = 0; number < SIZE; number++) {
    arguments.on[number] = call_on(add_infeed, troupe_device_at(runtime, number), 0);
  }
  Shards results = call_across(sum, arguments);
  troupe_feed_close(troupe_device_feed(troupe_device_at(runtime, 2), TROUPE_INFEED, 0));
  for (int number = 0; number < SIZE; number++) {
    troupe_error *error = take_outcome(results.on[number]);
    CU_ASSERT_EQUAL(troupe_error_code(error), TROUPE_END_OF_STREAM);
    troupe_error_free(error);
  }
  troupe_program_free(sum);
  troupe_program_free(add_infeed);
  troupe_close(runtime);
}

enum { RACERS = 4, ROUNDS = 40 };

typedef struct {
  troupe_program *sum;
  int number;
  int32_t totals[ROUNDS][SIZE];
} Racer;

// Each racer has the devices in another order.
static void *race(void *context) {
  Racer *racer = context;
  Shards results[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    Shards arguments;
    for (int number = 0; number < SIZE; number++) {
      arguments.on[number] =
          upload(troupe_device_at(runtime, (number + racer->number) % SIZE), SCALAR(round + racer->number));
    }
    results[round] = call_across(racer->sum, arguments);
  }
  for (int position = 0; position < ROUNDS * SIZE; position++) {
    racer->totals[position / SIZE][position % SIZE] =
        take_scalar(results[position / SIZE].on[position % SIZE]);
  }
  return NULL;
}

TEST(racing_threads_do_not_deadlock) {
  runtime = open_runtime(SIZE);
  troupe_program *sum = compile(runtime, SUM);
  static Racer racers[RACERS];
  pthread_t threads[RACERS];
  for (int number = 0; number < RACERS; number++) {
    racers[number] = (Racer){sum, number};
    pthread_create(&threads[number], NULL, race, &racers[number]);
  }
  for (int number = 0; number < RACERS; number++) {
    pthread_join(threads[number], NULL);
  }
  for (int position = 0; position < RACERS * ROUNDS * SIZE; position++) {
    int number = position / (ROUNDS * SIZE);
    int round = position / SIZE % ROUNDS;
    CU_ASSERT_EQUAL(racers[number].totals[round][position % SIZE], SIZE * (round + number));
  }
  troupe_program_free(sum);
  close_runtime(runtime);
}

TEST(a_call_must_fit_the_grid) {
  runtime = open_runtime(SIZE);
  troupe_program *sum = compile(runtime, SUM);
  troupe_buffer *argument = upload(troupe_device_at(runtime, 0), SCALAR(1));
  troupe_buffer *result;
  ASSERT_FAILS_WITH(troupe_run(sum, NULL, &argument, 1, &result, 1, NULL),
                    "is for 4 devices, but the call has 1");
  troupe_participant one = {NULL, &argument, &result};
  ASSERT_FAILS_WITH(troupe_run_across(sum, (troupe_participant[]){one, one, one, one}, SIZE, 1, 1),
                    "participant 1: device 0 is also participant 0");
  troupe_program *larger;
  ASSERT_OK(troupe_compile(runtime, SUM, strlen(SUM),
                           &TROUPE_OPTIONS(troupe_compile_options, .replica_count = 5), &larger));
  ASSERT_FAILS_WITH(troupe_run_across(larger, (troupe_participant[]){one, one, one, one, one}, 5, 1, 1),
                    "is for 5 devices, but the runtime has 4");
  troupe_buffer_free(argument);
  troupe_program_free(larger);
  troupe_program_free(sum);
  close_runtime(runtime);
}
