#include "compiler/plan/stacks.h"

#include "base/map.h"
#include "compiler/passes/loops.h"
#include "compiler/passes/patterns.h"

enum { DEEPEST_INDEX = 4, LARGEST_CONSTANT = 1 << 28 };

// An integer that is `first` in the first turn, and gains `step` in each. A step of 0 means any other.
typedef struct {
  int64_t first;
  int64_t step;
} Progression;

// Small numbers in wide types cannot wrap around.
static bool is_small_constant(const Value *value, int64_t *out_number) {
  return type_bytes(value->shape.type) >= 4 && splat_integer(value, out_number) && *out_number >= 0 &&
         *out_number <= LARGEST_CONSTANT;
}

static Progression progression_of(const Value *value, const Region *body, LoopCount count, int depth) {
  if (value == body->parameters.items[count.counter]) {
    return (Progression){count.first, count.step};
  }
  const Op *op = value->op;
  if (!op || (op->kind != OP_ADD && op->kind != OP_SUBTRACT) || depth > DEEPEST_INDEX) {
    return (Progression){0};
  }
  int64_t sign = op->kind == OP_ADD ? 1 : -1;
  int64_t constant = 0;
  if (is_small_constant(op->operands.items[1], &constant)) {
    Progression left = progression_of(op->operands.items[0], body, count, depth + 1);
    return (Progression){left.first + sign * constant, left.step};
  }
  if (is_small_constant(op->operands.items[0], &constant)) {
    Progression right = progression_of(op->operands.items[1], body, count, depth + 1);
    return (Progression){constant + sign * right.first, sign * right.step};
  }
  return (Progression){0};
}

static bool writes_every_row(const Op *update, const Region *body, LoopCount count) {
  Shape whole = update->operands.items[0]->shape;
  Shape row = update->operands.items[1]->shape;
  if (!whole.rank || whole.sizes[0] != count.trip_count || row.sizes[0] != 1 ||
      shape_element_count(row) * whole.sizes[0] != shape_element_count(whole)) {
    return false;
  }
  Progression rows = progression_of(update->operands.items[2], body, count, 0);
  return (rows.step == 1 && rows.first == 0) || (rows.step == -1 && rows.first == count.trip_count - 1);
}

static intptr_t uses_of(const Map *uses, const Value *value) {
  return (intptr_t)map_get_by_pointer(uses, value);
}

static void note_uses(Map *uses, Values values) {
  FOR_EACH (value, values) {
    if (!value->op || value->op->kind == OP_DYNAMIC_UPDATE_SLICE) {
      map_put_by_pointer(uses, value, (void *)(uses_of(uses, value) + 1));
    }
  }
}

// Of parameters and updates.
static void count_uses(const Region *region, Map *uses) {
  FOR_EACH (op, region->ops) {
    note_uses(uses, op->operands);
    FOR_EACH (inner, op->regions) {
      count_uses(inner, uses);
    }
  }
  note_uses(uses, region->results);
}

bool *find_stacks(Arena *arena, const Op *loop) {
  const Region *condition = loop->regions.items[0];
  const Region *body = loop->regions.items[1];
  bool *is_stack = ARENA_NEW(arena, bool, loop->results.count);
  LoopCount count = count_loop(loop);
  if (count.trip_count <= 0 || count.trip_count > LARGEST_CONSTANT || count.first < 0 ||
      count.first > LARGEST_CONSTANT || count.step < -1 || count.step > 1) {
    return is_stack;
  }
  Map uses = {.arena = arena};
  count_uses(condition, &uses);
  count_uses(body, &uses);
  FOR_EACH (next, body->results) {
    const Value *state = body->parameters.items[next_position];
    const Op *update = next->op;
    is_stack[next_position] =
        update && update->kind == OP_DYNAMIC_UPDATE_SLICE && update->operands.items[0] == state &&
        uses_of(&uses, state) == 1 && uses_of(&uses, next) == 1 &&
        !uses_of(&uses, condition->parameters.items[next_position]) && writes_every_row(update, body, count);
  }
  return is_stack;
}
