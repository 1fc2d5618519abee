// Annotations on parameters, results and ops, and the two forms of a manual region.
#include "hlo/import/shardings.h"

#include <string.h>

#include "hlo/readers/scanner.h"

static const char SHARDY_NAME[] = "sdy.sharding";
static const char HLO_NAME[] = "mhlo.sharding";

static int partition_count(const Call *call) {
  return call->builder->module->partition_count;
}

Tiling whole_tiling(const Call *call, int rank) {
  int row_count = rank + ROWS_AFTER_DIMENSIONS;
  return (Tiling){rank, partition_count(call), (int64_t *)integers_filled(call->arena, row_count, 1).items,
                  ARENA_NEW(call->arena, int64_t, (int64_t)row_count * partition_count(call))};
}

void cut_row(const Call *call, Tiling *tiling, int row, int64_t count, const int64_t *places) {
  tiling->counts[row] *= count;
  REQUIRE(call, tiling->counts[row] <= tiling->partitions, "a sharding uses a mesh axis twice");
  int64_t *own = (int64_t *)row_places(tiling, row).items;
  for (int partition = 0; partition < tiling->partitions; partition++) {
    own[partition] = own[partition] * count + places[partition];
  }
}

static void cut_like(const Call *call, Tiling *tiling, int row, const Tiling *model, int model_row) {
  cut_row(call, tiling, row, model->counts[model_row], row_places(model, model_row).items);
}

// Gives a tiling of Shardy's the instances of a manual region, which is NULL for none.
static Tiling within(const Call *call, Tiling tiling, const Tiling *region) {
  if (region) {
    cut_like(call, &tiling, manual_row(&tiling), region, manual_row(region));
  }
  return tiling;
}

static Value *build_sharding(const Call *call, Value *value, ShardingRole role, Tiling tiling) {
  int row_count = tiling.rank + ROWS_AFTER_DIMENSIONS;
  Attributes attributes = {.annotation = {role,
                                          {tiling.counts, row_count},
                                          {tiling.places, row_count * tiling.partitions},
                                          {tiling.open_dimensions.items, tiling.open_dimensions.count}}};
  call->importer->has_shardings = true;
  return build_inferred(call->builder, OP_SHARDING, VALUES(value), &attributes, NULL, 0, (Shape){0})
      ->results.items[0];
}

static bool can_be_sharded(const Call *call, const Value *value) {
  return partition_count(call) > 1 && value->shape.type != TYPE_TOKEN &&
         call->importer->first_visible_id == 0 && !real_sizes_of(call->importer, value);
}

// A scalar that is no sum can be held in only one way.
static Value *annotate(const Call *call, Value *value, Tiling tiling) {
  bool says_nothing = value->shape.rank == 0 && tiling.counts[terms_row(&tiling)] == 1;
  return says_nothing ? value : build_sharding(call, value, SHARDING_OF_VALUE, tiling);
}

static Value *constrain(const Call *call, Value *value, const Attribute *sharding) {
  const Tiling *region = call->importer->manual_region;
  if (!can_be_sharded(call, value) || (region && region->counts[manual_row(region)] == region->partitions)) {
    return value;
  }
  return annotate(call, value,
                  within(call, read_shardy_tiling(call, sharding, value->shape.rank, NULL), region));
}

// ---- Attributes

static HloShardings get_hlo_shardings(const Call *call) {
  const char *text = get_string_or(call, HLO_NAME, "");
  return *text ? split_hlo_sharding(call, text) : (HloShardings){0};
}

static Tiling hlo_tiling_at(const Call *call, HloShardings shardings, int leaf, int rank) {
  REQUIRE(call, shardings.count == 1 || leaf < shardings.count, "it has too few shardings");
  return read_hlo_tiling(call, shardings.items[shardings.count == 1 ? 0 : leaf], rank);
}

// Returns whether the attributes of a parameter or a result give one.
static bool find_tiling(const Call *call, AttributeList attributes, int leaf, int rank, Tiling *out_tiling) {
  const Attribute *shardy = attribute_find(attributes, SHARDY_NAME);
  const Attribute *hlo = attribute_find(attributes, HLO_NAME);
  if (shardy) {
    *out_tiling = read_shardy_tiling(call, shardy, rank, NULL);
    return true;
  }
  if (!hlo) {
    return false;
  }
  // A tuple's sharding is split once, and not for each leaf.
  Map *copies = &call->importer->copies;
  if (!map_get_by_pointer(copies, hlo)) {
    Call holder = *call;
    holder.attributes = attributes;
    HloShardings shardings = get_hlo_shardings(&holder);
    map_put_by_pointer(copies, hlo, arena_copy(call->arena, &shardings, sizeof shardings));
  }
  const HloShardings *shardings = map_get_by_pointer(copies, hlo);
  *out_tiling = shardings->count ? hlo_tiling_at(call, *shardings, leaf, rank) : whole_tiling(call, rank);
  return true;
}

