// Builds steps and phases, and the maps that move whole values.
#include "compiler/plan/lowering.h"

// What a load or a store costs beside arithmetic, in instructions.
enum { STORE_WEIGHT = 2 };

Step *step_create(Lowering *lowering, StepKind kind) {
  Step *step = ARENA_NEW(lowering->plan->arena, Step, 1);
  step->kind = kind;
  step->op = lowering->op;
  return step;
}

Access *step_add_access(Lowering *lowering, Step *step, Access access) {
  Access *added = arena_copy(lowering->plan->arena, &access, sizeof access);
  VECTOR_PUSH(lowering->plan->arena, step->accesses, added);
  return added;
}

Phase *phase_begin(Lowering *lowering, PhaseKind kind, int rank, const int64_t *sizes) {
  Plan *plan = lowering->plan;
  Phase *phase = ARENA_NEW(plan->arena, Phase, 1);
  phase->kind = kind;
  phase->domain = axes_make(plan, rank, sizes);
  phase->inner = axes_make(plan, 0, NULL);
  phase->weight = STORE_WEIGHT;
  lowering->step = step_create(lowering, STEP_PHASE);
  lowering->step->phase = phase;
  lowering->terms = (Map){.arena = plan->arena};
  return phase;
}

Access *phase_store(Lowering *lowering, Storage *storage, const Index *index, bool defines) {
  Access *store =
      step_add_access(lowering, lowering->step,
                      (Access){.storage = storage, .index = index, .written = true, .defines = defines});
  VECTOR_PUSH(lowering->plan->arena, lowering->step->phase->stores, store);
  return store;
}

void phase_add_input(Lowering *lowering, const Term *input) {
  VECTOR_PUSH(lowering->plan->arena, lowering->step->phase->inputs, input);
}

void phase_set_combiner(Lowering *lowering, const Region *region) {
  Combiner *combiner = &lowering->step->phase->combiner;
  // A comparator takes its arguments in pairs; the others take one tuple, then the other.
  bool in_pairs = lowering->step->phase->kind == PHASE_MERGE;
  Terms all = {0};
  FOR_EACH (parameter, region->parameters) {
    const Term *variable = term_make(lowering, (Term){.kind = TERM_VARIABLE, .type = parameter->shape.type});
    bool is_left = in_pairs ? parameter_position % 2 == 0 : 2 * parameter_position < region->parameters.count;
    Terms *side = is_left ? &combiner->left : &combiner->right;
    VECTOR_PUSH(lowering->plan->arena, *side, variable);
    VECTOR_PUSH(lowering->plan->arena, all, variable);
  }
  combiner->results = term_apply(lowering, region, all, (Terms){0});
}

Step *phase_end(Lowering *lowering) {
  Step *step = lowering->step;
  FOR_EACH (access, step->accesses) {
    step->phase->uses_coordinates |= access->index->count && access->index != step->phase->domain.flat;
  }
  VECTOR_PUSH(lowering->plan->arena, *lowering->steps, step);
  return step;
}

static Step *end_whole_map(Lowering *lowering, const Term *input, Storage *storage) {
  phase_add_input(lowering, input);
  phase_store(lowering, storage, lowering->step->phase->domain.flat, true);
  return phase_end(lowering);
}

Storage **phase_end_into_new(Lowering *lowering) {
  const Phase *phase = lowering->step->phase;
  Storage **storages = ARENA_NEW(lowering->plan->arena, Storage *, phase->inputs.count);
  FOR_EACH (input, phase->inputs) {
    storages[input_position] = plan_add_storage(lowering->plan, input->type, phase->domain.count);
    phase_store(lowering, storages[input_position], phase->domain.flat, true);
  }
  phase_end(lowering);
  return storages;
}

void set_result_storages(Lowering *lowering, const Op *op, Storage **storages) {
  FOR_EACH (result, op->results) {
    lowering->storages[result->id] = storages[result_position];
    lowering->stored[result->id] = true;
  }
}

Storage *storage_for(Lowering *lowering, const Value *value) {
  int64_t count = value->shape.type == TYPE_TOKEN ? 0 : shape_element_count(value->shape);
  return plan_add_storage(lowering->plan, value->shape.type, count);
}

Storage **storages_for(Lowering *lowering, Values values) {
  Storage **storages = ARENA_NEW(lowering->plan->arena, Storage *, values.count);
  FOR_EACH (value, values) {
    storages[value_position] = storage_for(lowering, value);
  }
  return storages;
}

Step *copy_storage(Lowering *lowering, Storage *from, Storage *to) {
  const Phase *phase = phase_begin(lowering, PHASE_MAP, 1, &from->count);
  lowering->step->op = NULL;
  return end_whole_map(lowering, term_load(lowering, from, phase->domain.flat), to);
}

// Starts a map over the value's elements. Reshapes come off, since they would only hide its real shape.
static const Term *begin_map_of(Lowering *lowering, const Value *value) {
  while (value->op && value->op->kind == OP_RESHAPE && !lowering->stored[value->id]) {
    value = value->op->operands.items[0];
  }
  const Phase *phase = phase_begin(lowering, PHASE_MAP, value->shape.rank, value->shape.sizes);
  lowering->step->op = value->op && !lowering->stored[value->id] ? value->op : NULL;
  return term_at(lowering, value, phase->domain.variables);
}

Step *write_value(Lowering *lowering, const Value *value, Storage *storage) {
  return storage->count ? end_whole_map(lowering, begin_map_of(lowering, value), storage) : NULL;
}

void begin_life(Lowering *lowering, Storage *storage) {
  phase_begin(lowering, PHASE_MAP, 0, NULL);
  const void *zero = arena_allocate(lowering->plan->arena, type_bytes(storage->type));
  end_whole_map(lowering,
                term_make(lowering, (Term){.kind = TERM_CONSTANT, .type = storage->type, .element = zero}),
                storage);
}

Storage *private_copy(Lowering *lowering, const Value *value) {
  Storage *storage = storage_for(lowering, value);
  write_value(lowering, value, storage);
  return storage;
}

Storage *readable_storage(Lowering *lowering, const Value *value) {
  if (shape_bytes(value->shape) == 0) {
    return storage_for(lowering, value);
  }
  const Term *input = begin_map_of(lowering, value);
  if (input->kind == TERM_LOAD && access_is_in_step(lowering->step->phase, input->access)) {
    return input->access->storage;
  }
  phase_add_input(lowering, input);
  return phase_end_into_new(lowering)[0];
}
