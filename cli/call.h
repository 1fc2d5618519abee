// A program with its arguments on a device and its feeds attached, ready to be called: what `run` and `bench`
// share. It belongs to the main thread, but for the feeds, which Troupe's threads serve during a call.
#pragma once

#include "cli/arrays/read.h"
#include "cli/command.h"
#include "cli/pipe.h"
#include "cli/sink.h"
#include "cli/timing.h"

// `{0}` can be closed.
typedef struct {
  troupe_runtime *runtime;
  troupe_program *program;
  const troupe_signature *signature;
  troupe_buffer **arguments;
  troupe_buffer **results; // Of the latest call.
  Arena *infeed_arena;
  ArrayFile infeed;
  int infeed_position; // Of the next array.
  bool reads_pipe;     // The infeed is standard input.
  Pipe pipe;
  Sink outfeed;
} Call;

// Starts the compilation in the call's runtime.
Status call_compile(Call *call, const Options *options);

// Uploads the arguments, from --inputs or else at random if that is allowed, and reads --infeed.
Status call_load_inputs(Call *call, const Options *options, bool may_invent);

// Runs the program, with the infeed from its start, and waits for it.
Status call_and_wait(Call *call);

// Times so many calls, or with 0 about a second's worth, and frees their results.
Status call_time(Call *call, int calls, Timing *out_timing);

void call_free_results(Call *call);
void call_close(Call *call);
