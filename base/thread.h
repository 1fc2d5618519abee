// Starts the library's threads.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "base/status.h"

// The stack is large enough for compiling and for CPU kernels, whatever the process's limit. `name` is for
// debuggers, and has at most 15 characters. The caller joins the thread.
Status thread_start(const char *name, void *(*function)(void *), void *context, pthread_t *out_thread);

// Blocks the host's signals on this thread, so that threads which a library starts from it have them blocked
// too. The caller gives the earlier mask back with `pthread_sigmask`.
void signals_block(sigset_t *out_earlier);

// Fails unless a library could now start a thread of the default size.
Status thread_check_room(void);

// Fails unless a thread can be kept to these processors.
Status thread_check_processors(const cpu_set_t *processors);

// Lets other threads run for a moment. While the processors are all busy it does nothing and returns false:
// the caller would lose a whole time slice, and had better sleep.
bool thread_try_yield(void);

// The same, with a short sleep in place of a refusal.
void thread_give_way(void);

// How many processors this thread may run on.
int processor_count(void);
