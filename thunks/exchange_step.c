#include "thunks/exchange_step.h"

#include "base/integers.h"

enum { LARGEST_GATHERED_ROW = 256 << 10 };

bool exchange_has_fixed_pieces(const Executable *executable, const Thunk *thunk) {
  Slice pieces = thunk->slices.items[0];
  int given_count = executable->parameters.count - executable->module->takes_device_number;
  return pieces.space == SPACE_CONSTANT || (pieces.space == SPACE_PARAMETER && pieces.index < given_count);
}

int64_t exchange_row_bytes(const Thunk *thunk) {
  return thunk->slices.items[1].size / (thunk->exchange->sums ? 1 : thunk->exchange->width);
}

int64_t exchange_row_offset(const Thunk *thunk) {
  return common_divisor(exchange_row_bytes(thunk),
                        common_divisor(thunk->slices.items[0].offset, ALLOCATION_ALIGNMENT));
}

static CollectiveKind kind_of(const Exchange *exchange) {
  bool has_all_in_order = exchange->width == exchange->pieces.count;
  bool all_get_the_first = true;
  bool each_gets_its_own = true;
  FOR_EACH (piece, exchange->pieces) {
    all_get_the_first = all_get_the_first && piece == 0;
    each_gets_its_own = each_gets_its_own && piece == piece_position;
    for (int64_t row = 0; row < exchange->width && has_all_in_order; row++) {
      has_all_in_order = exchange_source(exchange, piece_position, row) == row;
    }
  }
  if (has_all_in_order && all_get_the_first) {
    return exchange->sums ? COLLECTIVE_ALL_REDUCE : COLLECTIVE_ALL_GATHER;
  }
  return has_all_in_order && each_gets_its_own && exchange->sums ? COLLECTIVE_REDUCE_SCATTER
                                                                 : COLLECTIVE_PARCELS;
}

static void add_rows(const LoadedExecutable *loaded, const Thunk *thunk, int first, int count,
                     Command *command) {
  for (int row = first; row < first + count; row++) {
    VECTOR_PUSH(loaded->arena, command->spans,
                (Span){loaded->first_row_base + row, exchange_row_offset(thunk), exchange_row_bytes(thunk)});
  }
}

static void add_copies(const LoadedExecutable *loaded, Step *step) {
  const Thunk *thunk = step->thunk;
  Span result = step->exchange.result;
  int64_t size = exchange_row_bytes(thunk);
  int batch = size <= LARGEST_GATHERED_ROW ? MOST_GATHERED_ROWS : 1;
  for (int first = 0; first < thunk->exchange->width; first += batch) {
    int count = (int)smaller(batch, thunk->exchange->width - first);
    Span destination = {result.base, result.offset + first * size, count * size, true};
    Command command = {count > 1 ? COMMAND_GATHER : COMMAND_COPY, .source = thunk};
    if (count > 1) {
      VECTOR_PUSH(loaded->arena, command.spans, destination);
    }
    add_rows(loaded, thunk, first, count, &command);
    if (count == 1) {
      VECTOR_PUSH(loaded->arena, command.spans, destination);
    }
    VECTOR_PUSH(loaded->arena, step->script.commands, command);
  }
}

static void add_sum(LoadedExecutable *loaded, Step *step) {
  const Thunk *thunk = step->thunk;
  Command command = {
      COMMAND_KERNEL, .source = thunk,
      .launch = {&loaded->executable->kernels.items[thunk->sum.kernel], loaded->entries[thunk->sum.kernel]}};
  VECTOR_PUSH(loaded->arena, command.spans, step->exchange.result);
  add_rows(loaded, thunk, 0, (int)thunk->exchange->width, &command);
  VECTOR_PUSH(loaded->arena, step->script.commands, command);
  loaded->most_summed_bytes =
      larger(loaded->most_summed_bytes, exchange_row_bytes(thunk) * thunk->exchange->width);
}

void exchange_step_complete(LoadedExecutable *loaded, Step *step) {
  step->exchange.kind = kind_of(step->thunk->exchange);
  if (step->thunk->exchange->sums) {
    add_sum(loaded, step);
  } else if (loaded->device->reaches_peers) {
    add_copies(loaded, step);
  }
}

static bool spans_clash(Span one, Span other) {
  return (one.written || other.written) && one.base == other.base && one.offset < other.offset + other.size &&
         other.offset < one.offset + one.size;
}

// A cooperative kernel needs all of the device, and would stand still beside one that waits for peers.
bool exchange_step_holds_up(const Step *step, const Command *command) {
  if (command->bodies.count > 0 || (command->kind == COMMAND_KERNEL && command->launch.kernel->cooperative)) {
    return true;
  }
  // A library call's workspace has no place yet, and will lie apart.
  int span_count = command->spans.count - (command->kind == COMMAND_LIBRARY);
  for (int position = 0; position < span_count; position++) {
    Span span = command->spans.items[position];
    if (spans_clash(span, step->exchange.pieces) || spans_clash(span, step->exchange.result)) {
      return true;
    }
  }
  return false;
}
