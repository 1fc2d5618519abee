// What the parts of the HLO text reader share. A computation becomes a region, which every op that calls it
// shares, and an instruction becomes a generic op with one result. Errors leave through the scanner.
#pragma once

#include "hlo/readers/generic.h"
#include "hlo/readers/scanner.h"

// Where an array's elements lie in XLA's memory. Only a bitcast's meaning depends on it.
typedef struct {
  Integers minor_to_major; // Empty for the default, which is row-major.
  bool is_dense;           // Not tiled, padded or packed.
  bool is_permuted;        // It, or that of a part of a tuple, is not row-major.
} Layout;

typedef struct {
  const GenericValue *value;
  Layout layout;
  AttributeList attributes;
} NamedValue;

typedef struct {
  GenericRegion region;
  AttributeList parameter_attributes; // As a function has them.
  AttributeList result_attributes;
  int depth; // One more than the deepest computation that it calls.
} Computation;

typedef struct {
  const char *file;
  int64_t line;
} StackFrame;

typedef VECTOR(StackFrame) StackFrames;

typedef struct {
  Scanner scanner;
  GenericProgram *program;
  Map computations;
  Computation *computation; // The one being read.
  Map values;               // Its instructions so far, as NamedValue.
  StackFrames frames;
  bool
      is_scheduled; // XLA has compiled it, so its shapes are those of shards, and its shardings mean nothing.
} HloReader;

// An instruction as written, with its attributes already under their generic names.
typedef struct {
  const char *opcode;
  const GenericType *type;
  Layout layout;
  Layout operand_layout; // The first operand's.
  GenericOp op;          // Lacks its name and result.
} Instruction;

// hlo_shapes.c

const GenericType *scan_hlo_shape(Scanner *scanner, Layout *out_layout);
bool scan_sees_hlo_shape(Scanner *scanner);

// hlo_attributes.c

// With or without its "%".
Word scan_hlo_name(Scanner *scanner);
void skip_hlo_value(Scanner *scanner);
void read_hlo_attributes(HloReader *reader, Instruction *instruction);
void add_hlo_attribute(HloReader *reader, GenericOp *op, const char *name, Attribute attribute);

// hlo_dimensions.c: attributes with a syntax of their own, each of which gives several generic ones.

void read_hlo_window(HloReader *reader, Instruction *instruction);
void read_hlo_dimension_labels(HloReader *reader, Instruction *instruction);
void read_hlo_slice(HloReader *reader, Instruction *instruction);
void read_hlo_padding(HloReader *reader, Instruction *instruction);

// hlo_metadata.c

// Reads the tables of files and stack frames that may follow the module's header.
void read_hlo_source_tables(HloReader *reader);
void read_hlo_metadata(HloReader *reader, Instruction *instruction);

// hlo_ops.c

// These append ops to the computation, and return the instruction's value.
const GenericValue *emit_hlo_instruction(HloReader *reader, Instruction *instruction);
const GenericValue *read_hlo_constant(HloReader *reader, const GenericType *type);

// hlo_groups.c

Attribute scan_hlo_groups(Scanner *scanner);

// As in "[4,2]T(1,0)": the ids from 0 on, reshaped to those sizes, transposed, and flattened again.
Integers scan_hlo_counted_ids(Scanner *scanner);
