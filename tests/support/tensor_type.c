#include "tests/support/tensor_type.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/vector.h"

static void write_element_type(Text *text, ElementType type) {
  if (type_kind(type) == KIND_COMPLEX) {
    text_append(text, "complex<%s>", type_name(type_real_part(type)));
  } else if (type_kind(type) != KIND_FLOAT) {
    text_append(text, "%si%d", type_kind(type) == KIND_UNSIGNED ? "u" : "", type_bits(type));
  } else {
    const char *name = type_name(type);
    for (int position = 0; name[position]; position++) {
      text_append(text, "%c", position && type < TYPE_F16 ? toupper(name[position]) : name[position]);
    }
  }
}

void write_tensor_type(Text *text, Shape shape) {
  text_append(text, "tensor<");
  FOR_EACH (size, shape_sizes(shape)) {
    text_append(text, "%" PRId64 "x", size);
  }
  write_element_type(text, shape.type);
  text_append(text, ">");
}
