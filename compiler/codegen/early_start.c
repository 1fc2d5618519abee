#include "compiler/codegen/early_start.h"

#include <inttypes.h>

#include "base/integers.h"

enum {
  // After the wait, loads no longer overtake stores, which would slow a kernel that moves more than this.
  MOST_BYTES = 1 << 24,
  MOST_PREFETCHES = 8,
  PREFETCH_UNIT = 16,
};

static Steps steps_of(const Plan *plan, const Step *launch) {
  Steps steps = {0};
  FOR_EACH (part, launch->parts) {
    collect_steps(plan->arena, part->steps, &steps);
  }
  return steps;
}

bool launch_starts_early(const Plan *plan, const Step *launch) {
  if (!plan_is_for_gpu(plan) || launch->parts.items[0]->has_loop) {
    return false;
  }
  Steps steps = steps_of(plan, launch);
  Map seen = {.arena = plan->arena};
  double bytes = 0;
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      bool is_new = !access->storage->user && !map_get_by_pointer(&seen, access->storage);
      bytes += is_new ? (double)touched_bytes(step, access) : 0;
      map_put_by_pointer(&seen, access->storage, access);
    }
  }
  return bytes <= MOST_BYTES;
}

bool is_program_input(const Storage *storage) {
  return storage->space == SPACE_PARAMETER || storage->space == SPACE_CONSTANT;
}

bool may_load_early(const Plan *plan, const Part *part) {
  // With more blocks, the registers would keep some of them from starting.
  return part->threads > 1 && part_blocks(part) <= 2 * plan->target->processors;
}

// The program's inputs, and state that the kernel updates in place, have not just been through the cache.
static bool is_worth_prefetching(Steps steps, const Storage *storage, bool loads_early) {
  bool is_read_whole = false;
  bool is_updated = false;
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      if (access->storage == storage) {
        is_read_whole |= !access->written && touched_bytes(step, access) == storage_bytes(storage);
        is_updated |=
            access->written && touched_bytes(step, access) < storage_bytes(storage) && !access->family;
      }
    }
  }
  return is_read_whole && (is_updated || (is_program_input(storage) && !loads_early));
}

void print_prefetches(Text *text, const Plan *plan, const Step *launch, int64_t blocks) {
  Steps steps = steps_of(plan, launch);
  bool loads_early = may_load_early(plan, launch->parts.items[0]);
  int count = 0;
  FOR_EACH (argument, launch->accesses) {
    int64_t units = storage_bytes(argument->storage) / PREFETCH_UNIT;
    if (units && count < MOST_PREFETCHES && is_worth_prefetching(steps, argument->storage, loads_early)) {
      text_append(text, "  TR_PREFETCH(%d, %" PRId64 ", %" PRId64 ");\n", argument_position,
                  units * PREFETCH_UNIT, divide_up(units, blocks) * PREFETCH_UNIT);
      count++;
    }
  }
}
