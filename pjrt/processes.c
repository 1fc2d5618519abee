#include "pjrt/processes.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/integers.h"
#include "base/status.h"

enum { KEY_CAPACITY = 600 };

typedef struct {
  StoreCallbacks callbacks;
  int client_number; // JAX keeps its store when it replaces its clients, so each has keys of its own.
} ClientStore;

static troupe_error *make_error(int code, const char *message, size_t length) {
  return status_error(code == CODE_DEADLINE_EXCEEDED ? STATUS_TIMED_OUT : STATUS_UNAVAILABLE, "%.*s",
                      (int)length, message);
}

static const ErrorMaker ERROR_MAKER = make_error;

static size_t write_key(const ClientStore *store, const char *key, char out_key[KEY_CAPACITY]) {
  snprintf(out_key, KEY_CAPACITY, "%s/%d", key, store->client_number);
  return strlen(out_key);
}

static troupe_error *put(void *context, const char *key, const char *value) {
  const ClientStore *store = context;
  char own_key[KEY_CAPACITY];
  return store->callbacks.put(&(StoreInsertion){{sizeof(StoreInsertion)},
                                                own_key,
                                                write_key(store, key, own_key),
                                                value,
                                                strlen(value),
                                                &ERROR_MAKER,
                                                store->callbacks.put_context});
}

static troupe_error *get(void *context, const char *key, int64_t timeout, char *out_value, size_t capacity) {
  const ClientStore *store = context;
  char own_key[KEY_CAPACITY];
  StoreLookup lookup = {{sizeof lookup},
                        own_key,
                        write_key(store, key, own_key),
                        (int)smaller(timeout / NANOSECONDS_PER_MILLISECOND + 1, INT_MAX),
                        &ERROR_MAKER,
                        store->callbacks.get_context};
  TRY(store->callbacks.get(&lookup));
  snprintf(out_value, capacity, "%.*s", (int)lookup.value_length, lookup.value);
  lookup.free_value(lookup.value);
  return NULL;
}

// An absent one is all zeros.
static NamedValue find_option(const ClientCreation *creation, const char *name, int kind) {
  for (size_t position = 0; position < creation->option_count; position++) {
    NamedValue option = creation->options[position];
    if (option.kind == kind && option.name_length == strlen(name) &&
        memcmp(option.name, name, option.name_length) == 0) {
      return option;
    }
  }
  return (NamedValue){0};
}

static void choose_devices(Arena *arena, NamedValue visible, troupe_runtime_options *options) {
  int *indices = ARENA_NEW(arena, int, (int64_t)visible.count);
  for (size_t position = 0; position < visible.count; position++) {
    indices[position] = (int)visible.integers[position];
  }
  options->chosen_devices = indices;
  options->chosen_device_count = (int)visible.count;
}

troupe_runtime_options options_for_processes(Arena *arena, const ClientCreation *creation) {
  static atomic_int client_count;
  troupe_runtime_options options = TROUPE_OPTIONS(
      troupe_runtime_options, .process_index = (int)find_option(creation, "node_id", VALUE_INTEGER).integer,
      .process_count = (int)find_option(creation, "num_nodes", VALUE_INTEGER).integer);
  choose_devices(arena, find_option(creation, "visible_devices", VALUE_INTEGER_LIST), &options);
  if (creation->store.get && creation->store.put) {
    ClientStore store = {creation->store, client_count++};
    options.store = (troupe_store){put, get, arena_copy(arena, &store, sizeof store)};
  }
  return options;
}
