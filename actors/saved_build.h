// What a compilation has made for one kind of device, as bytes.
#pragma once

#include "actors/compilation.h"
#include "base/record.h"

// It lives in the arena of its executable's module, whose main has parameters and results but no ops.
typedef struct SavedBuild {
  Executable *executable;
  MachineCode code;
  Interface interface; // Only what the module does not tell.
} SavedBuild;

extern const Layout saved_build_layout;
extern const Layout compilation_options_layout;

// The compilation has succeeded, and is not for the interpreter.
Status saved_build_write(Text *bytes, const Compilation *compilation);

// Checks all that it reads, and that the device can run it. A device that cannot gives STATUS_UNSUPPORTED.
// It keeps nothing of `bytes`.
Status saved_build_read(Bytes bytes, const Device *device, SavedBuild **out_build);

void saved_build_destroy(SavedBuild *build); // Accepts NULL.
