#include "hlo/combiner.h"

OpKind combiner_kind(const Region *region) {
  const Op *op = region->results.items[0]->op;
  if (region->parameters.count != 2 || !op || op->operands.count != 2) {
    return OP_KIND_COUNT;
  }
  Value *const *operands = op->operands.items;
  if (operands[0]->op || operands[1]->op || operands[0] == operands[1]) {
    return OP_KIND_COUNT;
  }
  switch (op->kind) {
  case OP_ADD:
  case OP_MULTIPLY:
  case OP_MAXIMUM:
  case OP_MINIMUM:
  case OP_AND:
  case OP_OR:
  case OP_XOR:
    return op->kind;
  default:
    return OP_KIND_COUNT;
  }
}
