#include "compiler/plan/batching.h"

#include "base/integers.h"
#include "compiler/plan/liveness.h"

enum { KEPT_WHOLE = -1 };

const Index *shared_position(IndexContext *context, int64_t batch, int64_t stride, const Index *team,
                             const Index *local) {
  if (!stride || batch == 1) {
    return local;
  }
  const Index *within = index_add_scaled(context, index_remainder(context, local, stride), team, stride);
  return index_add_scaled(context, within, index_divide(context, local, stride), stride * batch);
}

bool is_own_lane(const Phase *phase) {
  return phase->any_lane && phase->batch_stride < 0;
}

int64_t local_points(const Phase *phase, int64_t batch) {
  return phase->batch_stride > 0 ? phase->domain.count / batch : phase->domain.count;
}

// The stride at which the storage would be shared out, if each team touches only its own share; or 0.
static int64_t storage_stride(Plan *plan, const Axes *axes, int64_t batch, int64_t stride,
                              const Access *access) {
  if (access->index == axes->flat && access->storage->count == axes->count) {
    return stride;
  }
  IndexContext *context = &plan->indices;
  const Index *team = index_variable(context, (Atom){.high = batch - 1});
  const Index *above = index_variable(context, (Atom){.high = axes->count / batch / stride - 1});
  const Index *below = index_variable(context, (Atom){.high = stride - 1});
  Substitution substitution = substitution_make(context);
  axes_bind(&substitution, axes,
            shared_position(context, batch, stride, team, index_add_scaled(context, below, above, stride)));
  const Index *position = substitute(&substitution, access->index);
  int64_t found = index_factor(position, team);
  if (found <= 0 || access->storage->count / batch % found || access->storage->count % batch) {
    return 0;
  }
  return index_remainder(context, index_divide(context, position, found), batch) == team ? found : 0;
}

static bool allows_batch(Plan *plan, const Axes *domain, const Access *access, int64_t batch) {
  int64_t count = access->storage->count;
  return batch > 1 && count % batch == 0 &&
         storage_stride(plan, domain, batch, domain->count / batch, access) == count / batch;
}

int64_t access_batch(Plan *plan, const Phase *phase, const Access *access) {
  const Axes *domain = &phase->domain;
  int64_t most = common_divisor(domain->count, access->storage->count);
  if (allows_batch(plan, domain, access, most)) {
    return most;
  }
  int64_t batch = domain->count;
  for (int axis = domain->rank - 1; axis > 0; axis--) {
    batch /= domain->sizes[axis];
    if (domain->sizes[axis] > 1 && batch != most && allows_batch(plan, domain, access, batch)) {
      return batch;
    }
  }
  return 1;
}

static void set_stride(Plan *plan, Part *part, const Storage *storage, int64_t stride) {
  map_put_by_pointer(&part->strides, storage, arena_copy(plan->arena, &stride, sizeof stride));
}

void share_contiguously(Plan *plan, Part *part) {
  part->strides = (Map){.arena = plan->arena};
  FOR_EACH (step, part->steps) {
    step->phase->batch_stride = step->phase->domain.count / part->batch;
    FOR_EACH (store, step->phase->stores) {
      if (store->storage->count % part->batch == 0) {
        set_stride(plan, part, store->storage, store->storage->count / part->batch);
      }
    }
  }
}

Part *ragged_piece(Plan *plan, const Part *part, bool is_rest) {
  Part *piece = arena_copy(plan->arena, part, sizeof *part);
  int64_t width = is_rest ? 1 : part->ragged_width;
  piece->batch = part->batch / width;
  piece->first_team = is_rest ? part->batch - part->batch % part->ragged_width : 0;
  piece->strides = (Map){.arena = plan->arena};
  FOR_EACH (step, part->steps) {
    step->phase->batch_stride = width;
    FOR_EACH (store, step->phase->stores) {
      set_stride(plan, piece, store->storage, part_stride(part, store->storage) * width);
    }
  }
  return piece;
}

// The steps of a nest that name one storage.
typedef struct {
  Steps steps;
  bool read;
  bool written;
} Users;

typedef struct {
  Plan *plan;
  Part *part;
  Map users;
  Steps reached;
} Spread;

static bool try_stride(Spread *spread, Step *step, const Access *access, int64_t stride, int64_t wanted) {
  Phase *phase = step->phase;
  int64_t batch = spread->part->batch;
  const Axes *axes = phase->any_lane ? &phase->inner : &phase->domain;
  bool divides = phase->any_lane ? axes->count == batch && stride == 1 && !access->written
                                 : axes->count % batch == 0 && axes->count / batch % stride == 0;
  if (!divides || storage_stride(spread->plan, axes, batch, stride, access) != wanted) {
    return false;
  }
  phase->batch_stride = phase->any_lane ? -1 : stride;
  VECTOR_PUSH(spread->plan->arena, spread->reached, step);
  return true;
}

