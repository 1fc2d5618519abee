// The table through which jaxlib calls the plugin. Every slot has a function, and none aborts.
#include "base/integers.h"
#include "pjrt/buffer.h"
#include "pjrt/client.h"
#include "pjrt/event.h"
#include "pjrt/execute.h"
#include "pjrt/host_callbacks.h"
#include "pjrt/layouts.h"
#include "pjrt/program.h"

typedef Status (*Slot)(Header *arguments);

// A caller's size leaves out the padding at the struct's end.
static Status check_size(const Header *arguments, size_t size, const char *name) {
  if ((size_t)round_up((int64_t)arguments->struct_size, sizeof(void *)) >= size) {
    return NULL;
  }
  return status_error(STATUS_INVALID_ARGUMENT,
                      "PJRT_%s takes %zu bytes of arguments, but got %zu: is jaxlib too old?", name, size,
                      arguments->struct_size);
}

#define SERVED(Name, function, Arguments)                                                                    \
  static Status slot_##Name(Header *arguments) {                                                             \
    TRY(check_size(arguments, sizeof(Arguments), #Name));                                                    \
    return function((Arguments *)arguments);                                                                 \
  }
#define REFUSED(Name)                                                                                        \
  static Status slot_##Name(Header *arguments) {                                                             \
    (void)arguments;                                                                                         \
    return status_error(STATUS_UNSUPPORTED, "Troupe does not offer PJRT_" #Name);                            \
  }
#include "pjrt/slots.inc"
SERVED(Executable_ParameterShardings, program_parameter_shardings, NestedListQuery)
SERVED(Executable_OutputShardings, program_result_shardings, NestedListQuery)
SERVED(MemoryLayout_Destroy, layout_destroy, Request)
SERVED(MemoryLayout_Serialize, layout_serialise, LentListQuery)
SERVED(Client_GetDefaultLayout, layout_by_default, DefaultLayoutQuery)
SERVED(Buffer_MemoryLayout, layout_of_buffer, HandleQuery)
REFUSED(Topology_GetDefaultLayout)
SERVED(Executable_GetOutputLayouts, layouts_of_results, LayoutListQuery)
SERVED(Executable_GetParameterLayouts, layouts_of_parameters, LayoutListQuery)
#undef SERVED
#undef REFUSED

enum { SLOT_COUNT = 133, LAYOUTS_EXTENSION = 4, SHARDINGS_EXTENSION = 19 };

#define EXTENSION(slot_count)                                                                                \
  struct {                                                                                                   \
    size_t struct_size;                                                                                      \
    int kind;                                                                                                \
    const void *next;                                                                                        \
    Slot slots[slot_count];                                                                                  \
  }

static const EXTENSION(7) layouts = {sizeof layouts,
                                     LAYOUTS_EXTENSION,
                                     NULL,
                                     {slot_MemoryLayout_Destroy, slot_MemoryLayout_Serialize,
                                      slot_Client_GetDefaultLayout, slot_Buffer_MemoryLayout,
                                      slot_Topology_GetDefaultLayout, slot_Executable_GetOutputLayouts,
                                      slot_Executable_GetParameterLayouts}};

static const EXTENSION(2) shardings = {sizeof shardings,
                                       SHARDINGS_EXTENSION,
                                       &layouts,
                                       {slot_Executable_ParameterShardings, slot_Executable_OutputShardings}};

typedef struct {
  Header header;
  Header version_header;
  int major_version;
  int minor_version;
  void (*destroy_error)(Request *request);
  void (*read_error)(ListQuery *query);
  Slot slots[SLOT_COUNT];
} Table;

#define SERVED(Name, function, Arguments) slot_##Name,
#define REFUSED(Name) slot_##Name,

static const Table table = {
    .header = {sizeof(Table), (void *)&shardings},
    .version_header = {sizeof(Header) + 2 * sizeof(int)},
    .major_version = ABI_MAJOR_VERSION,
    .minor_version = ABI_MINOR_VERSION,
    .destroy_error = error_destroy,
    .read_error = error_message,
    .slots =
        {
#include "pjrt/slots.inc"
        },
};

__attribute__((visibility("default"))) const Table *GetPjrtApi(void) {
  return &table;
}
