// Delivers outcomes to jaxlib's callbacks, on a thread of the plugin's own.
//
// Those callbacks take Python's lock, and jaxlib holds that lock in some calls that wait for an actor. An
// actor that ran a callback itself could therefore wait for ever, and would stall its device whenever Python
// is busy.
#pragma once

#include "pjrt/event.h"

// Any thread. The callback gets a copy of the future's error: at once if the future is done, and otherwise on
// the courier's thread, which lasts as long as the process, as the plugin does.
Status courier_subscribe(troupe_future *future, ReadyCallback callback, void *context);

// Any thread. Once the courier has started, it takes callbacks to call as soon as it can, with no error.
Status courier_start(void);
void courier_post(ReadyCallback callback, void *context);
