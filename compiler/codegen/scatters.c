// Scatters whose updates are applied where they fall: in turn, or at once by atomic operations.
#include "compiler/codegen/emitter.h"

#include "compiler/plan/batching.h"

static void update_integer(Emitter *emitter, const Term *combination, const char *address,
                           const char *update) {
  static const char *const NAMES[OP_KIND_COUNT] = {
      [OP_ADD] = "Add", [OP_MAXIMUM] = "Max", [OP_MINIMUM] = "Min",
      [OP_AND] = "And", [OP_OR] = "Or",       [OP_XOR] = "Xor"};
  OpKind kind = combination->op->kind;
  bool is_signed = type_kind(combination->type) == KIND_SIGNED && (kind == OP_MAXIMUM || kind == OP_MINIMUM);
  const char *type = spell(emitter, "%s %s", is_signed ? "signed" : "unsigned",
                           type_bytes(combination->type) == sizeof(int32_t) ? "int" : "long long");
  line(emitter, "TR_ATOMIC(%s, (%s *)%s, (%s)%s);", NAMES[kind], type, address, type, update);
}

// A try fails only when another update has moved the element on, and most updates change nothing.
static void update_extreme(Emitter *emitter, const char *address, Tuple update) {
  const char *seen = new_name(emitter);
  const char *next = new_name(emitter);
  line(emitter, "union { u32 bits; f32 value; } %s = {*(volatile u32 *)%s}, %s;", seen, address, next);
  open_scope(emitter, "for (;;)");
  const char *old = spell(emitter, "%s.value", seen);
  line(emitter, "%s.value = %s;", next, combine(emitter, &old, update)[0]);
  const char *expected = declare(emitter, "u32", spell(emitter, "%s.bits", seen));
  line(emitter, "if (%s.bits == %s) { break; }", next, expected);
  line(emitter, "%s.bits = TR_COMPARE_AND_SWAP((u32 *)%s, %s, %s.bits);", seen, address, expected, next);
  line(emitter, "if (%s.bits == %s) { break; }", seen, expected);
  close_scope(emitter);
}

static void apply_update(Emitter *emitter, Point *point) {
  const Phase *phase = point->phase;
  const Access *store = phase->stores.items[0];
  const char *address =
      phase->is_atomic ? emit_address(emitter, store, substitute(&point->substitution, store->index)) : NULL;
  Tuple update = point_values(point, phase->inputs);
  if (!address) {
    Tuple combined = combine(emitter, point_values(point, phase->previous), update);
    store_run(&point, phase->stores, &combined, 1);
  } else if (type_is_integer(store->storage->type)) {
    update_integer(emitter, phase->combiner.results.items[0], address, update[0]);
  } else {
    update_extreme(emitter, address, update);
  }
}

void emit_scatter(Emitter *emitter, const Phase *phase) {
  int64_t count = local_points(phase, emitter->part->batch);
  // A point stays with its thread throughout, so the order of the two loops is free.
  for (Rounds turns = {phase->inner.count, .width = 1, .axes = &phase->inner}; next_round(emitter, &turns);) {
    for (Rounds points = team_rounds(emitter, phase, count, INT32_MAX); next_round(emitter, &points);) {
      Point *point = point_at(emitter, points.item, turns.item);
      // Fetched first, the update does not wait for its index.
      point_values(point, phase->inputs);
      open_scope(emitter, "if (%s)", point_conditions(point, phase->conditions));
      apply_update(emitter, point);
      close_scope(emitter);
    }
  }
}
