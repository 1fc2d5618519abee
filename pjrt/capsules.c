// What Python's side of DLPack needs besides troupe.h: tensors of the form before DLPack 1, deleters that may
// take Python's lock, and the capsules' destructor. Only that side calls these.
#include "base/dlpack.h"
#include "base/memory.h"
#include "pjrt/courier.h"
#include "pjrt/handover.h"

typedef struct OldTensor {
  DlpackView view;
  void *owner;
  void (*release)(struct OldTensor *tensor);
} OldTensor;

// The interpreter that loads the plugin has these.
__attribute__((weak)) int PyCapsule_IsValid(void *capsule, const char *name);
__attribute__((weak)) void *PyCapsule_GetPointer(void *capsule, const char *name);

static void release_new(troupe_error *error, void *context) {
  (void)error;
  DlpackTensor *tensor = context;
  if (tensor->release) {
    tensor->release(tensor);
  }
}

static void release_old(troupe_error *error, void *context) {
  (void)error;
  OldTensor *tensor = context;
  if (tensor->release) {
    tensor->release(tensor);
  }
}

// ---- Import

typedef struct {
  DlpackTensor tensor; // Its owner is the producer's.
  ReadyCallback release_original;
} StandIn;

static void release_by_courier(DlpackTensor *tensor) {
  StandIn *stand_in = (StandIn *)tensor;
  courier_post(stand_in->release_original, tensor->owner);
  memory_free(stand_in);
}

FOR_PYTHON troupe_error *troupe_plugin_import_tensor(troupe_device *device, void *original, bool is_old,
                                                     void *stream, bool forbid_copy,
                                                     troupe_buffer **out_buffer) {
  TRY(courier_start());
  StandIn *stand_in = memory_allocate(sizeof *stand_in);
  uint32_t version = is_old ? DLPACK_MAJOR_VERSION : ((DlpackTensor *)original)->major_version;
  *stand_in = (StandIn){{version, 0, original, release_by_courier}, is_old ? release_old : release_new};
  if (version == DLPACK_MAJOR_VERSION) {
    stand_in->tensor.view = is_old ? ((OldTensor *)original)->view : ((DlpackTensor *)original)->view;
  }
  troupe_dlpack_options options =
      TROUPE_OPTIONS(troupe_dlpack_options, .stream = stream, .forbid_copy = forbid_copy);
  Status status = troupe_from_dlpack(device, &stand_in->tensor, &options, out_buffer);
  if (status) {
    memory_free(stand_in);
  }
  return status;
}

// ---- Export

static void release_exported(OldTensor *tensor) {
  release_new(NULL, tensor->owner);
  memory_free(tensor);
}

FOR_PYTHON troupe_error *troupe_plugin_export_tensor(troupe_buffer *buffer, bool is_old, void *stream,
                                                     bool is_copy, void **out_tensor) {
  DlpackTensor *tensor = NULL;
  TRY(troupe_to_dlpack(buffer, stream, &tensor));
  tensor->flags = is_copy ? DLPACK_IS_COPY : tensor->flags;
  *out_tensor = tensor;
  if (is_old) {
    OldTensor *old = memory_allocate(sizeof *old);
    *old = (OldTensor){tensor->view, tensor, release_exported};
    *out_tensor = old;
  }
  return NULL;
}

// A consumer that takes the tensor renames the capsule. This is not in Python, since it may be called while
// an exception is being raised.
FOR_PYTHON void troupe_plugin_destroy_capsule(void *capsule) {
  if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    release_new(NULL, PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  } else if (PyCapsule_IsValid(capsule, "dltensor")) {
    release_old(NULL, PyCapsule_GetPointer(capsule, "dltensor"));
  }
}

// A capsule does not copy its name, and may outlive any string of Python's.
FOR_PYTHON const char *troupe_plugin_capsule_name(bool is_old, bool is_used) {
  const char *used = is_old ? "used_dltensor" : "used_dltensor_versioned";
  return is_used ? used : used + strlen("used_");
}
