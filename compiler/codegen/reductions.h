// Reductions. The elements of each result are dealt to lanes, whose totals are then combined in a fixed
// tree. Unless the combiner commutes, each lane has a contiguous stretch and the tree keeps the order.
// `local` is one of the team's own results.
#pragma once

#include "compiler/codegen/emitter.h"

void reduce_on_gpu(Emitter *emitter, const Phase *phase, int64_t results);
void reduce_on_cpu(Emitter *emitter, const Phase *phase, int64_t results);

// What a lane starts from.
Tuple identities(Emitter *emitter, const Phase *phase, const Index *local);

// The position may lie past the end, where nothing is added.
void accumulate(Emitter *emitter, const Phase *phase, Tuple total, const Index *local, const Index *position);

// For `width` neighbouring results.
void store_totals(Emitter *emitter, const Phase *phase, Tuple *totals, const Index *local, int width);

Tuple elements_of(Emitter *emitter, Tuple arrays, const char *position);

// What another lane has, by one of the dialect's shuffles with `source` as its second argument.
Tuple shuffled(Emitter *emitter, Tuple values, const char *shuffle, const char *source);
