#include "compiler/codegen/early_start.h"

#include <inttypes.h>

#include "base/integers.h"

enum {
  // After the wait, loads no longer overtake stores, which would slow a kernel that moves more than this.
  MOST_BYTES = 1 << 24,
  MOST_PREFETCHES = 8,
  PREFETCH_UNIT = 16,
};

// At most this many elements of a storage are touched.
static int64_t touched_elements(Steps steps, const Storage *storage) {
  int64_t touched = 0;
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      if (step->phase && access->storage == storage) {
        int64_t points = step->phase->domain.count * step->phase->inner.count;
        touched = smaller(storage->count, touched + points);
      }
    }
  }
  return touched;
}

static bool is_short(const Step *launch, Steps steps) {
  FOR_EACH (part, launch->parts) {
    if (part->has_loop) {
      return false;
    }
  }
  double bytes = 0;
  FOR_EACH (argument, launch->accesses) {
    bytes += (double)touched_elements(steps, argument->storage) * type_bytes(argument->storage->type);
  }
  return bytes <= MOST_BYTES;
}

static void print_prefetches(Text *text, const Step *launch, Steps steps, int64_t blocks) {
  int count = 0;
  FOR_EACH (argument, launch->accesses) {
    const Storage *storage = argument->storage;
    int64_t units = storage_bytes(storage) / PREFETCH_UNIT;
    bool is_input = storage->space == SPACE_PARAMETER || storage->space == SPACE_CONSTANT;
    if (is_input && units && touched_elements(steps, storage) == storage->count && count < MOST_PREFETCHES) {
      text_append(text, "  TR_PREFETCH(%d, %" PRId64 ", %" PRId64 ");\n", argument_position,
                  units * PREFETCH_UNIT, divide_up(units, blocks) * PREFETCH_UNIT);
      count++;
    }
  }
}

bool print_early_start(Text *text, const Plan *plan, const Step *launch, int64_t blocks) {
  Steps steps = {0};
  FOR_EACH (part, launch->parts) {
    collect_steps(plan->arena, part->steps, &steps);
  }
  if (!plan_is_for_gpu(plan) || !is_short(launch, steps)) {
    return false;
  }
  print_prefetches(text, launch, steps, blocks);
  text_append(text, "  TR_AWAIT_INPUTS();\n");
  return true;
}
