// The generic form, which every reader gives to the importer: StableHLO's ops, by name, unchecked.
// All of it lives in the program's arena, and points at nothing else but static data.
//
// A reader guarantees structure alone: no NULL where none is allowed below, each operand defined earlier in
// its region or an enclosing one, literals as long as their shapes say, and nesting within MAX_NESTING.
// The importer checks all the rest.
//
// Names. StableHLO's ops (also as mhlo or vhlo, less the version) have no prefix: "add", "dot_general".
// Others keep theirs: "chlo.erf", "sdy.sharding_constraint". A call is "call", with the string `callee`.
// A region's terminator is not an op, but its `results`.
//
// Attributes have VHLO's flat names, so the members of dimension numbers, dot algorithms and channel handles
// are attributes of the op itself: `offset_dims`, `lhs_batching_dimensions`, `input_batch_dimension`,
// `lhs_precision_type`, `channel_id`. An absent attribute has its default, and unknown ones are ignored.
// - An enumerator is a string in StableHLO's spelling: "EQ", "HIGHEST". So is a symbol, without its "@".
// - A bool is an integer. A list of integers or bools may be INTEGERS, an ARRAY of integers, or a LITERAL.
//   `padding` is such a list too: low and high for each dimension in turn.
// - A custom call has `call_target_name`, and `backend_config` or `mhlo.backend_config` as a dictionary.
//
// For HLO's sake:
// - Tuples are matched by their leaves. An op with several results may have one tuple in their place, and a
//   region may return a tuple of its results. The last leaf of an infeed's or recv's results is the token.
// - Ops may share a region that uses no outer values. A "call" may have a region in place of `callee`.
// - "if" and "case" may have one more operand for each branch, which is that branch's parameter.
// - "dot_general" and "convolution" take operands of mixed types, and "broadcast_in_dim" any permutation.
// - "copy" returns its operands, and "chlo.top_k" has the optional bool `largest`.
#pragma once

#include "base/map.h"
#include "hlo/ir.h"
#include "hlo/limits.h"

typedef struct GenericType {
  bool is_tuple;
  Shape shape;           // An array's or token's. Sizes may be DYNAMIC_SIZE. MLIR's index is s64.
  const int64_t *bounds; // NULL, or for each dimension its bound or DYNAMIC_SIZE.
  int child_count;
  const struct GenericType *const *children;
  const int *first_leaves; // For each child, how many leaves come before it.
  int leaf_count;
  int node_count; // Of leaves and tuples.
  int depth;
} GenericType;

// These copy their lists, and check the limits on rank, sizes, nesting and leaves. `bounds` may be NULL.
Status generic_array_type(Arena *arena, Shape shape, const int64_t *bounds, const GenericType **out_type);
Status generic_tuple_type(Arena *arena, const GenericType *const *children, int child_count,
                          const GenericType **out_type);

const char *generic_type_string(Arena *arena, const GenericType *type);

// Copies a constant from MLIR's raw form: every element, or one for a splat, or bools as packed bits.
Status generic_literal(Arena *arena, Shape shape, const void *bytes, size_t size, Literal *out_literal);

typedef enum {
  ATTRIBUTE_OPAQUE, // Something that the importer has no use for.
  ATTRIBUTE_INTEGER,
  ATTRIBUTE_FLOAT,
  ATTRIBUTE_STRING,
  ATTRIBUTE_INTEGERS,
  ATTRIBUTE_LITERAL, // Elements as base/element_type.h stores them.
  ATTRIBUTE_TYPE,    // An element type that stands alone is an array of rank 0. tf32 is the string "tf32".
  ATTRIBUTE_ARRAY,
  ATTRIBUTE_DICTIONARY,
} AttributeKind;

typedef VECTOR(struct Attribute) AttributeList;

typedef struct Attribute {
  const char *name; // NULL in an array.
  AttributeKind kind;
  union {
    int64_t integer;
    double real;
    const char *string; // Terminated.
    Integers integers;
    Literal literal;
    const GenericType *type;
    AttributeList items; // An array's or a dictionary's.
  };
} Attribute;

// NULL when there is none.
const Attribute *attribute_find(AttributeList list, const char *name);

typedef struct {
  const GenericType *type;
  int id; // Below the program's `value_count`.
} GenericValue;

typedef VECTOR(const GenericValue *) GenericValues;
typedef struct GenericRegion GenericRegion;

typedef struct {
  const char *name;
  GenericValues operands;
  GenericValues results;
  AttributeList attributes;
  VECTOR(const GenericRegion *) regions;
  Location location; // Line 0 where the format has no lines.
} GenericOp;

struct GenericRegion {
  GenericValues parameters;
  VECTOR(const GenericOp *) ops;
  GenericValues results;
};

typedef struct {
  const char *name;
  bool is_private;
  const GenericRegion *body;
  // MLIR's `arg_attrs`: empty, or a dictionary for each parameter. The importer reads tf.aliasing_output,
  // jax.buffer_donor and jax.global_constant.
  AttributeList parameter_attributes;
  AttributeList result_attributes; // `res_attrs`, likewise. In both, it reads sdy.sharding and mhlo.sharding.
  Location location;
} GenericFunction;

typedef struct {
  Arena *arena;
  const char *file_name;
  const char *name; // Or NULL.
  // The entry is "main", or else the first that is not private.
  VECTOR(const GenericFunction *) functions;
  AttributeList attributes; // The module's. The importer reads mhlo.num_replicas and mhlo.num_partitions.
  AttributeList meshes;     // Shardy's, each under its name.
  int value_count;
  VECTOR(Donation) donations; // By leaf, for a format without parameter attributes.

  // What a serialised JAX export adds. The entry's parameters are then the platform index if there are
  // several platforms, any tokens, and the kept arguments. Callers pass all the arguments, and nothing else.
  bool is_export;
  VECTOR(const char *) platforms;
  VECTOR(const GenericType *) arguments;
  Integers kept_arguments;
} GenericProgram;

const GenericValue *generic_value(GenericProgram *program, const GenericType *type);
