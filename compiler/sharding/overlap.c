// Heavy ops keep their order. An exchange joins a bucket as soon as the heavy ops before it have been placed.
// The light ops that follow from it wait until a heavy op, or the region's end, needs them, and only that or
// being full sends the bucket off. Nothing moves past a loop, a branch or a feed.
#include "compiler/sharding/overlap.h"

#include "base/integers.h"
#include "compiler/passes/lists.h"
#include "compiler/passes/patterns.h"
#include "hlo/collectives.h"
#include "hlo/op_table.h"

// Packing costs a copy, which for a larger array takes longer than an exchange of its own. A sum's delay
// grows with its group, and its result can usually wait, so its limit is for each member.
enum { SMALL_BYTES = 1 << 20, COMBINED_SUM_BYTES = 4 << 20 };

typedef VECTOR(struct Entry *) Entries;

// Exchanges that differ only in the size of their rows.
typedef struct {
  Entries members;
  int64_t bytes;
} Bucket;

typedef struct Entry {
  Op *op;
  int position;
  // The position of the last heavy op or exchange that a light op follows from, or -1. Any other has its own.
  int ready;
  bool is_placed;
  bool was_exchange;
  Bucket *bucket;      // That it waits in.
  Entries starts_next; // The exchanges that join buckets once it is placed.
} Entry;

typedef struct {
  Builder *builder; // Adds to the region.
  Arena *arena;
  Entry **makers; // By a value's id, for the ops of this region.
  Map buckets;
  Entries due; // Exchanges that are to join buckets, from `next_due` on.
  int next_due;
} Schedule;

// The gradient of a bias ends with a reduction over dimensions of size 1.
static bool is_light(const Op *op) {
  return op->kind <= OP_DYNAMIC_SLICE ||
         (op->kind == OP_REDUCE && count_of(operand_at(op, 0)) == count_of(op->results.items[0]));
}

static bool is_fence(const Op *op) {
  return op->kind >= OP_WHILE && op->kind != OP_EXCHANGE;
}

static Entry *maker_of(const Schedule *schedule, const Value *value) {
  return value->region == schedule->builder->region ? schedule->makers[value->id] : NULL;
}

static int64_t exchanged_bytes(const Op *op) {
  return larger(shape_bytes(operand_at(op, 0)->shape), shape_bytes(result_shape(op)));
}

static int64_t largest_combined_bytes(const Op *op) {
  const Exchange *exchange = &op->attributes.exchange;
  return exchange->sums ? COMBINED_SUM_BYTES * exchange->width : SMALL_BYTES;
}

static void append(Schedule *schedule, Entry *entry) {
  VECTOR_PUSH(schedule->builder->module->arena, schedule->builder->region->ops, entry->op);
  entry->is_placed = true;
  FOR_EACH (next, entry->starts_next) {
    VECTOR_PUSH(schedule->arena, schedule->due, next);
  }
}

// ---- Buckets

static Value *build_like(Builder *builder, const Op *model, Value *pieces) {
  Groups groups;
  if (is_sum_at_once(model, &groups) && is_worth_sharing(pieces, groups)) {
    return reduce_in_shares(builder, pieces, (Reduction){groups});
  }
  return build_exchange(builder, pieces, model->attributes.exchange);
}

static Value *pack(Schedule *schedule, Entries members) {
  Builder *builder = schedule->builder;
  Values flat = {0};
  int64_t length = 0;
  FOR_EACH (member, members) {
    Value *pieces = operand_at(member->op, 0);
    int64_t count = pieces->shape.sizes[0];
    VECTOR_PUSH(schedule->arena, flat,
                build_reshape(builder, pieces, INTEGERS(count, count_of(pieces) / count)));
    length += count_of(pieces) / count;
  }
  // Shares of it then need no padding of their own.
  Groups groups;
  if (is_sum_at_once(members.items[0]->op, &groups) && length % groups.size) {
    Shape filling = shape_of(flat.items[0]->shape.type, INTEGERS(1, round_up(length, groups.size) - length));
    VECTOR_PUSH(schedule->arena, flat, build_integer(builder, filling, 0));
  }
  return build_concatenate(builder, flat, 1);
}

