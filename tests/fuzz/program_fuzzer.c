// Gives any bytes to the readers, the importer and the verifier. The format follows from the bytes.
// A small program that passes is also interpreted, since a gap in the verifier shows only there.
#include <stdlib.h>

#include "compiler/sharding/sharding.h"
#include "hlo/read.h"
#include "hlo/shape_tree.h"
#include "interpreter/interpreter.h"

enum { CHOSEN_SIZE = 4, MOST_ELEMENTS = 512, MOST_TURNS = 8 };

// A polymorphic program gets the same size wherever one is open.
static ImportOptions choose_arguments(Arena *arena, const Source *source) {
  Shapes parameters = shape_tree_leaves(arena, source_parameter_tree(source));
  int count = parameters.count;
  Shape *arguments = ARENA_NEW(arena, Shape, count);
  for (int position = 0; position < count; position++) {
    Shape declared = parameters.items[position];
    int64_t *sizes = ARENA_NEW(arena, int64_t, declared.rank);
    for (int dimension = 0; dimension < declared.rank; dimension++) {
      sizes[dimension] = declared.sizes[dimension] == DYNAMIC_SIZE ? CHOSEN_SIZE : declared.sizes[dimension];
    }
    arguments[position] = (Shape){declared.type, declared.rank, sizes};
  }
  return (ImportOptions){arguments, count, .evaluate = interpret_op};
}

static bool are_small(Values values) {
  FOR_EACH (value, values) {
    FOR_EACH (size, shape_sizes(value->shape)) {
      if (size > MOST_ELEMENTS || shape_element_count(value->shape) > MOST_ELEMENTS) {
        return false;
      }
    }
  }
  return true;
}

static bool has_small_window(const Op *op) {
  if (op->kind != OP_REDUCE_WINDOW && op->kind != OP_SELECT_AND_SCATTER) {
    return true;
  }
  double count = 1;
  FOR_EACH (size, op->attributes.window.sizes) {
    count *= (double)size;
  }
  return count <= MOST_ELEMENTS;
}

static bool is_quick_to_run(const Region *region) {
  bool is_quick = are_small(region->parameters);
  FOR_EACH (op, region->ops) {
    is_quick &= are_small(op->results) && has_small_window(op) && !op_has_effects(op);
    FOR_EACH (inner, op->regions) {
      is_quick &= is_quick_to_run(inner);
    }
  }
  return is_quick;
}

static bool has_turned_enough(void *context) {
  int *turns = context;
  return ++*turns > MOST_TURNS;
}

// The bytes are 0 and 1, which suit every type.
static void **make_arrays(Arena *arena, Values values) {
  void **arrays = ARENA_NEW(arena, void *, values.count);
  FOR_EACH (value, values) {
    char *bytes = arena_allocate(arena, (size_t)shape_bytes(value->shape));
    for (int64_t position = 0; position < shape_bytes(value->shape); position += 3) {
      bytes[position] = 1;
    }
    arrays[value_position] = bytes;
  }
  return arrays;
}

static Status run(Arena *arena, const Module *module) {
  InterpreterHooks hooks = {.context = &(int){0}, .is_cancelled = has_turned_enough};
  const void *const *arguments = (const void *const *)make_arrays(arena, module->main->parameters);
  return interpret_module(module, arguments, make_arrays(arena, module->main->results), &hooks);
}

static Status import(const Source *source) {
  Arena *arena = arena_create();
  ImportOptions options = choose_arguments(arena, source);
  Module *module = NULL;
  Status status = source_import(source, &options, &module);
  if (!status) {
    status = shard_module(module);
    status = !status && is_quick_to_run(module->main) ? run(arena, module) : status;
    module_destroy(module);
  }
  arena_destroy(arena);
  return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  Source *source = NULL;
  Status status = source_parse(bytes, size, "input", &source);
  if (!status) {
    status = import(source);
    source_destroy(source);
  }
  // Bad input must be refused as such.
  if (status_code(status) == STATUS_INTERNAL) {
    abort();
  }
  status_free(status);
  return 0;
}
