#include "compiler/compiler.h"

#include "base/memory.h"
#include "compiler/assembly.h"
#include "compiler/passes/nan_checks.h"
#include "compiler/passes/passes.h"
#include "compiler/plan/copies.h"
#include "compiler/plan/grouping.h"
#include "compiler/plan/liveness.h"
#include "compiler/plan/loops.h"
#include "compiler/plan/lowering.h"
#include "compiler/plan/printing.h"
#include "hlo/printer.h"

static void explain_executable(Text *text, const Executable *executable) {
  text_append(text, "== Buffers and thunks\n");
  executable_print(text, executable);
  FOR_EACH (kernel, executable->kernels) {
    text_append(text, "\n== Kernel %d\n%s", kernel_position, kernel.source);
  }
}

static LoopRules loop_rules_for(Arena *arena, const CompileOptions *options) {
  LoopRules rules = {pass_is_enabled(options, "loop-kernels"), .large_loops.arena = arena};
  for (TeamKind team = 0; team < TEAM_KIND_COUNT; team++) {
    bool is_avoided = !pass_is_enabled(options, arena_format(arena, "%s-teams", team_name(team)));
    rules.avoided_teams |= (unsigned)is_avoided << team;
  }
  return rules;
}

static Plan *plan_with_loops_placed(Executable *executable, LoopRules *rules) {
  while (true) {
    Plan *plan = plan_create(executable->module, &executable->target, rules);
    lower_module(plan);
    analyse_liveness(plan);
    remove_copies(plan);
    if (place_loops(plan)) {
      return plan;
    }
    plan_destroy(plan);
  }
}

static void plan_and_assemble(Executable *executable, const CompileOptions *options) {
  LoopRules rules = loop_rules_for(executable->arena, options);
  Plan *plan = plan_with_loops_placed(executable, &rules);
  form_launches(plan, pass_is_enabled(options, "group"));
  if (options->explanation) {
    plan_print(options->explanation, plan);
  }
  assemble_plan(executable, plan);
  plan_destroy(plan);
}

typedef struct {
  Module *module;
  const Target *target;
  const CompileOptions *options;
  Executable **out_executable;
} Compiling;

static Status compile(void *context) {
  const Compiling *compiling = context;
  Module *module = compiling->module;
  const Target *target = compiling->target;
  const CompileOptions *options = compiling->options;
  if (options->explanation && module->sharding_notes) {
    text_append(options->explanation, "== Sharding\n%s\n", module->sharding_notes);
  }
  if (options->finds_nan) {
    add_nan_checks(module);
  }
  bool is_interpreted = target->kind == TARGET_INTERPRETER;
  TRY(is_interpreted ? NULL : run_passes(module, target, options));
  Executable *executable = executable_create(module, target);
  if (is_interpreted) {
    assemble_interpreted(executable);
  } else {
    plan_and_assemble(executable, options);
  }
  if (options->explanation && is_interpreted) {
    module_print(options->explanation, module);
  }
  if (options->explanation) {
    explain_executable(options->explanation, executable);
  }
  *compiling->out_executable = executable;
  return NULL;
}

Status compile_module(Module *module, const Target *target, const CompileOptions *options,
                      Executable **out_executable) {
  if (options->explanation) {
    text_append_bytes(options->explanation, "", 0); // Its memory is then older than the guard.
  }
  Status status = memory_guard(compile, &(Compiling){module, target, options, out_executable});
  if (status) {
    module_destroy(module);
  }
  return status;
}
