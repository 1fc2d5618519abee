// The file of a saved executable: a header, and then a `SavedProgram` as a protocol buffer.
#pragma once

#include "actors/saved_build.h"

// Raise it when a release first writes a field that earlier ones do not know, and keep a file of it in the
// tests.
enum { FORMAT_VERSION = 1, FILE_HEADER_BYTES = 40 };

// All that it takes to compile a program again.
typedef struct {
  Bytes source;
  const char *file_name;
  CompilationOptions options;
} Recipe;

// The program, compiled for one kind of device.
typedef struct {
  const char *platform;
  int convention; // The CODE_CONVENTION of its build, or 0 if it has none.
  Bytes build;
} Variant;

typedef struct {
  const char *release; // Of the Troupe that wrote it.
  Recipe recipe;
  VECTOR(Variant) variants;
} SavedProgram;

extern const Layout saved_program_layout;

// Whether the bytes start as such a file does.
bool is_saved_program(Bytes file);

// Waits for the compilations of all kinds, and writes the file into an empty text.
Status saved_program_write(Text *file, const char *release, const Recipe *recipe, const Compilation *first);

// Fills in the header, for which the file has room before its record.
void saved_program_seal(Text *file);

// The program borrows from the file and the arena.
Status saved_program_read(Arena *arena, Bytes file, SavedProgram *out_program);

// Gives the build that the device can run, or NULL if it has to compile the source, or says why the program
// is not for it.
Status saved_program_choose(const SavedProgram *program, const Device *device, SavedBuild **out_build);
