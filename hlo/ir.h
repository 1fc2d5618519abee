// The one IR: regions of ops in SSA form, with StableHLO's meaning unless a comment here says otherwise.
// Calls are inlined, tuples flattened, shapes static and composite ops expanded on import.
// A module's arena owns all of it, and one thread at a time may change it.
#pragma once

#include "base/custom_call.h"
#include "base/layers.h"
#include "base/vector.h"
#include "hlo/shape.h"

typedef enum {
  OP_CONSTANT,
  OP_IOTA,

  // Elementwise, from OP_ABS to OP_SELECT. All operands have the result's sizes, a select's predicate too.
  OP_ABS,
  OP_NEGATE,
  OP_SIGN,
  OP_NOT,
  OP_POPCNT,
  OP_COUNT_LEADING_ZEROS,
  OP_FLOOR,
  OP_CEIL,
  OP_ROUND_NEAREST_AFZ,
  OP_ROUND_NEAREST_EVEN,
  OP_IS_FINITE,
  OP_REAL,
  OP_IMAG,
  OP_CONVERT,
  OP_BITCAST, // Between types of equal width.
  OP_REDUCE_PRECISION,
  OP_SQRT, // The ops from here to OP_REMAINDER are costly to compute.
  OP_RSQRT,
  OP_CBRT,
  OP_EXPONENTIAL,
  OP_EXPONENTIAL_MINUS_ONE,
  OP_LOG,
  OP_LOG_PLUS_ONE,
  OP_LOGISTIC,
  OP_SINE,
  OP_COSINE,
  OP_TAN,
  OP_TANH,
  OP_ASIN,
  OP_ACOS,
  OP_ATAN,
  OP_SINH,
  OP_COSH,
  OP_ASINH,
  OP_ACOSH,
  OP_ATANH,
  OP_ERF,
  OP_ERFC,
  OP_ERF_INV,
  OP_LGAMMA,
  OP_DIGAMMA,
  OP_BESSEL_I1E,
  OP_ZETA, // The ops from here on have two operands, and a select three.
  OP_POLYGAMMA,
  OP_ATAN2,
  OP_POWER,
  OP_DIVIDE,
  OP_REMAINDER,
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_MULTIPLY_HIGH,
  OP_MAXIMUM,
  OP_MINIMUM,
  OP_AND,
  OP_OR,
  OP_XOR,
  OP_SHIFT_LEFT,
  OP_SHIFT_RIGHT_LOGICAL,
  OP_SHIFT_RIGHT_ARITHMETIC,
  OP_NEXT_AFTER,
  OP_COMPLEX,
  OP_COMPARE,
  OP_SELECT,

  OP_BROADCAST,
  OP_RESHAPE,
  OP_TRANSPOSE,
  OP_REVERSE,
  OP_SLICE,
  OP_PAD,
  OP_CONCATENATE,
  OP_DYNAMIC_SLICE,
  OP_DYNAMIC_UPDATE_SLICE,
  OP_GATHER,
  // All windows of an array of rank n, as an array of rank 2n. In each dimension,
  // result[position..., offset...] = operand[position * stride + offset * dilation]. It does not pad.
  OP_WINDOWS,

  OP_REDUCE,
  OP_REDUCE_WINDOW,
  OP_SELECT_AND_SCATTER,
  // Inclusive running reductions of its operands along `dimension`, by an associative region in the form
  // of a reduce's. It has no initial values.
  OP_SCAN,
  OP_SCATTER,
  OP_SORT,  // Always stable.
  OP_TOP_K, // Along the last dimension, in total order, ties to the lower index: (values, s32 indices).
  OP_DOT,
  OP_CONVOLUTION,

  // Layers, which only the compiler makes, for a GPU's libraries. The interpreter never sees them.
  OP_DENSE_LAYER, // ([batch, rows, depth], [batch, depth, columns], the epilogue's operands) -> product
  // (queries, keys, values, the scoring's operands) -> (result, statistics). The arrays are [batch,
  // positions, heads, width], and neighbouring heads of queries may share one of keys and values. The
  // statistics are f32[batch, heads, queries]: the logarithm of each row's sum of exponentials.
  OP_ATTENTION,
  // (attention's operands, its result's gradient, its results) -> gradients of (queries, keys, values)
  OP_ATTENTION_GRADIENT,
  OP_CONVOLUTION_PASS, // Its arrays have the layouts that LibraryConvolution gives.

  OP_FFT,

  // Linear algebra on the last two dimensions, in LAPACK's terms. `info` is s32, one for each matrix.
  OP_CHOLESKY,            // a -> (factor, info). The other triangle is unspecified, as is a failed factor.
  OP_TRIANGULAR_SOLVE,    // (a, b) -> x
  OP_LU,                  // a -> (factors, s32 pivots from 1, info)
  OP_QR,                  // a -> (r and reflectors, taus)
  OP_HOUSEHOLDER_PRODUCT, // (reflectors, taus) -> q
  OP_EIGH,                // a -> (vectors, values, info)
  OP_SVD,                 // a -> (values, u, vt, info), or (values, info) without vectors

  // The regions of these two may use values from enclosing regions. Those of other ops do not.
  OP_WHILE, // Regions: condition, body.
  OP_CASE,  // The operand is an s32 index. Branches have no parameters.

  // Feeds have effects, so they keep their order within a region. Tokens play no part in that.
  OP_INFEED,  // () -> an item's leaves
  OP_OUTFEED, // an item's leaves -> ()

  OP_EXCHANGE, // Passes rows between the devices of a grid. Every collective is made of these.

  OP_CUSTOM_CALL, // Calls a function of the host program's. No rewrite knows what that does.

  OP_BARRIER,  // Returns its operands, and no rewrite looks through it.
  OP_SHARDING, // Says how the partitions share its operand. Only the partitioner meets it.
  OP_KIND_COUNT,
} OpKind;

