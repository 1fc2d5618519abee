// Compares the numbers that Troupe knows of cuDNN with those of its headers, where they are installed.
#include "device/cuda/dnn_abi.h"
#include "tests/support/test.h"

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define PAIR(name, number) {DNN_##name, CUDNN_##name},

TEST(the_numbers_are_cudnns) {
  static const int PAIRS[][2] = {DNN_NUMBERS(PAIR)};
  for (int position = 0; position < COUNT_OF(PAIRS); position++) {
    CU_ASSERT_EQUAL(PAIRS[position][0], PAIRS[position][1]);
  }
}
#else
TEST(the_numbers_are_cudnns) {
  test_skip("cuDNN's headers");
}
#endif
