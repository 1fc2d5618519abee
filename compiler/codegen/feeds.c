// Feed ops inside a kernel. The team's first warp moves a small item between the op's leaves and a ring, by
// way of a record in its own memory. When it cannot, and for any large item, the team stops at the op.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"
#include "compiler/codegen/ring_source.h"
#include "compiler/plan/feeds.h"
#include "interpreter/scalar_source.h"
#include "thunks/ring.h"

// The kernel keeps a copy of all its ports.
enum { MOST_PORTS_WITH_RINGS = 256 };

static int lanes(const Emitter *emitter) {
  return emitter->on_gpu ? WARP_THREADS : 1;
}

static int port_number(const Emitter *emitter, const Step *step) {
  int number = 1;
  while (emitter->feeds.items[number - 1] != step) {
    number++;
  }
  return number;
}

// The ports, the window with the word after it, and the record, whose item is aligned.
static int64_t window_offset(const Emitter *emitter) {
  return (int64_t)sizeof(FeedPort) * (emitter->feeds.count + 1);
}

static int64_t item_offset(const Emitter *emitter) {
  return round_up(window_offset(emitter) + (int64_t)sizeof(uint64_t) * (WINDOW_WORDS + 2), VECTOR_BYTES);
}

void plan_feeds(Emitter *emitter) {
  FOR_EACH (step, emitter->yield_points) {
    if (step_is_feed(step)) {
      VECTOR_PUSH(emitter->plan->arena, emitter->feeds, step);
    }
  }
  FOR_EACH (feed, emitter->feeds) {
    feed->has_ring = emitter->feeds.count <= MOST_PORTS_WITH_RINGS && step_has_small_item(feed);
    if (feed->has_ring) {
      int64_t bytes = item_offset(emitter) + round_up(step_item_bytes(feed), VECTOR_BYTES);
      emitter->ring_bytes = larger(emitter->ring_bytes, bytes);
    }
  }
  // The first in shared memory, so at its start.
  reserve(&emitter->shared_bytes, emitter->on_gpu ? emitter->ring_bytes : 0);
}

void emit_feed_start(Emitter *emitter) {
  if (!emitter->ring_bytes) {
    return;
  }
  if (emitter->on_gpu) {
    line(emitter, "char *const feeds = shared;");
  } else {
    line(emitter, "TR_ALIGNED(%d) char feeds[%" PRId64 "];", VECTOR_BYTES, emitter->ring_bytes);
  }
  line(emitter, "u64 *const window = (u64 *)(feeds + %" PRId64 ");", window_offset(emitter));
  line(emitter, "char *const item = feeds + %" PRId64 ";", item_offset(emitter));
  line(emitter, "if (thread < FEED_LANES) { feed_start((FeedPort *)feeds, ports, %d, window, thread); }",
       emitter->feeds.count + 1);
}

void emit_feed_end(Emitter *emitter) {
  if (emitter->ring_bytes) {
    line(emitter, "if (thread == 0) { ports[0].last_noted = ((FeedPort *)feeds)[0].last_noted; }");
  }
}

static void move_leaves(Emitter *emitter, const Step *step) {
  int64_t bytes = 0;
  FOR_EACH (access, step->accesses) {
    const Storage *storage = access->storage;
    int64_t offset = ring_pack_leaf(&bytes, storage_bytes(storage));
    if (!storage_bytes(storage)) {
      continue;
    }
    const char *packed =
        spell(emitter, "((%s *)(item + %" PRId64 "))[i]", scalar_storage_type(storage->type), offset);
    const char *leaf = spell(emitter, "%s[i]", placement_of(emitter, storage)->name);
    bool is_infeed = step->kind == STEP_INFEED;
    line(emitter, "for (int i = thread; i < %" PRId64 "; i += FEED_LANES) { %s = %s; }", storage->count,
         is_infeed ? leaf : packed, is_infeed ? packed : leaf);
  }
}

static void emit_first_warp(Emitter *emitter, const Step *step, const char *outcome) {
  const char *arguments = spell(emitter, "(FeedPort *)feeds, %d, (u32 *)item - 1, %d, fuel, thread",
                                port_number(emitter, step), ring_record_length(step_item_bytes(step)));
  if (step->kind == STEP_OUTFEED) {
    move_leaves(emitter, step);
    line(emitter, "%s = feed_send(%s);", outcome, arguments);
    return;
  }
  line(emitter, "%s = feed_receive(%s, window);", outcome, arguments);
  open_scope(emitter, "if (%s > 1)", outcome);
  move_leaves(emitter, step);
  close_scope(emitter);
}

const char *emit_ring_attempt(Emitter *emitter, const Step *step) {
  const char *outcome = declare(emitter, "int", "0");
  bool is_one_warp = emitter->part->threads == lanes(emitter);
  emit_barrier(emitter);
  open_scope(emitter, "if (thread < FEED_LANES)");
  emit_first_warp(emitter, step, outcome);
  open_scope(emitter, "if (thread == 0 && %s > 1 && ((FeedPort *)feeds)[%d].is_noted)", outcome,
             port_number(emitter, step));
  line(emitter, "((FeedPort *)feeds)[0].last_noted = %d;", port_number(emitter, step));
  close_scope(emitter);
  if (!is_one_warp) {
    line(emitter, "if (thread == 0) { record[%d] = %s; }", RECORD_FEED_OUTCOME, outcome);
  }
  close_scope(emitter);
  emit_barrier(emitter);
  if (!is_one_warp) {
    line(emitter, "%s = record[%d];", outcome, RECORD_FEED_OUTCOME);
  }
  // However many feeds there are between two loop heads, this cannot overflow.
  line(emitter, "fuel = fuel > %s ? fuel - %s : 0;", outcome, outcome);
  return outcome;
}

void emit_feed_stop(Emitter *emitter, const Step *step) {
  line(emitter, "if (thread == 0) { ports[%d].has_stopped = 1; }", port_number(emitter, step));
}
