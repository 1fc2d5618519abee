#include "pjrt/buffer.h"

#include "base/memory.h"
#include "base/vector.h"
#include "pjrt/event.h"
#include "pjrt/handover.h"

enum {
  DELETED = 1, // The state's low bit. The bits above it count the borrowers.
  ONE_BORROWER = 2,
  LARGEST_SHORT_DOWNLOAD = 1 << 20,
  // In nanoseconds. Callers nearly always wait for readiness, but some start a download and go on.
  READINESS_PATIENCE = 1000 * 1000,
  DOWNLOAD_PATIENCE = 100 * 1000,
};

// In the order of PJRT's numbers, from 1.
static const troupe_type TYPES[] = {
    TROUPE_BOOL,   TROUPE_S8,       TROUPE_S16,           TROUPE_S32,        TROUPE_S64,
    TROUPE_U8,     TROUPE_U16,      TROUPE_U32,           TROUPE_U64,        TROUPE_F16,
    TROUPE_F32,    TROUPE_F64,      TROUPE_BF16,          TROUPE_C64,        TROUPE_C128,
    TROUPE_F8E5M2, TROUPE_F8E4M3FN, TROUPE_F8E4M3B11FNUZ, TROUPE_F8E5M2FNUZ, TROUPE_F8E4M3FNUZ,
    TROUPE_S4,     TROUPE_U4,       TROUPE_TOKEN,         TROUPE_S2,         TROUPE_U2,
    TROUPE_F8E4M3, TROUPE_F8E3M4,   TROUPE_F8E8M0FNU,     TROUPE_F4E2M1FN,
};

int type_number(troupe_type type) {
  for (int position = 0; position < COUNT_OF(TYPES); position++) {
    if (TYPES[position] == type) {
      return position + 1;
    }
  }
  return 0;
}

// ---- Lifetime

ClientBuffer *buffer_wrap(troupe_buffer *buffer, ClientDevice *device, troupe_shape shape) {
  ClientBuffer *wrapper = memory_allocate(sizeof *wrapper + sizeof(int64_t) * (size_t)shape.rank);
  wrapper->buffer = buffer;
  wrapper->device = device;
  wrapper->shape = (troupe_shape){shape.type, shape.rank, wrapper->sizes};
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    wrapper->sizes[dimension] = shape.sizes[dimension];
  }
  return wrapper;
}

static void free_handle(ClientBuffer *buffer) {
  troupe_buffer_free(buffer->buffer);
  buffer->buffer = NULL;
}

Status buffer_borrow(ClientBuffer *buffer) {
  int state = 0;
  while (!atomic_compare_exchange_weak(&buffer->state, &state, state + ONE_BORROWER)) {
    if (state & DELETED) {
      return status_error(STATUS_INVALID_ARGUMENT, "Buffer has been deleted or donated");
    }
  }
  return NULL;
}

void buffer_give_back(ClientBuffer *buffer) {
  if (atomic_fetch_sub(&buffer->state, ONE_BORROWER) == ONE_BORROWER + DELETED) {
    free_handle(buffer);
  }
}

bool buffer_claim(ClientBuffer *buffer) {
  int alone = ONE_BORROWER;
  return atomic_compare_exchange_strong(&buffer->state, &alone, ONE_BORROWER + DELETED);
}

void buffer_undo_claim(ClientBuffer *buffer) {
  buffer->state = ONE_BORROWER;
}

void buffer_mark_deleted(ClientBuffer *buffer) {
  if (atomic_fetch_or(&buffer->state, DELETED) == 0) {
    free_handle(buffer);
  }
}

Status buffer_delete(Request *request) {
  buffer_mark_deleted(request->subject);
  return NULL;
}

Status buffer_destroy(Request *request) {
  if (request->subject) {
    free_handle(request->subject);
    memory_free(request->subject);
  }
  return NULL;
}

// ---- Transfers

static Status check_layout(const Layout *layout) {
  if (!layout) {
    return NULL;
  }
  bool is_row_major = layout->kind == LAYOUT_TILED && layout->tile_count == 0;
  for (size_t position = 0; is_row_major && position < layout->rank; position++) {
    is_row_major = layout->minor_to_major[position] == (int64_t)(layout->rank - 1 - position);
  }
  return is_row_major ? NULL : status_error(STATUS_UNSUPPORTED, "Troupe has only row-major layouts");
}

