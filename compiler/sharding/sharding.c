#include "compiler/sharding/sharding.h"

#include "base/integers.h"
#include "base/memory.h"
#include "compiler/passes/rules.h"
#include "compiler/sharding/overlap.h"
#include "compiler/sharding/partitioner.h"
#include "hlo/verifier.h"

typedef struct {
  int exchange_count;
  double bytes;
} Traffic;

// For the device that gets most. A sum at once counts as a ring would do it, which is the least it can take.
static double received_bytes(const Op *op) {
  const Exchange *exchange = &op->attributes.exchange;
  Shape pieces = operand_at(op, 0)->shape;
  double row_bytes = (double)shape_bytes(pieces) / (double)pieces.sizes[0];
  Groups groups;
  if (is_sum_at_once(op, &groups)) {
    return 2 * row_bytes * (groups.size - 1) / groups.size;
  }
  int64_t most_rows = 0;
  FOR_EACH (first, exchange->first_sources) {
    Integers sources = list_part(exchange->sources, (int)first, (int)exchange->width);
    int64_t rows = 0;
    FOR_EACH (source, sources) {
      rows += source != NO_DEVICE && source != first_position;
    }
    most_rows = larger(most_rows, rows);
  }
  return row_bytes * (double)most_rows;
}

static void number_exchanges(const Region *region, Traffic *traffic) {
  FOR_EACH (op, region->ops) {
    if (op->kind == OP_EXCHANGE) {
      op->attributes.exchange.number = traffic->exchange_count++;
      traffic->bytes += received_bytes(op);
    }
    FOR_EACH (inner, op->regions) {
      number_exchanges(inner, traffic);
    }
  }
}

static double region_multiply_adds(const Region *region) {
  double total = 0;
  FOR_EACH (op, region->ops) {
    total += multiply_adds(op);
    FOR_EACH (inner, op->regions) {
      total += region_multiply_adds(inner);
    }
  }
  return total;
}

static void run_sharding_passes(Escape *escape, void *context) {
  Partitioner *partitioner = context;
  Module *module = partitioner->builder.module;
  partitioner->builder.escape = escape;
  double whole_work = region_multiply_adds(module->main);
  if (module->partition_count > 1) {
    partitioner->layouts = propagate_shardings(&partitioner->cuts, &partitioner->builder);
    partition_main(partitioner);
  }
  // Not sooner, for an annotation counts even if nothing reads it, as on an unused parameter.
  drop_dead_code(module);
  arrange_exchanges(&partitioner->builder, partitioner->arena);
  Traffic traffic = {0};
  number_exchanges(module->main, &traffic);
  text_append(&partitioner->notes,
              "Each device does %.0f of the program's %.0f multiply-adds in products and convolutions.\n"
              "It receives up to %.0f bytes in %d exchanges. A loop's body counts once.\n",
              region_multiply_adds(module->main), whole_work, traffic.bytes, traffic.exchange_count);
  module->sharding_notes = arena_format(module->arena, "%s", text_string(&partitioner->notes));
}

static Status shard(void *context) {
  Module *module = context;
  Arena *arena = arena_create();
  Partitioner partitioner = {.arena = arena,
                             .builder = {module, module->main},
                             .cuts = cuts_create(arena, module->partition_count),
                             .regions.arena = arena};
  Status status = escape_run(run_sharding_passes, &partitioner);
  status = status_at(status, module->file_name, partitioner.builder.location);
  text_free(&partitioner.notes);
  arena_destroy(arena);
  return status ? status : verify_module(module);
}

Status shard_module(Module *module) {
  return grid_size(module) == 1 ? NULL : memory_guard(shard, module);
}
