#include "compiler/labels.h"
#include "hlo/origin.h"

#include <string.h>

enum { MOST_NAMED_OPS = 6 };

static const char *name_of(Arena *arena, const Op *op) {
  return op->location.origin ? origin_shorten(arena, op->location.origin)
                             : arena_format(arena, "%s at line %d", op_name(op->kind), op->location.line);
}

const char *step_label(const Plan *plan, Step *step) {
  Steps steps = {0};
  collect_steps(plan->arena, (Steps){&step, 1}, &steps);
  int most = step->kind == STEP_LAUNCH && !step->note ? MOST_NAMED_OPS : 1;
  const char *names = NULL;
  const char *previous = "";
  for (int position = 0, count = 0; position < steps.count && count < most; position++) {
    const Op *op = steps.items[position]->op;
    const char *name = op ? name_of(plan->arena, op) : previous;
    if (strcmp(name, previous) != 0) {
      names = count++ ? arena_format(plan->arena, "%s, %s", names, name) : name;
      previous = name;
    }
  }
  if (names && step->note) {
    return arena_format(plan->module->arena, "%s (%s)", names, step->note);
  }
  return arena_format(plan->module->arena, "%s", names ? names : "copies");
}
