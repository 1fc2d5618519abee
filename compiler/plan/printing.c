#include "compiler/plan/printing.h"

#include <inttypes.h>

static void print_origin(Text *text, const Op *op) {
  text_append(text, "%s at line %d", op_name(op->kind), op->location.line);
  if (op->location.origin) {
    text_append(text, " (%s)", op->location.origin);
  }
}

static void print_axes(Text *text, const Axes *axes) {
  text_append(text, " [");
  for (int axis = 0; axis < axes->rank; axis++) {
    text_append(text, "%s%" PRId64, axis ? "," : "", axes->sizes[axis]);
  }
  text_append(text, "]");
}

static void print_storages(Text *text, const Step *step, bool written) {
  static const char *const SPACES[] = {
      [SPACE_PARAMETER] = "parameter", [SPACE_RESULT] = "result", [SPACE_CONSTANT] = "constant"};
  const Storage *previous = NULL;
  FOR_EACH (access, step->accesses) {
    const Storage *storage = access->storage;
    if (access->written != written || storage == previous) {
      continue;
    }
    text_append(text, "%s", previous ? ", " : written ? " -> " : " ");
    if (storage->space == SPACE_TEMPORARY) {
      text_append(text, "%s%d", storage->user ? "local" : "temporary", storage->id);
    } else {
      text_append(text, "%s%d", SPACES[storage->space], storage->literal ? storage->id : storage->index);
    }
    previous = storage;
  }
}

static void print_step(Text *text, const Step *step) {
  static const char *const STEPS[] = {
      [STEP_LIBRARY] = "library",   [STEP_INFEED] = "infeed", [STEP_OUTFEED] = "outfeed",
      [STEP_EXCHANGE] = "exchange", [STEP_WHILE] = "while",   [STEP_CASE] = "case",
      [STEP_LAUNCH] = "launch"};
  static const char *const PHASES[] = {
      [PHASE_MAP] = "map",     [PHASE_REDUCE] = "reduce",     [PHASE_SCAN] = "scan",
      [PHASE_RANK] = "rank",   [PHASE_SCATTER] = "scatter",   [PHASE_SEGMENT] = "segments",
      [PHASE_MERGE] = "merge", [PHASE_CHOLESKY] = "cholesky", [PHASE_LU] = "lu",
      [PHASE_SOLVE] = "solve"};
  const Phase *phase = step->phase;
  text_append(text, "%s",
              !phase                      ? STEPS[step->kind]
              : step_copied_storage(step) ? "copy"
                                          : PHASES[phase->kind]);
  if (phase) {
    print_axes(text, &phase->domain);
  }
  if (phase && phase->inner.count > 1) {
    print_axes(text, &phase->inner);
  }
  print_storages(text, step, false);
  print_storages(text, step, true);
  if (step->op) {
    text_append(text, "  // ");
    print_origin(text, step->op);
  }
  text_append(text, "\n");
}

static void print_steps(Text *text, Steps steps, int depth) {
  FOR_EACH (step, steps) {
    text_append(text, "%*s", 2 * depth, "");
    print_step(text, step);
    FOR_EACH (branch, step->branches) {
      if (step->kind == STEP_CASE) {
        text_append(text, "%*sbranch %d\n", 2 * depth + 1, "", branch_position);
      }
      print_steps(text, branch, depth + 1);
    }
    FOR_EACH (part, step->parts) {
      text_append(text, "%*s%" PRId64 " x %s of %d\n", 2 * depth + 2, "", part->batch, team_name(part->team),
                  part->threads);
      print_steps(text, part->steps, depth + 2);
    }
  }
}

void plan_print(Text *text, const Plan *plan) {
  Steps steps = {0};
  collect_steps(plan->arena, plan->steps, &steps);
  text_append(text, "== Loops\n");
  FOR_EACH (step, steps) {
    if (step->note) {
      print_origin(text, step->op);
      text_append(text, ": %s\n", step->note);
    }
  }
  text_append(text, "\n== Plan\n");
  print_steps(text, plan->steps, 0);
  text_append(text, "\n");
}
