// Every field of every struct in a saved executable is either saved, or marked as not saved.
#include <stdio.h>
#include <string.h>

#include "actors/saved_program.h"
#include "base/map.h"
#include "tests/support/test.h"
#include "thunks/saved/layouts.h"

// clang-format off
#define SAVED_TYPES(X)                                                                                       \
  X(Attention) X(Bytes) X(CallArray) X(CallAttribute) X(CompilationOptions) X(CustomCall) X(Digest)          \
  X(Donation) X(DynamicSize) X(Epilogue) X(Exchange) X(Executable) X(ExecutableConstant)                     \
  X(ExecutableResult) X(FeedThunk) X(FeedUse) X(FourierTransform) X(HeadStrides) X(ImportOptions)            \
  X(Integers) X(Interface) X(Kernel) X(KernelThunk) X(LayerLimits) X(LibraryCall) X(LibraryConvolution)      \
  X(LibraryThunk) X(MachineCode) X(MatrixBatch) X(MatrixProduct) X(MatrixStrides) X(Module) X(Recipe)        \
  X(RowSizes) X(RowSumThunk) X(SavedBuild) X(SavedProgram) X(Scoring) X(Shape) X(ShapeTree) X(Sharding)      \
  X(Slice) X(SupportCode) X(Target) X(Thunk) X(Variant)
// clang-format on

#if __has_builtin(__builtin_clear_padding)
#define CLEAR_PADDING(pointer) __builtin_clear_padding(pointer)
#else
#define CLEAR_PADDING(pointer) ((void)(pointer)) // For clang-tidy.
#endif

#define DEFINE_CLEARER(Type)                                                                                 \
  static void clear_padding_of_##Type(void *record) {                                                        \
    CLEAR_PADDING((Type *)record);                                                                           \
  }
SAVED_TYPES(DEFINE_CLEARER)

#define LIST_TYPE(Type) {#Type, clear_padding_of_##Type},
static const struct {
  const char *name;
  void (*clear_padding)(void *record);
} TYPES[] = {SAVED_TYPES(LIST_TYPE)};

// The offset of the first byte that is neither padding nor in a field of the layout, or -1.
static int64_t find_forgotten_byte(Arena *arena, const Layout *layout) {
  char *bytes = memset(arena_allocate(arena, layout->size), 1, layout->size);
  for (int position = 0; position < COUNT_OF(TYPES); position++) {
    if (strcmp(TYPES[position].name, layout->name) == 0) {
      TYPES[position].clear_padding(bytes);
    }
  }
  for (const Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
    memset(bytes + field->offset, 0, field->size);
    if (field->holding == HOLDS_LIST || field->holding == HOLDS_BYTES) {
      memset(bytes + field->count_offset, 0, field->holding == HOLDS_LIST ? sizeof(int) : sizeof(size_t));
    }
  }
  const char *forgotten = memchr(bytes, 1, layout->size);
  return forgotten ? forgotten - bytes : -1;
}

static size_t value_size(const Layout *layout, const Field *field) {
  if (layout->form == FORM_INTEGER) {
    return field->value_size <= sizeof(int64_t) ? field->value_size : 0;
  }
  return layout->form == FORM_RECORD ? layout->size : sizeof(void *);
}

static void check_layout(Map *seen, const Layout *layout) {
  layout = layout->form == FORM_POINTER ? layout->target : layout;
  if (layout->form != FORM_RECORD || map_get_by_pointer(seen, layout)) {
    return;
  }
  map_put_by_pointer(seen, layout, layout);
  int64_t forgotten = find_forgotten_byte(seen->arena, layout);
  if (forgotten >= 0) {
    printf("The layout of %s lacks the field at byte %d, or SAVED_TYPES lacks the type.\n", layout->name,
           (int)forgotten);
  }
  CU_ASSERT(forgotten < 0);
  int last_number = 0;
  for (const Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
    CU_ASSERT(field->holding == HOLDS_NOTHING || field->number > last_number);
    last_number = field->number;
    if (field->layout) {
      CU_ASSERT_EQUAL(field->value_size, value_size(field->layout, field));
      check_layout(seen, field->layout);
    }
  }
}

TEST(the_layouts_account_for_every_field) {
  Map seen = {.arena = arena_create()};
  check_layout(&seen, &saved_program_layout);
  check_layout(&seen, &saved_build_layout);
  CU_ASSERT_EQUAL(seen.count, COUNT_OF(TYPES));
  arena_destroy(seen.arena);
}

TEST(a_forgotten_field_is_found_even_beside_padding) {
#define RECORD_TYPE Slice
  const Layout partial = RECORD(UNSAVED(space), UNSAVED(index), UNSAVED(offset), UNSAVED(size));
#undef RECORD_TYPE
  Arena *arena = arena_create();
  CU_ASSERT_EQUAL(find_forgotten_byte(arena, &partial), offsetof(Slice, written));
  arena_destroy(arena);
}

typedef struct {
  int16_t small;
  const char *name;
  VECTOR(int64_t) numbers;
} Sample;

#define RECORD_TYPE Sample
static const Layout first_layout = RECORD(FIELD(1, small, RANGE(-9, 9)));
static const Layout grown_layout = RECORD(FIELD(1, small, &any_integer), FIELD(2, name, &optional_string),
                                          VECTOR_FIELD(3, numbers, &any_integer));
#undef RECORD_TYPE

static Status pass_on(Arena *arena, const Layout *writer, Sample sample, const Layout *reader, Sample *out) {
  Text message = {0};
  *out = (Sample){0};
  Status status = record_write(&message, writer, &sample);
  status = status ? status : record_read(arena, text_bytes(&message), reader, out);
  text_free(&message);
  return status;
}

TEST(a_grown_layout_reads_older_records) {
  Arena *arena = arena_create();
  Sample whole = {-7, "", {(int64_t[]){INT64_MIN, 0, INT64_MAX}, 3}};
  Sample read;
  ASSERT_OK(pass_on(arena, &grown_layout, whole, &grown_layout, &read));
  CU_ASSERT(read.small == -7 && read.name && !*read.name && read.numbers.count == 3);
  CU_ASSERT(memcmp(read.numbers.items, whole.numbers.items, 3 * sizeof(int64_t)) == 0);
  ASSERT_OK(pass_on(arena, &first_layout, whole, &grown_layout, &read));
  CU_ASSERT(read.small == -7 && !read.name && read.numbers.count == 0);
  ASSERT_FAILS_WITH(pass_on(arena, &grown_layout, whole, &first_layout, &read), "unknown or malformed field");
  ASSERT_FAILS_WITH(pass_on(arena, &grown_layout, (Sample){10}, &first_layout, &read),
                    "`small` cannot be 10");
  ASSERT_FAILS_WITH(pass_on(arena, &first_layout, (Sample){10}, &grown_layout, &read),
                    "`small` cannot be 10");
  arena_destroy(arena);
}
