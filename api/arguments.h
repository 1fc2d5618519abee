// Checks what callers pass to the public interface, and converts between its types and the library's.
#pragma once

#include "api/troupe.h"
#include "base/status.h"
#include "hlo/shape.h"

// Returns from the calling function if a parameter is NULL.
#define REQUIRE(parameter)                                                                                   \
  do {                                                                                                       \
    if (!(parameter)) {                                                                                      \
      return status_error(STATUS_INVALID_ARGUMENT, "%s: `%s` is NULL", __func__, #parameter);                \
    }                                                                                                        \
  } while (0)

// Copies a struct that starts with its size, or NULL, into a zeroed one of this version's size.
Status read_options(const void *given, void *options, size_t size);

enum { DECIMAL = 10 };

// From the environment. An empty variable counts as unset, and gives NULL.
const char *read_variable(const char *name);

// Turns a setting on if its variable is 1.
Status read_switch(const char *name, bool *setting);

static inline Shape shape_from_public(troupe_shape shape) {
  return (Shape){(ElementType)shape.type, shape.rank, shape.sizes};
}

static inline troupe_shape shape_to_public(Shape shape) {
  return (troupe_shape){(troupe_type)shape.type, shape.rank, shape.sizes};
}

// Fails unless the shape is valid and within the limits, and the data is there.
Status array_check(const troupe_array *array);

// The rest take an array that has been checked.

// Whether its bytes are just what a device holds.
bool array_is_plain(const troupe_array *array);

// Writes it as a device holds it.
void array_gather(const troupe_array *array, void *plain);

// Sets the unused high bits of a dense array's integers, if they are narrower than a byte.
void array_extend_integers(troupe_shape shape, void *data);