// Each member becomes a reshape of its part, so that its users need not change.
static void send_off(Schedule *schedule, Bucket *bucket) {
  Builder *builder = schedule->builder;
  Entries members = bucket->members;
  *bucket = (Bucket){0};
  const Op *first = members.items[0]->op;
  builder->location = first->location;
  Value *rows =
      build_like(builder, first, members.count > 1 ? pack(schedule, members) : operand_at(first, 0));
  int64_t start = 0;
  FOR_EACH (member, members) {
    Op *op = member->op;
    int64_t length = count_of(op->results.items[0]) / rows->shape.sizes[0];
    op->kind = OP_RESHAPE;
    op->attributes = (Attributes){0};
    op->operands.items[0] = members.count > 1 ? build_slice_along(builder, rows, 1, start, length) : rows;
    append(schedule, member);
    start += length;
  }
}

static Bucket *bucket_for(Schedule *schedule, const Op *op) {
  Shape pieces = operand_at(op, 0)->shape;
  if (exchanged_bytes(op) > largest_combined_bytes(op)) {
    return ARENA_NEW(schedule->arena, Bucket, 1);
  }
  uint64_t key[] = {op_attributes_hash(op), pieces.type, (uint64_t)pieces.sizes[0]};
  Bucket *bucket = map_get(&schedule->buckets, key, sizeof key);
  if (!bucket || (bucket->members.count > 0 && !op_attributes_equal(bucket->members.items[0]->op, op))) {
    bucket = ARENA_NEW(schedule->arena, Bucket, 1);
    map_put(&schedule->buckets, key, sizeof key, bucket);
  }
  return bucket;
}

// Its operand has been placed.
static void join_bucket(Schedule *schedule, Entry *entry) {
  Bucket *bucket = entry->bucket = bucket_for(schedule, entry->op);
  VECTOR_PUSH(schedule->arena, bucket->members, entry);
  bucket->bytes += exchanged_bytes(entry->op);
  int64_t limit = largest_combined_bytes(entry->op);
  if (bucket->bytes >= 2 * limit || exchanged_bytes(entry->op) > limit) {
    send_off(schedule, bucket);
  }
}

// ---- Order

static Entry *unplaced_operand(const Schedule *schedule, const Op *op, int *next) {
  while (*next < op->operands.count) {
    Entry *maker = maker_of(schedule, operand_at(op, (*next)++));
    if (maker && !maker->is_placed) {
      return maker;
    }
  }
  return NULL;
}

// Its operands have been placed.
static void place_entry(Schedule *schedule, Entry *entry) {
  if (!entry->was_exchange) {
    append(schedule, entry);
    return;
  }
  if (!entry->bucket) {
    join_bucket(schedule, entry);
  }
  if (!entry->is_placed) {
    send_off(schedule, entry->bucket);
  }
}

// Places all that an op's operands follow from. A chain may be long, so the stack is a list.
static void place_operands(Schedule *schedule, Entry *entry) {
  typedef struct {
    Entry *entry;
    int next_operand;
  } Frame;
  VECTOR(Frame) stack = {0};
  VECTOR_PUSH(schedule->arena, stack, (Frame){entry, 0});
  while (stack.count > 0) {
    Frame *top = &stack.items[stack.count - 1];
    Entry *needed = unplaced_operand(schedule, top->entry->op, &top->next_operand);
    if (needed) {
      VECTOR_PUSH(schedule->arena, stack, (Frame){needed, 0});
    } else if (--stack.count > 0) {
      place_entry(schedule, top->entry);
    }
  }
}

