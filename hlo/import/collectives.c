// StableHLO's collectives, each as exchanges and local work.
#include <inttypes.h>

#include "hlo/combiner.h"
#include "hlo/import/grid.h"
#include "hlo/import/shardings.h"

// What the ids in an op's lists stand for.
typedef enum { IDS_REPLICAS, IDS_PARTITIONS, IDS_REPLICAS_WITH_ALL_PARTITIONS, IDS_DEVICES } IdKind;

// A handler's variant is the kind for an op that has a channel.
static IdKind id_kind(const Call *call) {
  if (get_integer_or(call, "use_global_device_ids", 0)) {
    return IDS_DEVICES;
  }
  return get_integer_or(call, "channel_id", 0) > 0 ? (IdKind)call->variant : IDS_REPLICAS;
}

static int id_count(const Call *call) {
  const Module *module = call->builder->module;
  IdKind kind = id_kind(call);
  if (kind == IDS_DEVICES) {
    return grid_size(call->builder->module);
  }
  return kind == IDS_PARTITIONS ? module->partition_count : module->replica_count;
}

// Returns how many ids there are besides NO_DEVICE.
static int check_ids(const Call *call, const char *name, Integers ids) {
  int limit = id_count(call);
  bool *is_named = ARENA_NEW(call->arena, bool, limit);
  int count = 0;
  FOR_EACH (id, ids) {
    if (id != NO_DEVICE) {
      REQUIRE(call, id >= 0 && id < limit,
              "%s names %" PRId64 ", but the program has %d replicas of %d partitions", name, id,
              call->builder->module->replica_count, call->builder->module->partition_count);
      REQUIRE(call, !is_named[id], "%s names %" PRId64 " twice", name, id);
      is_named[id] = true;
      count++;
    }
  }
  return count;
}

// Groups of replicas stand for such groups in every partition, and likewise those of partitions.
static Groups groups_of_devices(const Call *call, Groups ids) {
  IdKind kind = id_kind(call);
  int partitions = call->builder->module->partition_count;
  int copies = grid_size(call->builder->module) / id_count(call);
  int id_stride = kind == IDS_PARTITIONS || kind == IDS_DEVICES ? 1 : partitions;
  int copy_stride = kind == IDS_PARTITIONS ? partitions : 1;
  VECTOR(int64_t) members = {0};
  for (int first = 0; first < ids.members.count; first += ids.size) {
    for (int place = 0; place < copies * ids.size; place++) {
      int64_t id = ids.members.items[first + place % ids.size];
      VECTOR_PUSH(call->arena, members,
                  id == NO_DEVICE ? NO_DEVICE : id * id_stride + (int64_t)(place / ids.size) * copy_stride);
    }
  }
  return (Groups){{members.items, members.count},
                  kind == IDS_REPLICAS_WITH_ALL_PARTITIONS ? ids.size * copies : ids.size};
}

static void refuse_tokens(const Call *call) {
  FOR_EACH (operand, call->operands) {
    REQUIRE(call, operand->shape.type != TYPE_TOKEN, "a token cannot pass between devices");
  }
}

enum { GROUPS_MAY_LEAVE_OUT = 1, GROUPS_MAY_DIFFER = 2 };

static Groups get_groups(const Call *call, int freedoms) {
  static const char NAME[] = "replica_groups";
  refuse_tokens(call);
  const Attribute *attribute = attribute_find(call->attributes, NAME);
  bool is_table = attribute && attribute->kind == ATTRIBUTE_LITERAL;
  Groups ids = {integers_range(call->arena, 0, id_count(call)), id_count(call)};
  if (attribute && !is_table && grid_size(call->builder->module) > 1) {
    if (attribute->kind != ATTRIBUTE_DICTIONARY || id_count(call) != call->builder->module->partition_count) {
      call_refuse(call, "%s must be a table of integers, or axes of a mesh of the partitions", NAME);
    }
    ids = read_mesh_groups(call, attribute);
  }
  if (is_table && shape_element_count(attribute->literal.shape) > 0) {
    Shape shape = attribute->literal.shape;
    ids = (Groups){get_integers(call, NAME), shape.rank ? (int)shape.sizes[shape.rank - 1] : 1};
  }
  int count = check_ids(call, NAME, ids.members);
  REQUIRE(call, freedoms & GROUPS_MAY_LEAVE_OUT || count == id_count(call),
          "%s must name all %d participants", NAME, id_count(call));
  REQUIRE(call, freedoms & GROUPS_MAY_DIFFER || count == ids.members.count, "its groups must be of one size");
  REQUIRE(call,
          ids.size <= id_count(call) && integers_find(members_at(call->arena, ids, 0).members, NO_DEVICE) < 0,
          "a group is empty, or longer than there are participants");
  return groups_of_devices(call, ids);
}

// ---- Rows

static Integers count_along(const Call *call, int rank, int dimension, int64_t count) {
  return integers_with(call->arena, integers_filled(call->arena, rank, 1), dimension, count);
}

