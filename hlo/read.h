// From a program's bytes to a verified module. The format is recognised by content: StableHLO text,
// StableHLO bytecode, a serialised JAX export, or HLO text. Callable from any thread.
#pragma once

#include <stddef.h>

#include "hlo/ir.h"

// A parsed program. It is immutable, so any number of threads may import it at once.
typedef struct Source Source;

// Keeps neither `bytes` nor `file_name`, which is for messages.
Status source_parse(const void *bytes, size_t size, const char *file_name, Source **out_source);
void source_destroy(Source *source);

// Whether a parameter has a size that only an argument can give.
bool source_is_polymorphic(const Source *source);

// The declared types, in the source's memory, as a module has them. An open size is DYNAMIC_SIZE.
const ShapeTree *source_parameter_tree(const Source *source);
const ShapeTree *source_result_tree(const Source *source);

// Evaluates one op on literals, as `interpret_op` does.
typedef Status Evaluator(Arena *arena, const Op *op, const Literal *operands, Literal *results);

typedef struct {
  // The shapes to specialise a polymorphic program to, one for each leaf of its parameters.
  const Shape *arguments;
  int argument_count;
  // "cuda" or "cpu", for a program exported for several platforms. If it is NULL or not among them,
  // either of those two serves.
  const char *platform;
  // Works out the sizes that a program computes. Without it, they must be constants.
  Evaluator *evaluate;
  // Where not 0, these replace what the program declares.
  int replica_count;
  int partition_count;
  // Optional. Whether the host program has a function for the custom calls with this target.
  bool (*has_function)(void *functions, const char *target);
  void *functions;
} ImportOptions;

// The module does not depend on the source. `options` may be NULL.
Status source_import(const Source *source, const ImportOptions *options, Module **out_module);

// Parses and imports a program that is not polymorphic.
Status read_module(const void *bytes, size_t size, const char *file_name, Module **out_module);
