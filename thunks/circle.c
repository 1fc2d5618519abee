// Each break begins a new generation. An endpoint and a conference belong to one, and fail when it has
// passed.
#include "thunks/circle.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
  NO_GENERATION = -1,
  // Collectives come in bursts, and waking takes longer than enqueuing one.
  SPIN_NANOSECONDS = 500 * 1000,
  NAP_NANOSECONDS = 1000 * 1000,
  // A wait for the store cannot be interrupted, so it is made of short ones.
  STORE_WAIT_NANOSECONDS = 250 * 1000 * 1000,
};

// One rank.
typedef struct {
  Circle *circle;
  int rank;
  Device *device; // NULL in another process.
  bool has_thread;
  pthread_t thread;
  pthread_cond_t news;
  int wanted_generation; // That of its latest conference.
  Stream *stream;
  _Atomic(const Collective *) collective; // The one to enqueue, or NULL.
  bool has_work_in_flight;

  // These are its thread's.
  Endpoint *endpoint;
  bool is_connecting;
  int generation;     // The endpoint's.
  int64_t wait_began; // Of the present wait for peers.
} Line;

struct Circle {
  const Network *network;
  bool spans_processes;
  Store store;
  char key[STORE_TEXT_CAPACITY];
  int64_t timeout;
  int size;

  pthread_mutex_t lock; // Guards the rest, the lines and the conferences.
  int generation;
  Status failure; // That ended the last generation.
  bool has_ticket;
  Ticket ticket;
  bool is_closing;
  Line lines[];
};

struct Conference {
  Circle *circle;
  int generation; // In one process, NO_GENERATION until it is opened.
  Status failure;
};

