// Custom calls whose functions the host program has registered. A function sees no tokens, and sees an array
// that has a layout as the row-major array with the same memory.
#include <string.h>

#include "hlo/import/importer.h"

// Splats, and dictionaries that share their parts, let a small program stand for very much.
enum { MOST_ATTRIBUTES = 1024, LONGEST_NAME = 1024, MOST_ATTRIBUTE_BYTES = 1 << 20 };

static CallArray describe_array(Arena *arena, Shape shape) {
  return (CallArray){shape.type, shape.rank, integers_copy(arena, shape_sizes(shape)).items, -1};
}

// ---- Attributes

static void add_attribute(const Call *call, CustomCall *custom, const char *name, Literal literal) {
  Arena *arena = call->builder->module->arena;
  int64_t size = shape_bytes(literal.shape);
  if (size > MOST_ATTRIBUTE_BYTES) {
    call_refuse(call, "its attribute %s has more than %d bytes", name, MOST_ATTRIBUTE_BYTES);
  }
  int word_count = (int)(size / (int64_t)sizeof(int64_t)) + 1;
  int64_t *words = ARENA_NEW(arena, int64_t, word_count);
  int64_t step = literal.is_splat ? type_bytes(literal.shape.type) : size;
  for (int64_t offset = 0; offset < size; offset += step) {
    memcpy((char *)words + offset, literal.bytes, (size_t)step);
  }
  VECTOR_PUSH(arena, custom->attributes,
              (CallAttribute){arena_format(arena, "%s", name), describe_array(arena, literal.shape), words,
                              word_count});
}

static void add_attributes(const Call *call, CustomCall *custom, const char *name,
                           const Attribute *attribute) {
  if (attribute->kind == ATTRIBUTE_INTEGER) {
    add_attribute(call, custom, name, (Literal){{TYPE_S64}, &attribute->integer});
  } else if (attribute->kind == ATTRIBUTE_FLOAT) {
    add_attribute(call, custom, name, (Literal){{TYPE_F64}, &attribute->real});
  } else if (attribute->kind == ATTRIBUTE_STRING) {
    int64_t length = (int64_t)strlen(attribute->string);
    add_attribute(call, custom, name, (Literal){{TYPE_U8, 1, &length}, attribute->string});
  } else if (attribute->kind == ATTRIBUTE_INTEGERS) {
    int64_t count = attribute->integers.count;
    add_attribute(call, custom, name, (Literal){{TYPE_S64, 1, &count}, attribute->integers.items});
  } else if (attribute->kind == ATTRIBUTE_LITERAL) {
    add_attribute(call, custom, name, attribute->literal);
  } else if (attribute->kind == ATTRIBUTE_DICTIONARY) {
    FOR_EACH (item, attribute->items) {
      if (custom->attributes.count == MOST_ATTRIBUTES || strlen(name) > LONGEST_NAME) {
        call_refuse(call, "it has too many attributes, or they nest too deeply");
      }
      bool is_void = item.kind == ATTRIBUTE_OPAQUE || item.kind == ATTRIBUTE_TYPE ||
                     item.kind == ATTRIBUTE_ARRAY || (item.kind == ATTRIBUTE_DICTIONARY && !item.items.count);
      if (is_void) {
        call_refuse(call, "its attribute %s is not a number, a string or a dense array", item.name);
      }
      add_attributes(call, custom, arena_format(call->arena, "%s%s%s", name, *name ? "." : "", item.name),
                     &item);
    }
  }
}

static void add_configuration(const Call *call, CustomCall *custom, const char *name) {
  const Attribute *configuration = attribute_find(call->attributes, name);
  if (configuration && configuration->kind == ATTRIBUTE_DICTIONARY) {
    add_attributes(call, custom, "", configuration);
  } else if (configuration && configuration->kind == ATTRIBUTE_STRING && *configuration->string) {
    add_attributes(call, custom, "backend_config", configuration);
  }
}

// ---- Layouts and aliases

// A leaf's dimensions, from the major to the minor.
static Integers memory_order(const Call *call, const char *name, int leaf, int rank) {
  AttributeList layouts = get_items(call, name);
  if (layouts.count == 0 || rank < 2) {
    return integers_range(call->arena, 0, rank);
  }
  REQUIRE(call, leaf < layouts.count && layouts.items[leaf].kind == ATTRIBUTE_LITERAL,
          "its %s do not match its arrays", name);
  Integers minor_to_major = literal_integers(call, name, &layouts.items[leaf].literal);
  int64_t *order = ARENA_NEW(call->arena, int64_t, rank);
  for (int dimension = 0; dimension < rank; dimension++) {
    int place = integers_find(minor_to_major, dimension);
    REQUIRE(call, minor_to_major.count == rank && place >= 0, "a layout must list each dimension once");
    order[rank - 1 - place] = dimension;
  }
  return (Integers){order, rank};
}

static Shape shape_in_memory(const Call *call, Shape shape, Integers order) {
  int64_t *sizes = ARENA_NEW(call->arena, int64_t, shape.rank);
  FOR_EACH (dimension, order) {
    sizes[dimension_position] = shape.sizes[dimension];
  }
  return (Shape){shape.type, shape.rank, sizes};
}