// The data is always read at once, so the caller may change it as soon as this returns.
Status buffer_upload(Upload *upload) {
  if (upload->type < 1 || upload->type > COUNT_OF(TYPES)) {
    return status_error(STATUS_UNSUPPORTED, "Troupe has no element type for PJRT's number %d", upload->type);
  }
  TRY(check_layout(upload->device_layout));
  ClientDevice *device = upload->memory ? upload->memory : upload->device;
  troupe_array array = {.shape = {TYPES[upload->type - 1], (int)upload->rank, upload->sizes},
                        .data = (void *)upload->data,
                        .byte_strides = upload->stride_count ? upload->byte_strides : NULL};
  troupe_buffer *buffer = handover_take_offer();
  TRY(buffer ? NULL : troupe_upload(device->device, &array, &buffer, NULL));
  upload->buffer = buffer_wrap(buffer, device, array.shape);
  upload->data_read = event_create(NULL, 0);
  return NULL;
}

Status buffer_download(Download *download) {
  ClientBuffer *buffer = download->buffer;
  TRY(check_layout(download->host_layout));
  if (!download->data) {
    download->size = troupe_shape_bytes(buffer->shape);
    download->done = NULL;
    return NULL;
  }
  TRY(buffer_borrow(buffer));
  troupe_future *done;
  Status status = troupe_download(buffer->buffer, download->data, download->size, &done);
  buffer_give_back(buffer);
  TRY(status);
  download->done = event_create(done, download->size <= LARGEST_SHORT_DOWNLOAD ? DOWNLOAD_PATIENCE : 0);
  return NULL;
}

Status buffer_copy(BufferCopy *copy) {
  TRY(buffer_borrow(copy->buffer));
  troupe_buffer *result;
  Status status = troupe_copy(copy->buffer->buffer, copy->destination->device, &result);
  buffer_give_back(copy->buffer);
  TRY(status);
  copy->copy = buffer_wrap(result, copy->destination, copy->buffer->shape);
  return NULL;
}

// ---- Questions

Status buffer_is_deleted(BoolQuery *query) {
  const ClientBuffer *buffer = query->subject;
  query->answer = buffer->state & DELETED;
  return NULL;
}

// jaxlib aborts if this fails, so a deleted buffer's error goes into its event.
Status buffer_ready_event(HandleQuery *query) {
  ClientBuffer *buffer = query->subject;
  Status status = buffer_borrow(buffer);
  if (status) {
    query->answer = event_create_failed(status);
    return NULL;
  }
  query->answer =
      event_create(troupe_future_retain(troupe_buffer_future(buffer->buffer)), READINESS_PATIENCE);
  buffer_give_back(buffer);
  return NULL;
}

Status buffer_type(IntQuery *query) {
  const ClientBuffer *buffer = query->subject;
  query->answer = type_number(buffer->shape.type);
  return NULL;
}

Status buffer_sizes(ListQuery *query) {
  const ClientBuffer *buffer = query->subject;
  return answer_list(query, buffer->sizes, (size_t)buffer->shape.rank);
}

Status buffer_dynamic_dimensions(ListQuery *query) {
  return answer_list(query, NULL, 0);
}

Status buffer_bytes(SizeQuery *query) {
  const ClientBuffer *buffer = query->subject;
  query->answer = (int64_t)troupe_shape_bytes(buffer->shape);
  return NULL;
}

Status buffer_address(HandleQuery *query) {
  ClientBuffer *buffer = query->subject;
  TRY(buffer_borrow(buffer));
  const void *address = NULL;
  Status status = NULL;
  if (handover_take_request()) {
    address = troupe_buffer_retain(buffer->buffer);
  } else {
    status = troupe_buffer_address(buffer->buffer, &address);
  }
  buffer_give_back(buffer);
  query->answer = (void *)address;
  return status;
}

Status buffer_device(HandleQuery *query) {
  const ClientBuffer *buffer = query->subject;
  query->answer = buffer->device;
  return NULL;
}
