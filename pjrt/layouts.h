// PJRT's layouts extension. Every array is dense and row-major, but a plugin that does not say so makes
// jaxlib translate each program to HLO to find out, which can take longer than compiling it.
//
// A layout's handle is its text, as in "{1,0}".
#pragma once

#include "pjrt/client.h"

typedef struct {
  Header header;
  Client *client;
  int type;
  const int64_t *sizes;
  size_t rank;
  char *layout;
} DefaultLayoutQuery;

// The program keeps these.
typedef struct {
  Header header;
  ClientProgram *program;
  size_t count;
  char *const *layouts;
} LayoutListQuery;

// One for each leaf.
char *const *layouts_of_leaves(Arena *arena, troupe_leaves leaves);

Status layout_destroy(Request *request);
Status layout_serialise(LentListQuery *query);
Status layout_by_default(DefaultLayoutQuery *query);
Status layout_of_buffer(HandleQuery *query);
Status layouts_of_results(LayoutListQuery *query);
Status layouts_of_parameters(LayoutListQuery *query);
