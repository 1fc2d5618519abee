#include "tests/passes/lowered_form.h"

#include "compiler/passes/lists.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"
#include "hlo/printer.h"
#include "hlo/verifier.h"

enum { FEW_INDICES = 32 };

static bool has_void(Values values) {
  FOR_EACH (value, values) {
    if (is_void(value)) {
      return true;
    }
  }
  return false;
}

static bool is_library_product(const Op *op, const Target *target) {
  const Dot *dot = &op->attributes.dot;
  ElementType type = operand_at(op, 0)->shape.type;
  ElementType result = result_shape(op).type;
  bool has_types = type >= TYPE_F32 ? result == type
                                    : type >= TYPE_F16 && target->kind == TARGET_GPU &&
                                          (result == type || result == TYPE_F32);
  return has_types && operand_at(op, 0)->shape.rank == 3 && operand_at(op, 1)->shape.rank == 3 &&
         integers_equal(dot->left_batch, INTEGERS(0)) && integers_equal(dot->right_batch, INTEGERS(0)) &&
         integers_equal(dot->left_contracting, INTEGERS(2)) &&
         integers_equal(dot->right_contracting, INTEGERS(1));
}

static bool is_lowered_scatter(Arena *arena, const Op *op, const Target *target) {
  const Indexing *indexing = &op->attributes.indexing;
  const Value *indices = operand_at(op, op->results.count);
  const Value *updates = operand_at(op, op->results.count + 1);
  if (indexing->indices_are_unique || is_atomic_scatter(op, target)) {
    return !indexing->indices_are_sorted;
  }
  Integers spanned =
      list_others(arena, result_shape(op).rank,
                  JOIN(arena, indexing->collapsed_dimensions, indexing->operand_batch_dimensions));
  FOR_EACH (dimension, indexing->index_map) {
    int position = integers_find(spanned, dimension);
    if (position >= 0 && updates->shape.sizes[indexing->offset_dimensions.items[position]] != 1) {
      return false;
    }
  }
  if (!indexing->indices_are_sorted) {
    return target->kind != TARGET_GPU ||
           count_of(indices) <= (int64_t)FEW_INDICES * indexing->index_map.count;
  }
  return indices->shape.rank == 2 && indices->shape.sizes[1] == 1 && indexing->index_vector_dimension == 1 &&
         !indexing->operand_batch_dimensions.count && integers_find(indexing->offset_dimensions, 0) < 0;
}

static bool carries_only_changes(const Op *loop) {
  const Region *body = loop->regions.items[1];
  FOR_EACH (parameter, body->parameters) {
    if (body->results.items[parameter->position] == parameter) {
      return false;
    }
  }
  return true;
}

static bool is_lowered(Arena *arena, const Op *op, const Target *target) {
  if (op->kind == OP_CONSTANT) {
    return !op->attributes.literal.is_splat || result_shape(op).rank == 0 || is_void(op->results.items[0]);
  }
  if (op->kind == OP_INFEED || op->kind == OP_OUTFEED) {
    return true;
  }
  if (has_void(op->operands) || has_void(op->results)) {
    return false;
  }
  switch (op->kind) {
  case OP_REDUCE_WINDOW:
  case OP_SELECT_AND_SCATTER:
  case OP_TOP_K:
  case OP_CONVOLUTION:
  case OP_BARRIER:
    return false;
  case OP_WHILE:
    return carries_only_changes(op);
  case OP_CASE:
    return true;
  case OP_DOT:
    return is_library_product(op, target);
  case OP_SCATTER:
    return is_lowered_scatter(arena, op, target) && !first_unfit_op(op);
  case OP_REDUCE:
  case OP_SCAN: {
    OpKind combiner = combiner_kind(op->regions.items[0]);
    return !first_unfit_op(op) && !(is_narrow_float(result_shape(op).type) && !is_short_half_scan(op) &&
                                    (combiner == OP_ADD || combiner == OP_MULTIPLY));
  }
  default:
    return is_linear_algebra(op->kind)
               ? op->attributes.linear_algebra.column_major || is_small_factorisation(op)
               : !first_unfit_op(op);
  }
}

static Status check_region(Arena *arena, const Region *region, const Target *target) {
  FOR_EACH (op, region->ops) {
    if (!is_lowered(arena, op, target)) {
      Text text = {0};
      op_print(&text, op, 0);
      Status failure = status_error(STATUS_INTERNAL, "not in lowered form: %s", text_string(&text));
      text_free(&text);
      return failure;
    }
    FOR_EACH (inner, op->regions) {
      TRY(check_region(arena, inner, target));
    }
  }
  return NULL;
}

Status lower_and_check(Module *module, TargetKind target, const char *disabled_passes) {
  Target description = {.kind = target};
  TRY(run_passes(module, &description, &(CompileOptions){.disabled_passes = disabled_passes}));
  TRY(verify_module(module));
  return check_region(module->arena, module->main, &description);
}
