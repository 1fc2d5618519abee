// The lists of rules, and the other steps of a sweep, by the files that hold them.
#pragma once

#include "compiler/passes/rewriter.h"

// normal_form.c: what every sweep must do.
extern const Rule normal_form_rules[];
extern const Rule barrier_rules[];
Status check_scalar_regions(const Module *module, const Region *region);

// Optional rules that read the values of constants, in fold.c, arithmetic.c and ranges.c.
extern const Rule fold_rules[];
extern const Rule constant_operand_rules[];
extern const Rule range_rules[];

// Optional rules that do not, in arithmetic.c, views.c and slices.c.
extern const Rule arithmetic_rules[];
extern const Rule view_rules[];
extern const Rule slice_rules[];

// views.c: a value as a broadcast of one of lower rank. A reshape that only adds dimensions of size 1 is
// one too. `source` is NULL for any other value.
typedef struct {
  Value *source;
  Integers dimensions;
} Expansion;
Expansion expansion_of(Rewriter *rewriter, const Value *value);

// ranges.c
Range range_of(Rewriter *rewriter, const Value *value);
void infer_range(Rewriter *rewriter, const Op *op);
void infer_counter_ranges(Rewriter *rewriter, const Op *loop, LoopCount count);

// control_flow.c. The two functions come before and after a loop's regions are swept.
extern const Rule control_flow_rules[];
void drop_needless_state(Rewriter *rewriter, Op *loop);
void notice_needless_state(Rewriter *rewriter, const Op *loop);

// hoist.c
extern const Rule loop_product_rules[];
extern const Rule recompute_rules[];
Scope *hoisted_scope(Rewriter *rewriter, const Op *op);

// merge.c: an equal op that is visible from `scope`. If there is none, it returns NULL and remembers this.
const Op *find_equal_op(Rewriter *rewriter, const Op *op, const Scope *scope);

// dead_code.c. Dropping dead code also numbers the values afresh.
void drop_dead_code(Module *module);
// Removes results, with the operands and the regions' values that serve only them.
void keep_results(Op *op, const bool *is_kept);

// The lowerings, each in lower_*.c.
extern const Rule product_operand_rules[]; // Optional, and only before products are lowered.
extern const Rule product_lowerings[];
extern const Rule depthwise_rules[]; // Optional, and before the next.
extern const Rule convolution_lowerings[];
extern const Rule reduction_lowerings[];
extern const Rule selection_lowerings[];
extern const Rule scatter_lowerings[];
extern const Rule linear_algebra_lowerings[];

// Optional, and only for a GPU's libraries: library_convolution.c before the lowerings, epilogues.c after
// them.
extern const Rule library_convolution_rules[];
extern const Rule epilogue_rules[];
