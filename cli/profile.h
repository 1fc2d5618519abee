// Prints a program's thunks, ranked by their time.
#pragma once

#include "cli/call.h"

// Calls the program, `calls` times or with 0 for about a second. Its runtime must have been opened to
// profile.
Status print_profile(Call *call, int calls);
