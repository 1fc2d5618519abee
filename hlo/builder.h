// Appends ops to a region, and infers their shapes. Lists, shapes and attributes are copied into the module,
// so they may be temporaries. Nothing here simplifies: a call adds the op that it names.
#pragma once

#include "base/map.h"
#include "hlo/escape.h"
#include "hlo/ir.h"

typedef struct {
  Module *module;
  Region *region;
  Location location; // Given to the ops that it adds.
  // Where an op that breaks its rules is reported. If NULL, the op is added, for the verifier to find.
  Escape *escape;
} Builder;

// A list that lives as long as the enclosing block, and cannot grow.
#define VALUES(...) ((Values){(Value *[]){__VA_ARGS__}, sizeof((Value *[]){__VA_ARGS__}) / sizeof(Value *)})

Values values_join(Arena *arena, Values first, Values second);

// Some of a list, which it borrows.
static inline Values values_part(Values values, int first, int count) {
  return (Values){count ? values.items + first : NULL, count};
}

// A builder like `outer` for a new, empty region.
Builder builder_for_new_region(const Builder *outer);
Value *build_parameter(Builder *builder, Shape shape);
void build_return(Builder *builder, Values results); // Appends to the region's results.

// Any op, unchecked, with these results. `attributes` may be NULL. The caller adds the regions.
Op *build_op(Builder *builder, OpKind kind, Values operands, const Attributes *attributes,
             const Shape *results, int result_count);

// Any op, with its results inferred. `regions` has as many as the kind takes, or for a case `region_count`.
// `given` is what `infer_results` says.
Op *build_inferred(Builder *builder, OpKind kind, Values operands, const Attributes *attributes,
                   Region *const *regions, int region_count, Shape given);

// Constants. The bytes of a literal are not copied: they must live as long as the module.
Value *build_literal(Builder *builder, Literal literal);
Value *build_float(Builder *builder, Shape shape, double value); // A splat, of any element type.
Value *build_integer(Builder *builder, Shape shape, int64_t value);
Value *build_integers(Builder *builder, ElementType type, Integers values); // Of rank 1.
Value *build_iota(Builder *builder, Shape shape, int64_t dimension);

// Elementwise ops.
Value *build_unary(Builder *builder, OpKind kind, Value *operand);
Value *build_binary(Builder *builder, OpKind kind, Value *left, Value *right);
Value *build_with_integer(Builder *builder, OpKind kind, Value *left, int64_t right);
Value *build_compare(Builder *builder, CompareDirection direction, Value *left, Value *right);
Value *build_select(Builder *builder, Value *predicate, Value *on_true, Value *on_false);
Value *build_convert(Builder *builder, Value *operand, ElementType type); // Adds nothing for its own type.
Value *build_conjugate(Builder *builder, Value *value);                   // Adds nothing for a real one.
Value *build_bitcast(Builder *builder, Value *operand, ElementType type);

// Ops that move elements. Each of the first three adds nothing where it would change nothing.
Value *build_broadcast(Builder *builder, Value *operand, Integers sizes, Integers dimensions);
Value *build_reshape(Builder *builder, Value *operand, Integers sizes);
Value *build_transpose(Builder *builder, Value *operand, Integers permutation);
Value *build_splat(Builder *builder, Value *scalar, Integers sizes);
Value *build_reverse(Builder *builder, Value *operand, Integers dimensions);
// `sizes` are the result's. Empty `strides` are ones.
Value *build_slice(Builder *builder, Value *operand, Integers starts, Integers sizes, Integers strides);
Value *build_slice_along(Builder *builder, Value *operand, int dimension, int64_t start, int64_t size);
// An empty list is zeros.
Value *build_pad(Builder *builder, Value *operand, Value *filler, Integers low, Integers high,
                 Integers interior);
Value *build_concatenate(Builder *builder, Values operands, int64_t dimension);
Value *build_dynamic_slice(Builder *builder, Value *operand, Values starts, Integers sizes);
Value *build_dynamic_update_slice(Builder *builder, Value *operand, Value *update, Values starts);
Value *build_gather(Builder *builder, Value *operand, Value *indices, Indexing indexing);

// An array's slice at an index, without that dimension, and the array with that slice replaced.
Value *take_along(Builder *builder, Value *array, int dimension, Value *index);
Value *element_along(Builder *builder, Value *array, int dimension, int64_t index);
Value *put_along(Builder *builder, Value *array, int dimension, Value *index, Value *slice);

// Whether each position in an array of these sizes is, in one dimension, below a scalar.
Value *build_is_below(Builder *builder, Integers sizes, int64_t dimension, Value *limit);

// A zero for each dimension, but `index` for one.
Values starts_along(Builder *builder, int rank, int dimension, Value *index);

// A region that applies a binary op to two scalars.
Region *build_combiner(Builder *builder, OpKind kind, ElementType type);
Value *build_reduce(Builder *builder, OpKind combiner, Value *operand, Value *initial, Integers dimensions);
Value *build_dot(Builder *builder, Value *left, Value *right, Dot dot, ElementType result_type);

// Cloning, within one module. `replacements` maps values, by pointer, to those that stand for them, and
// gains the cloned ones. A value that it lacks stands for itself.
Value *replacement_of(const Map *replacements, Value *value);
Op *build_clone(Builder *builder, const Op *op, Map *replacements);
Region *region_clone(Module *module, const Region *region, Map *replacements);

// Clones a region's ops with `arguments` for its parameters. Returns its results, in the module's arena.
Values build_inline(Builder *builder, const Region *region, Values arguments, Map *replacements);

// The same for a region of scalar constants and elementwise ops, applied to arrays of these sizes.
Values build_inline_elementwise(Builder *builder, const Region *region, Values arguments, Integers sizes);
