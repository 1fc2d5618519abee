// HLO's shardings, which StableHLO carries as the text of `mhlo.sharding`.
#include <string.h>

#include "hlo/import/shardings.h"
#include "hlo/readers/hlo_text.h"

// In place of a row: the devices along this dimension of the tile assignment hold copies.
enum { COPIES = -1 };

static Scanner scanner_on(const Call *call, const char *text) {
  return scanner_start(call->builder->escape, call->arena, "its sharding", text, strlen(text));
}

HloShardings split_hlo_sharding(const Call *call, const char *text) {
  Scanner scanner = scanner_on(call, text);
  HloShardings leaves = {0};
  scan_expect(&scanner, "{");
  if (scan_peek(&scanner) != '{' && scan_peek(&scanner) != '}') {
    VECTOR_PUSH(call->arena, leaves, text);
    return leaves;
  }
  while (scan_list_goes_on(&scanner, "}", leaves.count)) {
    const char *start = scanner.next;
    scan_skip_group(&scanner);
    VECTOR_PUSH(call->arena, leaves, arena_format(call->arena, "%.*s", (int)(scanner.next - start), start));
  }
  return leaves;
}

// The row that a keyword stands for.
static int scan_role(Scanner *scanner, const Tiling *tiling) {
  if (scan_accept(scanner, "manual")) {
    return manual_row(tiling);
  }
  if (scan_accept(scanner, "unreduced")) {
    return terms_row(tiling);
  }
  scan_expect(scanner, "replicated");
  return COPIES;
}

// As in "0,2,1,3" or "<=[2,2]T(1,0)".
static Integers scan_devices(Scanner *scanner) {
  if (scan_accept(scanner, "<=")) {
    return scan_hlo_counted_ids(scanner);
  }
  VECTOR(int64_t) ids = {0};
  do {
    VECTOR_PUSH(scanner->arena, ids, scan_size(scanner));
  } while (scan_accept(scanner, ","));
  return (Integers){ids.items, ids.count};
}

// The row of each dimension of the tile assignment.
static Integers scan_rows(Scanner *scanner, const Tiling *tiling) {
  VECTOR(int64_t) last = {0};
  if (scan_accept(scanner, "last_tile_dim_replicate")) {
    VECTOR_PUSH(scanner->arena, last, COPIES);
  } else if (scan_accept(scanner, "last_tile_dims")) {
    scan_expect(scanner, "=");
    scan_expect(scanner, "{");
    while (scan_list_goes_on(scanner, "}", last.count)) {
      VECTOR_PUSH(scanner->arena, last, scan_role(scanner, tiling));
    }
  }
  return integers_join(scanner->arena, integers_range(scanner->arena, 0, tiling->rank),
                       (Integers){last.items, last.count});
}

static void scan_tile_assignment(const Call *call, Scanner *scanner, Tiling *tiling) {
  Integers counts = scan_integers(scanner, "[", "]");
  Integers devices = scan_devices(scanner);
  Integers rows = scan_rows(scanner, tiling);
  REQUIRE(call, rows.count == counts.count, "a sharding's rank is not its array's");
  int64_t *places = ARENA_NEW(call->arena, int64_t, tiling->partitions);
  int64_t stride = tiling->partitions;
  FOR_EACH (count, counts) {
    REQUIRE(call, count > 0 && stride % count == 0, "a sharding does not fit %d partitions",
            tiling->partitions);
    stride /= count;
    if (count == 1 || rows.items[count_position] == COPIES) {
      continue;
    }
    for (int partition = 0; partition < tiling->partitions; partition++) {
      int position = devices.count == tiling->partitions ? integers_find(devices, partition) : -1;
      REQUIRE(call, position >= 0, "a sharding must list each of %d partitions once", tiling->partitions);
      places[partition] = position / stride % count;
    }
    cut_row(call, tiling, (int)rows.items[count_position], count, places);
  }
  REQUIRE(call, stride == 1, "a sharding does not fit %d partitions", tiling->partitions);
}

// What follows the sharding itself, such as metadata, is not read.
Tiling read_hlo_tiling(const Call *call, const char *text, int rank) {
  Scanner scanner = scanner_on(call, text);
  Tiling tiling = whole_tiling(call, rank);
  scan_expect(&scanner, "{");
  if (scan_accept(&scanner, "devices")) {
    scan_expect(&scanner, "=");
    scan_tile_assignment(call, &scanner, &tiling);
  } else if (scan_accept(&scanner, "unknown")) {
    for (int dimension = 0; dimension < rank; dimension++) {
      VECTOR_PUSH(call->arena, tiling.open_dimensions, dimension);
    }
  } else if (!scan_accept(&scanner, "maximal")) {
    // An array that one device is to hold is held by all.
    int row = scan_role(&scanner, &tiling);
    if (row != COPIES) {
      cut_row(call, &tiling, row, tiling.partitions, integers_range(call->arena, 0, tiling.partitions).items);
    }
  }
  return tiling;
}
