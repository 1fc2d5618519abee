#include "tests/saved/mutator.h"

#include <stdlib.h>

#include "actors/saved_program.h"

enum { WIRE_TYPE_MASK = 7, WIRE_VARINT = 0, WIRE_BYTES = 2, DEEPEST = 64, WORD_BITS = 64, SMALL = 32 };

typedef struct {
  unsigned seed;
  int64_t passed; // Fields so far, at all depths.
  int64_t chosen;
} Mutation;

static bool is_message(Bytes bytes) {
  uint64_t number = 0;
  Bytes value;
  while (bytes.size > 0) {
    if (!wire_read_field(&bytes, &number, &value) || number == 0 || number >= SMALL) {
      return false;
    }
  }
  return true;
}

// As the format has it, with the sign in the lowest bit.
static uint64_t other_integer(Mutation *mutation, uint64_t old) {
  uint64_t random = rand_r(&mutation->seed);
  uint64_t power = (uint64_t)1 << random % WORD_BITS;
  uint64_t choices[] = {old + 2, old - 2, 2 * old, old / 4 * 2, random % SMALL, power, power - 2};
  return choices[rand_r(&mutation->seed) % COUNT_OF(choices)];
}

static void change_field(Mutation *mutation, Text *changed, Bytes whole, uint64_t number, Bytes value) {
  enum { DROP, REPEAT, ADD_NEXT, CHOICE_COUNT = 8 };
  int choice = rand_r(&mutation->seed) % CHOICE_COUNT;
  bool is_integer = (*whole.start & WIRE_TYPE_MASK) == WIRE_VARINT;
  uint64_t old = 0;
  if (choice == REPEAT || choice == ADD_NEXT || (choice != DROP && !is_integer)) {
    text_append_bytes(changed, whole.start, whole.size);
  }
  if (choice == REPEAT) {
    text_append_bytes(changed, whole.start, whole.size);
  } else if (choice == ADD_NEXT) {
    wire_append_integer(changed, (int)number + 1, other_integer(mutation, 0)); // It may be absent, as 0 is.
  } else if (choice != DROP && is_integer && wire_read_varint(&value, &old)) {
    wire_append_integer(changed, (int)number, other_integer(mutation, old));
  }
}

static void copy_message(Mutation *mutation, Text *changed, Bytes message, int depth) {
  uint64_t number = 0;
  Bytes value;
  for (Bytes rest = message; wire_read_field(&rest, &number, &value); message = rest) {
    Bytes whole = {message.start, message.size - rest.size};
    if (mutation->passed++ == mutation->chosen) {
      change_field(mutation, changed, whole, number, value);
    } else if ((*whole.start & WIRE_TYPE_MASK) == WIRE_BYTES && depth < DEEPEST && is_message(value)) {
      size_t start = wire_begin_field(changed, (int)number);
      copy_message(mutation, changed, value, depth + 1);
      wire_end_field(changed, start);
    } else {
      text_append_bytes(changed, whole.start, whole.size);
    }
  }
}

void mutate_saved_file(Text *changed, Bytes file, unsigned seed) {
  Bytes record = {file.start + FILE_HEADER_BYTES, file.size - FILE_HEADER_BYTES};
  Mutation count = {.chosen = -1};
  Text copy = {0};
  copy_message(&count, &copy, record, 0);
  text_free(&copy);
  Mutation mutation = {seed};
  mutation.chosen = rand_r(&mutation.seed) % (count.passed + 1);
  text_append_bytes(changed, file.start, FILE_HEADER_BYTES);
  copy_message(&mutation, changed, record, 0);
}
