// Proves that a mask depends only on how far a key is from its query, as causal masks and windows do.
#include <stdlib.h>

#include "base/element.h"
#include "base/integers.h"
#include "compiler/passes/attention/site.h"

enum {
  DEEPEST_SEARCH = 10,
  // With positions and each term below these, nothing overflows an s32.
  LARGEST_TERM = 1 << 24,
  LARGEST_SLOPE = 2,
};

// query * per_query + key * per_key + constant
typedef struct {
  int64_t per_query;
  int64_t per_key;
  int64_t constant;
} Linear;

static bool set_slope(const Site *site, Integers axes, int64_t slope, Linear *linear) {
  bool is_query = integers_equal(axes, site->query);
  *(is_query ? &linear->per_query : &linear->per_key) = slope;
  return (is_query || integers_equal(axes, site->key)) && space_extent(&site->space, axes) < LARGEST_TERM;
}

static bool is_small(int64_t integer) {
  return integer > -LARGEST_TERM && integer < LARGEST_TERM;
}

static bool linear_of_literal(const Site *site, Array array, Linear *out_linear) {
  const Literal *literal = &array.value->op->attributes.literal;
  ElementType type = literal->shape.type;
  int64_t first = element_to_integer(type, literal_element(literal, 0));
  int64_t second = array.axes.count ? element_to_integer(type, literal_element(literal, 1)) : first;
  *out_linear = (Linear){.constant = first};
  if (!is_small(first) || !is_small(second) ||
      (array.axes.count && !set_slope(site, array.axes, second - first, out_linear))) {
    return false;
  }
  for (int64_t position = 2; position < count_of(array.value); position++) {
    if (element_to_integer(type, literal_element(literal, position)) != first + position * (second - first)) {
      return false;
    }
  }
  return true;
}

static bool linear_of(const Site *site, Array array, int depth, Linear *out_linear);

static bool linear_of_operands(const Site *site, Array array, int64_t sign, int depth, Linear *out_linear) {
  Linear left;
  Linear right;
  if (!linear_of(site, array_operand(array, 0), depth + 1, &left) ||
      !linear_of(site, array_operand(array, 1), depth + 1, &right)) {
    return false;
  }
  *out_linear = (Linear){left.per_query + sign * right.per_query, left.per_key + sign * right.per_key,
                         left.constant + sign * right.constant};
  return true;
}

static bool linear_of_op(const Site *site, Array array, int depth, Linear *out_linear) {
  const Op *op = array.value->op;
  Integers axes;
  *out_linear = (Linear){0};
  switch (op->kind) {
  case OP_CONSTANT:
    return linear_of_literal(site, array, out_linear);
  case OP_IOTA:
    return array_axes_in(&site->space, array, INTEGERS(op->attributes.dimension), &axes) &&
           set_slope(site, axes, 1, out_linear);
  case OP_CONVERT:
    return linear_of(site, array_operand(array, 0), depth + 1, out_linear);
  case OP_ADD:
  case OP_SUBTRACT:
    return linear_of_operands(site, array, op->kind == OP_ADD ? 1 : -1, depth, out_linear);
  default:
    return false;
  }
}

static bool linear_of(const Site *site, Array array, int depth, Linear *out_linear) {
  array = array_unviewed(&site->space, array, true);
  ElementType type = array.value->shape.type;
  return array.value->op && depth < DEEPEST_SEARCH && (type == TYPE_S32 || type == TYPE_S64) &&
         linear_of_op(site, array, depth, out_linear) && is_small(out_linear->constant) &&
         llabs(out_linear->per_query) <= LARGEST_SLOPE && llabs(out_linear->per_key) <= LARGEST_SLOPE;
}

static bool holds(CompareDirection direction, double left, double right) {
  const bool answers[] = {
      [COMPARE_EQ] = left == right, [COMPARE_NE] = left != right, [COMPARE_GE] = left >= right,
      [COMPARE_GT] = left > right,  [COMPARE_LE] = left <= right, [COMPARE_LT] = left < right};
  return answers[direction];
}

// For `difference` compared with 0.
static bool band_of_inequality(Linear difference, CompareDirection direction, Band *out_band) {
  if (direction == COMPARE_EQ || direction == COMPARE_NE || llabs(difference.per_key) != 1 ||
      difference.per_query != -difference.per_key) {
    return false;
  }
  // Now the diagonal is compared with `edge`, and the answer changes between `last` and the next one.
  direction = difference.per_key > 0 ? direction : mirrored_direction(direction);
  int64_t edge = -difference.constant * difference.per_key;
  int64_t last = direction == COMPARE_LE || direction == COMPARE_GT ? edge : edge - 1;
  bool inside = holds(direction, 0, (double)edge);
  *out_band = last >= 0 ? (Band){-ANY_DIAGONAL, last, inside, !inside}
                        : (Band){last + 1, ANY_DIAGONAL, inside, !inside};
  return true;
}

