#include "pjrt/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/vector.h"

#define NAMED(text) .header = {sizeof(NamedValue)}, .name = (text), .name_length = sizeof(text) - 1

// jaxlib rewrites each program into the ops of this version, so newer ones bring no new op.
static const int64_t STABLEHLO_VERSION[] = {1, 13, 7};

static void release_nothing(void *owner) {
  (void)owner;
}

Status answer_kept_list(LentListQuery *query, const void *items, size_t count) {
  query->items = items;
  query->count = count;
  query->owner = NULL;
  query->release = release_nothing;
  return NULL;
}

Status answer_zero(IntQuery *query) {
  query->answer = 0;
  return NULL;
}

Status answer_true(BoolQuery *query) {
  query->answer = true;
  return NULL;
}

Status answer_false(BoolQuery *query) {
  query->answer = false;
  return NULL;
}

Status answer_subject(HandleQuery *query) {
  query->answer = query->subject;
  return NULL;
}

Status ignore_request(Request *request) {
  (void)request;
  return NULL;
}

Status answer_unknown_size(SizeQuery *query) {
  query->answer = 0;
  return NULL;
}

Status device_track_nothing(TrackingRequest *request) {
  request->tracker = request->device;
  return NULL;
}

// All state belongs to clients.
Status plugin_initialize(Header *header) {
  (void)header;
  return NULL;
}

Status plugin_attributes(PluginAttributes *query) {
  static const NamedValue version = {NAMED("stablehlo_current_version"), .kind = VALUE_INTEGER_LIST,
                                     .integers = STABLEHLO_VERSION, .count = COUNT_OF(STABLEHLO_VERSION)};
  query->attributes = &version;
  query->count = 1;
  return NULL;
}

static ClientDevice *create_device(Client *client, int index) {
  troupe_device *device = troupe_device_at(client->runtime, index);
  ClientDevice *created = ARENA_NEW(client->arena, ClientDevice, 1);
  *created = (ClientDevice){
      .client = client,
      .device = device,
      .index = index,
      .text = arena_format(client->arena, "TroupeDevice(id=%d)", index),
      .address = {NAMED("troupe_device"), .kind = VALUE_INTEGER, .integer = (intptr_t)device, .count = 1},
  };
  return created;
}

Status client_create(ClientCreation *creation) {
  troupe_runtime *runtime;
  TRY(troupe_open(NULL, &runtime));
  Arena *arena = arena_create();
  Client *client = ARENA_NEW(arena, Client, 1);
  client->arena = arena;
  client->runtime = runtime;
  // JAX takes any backend with "cuda" in this text for its own, and reads a CUDA version from it.
  const char *platform = strcmp(troupe_platform(runtime), "cuda") == 0 ? "gpu" : troupe_platform(runtime);
  // It is also part of the keys of JAX's compilation cache, so it names the setting that changes programs.
  const char *finds_nan = getenv("TROUPE_FIND_NAN");
  client->version = arena_format(arena, "Troupe " TROUPE_VERSION " on %s%s", platform,
                                 finds_nan && strcmp(finds_nan, "1") == 0 ? ", finding NaNs" : "");
  client->device_count = troupe_device_count(runtime);
  client->devices = ARENA_NEW(arena, ClientDevice *, client->device_count);
  for (int index = 0; index < client->device_count; index++) {
    client->devices[index] = create_device(client, index);
  }
  creation->client = client;
  return NULL;
}

Status client_destroy(Request *request) {
  Client *client = request->subject;
  if (client) {
    troupe_close(client->runtime);
    arena_destroy(client->arena);
  }
  return NULL;
}

Status client_platform_name(ListQuery *query) {
  return answer_text(query, "troupe");
}

Status client_platform_version(ListQuery *query) {
  const Client *client = query->subject;
  return answer_text(query, client->version);
}

Status client_devices(ListQuery *query) {
  const Client *client = query->subject;
  return answer_list(query, (const void *)client->devices, (size_t)client->device_count);
}

Status client_find_device(DeviceLookup *lookup) {
  if (lookup->id < 0 || lookup->id >= lookup->client->device_count) {
    return status_error(STATUS_INVALID_ARGUMENT, "there is no device %d", lookup->id);
  }
  lookup->device = lookup->client->devices[lookup->id];
  return NULL;
}

Status client_default_assignment(DefaultAssignment *assignment) {
  int64_t count = (int64_t)assignment->replica_count * assignment->partition_count;
  if (count < 1 || count > assignment->client->device_count || (size_t)count > assignment->capacity) {
    return status_error(STATUS_INVALID_ARGUMENT, "cannot assign %d replicas of %d partitions to %d devices",
                        assignment->replica_count, assignment->partition_count,
                        assignment->client->device_count);
  }
  for (int index = 0; index < count; index++) {
    assignment->device_ids[index] = index;
  }
  return NULL;
}

Status device_index(IntQuery *query) {
  const ClientDevice *device = query->subject;
  query->answer = device->index;
  return NULL;
}

Status device_kind(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_text(query, troupe_device_describe(device->device)->name);
}

Status device_text(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_text(query, device->text);
}

Status device_as_list(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_list(query, (const void *)&device->client->devices[device->index], 1);
}

Status device_attributes(LentListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_kept_list(query, &device->address, 1);
}

Status device_description_attributes(DescriptionAttributes *query) {
  const ClientDevice *device = query->subject;
  query->attributes = &device->address;
  query->count = 1;
  return NULL;
}

Status device_memory_report(MemoryReport *report) {
  troupe_device *device = report->device->device;
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  TRY(troupe_device_memory(device, &statistics));
  // The other statistics are unset, those of later versions too.
  memset(&report->bytes_in_use, 0, report->header.struct_size - offsetof(MemoryReport, bytes_in_use));
  report->bytes_in_use = statistics.bytes_in_use;
  report->peak_bytes_in_use = (Statistic){statistics.peak_bytes_in_use, true};
  report->allocation_count = (Statistic){statistics.allocation_count, true};
  report->largest_allocation = (Statistic){statistics.largest_allocation, true};
  report->bytes_limit = (Statistic){troupe_device_describe(device)->memory_bytes, true};
  report->bytes_reserved = (Statistic){statistics.bytes_reserved, true};
  report->pool_bytes = report->bytes_reserved;
  return NULL;
}

Status memory_kind(ListQuery *query) {
  return answer_text(query, MEMORY_KIND);
}