Value *annotate_parameter(Call *call, Value *parameter, AttributeList attributes, int leaf) {
  Tiling tiling;
  if (!can_be_sharded(call, parameter) ||
      !find_tiling(call, attributes, leaf, parameter->shape.rank, &tiling)) {
    return parameter;
  }
  tiling.open_dimensions.count = 0;
  return build_sharding(call, parameter, SHARDING_OF_PARAMETER, tiling);
}

Value *annotate_result(Call *call, Value *result, AttributeList attributes, int leaf) {
  int rank = result->shape.rank;
  Tiling tiling;
  if (!can_be_sharded(call, result)) {
    return result;
  }
  if (!find_tiling(call, attributes, leaf, rank, &tiling)) {
    if (!call->importer->has_shardings) {
      return result;
    }
    tiling = read_hlo_tiling(call, "{unknown}", rank);
  }
  return build_sharding(call, result, SHARDING_OF_RESULT, tiling);
}

// XLA's `Sharding` call lists its open dimensions as in "unspecified_dims=[0,1]".
static Integers get_unspecified_dimensions(const Call *call) {
  const Attribute *config = attribute_find(call->attributes, "backend_config");
  const char *text = config && config->kind == ATTRIBUTE_STRING ? config->string : "";
  Scanner scanner = scanner_start(call->builder->escape, call->arena, "backend_config", text, strlen(text));
  return scan_accept(&scanner, "unspecified_dims=") ? scan_integers(&scanner, "[", "]") : (Integers){0};
}

void annotate_results(Call *call) {
  if (partition_count(call) == 1) {
    return;
  }
  AttributeList shardy =
      has_attribute(call, SHARDY_NAME) ? get_shardy_list(call, SHARDY_NAME) : (AttributeList){0};
  HloShardings hlo = get_hlo_shardings(call);
  FOR_EACH (result, call->results) {
    if (result_position < shardy.count) {
      call->results.items[result_position] = constrain(call, result, &shardy.items[result_position]);
    } else if (hlo.count > 0 && can_be_sharded(call, result)) {
      Tiling tiling = hlo_tiling_at(call, hlo, result_position, result->shape.rank);
      Integers open = get_unspecified_dimensions(call);
      for (int position = tiling.open_dimensions.count; position < open.count; position++) {
        VECTOR_PUSH(call->arena, tiling.open_dimensions, open.items[position]);
      }
      call->results.items[result_position] = annotate(call, result, tiling);
    }
  }
}

bool is_logically_one_device(const Call *call) {
  const Importer *importer = call->importer;
  if (partition_count(call) == 1 || importer->manual_region) {
    return false;
  }
  const char *sharding = get_string_or(call, HLO_NAME, NULL);
  return sharding ? !strstr(sharding, "manual")
                  : importer->has_shardings || importer->program->meshes.count > 0;
}

// ---- Shardy's ops

static void import_constraint(Call *call) {
  yield(call, constrain(call, operand_at(call, 0), attribute_find(call->attributes, "sharding")));
}

typedef struct {
  AttributeList axes;
  Tiling instances; // Of rank 0.
} ManualRegion;

static Value *cross(const Call *call, Value *value, const Attribute *sharding, const ManualRegion *region,
                    ShardingRole role) {
  if (value->shape.type == TYPE_TOKEN) {
    return value;
  }
  Tiling tiling = read_shardy_tiling(call, sharding, value->shape.rank, &region->axes);
  return build_sharding(call, value, role, within(call, tiling, &region->instances));
}

