// What the parts of the importer share.
//
// The importer walks the entry function, and inlines calls as it meets them. A generic value is bound to the
// IR values of its leaves. Each op has a handler, which adds the ops of the IR that it stands for. The
// builder checks those and infers their shapes, which must then fit the declared types. So a handler checks
// only what it relies on itself, and specialising a polymorphic program takes nothing but its arguments'
// shapes. Every failure leaves through the builder's escape, and is reported at the builder's location.
#pragma once

#include "hlo/import/import.h"
#include "hlo/regions.h"

typedef VECTOR(const GenericType *) LeafTypes;

typedef struct {
  const GenericProgram *program;
  const ImportOptions *options;
  Builder builder;
  Arena *arena;     // Freed when the import ends.
  Values *bindings; // By a generic value's id.
  Map functions;    // By name.
  Map handlers;     // By name, as they are first needed.
  Map copies;       // From the program's literals, origins and shardings to what has been made of them.
  const char *call_origin; // Of the innermost call that is being inlined, or NULL.
  Map known;               // From a value to its `Literal`, which has no bytes if only a run can tell.
  Map real_sizes;          // From a value with bounded dimensions, to a scalar or NULL for each dimension.
  const struct Tiling *manual_region; // The instances of the one that the op is in, or NULL.
  bool has_shardings;
  // Values with lower ids lie outside the reduction, sort or scatter whose region is being imported.
  int first_visible_id;
  bool has_platform_index;
  Values checks; // What a self-checking program returns.
} Importer;

// One op while it is being imported.
typedef struct {
  Importer *importer;
  Builder *builder;
  Arena *arena; // The importer's.
  const GenericOp *op;
  const char *name; // For messages.
  int variant;      // The handler's.
  AttributeList attributes;
  Values operands; // The leaves.
  LeafTypes result_types;
  Values results;
} Call;

enum {
  ANY_OPERANDS = -1,
  TAKES_TUPLES = 1,
  // Without one of these, an op refuses operands with bounded dimensions.
  BOUNDED_BY_RULE = 2, // The rules of the ops that it adds are all that it needs.
  BOUNDED_ITSELF = 4,
};

typedef struct {
  const char *name;
  void (*import)(Call *call);
  int operand_count;
  int flags;
  int variant;
} Handler;

// Each table ends with a row without a name. A custom call's handler has "@" before its target.
extern const Handler CORE_HANDLERS[], CONTROL_HANDLERS[], EFFECT_HANDLERS[], PRODUCT_HANDLERS[];
extern const Handler EXPANSION_HANDLERS[], CHLO_HANDLERS[], RANDOM_HANDLERS[], DYNAMIC_HANDLERS[];
extern const Handler BOUNDED_HANDLERS[], CUSTOM_CALL_HANDLERS[], SOLVER_HANDLERS[], CHECK_HANDLERS[];
extern const Handler COLLECTIVE_HANDLERS[], SHARDING_HANDLERS[];

// ---- importer.c

