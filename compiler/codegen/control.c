// Loops and branches inside a kernel, and how a long loop yields.
//
// Each turn of a loop that can run long uses up fuel. When that is gone, the team saves what is live at the
// loop's head, notes which loop that was, and ends; the kernel is then launched again. On that launch
// `resume` holds the loop's number, which steers control back there past everything that was done.
// A feed yields in the same way unless a ring serves it, and the host sees to it between the launches.
// All threads of a team count the same fuel, so they agree on when to yield without a word.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>
#include <math.h>

#include "base/integers.h"
#include "compiler/plan/liveness.h"
#include "interpreter/scalar_source.h"

// A team's word of the record, after the grid barrier's counter: 0 at first, then a loop's number or this.
static const char *const FINISHED = "0xffffffffu";

// The loops in a step that yield have the numbers first to last.
static Interval resume_points(Emitter *emitter, const Step *step) {
  Interval points = {1, 0};
  FOR_EACH (loop, emitter->yield_points) {
    if (loop->extent.first >= step->extent.first && loop->extent.last <= step->extent.last) {
      points = (Interval){points.last ? points.first : loop_position + 1, loop_position + 1};
    }
  }
  return points;
}

static int last_yielding_step(Emitter *emitter, Steps steps) {
  int last = -1;
  FOR_EACH (step, steps) {
    last = !step->phase && resume_points(emitter, step).last ? step_position : last;
  }
  return last;
}

// Whether to enter: by the test, or when resuming, by whether the way back leads through these steps.
static const char *entry_test(Emitter *emitter, Steps steps, const char *test) {
  Interval points = {1, 0};
  FOR_EACH (step, steps) {
    Interval inside = step->phase ? (Interval){1, 0} : resume_points(emitter, step);
    if (inside.last) {
      points = (Interval){points.last ? points.first : inside.first, inside.last};
    }
  }
  return spell(emitter, "resume ? resume >= %d && resume <= %d : %s", points.first, points.last, test);
}

static void emit_phase(Emitter *emitter, const Step *step) {
  static void (*const EMIT[])(Emitter *, const Phase *) = {
      [PHASE_MAP] = emit_map,     [PHASE_REDUCE] = emit_reduce,          [PHASE_SCAN] = emit_walk,
      [PHASE_RANK] = emit_walk,   [PHASE_SCATTER] = emit_scatter,        [PHASE_SEGMENT] = emit_segments,
      [PHASE_MERGE] = emit_merge, [PHASE_CHOLESKY] = emit_factorisation, [PHASE_LU] = emit_factorisation,
      [PHASE_SOLVE] = emit_solve,
  };
  emitter->step = step;
  emitter->width = 1;
  emitter->store_test = NULL;
  EMIT[step->phase->kind](emitter, step->phase);
}

// Moves one storage between its place and the scratch memory, in which it has a stretch for the purpose.
static void move_state(Emitter *emitter, Placement *placement, bool save) {
  const Part *part = emitter->part;
  bool is_shared = placement->place == PLACE_SHARED;
  int64_t count = placement->place == PLACE_OWNED ? placement->slots : placement->local_count;
  int64_t holders = part->batch * (is_shared ? 1 : part->threads);
  if (!placement->is_saved) {
    placement->is_saved = true;
    placement->saved_offset =
        reserve(&emitter->scratch_bytes, holders * count * type_bytes(placement->storage->type));
  }
  const char *holder = is_shared ? "(s64)team" : spell(emitter, "((s64)team * %d + thread)", part->threads);
  bool in_registers = !is_shared && emitter->on_gpu;
  const char *position = open_loop(emitter, is_shared ? "thread" : "0", spell(emitter, "%" PRId64, count),
                                   is_shared ? part->threads : 1, count, in_registers ? (int)count : 1)
                             .name;
  const char *saved =
      spell(emitter, "((%s *)(scratch + %" PRId64 "))[%s * %" PRId64 " + %s]",
            scalar_storage_type(placement->storage->type), placement->saved_offset, holder, count, position);
  const char *held = spell(emitter, "%s[%s]", placement->name, position);
  line(emitter, "%s = %s;", save ? saved : held, save ? held : saved);
  close_scope(emitter);
}

static void move_live_state(Emitter *emitter, const Step *step, bool save) {
  int position = step_is_feed(step) ? step->extent.last : step->extent.first + 2;
  FOR_EACH (placement, emitter->placements) {
    Place place = placement->place;
    bool is_volatile = place == PLACE_PRIVATE || place == PLACE_OWNED || place == PLACE_SHARED;
    if (is_volatile && !emitter->is_survey && intervals_contain(placement->storage->live, position)) {
      move_state(emitter, placement, save);
    }
  }
}