static double element_at(const Site *site, Array array, int64_t query, int64_t key) {
  const Literal *literal = &array.value->op->attributes.literal;
  int64_t inner_size = site->space.sizes.items[array.axes.items[1]];
  bool is_key_inner = array.axes.items[1] == site->key.items[0];
  int64_t position = is_key_inner ? query * inner_size + key : key * inner_size + query;
  return element_to_double(literal->shape.type, literal_element(literal, position));
}

// The first row and column give the band, and the rest must agree.
static bool band_of_literal(const Site *site, Array array, Band *out_band) {
  const Space *space = &site->space;
  if (!axes_are_same_set(space, array.axes, JOIN(space->arena, site->query, site->key))) {
    return false;
  }
  int64_t queries = space_extent(space, site->query);
  int64_t keys = space_extent(space, site->key);
  Band band = {.inside = element_at(site, array, 0, 0)};
  while (band.highest + 1 < keys && element_at(site, array, 0, band.highest + 1) == band.inside) {
    band.highest++;
  }
  while (1 - band.lowest < queries && element_at(site, array, 1 - band.lowest, 0) == band.inside) {
    band.lowest--;
  }
  band.outside = band.highest + 1 < keys ? element_at(site, array, 0, keys - 1)
                                         : element_at(site, array, queries - 1, 0);
  for (int64_t query = 0; query < queries; query++) {
    for (int64_t key = 0; key < keys; key++) {
      bool is_inside = key - query >= band.lowest && key - query <= band.highest;
      if (element_at(site, array, query, key) != (is_inside ? band.inside : band.outside)) {
        return false;
      }
    }
  }
  *out_band = band;
  return true;
}

static bool band_at_depth(const Site *site, Array array, int depth, Band *out_band);

// What an elementwise op gives if one operand is `*number`, and the others are constants.
static bool map_number(const Op *op, int varying, double *number) {
  double operands[] = {*number, *number, *number};
  for (int position = 0; position < op->operands.count; position++) {
    if (position != varying && !splat_number(operand_at(op, position), &operands[position])) {
      return false;
    }
  }
  ElementType type = result_shape(op).type;
  switch (op->kind) {
  case OP_NOT:
    *number = operands[0] == 0;
    return type == TYPE_BOOL;
  case OP_SELECT:
    *number = operands[operands[0] != 0 ? 1 : 2];
    return true;
  case OP_COMPARE:
    *number = holds(op->attributes.compare.direction, operands[0], operands[1]);
    return !op->attributes.compare.total_order;
  case OP_CONVERT:
    *number = rounded_to(type, operands[0]);
    return operands[0] == 0 || operands[0] == 1 || is_float_conversion(op);
  case OP_SUBTRACT:
  case OP_MULTIPLY:
    *number =
        rounded_to(type, op->kind == OP_SUBTRACT ? operands[0] - operands[1] : operands[0] * operands[1]);
    return type_kind(type) == KIND_FLOAT;
  default:
    return false;
  }
}

// An "and" of bands of true, or an "or" of bands of false.
static bool band_of_overlap(const Site *site, Array array, int depth, Band *out_band) {
  bool inside = array.value->op->kind == OP_AND;
  *out_band = (Band){-ANY_DIAGONAL, ANY_DIAGONAL, inside, !inside};
  for (int position = 0; position < 2; position++) {
    Band band;
    if (!band_at_depth(site, array_operand(array, position), depth + 1, &band) || band.inside != inside ||
        band.outside != !inside) {
      return false;
    }
    out_band->lowest = larger(out_band->lowest, band.lowest);
    out_band->highest = smaller(out_band->highest, band.highest);
  }
  return true;
}

static bool band_at_depth(const Site *site, Array array, int depth, Band *out_band) {
  array = array_unviewed(&site->space, array, true);
  const Op *op = array.value->op;
  if (!op || depth == DEEPEST_SEARCH || type_kind(array.value->shape.type) == KIND_COMPLEX) {
    return false;
  }
  if (op->kind == OP_CONSTANT) {
    return band_of_literal(site, array, out_band);
  }
  if (op->kind == OP_AND || op->kind == OP_OR) {
    return band_of_overlap(site, array, depth, out_band);
  }
  Linear difference;
  if (op->kind == OP_COMPARE && linear_of_operands(site, array, -1, depth, &difference)) {
    return band_of_inequality(difference, op->attributes.compare.direction, out_band);
  }
  if (!op_is_elementwise(op->kind)) {
    return false;
  }
  int varying = op->operands.count > 1 && splat_element(operand_at(op, 0));
  return band_at_depth(site, array_operand(array, varying), depth + 1, out_band) &&
         map_number(op, varying, &out_band->inside) && map_number(op, varying, &out_band->outside);
}

bool band_of(const Site *site, Array array, Band *out_band) {
  return band_at_depth(site, array, 0, out_band);
}
