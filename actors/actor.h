// An actor is a thread, a mailbox and private state. It starts with its first message, and all actors run
// the same loop: take messages, poll while there is work to watch, spin briefly, then sleep.
#pragma once

#include <pthread.h>

#include "queues/mailbox.h"
#include "queues/waiting.h"

// Every message of the runtime, by receiver. "Gives" marks a subject that the receiver must release.
typedef enum {
  // To a device actor.
  MESSAGE_SUBMIT = 1, // Gives a Job.
  MESSAGE_CANCEL,     // Gives a job's Future, and the reason.
  MESSAGE_INTERRUPT,  // Cancels the unissued runs that started at least `number` milliseconds ago.
  MESSAGE_RETURN,     // Gives back a Job that a transfer or feed actor has served, and the status of that.
  MESSAGE_LOADED,     // Gives back a Compilation, and the status of loading it.
  MESSAGE_RECHECK,    // A future of another actor's, for which jobs wait, is done.
  MESSAGE_NOTIFIED,   // Gives the Future of a job whose work may have moved on.
  MESSAGE_SETTLE,     // Gives a Future, to complete once all earlier frees have taken effect.
  MESSAGE_COLLECT,    // There are buffers that nobody holds.
  MESSAGE_SHUT_DOWN,  // Gives a Future, to complete once all jobs have been cancelled and have ended.
  MESSAGE_FAULT,      // The device has a fault from which it cannot recover.
  MESSAGE_ASK_EVENT,  // Gives a Handover, from an actor that will copy a buffer of this one's.
  MESSAGE_EVENT,      // Gives it back, with the event that follows the buffer's making.

  // To the scheduler, which also takes MESSAGE_SUBMIT, MESSAGE_CANCEL, MESSAGE_SHUT_DOWN, and MESSAGE_RECHECK
  // with the Future of a job that has waited.
  MESSAGE_FINISHED, // Names the Station of a run that it has placed, and gives the run's charge as `number`.

  // To a compile actor.
  MESSAGE_COMPILE, // Names a Compilation, to which the pool as a whole holds a reference.
  MESSAGE_BUILD,   // Names such a Compilation, and the number of one job of its build.

  // To a loader, which also takes MESSAGE_SETTLE.
  MESSAGE_LOAD,   // Gives a Compilation.
  MESSAGE_UNLOAD, // Gives a Compilation that nobody holds any more.

  // To a transfer or feed actor.
  MESSAGE_SERVE, // Gives a Job, to be returned.

  // To a feed actor.
  MESSAGE_RECALL,        // Names a Job to return at once, unless it has been returned already.
  MESSAGE_QUEUE_CHANGED, // A feed at which a run waits has an item, has room, or has closed.
  MESSAGE_MOVE,          // Names a committed Item that is moving.
  MESSAGE_ITEM_FINISHED, // Gives back an Item that a handler had, and the handler's status.
} MessageKind;

typedef enum {
  ACTIVITY_NONE,     // Only a message, or the alarm, can bring more to do.
  ACTIVITY_WATCHING, // Work is in flight, whose end only polling will show.
  ACTIVITY_PROGRESS,
} Activity;

// Both functions run on the actor's thread.
typedef struct {
  const char *name; // For the thread: at most 15 bytes.
  void (*receive)(void *state, Message message);
  // Optional. It may lower `alarm` to a time at which it wants to be called again.
  Activity (*poll)(void *state, int64_t *alarm);
} Role;

typedef struct {
  const Role *role;
  void *state;
  PostOffice *office;
  int64_t patience;            // How long it spins before it sleeps.
  const cpu_set_t *processors; // NULL, or those that it keeps to.
  pthread_mutex_t start_lock;
  bool is_stopped;
  _Atomic(Mailbox *) mailbox; // NULL until it has started.
  pthread_t thread;
} Actor;

void actor_init(Actor *actor, const Role *role, void *state, PostOffice *office, int64_t patience);

// From any thread. Fails if the actor cannot start or has stopped, and the sender then keeps the message.
Status actor_send(Actor *actor, Message message);

// For a message that gives nothing, or whose receiver is known to be running.
void actor_tell(Actor *actor, Message message);

// Sends a message that gives a new future, and waits for that.
Status actor_ask(Actor *actor, MessageKind kind);

// Refuses further messages, lets the actor handle those that it has, and joins it.
void actor_stop(Actor *actor);

// It must have stopped.
void actor_destroy(Actor *actor);

bool on_actor_thread(void);

// What work fails with when its runtime closes.
Status closed_runtime_error(void);
