// Describes the ops that a library runs.
#pragma once

#include "compiler/plan/views.h"
#include "device/library_call.h"
#include "hlo/ir.h"

// For a dot or a layer, with a view of each operand.
LibraryCall library_call_with_views(const Op *op, const OperandView *views);

// For an fft, or linear algebra with `column_major`.
LibraryCall library_call_for(const Op *op);

// The operand whose memory the library turns into this result, or -1. The planner copies it if need be.
int library_overwritten_operand(const Op *op, int result);

// Whether the library leaves garbage in an operand that becomes no result.
bool library_destroys_operand(const Op *op, int operand);
