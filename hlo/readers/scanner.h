// A cursor over program text, for the readers of text formats. Every call first passes over white space and
// comments. An error leaves through the escape, and names the file, line and column.
// A copy of a scanner is a bookmark.
#pragma once

#include <stddef.h>

#include "hlo/escape.h"
#include "hlo/ir.h"

typedef struct {
  Escape *escape;
  Arena *arena;
  const char *file_name;
  const char *next;
  const char *end;
  const char *line_start;
  int line;
  int depth;
} Scanner;

// A piece of the text. It is not terminated.
typedef struct {
  const char *bytes;
  int length;
} Word;

// Passes over a byte-order mark.
Scanner scanner_start(Escape *escape, Arena *arena, const char *file_name, const char *bytes, size_t size);

// Of what comes next.
Location scan_location(Scanner *scanner);

_Noreturn void scan_fail(Scanner *scanner, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void scan_fail_expecting(Scanner *scanner, const char *what); // Also shows what is there.
void scan_try(Scanner *scanner, Status status);                         // Fails if the status does.

// Put around anything recursive. They keep the depth within MAX_NESTING.
void scan_enter(Scanner *scanner);
void scan_leave(Scanner *scanner);

bool scan_at_end(Scanner *scanner);
char scan_peek(Scanner *scanner); // 0 at the end.

// These match exact characters. If the last is a word's, the text must not go on with another.
bool scan_sees(Scanner *scanner, const char *text);
bool scan_accept(Scanner *scanner, const char *text);
void scan_expect(Scanner *scanner, const char *text);

// Steps through a list that is open: `for (int count = 0; scan_list_goes_on(scanner, "]", count); count++)`.
// It takes the commas and the closing text.
bool scan_list_goes_on(Scanner *scanner, const char *closing, int64_t count);

// Letters, digits, "_", "." and "$", and any of `more`. It may be empty.
Word scan_word(Scanner *scanner, const char *more);
bool word_is(Word word, const char *text);
const char *word_copy(Arena *arena, Word word);

// The value of a hexadecimal digit.
enum { NOT_A_DIGIT = 16 };
int digit_value(char character);

// Decimal, or hexadecimal after "0x". Values from 2^63 to 2^64 - 1 keep their bits.
int64_t scan_integer(Scanner *scanner);
int64_t scan_size(Scanner *scanner); // Decimal digits alone, as in "0x4xf32".
double scan_float(Scanner *scanner); // Also "inf" and "nan", with a sign.

// Integers separated by commas, between an opening and a closing text. "true" and "false" are 1 and 0.
Integers scan_integers(Scanner *scanner, const char *opening, const char *closing);

// What stands between quotes, as it is, and with its escapes (MLIR's) resolved.
const char *scan_raw_string(Scanner *scanner, size_t *out_length);
const char *scan_string(Scanner *scanner);
const char *scan_c_string(Scanner *scanner); // The same with HLO's escapes, whose numbers are octal.

// A bool, a number, a float's bits in hexadecimal, or "(real, imaginary)".
void scan_element(Scanner *scanner, ElementType type, void *out_element);

// Elements in a list for each dimension, as in "[[1, 2], [3, 4]]", or one element, which is a splat.
Literal scan_literal(Scanner *scanner, Shape shape, const char *opening, const char *closing);

// Passes from an opening bracket, of any of the four kinds, to the one that closes it.
void scan_skip_group(Scanner *scanner);
