#include "pjrt/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/build_id.h"
#include "base/map.h"
#include "base/vector.h"
#include "pjrt/processes.h"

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

static ClientDevice *create_device(Client *client, int id) {
  const troupe_global_device *description = troupe_global_device_at(client->runtime, id);
  bool is_local = description->process_index == client->process_index;
  troupe_device *device = is_local ? troupe_device_at(client->runtime, description->index) : NULL;
  ClientDevice *created = ARENA_NEW(client->arena, ClientDevice, 1);
  *created = (ClientDevice){
      .client = client,
      .device = device,
      .description = description,
      .id = id,
      .text = arena_format(client->arena, "TroupeDevice(id=%d)", id),
      .address = {NAMED("troupe_device"), .kind = VALUE_INTEGER, .integer = (intptr_t)device, .count = 1},
  };
  return created;
}

static void create_devices(Client *client) {
  client->device_count = troupe_device_count(client->runtime);
  client->global_device_count = troupe_global_device_count(client->runtime);
  client->global_devices = ARENA_NEW(client->arena, ClientDevice *, client->global_device_count);
  for (int id = 0; id < client->global_device_count; id++) {
    client->global_devices[id] = create_device(client, id);
    if (client->global_devices[id]->device && !client->devices) {
      client->devices = &client->global_devices[id];
    }
  }
}

// It is part of the keys of JAX's compilation cache, so it names the build, and the setting that changes
// programs.
static const char *describe_version(Arena *arena, const troupe_runtime *runtime) {
  // JAX takes any backend with "cuda" in this text for its own, and reads a CUDA version from it.
  const char *platform = strcmp(troupe_platform(runtime), "cuda") == 0 ? "gpu" : troupe_platform(runtime);
  const char *finds_nan = getenv("TROUPE_FIND_NAN");
  Bytes build = build_id();
  return arena_format(arena, "Troupe " TROUPE_VERSION " (%016" PRIx64 ") on %s%s",
                      hash_bytes(build.start, build.size, 0), platform,
                      finds_nan && strcmp(finds_nan, "1") == 0 ? ", finding NaNs" : "");
}

Status client_create(ClientCreation *creation) {
  troupe_runtime *runtime;
  Arena *arena = arena_create();
  troupe_runtime_options options = options_for_processes(arena, creation);
  Status status = troupe_open(&options, &runtime);
  if (status) {
    arena_destroy(arena);
    return status;
  }
  Client *client = ARENA_NEW(arena, Client, 1);
  client->arena = arena;
  client->runtime = runtime;
  client->version = describe_version(arena, runtime);
  client->process_index = options.process_index;
  create_devices(client);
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

Status client_process_index(IntQuery *query) {
  const Client *client = query->subject;
  query->answer = client->process_index;
  return NULL;
}

Status client_global_devices(ListQuery *query) {
  const Client *client = query->subject;
  return answer_list(query, (const void *)client->global_devices, (size_t)client->global_device_count);
}

Status client_devices(ListQuery *query) {
  const Client *client = query->subject;
  return answer_list(query, (const void *)client->devices, (size_t)client->device_count);
}

static Status find_device(DeviceLookup *lookup, ClientDevice *const *devices, int count) {
  if (lookup->id < 0 || lookup->id >= count) {
    return status_error(STATUS_INVALID_ARGUMENT, "there is no device %d", lookup->id);
  }
  lookup->device = devices[lookup->id];
  return NULL;
}

Status client_find_global_device(DeviceLookup *lookup) {
  return find_device(lookup, lookup->client->global_devices, lookup->client->global_device_count);
}

Status client_find_device(DeviceLookup *lookup) {
  return find_device(lookup, lookup->client->devices, lookup->client->device_count);
}

Status client_default_assignment(DefaultAssignment *assignment) {
  int64_t count = (int64_t)assignment->replica_count * assignment->partition_count;
  if (count < 1 || count > assignment->client->global_device_count || (size_t)count > assignment->capacity) {
    return status_error(STATUS_INVALID_ARGUMENT, "cannot assign %d replicas of %d partitions to %d devices",
                        assignment->replica_count, assignment->partition_count,
                        assignment->client->global_device_count);
  }
  // A program that fits in this process stays there.
  int first_id = count <= assignment->client->device_count ? assignment->client->devices[0]->id : 0;
  for (int index = 0; index < count; index++) {
    assignment->device_ids[index] = first_id + index;
  }
  return NULL;
}

Status device_id(IntQuery *query) {
  const ClientDevice *device = query->subject;
  query->answer = device->id;
  return NULL;
}

Status device_index(IntQuery *query) {
  const ClientDevice *device = query->subject;
  query->answer = device->device ? device->description->index : -1;
  return NULL;
}

Status device_process_index(IntQuery *query) {
  const ClientDevice *device = query->subject;
  query->answer = device->description->process_index;
  return NULL;
}

Status device_is_local(BoolQuery *query) {
  const ClientDevice *device = query->subject;
  query->answer = device->device != NULL;
  return NULL;
}

Status device_kind(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_text(query, device->description->name);
}

Status device_text(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_text(query, device->text);
}

Status device_as_list(ListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_list(query, (const void *)&device->client->global_devices[device->id],
                     device->device ? 1 : 0);
}

Status device_attributes(LentListQuery *query) {
  const ClientDevice *device = query->subject;
  return answer_kept_list(query, &device->address, device->device ? 1 : 0);
}

Status device_description_attributes(DescriptionAttributes *query) {
  const ClientDevice *device = query->subject;
  query->attributes = &device->address;
  query->count = device->device ? 1 : 0;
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
