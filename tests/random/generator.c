#include "compiler/passes/rules.h"
#include "tests/random/shardings.h"
#include "tests/random/steps.h"

enum {
  MOST_UNUSED_OUTPUTS = 10,
  MOST_WORK = 1 << 20,    // The interpreter should take well under a second.
  GRID_ELEMENTS = 400000, // A loop needs about so many to be given all of a large GPU.
};

static void take_one_of(Generator *generator, const Step *const *lists, int list_count) {
  const Step *chosen = NULL;
  int64_t total = 0;
  for (int list = 0; list < list_count; list++) {
    for (const Step *step = lists[list]; step->weight; step++) {
      total += step->weight;
      chosen = draw(generator, 1, total) <= step->weight ? step : chosen;
    }
  }
  if (chosen) {
    chosen->take(generator);
  }
}

void take_steps(Generator *generator, int64_t count) {
  static const Step *const lists[] = {elementwise_steps, movement_steps, indexing_steps,
                                      reduction_steps,   algebra_steps,  control_steps};
  for (int64_t step = 0; step < count && generator->work < MOST_WORK; step++) {
    take_one_of(generator, lists, COUNT_OF(lists));
  }
}

// The sizes lie round those of a warp, a block and a grid.
static void draw_favourites(Generator *generator) {
  Integers sizes = INTEGERS(1, 2, 2, 3, 3, 4, 5, 7, 8, 12, 16, 17, 31, 32, 33, 48, 64, 65, 100, 127, 128, 129,
                            200, 256, 257, 1000, 1024, 1025, 2500, 4099, 20000, 33000);
  generator->element_limit = ONE_OF(generator, 12, 64, 64, 300, 300, 2000, 2000, 9000, 40000, 70000);
  if (chance(generator, 4)) {
    generator->element_limit = GRID_ELEMENTS;
  }
  for (int position = 0; position < FAVOURITE_SIZES; position++) {
    int64_t size = 0;
    while (!size || size > generator->element_limit / (position + 1)) {
      size = draw_from(generator, sizes);
    }
    if (position == 0 && chance(generator, 50)) {
      size = larger(1, generator->element_limit / ONE_OF(generator, 1, 2, 3, 8, 100) - draw(generator, 0, 1));
    }
    size = chance(generator, 1) ? 0 : size;
    generator->sizes[position] =
        generator->recipe->largest_size ? smaller(size, generator->recipe->largest_size) : size;
  }
  generator->types[0] = ONE_OF(generator, TYPE_F32, TYPE_F32, TYPE_S32);
  generator->types[1] =
      ONE_OF(generator, TYPE_F32, TYPE_S32, TYPE_U32, TYPE_F64, TYPE_BF16, TYPE_F16, TYPE_S64);
  generator->types[2] =
      ONE_OF(generator, TYPE_F32, TYPE_F32, TYPE_BOOL, TYPE_S4, TYPE_U4, TYPE_S8, TYPE_U8, TYPE_S16, TYPE_U16,
             TYPE_U64, TYPE_F8E4M3FN, TYPE_F8E5M2, TYPE_BF16, TYPE_C64, TYPE_C128);
}

// The values that nothing uses, and some at random: among those are parameters, constants and repeats.
static void draw_outputs(Generator *generator) {
  for (int64_t count = ONE_OF(generator, 0, 0, 1, 2); count > 0; count--) {
    take_one_of(generator, (const Step *const[]){approximate_steps}, 1);
  }
  for (int count = 0; count < MOST_UNUSED_OUTPUTS; count++) {
    Value *value = take_unused(generator);
    if (value) {
      VECTOR_PUSH(generator->arena, generator->outputs, (Output){value});
    }
  }
  for (int64_t count = draw(generator, !generator->outputs.count, 3); count > 0; count--) {
    int64_t position = draw(generator, 0, generator->pool.count - 1);
    VECTOR_PUSH(generator->arena, generator->outputs, (Output){generator->pool.items[position].value});
  }
}

static void grow_large_loop(Generator *generator) {
  int64_t rows = ONE_OF(generator, 1, 3, 64, 625);
  int64_t columns = generator->recipe->largest_size ? generator->recipe->largest_size : GRID_ELEMENTS / rows;
  keep(generator, new_parameter(generator, shape_of(draw_type(generator), INTEGERS(rows, columns))));
  coupled_loop(generator);
  take_steps(generator, 2);
}

