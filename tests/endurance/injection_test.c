// Fails each allocation, system call and platform call of each scenario in turn: once, and then from there
// on. A trial must end with an error or with the right values, leave its runtime usable, and leak nothing.
//
// The short form tries a sample. TROUPE_TEST_IN_FULL=1 tries every call, and TROUPE_TEST_SCENARIO picks one.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/reserve.h"
#include "tests/api/harness.h"
#include "tests/api/streamed_platform.h"
#include "tests/endurance/faults.h"
#include "tests/endurance/scenarios.h"
#include "tests/support/usage.h"

enum { PATIENCE_SECONDS = 30, MOST_COMPLAINTS = 5 };

static const char *const KIND_NAMES[] = {"allocation", "system call", "platform call", "driver call",
                                         "huge allocation"};

typedef struct {
  const Scenario *scenario;
  FaultKind kind;
  bool is_lasting;
  int64_t survivors;
} Trial;

typedef struct {
  int trials;
  int errors;
  int complaints;
} Tally;

static char current_trial[256];

static void report_hang(int signal_number) {
  (void)signal_number;
  (void)!write(STDERR_FILENO, current_trial, strlen(current_trial));
  (void)!write(STDERR_FILENO, " hangs\n", strlen(" hangs\n"));
  abort();
}

static void require(Tally *tally, bool holds, const char *complaint, const char *detail) {
  if (!holds) {
    printf("\n%s: %s: %s", current_trial, complaint, detail);
    tally->complaints++;
  }
}

static bool is_due_to_fault(Status status, FaultKind kind) {
  const char *message = status_message(status);
  if (kind == FAULT_ALLOCATION || kind == FAULT_HUGE_ALLOCATION) {
    return status_code(status) == STATUS_OUT_OF_MEMORY;
  }
  if (kind == FAULT_SYSTEM_CALL) {
    return strstr(message, "temporarily unavailable");
  }
  return strstr(message, "was injected") || status_code(status) == STATUS_OUT_OF_MEMORY;
}

// Returns the call that failed, or NULL if the scenario has no more than the survivors.
static const char *act_out(Trial trial, Tally *tally) {
  Scene scene;
  ASSERT_OK(scene_open(&scene, "faulty", trial.scenario));
  faults_arm(trial.kind, trial.survivors, trial.is_lasting);
  Status status = trial.scenario->act(&scene);
  bool goes_on = scene.runtime && !trial.is_lasting;
  if (goes_on) {
    scene_clear(&scene);
  } else {
    scene_close(&scene);
  }
  const char *victim = faults_disarm();
  require(tally, !status || is_due_to_fault(status, trial.kind), "the error is another",
          status_message(status));
  tally->errors += status != NULL;
  status_free(status);
  if (goes_on) {
    status = trial.scenario->act(&scene);
    require(tally, !status, "the runtime does not go on", status_message(status));
    status_free(status);
    scene_close(&scene);
  }
  require(tally, !scene.gave_wrong_values, "wrong values came with no error", victim ? victim : "");
  return victim;
}

static bool run_trial(Trial trial, Tally *tally) {
  snprintf(current_trial, sizeof current_trial, "%s, %s %s %d", trial.scenario->name,
           trial.is_lasting ? "from" : "at", KIND_NAMES[trial.kind], (int)trial.survivors + 1);
  alarm(PATIENCE_SECONDS);
  int64_t allocations = live_allocation_count() + reserve_loan_count();
  int64_t objects = live_platform_object_count();
  Usage before = usage_now();
  const char *victim = act_out(trial, tally);
  alarm(0);
  if (victim) {
    tally->trials++;
    require(tally, live_allocation_count() + reserve_loan_count() <= allocations, "host memory leaks",
            victim);
    require(tally, live_platform_object_count() == objects, "the platform's objects leak", victim);
    require(tally, threads_fall_to(before.threads), "threads leak", victim);
    require(tally, usage_now().descriptors <= before.descriptors, "descriptors leak", victim);
  }
  return victim;
}

// The short form's steps grow, so that its time does not.
static int64_t next_survivors(int64_t survivors, FaultKind kind) {
  return survivors + 1 + (is_in_full() ? 0 : survivors / (kind == FAULT_ALLOCATION ? 1 : 2));
}

static void try_scenario(const Scenario *scenario, FaultKind kind) {
  Tally tally = {0};
  run_trial((Trial){scenario, kind, false, INT64_MAX}, &tally); // Libraries load, and kernels are cached.
  for (int is_lasting = 0; is_lasting < 2; is_lasting++) {
    Trial trial = {scenario, kind, is_lasting};
    while (tally.complaints < MOST_COMPLAINTS && run_trial(trial, &tally)) {
      trial.survivors = next_survivors(trial.survivors, kind);
    }
  }
  printf("\n    %s: %d trials, %d errors", scenario->name, tally.trials, tally.errors);
  fflush(stdout);
  CU_ASSERT_EQUAL(tally.complaints, 0);
  CU_ASSERT(tally.errors > 0);
}

static void try_scenarios(const Scenario *scenarios, FaultKind kind) {
  // It also keeps a GPU's context alive, which is slow to make.
  troupe_runtime *bystander = open_runtime(0);
  const Platform *platform = device_behind(troupe_device_at(bystander, 0))->platform;
  static bool is_registered;
  if (!is_registered) {
    faulty_platform_register(platform);
    is_registered = true;
  }
  signal(SIGALRM, report_hang);
  const char *chosen = getenv("TROUPE_TEST_SCENARIO");
  if (kind == FAULT_DRIVER_CALL && !(strcmp(platform->name, "cuda") == 0 && driver_faults_install())) {
    troupe_close(bystander);
    test_skip("a GPU");
  }
  for (const Scenario *scenario = scenarios; scenario->name; scenario++) {
    if (!chosen || strcmp(chosen, scenario->name) == 0) {
      try_scenario(scenario, kind);
    }
  }
  troupe_close(bystander);
}

TEST(any_allocation_may_fail) {
  try_scenarios(SCENARIOS, FAULT_ALLOCATION);
}

TEST(any_system_call_may_fail) {
  try_scenarios(SCENARIOS, FAULT_SYSTEM_CALL);
}

TEST(any_platform_call_may_fail) {
  try_scenarios(SCENARIOS, FAULT_PLATFORM_CALL);
}

TEST(any_driver_call_may_fail) {
  try_scenarios(SCENARIOS, FAULT_DRIVER_CALL);
}

TEST(any_huge_block_may_be_refused) {
  try_scenarios(HUGE_SCENARIOS, FAULT_HUGE_ALLOCATION);
}

// Without the cache, each trial runs the compiler. So this is only for the full form.
TEST(anything_may_fail_while_kernels_are_built) {
  if (!is_in_full()) {
    test_skip("TROUPE_TEST_IN_FULL=1");
  }
  for (FaultKind kind = 0; kind <= FAULT_PLATFORM_CALL; kind++) {
    setenv("TROUPE_CACHE_DIR", "", 1);
    try_scenarios(COLD_SCENARIOS, kind);
  }
  keep_scenes_quick();
}
