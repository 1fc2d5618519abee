#include "pjrt/placement.h"

// Field numbers, each in the message that the one before leads to.
enum {
  OPTIONS_BUILD = 3,
  BUILD_REPLICAS = 4,
  BUILD_PARTITIONS = 5,
  BUILD_ASSIGNMENT = 9,
  ASSIGNMENT_PARTITION = 3,
  PARTITION_DEVICES = 1,
};

// The first field with this number. An absent one is empty.
static Status find_field(Bytes message, uint64_t wanted, Bytes *out_value) {
  while (message.size > 0) {
    uint64_t number;
    if (!wire_read_field(&message, &number, out_value)) {
      return status_error(STATUS_INVALID_ARGUMENT, "the compile options are not a valid protocol buffer");
    }
    if (number == wanted) {
      return NULL;
    }
  }
  *out_value = (Bytes){0};
  return NULL;
}

// Of a packed list, this gives the first.
static Status find_integer(Bytes message, uint64_t wanted, uint64_t *out_value) {
  Bytes value;
  TRY(find_field(message, wanted, &value));
  wire_read_varint(&value, out_value);
  return NULL;
}

Status placement_read(Bytes options, Placement *out_placement) {
  Bytes build;
  TRY(find_field(options, OPTIONS_BUILD, &build));
  TRY(find_integer(build, BUILD_REPLICAS, &out_placement->replica_count));
  TRY(find_integer(build, BUILD_PARTITIONS, &out_placement->partition_count));
  out_placement->replica_count += out_placement->replica_count == 0;
  out_placement->partition_count += out_placement->partition_count == 0;
  return find_field(build, BUILD_ASSIGNMENT, &out_placement->assignment);
}

Status placement_devices(const Placement *placement, uint64_t *out_ids) {
  uint64_t partitions = placement->partition_count;
  for (uint64_t position = 0; position < placement->replica_count * partitions; position++) {
    out_ids[position] = position;
  }
  Bytes assignment = placement->assignment;
  uint64_t field;
  Bytes value;
  for (uint64_t partition = 0; partition < partitions && wire_read_field(&assignment, &field, &value);) {
    if (field == ASSIGNMENT_PARTITION) {
      Bytes ids;
      TRY(find_field(value, PARTITION_DEVICES, &ids));
      for (uint64_t replica = 0; replica < placement->replica_count; replica++) {
        wire_read_varint(&ids, &out_ids[replica * partitions + partition]);
      }
      partition++;
    }
  }
  return NULL;
}
