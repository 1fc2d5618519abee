// Walks the program, keeps the forms of its values, and gives main its new signature.
#include "compiler/sharding/partitioner.h"

#include "hlo/verifier.h"

// Such a value is made afresh in each layout that is asked for, which costs less than moving it. Each
// broadcast in a chain of them at least doubles the size, which bounds the recursion.
static bool is_made_on_demand(const Value *value) {
  const Op *op = value->op;
  return op && (is_made_from_nothing(op) || is_growing_broadcast(op));
}

static void add_form(Partitioner *partitioner, const Value *value, Form form) {
  VECTOR_PUSH(partitioner->arena, partitioner->forms[value->id], form);
}

Layout own_layout(const Partitioner *partitioner, const Value *value) {
  return is_made_on_demand(value) ? partitioner->layouts[value->id]
                                  : partitioner->forms[value->id].items[0].layout;
}

static const Form *find_form(const Partitioner *partitioner, const Value *value, Layout layout) {
  Forms forms = partitioner->forms[value->id];
  for (int position = 0; position < forms.count; position++) {
    if (layouts_match(forms.items[position].layout, layout)) {
      return &forms.items[position];
    }
  }
  return NULL;
}

static Form nearest_form(Partitioner *partitioner, const Value *value, Layout layout, double *out_cost) {
  Form nearest = {0};
  FOR_EACH (form, partitioner->forms[value->id]) {
    double cost = resharding_cost(&partitioner->cuts, value->shape, form.layout, layout);
    if (!nearest.shard || cost < *out_cost) {
      nearest = form;
      *out_cost = cost;
    }
  }
  return nearest;
}

double cost_of_having(Partitioner *partitioner, const Value *value, Layout layout) {
  double cost = 0;
  if (!is_made_on_demand(value)) {
    nearest_form(partitioner, value, layout, &cost);
  }
  return cost;
}

static Form make_on_demand(Partitioner *partitioner, const Value *value, Layout layout) {
  Cuts *cuts = &partitioner->cuts;
  Choice choice = {value->op,  correspondence_of(cuts, value->op), NULL, layout.manual, cuts->whole,
                   cuts->whole};
  choice.factor_cuts =
      cuts_of_factors(cuts, &choice.rule, choice.rule.sides.items[choice.rule.operand_count], layout);
  Location user = partitioner->builder.location;
  partitioner->builder.location = value->op->location;
  Form form;
  build_shard_op(partitioner, &choice, &form);
  partitioner->builder.location = user;
  return form;
}

// The ops go to the value's own region: there they run once for a whole loop, and on every device even if
// only some take a branch.
Value *shard_of(Partitioner *partitioner, Value *value, Layout layout) {
  const Form *found = find_form(partitioner, value, layout);
  if (found) {
    return found->shard;
  }
  Region *current = partitioner->builder.region;
  partitioner->builder.region = map_get_by_pointer(&partitioner->regions, value->region);
  Form form;
  if (is_made_on_demand(value)) {
    form = make_on_demand(partitioner, value, layout);
    add_form(partitioner, value, form);
  } else {
    form = nearest_form(partitioner, value, layout, &(double){0});
  }
  while (!layouts_match(form.layout, layout)) {
    form = reshard_towards(partitioner, value->shape, form, layout);
    add_form(partitioner, value, form);
  }
  partitioner->builder.region = current;
  return form.shard;
}

// ---- Ops

static void note_gather(Partitioner *partitioner, const Op *op, int position, int dimension) {
  Status note =
      status_error(STATUS_UNSUPPORTED, "%s gathers operand %d, %s: it has no rule for a cut of dimension %d",
                   op_name(op->kind), position,
                   shape_string(partitioner->arena, operand_at(op, position)->shape), dimension);
  note = status_at(note, partitioner->builder.module->file_name, op->location);
  text_append(&partitioner->notes, "%s\n", status_message(note));
  status_free(note);
}

