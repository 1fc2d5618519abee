// Finds how work divides among teams that never touch each other's data.
#pragma once

#include "compiler/plan/plan.h"

// The most teams that can each take a contiguous share of the phase's domain, and by this access touch only
// the same share of the storage. Any divisor of it will do as well.
int64_t access_batch(Plan *plan, const Phase *phase, const Access *access);

// Gives every phase of the part, and every storage that it writes, contiguous shares.
void share_contiguously(Plan *plan, Part *part);

// A copy of a part with a `ragged_width`: the one that runs its whole runs, or the one for the points left.
// The phases are shared out for that copy until the next call.
Part *ragged_piece(Plan *plan, const Part *part, bool is_rest);

// Shares out a nest among `part->batch` teams, starting from one phase and its stride, and following the
// data from there. What is not reached, each team computes for itself. False if teams would need each
// other's data. With no seed, nothing is shared out.
bool share_nest(Plan *plan, Part *part, const Step *nest, const Step *seed, int64_t stride);

// The same for a part without loops, starting from contiguous shares of some of its steps.
bool share_around(Plan *plan, Part *part, Steps seeds);

// The position in a domain or storage of a team's own element number `local`.
const Index *shared_position(IndexContext *context, int64_t batch, int64_t stride, const Index *team,
                             const Index *local);

// How many points of its domain one team has.
int64_t local_points(const Phase *phase, int64_t batch);

// Whether a loop's condition has been shared out, so that each team asks about its own lane alone.
bool is_own_lane(const Phase *phase);
