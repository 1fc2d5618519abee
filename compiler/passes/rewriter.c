#include "compiler/passes/rewriter.h"

#include "base/element.h"
#include "base/memory.h"
#include "compiler/passes/rules.h"
#include "hlo/verifier.h"

enum { DEEPEST_OPTIONAL_RULE = 32 };

static void visit(Rewriter *rewriter, Op *op);

Facts *facts_of(Rewriter *rewriter, const Value *value) {
  while (rewriter->facts.count <= value->id) {
    VECTOR_PUSH(NULL, rewriter->facts, (Facts){0});
  }
  return &rewriter->facts.items[value->id];
}

Values values_make(Rewriter *rewriter, int count) {
  return (Values){ARENA_NEW(rewriter->arena, Value *, count), count};
}

static Value *resolve(Rewriter *rewriter, Value *value) {
  while (facts_of(rewriter, value)->replacement) {
    value = facts_of(rewriter, value)->replacement;
  }
  return value;
}

static void sweep_built_ops(Rewriter *rewriter) {
  Builder *builder = rewriter->builder;
  Location location = builder->location;
  Region built = *builder->region;
  *builder->region = (Region){0};
  rewriter->rule_depth++;
  FOR_EACH (op, built.ops) {
    visit(rewriter, op);
  }
  rewriter->rule_depth--;
  builder->location = location;
}

Value *settle(Rewriter *rewriter, Value *value) {
  sweep_built_ops(rewriter);
  return resolve(rewriter, value);
}

// A void value becomes a constant, so the op that made it loses that use.
static void resolve_uses(Rewriter *rewriter, Values *uses) {
  static const char no_bytes[MAX_ELEMENT_BYTES];
  for (int position = 0; position < uses->count; position++) {
    Value *value = resolve(rewriter, uses->items[position]);
    if (is_void(value) && value->op && value->op->kind != OP_CONSTANT) {
      value = settle(rewriter, build_literal(rewriter->builder, (Literal){value->shape, no_bytes, true}));
    }
    uses->items[position] = value;
  }
}

static Scope *open_scope(Rewriter *rewriter, Region *region, const Op *owner) {
  Scope *parent = rewriter->scope;
  Scope *scope = ARENA_NEW(rewriter->arena, Scope, 1);
  *scope = (Scope){.region = region, .owner = owner, .root = scope, .outermost = scope, .is_open = true};
  if (owner && (owner->kind == OP_WHILE || owner->kind == OP_CASE)) {
    scope->root = parent->root;
    scope->depth = parent->depth + 1;
    scope->loop = parent->loop;
  }
  if (owner && owner->kind == OP_WHILE) {
    scope->outermost = parent->outermost;
    scope->loop = scope;
    scope->count = count_loop(owner);
  }
  FOR_EACH (parameter, region->parameters) {
    facts_of(rewriter, parameter)->scope = scope;
  }
  return scope;
}

static void visit_region(Rewriter *rewriter, Region *region, const Op *owner) {
  Scope *parent = rewriter->scope;
  Scope *scope = open_scope(rewriter, region, owner);
  if (scope->loop == scope && region == owner->regions.items[1]) {
    infer_counter_ranges(rewriter, owner, scope->count);
  }
  rewriter->scope = scope;
  FOR_EACH (op, region->ops) {
    visit(rewriter, op);
  }
  resolve_uses(rewriter, &region->results);
  region->ops.count = 0;
  FOR_EACH (op, scope->placed) {
    VECTOR_PUSH(rewriter->builder->module->arena, region->ops, op);
  }
  scope->is_open = false;
  rewriter->scope = parent;
}

static bool rule_matches(const Rule *rule, OpKind kind) {
  return rule->kind == (int)kind || rule->kind == ANY_OP ||
         (rule->kind == ANY_ELEMENTWISE && op_is_elementwise(kind)) ||
         (rule->kind == ANY_LINEAR_ALGEBRA && is_linear_algebra(kind));
}

static bool set_applies(const Rewriter *rewriter, const RuleSet *set) {
  if (set->application == APPLY_NEVER || set->application == APPLY_ALWAYS) {
    return set->application == APPLY_ALWAYS;
  }
  return rewriter->rule_depth <= DEEPEST_OPTIONAL_RULE &&
         (set->application == APPLY_IF_SHALLOW || is_in_scalar_region(rewriter));
}

