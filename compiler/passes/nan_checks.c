#include "compiler/passes/nan_checks.h"

#include <string.h>

#include "hlo/builder.h"
#include "hlo/verifier.h"
#include "thunks/alarm.h"

// Of several blames the least holds. An op's is where its message starts, so it rises in program order.
enum {
  NO_NAN = INT32_MAX,
  GIVEN_NAN = NO_NAN - 1, // It came with an argument, an item or a constant.
  NEW_NAN = NO_NAN - 2,   // Stands for the op that is being checked.
  MOST_MESSAGE_BYTES = 1 << 30,
};

typedef struct {
  Module *module;
  Arena *arena;
  Builder builder;
  Text messages;      // Each ends with a zero.
  Map message_starts; // By op.
  Value *table;       // The messages, as a constant.
  Map blames;         // By value. One that is absent is NO_NAN.
  Map literals;       // The values that are constants, or views of those.
} Checker;

static bool can_hold_nan(const Value *value) {
  ElementKind kind = type_kind(value->shape.type);
  return (kind == KIND_FLOAT || kind == KIND_COMPLEX) && shape_bytes(value->shape) > 0;
}

// Its result has the NaNs of its operand, all of them and no others.
static bool is_view(const Op *op) {
  return op->kind == OP_BROADCAST || op->kind == OP_RESHAPE || op->kind == OP_TRANSPOSE ||
         op->kind == OP_REVERSE;
}

// ---- Messages

static void write_message(Checker *checker, const Op *op) {
  int start = (int)checker->messages.length;
  Status status = status_error(STATUS_INVALID_ARGUMENT, "%s made a NaN", op_name(op->kind));
  status = status_at(status, checker->module->file_name, op->location);
  text_append_bytes(&checker->messages, status_message(status), strlen(status_message(status)) + 1);
  status_free(status);
  map_put_by_pointer(&checker->message_starts, op, arena_copy(checker->arena, &start, sizeof start));
}

static void write_messages(Checker *checker, const Region *region) {
  FOR_EACH (op, region->ops) {
    bool has_floats = false;
    FOR_EACH (result, op->results) {
      has_floats |= can_hold_nan(result);
    }
    if (op->kind == OP_WHILE || op->kind == OP_CASE) {
      FOR_EACH (inner, op->regions) {
        write_messages(checker, inner);
      }
    } else if (has_floats && op->kind != OP_CONSTANT && !is_view(op) &&
               checker->messages.length < MOST_MESSAGE_BYTES) {
      write_message(checker, op);
    }
  }
}

static Value *build_table(Checker *checker) {
  int64_t size = (int64_t)checker->messages.length + ALARM_BYTES;
  void *bytes = arena_allocate(checker->module->arena, (size_t)size);
  memcpy(bytes, text_string(&checker->messages), checker->messages.length);
  return build_literal(&checker->builder,
                       (Literal){shape_make(checker->module->arena, TYPE_U8, 1, &size), bytes});
}

// ---- Blames

static Value *constant_blame(Checker *checker, int blame) {
  return build_integer(&checker->builder, (Shape){TYPE_S32}, blame);
}

static Value *blame_of(Checker *checker, const Value *value) {
  Value *blame = map_get_by_pointer(&checker->blames, value);
  return blame ? blame : constant_blame(checker, NO_NAN);
}

static void set_blame(Checker *checker, const Value *value, Value *blame) {
  if (blame) {
    map_put_by_pointer(&checker->blames, value, blame);
  }
}

// NULL if none can have any.
static Value *least_blame(Checker *checker, Values values) {
  Value *least = NULL;
  FOR_EACH (value, values) {
    Value *blame = map_get_by_pointer(&checker->blames, value);
    if (blame) {
      least = least ? build_binary(&checker->builder, OP_MINIMUM, least, blame) : blame;
    }
  }
  return least;
}

// For each element: one scalar where the value has a NaN, and elsewhere that of `otherwise`.
static Value *where_nan(Checker *checker, Value *value, Value *scalar, Value *otherwise) {
  Builder *builder = &checker->builder;
  return build_select(builder, build_compare(builder, COMPARE_NE, value, value),
                      build_splat(builder, scalar, shape_sizes(value->shape)), otherwise);
}

