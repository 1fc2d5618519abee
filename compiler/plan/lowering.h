// Turns a module in lowered form into steps. It copies wherever a copy could be needed: into and out of
// loop state, branch results, program results and arrays that are updated in place. `remove_copies` takes
// away those that are not.
#pragma once

#include "compiler/plan/plan.h"

void lower_module(Plan *plan);

// The rest is shared by the files that do it.

typedef struct {
  Plan *plan;
  IndexContext *indices;
  bool *stored;                 // By value id.
  const bool *used;             // By value id.
  const bool *updated_in_place; // By value id.
  Storage **storages;           // By value id, once a value is stored.
  int *rounds;                  // By value id: when its op is lowered within its region.
  Map constants;                // Storages by literal.
  Map stand_ins;                // Storages by value, for values that lowering makes up. Their id is -1.
  Steps *steps;                 // Where new steps go.
  bool in_small_loop;           // One that may become a kernel.
  const Op *any_lane;           // The reduce that is the condition of a loop of independent lanes.
  const Op *op;                 // The op being lowered.
  Step *step;                   // The phase being built,
  Map terms;                    // and its terms by value and position.
} Lowering;

// Phases (phases.c). One is built at a time.
Phase *phase_begin(Lowering *lowering, PhaseKind kind, int rank, const int64_t *sizes);
Access *phase_store(Lowering *lowering, Storage *storage, const Index *index, bool defines);
void phase_add_input(Lowering *lowering, const Term *input);
void phase_set_combiner(Lowering *lowering, const Region *region);
Step *phase_end(Lowering *lowering);

// Ends a phase that stores each of its inputs at its own position, and returns the new storages.
Storage **phase_end_into_new(Lowering *lowering);

void set_result_storages(Lowering *lowering, const Op *op, Storage **storages);

Step *step_create(Lowering *lowering, StepKind kind);
Access *step_add_access(Lowering *lowering, Step *step, Access access);
Storage *storage_for(Lowering *lowering, const Value *value);
Storage **storages_for(Lowering *lowering, Values values);
Step *copy_storage(Lowering *lowering, Storage *from, Storage *to);

// Writes a value into a storage, by computing or copying it. NULL for a value without elements.
Step *write_value(Lowering *lowering, const Value *value, Storage *storage);

// Starts the life of a storage whose contents do not matter yet, by writing one element of it.
void begin_life(Lowering *lowering, Storage *storage);

// A new storage that holds the value, and may be overwritten.
Storage *private_copy(Lowering *lowering, const Value *value);

// A storage that holds the value, to be read only.
Storage *readable_storage(Lowering *lowering, const Value *value);

// Terms of the phase being built (terms.c).
const Term *term_make(Lowering *lowering, Term term);
const Term *term_load(Lowering *lowering, Storage *storage, const Index *index);
const Term *term_index(Lowering *lowering, ElementType type, const Index *index);
const Term *term_choice(Lowering *lowering, Indices conditions, const Term *chosen, const Term *otherwise);
Terms term_apply(Lowering *lowering, const Region *region, Terms left, Terms right);

// A value's element: loaded if it is stored, and otherwise computed.
const Term *term_at(Lowering *lowering, const Value *value, const Index **coordinates);
const Term *term_at_flat(Lowering *lowering, const Value *value, const Index *flat);

// The same, computed from its op's operands in any case.
const Term *term_compute(Lowering *lowering, const Value *value, const Index **coordinates);

// An integer term as an index, clamped to a range.
const Index *term_as_index(Lowering *lowering, const Term *term, int64_t low, int64_t high);

// Adds the conditions for 0 <= index < size that can fail, and returns the index, assumed to meet them.
const Index *require_within(Lowering *lowering, Indices *conditions, const Index *index, int64_t size);

// The coordinates at which a dynamic slice or update of `sizes` starts. Its starts are its last operands.
void clamped_starts(Lowering *lowering, const Op *op, const int64_t *sizes, const Index **out_starts);

// The sizes of the dimensions that a reduce takes away. Returns how many there are.
int reduced_sizes(const Op *op, int64_t *out_sizes);

// The coordinates in a reduce's operand for coordinates in its result and in the reduced dimensions.
void reduced_coordinates(const Op *reduce, const Index **kept, const Index **reduced,
                         const Index **out_coordinates);

// The coordinates in a gather's or scatter's operand for those in its result or updates, of `shape`.
// A gather's start is clamped. For a scatter, `conditions` gets what keeps the whole window in range.
void indexed_coordinates(Lowering *lowering, const Op *op, Shape shape, const Index **coordinates,
                         Indices *conditions, const Index **out_coordinates);

// Ops that have phases of their own. Each sets the storages of its results.
void lower_reduce(Lowering *lowering, const Op *op);
void lower_scan(Lowering *lowering, const Op *op);
void lower_sort(Lowering *lowering, const Op *op);
void lower_concatenate(Lowering *lowering, const Op *op);
void lower_update(Lowering *lowering, const Op *op);
void lower_scatter(Lowering *lowering, const Op *op);
void lower_product(Lowering *lowering, const Op *op);
void lower_linear_algebra(Lowering *lowering, const Op *op);
