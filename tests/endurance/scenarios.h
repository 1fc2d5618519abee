// Short uses of the public interface that stop at their first error, as a careful program would.
#pragma once

#include "api/troupe.h"
#include "base/status.h"

enum { MOST_SCENE_HANDLES = 32 };

// It collects the handles, so that they are freed however a scenario ends.
typedef struct {
  const char *platform;
  bool is_traced;
  troupe_runtime *runtime; // A scenario may close it, and then clears this.
  troupe_program *program;
  troupe_program *programs[MOST_SCENE_HANDLES];
  int program_count;
  troupe_buffer *buffers[MOST_SCENE_HANDLES];
  int buffer_count;
  bool gave_wrong_values;
} Scene;

typedef struct {
  const char *name;
  int device_count;    // With 0, it opens its own runtime.
  const char *program; // Compiled beforehand, but not loaded. May be NULL.
  Status (*act)(Scene *scene);
  bool is_traced;
} Scenario;

// Each ends with a row without a name.
extern const Scenario SCENARIOS[];
extern const Scenario HUGE_SCENARIOS[]; // Their program has 20 MB of constants.
extern const Scenario COLD_SCENARIOS[]; // Their program is quick to build.

// Sets the environment. It is called when the program starts.
void keep_scenes_quick(void);

Status scene_open(Scene *scene, const char *platform, const Scenario *scenario);

// Ends the work that a scenario has left, and frees its handles, so that it can act again.
void scene_clear(Scene *scene);

// Closes the runtime first, and frees the handles after it.
void scene_close(Scene *scene);
