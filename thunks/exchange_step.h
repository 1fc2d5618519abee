// What loading and running need to know of an exchange. Callable from any thread.
#pragma once

#include "thunks/steps.h"

// Gives the rest to a STEP_EXCHANGE that has its thunk and its two spans.
void exchange_step_complete(LoadedExecutable *loaded, Step *step);

// Whether a later command must wait for the exchange.
bool exchange_step_holds_up(const Step *step, const Command *command);

// These are of a THUNK_EXCHANGE. Its pieces may be ready when the run begins, and stay until it is over. A
// row lies at an offset from its base that has no more alignment than the row is sure to have.
bool exchange_has_fixed_pieces(const Executable *executable, const Thunk *thunk);
int64_t exchange_row_bytes(const Thunk *thunk);
int64_t exchange_row_offset(const Thunk *thunk);
