// Registers the caller's functions for custom calls, and shows them each call in the interface's own types.
#include <string.h>

#include "actors/runtime.h"
#include "api/arguments.h"
#include "base/memory.h"
#include "device/host_functions.h"

static troupe_array publish_array(CallArray array, const void *data) {
  return (troupe_array){{(troupe_type)array.type, array.rank, array.sizes}, (void *)data};
}

static Status invoke(const HostFunction *function, const Invocation *invocation) {
  const CustomCall *custom = invocation->call;
  troupe_array arrays[MAX_CUSTOM_CALL_ARRAYS];
  FOR_EACH (array, custom->arrays) {
    arrays[array_position] = publish_array(array, invocation->addresses[array_position]);
  }
  troupe_attribute *attributes = memory_allocate(sizeof *attributes * (size_t)custom->attributes.count);
  FOR_EACH (attribute, custom->attributes) {
    attributes[attribute_position] =
        (troupe_attribute){attribute.name, publish_array(attribute.array, attribute.words)};
  }
  troupe_call call = {.operand_count = custom->operand_count,
                      .operands = arrays,
                      .result_count = custom->arrays.count - custom->operand_count,
                      .results = arrays + custom->operand_count,
                      .attribute_count = custom->attributes.count,
                      .attributes = attributes,
                      .device_index = invocation->device_ordinal,
                      .stream = invocation->stream,
                      .create_error = troupe_error_create};
  Status status = ((troupe_function)function->code)(function->context, &call);
  memory_free(attributes);
  return status;
}

static Status add_to_devices(Runtime *runtime, const char *platform, const char *target,
                             HostFunction function) {
  FOR_EACH (device, runtime->devices) {
    if (strcmp(device->platform->name, platform) == 0) {
      if (host_function_exists(device, target)) {
        return status_error(STATUS_INVALID_ARGUMENT, "@%s already has a function on %s", target, platform);
      }
      host_function_add(device, target, function);
    }
  }
  return NULL;
}

troupe_error *troupe_register_function(troupe_runtime *runtime, const char *target, troupe_function function,
                                       const troupe_function_options *options) {
  REQUIRE(runtime);
  REQUIRE(target);
  REQUIRE(function);
  troupe_function_options settings = {0};
  TRY(read_options(options, &settings, sizeof settings));
  TRY(memory_check());
  const char *platform = settings.platform ? settings.platform : troupe_platform(runtime);
  TRY(platform_check_name(platform));
  HostFunction adapter = {invoke, (void (*)(void))function, settings.context, settings.is_recordable};
  pthread_mutex_lock(&runtime->lock);
  Status status = add_to_devices(runtime, platform, target, adapter);
  pthread_mutex_unlock(&runtime->lock);
  return status;
}
