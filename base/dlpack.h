// The memory layout of DLPack 1's tensors, through which libraries lend each other arrays.
#pragma once

#include <stdint.h>

enum { DLPACK_MAJOR_VERSION = 1, DLPACK_MINOR_VERSION = 1 };

// Kinds of device.
enum { DLPACK_CPU = 1, DLPACK_CUDA = 2, DLPACK_PINNED_FOR_CUDA = 3 };

// Flags.
enum { DLPACK_READ_ONLY = 1, DLPACK_IS_COPY = 2 };

typedef struct {
  void *data;
  int32_t device_type;
  int32_t device_number;
  int32_t rank;
  uint8_t type_code;
  uint8_t type_bits;
  uint16_t lanes;
  int64_t *sizes;
  int64_t *strides; // In elements. NULL means dense and row-major.
  uint64_t byte_offset;
} DlpackView;

// The borrower calls `release`, unless that is NULL. Other major versions share only the first four fields.
typedef struct DLManagedTensorVersioned {
  uint32_t major_version;
  uint32_t minor_version;
  void *owner;
  void (*release)(struct DLManagedTensorVersioned *tensor);
  uint64_t flags;
  DlpackView view;
} DlpackTensor;