static void start_due_exchanges(Schedule *schedule) {
  while (schedule->next_due < schedule->due.count) {
    Entry *entry = schedule->due.items[schedule->next_due++];
    if (!entry->bucket) {
      place_operands(schedule, entry);
      join_bucket(schedule, entry);
    }
  }
}

static void place(Schedule *schedule, Entry *entry) {
  if (!entry->is_placed) {
    place_operands(schedule, entry);
    place_entry(schedule, entry);
    start_due_exchanges(schedule);
  }
}

static bool follows_exchange(const Schedule *schedule, const Op *op) {
  FOR_EACH (operand, op->operands) {
    const Entry *maker = maker_of(schedule, operand);
    if (maker && (!maker->is_placed || maker->was_exchange)) {
      return true;
    }
  }
  return false;
}

// The exchanges go first, so that they are under way while the light ops run.
static void place_all(Schedule *schedule, Entry *first, const Entry *end) {
  for (Entry *entry = first; entry < end; entry++) {
    if (entry->was_exchange) {
      place(schedule, entry);
    }
  }
  for (Entry *entry = first; entry < end; entry++) {
    place(schedule, entry);
  }
}

// Decides after which op each exchange starts.
static void plan_starts(Schedule *schedule, Entry *entries, int count) {
  int fence = -1;
  int heavy = -1;
  int heavy_before = -1;
  for (Entry *entry = entries; entry < entries + count; entry++) {
    const Op *op = entry->op;
    int ready = fence;
    FOR_EACH (operand, op->operands) {
      const Entry *maker = maker_of(schedule, operand);
      ready = maker ? (int)larger(ready, maker->ready) : ready;
    }
    entry->ready = is_light(op) ? ready : entry->position;
    if (entry->was_exchange) {
      // A large gather is only one heavy op ahead, since its rows take more memory than its pieces.
      bool grows = exchanged_bytes(op) > larger(SMALL_BYTES, shape_bytes(operand_at(op, 0)->shape));
      int after = grows ? (int)larger(ready, heavy_before) : ready;
      Entries *list = after < 0 ? &schedule->due : &entries[after].starts_next;
      VECTOR_PUSH(schedule->arena, *list, entry);
    } else if (!is_light(op)) {
      heavy_before = heavy;
      heavy = entry->position;
      fence = is_fence(op) ? heavy : fence;
    }
  }
}

static void arrange_region(Schedule *schedule, Region *region) {
  int count = region->ops.count;
  Entry *entries = ARENA_NEW(schedule->arena, Entry, count);
  FOR_EACH (op, region->ops) {
    entries[op_position] = (Entry){op, op_position, .was_exchange = op->kind == OP_EXCHANGE};
    FOR_EACH (result, op->results) {
      schedule->makers[result->id] = &entries[op_position];
    }
  }
  schedule->builder->region = region;
  region->ops.count = 0;
  plan_starts(schedule, entries, count);
  start_due_exchanges(schedule);
  Entry *since_fence = entries;
  for (Entry *entry = entries; entry < entries + count; entry++) {
    if (is_fence(entry->op)) {
      place_all(schedule, since_fence, entry);
      since_fence = entry;
    }
    bool waits = entry->was_exchange || (is_light(entry->op) && follows_exchange(schedule, entry->op));
    if (!waits) {
      place(schedule, entry);
    }
  }
  place_all(schedule, since_fence, entries + count);
}

static void arrange_regions(Schedule *schedule, Region *region) {
  bool has_exchange = false;
  FOR_EACH (op, region->ops) {
    has_exchange |= op->kind == OP_EXCHANGE;
    FOR_EACH (inner, op->regions) {
      arrange_regions(schedule, inner);
    }
  }
  if (has_exchange) {
    arrange_region(schedule, region);
  }
}

void arrange_exchanges(Builder *builder, Arena *arena) {
  Schedule schedule = {
      builder, arena, ARENA_NEW(arena, Entry *, builder->module->value_count), {.arena = arena}};
  arrange_regions(&schedule, builder->module->main);
}
