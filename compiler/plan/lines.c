#include "compiler/plan/lines.h"

Lines lines_of(Lowering *lowering, const Op *op) {
  Shape shape = op->operands.items[0]->shape;
  Lines lines = {.count = op->operands.count,
                 .storages = ARENA_NEW(lowering->plan->arena, Storage *, op->operands.count),
                 .values = op->operands.items,
                 .region = op->regions.items[0],
                 .sizes = {1, 1, 1}};
  for (int axis = 0; axis < shape.rank; axis++) {
    int role = axis == op->attributes.dimension ? ALONG : OUTER;
    lines.sizes[axis > op->attributes.dimension ? INNER : role] *= shape.sizes[axis];
  }
  return lines;
}

static ElementType array_type(const Lines *lines, int which) {
  return lines->storages[which] ? lines->storages[which]->type : lines->values[which]->shape.type;
}

int64_t line_element_bytes(const Lines *lines) {
  int64_t bytes = 0;
  for (int which = 0; which < lines->count; which++) {
    bytes += type_bytes(array_type(lines, which));
  }
  return bytes;
}

Storage **storages_like(Lowering *lowering, const Lines *lines, int64_t count) {
  Storage **storages = ARENA_NEW(lowering->plan->arena, Storage *, lines->count);
  for (int which = 0; which < lines->count; which++) {
    storages[which] = plan_add_storage(lowering->plan, array_type(lines, which), count);
  }
  return storages;
}

const Index *line_position(Lowering *lowering, const Lines *lines, const Index *outer, const Index *along,
                           const Index *inner) {
  return index_flatten(lowering->indices, LINE_RANK, lines->sizes, (const Index *[]){outer, along, inner});
}

Terms line_elements(Lowering *lowering, const Lines *lines, const Index *flat) {
  Terms terms = {0};
  for (int which = 0; which < lines->count; which++) {
    VECTOR_PUSH(lowering->plan->arena, terms,
                lines->storages[which] ? term_load(lowering, lines->storages[which], flat)
                                       : term_at_flat(lowering, lines->values[which], flat));
  }
  return terms;
}

void end_storing_at(Lowering *lowering, Storage **storages, const Index *flat) {
  for (int which = 0; which < lowering->step->phase->inputs.count; which++) {
    phase_store(lowering, storages[which], flat, true);
  }
  phase_end(lowering);
}