static Value *splat_like(Checker *checker, const Value *value, int blame) {
  return build_splat(&checker->builder, constant_blame(checker, blame), shape_sizes(value->shape));
}

static Value *least_element(Checker *checker, Value *blames) {
  Integers dimensions = integers_range(checker->arena, 0, blames->shape.rank);
  return dimensions.count == 0 ? blames
                               : build_reduce(&checker->builder, OP_MINIMUM, blames,
                                              constant_blame(checker, NO_NAN), dimensions);
}

static Value *blame_if_nan(Checker *checker, Value *value, Value *blame) {
  return least_element(checker, where_nan(checker, value, blame, splat_like(checker, value, NO_NAN)));
}

static void blame_nobody(Checker *checker, Values values) {
  FOR_EACH (value, values) {
    if (can_hold_nan(value)) {
      set_blame(checker, value, blame_if_nan(checker, value, constant_blame(checker, GIVEN_NAN)));
    }
  }
}

static Value *replace_blame(Checker *checker, Value *blame, int old, int replacement) {
  Value *is_old = build_compare(&checker->builder, COMPARE_EQ, blame, constant_blame(checker, old));
  return build_select(&checker->builder, is_old, constant_blame(checker, replacement), blame);
}

// Libraries say that something has failed by choosing a constant NaN, so that counts as making one.
static Value *elementwise_blame(Checker *checker, const Op *op, int own) {
  Builder *builder = &checker->builder;
  Value *result = op->results.items[0];
  Value *nobody = splat_like(checker, result, NO_NAN);
  Value *causes = splat_like(checker, result, NEW_NAN);
  if (op->kind == OP_SELECT) {
    Value *sides[2];
    for (int side = 0; side < COUNT_OF(sides); side++) {
      Value *operand = op->operands.items[side + 1];
      bool is_literal = map_get_by_pointer(&checker->literals, operand);
      sides[side] =
          is_literal ? causes : build_splat(builder, blame_of(checker, operand), shape_sizes(result->shape));
    }
    causes = build_select(builder, op->operands.items[0], sides[0], sides[1]);
  } else {
    FOR_EACH (operand, op->operands) {
      causes =
          can_hold_nan(operand) ? where_nan(checker, operand, blame_of(checker, operand), causes) : causes;
    }
  }
  Value *blames = build_select(builder, build_compare(builder, COMPARE_NE, result, result), causes, nobody);
  return replace_blame(checker, least_element(checker, blames), NEW_NAN, own);
}

static Value *whole_array_blame(Checker *checker, const Op *op, Value *result, int own) {
  Values floats = {0};
  FOR_EACH (operand, op->operands) {
    if (can_hold_nan(operand)) {
      VECTOR_PUSH(checker->arena, floats, operand);
    }
  }
  Value *inherited = least_blame(checker, floats);
  Value *cause = inherited ? replace_blame(checker, inherited, NO_NAN, own) : constant_blame(checker, own);
  return blame_if_nan(checker, result, cause);
}

// A result that cannot hold a NaN, such as a comparison's, keeps the blame for those that went into it.
static void blame_results(Checker *checker, const Op *op) {
  const int *own = map_get_by_pointer(&checker->message_starts, op);
  FOR_EACH (result, op->results) {
    if (shape_bytes(result->shape) == 0) {
      continue;
    }
    if (!own || !can_hold_nan(result)) {
      set_blame(checker, result, least_blame(checker, op->operands));
    } else if (op_is_elementwise(op->kind)) {
      set_blame(checker, result, elementwise_blame(checker, op, *own));
    } else {
      set_blame(checker, result, whole_array_blame(checker, op, result, *own));
    }
  }
}

// ---- Alarms

static void build_alarm(Checker *checker, Builder *builder, Value *blame) {
  int64_t size = ALARM_BYTES;
  Value *message = build_dynamic_slice(builder, checker->table, VALUES(blame), (Integers){&size, 1});
  ShapeTree *item = ARENA_NEW(checker->module->arena, ShapeTree, 1);
  item->leaf = message->shape;
  build_op(builder, OP_OUTFEED, VALUES(message), &(Attributes){.feed = {ALARM_CHANNEL, item}}, NULL, 0);
}

