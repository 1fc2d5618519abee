// Builds collectives out of exchanges. The devices form a grid of replicas and partitions, in which a
// device's number is replica * partitions + partition. Every device runs the same module.
#pragma once

#include "hlo/builder.h"

// Lists of `size` devices, one after another. No device is in two. A shorter list ends with NO_DEVICE.
typedef struct {
  Integers members;
  int size;
} Groups;

enum { NO_DEVICE = -1 };

static inline int grid_size(const Module *module) {
  return module->replica_count * module->partition_count;
}

Groups members_at(Arena *arena, Groups groups, int position); // Groups of one.

// These are scalars: the device's number, its entry in a table, and its position in its group.
Value *device_number(Builder *builder); // An s32.
Value *device_entry(Builder *builder, ElementType type, Integers table);
Value *device_position(Builder *builder, Groups groups); // An s32.

// Cuts each dimension into that many parts, and stacks the tiles along a new first dimension, in row-major
// order. The second undoes that.
Value *split_into_rows(Builder *builder, Value *value, Integers counts);
Value *join_rows(Builder *builder, Value *rows, Integers counts);

// It adds no exchange op where nothing would pass between devices.
Value *build_exchange(Builder *builder, Value *pieces, Exchange exchange);

// Gives the receivers of each group the values of its senders, along a new first dimension. Other devices get
// zeros, and a row for NO_DEVICE is the receiver's own value.
Value *gather_rows(Builder *builder, Value *value, Groups senders, Groups receivers);

// The device at position p of a group gets row p of each of that group's devices. The groups fill the grid.
Value *trade_rows(Builder *builder, Value *rows, Groups groups);

// Gives each group the value of its member at one position.
Value *value_of_member(Builder *builder, Value *value, Groups groups, int position);

// How groups that fill the grid combine their values.
typedef struct {
  Groups groups;
  // Makes one value of a row from each member. Without it, the exchange adds them.
  Value *(*combine)(void *context, Value *rows, Groups groups);
  void *context;
} Reduction;

// The device at position p of a group gets the combination of its members' rows p.
Value *reduce_scatter(Builder *builder, Value *rows, Reduction reduction);

// Two ways to give every member the combination. The first takes one exchange. The second takes two, and
// moves less.
Value *reduce_at_once(Builder *builder, Value *value, Reduction reduction);
Value *reduce_in_shares(Builder *builder, Value *value, Reduction reduction);
bool is_worth_sharing(const Value *value, Groups groups);

// Whether the op is the one exchange of a sum at once. If so, it gives the groups.
bool is_sum_at_once(const Op *op, Groups *out_groups);