static void replace_results(Rewriter *rewriter, const Op *op, Values replacements) {
  for (int position = 0; position < op->results.count; position++) {
    Value *replacement = resolve(rewriter, replacements.items[position]);
    Facts *facts = facts_of(rewriter, op->results.items[position]);
    facts->replacement = replacement;
    int use_count = facts->use_count;
    facts_of(rewriter, replacement)->use_count += use_count;
  }
}

static bool try_rule(Rewriter *rewriter, const Rule *rule, Op *op) {
  Value *result = rule->one_result ? rule->one_result(rewriter, op) : NULL;
  Values results = rule->one_result ? (Values){&result, result != NULL} : rule->all_results(rewriter, op);
  if (!results.count) {
    rewriter->builder->region->ops.count = 0;
    return false;
  }
  sweep_built_ops(rewriter);
  replace_results(rewriter, op, results);
  return true;
}

static bool try_rules(Rewriter *rewriter, Op *op) {
  if (facts_of(rewriter, op->results.items[0])->is_final) {
    return false;
  }
  rewriter->builder->location = op->location;
  for (const RuleSet *set = rewriter->sweep->sets; set->rules; set++) {
    if (!set_applies(rewriter, set)) {
      continue;
    }
    for (const Rule *rule = set->rules; rule->one_result || rule->all_results; rule++) {
      if (rule_matches(rule, op->kind) && try_rule(rewriter, rule, op)) {
        return true;
      }
    }
  }
  return false;
}

static void place(Rewriter *rewriter, Op *op, bool has_effects) {
  bool is_movable =
      !has_effects && op->kind != OP_BARRIER && op->kind != OP_EXCHANGE && op->kind != OP_CUSTOM_CALL;
  Scope *scope = is_movable && rewriter->sweep->hoists ? hoisted_scope(rewriter, op) : rewriter->scope;
  if (is_movable && rewriter->sweep->merging != MERGE_NOTHING) {
    const Op *equal = find_equal_op(rewriter, op, scope);
    if (equal) {
      replace_results(rewriter, op, equal->results);
      return;
    }
  }
  VECTOR_PUSH(rewriter->arena, scope->placed, op);
  FOR_EACH (result, op->results) {
    result->region = scope->region;
    facts_of(rewriter, result)->scope = scope;
  }
  if (op->results.count == 1) {
    infer_range(rewriter, op);
  }
  if (op->kind == OP_WHILE) {
    notice_needless_state(rewriter, op);
  }
}

static bool has_only_void_results(const Op *op) {
  FOR_EACH (result, op->results) {
    if (!is_void(result)) {
      return false;
    }
  }
  return true;
}

static void visit(Rewriter *rewriter, Op *op) {
  rewriter->builder->location = op->location;
  resolve_uses(rewriter, &op->operands);
  if (op->kind == OP_WHILE) {
    drop_needless_state(rewriter, op);
  }
  FOR_EACH (region, op->regions) {
    visit_region(rewriter, region, op);
  }
  bool has_effects = op_has_effects(op);
  if (has_only_void_results(op)) {
    if (has_effects || op->kind == OP_CONSTANT) {
      place(rewriter, op, has_effects);
    }
  } else if (!try_rules(rewriter, op)) {
    place(rewriter, op, has_effects);
  }
}

static void count_uses(Rewriter *rewriter, const Region *region) {
  FOR_EACH (op, region->ops) {
    FOR_EACH (operand, op->operands) {
      Facts *facts = facts_of(rewriter, operand);
      facts->first_user = facts->use_count++ ? facts->first_user : op;
    }
    FOR_EACH (inner, op->regions) {
      count_uses(rewriter, inner);
    }
  }
  FOR_EACH (result, region->results) {
    facts_of(rewriter, result)->use_count++;
  }
}

static void visit_main(Escape *escape, void *context) {
  Rewriter *rewriter = context;
  rewriter->builder->escape = escape;
  count_uses(rewriter, rewriter->builder->module->main);
  visit_region(rewriter, rewriter->builder->module->main, NULL);
}

Status sweep_module(Module *module, const Target *target, const Sweep *sweep, bool *out_wants_another) {
  Builder builder = {.module = module, .region = region_create(module)};
  Rewriter rewriter = {.builder = &builder, .arena = arena_create(), .target = target, .sweep = sweep};
  rewriter.merge_table.arena = rewriter.arena;
  Status status = escape_run(visit_main, &rewriter);
  memory_free(rewriter.facts.items);
  arena_destroy(rewriter.arena);
  TRY(status_at(status_context(status, "the op cannot be lowered"), module->file_name, builder.location));
  drop_dead_code(module);
  *out_wants_another = rewriter.wants_another_sweep;
  return NULL;
}