static void note_gathers(Partitioner *partitioner, const Choice *choice) {
  Cuts *cuts = &partitioner->cuts;
  FOR_EACH (operand, choice->op->operands) {
    Side side = choice->rule.sides.items[operand_position];
    Layout own = own_layout(partitioner, operand);
    Layout kept = layout_of_side(cuts, &choice->rule, side, cuts_of_factors(cuts, &choice->rule, side, own));
    for (int dimension = 0; dimension < own.rank; dimension++) {
      if (kept.dimensions[dimension]->count < own.dimensions[dimension]->count &&
          !is_made_on_demand(operand)) {
        note_gather(partitioner, choice->op, operand_position, dimension);
      }
    }
  }
}

static void partition_by_rule(Partitioner *partitioner, const Op *op) {
  Choice choice = choose_cuts(partitioner, op);
  if (op->kind != OP_SHARDING) {
    note_gathers(partitioner, &choice);
  }
  Form *forms = ARENA_NEW(partitioner->arena, Form, op->results.count);
  build_shard_op(partitioner, &choice, forms);
  FOR_EACH (result, op->results) {
    add_form(partitioner, result, forms[result_position]);
  }
}

// The shards of `values`, each in the layout that propagation gave its counterpart.
static Values shards_like(Partitioner *partitioner, Values values, Values counterparts) {
  Values shards = {0};
  FOR_EACH (value, values) {
    VECTOR_PUSH(partitioner->arena, shards,
                shard_of(partitioner, value, partitioner->layouts[counterparts.items[value_position]->id]));
  }
  return shards;
}

// The reverse: these shards are in the layouts that propagation gave the values.
static void add_forms(Partitioner *partitioner, Values values, Values shards) {
  FOR_EACH (value, values) {
    add_form(partitioner, value, (Form){shards.items[value_position], partitioner->layouts[value->id]});
  }
}

static Value *whole_scalar(Partitioner *partitioner, Value *scalar) {
  return shard_of(partitioner, scalar, whole_layout(&partitioner->cuts, 0));
}

static void partition_op(Partitioner *partitioner, const Op *op);

// The builder adds to the new region from then on.
static void partition_ops(Partitioner *partitioner, const Region *old, Region *new) {
  map_put_by_pointer(&partitioner->regions, old, new);
  partitioner->builder.region = new;
  FOR_EACH (parameter, old->parameters) {
    build_parameter(&partitioner->builder,
                    shard_shape(partitioner->arena, parameter->shape, partitioner->layouts[parameter->id]));
  }
  add_forms(partitioner, old->parameters, new->parameters);
  FOR_EACH (op, old->ops) {
    partition_op(partitioner, op);
  }
}

// Loops, branches and barriers pass their values on in the layouts of their results.
static void partition_control(Partitioner *partitioner, const Op *op) {
  Builder *builder = &partitioner->builder;
  Region *outer = builder->region;
  Value *index = op->kind == OP_CASE ? whole_scalar(partitioner, operand_at(op, 0)) : NULL;
  Values operands = index ? (Values){&index, 1} : shards_like(partitioner, op->operands, op->results);
  Region **regions = ARENA_NEW(partitioner->arena, Region *, op->regions.count);
  FOR_EACH (region, op->regions) {
    regions[region_position] = region_create(builder->module);
    partition_ops(partitioner, region, regions[region_position]);
    builder->location = op->location;
    if (op->kind == OP_WHILE && region_position == 0) {
      build_return(builder, VALUES(whole_scalar(partitioner, region->results.items[0])));
    } else {
      build_return(builder, shards_like(partitioner, region->results, op->results));
    }
  }
  builder->region = outer;
  Op *shard_op = build_inferred(builder, op->kind, operands, NULL, regions, op->regions.count, (Shape){0});
  add_forms(partitioner, op->results, shard_op->results);
}

// Its result keeps the operand's other forms, so that nothing moves there and back again.
static void partition_annotation(Partitioner *partitioner, const Op *op) {
  add_forms(partitioner, op->results, shards_like(partitioner, op->operands, op->results));
  FOR_EACH (form, partitioner->forms[operand_at(op, 0)->id]) {
    if (form.layout.terms->count == 1 && !find_form(partitioner, op->results.items[0], form.layout)) {
      form.layout.manual = partitioner->layouts[op->results.items[0]->id].manual;
      add_form(partitioner, op->results.items[0], form);
    }
  }
}

