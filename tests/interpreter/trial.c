#include "tests/interpreter/trial.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/troupe.h"
#include "base/element.h"
#include "tests/support/tensor_type.h"

Trial trial_create(void) {
  return (Trial){arena_create()};
}

void trial_destroy(Trial *trial) {
  text_free(&trial->body);
  arena_destroy(trial->arena);
}

static void print_type(Text *text, const char *separator, Shape shape) {
  text_append(text, "%s", separator);
  write_tensor_type(text, shape);
}

int trial_argument(Trial *trial, Literal literal) {
  VECTOR_PUSH(trial->arena, trial->arguments, literal);
  return trial->arguments.count - 1;
}

int trial_op(Trial *trial, const char *name, const char *attributes, Integers operands, const Shape *results,
             int result_count) {
  Text *body = &trial->body;
  int first = trial->results.count;
  for (int position = 0; position < result_count; position++) {
    text_append(body, "%s%%r%d", position ? ", " : "  ", first + position);
    Shape shape = results[position];
    VECTOR_PUSH(trial->arena, trial->results, shape_make(trial->arena, shape.type, shape.rank, shape.sizes));
  }
  text_append(body, " = \"%s\"(", name);
  FOR_EACH (operand, operands) {
    text_append(body, "%s%%a%" PRId64, operand_position ? ", " : "", operand);
  }
  text_append(body, ") {%s} : (", attributes);
  FOR_EACH (operand, operands) {
    print_type(body, operand_position ? ", " : "", trial->arguments.items[operand].shape);
  }
  for (int position = 0; position < result_count; position++) {
    print_type(body, position ? ", " : ") -> (", results[position]);
  }
  text_append(body, ")\n");
  return first;
}

static Text program_text(const Trial *trial) {
  Text types = {0};
  Text names = {0};
  FOR_EACH (result, trial->results) {
    print_type(&types, result_position ? ", " : "", result);
    text_append(&names, "%s%%r%d", result_position ? ", " : "", result_position);
  }
  Text text = {0};
  text_append(&text, "func.func @main(");
  FOR_EACH (argument, trial->arguments) {
    text_append(&text, "%s%%a%d", argument_position ? ", " : "", argument_position);
    print_type(&text, ": ", argument.shape);
  }
  text_append(&text, ") -> (%s) {\n%s  return %s : %s\n}\n", types.bytes, trial->body.bytes, names.bytes,
              types.bytes);
  text_free(&types);
  text_free(&names);
  return text;
}

static const Literal *run_once(Trial *trial, troupe_program *program, troupe_buffer *const *arguments) {
  troupe_buffer **buffers = ARENA_NEW(trial->arena, troupe_buffer *, trial->results.count);
  ASSERT_OK(
      troupe_run(program, NULL, arguments, trial->arguments.count, buffers, trial->results.count, NULL));
  Literal *results = ARENA_NEW(trial->arena, Literal, trial->results.count);
  FOR_EACH (shape, trial->results) {
    void *bytes = arena_allocate(trial->arena, shape_bytes(shape));
    ASSERT_OK(troupe_download(buffers[shape_position], bytes, shape_bytes(shape), NULL));
    troupe_buffer_free(buffers[shape_position]);
    results[shape_position] = (Literal){shape, bytes};
  }
  return results;
}

const Literal *trial_run(Trial *trial, const char *platform) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = platform), &runtime));
  Text text = program_text(trial);
  troupe_program *program = NULL;
  ASSERT_OK(troupe_compile(runtime, text.bytes, text.length, NULL, &program));
  text_free(&text);
  troupe_buffer **arguments = ARENA_NEW(trial->arena, troupe_buffer *, trial->arguments.count);
  FOR_EACH (argument, trial->arguments) {
    Shape shape = argument.shape;
    troupe_array array = {{(troupe_type)shape.type, shape.rank, shape.sizes}, (void *)argument.bytes};
    ASSERT_OK(troupe_upload(troupe_device_at(runtime, 0), &array, &arguments[argument_position], NULL));
  }
  const Literal *results = run_once(trial, program, arguments);
  const Literal *again = platform ? results : run_once(trial, program, arguments);
  FOR_EACH (shape, trial->results) {
    CU_ASSERT(!memcmp(again[shape_position].bytes, results[shape_position].bytes, shape_bytes(shape)));
  }
  for (int position = 0; position < trial->arguments.count; position++) {
    troupe_buffer_free(arguments[position]);
  }
  troupe_program_free(program);
  troupe_close(runtime);
  return results;
}

double complex number_at(const Literal *literal, int64_t position) {
  ElementType part = type_real_part(literal->shape.type);
  const char *element = literal_element(literal, position);
  double imaginary = part == literal->shape.type ? 0 : element_to_double(part, element + type_bytes(part));
  return CMPLX(element_to_double(part, element), imaginary);
}

Literal literal_from_numbers(Arena *arena, Shape shape, const double complex *numbers) {
  ElementType part = type_real_part(shape.type);
  char *bytes = arena_allocate(arena, shape_bytes(shape));
  for (int64_t position = 0; position < shape_element_count(shape); position++) {
    char *element = bytes + position * type_bytes(shape.type);
    element_from_double(part, creal(numbers[position]), element);
    if (part != shape.type) {
      element_from_double(part, cimag(numbers[position]), element + type_bytes(part));
    }
  }
  return (Literal){shape_make(arena, shape.type, shape.rank, shape.sizes), bytes};
}

double complex *random_numbers(Arena *arena, Shape shape) {
  unsigned short state[3] = {(unsigned short)shape_bytes(shape), (unsigned short)shape.type, 1};
  double complex *numbers = ARENA_NEW(arena, double complex, shape_element_count(shape));
  for (int64_t position = 0; position < shape_element_count(shape); position++) {
    double real = 2 * erand48(state) - 1;
    numbers[position] = CMPLX(real, type_kind(shape.type) == KIND_COMPLEX ? 2 * erand48(state) - 1 : 0);
  }
  return numbers;
}
