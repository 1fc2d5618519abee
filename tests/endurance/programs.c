#include "tests/endurance/programs.h"
#include <string.h>

#define TWICE(size)                                                                                          \
  "HloModule twice, input_output_alias={ {}: (0, {}, may-alias) }\n"                                         \
  "ENTRY main {\n"                                                                                           \
  "  x = s32[" #size "] parameter(0)\n"                                                                      \
  "  ROOT sum = s32[" #size "] add(x, x)\n"                                                                  \
  "}"

const char TWICE_SMALL[] = TWICE(4);
const char TWICE_LARGE[] = TWICE(100000);

const char TWICE_ANY_SIZE[] = "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
                              "  %sum = stablehlo.add %x, %x : tensor<?xi32>\n"
                              "  return %sum : tensor<?xi32>\n"
                              "}";

// The loop's test, for a state of a counter and one more leaf.
#define THREE_TURNS(leaf)                                                                                    \
  "goes_on {\n"                                                                                              \
  "  state = (s32[], " leaf ") parameter(0)\n"                                                               \
  "  turn = s32[] get-tuple-element(state), index=0\n"                                                       \
  "  three = s32[] constant(3)\n"                                                                            \
  "  ROOT below = pred[] compare(turn, three), direction=LT\n"                                               \
  "}\n"

// Its body, in which `work` makes `after` of `before`.
#define TURN(leaf, work)                                                                                     \
  "step {\n"                                                                                                 \
  "  state = (s32[], " leaf ") parameter(0)\n"                                                               \
  "  turn = s32[] get-tuple-element(state), index=0\n"                                                       \
  "  before = " leaf " get-tuple-element(state), index=1\n"                                                  \
  "  one = s32[] constant(1)\n"                                                                              \
  "  next = s32[] add(turn, one)\n" work "  ROOT both = (s32[], " leaf ") tuple(next, after)\n"              \
  "}\n"

// In main, this makes `last` of `first`.
#define LOOP(leaf)                                                                                           \
  "  zero = s32[] constant(0)\n"                                                                             \
  "  start = (s32[], " leaf ") tuple(zero, first)\n"                                                         \
  "  end = (s32[], " leaf ") while(start), condition=goes_on, body=step\n"                                   \
  "  last = " leaf " get-tuple-element(end), index=1\n"

// clang-format off
// The loop raises the identity to a power, but the compiler cannot know that it is one.
const char TWICE_BY_LOOP_AND_LIBRARY[] =
    "HloModule the_long_way\n"
    "less {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = pred[] compare(a, b), direction=LT\n}\n"
    "add {\n  a = f32[] parameter(0)\n  b = f32[] parameter(1)\n  ROOT c = f32[] add(a, b)\n}\n"
    THREE_TURNS("f32[192,192]")
    TURN("f32[192,192]", "  after = f32[192,192] dot(before, before), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n")
    "ENTRY main {\n"
    "  x = s32[4] parameter(0)\n"
    "  sorted = s32[4] sort(x), dimensions={0}, to_apply=less\n"
    "  least = s32[1] slice(sorted), slice={[0:1]}\n"
    "  nought = s32[] reshape(least)\n"
    "  shift = s32[192,192] broadcast(nought), dimensions={}\n"
    "  rows = s32[192,192] iota(), iota_dimension=0\n"
    "  columns = s32[192,192] iota(), iota_dimension=1\n"
    "  shifted = s32[192,192] add(rows, shift)\n"
    "  diagonal = pred[192,192] compare(shifted, columns), direction=EQ\n"
    "  first = f32[192,192] convert(diagonal)\n"
    LOOP("f32[192,192]")
    "  none = f32[] constant(0)\n"
    "  ones = f32[192] reduce(last, none), dimensions={1}, to_apply=add\n"
    "  four = f32[4] slice(ones), slice={[0:4]}\n"
    "  units = s32[4] convert(four)\n"
    "  same = s32[4] multiply(x, units)\n"
    "  ROOT sum = s32[4] add(same, x)\n"
    "}";

