// Where HLO instructions came from. An instruction's metadata gives its source line outright, or as a stack
// frame, which leads through the tables at the module's head. Their rows are numbered from 1, in order.
#include "hlo/origin.h"
#include "hlo/readers/hlo_text.h"
#include "hlo/readers/making.h"

// The fields that matter here, from a list such as {op_name="mul" source_line=3}.
typedef struct {
  const char *op_name;
  const char *file;
  int64_t line;
  int64_t row; // In the table that the list refers to.
} Fields;

static Fields scan_fields(Scanner *scanner, const char *row_key) {
  Fields fields = {0};
  scan_expect(scanner, "{");
  while (!scan_accept(scanner, "}")) {
    Word key = scan_word(scanner, "");
    scan_expect(scanner, "=");
    if (word_is(key, "op_name")) {
      fields.op_name = scan_c_string(scanner);
    } else if (word_is(key, "source_file")) {
      fields.file = scan_c_string(scanner);
    } else if (word_is(key, "source_line") || word_is(key, "line")) {
      fields.line = scan_integer(scanner);
    } else if (word_is(key, row_key)) {
      fields.row = scan_integer(scanner);
    } else {
      skip_hlo_value(scanner);
    }
    scan_accept(scanner, ",");
  }
  return fields;
}

static bool accept_row_number(Scanner *scanner) {
  char first = scan_peek(scanner);
  return first >= '0' && first <= '9' && scan_size(scanner) >= 0;
}

// A row that is not there leaves the source unknown.
static StackFrame find_row(StackFrames table, int64_t row) {
  return row >= 1 && row <= table.count ? table.items[row - 1] : (StackFrame){0};
}

static StackFrames scan_names(Scanner *scanner, const char *title) {
  StackFrames table = {0};
  for (bool is_there = scan_accept(scanner, title); is_there && accept_row_number(scanner);) {
    VECTOR_PUSH(scanner->arena, table, (StackFrame){scan_c_string(scanner)});
  }
  return table;
}

// Each row refers to one of the `earlier` table, and may add a line to it.
static StackFrames scan_references(Scanner *scanner, const char *title, const char *key,
                                   StackFrames earlier) {
  StackFrames table = {0};
  for (bool is_there = scan_accept(scanner, title); is_there && accept_row_number(scanner);) {
    Fields fields = scan_fields(scanner, key);
    StackFrame frame = find_row(earlier, fields.row);
    frame.line = fields.line ? fields.line : frame.line;
    VECTOR_PUSH(scanner->arena, table, frame);
  }
  return table;
}

void read_hlo_source_tables(HloReader *reader) {
  Scanner *scanner = &reader->scanner;
  StackFrames files = scan_names(scanner, "FileNames");
  scan_names(scanner, "FunctionNames");
  StackFrames lines = scan_references(scanner, "FileLocations", "file_name_id", files);
  reader->frames = scan_references(scanner, "StackFrames", "file_location_id", lines);
}

void read_hlo_metadata(HloReader *reader, Instruction *instruction) {
  Fields fields = scan_fields(&reader->scanner, "stack_frame_id");
  StackFrame frame =
      fields.file ? (StackFrame){fields.file, fields.line} : find_row(reader->frames, fields.row);
  instruction->op.location.origin =
      origin_make(reader->scanner.arena, fields.op_name, frame.file, frame.line);
}
