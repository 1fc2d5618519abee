// Decides where each storage of a part lives: in registers if that can be, then in shared memory, and in
// global memory last.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/integers.h"
#include "compiler/plan/batching.h"
#include "interpreter/scalar_source.h"

enum {
  REGISTER_BYTES = 4,
  PROCESSOR_REGISTERS = 1 << 16,
  MOST_REGISTERS = 255,
  WORKING_REGISTERS = 36,
  MOST_OWNED = 64,
  THREAD_ARRAY_BYTES = 1 << 10,
  CPU_ARRAY_BYTES = 1 << 16,
  CPU_STACK_BYTES = 1 << 19,
  // Without a loop, it is better to leave room for several blocks on a processor.
  SHARED_BYTES_WITHOUT_LOOP = 72 << 10,
};

static int64_t local_bytes(const Placement *placement) {
  return placement->local_count * type_bytes(placement->storage->type);
}

static Placement *add_placement(Emitter *emitter, Storage *storage) {
  Placement *placement = ARENA_NEW(emitter->arena, Placement, 1);
  const Part *part = emitter->part;
  int64_t stride = part_stride(part, storage);
  *placement =
      (Placement){.storage = storage,
                  .name = spell(emitter, "a%d", emitter->placements.count),
                  .stride = stride,
                  .local_count = stride ? storage->count / part->batch / stride * stride : storage->count};
  if (storage->user == emitter->whole) {
    // Scalars are kept by every thread, unless a phase that writes them objects below.
    placement->place = placement->local_count == 1 ? PLACE_PRIVATE : PLACE_SHARED;
  }
  VECTOR_PUSH(emitter->arena, emitter->placements, placement);
  map_put_by_pointer(&emitter->placement_of, storage, placement);
  return placement;
}

// In a large block, a costly scalar is quicker from one thread and a barrier than from every warp.
static bool suits_every_thread(const Part *part, const Phase *phase) {
  enum { MOST_ISSUED = 512 };
  bool is_costly = phase->kind == PHASE_MAP && phase->pin != PIN_PREDICATE && part->team == TEAM_BLOCK &&
                   phase->weight * part->threads / WARP_THREADS > MOST_ISSUED;
  return phase->kind <= PHASE_REDUCE && local_points(phase, part->batch) == 1 && !is_costly;
}

void find_storages(Emitter *emitter) {
  Steps steps = {0};
  collect_steps(emitter->arena, emitter->part->steps, &steps);
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      if (step_is_feed(step) && !access->storage->count) {
        continue;
      }
      Placement *placement = placement_of(emitter, access->storage);
      placement = placement ? placement : add_placement(emitter, access->storage);
      placement->read |= !access->written;
      placement->written |= access->written;
      if (access->written && placement->place == PLACE_PRIVATE &&
          !suits_every_thread(emitter->part, step->phase)) {
        placement->place = PLACE_SHARED;
      }
    }
  }
  FOR_EACH (placement, emitter->placements) {
    placement->place =
        placement->place != PLACE_ARGUMENT && !placement->read ? PLACE_NOWHERE : placement->place;
  }
}

static int by_size(const void *left_placement, const void *right_placement) {
  const Placement *left = *(Placement *const *)left_placement;
  const Placement *right = *(Placement *const *)right_placement;
  int64_t difference = local_bytes(left) - local_bytes(right);
  return difference ? (difference > 0) - (difference < 0) : left->storage->id - right->storage->id;
}

static bool take_from(int64_t *budget, int64_t amount) {
  bool fits = amount <= *budget;
  *budget -= fits ? amount : 0;
  return fits;
}

static bool take_shared(Emitter *emitter, Placement *placement, int64_t bytes) {
  const Part *part = emitter->part;
  int64_t most = emitter->plan->target->shared_bytes;
  if (!part->has_loop) {
    most = smaller(most, SHARED_BYTES_WITHOUT_LOOP);
  }
  bool is_in_one_block = part->team == TEAM_WARP || part->team == TEAM_BLOCK;
  if (!is_in_one_block || emitter->shared_bytes + bytes > most / (part->block_threads / part->threads) - 16) {
    return false;
  }
  placement->offset = reserve(&emitter->shared_bytes, bytes);
  return true;
}