// A cumulative op on up to this many f16 or bf16 elements rounds after each one. A longer one is kept in f32.
enum { LONGEST_ROUNDED_SCAN = 32 };

typedef enum { COMPARE_EQ, COMPARE_NE, COMPARE_GE, COMPARE_GT, COMPARE_LE, COMPARE_LT } CompareDirection;
typedef enum { PRECISION_DEFAULT, PRECISION_HIGH, PRECISION_HIGHEST } Precision;
typedef enum { TRANSPOSE_NONE, TRANSPOSE_PLAIN, TRANSPOSE_ADJOINT } Transposition;
typedef enum { FFT_FORWARD, FFT_INVERSE, FFT_REAL_FORWARD, FFT_REAL_INVERSE } FftKind;

// Every list has its full length: import fills in the defaults.
typedef struct {
  Integers sizes;
  Integers strides;
  Integers dilations;
  Integers base_dilations;
  Integers padding_low;
  Integers padding_high;
} Window;

// Shared by gather and scatter, under gather's names.
typedef struct {
  Integers offset_dimensions;    // A scatter's update_window_dims.
  Integers collapsed_dimensions; // A scatter's inserted_window_dims.
  Integers operand_batch_dimensions;
  Integers index_batch_dimensions;
  Integers index_map;
  Integers slice_sizes; // Gather only.
  int64_t index_vector_dimension;
  bool indices_are_sorted;
  bool indices_are_unique;
} Indexing;

typedef struct {
  Integers left_batch;
  Integers right_batch;
  Integers left_contracting;
  Integers right_contracting;
  Precision precision;
} Dot;

// Each order lists an array's dimensions by role.
typedef struct {
  Window window;
  Integers window_reversal;
  Integers input_order;  // Batch, feature, then spatial.
  Integers kernel_order; // Output feature, input feature, then spatial.
  Integers output_order; // Batch, feature, then spatial.
  int64_t feature_groups;
  int64_t batch_groups;
  Precision precision;
} Convolution;

typedef struct {
  bool lower;
  bool left_side;
  bool unit_diagonal;
  Transposition transposition;
  bool full_matrices;
  bool with_vectors;
  // Set by the compiler on ops that go to a library: every matrix, operand or result, has its last two
  // dimensions swapped, so that it is column-major in memory.
  bool column_major;
} LinearAlgebra;

// On device d, row r of the result is row `pieces[d]` of the operand on the device
// `sources[first_sources[d] + r]`, where -1 means d itself. No other source is twice in one device's list.
typedef struct {
  int64_t number; // Tells a module's exchanges apart.
  int64_t width;  // How many rows each device gets.
  Integers sources;
  Integers first_sources;
  Integers pieces;
  bool sums; // The result is one row instead: the sum of those rows, which a network may add in any order.
} Exchange;

static inline int exchange_source(const Exchange *exchange, int reader, int64_t row) {
  int64_t source = exchange->sources.items[exchange->first_sources.items[reader] + row];
  return source < 0 ? reader : (int)source;
}

typedef enum {
  SHARDING_OF_VALUE,
  SHARDING_OF_PARAMETER, // Its operand, a parameter of main, arrives so.
  SHARDING_OF_RESULT,    // Its open dimensions are cut only evenly.
  // The next two change the shape: in a manual region, a value is the tile that the annotation gives a
  // device.
  SHARDING_ENTERS_MANUAL,
  SHARDING_LEAVES_MANUAL,
} ShardingRole;

// It has a row for each dimension, which is cut into tiles; one for the terms that add up to a tile; and one
// for the instances of the manual region, each of which has an array of its own.
enum { ROWS_AFTER_DIMENSIONS = 2 };

