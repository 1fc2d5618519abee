#include "pjrt/courier.h"

#include "base/memory.h"
#include "base/thread.h"

typedef struct Letter {
  ReadyCallback callback;
  void *context;
  Status error;
  struct Letter *next;
} Letter;

static struct {
  pthread_mutex_t lock; // Guards the rest.
  pthread_cond_t has_letters;
  bool is_started;
  Letter *first;
  Letter **end;
} courier = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .end = &courier.first};

static Letter *take_letters(void) {
  pthread_mutex_lock(&courier.lock);
  while (!courier.first) {
    pthread_cond_wait(&courier.has_letters, &courier.lock);
  }
  Letter *letters = courier.first;
  courier.first = NULL;
  courier.end = &courier.first;
  pthread_mutex_unlock(&courier.lock);
  return letters;
}

static void *deliver_letters(void *unused) {
  (void)unused;
  for (Letter *letter = take_letters();;) {
    Letter *next = letter->next;
    letter->callback(letter->error, letter->context);
    memory_free(letter);
    letter = next ? next : take_letters();
  }
  return NULL;
}

static void post_letter(void *context, const troupe_error *error) {
  Letter *letter = context;
  letter->error = status_copy((Status)error);
  pthread_mutex_lock(&courier.lock);
  *courier.end = letter;
  courier.end = &letter->next;
  pthread_mutex_unlock(&courier.lock);
  pthread_cond_signal(&courier.has_letters);
}

Status courier_start(void) {
  pthread_t thread;
  pthread_mutex_lock(&courier.lock);
  Status status = courier.is_started ? NULL : thread_start("troupe-courier", deliver_letters, NULL, &thread);
  courier.is_started = !status;
  pthread_mutex_unlock(&courier.lock);
  return status;
}

static Letter *write_letter(ReadyCallback callback, void *context) {
  Letter *letter = memory_allocate(sizeof *letter);
  *letter = (Letter){callback, context};
  return letter;
}

void courier_post(ReadyCallback callback, void *context) {
  post_letter(write_letter(callback, context), NULL);
}

Status courier_subscribe(troupe_future *future, ReadyCallback callback, void *context) {
  if (troupe_future_is_done(future)) {
    callback(troupe_wait(future, TROUPE_FOREVER), context);
    return NULL;
  }
  TRY(courier_start());
  troupe_when_done(future, post_letter, write_letter(callback, context));
  return NULL;
}
