#include "actors/actor.h"

#include <fenv.h>

#include "actors/debugging.h"
#include "base/thread.h"
#include "queues/future.h"

// An actor that never sleeps writes the trace out this often.
enum { TRACE_DELAY = 10 * NANOSECONDS_PER_MILLISECOND };

static _Thread_local bool is_actor_thread;

bool on_actor_thread(void) {
  return is_actor_thread;
}

Status closed_runtime_error(void) {
  return status_error(STATUS_CANCELLED, "the runtime was closed");
}

// Polls, spins and sleeps until there is a message.
static Message next_message(Actor *actor, Mailbox *mailbox, Trace *trace) {
  Spinner spinner = {.patience = actor->patience};
  for (;;) {
    int64_t alarm = NO_DEADLINE;
    Activity activity = actor->role->poll ? actor->role->poll(actor->state, &alarm) : ACTIVITY_NONE;
    Message message;
    if (mailbox_try_receive(mailbox, &message)) {
      return message;
    }
    if (activity == ACTIVITY_PROGRESS) {
      spinner.started = 0;
      continue;
    }
    bool sleeps = !spinner_turn(&spinner) && activity == ACTIVITY_NONE;
    if (trace && activity == ACTIVITY_NONE) {
      trace_flush_older_than(trace, sleeps ? 0 : TRACE_DELAY);
    }
    if (sleeps && mailbox_receive(mailbox, alarm, &message)) {
      return message;
    }
  }
}

static void *run_actor(void *argument) {
  Actor *actor = argument;
  is_actor_thread = true;
  // A thread inherits its creator's rounding and flushing modes.
  fesetenv(FE_DFL_ENV);
  if (actor->processors) {
    pthread_setaffinity_np(pthread_self(), sizeof *actor->processors, actor->processors);
  }
  pthread_mutex_lock(&actor->start_lock);
  Mailbox *mailbox = actor->mailbox;
  pthread_mutex_unlock(&actor->start_lock);
  Trace *trace = post_office_trace(actor->office);
  trace_name_track(trace, THIS_THREAD_TRACK, actor->role->name);
  for (;;) {
    Message message = next_message(actor, mailbox, trace);
    if (message.kind == MESSAGE_LAST) {
      return NULL;
    }
    int64_t start = trace_now(trace);
    actor->role->receive(actor->state, message);
    if (trace) {
      trace_handling(trace, actor, message, start);
    }
  }
}

static Status start_once(Actor *actor) {
  if (actor->mailbox) {
    return NULL;
  }
  if (actor->is_stopped) {
    return closed_runtime_error();
  }
  Mailbox *mailbox;
  TRY(mailbox_create(actor->office, &mailbox));
  Status status = thread_start(actor->role->name, run_actor, actor, &actor->thread);
  if (status) {
    mailbox_destroy(mailbox);
  } else {
    actor->mailbox = mailbox;
  }
  return status;
}

void actor_init(Actor *actor, const Role *role, void *state, PostOffice *office, int64_t patience) {
  *actor = (Actor){.role = role, .state = state, .office = office, .patience = patience};
  pthread_mutex_init(&actor->start_lock, NULL);
}

Status actor_send(Actor *actor, Message message) {
  if (!actor->mailbox) {
    pthread_mutex_lock(&actor->start_lock);
    Status status = start_once(actor);
    pthread_mutex_unlock(&actor->start_lock);
    TRY(status);
  }
  Trace *trace = post_office_trace(actor->office);
  if (trace) {
    trace_sending(trace, actor, message);
  }
  return mailbox_send(actor->mailbox, message) ? NULL : closed_runtime_error();
}

void actor_tell(Actor *actor, Message message) {
  status_free(actor_send(actor, message));
}

Status actor_ask(Actor *actor, MessageKind kind) {
  Future *answer = future_create(2, actor->patience);
  Status status = actor_send(actor, (Message){kind, .subject = answer});
  if (status) {
    future_release(answer);
  } else {
    status = future_wait(answer, NO_DEADLINE);
  }
  future_release(answer);
  return status;
}

void actor_stop(Actor *actor) {
  pthread_mutex_lock(&actor->start_lock);
  actor->is_stopped = true;
  pthread_mutex_unlock(&actor->start_lock);
  if (actor->mailbox) {
    mailbox_close(actor->mailbox);
    pthread_join(actor->thread, NULL);
  }
}

void actor_destroy(Actor *actor) {
  mailbox_destroy(actor->mailbox);
  pthread_mutex_destroy(&actor->start_lock);
}
