// The scanner's numbers, strings and literals.
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/element.h"
#include "hlo/readers/scanner.h"

enum { DECIMAL = 10, HEXADECIMAL = 16, SHORT_NUMBER_LENGTH = 64 };

int digit_value(char character) {
  if (character >= '0' && character <= '9') {
    return character - '0';
  }
  int lower = character | ('a' ^ 'A');
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + DECIMAL : NOT_A_DIGIT;
}

static uint64_t scan_digits(Scanner *scanner, int base) {
  if (digit_value(scan_peek(scanner)) >= base) {
    scan_fail_expecting(scanner, "an integer");
  }
  uint64_t value = 0;
  const char *next = scanner->next;
  for (; next < scanner->end && digit_value(*next) < base; next++) {
    if (__builtin_mul_overflow(value, base, &value) ||
        __builtin_add_overflow(value, digit_value(*next), &value)) {
      scan_fail(scanner, "the integer does not fit in 64 bits");
    }
  }
  scanner->next = next;
  return value;
}

static bool accept_hexadecimal_prefix(Scanner *scanner) {
  bool found = scan_peek(scanner) == '0' && scanner->end - scanner->next > 2 && scanner->next[1] == 'x';
  scanner->next += found ? 2 : 0;
  return found;
}

// An integer that fits in `bits`, with or without a sign.
static int64_t scan_bits(Scanner *scanner, int bits) {
  Scanner start = *scanner;
  bool is_negative = scan_accept(scanner, "-");
  uint64_t magnitude = scan_digits(scanner, accept_hexadecimal_prefix(scanner) ? HEXADECIMAL : DECIMAL);
  uint64_t half = (uint64_t)1 << (bits - 1);
  if (magnitude > (is_negative ? half : half - 1 + half)) {
    scan_fail(&start, "the integer does not fit in %d bits", bits);
  }
  return (int64_t)(is_negative ? -magnitude : magnitude);
}

int64_t scan_integer(Scanner *scanner) {
  return scan_bits(scanner, type_bits(TYPE_S64));
}

int64_t scan_size(Scanner *scanner) {
  uint64_t size = scan_digits(scanner, DECIMAL);
  if (size > INT64_MAX) {
    scan_fail(scanner, "the size is too large");
  }
  return (int64_t)size;
}

double scan_float(Scanner *scanner) {
  Scanner start = *scanner;
  Word word = scan_word(scanner, "+-");
  char room[SHORT_NUMBER_LENGTH] = {0};
  const char *text = word.length < SHORT_NUMBER_LENGTH ? memcpy(room, word.bytes, word.length)
                                                       : word_copy(scanner->arena, word);
  // The process's own locale may have a decimal comma.
  locale_t locale = newlocale(LC_ALL_MASK, "C", NULL);
  char *end = NULL;
  double value = strtod_l(text, &end, locale);
  freelocale(locale);
  if (word.length == 0 || *end) {
    scan_fail_expecting(&start, "a number");
  }
  return value;
}

static int64_t scan_integer_or_bool(Scanner *scanner, int bits) {
  if (scan_accept(scanner, "true")) {
    return 1;
  }
  return scan_accept(scanner, "false") ? 0 : scan_bits(scanner, bits);
}

Integers scan_integers(Scanner *scanner, const char *opening, const char *closing) {
  VECTOR(int64_t) list = {0};
  scan_expect(scanner, opening);
  while (scan_list_goes_on(scanner, closing, list.count)) {
    VECTOR_PUSH(scanner->arena, list, scan_integer_or_bool(scanner, type_bits(TYPE_S64)));
  }
  return (Integers){list.items, list.count};
}

// Reads the number of an escape, or returns -1 if it has too few digits. The closing quote ends any look
// ahead.
static int escaped_number(const char *digits, int base, int length) {
  int number = 0;
  for (int position = 0; position < length; position++) {
    int digit = digit_value(digits[position]);
    if (digit == NOT_A_DIGIT || digit >= base) {
      return -1;
    }
    number = number * base + digit;
  }
  return number;
}

static const char *scan_escaped_string(Scanner *scanner, int base, int digit_count) {
  size_t length = 0;
  const char *raw = scan_raw_string(scanner, &length);
  char *string = arena_allocate(scanner->arena, length + 1);
  char *out = string;
  for (const char *next = raw; next < raw + length; next++) {
    if (*next != '\\') {
      *out++ = *next;
      continue;
    }
    int number = escaped_number(++next, base, digit_count);
    if (number >= 0) {
      *out++ = (char)number;
      next += digit_count - 1;
    } else {
      *out++ = (char)(*next == 'n' ? '\n' : *next == 't' ? '\t' : *next);
    }
  }
  return string;
}

