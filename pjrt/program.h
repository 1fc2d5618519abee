// PJRT's executables. One immutable, counted handle serves as both the loaded and the plain executable.
#pragma once

#include <stdatomic.h>

#include "pjrt/client.h"
#include "pjrt/placement.h"
#include "pjrt/shardings.h"

struct ClientProgram {
  atomic_int references;
  atomic_bool is_deleted;
  Arena *arena;
  troupe_program *program;
  const troupe_signature *signature;
  int *device_ids;  // Of all participants: by replica, then by partition.
  int device_count; // Of those in this process.
  ClientDevice **devices;
  int *logical_ids;                 // Each one's replica and partition.
  ShardingList parameter_shardings; // Both are empty with one partition.
  ShardingList result_shardings;
  char *const *parameter_layouts;
  char *const *result_layouts;
  Bytes assignment;
  // Of the results, as PJRT asks for them.
  int *types;
  int64_t *sizes;
  size_t *ranks;
  // Enough for the parameters and for the results.
  const char **memory_kinds;
  size_t *memory_kind_lengths;
};

Status program_compile(CompileRequest *request);
Status program_serialise(LentListQuery *query);
Status program_load(LoadRequest *request);
Status program_share(HandleQuery *query);
Status program_release(Request *request);
Status program_delete(Request *request);
Status program_is_deleted(BoolQuery *query);
Status program_name(ListQuery *query);
Status program_code(CodeQuery *query);
Status program_replica_count(SizeQuery *query);
Status program_partition_count(SizeQuery *query);
Status program_devices(ListQuery *query);
Status program_logical_ids(ListQuery *query);
Status program_assignment(LentListQuery *query);
Status program_result_count(SizeQuery *query);
Status program_result_types(ListQuery *query);
Status program_result_sizes(NestedListQuery *query);
Status program_result_memory_kinds(NestedListQuery *query);
Status program_parameter_memory_kinds(NestedListQuery *query);
Status program_parameter_shardings(NestedListQuery *query);
Status program_result_shardings(NestedListQuery *query);