static void partition_op(Partitioner *partitioner, const Op *op) {
  partitioner->builder.location = op->location;
  if (op->kind == OP_WHILE || op->kind == OP_CASE || op->kind == OP_BARRIER) {
    partition_control(partitioner, op);
  } else if (op->kind == OP_SHARDING && !is_manual_edge(op)) {
    partition_annotation(partitioner, op);
  } else if (op->results.count != 1 || !is_made_on_demand(op->results.items[0])) {
    partition_by_rule(partitioner, op);
  }
}

// ---- The signature

// With main's parameters and results, the instances of a manual region are just copies.
static Sharding published_sharding(Partitioner *partitioner, Layout layout) {
  Arena *arena = partitioner->builder.module->arena;
  layout.manual = partitioner->cuts.whole;
  if (layout_product(&partitioner->cuts, layout)->count == 1) {
    return (Sharding){0};
  }
  int64_t *tiles = ARENA_NEW(arena, int64_t, layout.rank);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    tiles[dimension] = layout.dimensions[dimension]->count;
  }
  Integers first_replica =
      list_part(groups_of_terms(partitioner, layout).members, 0, partitioner->cuts.partitions);
  return (Sharding){{tiles, layout.rank}, layout.terms->count, integers_copy(arena, first_replica)};
}

// The same tree with the shapes of these leaves. It moves the pointer past them.
static ShapeTree with_leaves(Arena *arena, ShapeTree tree, Value *const **leaves) {
  if (!tree.is_tuple) {
    return (ShapeTree){.leaf = (*(*leaves)++)->shape};
  }
  ShapeTree *children = ARENA_NEW(arena, ShapeTree, tree.child_count);
  for (int child = 0; child < tree.child_count; child++) {
    children[child] = with_leaves(arena, tree.children[child], leaves);
  }
  tree.children = children;
  return tree;
}

// Gives the tree the shapes of the shards, and lists the shardings of the leaves that it has.
static void publish(Partitioner *partitioner, Values shards, const Layout *layouts, const ShapeTree **tree,
                    Shardings *shardings) {
  Arena *arena = partitioner->builder.module->arena;
  Value *const *next = shards.items;
  ShapeTree published = with_leaves(arena, **tree, &next);
  *tree = arena_copy(arena, &published, sizeof published);
  while (shardings->count < next - shards.items) {
    VECTOR_PUSH(arena, *shardings, published_sharding(partitioner, layouts[shardings->count]));
  }
}

// A result that is cut otherwise than a donated parameter may no longer fit in it.
static void recheck_donations(Module *module) {
  FOR_EACH (donation, module->donations) {
    if (donation.result >= 0 && shape_bytes(module->main->results.items[donation.result]->shape) !=
                                    shape_bytes(module->main->parameters.items[donation.parameter]->shape)) {
      module->donations.items[donation_position].result = -1;
    }
  }
}

void partition_main(Partitioner *partitioner) {
  Module *module = partitioner->builder.module;
  const Region *old = module->main;
  partitioner->forms = ARENA_NEW(partitioner->arena, Forms, module->value_count);
  module->main = region_create(module);
  partition_ops(partitioner, old, module->main);
  Layout *parameters = ARENA_NEW(partitioner->arena, Layout, old->parameters.count);
  FOR_EACH (parameter, old->parameters) {
    parameters[parameter_position] = partitioner->layouts[parameter->id];
  }
  Layout *results = ARENA_NEW(partitioner->arena, Layout, old->results.count);
  FOR_EACH (result, old->results) {
    results[result_position] = has_sharding_role(result->op, SHARDING_OF_RESULT)
                                   ? partitioner->layouts[result->id]
                                   : whole_layout(&partitioner->cuts, result->shape.rank);
    build_return(&partitioner->builder, VALUES(shard_of(partitioner, result, results[result_position])));
  }
  publish(partitioner, module->main->parameters, parameters, &module->parameter_tree,
          &module->parameter_shardings);
  publish(partitioner, module->main->results, results, &module->result_tree, &module->result_shardings);
  recheck_donations(module);
}
