// Products of the types that only a GPU takes are plain loops. The others go to the CPU's library.
#include <math.h>

#include "base/narrow_float.h"
#include "device/cpu/cpu.h"
#include "tests/shim/shim.h"

static bool is_narrow(const PreparedCall *prepared) {
  return type_bits(prepared->call->product.operand_type) < type_bits(TYPE_F32);
}

static float sum_of_products(const MatrixProduct *product, void *const *arguments, int64_t position) {
  int64_t column = position % product->columns;
  int64_t row = position / product->columns % product->rows;
  int64_t item = position / product->columns / product->rows;
  const uint16_t *left =
      (const uint16_t *)arguments[0] + item * product->left.batch + row * product->left.row;
  const uint16_t *right =
      (const uint16_t *)arguments[1] + item * product->right.batch + column * product->right.column;
  float sum = 0;
  for (int64_t step = 0; step < product->depth; step++) {
    sum += narrow_float_decode(product->operand_type, left[step * product->left.column]) *
           narrow_float_decode(product->operand_type, right[step * product->right.row]);
  }
  return sum;
}

static double apply_epilogue(const MatrixProduct *product, void *const *arguments, int64_t position,
                             double x) {
  const double cubic_weight = 0.044715;
  const Epilogue *epilogue = &product->epilogue;
  if (epilogue->adds_bias) {
    x += load_real(product->result_type, arguments[2], position % product->columns);
  }
  if (epilogue->adds_matrix) {
    x += load_real(product->result_type, arguments[2 + epilogue->adds_bias], position);
  }
  if (epilogue->activation == ACTIVATION_GELU) {
    return x * (1 + tanh(sqrt(M_2_PI) * (x + cubic_weight * x * x * x))) / 2;
  }
  return epilogue->activation == ACTIVATION_RELU && x <= 0 ? 0 : x;
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  return is_narrow(prepared) ? NULL : cpu_find_routine(LIBRARY_MATRIX_PRODUCT)->prepare(prepared, stream);
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  const MatrixProduct *product = &prepared->call->product;
  void *result = arguments[prepared->argument_count - 1];
  if (!is_narrow(prepared)) {
    void *const plain[] = {arguments[0], arguments[1], result};
    TRY(cpu_find_routine(LIBRARY_MATRIX_PRODUCT)->issue(prepared, stream, plain, workspace));
  }
  bool takes_epilogue = is_narrow(prepared) || product->result_type == TYPE_F32;
  int64_t count = takes_epilogue ? product->batch * product->rows * product->columns : 0;
  for (int64_t position = 0; position < count; position++) {
    float sum =
        is_narrow(prepared) ? sum_of_products(product, arguments, position) : ((float *)result)[position];
    store_real(product->result_type, result, position, apply_epilogue(product, arguments, position, sum));
  }
  return NULL;
}

const Routine shim_matrix_product = {.prepare = prepare, .issue = issue};
