// Checks that what a saved executable tells its callers agrees with its parameters and results.
#include "hlo/limits.h"
#include "hlo/shape_tree.h"
#include "thunks/saved/checks.h"

static Status check_shape(Shape shape) {
  EXPECT(shape.type != TYPE_TOKEN || shape.rank == 0, "a token has dimensions");
  return shape_check(shape, MAX_PROGRAM_RANK);
}

Status check_shape_tree(const ShapeTree *tree) {
  EXPECT(tree->is_tuple || tree->child_count == 0, "an array has children");
  for (int child = 0; child < tree->child_count; child++) {
    TRY(check_shape_tree(&tree->children[child]));
  }
  return check_shape(tree->leaf);
}

static Status check_sharding(Sharding sharding, Shape shape, int partition_count) {
  EXPECT(sharding.order.count == partition_count && sharding.tiles.count == shape.rank,
         "a sharding does not fit its array or the grid");
  FOR_EACH (partition, sharding.order) {
    EXPECT(partition >= 0 && partition < partition_count &&
               integers_find(sharding.order, partition) == partition_position,
           "a sharding does not name each partition once");
  }
  EXPECT(sharding.terms > 0 && partition_count % sharding.terms == 0,
         "a sharding's terms do not fit the grid");
  int64_t copies = partition_count / sharding.terms;
  FOR_EACH (tiles, sharding.tiles) {
    EXPECT(tiles > 0 && copies % tiles == 0, "a sharding's tiles do not fit the grid");
    copies /= tiles;
  }
  return NULL;
}

// Callers do not see the last few shapes, which are s32 scalars.
static Status check_side(const Executable *executable, const ShapeTree *tree, Shardings shardings,
                         Shapes shapes, int hidden_count) {
  TRY(check_shape_tree(tree));
  Shapes leaves = shape_tree_leaves(executable->arena, tree);
  EXPECT(tree->is_tuple && leaves.count == shapes.count - hidden_count && shardings.count <= leaves.count,
         "the signature has the wrong number of arrays");
  FOR_EACH (shape, shapes) {
    Shape declared = shape_position < leaves.count ? leaves.items[shape_position] : scalar_shape(TYPE_S32);
    EXPECT(shape_equal(shape, declared), "the signature has a wrong shape");
  }
  FOR_EACH (sharding, shardings) {
    if (sharding.order.count > 0) {
      TRY(check_sharding(sharding, leaves.items[sharding_position], executable->module->partition_count));
    }
  }
  return NULL;
}

static Status check_donations(const Executable *executable) {
  int given_count = executable->parameters.count - executable->module->takes_device_number;
  FOR_EACH (donation, executable->module->donations) {
    EXPECT(donation.parameter < given_count, "a donation names a parameter that is not there");
  }
  bool *is_taken = ARENA_NEW(executable->arena, bool, given_count);
  FOR_EACH (result, executable->results) {
    if (result.donor >= 0) {
      EXPECT(result.donor < given_count && !is_taken[result.donor] &&
                 shape_bytes(executable->parameters.items[result.donor]) == shape_bytes(result.shape),
             "a result cannot take over its parameter");
      is_taken[result.donor] = true;
    }
  }
  return NULL;
}

static Status check_dynamic_sizes(const Executable *executable) {
  int visible_count = executable->results.count - executable->module->dynamic_sizes.count;
  bool **is_dynamic = ARENA_NEW(executable->arena, bool *, visible_count);
  FOR_EACH (size, executable->module->dynamic_sizes) {
    int rank = size.result < visible_count ? executable->results.items[size.result].shape.rank : 0;
    EXPECT(size.dimension < rank, "a dynamic size is not a result's");
    if (!is_dynamic[size.result]) {
      is_dynamic[size.result] = ARENA_NEW(executable->arena, bool, rank);
    }
    EXPECT(!is_dynamic[size.result][size.dimension], "a dynamic size is given twice");
    is_dynamic[size.result][size.dimension] = true;
  }
  return NULL;
}

Status check_interface(const Executable *executable) {
  const Module *module = executable->module;
  int device_count = module->replica_count * module->partition_count;
  EXPECT(device_count <= MAX_GRID_SIZE && (device_count > 1 || !module->takes_device_number),
         "the grid has the wrong size");
  Shapes parameters = {executable->parameters.items, executable->parameters.count};
  Shapes results = {0};
  FOR_EACH (result, executable->results) {
    VECTOR_PUSH(executable->arena, results, result.shape);
  }
  TRY(check_side(executable, module->parameter_tree, module->parameter_shardings, parameters,
                 module->takes_device_number));
  TRY(check_side(executable, module->result_tree, module->result_shardings, results,
                 module->dynamic_sizes.count));
  TRY(check_donations(executable));
  return check_dynamic_sizes(executable);
}
