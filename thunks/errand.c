#include "thunks/errand.h"

#include "base/memory.h"
#include "base/thread.h"
#include "device/bell.h"
#include "device/host_functions.h"
#include "interpreter/interpreter.h"
#include "thunks/timers.h"

struct Errand {
  const LoadedExecutable *loaded;
  const Step *step;
  void *const *bases;
  Member *member;
  pthread_t thread;
  _Atomic RunState state; // The errand's thread has the fields below while it is RUN_WORKING.
  Feed feed;
  Status outcome;
  Bell passed_bell;
  pthread_mutex_t notice_lock;
  Notice notice;
};

static void stop_working(Errand *errand, RunState state) {
  pthread_mutex_lock(&errand->notice_lock);
  errand->state = state;
  Notice notice = errand->notice;
  errand->notice = (Notice){0};
  pthread_mutex_unlock(&errand->notice_lock);
  if (notice.function) {
    notice.function(notice.context);
  }
}

void errand_notify(Errand *errand, Notice notice) {
  pthread_mutex_lock(&errand->notice_lock);
  bool is_working = errand->state == RUN_WORKING;
  if (is_working) {
    errand->notice = notice;
  }
  pthread_mutex_unlock(&errand->notice_lock);
  if (!is_working) {
    notice.function(notice.context);
  }
}

static Status call_library(Errand *errand) {
  const Command *command = errand->step->script.commands.items;
  void *arguments[MAX_CALL_ARGUMENTS + 1] = {0};
  command_addresses(command, errand->bases, arguments);
  Device *device = errand->loaded->device;
  pthread_mutex_lock(&device->spare_lock);
  Status status = command->call->routine->issue(command->call, device->spare_stream, arguments,
                                                arguments[command->call->argument_count]);
  status_keep_first(&status, device->platform->synchronize(device->spare_stream));
  pthread_mutex_unlock(&device->spare_lock);
  return status;
}

static bool is_cancelled(void *context) {
  const Errand *errand = context;
  const RunControl *control = errand->bases[CONTROL_BASE];
  return __atomic_load_n(&control->cancel, __ATOMIC_RELAXED);
}

static bool is_passed(void *context) {
  Errand *errand = context;
  return errand->state == RUN_WORKING;
}

static Status stand_at_feed(Errand *errand, RunState state, const Op *op, Values values,
                            void *const *addresses) {
  FeedLeaf *leaves = memory_allocate(values.count * sizeof *leaves);
  FOR_EACH (value, values) {
    leaves[value_position] = (FeedLeaf){addresses[value_position], shape_bytes(value->shape)};
  }
  errand->feed = (Feed){state == RUN_HAS_ITEM, op->attributes.feed.channel, op->attributes.feed.item,
                        values.count, leaves};
  stop_working(errand, state);
  bell_wait(&errand->passed_bell, is_passed, errand);
  memory_free(leaves);
  return is_cancelled(errand) ? status_error(STATUS_CANCELLED, "the run was cancelled") : NULL;
}

static Status take_item(void *context, const Op *op, void *const *leaves) {
  return stand_at_feed(context, RUN_WANTS_ITEM, op, op->results, leaves);
}

static Status give_item(void *context, const Op *op, const void *const *leaves) {
  return stand_at_feed(context, RUN_HAS_ITEM, op, op->operands, (void *const *)leaves);
}

static Status trade(void *context, const Op *op, const void *pieces, void *rows) {
  const Errand *errand = context;
  const Exchange *exchange = &op->attributes.exchange;
  Shape shape = op->results.items[0]->shape;
  Trade terms = {exchange, NULL, pieces, shape_bytes(shape) / shape.sizes[0]};
  return member_trade_on_host(errand->member, &terms, rows);
}

static Status call_function(void *context, const CustomCall *call, void *const *addresses) {
  const Errand *errand = context;
  return host_function_call(errand->loaded->device, call, addresses);
}

static Status interpret(Errand *errand) {
  const Executable *executable = errand->loaded->executable;
  void *const *arguments = errand->bases + FIRST_PARAMETER_BASE;
  InterpreterHooks hooks = {errand, take_item, give_item, is_cancelled, trade, call_function};
  return interpret_module(executable->module, (const void *const *)arguments,
                          arguments + executable->parameters.count, &hooks);
}

static void *do_errand(void *context) {
  Errand *errand = context;
  int64_t start = clock_nanoseconds();
  errand->outcome = errand->step->kind == STEP_INTERPRET ? interpret(errand) : call_library(errand);
  timers_note_host_step(errand->loaded, errand->step->thunk, start);
  stop_working(errand, RUN_FINISHED);
  return NULL;
}

Status errand_start(const LoadedExecutable *loaded, const Step *step, void *const *bases, Member *member,
                    Errand **out_errand) {
  Errand *errand = memory_allocate(sizeof *errand);
  *errand = (Errand){loaded,
                     step,
                     bases,
                     member,
                     .state = RUN_WORKING,
                     .passed_bell = BELL_INITIALIZER,
                     .notice_lock = PTHREAD_MUTEX_INITIALIZER};
  Status status = thread_start("troupe-errand", do_errand, errand, &errand->thread);
  if (status) {
    memory_free(errand);
    return status;
  }
  *out_errand = errand;
  return NULL;
}

RunState errand_state(Errand *errand, Feed *out_feed) {
  RunState state = errand->state;
  if (state == RUN_WANTS_ITEM || state == RUN_HAS_ITEM) {
    *out_feed = errand->feed;
  }
  return state;
}

void errand_pass_feed(Errand *errand) {
  errand->state = RUN_WORKING;
  bell_ring(&errand->passed_bell);
}

Status errand_destroy(Errand *errand) {
  pthread_join(errand->thread, NULL);
  Status outcome = errand->outcome;
  memory_free(errand);
  return outcome;
}