static void raise_alarm_for(Checker *checker, Values values) {
  Builder *builder = &checker->builder;
  Value *blame = least_blame(checker, values);
  if (!blame) {
    return;
  }
  Builder quiet = builder_for_new_region(builder);
  Builder alarm = builder_for_new_region(builder);
  build_alarm(checker, &alarm, blame);
  Value *names_an_op = build_compare(builder, COMPARE_LT, blame, constant_blame(checker, NEW_NAN));
  Op *choice =
      build_op(builder, OP_CASE, VALUES(build_convert(builder, names_an_op, TYPE_S32)), NULL, NULL, 0);
  VECTOR_PUSH(checker->module->arena, choice->regions, quiet.region);
  VECTOR_PUSH(checker->module->arena, choice->regions, alarm.region);
}

// ---- Regions

static void check_op(Checker *checker, Op *op);

// Empties a region and moves the builder there. Returns the region as it was.
static Region reopen(Checker *checker, Region *region) {
  Region original = *region;
  memset(&region->ops, 0, sizeof region->ops);
  checker->builder.region = region;
  return original;
}

static void check_ops(Checker *checker, Region original) {
  FOR_EACH (op, original.ops) {
    check_op(checker, op);
  }
}

static void append_blames(Checker *checker, Values *values) {
  Values given = *values;
  *values = values_join(checker->module->arena, given, (Values){0});
  FOR_EACH (value, given) {
    VECTOR_PUSH(checker->module->arena, *values, blame_of(checker, value));
  }
}

static void receive_blames(Checker *checker, Region *region) {
  for (int count = region->parameters.count, position = 0; position < count; position++) {
    Value *blame = region_add_parameter(checker->module, region, (Shape){TYPE_S32});
    set_blame(checker, region->parameters.items[position], blame);
  }
}

// The blames of a loop's state, or of a case's results, follow those.
static void check_control_flow(Checker *checker, Op *op) {
  Builder outer = checker->builder;
  if (op->kind == OP_WHILE) {
    append_blames(checker, &op->operands);
  }
  FOR_EACH (region, op->regions) {
    receive_blames(checker, region);
    check_ops(checker, reopen(checker, region));
    if (op->kind == OP_WHILE && region_position == 0) {
      raise_alarm_for(checker, region->results);
    } else {
      append_blames(checker, &region->results);
    }
  }
  checker->builder = outer;
  for (int count = op->results.count, position = 0; position < count; position++) {
    Value *blame = op_add_result(checker->module, outer.region, op, (Shape){TYPE_S32});
    set_blame(checker, op->results.items[position], blame);
  }
}

static bool is_literal(const Checker *checker, const Op *op) {
  bool keeps_values = is_view(op) || op->kind == OP_CONVERT;
  return op->kind == OP_CONSTANT ||
         (keeps_values && map_get_by_pointer(&checker->literals, op->operands.items[0]));
}

static void check_op(Checker *checker, Op *op) {
  checker->builder.location = op->location;
  bool has_blocks = op->kind == OP_WHILE || op->kind == OP_CASE;
  if (has_blocks) {
    check_control_flow(checker, op);
  } else if (op->kind == OP_OUTFEED || op->kind == OP_EXCHANGE) {
    raise_alarm_for(checker, op->operands);
  }
  VECTOR_PUSH(checker->module->arena, checker->builder.region->ops, op);
  if (is_literal(checker, op)) {
    map_put_by_pointer(&checker->literals, op->results.items[0], op);
  }
  if (op->kind == OP_CONSTANT || op->kind == OP_INFEED || op->kind == OP_EXCHANGE) {
    blame_nobody(checker, op->results);
  } else if (op->kind == OP_BARRIER) {
    FOR_EACH (result, op->results) {
      set_blame(checker, result, least_blame(checker, values_part(op->operands, result_position, 1)));
    }
  } else if (!has_blocks) {
    blame_results(checker, op);
  }
}

void add_nan_checks(Module *module) {
  Arena *arena = arena_create();
  Checker checker = {
      module, arena, {module}, .message_starts.arena = arena, .blames.arena = arena, .literals.arena = arena};
  write_messages(&checker, module->main);
  if (checker.messages.length > 0) {
    Region original = reopen(&checker, module->main);
    checker.table = build_table(&checker);
    blame_nobody(&checker, module->main->parameters);
    check_ops(&checker, original);
    raise_alarm_for(&checker, module->main->results);
  }
  text_free(&checker.messages);
  arena_destroy(arena);
}
