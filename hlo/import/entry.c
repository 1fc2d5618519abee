// The entry function: its signature, its parameters and results, and donation.
#include <inttypes.h>
#include <string.h>

#include "base/escaping.h"
#include "hlo/import/grid.h"
#include "hlo/import/shardings.h"
#include "hlo/verifier.h"

enum { LONGEST_PROGRAM_NAME = 400 };

static AttributeList dictionary_at(AttributeList dictionaries, int position) {
  bool exists = position < dictionaries.count && dictionaries.items[position].kind == ATTRIBUTE_DICTIONARY;
  return exists ? dictionaries.items[position].items : (AttributeList){0};
}

static const Attribute *parameter_attribute(const GenericFunction *function, int parameter, const char *name,
                                            AttributeKind kind) {
  const Attribute *attribute = attribute_find(dictionary_at(function->parameter_attributes, parameter), name);
  return attribute && attribute->kind == kind ? attribute : NULL;
}

static bool has_platform_index(const GenericProgram *program, const GenericFunction *function) {
  const Attribute *constant = parameter_attribute(function, 0, "jax.global_constant", ATTRIBUTE_STRING);
  return function->body->parameters.count > 0 &&
         (program->platforms.count > 1 || (constant && strcmp(constant->string, "_platform_index") == 0));
}

// An export's callers know nothing of its tokens.
static bool is_hidden_token(const GenericProgram *program, const GenericType *type) {
  return program->is_export && !type->is_tuple && type->shape.type == TYPE_TOKEN;
}

static Status visible_types(const GenericProgram *program, GenericValues values, int first,
                            const GenericType **out_tuple) {
  LeafTypes types = {0};
  for (int position = first; position < values.count; position++) {
    if (!is_hidden_token(program, values.items[position]->type)) {
      VECTOR_PUSH(program->arena, types, values.items[position]->type);
    }
  }
  return generic_tuple_type(program->arena, types.items, types.count, out_tuple);
}

Status find_entry(const GenericProgram *program, Entry *out_entry) {
  const GenericFunction *entry = NULL;
  FOR_EACH (function, program->functions) {
    if (strcmp(function->name, "main") == 0 || (!entry && !function->is_private)) {
      entry = function;
    }
  }
  if (!entry) {
    return status_error(STATUS_INVALID_ARGUMENT, "there is no function @main, nor any public one");
  }
  out_entry->function = entry;
  TRY(visible_types(program, entry->body->results, 0, &out_entry->results));
  if (program->is_export) {
    return generic_tuple_type(program->arena, program->arguments.items, program->arguments.count,
                              &out_entry->parameters);
  }
  return visible_types(program, entry->body->parameters, has_platform_index(program, entry),
                       &out_entry->parameters);
}

// With `leaves`, it takes their shapes, and moves the pointer past them.
static ShapeTree make_tree(Arena *arena, const GenericType *type, Value *const **leaves) {
  if (!type->is_tuple) {
    Shape shape = leaves ? (*(*leaves)++)->shape : type->shape;
    return (ShapeTree){.leaf = shape_make(arena, shape.type, shape.rank, shape.sizes)};
  }
  ShapeTree *children = ARENA_NEW(arena, ShapeTree, type->child_count);
  for (int child = 0; child < type->child_count; child++) {
    children[child] = make_tree(arena, type->children[child], leaves);
  }
  return (ShapeTree){.is_tuple = true, .child_count = type->child_count, .children = children};
}

const ShapeTree *declared_tree(Arena *arena, const GenericType *type) {
  ShapeTree tree = make_tree(arena, type, NULL);
  return arena_copy(arena, &tree, sizeof tree);
}

const ShapeTree *tree_of_leaves(Arena *arena, const GenericType *type, Values leaves) {
  Value *const *next = leaves.items;
  ShapeTree tree = make_tree(arena, type, &next);
  return arena_copy(arena, &tree, sizeof tree);
}

const ShapeTree *flat_tree(Arena *arena, Values leaves) {
  ShapeTree *children = ARENA_NEW(arena, ShapeTree, leaves.count);
  for (int child = 0; child < leaves.count; child++) {
    children[child].leaf = leaves.items[child]->shape;
  }
  ShapeTree tree = {.is_tuple = true, .child_count = leaves.count, .children = children};
  return arena_copy(arena, &tree, sizeof tree);
}

static Shape parameter_shape(const Call *call, const GenericType *type, int position) {
  const ImportOptions *options = call->importer->options;
  Shape declared = type->shape;
  if (integers_find(shape_sizes(declared), DYNAMIC_SIZE) < 0) {
    return declared;
  }
  REQUIRE(call, position < options->argument_count, "parameter %d is %s, so it needs an argument's shape",
          position, shape_string(call->arena, declared));
  Shape shape = options->arguments[position];
  REQUIRE(call, shape_fits(shape, declared), "argument %d is %s, but the program takes %s", position,
          shape_string(call->arena, shape), shape_string(call->arena, declared));
  importer_try(call->importer, shape_check(shape, MAX_PROGRAM_RANK));
  return shape;
}

