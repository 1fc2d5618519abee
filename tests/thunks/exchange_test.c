// How exchanges become steps. tests/api/collective_test.c runs them.
#include "tests/thunks/handmade.h"
#include "thunks/steps.h"

enum { ROW_BYTES = 64, DEVICES = 2 };

static const int64_t BOTH[] = {0, 1};
static const int64_t SWAPPED[] = {1, 0};
static const int64_t ZEROS[] = {0, 0};
static const Exchange GATHER = {0, DEVICES, {BOTH, DEVICES}, {ZEROS, DEVICES}, {ZEROS, DEVICES}};

// Returns the result.
static Slice add_exchange(Program *program, const Exchange *exchange, Slice pieces) {
  Slice rows = temporary(program, (int64_t)ROW_BYTES * (exchange->sums ? 1 : DEVICES));
  add_thunk(program, program->executable->root, THUNK_EXCHANGE, SLICES(pieces, written(rows)))->exchange =
      exchange;
  program->executable->widest_exchange = DEVICES;
  return rows;
}

static void add_reader(Program *program, Slice slice) {
  Slice copy = written(temporary(program, slice.size));
  add_thunk(program, program->executable->root, THUNK_COPY, SLICES(slice, copy));
}

// An exchange is X if it overlaps and otherwise x, a segment is s, and an await is the digit of its lag.
static void expect_steps(Program *program, const char *expected) {
  ASSERT_OK(program_load(program));
  Text text = {0};
  FOR_EACH (step, program->loaded->steps) {
    if (step->kind == STEP_AWAIT) {
      text_append(&text, "%d", step->lag);
    } else {
      text_append(&text, step->kind == STEP_SEGMENT ? "s" : step->exchange.overlaps ? "X" : "x");
    }
  }
  CU_ASSERT_STRING_EQUAL(text_string(&text), expected);
  text_free(&text);
  program_destroy(program);
}

DEVICE_TEST(exchanges_that_are_needed_at_once_stay_on_the_stream) {
  Program program = program_create(stream, 1, 0);
  Slice rows = add_exchange(&program, &GATHER, parameter(0, ROW_BYTES));
  add_reader(&program, add_exchange(&program, &GATHER, part(rows, 0, ROW_BYTES)));
  expect_steps(&program, "xxs");
}

DEVICE_TEST(work_waits_only_for_the_exchanges_that_it_needs) {
  Program program = program_create(stream, 1, 0);
  Slice argument = parameter(0, ROW_BYTES);
  Slice first = add_exchange(&program, &GATHER, argument);
  add_reader(&program, argument);
  add_exchange(&program, &GATHER, argument);
  add_reader(&program, first);
  expect_steps(&program, "XsX1s0");
}

DEVICE_TEST(pieces_are_not_overwritten_while_others_may_read_them) {
  Program program = program_create(stream, 1, 0);
  Slice pieces = temporary(&program, ROW_BYTES);
  add_exchange(&program, &GATHER, pieces);
  add_reader(&program, pieces);
  add_fill(&program, program.executable->root, pieces, 0);
  expect_steps(&program, "Xs0s");
}

static CollectiveKind kind_of(Stream *stream, const int64_t *sources, const int64_t *pieces, bool sums) {
  Program program = program_create(stream, 1, 0);
  add_statements(&program, program.executable->root, "",
                 SLICES(parameter(0, 1), parameter(0, 1), parameter(0, 1)));
  Exchange exchange = {0, DEVICES, {sources, DEVICES}, {ZEROS, DEVICES}, {pieces, DEVICES}, sums};
  add_exchange(&program, &exchange, parameter(0, (int64_t)DEVICES * ROW_BYTES));
  ASSERT_OK(program_load(&program));
  CollectiveKind kind = program.loaded->steps.items[1]->exchange.kind;
  program_destroy(&program);
  return kind;
}

DEVICE_TEST(a_network_is_told_which_collective_an_exchange_is) {
  CU_ASSERT_EQUAL(kind_of(stream, BOTH, ZEROS, false), COLLECTIVE_ALL_GATHER);
  CU_ASSERT_EQUAL(kind_of(stream, BOTH, ZEROS, true), COLLECTIVE_ALL_REDUCE);
  CU_ASSERT_EQUAL(kind_of(stream, BOTH, BOTH, true), COLLECTIVE_REDUCE_SCATTER);
  CU_ASSERT_EQUAL(kind_of(stream, BOTH, BOTH, false), COLLECTIVE_PARCELS);
  CU_ASSERT_EQUAL(kind_of(stream, SWAPPED, ZEROS, false), COLLECTIVE_PARCELS);
  CU_ASSERT_EQUAL(kind_of(stream, BOTH, SWAPPED, true), COLLECTIVE_PARCELS);
}