typedef struct {
  ShardingRole role;
  Integers counts;          // By row.
  Integers places;          // By row, then by partition: which of that many the partition has.
  Integers open_dimensions; // Propagation may cut these further.
} Annotation;

// The op's kind says which member holds. The unused bytes are zero.
typedef union {
  Literal literal;     // constant
  int64_t dimension;   // iota, concatenate, sort, scan
  Integers dimensions; // broadcast, transpose, reverse, reduce (ascending)
  struct {
    CompareDirection direction;
    bool total_order;
  } compare;
  struct {
    int64_t exponent_bits;
    int64_t mantissa_bits;
  } precision;
  struct {
    Integers starts; // The result's sizes give the limits.
    Integers strides;
  } slice;
  struct {
    Integers low;
    Integers high;
    Integers interior;
  } pad;
  struct {
    FftKind kind;
    Integers lengths;
  } fft;
  struct {
    int64_t channel; // 0 for infeed and outfeed; a host send's or recv's channel otherwise.
    const ShapeTree *item;
  } feed;
  Window window; // reduce_window, select_and_scatter, windows
  Indexing indexing;
  Dot dot;
  Convolution convolution;
  struct {
    Epilogue epilogue;
    Precision precision;
  } dense_layer;
  Scoring scoring; // attention and its gradient
  struct {
    ConvolutionPass pass;
    Integers strides;
    Integers dilations;
    Integers padding; // On both sides.
    int64_t groups;
    Precision precision;
  } convolution_pass;
  LinearAlgebra linear_algebra;
  Exchange exchange;
  const CustomCall *custom_call;
  Annotation annotation; // sharding
} Attributes;

// Where an op came from. `origin` is the framework's name and source line, or NULL.
typedef struct {
  int line;
  int column;
  const char *origin;
} Location;

typedef struct Op Op;
typedef struct Region Region;

typedef struct Value {
  Shape shape;
  Op *op;         // NULL for a region's parameter.
  Region *region; // Where it is defined.
  int position;   // Among its op's results, or its region's parameters.
  int id;         // Below the module's `value_count`, for side tables.
} Value;

typedef VECTOR(Value *) Values;

struct Op {
  OpKind kind;
  Values operands;
  Values results;
  VECTOR(Region *) regions;
  Attributes attributes;
  Location location;
};

struct Region {
  Values parameters;
  VECTOR(Op *) ops; // Definitions come before uses.
  Values results;
};

// The program lets a result take over a parameter's memory. A `result` of -1 leaves the choice open.
typedef struct {
  int parameter;
  int result;
} Donation;

// A dimension of a result whose real size is known only after the run. The result's shape gives the bound,
// and its elements lie at the start of its memory, dense and row-major at the real sizes.
typedef struct {
  int result;
  int dimension;
} DynamicSize;

// How the partitions share an array. With no order, each has all of it.
typedef struct {
  Integers tiles; // Into how many each dimension is cut.
  int64_t terms;  // How many shards add up to one tile.
  Integers order; // The partitions, by tile, then by copy, then by term.
} Sharding;

typedef VECTOR(Sharding) Shardings;

typedef struct {
  Arena *arena;
  const char *name;
  const char *file_name;
  Region *main;
  int value_count;
  VECTOR(Donation) donations;
  // Main's last results, which callers do not see, are these sizes in order, as s32 scalars.
  VECTOR(DynamicSize) dynamic_sizes;
  // How callers see main: tuples with a child for each parameter and each result. Set by import.
  const ShapeTree *parameter_tree;
  const ShapeTree *result_tree;
  // Main is what each device of this grid runs, on its own shards.
  int replica_count;
  int partition_count;
  bool takes_device_number; // As main's last parameter, an s32 scalar that callers do not see.
  // By leaf. Those past a list's end are whole.
  Shardings parameter_shardings;
  Shardings result_shardings;
  const char *sharding_notes; // What the partitioner did, for people, or NULL.
} Module;

Module *module_create(void);
void module_destroy(Module *module);

Region *region_create(Module *module);
Value *region_add_parameter(Module *module, Region *region, Shape shape);

// Appends an op with no operands or results yet.
Op *region_add_op(Module *module, Region *region, OpKind kind, Location location);

// `region` holds the op. The shape's sizes are copied.
Value *op_add_result(Module *module, Region *region, Op *op, Shape shape);

static inline bool op_is_elementwise(OpKind kind) {
  return kind >= OP_ABS && kind <= OP_SELECT;
}

static inline bool op_is_costly(OpKind kind) {
  return kind >= OP_SQRT && kind <= OP_REMAINDER;
}

static inline bool op_is_layer(OpKind kind) {
  return kind >= OP_DENSE_LAYER && kind <= OP_CONVOLUTION_PASS;
}

// Whether it, or an op in its regions, is a feed or a custom call with effects.
bool op_has_effects(const Op *op);

const char *op_name(OpKind kind);
