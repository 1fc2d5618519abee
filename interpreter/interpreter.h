// The plain reference meaning of every op, on dense row-major host arrays. It takes verified IR, only reads
// it, keeps no state between calls, and may be called from any thread.
#pragma once

#include "hlo/ir.h"

// How a running program reaches its host. They are called on the interpreting thread, and may block.
// Any may be NULL; a feed without its hook is an error. A hook's failure ends the run, which returns it.
typedef struct {
  void *context;
  // `op->attributes.feed` gives the channel and the item's tree. There is a leaf for each result.
  Status (*infeed)(void *context, const Op *op, void *const *leaves);
  // There is a leaf for each operand. They are valid during the call alone.
  Status (*outfeed)(void *context, const Op *op, const void *const *leaves);
  // Asked before every turn of a loop. If it says yes, the run fails with STATUS_CANCELLED.
  bool (*is_cancelled)(void *context);
  // Fetches an exchange's rows, and returns once the other devices have read its operand.
  Status (*exchange)(void *context, const Op *op, const void *pieces, void *rows);
  // There is an address for each of the call's arrays.
  Status (*custom_call)(void *context, const CustomCall *call, void *const *addresses);
} InterpreterHooks;

// Runs `module->main`. The caller provides `shape_bytes` of memory for each result, which is written only
// on success, and may be the memory of an argument. `hooks` may be NULL.
// Fails with STATUS_OUT_OF_MEMORY when an array does not fit.
Status interpret_module(const Module *module, const void *const *arguments, void *const *results,
                        const InterpreterHooks *hooks);

// Evaluates one op that is not a while, a case, a feed or an exchange, given a literal for each operand.
// The results' bytes are in `arena`, and their shapes are the op's. An elementwise op on splats gives a
// splat.
Status interpret_op(Arena *arena, const Op *op, const Literal *operands, Literal *results);