Circle *circle_create(Device *const *devices, int size, const Rendezvous *rendezvous) {
  Circle *circle = memory_allocate(sizeof *circle + sizeof(Line) * (size_t)size);
  *circle = (Circle){.store = rendezvous->store,
                     .timeout = rendezvous->timeout,
                     .size = size,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
  for (int rank = 0; rank < size; rank++) {
    circle->lines[rank] = (Line){circle, rank, devices[rank], .news = PTHREAD_COND_INITIALIZER,
                                 .wanted_generation = NO_GENERATION};
    if (devices[rank]) {
      circle->network = devices[rank]->network;
    } else {
      circle->spans_processes = true;
    }
  }
  snprintf(circle->key, sizeof circle->key, "%s", rendezvous->key);
  return circle;
}

// Under the lock.
static void wake_lines(Circle *circle) {
  for (int rank = 0; rank < circle->size; rank++) {
    pthread_cond_signal(&circle->lines[rank].news);
  }
}

// Under the lock. Takes over the failure.
static void end_generation(Circle *circle, int generation, Status failure) {
  if (generation != circle->generation) {
    status_free(failure);
    return;
  }
  status_free(circle->failure);
  circle->failure = failure;
  circle->generation++;
  circle->has_ticket = false;
  wake_lines(circle);
}

void circle_disconnect(Circle *circle) {
  pthread_mutex_lock(&circle->lock);
  circle->is_closing = true;
  wake_lines(circle);
  pthread_mutex_unlock(&circle->lock);
  for (int rank = 0; rank < circle->size; rank++) {
    if (circle->lines[rank].has_thread) {
      pthread_join(circle->lines[rank].thread, NULL);
    }
  }
}

void circle_destroy(Circle *circle) {
  status_free(circle->failure);
  memory_free(circle);
}

// ---- On a line's thread, without the lock

static Status check_time(const Line *line) {
  int64_t timeout = line->circle->timeout;
  // In one process, a device that has not come to connect is only waiting for its arguments or its program.
  bool may_wait = line->is_connecting && !line->circle->spans_processes;
  if (may_wait || clock_nanoseconds() - line->wait_began < timeout) {
    return NULL;
  }
  return status_error(STATUS_TIMED_OUT, "a peer has not reached a collective within %g s",
                      (double)timeout / NANOSECONDS_PER_SECOND);
}

// Lets a moment of a wait for peers pass, or says why the wait is over.
static Status keep_waiting(const Line *line) {
  Circle *circle = line->circle;
  if (clock_nanoseconds() - line->wait_began < SPIN_NANOSECONDS) {
    thread_give_way();
    return NULL;
  }
  nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  pthread_mutex_lock(&circle->lock);
  bool is_wanted = line->generation == circle->generation && !circle->is_closing;
  pthread_mutex_unlock(&circle->lock);
  return is_wanted ? check_time(line) : status_error(STATUS_CANCELLED, "a wait for peers was given up");
}

static Status wait_until_ready(const Line *line) {
  for (;;) {
    bool is_ready = false;
    TRY(line->circle->network->check(line->endpoint, &is_ready));
    if (is_ready) {
      return NULL;
    }
    TRY(keep_waiting(line));
  }
}

// In the store, each half of a ticket's byte is a letter from here on.
enum { FIRST_LETTER = 'a', LETTER_COUNT = 16, TICKET_LETTERS = 2 * TICKET_BYTES };

static Status publish_ticket(const Circle *circle, const Ticket *ticket) {
  char text[TICKET_LETTERS + 1] = {0};
  for (size_t position = 0; position < TICKET_BYTES; position++) {
    text[2 * position] = (char)(FIRST_LETTER + ticket->bytes[position] / LETTER_COUNT);
    text[2 * position + 1] = (char)(FIRST_LETTER + ticket->bytes[position] % LETTER_COUNT);
  }
  return circle->store.put(circle->store.context, circle->key, text);
}

static Status fetch_ticket(const Line *line, Ticket *out_ticket) {
  const Store *store = &line->circle->store;
  char text[STORE_TEXT_CAPACITY] = {0};
  Status status = store->get(store->context, line->circle->key, STORE_WAIT_NANOSECONDS, text, sizeof text);
  while (status_code(status) == STATUS_TIMED_OUT) {
    status_free(status);
    TRY(keep_waiting(line));
    status = store->get(store->context, line->circle->key, STORE_WAIT_NANOSECONDS, text, sizeof text);
  }
  TRY(status);
  if (strnlen(text, sizeof text) != TICKET_LETTERS) {
    return status_error(STATUS_INVALID_ARGUMENT, "the store has changed the value of %s", line->circle->key);
  }
  for (size_t position = 0; position < TICKET_BYTES; position++) {
    out_ticket->bytes[position] =
        (uint8_t)((text[2 * position] - FIRST_LETTER) * LETTER_COUNT + text[2 * position + 1] - FIRST_LETTER);
  }
  return NULL;
}

static Status make_ticket(const Line *line, Ticket *out_ticket) {
  Circle *circle = line->circle;
  TRY(circle->network->create_ticket(line->device, out_ticket));
  if (circle->spans_processes) {
    return publish_ticket(circle, out_ticket);
  }
  pthread_mutex_lock(&circle->lock);
  if (line->generation == circle->generation) {
    circle->ticket = *out_ticket;
    circle->has_ticket = true;
  }
  pthread_mutex_unlock(&circle->lock);
  return NULL;
}

static Status share_ticket(const Line *line, Ticket *out_ticket) {
  Circle *circle = line->circle;
  for (;;) {
    pthread_mutex_lock(&circle->lock);
    bool has_ticket = circle->has_ticket && line->generation == circle->generation;
    *out_ticket = circle->ticket;
    pthread_mutex_unlock(&circle->lock);
    if (has_ticket) {
      return NULL;
    }
    TRY(keep_waiting(line));
  }
}

static Status connect_line(Line *line) {
  const Circle *circle = line->circle;
  line->wait_began = clock_nanoseconds();
  Ticket ticket = {0};
  if (line->rank == 0) {
    TRY(make_ticket(line, &ticket));
  } else {
    TRY(circle->spans_processes ? fetch_ticket(line, &ticket) : share_ticket(line, &ticket));
  }
  TRY(circle->network->connect(line->device, &ticket, line->rank, circle->size, &line->endpoint));
  return wait_until_ready(line);
}

static Status enqueue(Line *line) {
  line->wait_began = clock_nanoseconds();
  TRY(line->circle->network->enqueue(line->endpoint, line->stream, line->collective));
  return wait_until_ready(line);
}

static Status watch(Line *line) {
  while (!line->collective && clock_nanoseconds() - line->wait_began < SPIN_NANOSECONDS) {
    thread_give_way();
  }
  bool is_ready = false;
  TRY(line->circle->network->check(line->endpoint, &is_ready));
  return check_time(line);
}

static Status abandon(Line *line) {
  line->circle->network->abandon(line->endpoint);
  line->endpoint = NULL;
  return NULL;
}

// ---- On a line's thread, with the lock

// Returns whether it has succeeded.
static bool do_unlocked(Line *line, Status (*task)(Line *line)) {
  Circle *circle = line->circle;
  pthread_mutex_unlock(&circle->lock);
  Status failure = task(line);
  pthread_mutex_lock(&circle->lock);
  if (failure) {
    end_generation(circle, line->generation, failure);
  }
  return !failure;
}

static void nap(Line *line) {
  struct timespec time = deadline_as_timespec(clock_nanoseconds() + NAP_NANOSECONDS);
  pthread_cond_clockwait(&line->news, &line->circle->lock, CLOCK_MONOTONIC, &time);
}

// Returns false if there is nothing to do.
static bool take_turn(Line *line) {
  Circle *circle = line->circle;
  bool is_wanted = line->wanted_generation == circle->generation;
  if (line->endpoint && line->generation != circle->generation) {
    do_unlocked(line, abandon);
  } else if (!line->endpoint && is_wanted && !circle->is_closing) {
    line->generation = circle->generation;
    line->is_connecting = true;
    do_unlocked(line, connect_line);
    line->is_connecting = false;
  } else if (line->collective) {
    // After a failure the stream is given back on a later turn, once the endpoint has let go of it.
    line->has_work_in_flight = is_wanted;
    if (!is_wanted || do_unlocked(line, enqueue)) {
      line->collective = NULL;
    }
  } else if (line->endpoint && line->has_work_in_flight) {
    if (do_unlocked(line, watch) && !line->collective) {
      nap(line);
    }
  } else {
    return false;
  }
  return true;
}

static void *serve(void *context) {
  Line *line = context;
  Circle *circle = line->circle;
  pthread_mutex_lock(&circle->lock);
  for (bool is_done = false; !is_done;) {
    while (take_turn(line)) {
    }
    is_done = circle->is_closing;
    if (!is_done) {
      pthread_cond_wait(&line->news, &circle->lock);
    }
  }
  pthread_mutex_unlock(&circle->lock);
  if (line->endpoint) {
    circle->network->disconnect(line->endpoint);
  }
  return NULL;
}

// ---- Conferences

Conference *conference_create(Circle *circle) {
  Conference *conference = memory_allocate(sizeof *conference);
  *conference = (Conference){circle, circle->spans_processes ? 0 : NO_GENERATION};
  return conference;
}

void conference_destroy(Conference *conference) {
  if (conference) {
    status_free(conference->failure);
    memory_free(conference);
  }
}

bool conference_is_remote(const Conference *conference, int rank) {
  return !conference->circle->lines[rank].device;
}

void conference_fail(Conference *conference, Status failure) {
  Circle *circle = conference->circle;
  pthread_mutex_lock(&circle->lock);
  if (!conference->failure) {
    conference->failure = status_copy(failure);
    end_generation(circle, conference->generation, status_copy(failure));
  }
  pthread_mutex_unlock(&circle->lock);
}

// Under the lock.
static Status failure_of(const Conference *conference) {
  bool has_passed = conference->generation != conference->circle->generation;
  return status_copy(conference->failure || !has_passed ? conference->failure : conference->circle->failure);
}

Status conference_check(Conference *conference) {
  pthread_mutex_lock(&conference->circle->lock);
  Status failure = failure_of(conference);
  pthread_mutex_unlock(&conference->circle->lock);
  return failure;
}

Status conference_open(Conference *conference, int rank) {
  Circle *circle = conference->circle;
  Line *line = &circle->lines[rank];
  pthread_mutex_lock(&circle->lock);
  if (conference->generation == NO_GENERATION) {
    conference->generation = circle->generation;
  }
  Status status = failure_of(conference);
  if (status && !conference->failure && circle->spans_processes) {
    status = status_context(status, "the processes are out of step since an earlier failure");
  }
  if (!status && !line->has_thread) {
    status = thread_start("troupe-network", serve, line, &line->thread);
    line->has_thread = !status;
  }
  if (!status) {
    line->wanted_generation = conference->generation;
    pthread_cond_signal(&line->news);
  }
  pthread_mutex_unlock(&circle->lock);
  return status;
}

void conference_enqueue(Conference *conference, int rank, Stream *stream, const Collective *collective) {
  Line *line = &conference->circle->lines[rank];
  pthread_mutex_lock(&conference->circle->lock);
  line->stream = stream;
  line->collective = collective;
  pthread_cond_signal(&line->news);
  pthread_mutex_unlock(&conference->circle->lock);
}

bool conference_is_enqueuing(const Conference *conference, int rank) {
  return conference->circle->lines[rank].collective;
}

void conference_catch_up(Conference *conference, int rank) {
  pthread_mutex_lock(&conference->circle->lock);
  conference->circle->lines[rank].has_work_in_flight = false;
  pthread_mutex_unlock(&conference->circle->lock);
}
