// Connects the feed ops inside a run's kernels to rings. An op uses a ring of its device's, whose other side
// callers work directly. Or it is handled: it then uses rings of the run's own, through which the kernel
// hands out items and asks for them in program order. For the run's thread.
#pragma once

#include "thunks/run.h"
#include "thunks/steps.h"

typedef struct Ports Ports;

Ports *ports_create(Device *device, FeedBinder binder);
void ports_destroy(Ports *ports); // Accepts NULL.

// See `run_take_last_pass`.
KernelPass ports_take_last_pass(Ports *ports);

// The rest take a step that is a kernel with feeds, and the run's control.

// Before each launch.
Status ports_prepare(Ports *ports, const Step *kernel, void *control, bool stops_at_infeeds);

// The op that the kernel, which may be running, next wants handled, or NULL. Its item is in `ports_item`,
// packed as for a ring.
const Step *ports_next_call(Ports *ports, const Step *kernel);
char *ports_item(Ports *ports);

// Gives the kernel the item, if the call was for one and has not been answered.
void ports_answer_call(Ports *ports, const Step *kernel);

// For a kernel that has ended with no call left. Returns the op that the host must see to before the next
// launch, or NULL, and that op's port.
const Step *ports_find_stop(const Step *kernel, void *control, FeedPort **out_port);