static Value *join_along(const Call *call, Value *rows, int dimension) {
  return join_rows(call->builder, rows,
                   count_along(call, rows->shape.rank - 1, dimension, rows->shape.sizes[0]));
}

static Value *split_along(const Call *call, Value *value, int dimension, int count) {
  REQUIRE(call, value->shape.sizes[dimension] % count == 0, "dimension %d does not divide among %d devices",
          dimension, count);
  return split_into_rows(call->builder, value, count_along(call, value->shape.rank, dimension, count));
}

// Whether the device's group has a member at this position.
static Value *has_member_at(const Call *call, Groups groups, int position) {
  int64_t *table = ARENA_NEW(call->arena, int64_t, grid_size(call->builder->module));
  FOR_EACH (member, groups.members) {
    if (member != NO_DEVICE) {
      table[member] =
          groups.members.items[member_position / groups.size * groups.size + position] != NO_DEVICE;
    }
  }
  return build_convert(
      call->builder,
      device_entry(call->builder, TYPE_S32, (Integers){table, grid_size(call->builder->module)}), TYPE_BOOL);
}

typedef struct {
  Call *call;
  Region *region;
} Combiner;

static Value *combine_rows(void *context, Value *rows, Groups groups) {
  const Combiner *combiner = context;
  Call *call = combiner->call;
  Builder *builder = call->builder;
  bool is_ragged = integers_find(groups.members, NO_DEVICE) >= 0;
  Value *total = element_along(builder, rows, 0, 0);
  for (int row = 1; row < groups.size; row++) {
    check_value_count(call);
    Call step = *call;
    step.operands = VALUES(total, element_along(builder, rows, 0, row));
    Value *next = map_operands(&step, combiner->region);
    Value *counts =
        is_ragged ? build_splat(builder, has_member_at(call, groups, row), shape_sizes(next->shape)) : NULL;
    total = counts ? build_select(builder, counts, next, total) : next;
  }
  return total;
}

// Every device of a group combines the values in the group's order, so all get the same bits.
static Reduction reduction_by(Combiner *combiner, Groups groups) {
  bool exchange_adds =
      combiner_kind(combiner->region) == OP_ADD && integers_find(groups.members, NO_DEVICE) < 0;
  return (Reduction){groups, exchange_adds ? NULL : combine_rows, combiner};
}

// Sums are split into shares later, once small ones have been combined.
static Value *reduce_over_groups(Call *call, Value *value, Groups groups, Region *region) {
  Combiner combiner = {call, region};
  Reduction reduction = reduction_by(&combiner, groups);
  return reduction.combine && is_worth_sharing(value, groups)
             ? reduce_in_shares(call->builder, value, reduction)
             : reduce_at_once(call->builder, value, reduction);
}

// ---- Ops

static Region *get_combiner(Call *call) {
  Region *combiner = import_isolated_region(call, region_at(call, 0));
  REQUIRE(call,
          combiner->parameters.count == 2 && combiner->results.count == 1 &&
              shape_equal(combiner->parameters.items[0]->shape, combiner->results.items[0]->shape) &&
              shape_equal(combiner->parameters.items[1]->shape, combiner->results.items[0]->shape),
          "its region must combine two scalars of one type into a third");
  return combiner;
}

// The combiner's type may be wider than the operand's.
static Value *promote(const Call *call, Value *operand, const Region *combiner) {
  return build_convert(call->builder, operand, combiner->results.items[0]->shape.type);
}

// HLO has one name for the dimensions of all collectives.
static int get_axis(const Call *call, const char *name, const Value *operand) {
  return get_dimension(call, has_attribute(call, "dimension") ? "dimension" : name, operand->shape.rank);
}

static void import_all_gather(Call *call) {
  Groups groups = get_groups(call, 0);
  FOR_EACH (operand, call->operands) {
    int dimension = get_axis(call, "all_gather_dim", operand);
    yield(call, join_along(call, gather_rows(call->builder, operand, groups, groups), dimension));
  }
}

// HLO's other form has an operand for each member of the group.
static void trade_operands(Call *call, Groups groups) {
  REQUIRE(call, call->operands.count == groups.size,
          "it needs split_dimension, or an operand for each device");
  Value *stack = stack_last(call->builder, call->operands);
  int last = stack->shape.rank - 1;
  Value *rows = trade_rows(call->builder, split_along(call, stack, last, groups.size), groups);
  for (int row = 0; row < groups.size; row++) {
    yield(call, element_along(call->builder, element_along(call->builder, rows, 0, row), last, 0));
  }
}

static void import_all_to_all(Call *call) {
  Groups groups = get_groups(call, 0);
  if (!has_attribute(call, "split_dimension") && !has_attribute(call, "dimension")) {
    trade_operands(call, groups);
    return;
  }
  REQUIRE(call, get_integer_or(call, "split_count", groups.size) == groups.size,
          "split_count must be a group's size, %d", groups.size);
  FOR_EACH (operand, call->operands) {
    Value *rows = split_along(call, operand, get_axis(call, "split_dimension", operand), groups.size);
    yield(call, join_along(call, trade_rows(call->builder, rows, groups),
                           get_axis(call, "concat_dimension", operand)));
  }
}