// The argument for a bounded parameter comes at its real size.
static Value *pad_to_bounds(const Call *call, Value *parameter, const GenericType *type) {
  Shape shape = parameter->shape;
  int64_t missing[MAX_PROGRAM_RANK] = {0};
  Value *sizes[MAX_PROGRAM_RANK] = {0};
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    int64_t bound = type->bounds[dimension];
    if (bound != DYNAMIC_SIZE) {
      REQUIRE(call, shape.sizes[dimension] <= bound,
              "dimension %d of argument %d is above its bound of %" PRId64, dimension, parameter->position,
              bound);
      missing[dimension] = bound - shape.sizes[dimension];
      sizes[dimension] = real_size(call->importer, parameter, dimension);
    }
  }
  Value *zero = build_integer(call->builder, scalar_shape(shape.type), 0);
  Value *padded = build_pad(call->builder, parameter, zero, (Integers){0}, (Integers){missing, shape.rank},
                            (Integers){0});
  return with_real_sizes(call->importer, padded, sizes);
}

static Values add_parameters(const Call *call, const GenericType *tuple) {
  LeafTypes types = {0};
  append_leaf_types(call->arena, tuple, &types);
  Values parameters = {0};
  FOR_EACH (type, types) {
    Value *parameter = build_parameter(call->builder, parameter_shape(call, type, parameters.count));
    VECTOR_PUSH(call->arena, parameters, type->bounds ? pad_to_bounds(call, parameter, type) : parameter);
  }
  return parameters;
}

// The custom calls of both these platforms run everywhere.
static int choose_platform(const Importer *importer) {
  const char *const wanted[] = {importer->options->platform, "cuda", "cpu"};
  for (int choice = 0; choice < COUNT_OF(wanted); choice++) {
    for (int index = 0; wanted[choice] && index < importer->program->platforms.count; index++) {
      if (strcmp(importer->program->platforms.items[index], wanted[choice]) == 0) {
        return index;
      }
    }
  }
  return 0;
}

// For a parameter of the entry function that is an array, and so is `leaf` of the module's.
static void add_donation(Importer *importer, const Entry *entry, int position, int leaf) {
  const GenericFunction *function = entry->function;
  const Attribute *alias = parameter_attribute(function, position, "tf.aliasing_output", ATTRIBUTE_INTEGER);
  const Attribute *donor = parameter_attribute(function, position, "jax.buffer_donor", ATTRIBUTE_INTEGER);
  if (!alias && !(donor && donor->integer)) {
    return;
  }
  // Hidden tokens come first.
  int hidden = function->body->results.count - entry->results->child_count;
  int result = -1;
  if (alias && alias->integer >= hidden && alias->integer < function->body->results.count) {
    result = entry->results->first_leaves[alias->integer - hidden];
  }
  Module *module = importer->builder.module;
  VECTOR_PUSH(module->arena, module->donations, (Donation){leaf, result});
}

// Matches the entry function's parameters with what the callers pass.
static Values entry_arguments(Call *call, const Entry *entry, Values parameters) {
  Importer *importer = call->importer;
  const GenericProgram *program = importer->program;
  GenericValues declared = entry->function->body->parameters;
  Values arguments = {0};
  int visible = 0;
  for (int position = 0; position < declared.count; position++) {
    const GenericType *type = declared.items[position]->type;
    if ((position == 0 && importer->has_platform_index) || is_hidden_token(program, type)) {
      Value *constant =
          build_integer(call->builder, scalar_shape(type->shape.type), choose_platform(importer));
      VECTOR_PUSH(call->arena, arguments, constant);
      continue;
    }
    int64_t child = visible++;
    if (program->is_export) {
      child = child < program->kept_arguments.count ? program->kept_arguments.items[child] : -1;
      REQUIRE(call, child >= 0 && child < entry->parameters->child_count,
              "parameter %d is none of the export's arguments", position);
    }
    int first = entry->parameters->first_leaves[child];
    for (int leaf = first; leaf < first + entry->parameters->children[child]->leaf_count; leaf++) {
      AttributeList attributes = dictionary_at(entry->function->parameter_attributes, position);
      VECTOR_PUSH(call->arena, arguments,
                  annotate_parameter(call, parameters.items[leaf], attributes, leaf - first));
      add_donation(importer, entry, position, leaf);
    }
  }
  return arguments;
}