_Noreturn void call_fail(const Call *call, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void call_refuse(const Call *call, const char *format, ...) PRINTF_LIKE(2); // As unsupported.
void importer_try(Importer *importer, Status status);

// The message's arguments are evaluated only on failure.
#define REQUIRE(call, condition, ...) ((condition) ? (void)0 : call_fail(call, __VA_ARGS__))

// It is called after each op. One that may expand to very many calls it as it goes.
void check_value_count(const Call *call);

const Handler *find_handler(Importer *importer, const char *name); // NULL when there is none.

// Goes on as the op of that name would, with the call's operands and attributes as they are now.
void import_as(Call *call, const char *name);

Value *operand_at(const Call *call, int position);
void yield(Call *call, Value *result);
void yield_all(Call *call, Values results);

// A result's declared shape, with bounds in place of bounded sizes. The second refuses other open sizes.
Shape declared_result(const Call *call, int position);
Shape static_result(const Call *call, int position);

void append_leaf_types(Arena *arena, const GenericType *type, LeafTypes *leaves);
LeafTypes leaf_types_of(Arena *arena, GenericValues values);
Shape largest_shape(Arena *arena, const GenericType *type);

const GenericRegion *region_at(const Call *call, int position);
const GenericRegion *function_body(const Call *call, const char *name);

// Adds a region's ops to the builder's own region, and returns its results.
Values inline_region(Importer *importer, const GenericRegion *region, Values arguments);

// For a reduction, sort or scatter. The parameters have their declared shapes.
Region *import_isolated_region(Call *call, const GenericRegion *region);

// ---- entry.c

// The tree of a type with the shapes of its leaves' values, and a tuple of values.
const ShapeTree *tree_of_leaves(Arena *arena, const GenericType *type, Values leaves);
const ShapeTree *flat_tree(Arena *arena, Values leaves);

// ---- extent.c

// Refuses a program that is recursive, too deep or too large once inlined, in time linear in its own size.
void check_extent(Importer *importer, const GenericRegion *entry);

// ---- attributes.c: a getter without a fallback fails when the attribute is absent.

bool has_attribute(const Call *call, const char *name);
int64_t get_integer(const Call *call, const char *name);
int64_t get_integer_or(const Call *call, const char *name, int64_t fallback);
double get_float_or(const Call *call, const char *name, double fallback);
const char *get_string(const Call *call, const char *name);
const char *get_string_or(const Call *call, const char *name, const char *fallback);
Integers get_integers(const Call *call, const char *name); // Empty when it is absent.
Integers get_integers_or(const Call *call, const char *name, int count, int64_t filler);
int get_dimension(const Call *call, const char *name, int rank);
Literal get_literal(const Call *call, const char *name);     // In the module's memory.
AttributeList get_items(const Call *call, const char *name); // An array's or a dictionary's, or none.
int enumerator_of(const Call *call, const char *name, const Attribute *attribute,
                  const char *const *enumerators);
Integers literal_integers(const Call *call, const char *name, const Literal *literal);

// These hide attributes of the same names.
void set_attributes(Call *call, AttributeList attributes);
void set_attribute(Call *call, const char *name, Attribute attribute);

// The fields that the op table gives a kind. With `are_required`, only flags and lists may be absent.
Attributes get_fields(const Call *call, OpKind kind, bool are_required);

// Gives the window's absent lists their defaults, and reads `padding`.
void complete_window(const Call *call, Window *window, int rank);

// ---- known.c

// A small value's contents if they follow from constants and shapes alone, and else NULL.
const Literal *known_literal(Importer *importer, Value *value);

// The same as a list, which must be known.
Integers known_integers(const Call *call, const char *name, Value *value);

// ---- core.c

// The type's kind, with all integers alike. Each class can be promoted to the later ones.
static inline ElementKind number_class(ElementType type) {
  return type_is_integer(type) ? KIND_SIGNED : type_kind(type);
}

void import_elementwise(Call *call); // The variant is the kind.

// Adds an op on the call's operands, and yields its results.
void yield_op(Call *call, OpKind kind, const Attributes *attributes, Region *const *regions, int region_count,
              Shape given);
void yield_reduce_window(Call *call, const GenericRegion *reducer);
void yield_sort(Call *call, const GenericRegion *comparator, int64_t dimension);

// ---- elementwise_regions.c

// Whether a region has only elementwise ops and splats, on values of one size, and uses no outer value.
bool is_elementwise_region(const Region *region);

// ---- control.c

void import_identity(Call *call);
void import_nothing(Call *call);

// ---- expansions.c and chlo.c

ElementType bits_type(const Call *call, ElementType type); // The unsigned type, or bool, of the same width.
Value *reinterpret(Builder *builder, Value *value, ElementType type); // A bitcast, if it needs one.
Value *stack_last(Builder *builder, Values values);                   // Along a new last dimension.

// Applies a region of scalars at each position of the call's operands.
Value *map_operands(Call *call, Region *computation);

// ---- effects.c

Value *build_token(Builder *builder);

// ---- custom_calls.c

const GenericRegion *called_computation(const Call *call);

// ---- host_functions.c

// A custom call whose target the host program has registered.
void import_host_function(Call *call, const char *target);

// ---- dynamic.c

// Makes an operand that is known at import into a list attribute.
void set_known_attribute(Call *call, const char *name, int operand);

// Removes the last operand, and returns its value.
int64_t take_known_integer(Call *call, const char *name);

// Gives a result's declared type the sizes that a value holds.
void set_result_sizes(Call *call, int result, Value *sizes);

// ---- bounded.c: a value with bounded dimensions has the sizes of its bounds, and its real sizes beside it.

Value *const *real_sizes_of(const Importer *importer, const Value *value); // NULL when it has none.
Value *real_size(Importer *importer, Value *value, int dimension);         // An s32, also of a static size.
bool has_bounded_value(const Importer *importer, Values values);
Value *clamp_size(Call *call, Value *size, int64_t bound);                        // As an s32.
void set_real_sizes(Importer *importer, const Value *value, Value *const *sizes); // Of a new value.
Value *with_real_sizes(Importer *importer, Value *value, Value *const *sizes);    // A new value.

// The value less the real sizes of dimensions that its type calls static.
Value *fit_real_sizes(Importer *importer, Value *value, const GenericType *type);

// Loops and branches pass real sizes as more values, after the others, one for each bound in `types`.
Values append_real_sizes(Call *call, Values values, LeafTypes types);
Values attach_real_sizes(Importer *importer, Values values, LeafTypes types);

// The real elements moved to the start of a flat array, in row-major order.
Value *compact_elements(Importer *importer, Value *value);
Value *reshape_bounded(Importer *importer, Value *value, Integers bounds, Value *const *sizes);

// ---- bounded_rules.c

// Makes the builder's ops from `first_op` on ignore padding, and gives their results real sizes.
void apply_bounded_rules(Call *call, int first_op);
