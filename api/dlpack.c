// Buffers from DLPack's tensors, and tensors from buffers.
#include "base/dlpack.h"

#include <limits.h>

#include "api/arguments.h"
#include "api/foreign.h"
#include "api/strided_copy.h"
#include "base/memory.h"
#include "hlo/limits.h"

// DLPack's type codes. It packs the types that are narrower than a byte, so those are left out.
enum { CODE_SIGNED, CODE_UNSIGNED, CODE_FLOAT, CODE_BRAIN_FLOAT = 4, CODE_COMPLEX, CODE_BOOL, CODE_FIRST_F8 };

static const struct {
  troupe_type type;
  uint8_t code;
} TYPES[] = {
    {TROUPE_BOOL, CODE_BOOL},
    {TROUPE_S8, CODE_SIGNED},
    {TROUPE_S16, CODE_SIGNED},
    {TROUPE_S32, CODE_SIGNED},
    {TROUPE_S64, CODE_SIGNED},
    {TROUPE_U8, CODE_UNSIGNED},
    {TROUPE_U16, CODE_UNSIGNED},
    {TROUPE_U32, CODE_UNSIGNED},
    {TROUPE_U64, CODE_UNSIGNED},
    {TROUPE_F16, CODE_FLOAT},
    {TROUPE_F32, CODE_FLOAT},
    {TROUPE_F64, CODE_FLOAT},
    {TROUPE_BF16, CODE_BRAIN_FLOAT},
    {TROUPE_C64, CODE_COMPLEX},
    {TROUPE_C128, CODE_COMPLEX},
    {TROUPE_F8E3M4, CODE_FIRST_F8},
    {TROUPE_F8E4M3, CODE_FIRST_F8 + 1},
    {TROUPE_F8E4M3B11FNUZ, CODE_FIRST_F8 + 2},
    {TROUPE_F8E4M3FN, CODE_FIRST_F8 + 3},
    {TROUPE_F8E4M3FNUZ, CODE_FIRST_F8 + 4},
    {TROUPE_F8E5M2, CODE_FIRST_F8 + 5},
    {TROUPE_F8E5M2FNUZ, CODE_FIRST_F8 + 6},
    {TROUPE_F8E8M0FNU, CODE_FIRST_F8 + 7},
};

// ---- Import

typedef struct {
  Station *station;
  DlpackTensor *tensor;
  troupe_dlpack_options options;
  troupe_array array;
  int64_t byte_strides[MAX_PROGRAM_RANK];
} Import;

static Status read_type(const DlpackView *view, troupe_type *out_type) {
  for (int row = 0; view->lanes == 1 && row < COUNT_OF(TYPES); row++) {
    if (TYPES[row].code == view->type_code &&
        troupe_type_bytes(TYPES[row].type) * CHAR_BIT == view->type_bits) {
      *out_type = TYPES[row].type;
      return NULL;
    }
  }
  return status_error(STATUS_UNSUPPORTED, "Troupe has no type for DLPack's code %d with %d bits and %d lanes",
                      view->type_code, view->type_bits, view->lanes);
}

static Status read_array(Import *import) {
  if (import->tensor->major_version != DLPACK_MAJOR_VERSION) {
    return status_error(STATUS_UNSUPPORTED, "the tensor is of DLPack %u, and Troupe reads DLPack %d",
                        import->tensor->major_version, DLPACK_MAJOR_VERSION);
  }
  const DlpackView *view = &import->tensor->view;
  troupe_array *array = &import->array;
  *array = (troupe_array){{.rank = view->rank, .sizes = view->sizes},
                          view->data ? (char *)view->data + view->byte_offset : NULL};
  TRY(read_type(view, &array->shape.type));
  TRY(array_check(array));
  for (int dimension = 0; view->strides && dimension < view->rank; dimension++) {
    int64_t stride = view->sizes[dimension] > 1 ? view->strides[dimension] : 0;
    if (__builtin_mul_overflow(stride, view->type_bits / CHAR_BIT, &import->byte_strides[dimension])) {
      return status_error(STATUS_INVALID_ARGUMENT, "the stride of dimension %d is too large", dimension);
    }
    array->byte_strides = import->byte_strides;
  }
  return NULL;
}

static bool is_in_host_memory(const DlpackView *view) {
  return view->device_type == DLPACK_CPU || view->device_type == DLPACK_PINNED_FOR_CUDA;
}

static bool is_in_memory_of(const DlpackView *view, const Device *device) {
  if (device->dlpack_type == DLPACK_CPU) {
    return is_in_host_memory(view);
  }
  return view->device_type == device->dlpack_type && view->device_number == device->card;
}

static void release_tensor(void *context) {
  DlpackTensor *tensor = context;
  if (tensor->release) {
    tensor->release(tensor);
  }
}

static Status wrap(const Import *import, const troupe_array *array, Buffer **out_buffer) {
  Notice release = {release_tensor, import->tensor};
  return foreign_wrap(import->station, array, import->options.stream, release, out_buffer);
}

