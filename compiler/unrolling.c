#include "compiler/unrolling.h"

#include "base/integers.h"

enum {
  MOST_THUNKS = 64,
  // The unrolled turns must stay short, since a cancel or other work waits for their end.
  MOST_BYTES = 1 << 28,
};

static int64_t turns_at_once(const Thunk *body) {
  int64_t bytes = 1;
  FOR_EACH (thunk, body->children) {
    if (thunk->kind > THUNK_LIBRARY || thunk->children.count) {
      return 1;
    }
    FOR_EACH (slice, thunk->slices) {
      bytes = smaller(MOST_BYTES, bytes + slice.size);
    }
  }
  return smaller(MOST_THUNKS / larger(1, body->children.count), MOST_BYTES / bytes);
}

static void append_turns(Arena *arena, Thunk *sequence, const Thunk *body, int64_t turns) {
  for (int64_t turn = 0; turn < turns; turn++) {
    FOR_EACH (thunk, body->children) {
      VECTOR_PUSH(arena, sequence->children, thunk);
    }
  }
}

void append_unrolled(Arena *arena, const Plan *plan, Thunk *sequence, const Step *step) {
  Thunk *thunk = step->thunk;
  bool is_counted = plan_is_for_gpu(plan) && step->kind == STEP_WHILE && step->trip_count > 0;
  int64_t at_once = is_counted ? turns_at_once(thunk->children.items[0]) : 1;
  if (at_once > 1) {
    const Thunk *body = thunk->children.items[0];
    if (step->trip_count <= at_once) {
      append_turns(arena, sequence, body, step->trip_count);
      return;
    }
    // As few turns at once as need no more tests, which leaves fewer odd ones.
    at_once = step->trip_count / divide_up(step->trip_count, at_once);
    append_turns(arena, sequence, body, step->trip_count % at_once);
    thunk->children.items[0] = arena_copy(arena, &(Thunk){THUNK_SEQUENCE, ""}, sizeof(Thunk));
    append_turns(arena, thunk->children.items[0], body, at_once);
  }
  VECTOR_PUSH(arena, sequence->children, thunk);
}
