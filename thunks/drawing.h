// Draws an executable in Graphviz's DOT language.
#pragma once

#include "thunks/executable.h"

// A node for each parameter, thunk and result, a frame round each loop and branch, and an arrow from the
// thunks that write an array to those that then read it.
void executable_draw(Text *text, const Executable *executable);
