// Passes buffers between JAX's arrays and troupe.h, which jaxlib offers no way to do. The Python side asks
// through the two exported functions, and then makes a call of JAX's that reaches the plugin on the same
// thread.
#pragma once

#include "api/troupe.h"

#define FOR_PYTHON __attribute__((visibility("default")))

// The thread's next upload takes over this buffer, and reads no data. Returns the one that was on offer.
FOR_PYTHON troupe_buffer *troupe_plugin_offer_buffer(troupe_buffer *buffer);

// The thread's next request for a buffer's address gives a new handle to it instead.
FOR_PYTHON void troupe_plugin_ask_for_handle(bool is_wanted);

// These end the offer and the request.
troupe_buffer *handover_take_offer(void);
bool handover_take_request(void);
