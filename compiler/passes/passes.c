#include "compiler/passes/passes.h"

#include <string.h>

#include "compiler/passes/attention/attention.h"
#include "compiler/passes/rules.h"
#include "hlo/printer.h"

// Dropping a loop's state can lay bare more to simplify. Programs need two sweeps, or three.
enum { MOST_SIMPLIFYING_SWEEPS = 4 };

typedef struct {
  Module *module;
  const Target *target;
  const CompileOptions *options;
} Pipeline;

bool pass_is_enabled(const CompileOptions *options, const char *name) {
  const char *list = options->disabled_passes ? options->disabled_passes : "";
  while (*list) {
    list += strspn(list, ", ");
    size_t length = strcspn(list, ", ");
    if (length == strlen(name) && memcmp(list, name, length) == 0) {
      return false;
    }
    list += length;
  }
  return true;
}

static void explain(const Pipeline *pipeline, const char *name) {
  Text *text = pipeline->options->explanation;
  if (text) {
    text_append(text, "== After %s\n", name);
    module_print(text, pipeline->module);
    text_append(text, "\n");
  }
}

static void add_rules(Sweep *sweep, const Rule *rules, Application application) {
  RuleSet *set = sweep->sets;
  while (set->rules) {
    set++;
  }
  *set = (RuleSet){rules, application};
}

static Application if_enabled(const Pipeline *pipeline, const char *name, Application otherwise) {
  return pass_is_enabled(pipeline->options, name) ? APPLY_IF_SHALLOW : otherwise;
}

static Sweep simplifying_sweep(const Pipeline *pipeline, bool hoists) {
  Sweep sweep = {.merging =
                     pass_is_enabled(pipeline->options, "merge") ? MERGE_ACROSS_REGIONS : MERGE_NOTHING,
                 .hoists = hoists && pass_is_enabled(pipeline->options, "hoist")};
  Application fold = if_enabled(pipeline, "fold", APPLY_TO_SCALAR_REGIONS);
  Application simplify = if_enabled(pipeline, "simplify", APPLY_TO_SCALAR_REGIONS);
  Application both = fold == simplify ? fold : APPLY_TO_SCALAR_REGIONS;
  add_rules(&sweep, normal_form_rules, APPLY_ALWAYS);
  add_rules(&sweep, fold_rules, fold);
  add_rules(&sweep, constant_operand_rules, both);
  add_rules(&sweep, range_rules, both);
  add_rules(&sweep, control_flow_rules, both);
  add_rules(&sweep, arithmetic_rules, simplify);
  add_rules(&sweep, slice_rules, simplify);
  add_rules(&sweep, view_rules, simplify);
  return sweep;
}

// If `first` leaves more to do, `later` is repeated.
static Status sweep_until_settled(const Pipeline *pipeline, const Sweep *first, const Sweep *later) {
  bool wants_another = true;
  for (int count = 0; wants_another && count < MOST_SIMPLIFYING_SWEEPS; count++) {
    TRY(sweep_module(pipeline->module, pipeline->target, count ? later : first, &wants_another));
  }
  return NULL;
}

static Status simplify(const Pipeline *pipeline) {
  Sweep sweep = simplifying_sweep(pipeline, false);
  add_rules(&sweep, product_operand_rules, if_enabled(pipeline, "simplify", APPLY_NEVER));
  TRY(sweep_until_settled(pipeline, &sweep, &sweep));
  explain(pipeline, "fold, simplify and merge");
  return NULL;
}

static Status hoist(const Pipeline *pipeline) {
  Sweep sweep = simplifying_sweep(pipeline, true);
  add_rules(&sweep, loop_product_rules, APPLY_IF_SHALLOW);
  TRY(sweep_until_settled(pipeline, &sweep, &sweep));
  explain(pipeline, "hoist");
  return NULL;
}

static Status lower(const Pipeline *pipeline) {
  static const Rule *const lowerings[] = {product_lowerings,   convolution_lowerings,
                                          reduction_lowerings, selection_lowerings,
                                          scatter_lowerings,   linear_algebra_lowerings};
  Sweep tidying = simplifying_sweep(pipeline, true);
  Sweep sweep = tidying;
  add_rules(&sweep, product_operand_rules, if_enabled(pipeline, "simplify", APPLY_NEVER));
  if (pipeline->target->layers.least_patch_elements) {
    add_rules(&sweep, library_convolution_rules, if_enabled(pipeline, "convolutions", APPLY_NEVER));
  }
  add_rules(&sweep, depthwise_rules, if_enabled(pipeline, "depthwise", APPLY_NEVER));
  for (int position = 0; position < COUNT_OF(lowerings); position++) {
    add_rules(&sweep, lowerings[position], APPLY_ALWAYS);
  }
  TRY(sweep_until_settled(pipeline, &sweep, &tidying));
  explain(pipeline, "lower");
  return NULL;
}

static bool holds_op(const Region *region, OpKind kind) {
  FOR_EACH (op, region->ops) {
    if (op->kind == kind) {
      return true;
    }
    FOR_EACH (inner, op->regions) {
      if (holds_op(inner, kind)) {
        return true;
      }
    }
  }
  return false;
}

// A sweep of its own, since it needs the uses of the lowered products counted.
static Status add_epilogues(const Pipeline *pipeline) {
  Sweep sweep = {.sets = {{epilogue_rules, APPLY_ALWAYS}, {view_rules, APPLY_IF_SHALLOW}}};
  TRY(sweep_until_settled(pipeline, &sweep, &sweep));
  explain(pipeline, "epilogues");
  return NULL;
}

// Barriers go last, and nothing is merged then: they are there to keep equal work apart.
static Status finish(const Pipeline *pipeline) {
  const Region *main = pipeline->module->main;
  if (holds_op(main, OP_WHILE) || holds_op(main, OP_CASE)) {
    Sweep sweep = {.sets = {{recompute_rules, APPLY_ALWAYS}},
                   .merging =
                       pass_is_enabled(pipeline->options, "merge") ? MERGE_WITHIN_REGIONS : MERGE_NOTHING};
    TRY(sweep_until_settled(pipeline, &sweep, &sweep));
  }
  if (holds_op(main, OP_BARRIER)) {
    Sweep sweep = {.sets = {{barrier_rules, APPLY_ALWAYS}}};
    TRY(sweep_until_settled(pipeline, &sweep, &sweep));
  }
  explain(pipeline, "finish");
  return NULL;
}

// These passes know a layer by its constants.
static bool may_recognise(const CompileOptions *options, const char *name) {
  return pass_is_enabled(options, name) && pass_is_enabled(options, "fold");
}

Status run_passes(Module *module, const Target *target, const CompileOptions *options) {
  Pipeline pipeline = {module, target, options};
  TRY(simplify(&pipeline));
  TRY(check_scalar_regions(module, module->main));
  if (pass_is_enabled(options, "hoist") && holds_op(module->main, OP_WHILE)) {
    TRY(hoist(&pipeline));
  }
  if (target->layers.widest_head && may_recognise(options, "attention") && fuse_attention(module, target)) {
    explain(&pipeline, "attention");
  }
  TRY(lower(&pipeline));
  if (target->kind == TARGET_GPU && may_recognise(options, "epilogues") && holds_op(module->main, OP_DOT)) {
    TRY(add_epilogues(&pipeline));
  }
  return finish(&pipeline);
}
