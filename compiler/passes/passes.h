// Graph-to-graph rewrites, which leave a module in the lowered form that the planner takes.
//
// Lowered form has no dead or repeated ops, and only these:
// - constant (a splat has rank 0), iota, the elementwise ops, and broadcast, reshape, transpose, reverse,
//   slice, pad, concatenate, dynamic_slice, dynamic_update_slice, gather and windows.
// - reduce, scan and sort, of any size, along any dimensions. The planner makes them parallel.
//   Sums and products of narrow floats are done in f32, unless `is_short_half_scan`.
// - scatter, with any dimension numbers, whose operands have at most MAX_RANK dimensions. With
//   `indices_are_unique` or `is_atomic_scatter`, all updates are applied at once. Otherwise the window has
//   size 1 in the indexed dimensions, and they are applied in turn; on a GPU only scatters with few indices
//   keep that form. With `indices_are_sorted`, and not unique, the indices are exactly [n, 1], equal ones are
//   adjacent, there are no batch dimensions, and dimension 0 of the updates runs over the indices: each run
//   of equal indices is then applied in order, in parallel with the others.
// - dot, only where a library should do it: [batch, rows, depth] x [batch, depth, columns], in types that
//   MatrixProduct allows on the target. The planner folds the reshapes, transposes and slices before it
//   into strides where it can. Other products are broadcasts, a multiply and a reduce.
// - fft and linear algebra. Without `column_major`, only what `is_small_factorisation` accepts.
// - the layers (`op_is_layer`), which are calls of a GPU's libraries.
// - exchange and custom_call, which no pass moves or merges.
// - while, case, infeed, outfeed. A loop carries only values that change; it reads the rest from outside.
//   A region has its own copies of the scalar constants, iotas, views and cheap widening ops that it reads.
//
// The regions of reduce, scan, sort and scatter hold only constants and elementwise ops, of rank 0.
// An array without elements, or a token, is a parameter, a constant, or a leaf of a feed; no other op has
// one as an operand or result.
#pragma once

#include "compiler/compiler.h"

// docs/passes.md names the optional passes. Without "fold", no rule reads the value of
// a constant, except in scalar regions.
Status run_passes(Module *module, const Target *target, const CompileOptions *options);

bool pass_is_enabled(const CompileOptions *options, const char *name);

// Whether generated code can do this op: a Cholesky factorisation, triangular solve or LU factorisation
// whose matrices are small. Some that it accepts are given `column_major` all the same.
bool is_small_factorisation(const Op *op);

// Whether a scatter's updates may collide, but give the same bits in any order and by atomic operations.
bool is_atomic_scatter(const Op *op, const Target *target);
