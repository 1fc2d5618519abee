// Clients and their devices. A client is a runtime. Each device has one memory, so one handle stands for the
// device, its description and that memory. None changes once the client has been created.
#pragma once

#include <string.h>

#include "base/arena.h"
#include "base/status.h"
#include "pjrt/abi.h"

#define MEMORY_KIND "device"

struct ClientDevice {
  Client *client;
  troupe_device *device; // NULL for one of another process.
  const troupe_global_device *description;
  int id;
  const char *text;
  NamedValue address; // Of `device`, through which the Python side calls troupe.h.
};

struct Client {
  Arena *arena;
  troupe_runtime *runtime;
  const char *version;
  int process_index;
  ClientDevice **global_devices; // By id.
  int global_device_count;
  ClientDevice **devices; // This process's part of those.
  int device_count;
};

static inline Status answer_list(ListQuery *query, const void *items, size_t count) {
  query->items = items;
  query->count = count;
  return NULL;
}

static inline Status answer_text(ListQuery *query, const char *text) {
  return answer_list(query, text, strlen(text));
}

// For a list that needs no releasing.
Status answer_kept_list(LentListQuery *query, const void *items, size_t count);

Status plugin_initialize(Header *header);
Status plugin_attributes(PluginAttributes *query);

Status client_create(ClientCreation *creation);
Status client_destroy(Request *request);
Status client_platform_name(ListQuery *query);
Status client_platform_version(ListQuery *query);
Status client_process_index(IntQuery *query);
Status client_global_devices(ListQuery *query);
Status client_find_global_device(DeviceLookup *lookup);
Status client_devices(ListQuery *query);
Status client_find_device(DeviceLookup *lookup);
Status client_default_assignment(DefaultAssignment *assignment);

Status answer_zero(IntQuery *query);
Status answer_false(BoolQuery *query);
Status answer_subject(HandleQuery *query);

// For what Troupe has no use for, but jaxlib would abort if it were refused.
Status ignore_request(Request *request);
Status answer_unknown_size(SizeQuery *query);
Status device_track_nothing(TrackingRequest *request);

Status device_id(IntQuery *query);
Status device_index(IntQuery *query);
Status device_process_index(IntQuery *query);
Status device_is_local(BoolQuery *query);
Status device_kind(ListQuery *query);
Status device_text(ListQuery *query);
Status device_as_list(ListQuery *query);
Status device_attributes(LentListQuery *query);
Status device_description_attributes(DescriptionAttributes *query);
Status device_memory_report(MemoryReport *report);
Status memory_kind(ListQuery *query);