const char *scan_string(Scanner *scanner) {
  return scan_escaped_string(scanner, HEXADECIMAL, 2);
}

const char *scan_c_string(Scanner *scanner) {
  enum { OCTAL = 8 };
  return scan_escaped_string(scanner, OCTAL, 3);
}

// HLO writes a NaN's mantissa after it unless that is the quiet bit alone, as in "nan(0x400001)".
static void scan_nan_payload(Scanner *scanner, ElementType type, void *element) {
  uint64_t infinity = 0;
  uint64_t bits = 0;
  element_from_double(type, INFINITY, &infinity);
  memcpy(&bits, element, type_bytes(type));
  uint64_t mantissa_mask = (infinity & -infinity) - 1;
  uint64_t payload = (uint64_t)scan_integer(scanner);
  if (!isinf(element_to_double(type, &infinity)) || payload == 0 || payload > mantissa_mask) {
    scan_fail(scanner, "%s has no NaN with this payload", type_name(type));
  }
  scan_expect(scanner, ")");
  bits = (bits & ~mantissa_mask) | payload;
  memcpy(element, &bits, type_bytes(type));
}

static void scan_float_element(Scanner *scanner, ElementType type, void *out_element) {
  Scanner ahead = *scanner;
  if (accept_hexadecimal_prefix(&ahead)) {
    int64_t bits = scan_bits(scanner, type_bits(type));
    memcpy(out_element, &bits, type_bytes(type));
  } else {
    double value = scan_float(scanner);
    element_from_double(type, value, out_element);
    if (isnan(value) && scan_accept(scanner, "(")) {
      scan_nan_payload(scanner, type, out_element);
    }
  }
}

void scan_element(Scanner *scanner, ElementType type, void *out_element) {
  ElementType part = type_real_part(type);
  switch (type_kind(type)) {
  case KIND_TOKEN:
    scan_fail(scanner, "a token has no elements");
  case KIND_COMPLEX:
    scan_expect(scanner, "(");
    scan_float_element(scanner, part, out_element);
    scan_expect(scanner, ",");
    scan_float_element(scanner, part, (char *)out_element + type_bytes(part));
    scan_expect(scanner, ")");
    break;
  case KIND_FLOAT:
    scan_float_element(scanner, type, out_element);
    break;
  default:
    if (type_kind(type) == KIND_UNSIGNED && scan_sees(scanner, "-")) {
      scan_fail_expecting(scanner, "an unsigned integer");
    }
    element_from_integer(type, scan_integer_or_bool(scanner, type_bits(type)), out_element);
  }
}

typedef struct {
  Shape shape;
  const char *opening;
  const char *closing;
  char *next;
} LiteralWriter;

static void scan_dimension(Scanner *scanner, LiteralWriter *writer, int dimension) {
  if (dimension == writer->shape.rank) {
    scan_element(scanner, writer->shape.type, writer->next);
    writer->next += type_bytes(writer->shape.type);
    return;
  }
  scan_expect(scanner, writer->opening);
  int64_t size = writer->shape.sizes[dimension];
  int64_t count = 0;
  bool goes_on = scan_list_goes_on(scanner, writer->closing, count);
  while (goes_on && count < size) {
    scan_dimension(scanner, writer, dimension + 1);
    goes_on = scan_list_goes_on(scanner, writer->closing, ++count);
  }
  if (goes_on || count < size) {
    scan_fail(scanner, "dimension %d of the constant must have %" PRId64 " entries", dimension, size);
  }
}

Literal scan_literal(Scanner *scanner, Shape shape, const char *opening, const char *closing) {
  scan_try(scanner, status_context(shape_check(shape, MAX_PROGRAM_RANK), "a constant needs a static shape"));
  if (!scan_sees(scanner, opening)) {
    void *element = arena_allocate(scanner->arena, MAX_ELEMENT_BYTES);
    scan_element(scanner, shape.type, element);
    return (Literal){shape, element, true};
  }
  if (shape_element_count(shape) > scanner->end - scanner->next) {
    scan_fail(scanner, "the constant has too few elements for %s", shape_string(scanner->arena, shape));
  }
  char *bytes = arena_try_allocate(scanner->arena, shape_bytes(shape));
  if (!bytes) {
    scan_try(scanner, status_error(STATUS_OUT_OF_MEMORY, "there is no memory for this constant"));
  }
  scan_dimension(scanner, &(LiteralWriter){shape, opening, closing, bytes}, 0);
  return (Literal){shape, bytes, false};
}
