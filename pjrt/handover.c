#include "pjrt/handover.h"

static _Thread_local troupe_buffer *offered;
static _Thread_local bool wants_handle;

troupe_buffer *troupe_plugin_offer_buffer(troupe_buffer *buffer) {
  troupe_buffer *earlier = offered;
  offered = buffer;
  return earlier;
}

void troupe_plugin_ask_for_handle(bool is_wanted) {
  wants_handle = is_wanted;
}

troupe_buffer *handover_take_offer(void) {
  return troupe_plugin_offer_buffer(NULL);
}

bool handover_take_request(void) {
  bool was_wanted = wants_handle;
  wants_handle = false;
  return was_wanted;
}