static Status copy_on_device(const Import *import, Buffer **out_buffer) {
  troupe_array source = import->array;
  int64_t flat_size = 0;
  troupe_program *gather = NULL;
  if (!array_is_plain(&import->array)) {
    TRY(strided_copy_compile(import->station, &import->array, &source, &flat_size, &gather));
  }
  Buffer *wrapped = NULL;
  Status status = wrap(import, &source, &wrapped);
  if (!status) {
    troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .device = import->station);
    status = gather ? troupe_run(gather, &options, &wrapped, 1, out_buffer, 1, NULL)
                    : troupe_copy(wrapped, import->station, out_buffer);
  }
  if (status && wrapped) {
    device_keep_quiet(wrapped->allocation); // A call that fails consumes nothing.
  }
  troupe_buffer_free(wrapped);
  troupe_program_free(gather);
  return status;
}

static Status upload(const Import *import, Buffer **out_buffer) {
  TRY(troupe_upload(import->station, &import->array, out_buffer, NULL));
  release_tensor(import->tensor);
  return NULL;
}

static Status import_array(const Import *import, Buffer **out_buffer) {
  const DlpackView *view = &import->tensor->view;
  const Device *device = import->station->device;
  bool is_there = is_in_memory_of(view, device);
  if (!is_there && !is_in_host_memory(view)) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the tensor is on device %d of DLPack's type %d, which %s device %d does not reach",
                        view->device_number, view->device_type, device->platform->name, device->ordinal);
  }
  if (troupe_shape_bytes(import->array.shape) == 0) {
    return upload(import, out_buffer);
  }
  Status obstacle = is_there ? foreign_check_array(import->station, &import->array)
                             : status_error(STATUS_INVALID_ARGUMENT, "the array is in host memory");
  if (!obstacle) {
    return wrap(import, &import->array, out_buffer);
  }
  if (import->options.forbid_copy) {
    return status_context(obstacle, "the tensor needs a copy");
  }
  status_free(obstacle);
  return is_there && !device->is_host ? copy_on_device(import, out_buffer) : upload(import, out_buffer);
}

troupe_error *troupe_from_dlpack(troupe_device *device, DlpackTensor *tensor,
                                 const troupe_dlpack_options *options, troupe_buffer **out_buffer) {
  REQUIRE(device);
  REQUIRE(tensor);
  REQUIRE(out_buffer);
  Import import = {device, tensor};
  TRY(read_options(options, &import.options, sizeof import.options));
  TRY(read_array(&import));
  return import_array(&import, out_buffer);
}

// ---- Export

typedef struct {
  DlpackTensor tensor;
  Buffer *buffer;
  void *lasting_stream; // The reader's, if that is sure to exist when the tensor is released.
  int64_t sizes_and_strides[];
} Export;

static void release_export(DlpackTensor *tensor) {
  Export *export = tensor->owner;
  Status status = troupe_buffer_free_on_stream(export->buffer, export->lasting_stream);
  if (status) {
    status_free(status);
    troupe_buffer_free(export->buffer);
  }
  memory_free(export);
}

static Status describe_type(troupe_type type, DlpackView *view) {
  for (int row = 0; row < COUNT_OF(TYPES); row++) {
    if (TYPES[row].type == type) {
      *view = (DlpackView){
          .type_code = TYPES[row].code, .type_bits = troupe_type_bytes(type) * CHAR_BIT, .lanes = 1};
      return NULL;
    }
  }
  return status_error(STATUS_UNSUPPORTED, "DLPack cannot carry %s as Troupe stores it",
                      troupe_type_name(type));
}

troupe_error *troupe_to_dlpack(troupe_buffer *buffer, void *stream, DlpackTensor **out_tensor) {
  REQUIRE(buffer);
  REQUIRE(out_tensor);
  troupe_shape shape;
  TRY(troupe_buffer_shape(buffer, &shape));
  DlpackView view = {0};
  TRY(describe_type(shape.type, &view));
  TRY(troupe_buffer_address_on_stream(buffer, stream, (const void **)&view.data));
  Export *export = memory_allocate(sizeof *export + 2 * sizeof(int64_t) * (size_t)shape.rank);
  view.device_type = buffer->station->device->dlpack_type;
  view.device_number = buffer->station->device->card;
  view.rank = shape.rank;
  view.sizes = export->sizes_and_strides;
  view.strides = view.sizes + shape.rank;
  uint64_t stride = 1; // The sizes of an empty array may have any product.
  for (int dimension = shape.rank - 1; dimension >= 0; dimension--) {
    view.sizes[dimension] = shape.sizes[dimension];
    view.strides[dimension] = (int64_t)stride;
    stride *= (uint64_t)shape.sizes[dimension];
  }
  export->tensor = (DlpackTensor){DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION, export,
                                  release_export,       DLPACK_READ_ONLY,     view};
  export->buffer = troupe_buffer_retain(buffer);
  export->lasting_stream = stream == TROUPE_DEFAULT_STREAM ? stream : NULL;
  *out_tensor = &export->tensor;
  return NULL;
}