// A donation is a permission, so one that names an unfit result only leaves the choice open.
static void settle_donations(const Call *call, int result_count) {
  Module *module = call->builder->module;
  Values parameters = module->main->parameters;
  FOR_EACH (donation, call->importer->program->donations) {
    REQUIRE(call, donation.parameter >= 0 && donation.parameter < parameters.count,
            "it has no parameter %d to donate", donation.parameter);
    VECTOR_PUSH(module->arena, module->donations, donation);
  }
  bool *is_donated = ARENA_NEW(call->arena, bool, parameters.count);
  bool *is_taken = ARENA_NEW(call->arena, bool, result_count);
  int count = 0;
  FOR_EACH (donation, module->donations) {
    int result = donation.result;
    if (is_donated[donation.parameter]) {
      continue;
    }
    is_donated[donation.parameter] = true;
    if (result >= 0 && result < result_count && !is_taken[result] &&
        shape_bytes(module->main->results.items[result]->shape) ==
            shape_bytes(parameters.items[donation.parameter]->shape)) {
      is_taken[result] = true;
    } else {
      donation.result = -1;
    }
    module->donations.items[count++] = donation;
  }
  module->donations.count = count;
}

// Appends the result's real sizes to `sizes`, if it has any.
static void return_result(const Call *call, Value *result, Values *sizes) {
  Module *module = call->builder->module;
  Value *const *real_sizes = real_sizes_of(call->importer, result);
  for (int dimension = 0; real_sizes && dimension < result->shape.rank; dimension++) {
    if (real_sizes[dimension]) {
      VECTOR_PUSH(module->arena, module->dynamic_sizes,
                  (DynamicSize){module->main->results.count, dimension});
      VECTOR_PUSH(call->arena, *sizes, real_sizes[dimension]);
    }
  }
  if (real_sizes) {
    result =
        build_reshape(call->builder, compact_elements(call->importer, result), shape_sizes(result->shape));
  }
  build_return(call->builder, VALUES(result));
}

static void return_results(Call *call, const Entry *entry, Values results) {
  Importer *importer = call->importer;
  Module *module = call->builder->module;
  if (importer->checks.count > 0) {
    build_return(call->builder, importer->checks);
    module->result_tree = flat_tree(module->arena, importer->checks);
    return;
  }
  Values sizes = {0};
  int leaf = 0;
  FOR_EACH (declared, entry->function->body->results) {
    Values leaves = values_part(results, leaf, declared->type->leaf_count);
    leaf += leaves.count;
    for (int position = 0; position < leaves.count && !is_hidden_token(importer->program, declared->type);
         position++) {
      AttributeList attributes = dictionary_at(entry->function->result_attributes, declared_position);
      return_result(call, annotate_result(call, leaves.items[position], attributes, position), &sizes);
    }
  }
  module->result_tree = tree_of_leaves(module->arena, entry->results, module->main->results);
  build_return(call->builder, sizes);
}

typedef struct {
  Importer importer;
  const Entry *entry;
} Job;

static void import_entry(Escape *escape, void *context) {
  Job *job = context;
  Importer *importer = &job->importer;
  const GenericFunction *main = job->entry->function;
  Module *module = importer->builder.module;
  importer->builder.escape = escape;
  Call call = {importer, &importer->builder, importer->arena, .name = main->name};
  FOR_EACH (function, importer->program->functions) {
    importer->builder.location = function->location;
    size_t length = strlen(function->name);
    REQUIRE(&call, !map_get(&importer->functions, function->name, length),
            "the function @%s is defined twice", function->name);
    map_put(&importer->functions, function->name, length, function);
  }
  importer->builder.location = (Location){main->location.line, main->location.column, NULL};
  check_extent(importer, main->body);
  importer->has_platform_index = has_platform_index(importer->program, main);
  set_declared_grid(&call);
  Values parameters = add_parameters(&call, job->entry->parameters);
  Values arguments = entry_arguments(&call, job->entry, parameters);
  module->parameter_tree = tree_of_leaves(module->arena, job->entry->parameters, module->main->parameters);
  return_results(&call, job->entry, inline_region(importer, main->body, arguments));
  settle_donations(&call, module->main->results.count - module->dynamic_sizes.count);
}

Status import_program(const GenericProgram *program, const Entry *entry, const ImportOptions *options,
                      Module *module) {
  module->name =
      plain_text(module->arena, program->name ? program->name : entry->function->name, LONGEST_PROGRAM_NAME);
  module->file_name = arena_format(module->arena, "%s", program->file_name);
  Arena *arena = arena_create();
  Map empty = {.arena = arena};
  Job job = {{.program = program,
              .options = options,
              .builder = {module, module->main},
              .arena = arena,
              .bindings = ARENA_NEW(arena, Values, program->value_count),
              .functions = empty,
              .handlers = empty,
              .copies = empty,
              .known = empty,

              .real_sizes = empty},
             entry};
  Status status = escape_run(import_entry, &job);
  status = status_at(status, module->file_name, job.importer.builder.location);
  arena_destroy(arena);
  return status ? status : verify_module(module);
}
