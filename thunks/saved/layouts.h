// How an executable is laid out in a file. docs/contributing.md says how to change these tables.
#pragma once

#include "base/record.h"
#include "thunks/executable.h"

// Saved code runs as it is only while this number stays. Raise it when old code would go wrong: after a
// change to how kernels are called, to RunControl, the feed rings or the ports, or to what a saved field or
// number means. Older files are then compiled again, from the source that they hold.
enum { CODE_CONVENTION = 1 };

typedef __typeof__(((Thunk *)NULL)->kernel) KernelThunk;
typedef __typeof__(((Thunk *)NULL)->sum) RowSumThunk;
typedef __typeof__(((Thunk *)NULL)->library) LibraryThunk;
typedef __typeof__(((Thunk *)NULL)->feed) FeedThunk;

extern const Layout shape_tree_layout;
extern const Layout target_layout;
extern const Layout library_call_layout;
extern const Layout executable_layout; // It leaves out the module's ops and the kernels' source.
extern const Layout machine_code_layout;