static void grow(Escape *escape, void *context) {
  Generator *generator = context;
  generator->builder->escape = escape;
  draw_favourites(generator);
  any_value(generator, 1);
  if (generator->element_limit == GRID_ELEMENTS) {
    grow_large_loop(generator);
  } else {
    take_steps(generator, ONE_OF(generator, 2, 4, 8, 8, 12, 12, 20, 30));
  }
  draw_outputs(generator);
}

static void add_result(Generator *generator, RandomProgram *program, Output output) {
  build_return(generator->builder, VALUES(output.value));
  VECTOR_PUSH(generator->arena, program->results, (Result){output.value->shape, output.tolerance});
}

static void add_results(Generator *generator, RandomProgram *program) {
  if (generator->only_output.value) {
    add_result(generator, program, generator->only_output);
  }
  for (int position = 0; !generator->recipe->only_result && position < generator->outputs.count; position++) {
    if (!(generator->recipe->dropped_results >> position & 1)) {
      add_result(generator, program, generator->outputs.items[position]);
    }
  }
}

static void mark_uses(const Region *region, bool *is_used) {
  FOR_EACH (op, region->ops) {
    FOR_EACH (operand, op->operands) {
      is_used[operand->id] = true;
    }
    FOR_EACH (inner, op->regions) {
      mark_uses(inner, is_used);
    }
  }
  FOR_EACH (result, region->results) {
    is_used[result->id] = true;
  }
}

static void add_arguments(Generator *generator, RandomProgram *program) {
  Region *main = program->module->main;
  bool *is_used = ARENA_NEW(generator->arena, bool, program->module->value_count);
  mark_uses(main, is_used);
  int donated_percent = (int)ONE_OF(generator, 0, 50, 100);
  Values parameters = {0};
  FOR_EACH (parameter, main->parameters) {
    Random random = {generator->parameter_seeds.items[parameter->position]};
    if (is_used[parameter->id] || !generator->recipe->is_shrunk) {
      bool is_donated = random_chance(&random, donated_percent);
      const void *bytes = random_elements(&random, generator->arena, parameter->shape);
      VECTOR_PUSH(generator->arena, program->arguments, (Argument){parameter->shape, bytes, is_donated});
      VECTOR_PUSH(generator->arena, parameters, parameter);
    }
  }
  main->parameters = parameters;
}

// Left to itself, the compiler would give nearly all these small loops to the smallest teams.
static const char *all_teams_but_one(Generator *generator) {
  static const char *const teams[] = {"thread", "warp", "block", "cluster", "grid"};
  int64_t wanted = draw(generator, 0, COUNT_OF(teams) - 1);
  const char *names = "";
  for (int team = 0; team < COUNT_OF(teams); team++) {
    names = team == wanted ? names : arena_format(generator->arena, "%s%s-teams,", names, teams[team]);
  }
  return names;
}

Status random_program_create(const Recipe *recipe, RandomProgram *out_program) {
  static const char *const disabled_passes[] = {
      "fold",  "simplify",     "merge,hoist", "fold,simplify,merge,hoist",
      "group", "loop-kernels", "loop-kernels"};
  Module *module = module_create();
  *out_program = (RandomProgram){.module = module, .disabled_passes = "", .partition_count = 1};
  Builder builder = {module, module->main};
  Generator generator = {&builder, module->arena, recipe, {recipe->seed}, .repeats = 1};
  TRY(status_context(escape_run(grow, &generator), "the generator built an invalid op"));
  out_program->value_count = generator.value_count;
  add_results(&generator, out_program);
  if (!out_program->results.count) {
    return status_error(STATUS_INVALID_ARGUMENT, "the recipe leaves no result");
  }
  if (recipe->is_shrunk) {
    drop_dead_code(module);
  }
  add_arguments(&generator, out_program);
  if (chance(&generator, 15)) {
    out_program->disabled_passes = disabled_passes[draw(&generator, 0, COUNT_OF(disabled_passes) - 1)];
  } else if (chance(&generator, 60)) {
    out_program->disabled_passes = all_teams_but_one(&generator);
  }
  if (recipe->is_sharded) {
    choose_mesh(out_program, recipe->seed);
  }
  write_stablehlo(&out_program->text, out_program);
  return NULL;
}

void random_program_free(RandomProgram *program) {
  module_destroy(program->module);
  text_free(&program->text);
}
