// What the parts of the partitioner share.
//
// It builds a new main, in which each op works on shards. For each op it chooses how to cut the factors, asks
// for the operands in the layouts that follow, and adds the op at the size of a shard. A value is moved into
// another layout only when a user asks for that, and only once. So a sum stays in parts until it is read.
// Every failure leaves through the builder's escape.
#pragma once

#include "compiler/passes/lists.h"
#include "compiler/passes/patterns.h"
#include "compiler/sharding/factors.h"
#include "compiler/sharding/propagation.h"
#include "hlo/collectives.h"

// A value of the old program, as the new one has it in one layout.
typedef struct {
  Value *shard;
  Layout layout;
} Form;

typedef VECTOR(Form) Forms;

typedef struct {
  Arena *arena; // Lasts for the pass.
  Builder builder;
  Cuts cuts;
  const Layout *layouts; // By an old value's id: what propagation gave it.
  Forms *forms;          // Likewise. The first is how it was computed.
  Map regions;           // From the old to the new.
  Text notes;
} Partitioner;

// How one op is to be done.
typedef struct {
  const Op *op;
  Correspondence rule;
  const Cut **factor_cuts;
  const Cut *manual;
  const Cut *kept_terms; // Of a linear op, whose operands and result are all unreduced along it.
  const Cut *new_terms;  // The product of the reduced factors' cuts.
} Choice;

// ---- partitioner.c

void partition_main(Partitioner *partitioner);

// The shard of an old value in a layout.
Value *shard_of(Partitioner *partitioner, Value *value, Layout layout);

// The bytes that a device would receive for that.
double cost_of_having(Partitioner *partitioner, const Value *value, Layout layout);

// The layout in which it was computed, or would be.
Layout own_layout(const Partitioner *partitioner, const Value *value);

// ---- choice.c

Choice choose_cuts(Partitioner *partitioner, const Op *op);
Layout chosen_layout(Partitioner *partitioner, const Choice *choice, int side);

double multiply_adds(const Op *op); // Of a product or a convolution, and otherwise 0.

// ---- shard_ops.c

// Adds the op's work on one device, and gives a form for each of its results.
void build_shard_op(Partitioner *partitioner, const Choice *choice, Form *results);

// ---- shifts.c

// The same for a slice, pad or concatenation that has a shifted factor cut.
Value *build_shifted(Partitioner *partitioner, const Choice *choice);

// ---- resharding.c

// One step from a form of an array of this shape towards a layout. Repeated, it gets there.
Form reshard_towards(Partitioner *partitioner, Shape shape, Form form, Layout wanted);

// The bytes that a device receives on that way, roughly.
double resharding_cost(Cuts *cuts, Shape shape, Layout from, Layout to);

// ---- peers.c

// The partitions that have each place of a layout's product.
typedef struct {
  const Cut *product;
  int64_t copies;
  int64_t *partitions; // By place, then by copy.
  int64_t *copy_of;    // By partition.
} Holders;

Holders holders_of(Partitioner *partitioner, Layout layout);

// Of those that have a place, the one that serves this partition. That is itself if it can be.
int64_t holder_for(const Holders *holders, int partition, int64_t place);

// The groups whose shards add up to the tiles.
Groups groups_of_terms(Partitioner *partitioner, Layout layout);

// An exchange in which every replica's partitions read `width` sources each, and one piece of those.
Exchange exchange_of_partitions(Partitioner *partitioner, const int64_t *sources, int64_t width,
                                const int64_t *pieces);

// Scalars that depend on the device's place in a cut: a table's entry, and the place times `stride`, as s64s.
Value *entry_at_place(Partitioner *partitioner, const Cut *cut, const int64_t *table);
Value *place_times(Partitioner *partitioner, const Cut *cut, int64_t stride);

// A scalar that changes nothing when it is added, not even a zero's sign.
Value *additive_identity(Builder *builder, ElementType type);

// The shard at the first place of `terms`, and that identity elsewhere.
Value *in_first_term(Partitioner *partitioner, Value *shard, const Cut *terms);
