// Checks an executable that has been read from a file, so that nothing in it can lead the runtime or a
// library outside its memory. What its kernels' machine code does cannot be checked.
#pragma once

#include "thunks/build.h"

// Returns from the calling function unless the condition holds.
#define EXPECT(condition, problem) TRY((condition) ? NULL : status_error(STATUS_INVALID_ARGUMENT, problem))

// Each takes values that are within the ranges of their layouts.
Status check_executable(const Executable *executable, const MachineCode *code);
Status check_interface(const Executable *executable);
Status check_shape_tree(const ShapeTree *tree);
Status check_library_call(const LibraryCall *call, Slices arguments);

// Says why a device cannot run a checked executable that was made for its platform, if it cannot.
Status check_device(const Executable *executable, const Device *device);