static Value *from_memory(const Call *call, Value *value, Integers order) {
  int64_t *inverse = ARENA_NEW(call->arena, int64_t, order.count);
  FOR_EACH (dimension, order) {
    inverse[dimension] = dimension_position;
  }
  return build_transpose(call->builder, value, (Integers){inverse, order.count});
}

// `places` has each operand's and then each result's position among the call's arrays, or -1 for a token.
static void add_alias(const Call *call, CustomCall *custom, const int *places, AttributeList members) {
  Call alias = *call;
  alias.attributes = members;
  Integers path = get_integers(&alias, "output_tuple_indices");
  if (path.count > 1 || call->operands.count > call->op->operands.count) {
    call_refuse(call, "aliases within tuples are not supported");
  }
  int64_t operand = get_integer(&alias, "operand_index");
  int64_t result = path.count ? path.items[0] : 0;
  REQUIRE(call,
          operand >= 0 && operand < call->operands.count && result >= 0 && result < call->result_types.count,
          "an alias names an array that does not exist");
  int from = places[operand];
  int to = places[call->operands.count + result];
  if (from < 0 || to < 0) {
    return;
  }
  FOR_EACH (array, custom->arrays) {
    REQUIRE(call, array.alias != from, "operand %d has two aliases", (int)operand);
  }
  CallArray *arrays = custom->arrays.items;
  REQUIRE(call,
          shape_equal((Shape){arrays[from].type, arrays[from].rank, arrays[from].sizes},
                      (Shape){arrays[to].type, arrays[to].rank, arrays[to].sizes}),
          "operand %d and its alias differ in shape or layout", (int)operand);
  arrays[to].alias = from;
}

// ---- The op

static int add_array(const Call *call, CustomCall *custom, Shape shape) {
  Arena *arena = call->builder->module->arena;
  if (shape.type == TYPE_TOKEN) {
    return -1;
  }
  if (custom->arrays.count == MAX_CUSTOM_CALL_ARRAYS) {
    call_refuse(call, "it has more than %d operands and results", MAX_CUSTOM_CALL_ARRAYS);
  }
  VECTOR_PUSH(arena, custom->arrays, describe_array(arena, shape));
  return custom->arrays.count - 1;
}

static Values add_operands(Call *call, CustomCall *custom, int *places) {
  Values operands = {0};
  FOR_EACH (operand, call->operands) {
    Integers order = memory_order(call, "operand_layouts", operand_position, operand->shape.rank);
    places[operand_position] = add_array(call, custom, shape_in_memory(call, operand->shape, order));
    if (places[operand_position] >= 0) {
      VECTOR_PUSH(call->arena, operands, build_transpose(call->builder, operand, order));
    }
  }
  custom->operand_count = operands.count;
  return operands;
}

static Integers result_order(const Call *call, int position) {
  return memory_order(call, "result_layouts", position, static_result(call, position).rank);
}

static void check_supported(const Call *call) {
  bool is_bounded = has_bounded_value(call->importer, call->operands);
  FOR_EACH (type, call->result_types) {
    is_bounded |= type->bounds != NULL;
  }
  if (is_bounded) {
    call_refuse(call, "arrays with bounded dynamic sizes are not supported");
  }
  if (get_integer_or(call, "has_permuted_layouts", false)) {
    call_refuse(call, "in HLO text, its layouts must be row-major");
  }
}

void import_host_function(Call *call, const char *target) {
  check_supported(call);
  Arena *arena = call->builder->module->arena;
  CustomCall *custom = ARENA_NEW(arena, CustomCall, 1);
  custom->target = arena_format(arena, "%s", target);
  custom->has_effects = get_integer_or(call, "has_side_effect", false);
  add_configuration(call, custom, "backend_config");
  add_configuration(call, custom, "mhlo.backend_config");
  int *places = ARENA_NEW(call->arena, int, call->operands.count + call->result_types.count);
  int *result_places = places + call->operands.count;
  Values operands = add_operands(call, custom, places);
  for (int position = 0; position < call->result_types.count; position++) {
    Shape shape = shape_in_memory(call, static_result(call, position), result_order(call, position));
    result_places[position] = add_array(call, custom, shape);
  }
  AttributeList aliases = get_items(call, "output_operand_aliases");
  FOR_EACH (alias, aliases) {
    REQUIRE(call, alias.kind == ATTRIBUTE_DICTIONARY, "its output_operand_aliases are ill-formed");
    add_alias(call, custom, places, alias.items);
  }
  Attributes attributes = {.custom_call = custom};
  const Op *op = build_inferred(call->builder, OP_CUSTOM_CALL, operands, &attributes, NULL, 0, (Shape){0});
  for (int position = 0; position < call->result_types.count; position++) {
    int place = result_places[position] - custom->operand_count;
    yield(call, place < 0 ? build_token(call->builder)
                          : from_memory(call, op->results.items[place], result_order(call, position)));
  }
}
