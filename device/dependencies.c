// Every command joins a lane, in which it follows the lane's last command. To know all that a command waits
// for, it is then enough to know the latest such command of each lane.
#include "device/dependencies.h"

#include <string.h>

#include "base/integers.h"
#include "base/map.h"

enum {
  NONE = -1,
  // Stands for what cooperative kernels and the calls of solvers need to themselves: the whole device, or a
  // library's context.
  EXCLUSIVE_BASE = -1,
};

typedef struct Reader {
  int command;
  const struct Reader *earlier;
} Reader;

// Bytes that have one history. They reach to the start of the next interval.
typedef struct {
  int64_t start;
  int writer;
  const Reader *readers; // Since it was written.
} Interval;

typedef VECTOR(Interval) History;

// A command for each lane, or NONE.
typedef struct {
  int latest[LANE_COUNT];
} Front;

typedef struct {
  Arena *arena;
  Map histories; // By base.
  int *lanes;
  Front *awaited; // For each command, with the command itself.
  Front tails;
  int current;
  Front conflicts; // Of the current command.
} Search;

static Front empty_front(void) {
  Front front;
  for (int lane = 0; lane < LANE_COUNT; lane++) {
    front.latest[lane] = NONE;
  }
  return front;
}

static History *history_of(Search *search, int base) {
  History *history = map_get(&search->histories, &base, sizeof base);
  if (!history) {
    history = arena_allocate(search->arena, sizeof *history);
    VECTOR_PUSH(search->arena, *history, (Interval){.writer = NONE});
    map_put(&search->histories, &base, sizeof base, history);
  }
  return history;
}

// Returns the position of an interval that starts at `offset`.
static int split_at(Search *search, History *history, int64_t offset) {
  int low = 0;
  for (int high = history->count; high - low > 1;) {
    int middle = low + (high - low) / 2;
    if (history->items[middle].start <= offset) {
      low = middle;
    } else {
      high = middle;
    }
  }
  if (history->items[low].start == offset) {
    return low;
  }
  VECTOR_PUSH(search->arena, *history, (Interval){0});
  memmove(history->items + low + 1, history->items + low, (history->count - 1 - low) * sizeof(Interval));
  history->items[low + 1].start = offset;
  return low + 1;
}

static void note_conflict(Search *search, int command) {
  if (command != NONE && command != search->current) {
    int *latest = &search->conflicts.latest[search->lanes[command]];
    *latest = (int)larger(*latest, command);
  }
}

static void add_reader(Search *search, Interval *interval) {
  if (!interval->readers || interval->readers->command != search->current) {
    Reader reader = {search->current, interval->readers};
    interval->readers = arena_copy(search->arena, &reader, sizeof reader);
  }
}

static void use_span(Search *search, Span span) {
  if (!span.size) {
    return;
  }
  History *history = history_of(search, span.base);
  int first = split_at(search, history, span.offset);
  int end = split_at(search, history, span.offset + span.size);
  for (Interval *interval = history->items + first; interval < history->items + end; interval++) {
    note_conflict(search, interval->writer);
    if (!span.written) {
      add_reader(search, interval);
      continue;
    }
    for (const Reader *reader = interval->readers; reader; reader = reader->earlier) {
      note_conflict(search, reader->command);
    }
  }
  if (span.written) {
    history->items[first] = (Interval){.start = span.offset, .writer = search->current};
    memmove(history->items + first + 1, history->items + end, (history->count - end) * sizeof(Interval));
    history->count -= end - first - 1;
  }
}

static void use_command(Search *search, const Command *command) {
  FOR_EACH (span, command->spans) {
    use_span(search, span);
  }
  if ((command->kind == COMMAND_KERNEL && command->launch.kernel->cooperative) ||
      (command->kind == COMMAND_LIBRARY && !library_call_overlaps(command->call->call))) {
    use_span(search, (Span){.base = EXCLUSIVE_BASE, .size = 1, .written = true});
  }
  FOR_EACH (body, command->bodies) {
    FOR_EACH (inner, body) {
      use_command(search, &inner);
    }
  }
}

// All that the conflicts are, or wait for.
static Front reach_of_conflicts(const Search *search) {
  Front reach = empty_front();
  for (int source = 0; source < LANE_COUNT; source++) {
    int command = search->conflicts.latest[source];
    for (int lane = 0; command != NONE && lane < LANE_COUNT; lane++) {
      reach.latest[lane] = (int)larger(reach.latest[lane], search->awaited[command].latest[lane]);
    }
  }
  return reach;
}

// The lane with the latest tail that is awaited anyway, or else an empty one, or else the oldest.
static int choose_lane(const Search *search) {
  Front reach = reach_of_conflicts(search);
  const int *tails = search->tails.latest;
  int costless = NONE;
  int oldest = 0;
  for (int lane = 0; lane < LANE_COUNT; lane++) {
    if (reach.latest[lane] == tails[lane] && (costless == NONE || tails[lane] > tails[costless])) {
      costless = lane;
    }
    oldest = tails[lane] < tails[oldest] ? lane : oldest;
  }
  return costless == NONE ? oldest : costless;
}

static bool is_implied(const Search *search, int lane) {
  for (int other = 0; other < LANE_COUNT; other++) {
    int command = search->conflicts.latest[other];
    if (other != lane && command != NONE &&
        search->awaited[command].latest[lane] >= search->conflicts.latest[lane]) {
      return true;
    }
  }
  return false;
}

static Predecessors place_current(Search *search) {
  int own_lane = choose_lane(search);
  note_conflict(search, search->tails.latest[own_lane]);
  Predecessors predecessors = {0};
  for (int lane = 0; lane < LANE_COUNT; lane++) {
    if (search->conflicts.latest[lane] != NONE && !is_implied(search, lane)) {
      VECTOR_PUSH(search->arena, predecessors, search->conflicts.latest[lane]);
    }
  }
  search->lanes[search->current] = own_lane;
  search->awaited[search->current] = reach_of_conflicts(search);
  search->awaited[search->current].latest[own_lane] = search->current;
  search->tails.latest[own_lane] = search->current;
  return predecessors;
}

Predecessors *find_predecessors(Arena *arena, Commands commands) {
  Predecessors *lists = ARENA_NEW(arena, Predecessors, commands.count);
  Search search = {.arena = arena_create(), .tails = empty_front()};
  search.histories.arena = search.arena;
  search.lanes = ARENA_NEW(search.arena, int, commands.count);
  search.awaited = ARENA_NEW(search.arena, Front, commands.count);
  for (; search.current < commands.count; search.current++) {
    search.conflicts = empty_front();
    use_command(&search, &commands.items[search.current]);
    Predecessors found = place_current(&search);
    FOR_EACH (predecessor, found) {
      VECTOR_PUSH(arena, lists[search.current], predecessor);
    }
  }
  arena_destroy(search.arena);
  return lists;
}