const char TWICE_BY_CUSTOM_CALL[] =
    "HloModule by_custom_call\n"
    THREE_TURNS("s32[4]")
    TURN("s32[4]", "  after = s32[4] custom-call(before), custom_call_target=\"leave\", backend_config={how = \"so\"}, "
                   "output_to_operand_aliasing={{}: (0, {})}\n")
    "ENTRY main {\n"
    "  first = s32[4] parameter(0)\n"
    LOOP("s32[4]")
    "  ROOT sum = s32[4] add(first, last)\n"
    "}";

const char TWICE_BY_ALL_REDUCE[] =
    "HloModule by_all_reduce, replica_count=2\n"
    "add {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = s32[] add(a, b)\n}\n"
    "most {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = s32[] maximum(a, b)\n}\n"
    "ENTRY main {\n"
    "  x = s32[4] parameter(0)\n"
    "  sum = s32[4] all-reduce(x), replica_groups={}, to_apply=add\n"
    "  ROOT same = s32[4] all-reduce(sum), replica_groups={}, to_apply=most\n"
    "}";

// The sort can go on while the large array is reduced.
const char TWICE_BY_OVERLAP[] =
    "HloModule by_overlap, replica_count=2\n"
    "add {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = s32[] add(a, b)\n}\n"
    "less {\n  a = s32[] parameter(0)\n  b = s32[] parameter(1)\n  ROOT c = pred[] compare(a, b), direction=LT\n}\n"
    "ENTRY main {\n"
    "  x = s32[4] parameter(0)\n"
    "  many = s32[20000,4] broadcast(x), dimensions={1}\n"
    "  sums = s32[20000,4] all-reduce(many), replica_groups={}, to_apply=add\n"
    "  rows = s32[500,4] broadcast(x), dimensions={1}\n"
    "  sorted = s32[500,4] sort(rows), dimensions={0}, to_apply=less\n"
    "  sum = s32[1,4] slice(sums), slice={[19999:20000], [0:4]}\n"
    "  same = s32[1,4] slice(sorted), slice={[7:8], [0:4]}\n"
    "  larger = s32[1,4] maximum(sum, same)\n"
    "  ROOT y = s32[4] reshape(larger)\n"
    "}";

#define STREAM(array)                                                                                        \
  "HloModule stream\n"                                                                                       \
  THREE_TURNS("token[]")                                                                                     \
  TURN("token[]", "  fed = (" array ", token[]) infeed(before)\n"                                            \
                  "  item = " array " get-tuple-element(fed), index=0\n"                                     \
                  "  between = token[] get-tuple-element(fed), index=1\n"                                    \
                  "  sum = " array " add(item, item)\n"                                                      \
                  "  after = token[] outfeed(sum, between), outfeed_shape=" array "\n")                      \
  "ENTRY main {\n"                                                                                           \
  "  first = token[] after-all()\n"                                                                          \
  LOOP("token[]")                                                                                            \
  "  ROOT x = " array " parameter(0)\n"                                                                      \
  "}"
// clang-format on

const char STREAM_SMALL[] = STREAM("s32[4]");
const char STREAM_LARGE[] = STREAM("s32[100000]");

#define TABLE "tensor<5000000xi32>"

// Only the start of the table is read, which holds twice each position.
const char *twice_by_huge_table(void) {
  static const char HEAD[] = "func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {\n"
                             "%table = stablehlo.constant dense<\"0x";
  static const char START[] = "00000000020000000400000006000000080000000a0000000c000000";
  static const char TAIL[] = "\"> : " TABLE "\n"
                             "%y = \"stablehlo.gather\"(%table, %x) {dimension_numbers = "
                             "#stablehlo.gather<collapsed_slice_dims = [0], "
                             "start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>} "
                             ": (" TABLE ", tensor<4xi32>) -> tensor<4xi32>\n"
                             "return %y : tensor<4xi32>\n}";
  enum { DIGITS = 8 * 5000000 };
  static char text[sizeof HEAD + DIGITS + sizeof TAIL];
  if (!text[0]) {
    char *digits = stpcpy(text, HEAD);
    memset(digits, '1', DIGITS);
    memcpy(digits, START, sizeof START - 1);
    memcpy(digits + DIGITS, TAIL, sizeof TAIL);
  }
  return text;
}