// Shares out a step so that it follows a storage that is shared out at `wanted`.
static bool follow(Spread *spread, Step *step, const Storage *storage, int64_t wanted) {
  const Access *access = NULL;
  FOR_EACH (candidate, step->accesses) {
    access = candidate->storage == storage ? candidate : access;
  }
  if (!step->phase || !access) {
    return false;
  }
  if (try_stride(spread, step, access, wanted, wanted)) {
    return true;
  }
  const Axes *domain = &step->phase->domain;
  int64_t stride = 1;
  for (int axis = domain->rank - 1; axis >= 0; axis--) {
    int64_t share = domain->sizes[axis] / spread->part->batch;
    if (try_stride(spread, step, access, stride, wanted) ||
        (share > 1 && try_stride(spread, step, access, stride * share, wanted))) {
      return true;
    }
    stride *= domain->sizes[axis];
  }
  return try_stride(spread, step, access, 1, wanted);
}

static bool spread_through(Spread *spread, const Phase *phase, const Access *access) {
  const Users *users = map_get_by_pointer(&spread->users, access->storage);
  if (!users->written) {
    return true;
  }
  int64_t batch = spread->part->batch;
  bool own_lane = is_own_lane(phase);
  int64_t stride = own_lane
                       ? storage_stride(spread->plan, &phase->inner, batch, 1, access)
                       : storage_stride(spread->plan, &phase->domain, batch, phase->batch_stride, access);
  if (!stride && access->written && !own_lane) {
    return false;
  }
  stride = stride ? stride : KEPT_WHOLE;
  const int64_t *known = map_get_by_pointer(&spread->part->strides, access->storage);
  if (known) {
    return *known == stride;
  }
  set_stride(spread->plan, spread->part, access->storage, stride);
  FOR_EACH (user, users->steps) {
    bool is_settled = stride == KEPT_WHOLE || (user->phase && user->phase->batch_stride);
    if (!is_settled && !follow(spread, user, access->storage, stride)) {
      return false;
    }
  }
  return true;
}

static void find_users(Spread *spread, Steps steps) {
  Arena *arena = spread->plan->arena;
  FOR_EACH (step, steps) {
    if (step->phase) {
      step->phase->batch_stride = 0;
    }
    FOR_EACH (access, step->accesses) {
      Users *users = map_get_by_pointer(&spread->users, access->storage);
      if (!users) {
        users = ARENA_NEW(arena, Users, 1);
        map_put_by_pointer(&spread->users, access->storage, users);
      }
      users->read |= !access->written;
      users->written |= access->written;
      VECTOR_PUSH(arena, users->steps, step);
    }
  }
}

// One team stores what is not shared out for the world outside, so no other can rely on reading it.
static bool can_keep_whole(const Spread *spread, const Step *nest, const Storage *storage) {
  const Users *users = map_get_by_pointer(&spread->users, storage);
  return is_confined(storage, nest) || !users->read;
}

static Spread start_spread(Plan *plan, Part *part, Steps steps) {
  Spread spread = {.plan = plan, .part = part, .users.arena = plan->arena};
  part->strides = (Map){.arena = plan->arena};
  find_users(&spread, steps);
  return spread;
}

static void plant(Spread *spread, const Step *seed, int64_t stride) {
  seed->phase->batch_stride = stride;
  VECTOR_PUSH(spread->plan->arena, spread->reached, (Step *)seed);
}

static bool spread_from_seeds(Spread *spread) {
  FOR_EACH (step, spread->reached) {
    FOR_EACH (access, step->accesses) {
      if (!spread_through(spread, step->phase, access)) {
        return false;
      }
    }
  }
  return true;
}

bool share_around(Plan *plan, Part *part, Steps seeds) {
  Spread spread = start_spread(plan, part, part->steps);
  FOR_EACH (seed, seeds) {
    plant(&spread, seed, seed->phase->domain.count / part->batch);
  }
  return spread_from_seeds(&spread);
}

bool share_nest(Plan *plan, Part *part, const Step *nest, const Step *seed, int64_t stride) {
  Steps steps = {0};
  collect_steps(plan->arena, nest->branches.items[0], &steps);
  Spread spread = start_spread(plan, part, steps);
  if (!seed) {
    return true;
  }
  plant(&spread, seed, stride);
  if (!spread_from_seeds(&spread)) {
    return false;
  }
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      if (access->written && !part_stride(part, access->storage) &&
          !can_keep_whole(&spread, nest, access->storage)) {
        return false;
      }
    }
  }
  return true;
}
