// How threads wait: they spin for a while, because waking a sleeper takes tens of microseconds, then sleep.
// Times are nanoseconds on the monotonic clock.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"

#define NO_DEADLINE INT64_MAX

// Saturates at NO_DEADLINE.
int64_t deadline_after(int64_t timeout);

// `{.patience = nanoseconds}` has not started yet.
typedef struct {
  int64_t patience;
  int64_t started;
} Spinner;

// Lets a moment pass. Returns false once the spinner's patience has run out, which is soon on a busy machine
// unless it is NO_DEADLINE.
bool spinner_turn(Spinner *spinner);

// Sleeps while the word holds `value`, until it is woken or the deadline passes. It may return early.
void word_sleep(atomic_int *word, int value, int64_t deadline);
void word_wake(atomic_int *word);