static void import_manual_computation(Call *call) {
  if (partition_count(call) == 1) {
    import_as(call, "call");
    return;
  }
  AttributeList inputs = get_shardy_list(call, "in_shardings");
  AttributeList outputs = get_shardy_list(call, "out_shardings");
  REQUIRE(call, inputs.count == call->operands.count, "it needs a sharding for each operand");
  const Tiling *outer = call->importer->manual_region;
  Call manual = *call;
  manual.attributes = get_items(call, "manual_axes");
  ManualRegion region = {get_items(&manual, "names"), within(call, whole_tiling(call, 0), outer)};
  if (inputs.count + outputs.count > 0) {
    cut_by_named_axes(call, inputs.count ? inputs.items : outputs.items, region.axes, &region.instances,
                      manual_row(&region.instances));
  }
  Values arguments = {0};
  FOR_EACH (operand, call->operands) {
    const Attribute *sharding = &inputs.items[operand_position];
    VECTOR_PUSH(call->arena, arguments,
                cross(call, constrain(call, operand, sharding), sharding, &region, SHARDING_ENTERS_MANUAL));
  }
  call->importer->manual_region = &region.instances;
  Values results = inline_region(call->importer, region_at(call, 0), arguments);
  call->importer->manual_region = outer;
  REQUIRE(call, outputs.count == results.count, "it needs a sharding for each result");
  FOR_EACH (result, results) {
    const Attribute *sharding = &outputs.items[result_position];
    yield(call, constrain(call, cross(call, result, sharding, &region, SHARDING_LEAVES_MANUAL), sharding));
  }
}

// ---- XLA's calls

// What the `Sharding` call before it says of an operand.
static Tiling tiling_of(const Call *call, const Value *operand) {
  Tiling tiling = whole_tiling(call, operand->shape.rank);
  if (operand->op && operand->op->kind == OP_SHARDING) {
    tiling.counts = (int64_t *)operand->op->attributes.annotation.counts.items;
    tiling.places = (int64_t *)operand->op->attributes.annotation.places.items;
  }
  return tiling;
}

// The major part of the outer sharding that the change of shape accounts for is manual.
static Tiling manual_part(const Call *call, const Tiling *outer, const Tiling *inner, Shape whole,
                          Shape tile) {
  Tiling tiling = within(call, whole_tiling(call, whole.rank), inner);
  int64_t *places = ARENA_NEW(call->arena, int64_t, tiling.partitions);
  for (int dimension = 0; dimension < whole.rank; dimension++) {
    int64_t count = tile.sizes[dimension] ? whole.sizes[dimension] / tile.sizes[dimension] : 1;
    REQUIRE(call, count > 0 && outer->counts[dimension] % count == 0, "its shapes do not fit its shardings");
    Integers fine = row_places(outer, dimension);
    FOR_EACH (place, fine) {
      places[place_position] = place / (outer->counts[dimension] / count);
    }
    cut_row(call, &tiling, dimension, count, places);
  }
  return tiling;
}

static void import_change_of_shape(Call *call) {
  if (call->operands.count != 1 || !can_be_sharded(call, operand_at(call, 0))) {
    import_identity(call);
    return;
  }
  Value *operand = operand_at(call, 0);
  Shape result = static_result(call, 0);
  REQUIRE(call, result.rank == operand->shape.rank, "its result must have its operand's rank");
  Tiling before = tiling_of(call, operand);
  Tiling after = read_hlo_tiling(call, get_string(call, HLO_NAME), result.rank);
  Tiling tiling = call->variant == SHARDING_ENTERS_MANUAL
                      ? manual_part(call, &before, &after, operand->shape, result)
                      : manual_part(call, &after, &before, result, operand->shape);
  yield(call, build_sharding(call, operand, (ShardingRole)call->variant, tiling));
}

// Shardy's manual regions as they stand in HLO text.
static void import_exported_region(Call *call) {
  if (partition_count(call) > 1) {
    call_refuse(call, "on several partitions, Shardy's manual regions are read from StableHLO only");
  }
  import_identity(call);
}

enum { ANY_VALUES = TAKES_TUPLES | BOUNDED_ITSELF };

const Handler SHARDING_HANDLERS[] = {
    {"sdy.sharding_constraint", import_constraint, 1, BOUNDED_ITSELF},
    {"sdy.reshard", import_constraint, 1, BOUNDED_ITSELF},
    {"sdy.manual_computation", import_manual_computation, ANY_OPERANDS},
    {"@SPMDFullToShardShape", import_change_of_shape, ANY_OPERANDS, ANY_VALUES, SHARDING_ENTERS_MANUAL},
    {"@SPMDShardToFullShape", import_change_of_shape, ANY_OPERANDS, ANY_VALUES, SHARDING_LEAVES_MANUAL},
    {"@xla.sdy.GlobalToLocalShape", import_exported_region, ANY_OPERANDS, ANY_VALUES},
    {"@xla.sdy.LocalToGlobalShape", import_exported_region, ANY_OPERANDS, ANY_VALUES},
    {NULL},
};