static Place place_inside(Emitter *emitter, Placement *placement, int64_t *stack) {
  if (emitter->part->threads == 1) {
    bool is_small = local_bytes(placement) <= (emitter->on_gpu ? THREAD_ARRAY_BYTES : CPU_ARRAY_BYTES);
    if (is_small && take_from(stack, local_bytes(placement))) {
      return PLACE_PRIVATE;
    }
  } else if (placement->owner_width != OWNER_NONE && placement->slots > 0 && placement->slots <= MOST_OWNED) {
    return PLACE_OWNED;
  } else if (take_shared(emitter, placement, local_bytes(placement))) {
    return PLACE_SHARED;
  }
  placement->offset = reserve(&emitter->scratch_bytes, local_bytes(placement) * emitter->part->batch);
  return PLACE_SCRATCH;
}

// What a loop reads on every turn, or a kernel can read early, is brought near once.
static Place place_invariant(Emitter *emitter, Placement *placement, int64_t *registers) {
  const Part *part = emitter->part;
  int64_t words = divide_up(type_bytes(placement->storage->type), REGISTER_BYTES);
  if (!placement->varying_loads && take_from(registers, placement->fixed_loads * words)) {
    return PLACE_HOISTED;
  }
  // With more teams than processors, each would copy it again.
  bool is_worth_staging = part->has_loop && part->batch <= emitter->plan->target->processors;
  return is_worth_staging && take_shared(emitter, placement, storage_bytes(placement->storage))
             ? PLACE_STAGED
             : PLACE_ARGUMENT;
}

void choose_places(Emitter *emitter) {
  emitter->matrix_scratch.offset = reserve(&emitter->shared_bytes, emitter->matrix_scratch.local_count);
  int count = emitter->placements.count;
  Placement **sorted = arena_copy(emitter->arena, emitter->placements.items, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, by_size);
  int64_t stack = emitter->on_gpu ? 16 * THREAD_ARRAY_BYTES : CPU_STACK_BYTES;
  for (int position = 0; position < count; position++) {
    if (sorted[position]->place == PLACE_SHARED) {
      sorted[position]->place = place_inside(emitter, sorted[position], &stack);
    }
  }
  int64_t registers =
      smaller(MOST_REGISTERS, PROCESSOR_REGISTERS / emitter->part->block_threads) - WORKING_REGISTERS;
  for (int position = 0; position < count; position++) {
    if (sorted[position]->fixed_loads || sorted[position]->varying_loads) {
      sorted[position]->place = place_invariant(emitter, sorted[position], &registers);
    }
  }
}

static void stage(Emitter *emitter, const Placement *placement) {
  line(emitter, "for (int i = thread; i < %" PRId64 "; i += %d) { %s[i] = %s_whole[i]; }",
       placement->storage->count, emitter->part->threads, placement->name, placement->name);
}

void declare_places(Emitter *emitter) {
  bool any_staged = false;
  FOR_EACH (placement, emitter->placements) {
    const char *type = scalar_storage_type(placement->storage->type);
    Place place = placement->place;
    if (place == PLACE_PRIVATE || place == PLACE_OWNED) {
      text_append(&emitter->prologue, "  %s %s[%" PRId64 "];\n", type, placement->name,
                  place == PLACE_OWNED ? placement->slots : placement->local_count);
    } else if (place == PLACE_SHARED || place == PLACE_STAGED || place == PLACE_SCRATCH) {
      text_append(&emitter->prologue, "  %s *const %s = (%s *)(%s + %" PRId64 ");\n", type, placement->name,
                  type, place == PLACE_SCRATCH ? "scratch" : "shared", placement->offset);
    }
    if (place == PLACE_STAGED) {
      stage(emitter, placement);
      any_staged = true;
    }
  }
  if (any_staged) {
    emit_barrier(emitter);
  }
}