static void import_all_reduce(Call *call) {
  Groups groups = get_groups(call, GROUPS_MAY_DIFFER);
  Region *combiner = get_combiner(call);
  FOR_EACH (operand, call->operands) {
    yield(call, reduce_over_groups(call, promote(call, operand, combiner), groups, combiner));
  }
}

static void import_reduce_scatter(Call *call) {
  Groups groups = get_groups(call, 0);
  Region *combiner = get_combiner(call);
  FOR_EACH (operand, call->operands) {
    int dimension = get_axis(call, "scatter_dimension", operand);
    Value *rows = split_along(call, promote(call, operand, combiner), dimension, groups.size);
    yield(call, reduce_scatter(call->builder, rows, reduction_by(&(Combiner){call, combiner}, groups)));
  }
}

// Removes the operand that has each value's root as a position in its group. NULL if there is none.
static Value *take_roots(Call *call) {
  if (!get_integer_or(call, "has_dynamic_root", 0)) {
    return NULL;
  }
  Value *roots = operand_at(call, call->operands.count - 1);
  call->operands.count--;
  REQUIRE(call, shape_equal(roots->shape, shape_of(TYPE_S32, INTEGERS(call->operands.count))),
          "its last operand must hold an s32 root for each of the others");
  return roots;
}

static void import_collective_broadcast(Call *call) {
  Groups groups = get_groups(call, GROUPS_MAY_LEAVE_OUT | GROUPS_MAY_DIFFER);
  Value *roots = take_roots(call);
  FOR_EACH (operand, call->operands) {
    Value *root = roots ? element_along(call->builder, roots, 0, operand_position) : NULL;
    yield(call, root ? take_along(call->builder, gather_rows(call->builder, operand, groups, groups), 0, root)
                     : value_of_member(call->builder, operand, groups, 0));
  }
}

static void import_collective_reduce(Call *call) {
  Builder *builder = call->builder;
  Groups groups = get_groups(call, GROUPS_MAY_DIFFER);
  Region *combiner = get_combiner(call);
  Value *roots = take_roots(call);
  Value *position = device_position(call->builder, groups);
  FOR_EACH (operand, call->operands) {
    Value *root = roots ? element_along(builder, roots, 0, operand_position)
                        : build_integer(builder, position->shape, 0);
    Value *total = reduce_over_groups(call, promote(call, operand, combiner), groups, combiner);
    Value *is_root =
        build_splat(builder, build_compare(builder, COMPARE_EQ, position, root), shape_sizes(total->shape));
    yield(call, build_select(builder, is_root, total, build_integer(builder, total->shape, 0)));
  }
}

static void import_collective_permute(Call *call) {
  static const char NAME[] = "source_target_pairs";
  refuse_tokens(call);
  Groups pairs = {get_integers(call, NAME), 2};
  REQUIRE(call, pairs.members.count % 2 == 0, "%s must hold pairs", NAME);
  Groups ends[2];
  for (int end = 0; end < COUNT_OF(ends); end++) {
    Groups ids = members_at(call->arena, pairs, end);
    REQUIRE(call, check_ids(call, NAME, ids.members) == ids.members.count, "%s has a negative id", NAME);
    ends[end] = groups_of_devices(call, ids);
  }
  yield(call, element_along(call->builder, gather_rows(call->builder, operand_at(call, 0), ends[0], ends[1]),
                            0, 0));
}

static void import_device_id(Call *call) {
  Value *id = build_with_integer(call->builder, (OpKind)call->variant, device_number(call->builder),
                                 call->builder->module->partition_count);
  yield(call, build_convert(call->builder, id, TYPE_U32));
}

const Handler COLLECTIVE_HANDLERS[] = {
    {"replica_id", import_device_id, 0, 0, OP_DIVIDE},
    {"partition_id", import_device_id, 0, 0, OP_REMAINDER},
    {"all_gather", import_all_gather, ANY_OPERANDS, 0, IDS_REPLICAS_WITH_ALL_PARTITIONS},
    {"all_reduce", import_all_reduce, ANY_OPERANDS, 0, IDS_REPLICAS_WITH_ALL_PARTITIONS},
    {"reduce_scatter", import_reduce_scatter, ANY_OPERANDS, 0, IDS_REPLICAS_WITH_ALL_PARTITIONS},
    {"all_to_all", import_all_to_all, ANY_OPERANDS, 0, IDS_PARTITIONS},
    {"collective_broadcast", import_collective_broadcast, ANY_OPERANDS, 0, IDS_PARTITIONS},
    {"collective_reduce", import_collective_reduce, ANY_OPERANDS, 0, IDS_PARTITIONS},
    {"collective_permute", import_collective_permute, 1, 0, IDS_PARTITIONS},
    {NULL},
};