// Saves what is live and ends the kernel.
static void emit_exit(Emitter *emitter, const Step *step) {
  emit_barrier(emitter);
  move_live_state(emitter, step, true);
  if (step_is_feed(step)) {
    emit_feed_stop(emitter, step);
  }
  emit_feed_end(emitter);
  line(emitter, "if (thread == 0) { record[1 + team] = %d; *unfinished = 1; }",
       resume_points(emitter, step).first);
  line(emitter, "return;");
}

// When resuming, passes by. Otherwise exits if the test holds.
static void emit_yield(Emitter *emitter, const Step *step, const char *test) {
  open_scope(emitter, "if (resume)");
  line(emitter, "resume = resume == %d ? 0 : resume;", resume_points(emitter, step).first);
  close_scope(emitter);
  open_scope(emitter, "else if (%s)", test);
  emit_exit(emitter, step);
  close_scope(emitter);
  emitter->epoch++;
}

// A feed with a ring is tried again on resuming, and its port says whether the host has done it.
static void emit_feed(Emitter *emitter, const Step *step) {
  if (!step->has_ring) {
    emit_yield(emitter, step, "1");
    return;
  }
  open_scope(emitter, "if (!resume || resume == %d)", resume_points(emitter, step).first);
  line(emitter, "resume = 0;");
  open_scope(emitter, "if (!%s)", emit_ring_attempt(emitter, step));
  emit_exit(emitter, step);
  close_scope(emitter);
  close_scope(emitter);
  emitter->epoch++;
}

static void emit_steps(Emitter *emitter, Steps steps);

// A predicate or a branch index is a scalar that every thread keeps.
static const char *control_value(Emitter *emitter, const Step *step) {
  return spell(emitter, "%s[0]", placement_of(emitter, step->accesses.items[0]->storage)->name);
}

static void emit_while(Emitter *emitter, Step *loop) {
  const char *test = control_value(emitter, loop);
  line(emitter, "TR_UNROLL(1)");
  open_scope(emitter, "while (%s)", loop->yields ? entry_test(emitter, (Steps){&loop, 1}, test) : test);
  if (loop->yields) {
    emit_yield(emitter, loop,
               spell(emitter, "(fuel -= %d) < 0",
                     (int)fmin(fmax(loop->turn_time, 1), emitter->plan->target->time_slice)));
  }
  emitter->epoch++;
  emitter->loop_depth++;
  emit_steps(emitter, loop->branches.items[0]);
  emitter->loop_depth--;
  close_scope(emitter);
}

static void emit_case(Emitter *emitter, const Step *step) {
  bool can_resume = resume_points(emitter, step).last;
  FOR_EACH (branch, step->branches) {
    bool is_last = branch_position + 1 == step->branches.count;
    const char *test =
        is_last ? "1" : spell(emitter, "%s == %d", control_value(emitter, step), branch_position);
    open_scope(emitter, "%sif (%s)", branch_position ? "else " : "",
               can_resume ? entry_test(emitter, branch, test) : test);
    emit_steps(emitter, branch);
    close_scope(emitter);
  }
}

static void emit_steps(Emitter *emitter, Steps steps) {
  int last_yielding = last_yielding_step(emitter, steps);
  bool is_skipping = false;
  FOR_EACH (step, steps) {
    bool is_skipped = step_position < last_yielding && (step->phase || !resume_points(emitter, step).last);
    if (is_skipped && !is_skipping) {
      open_scope(emitter, "if (!resume)");
    } else if (is_skipping && !is_skipped) {
      close_scope(emitter);
    }
    is_skipping = is_skipped;
    if (notes_of(emitter, step)->barrier_before) {
      emit_barrier(emitter);
    }
    if (step->kind == STEP_WHILE) {
      emit_while(emitter, step);
    } else if (step->kind == STEP_CASE) {
      emit_case(emitter, step);
    } else if (step_is_feed(step)) {
      emit_feed(emitter, step);
    } else {
      emit_phase(emitter, step);
    }
  }
}

void emit_part_steps(Emitter *emitter) {
  if (emitter->yield_points.count) {
    line(emitter, "u32 resume = record[1 + team];");
    line(emitter, "if (resume == %s) { return; }", FINISHED);
    line(emitter, "int fuel = %d;", emitter->plan->target->time_slice);
    emit_feed_start(emitter);
    FOR_EACH (loop, emitter->yield_points) {
      open_scope(emitter, "if (resume == %d)", loop_position + 1);
      move_live_state(emitter, loop, false);
      emit_barrier(emitter);
      close_scope(emitter);
    }
  }
  emit_steps(emitter, emitter->part->steps);
  if (emitter->yield_points.count) {
    emit_barrier(emitter);
    emit_feed_end(emitter);
    line(emitter, "if (thread == 0) { record[1 + team] = %s; }", FINISHED);
  }
}
