#include "device/tuning.h"

#include <string.h>

#include "base/clock.h"
#include "base/element.h"
#include "base/integers.h"
#include "base/map.h"
#include "base/memory.h"
#include "device/memory.h"
#include "device/transfer.h"

enum {
  GUARD_BYTES = 4096,
  GUARD_BYTE = 0xA5,
  PATTERN_ELEMENTS = 16381, // A prime, so that no two rows of a matrix are alike.
  PIECE_BYTES = 16 << 20,
  MOST_CALLS_AT_ONCE = 4,
  TIMED_NANOSECONDS = 400 * 1000, // Enough to hide the host's share.
  TIMED_ROUNDS = 2,
  LEAST_GAIN_PERCENT = 3,
};

// One allocation: the operands, a guard, the result, a guard, the workspace, a guard.
typedef struct {
  const Candidates *candidates;
  Stream *stream;
  void *arguments[MAX_CALL_ARGUMENTS];
  char *result;
  char *workspace;
} Trial;

// Fills memory with repeats of its first bytes.
static Status repeat(Stream *stream, char *address, int64_t filled, int64_t size) {
  for (; filled < size; filled *= 2) {
    TRY(stream->device->platform->copy(stream, address + filled, address, smaller(filled, size - filled)));
  }
  return NULL;
}

// Numbers between -1 and 1 that use all their bits, so that another order of sums gives another result.
static Status fill_operands(Stream *stream, ElementType type, char *address, int64_t size) {
  int64_t pattern_bytes = smaller(size, (int64_t)PATTERN_ELEMENTS * type_bytes(type));
  char *pattern = memory_allocate(pattern_bytes);
  for (int64_t offset = 0; offset < pattern_bytes; offset += type_bytes(type)) {
    double number = (double)(int64_t)hash_bytes(&offset, sizeof offset, 0) / (double)INT64_MAX;
    element_from_double(type, number, pattern + offset);
  }
  Status status = transfer_to_device(stream, address, pattern, pattern_bytes);
  memory_free(pattern);
  return status ? status : repeat(stream, address, pattern_bytes, size);
}

static Status hash_on_host(Stream *stream, const char *address, int64_t size, uint64_t *hash) {
  char *piece = memory_allocate(smaller(size, PIECE_BYTES));
  Status status = NULL;
  for (int64_t offset = 0; !status && offset < size; offset += PIECE_BYTES) {
    int64_t length = smaller(size - offset, PIECE_BYTES);
    status = transfer_to_host(stream, piece, address + offset, length);
    *hash = hash_bytes(piece, length, *hash);
  }
  memory_free(piece);
  return status;
}

static Status issue(const Trial *trial, int candidate) {
  const Candidates *candidates = trial->candidates;
  return candidates->issue(candidates->context, candidate, trial->stream, trial->arguments, trial->workspace);
}

// Hashes the result, the guards on its two sides, and the one after the candidate's own workspace.
static Status take_fingerprint(const Trial *trial, int candidate, uint64_t *out_hash) {
  char guard[GUARD_BYTES];
  memset(guard, GUARD_BYTE, sizeof guard);
  char *guarded = trial->result - GUARD_BYTES;
  int64_t guarded_bytes = trial->workspace - guarded;
  char *last_guard = trial->workspace + trial->candidates->workspace_bytes[candidate];
  TRY(transfer_to_device(trial->stream, last_guard, guard, GUARD_BYTES));
  TRY(transfer_to_device(trial->stream, guarded, guard, GUARD_BYTES));
  TRY(repeat(trial->stream, guarded, GUARD_BYTES, guarded_bytes));
  TRY(issue(trial, candidate));
  *out_hash = 0;
  TRY(hash_on_host(trial->stream, guarded, guarded_bytes, out_hash));
  return hash_on_host(trial->stream, last_guard, GUARD_BYTES, out_hash);
}

static Status time_calls(const Trial *trial, int candidate, int count, int64_t *out_time) {
  int64_t (*clock)(void) = trial->candidates->clock ? trial->candidates->clock : clock_nanoseconds;
  int64_t start = clock();
  for (int call = 0; call < count; call++) {
    TRY(issue(trial, candidate));
  }
  TRY(trial->stream->device->platform->synchronize(trial->stream));
  *out_time = clock() - start;
  return NULL;
}

static bool succeeds(Status status) {
  bool is_success = !status;
  status_free(status);
  return is_success;
}

// Loads each candidate's kernels, and returns how many calls to time at once.
static int warm_up(const Trial *trial) {
  int64_t time = INT64_MAX;
  for (int candidate = 0; candidate <= trial->candidates->count; candidate++) {
    status_free(time_calls(trial, candidate % trial->candidates->count, 1, &time));
  }
  return (int)smaller(1 + TIMED_NANOSECONDS / larger(time, 1), MOST_CALLS_AT_ONCE);
}

// The first candidate gets its best time and the others their worst, so that on a card that is busy with
// other work the first one stays.
static void time_candidates(const Trial *trial, int64_t *times) {
  int calls = warm_up(trial);
  times[0] = INT64_MAX;
  for (int round = 0; round < TIMED_ROUNDS; round++) {
    for (int candidate = 0; candidate < trial->candidates->count; candidate++) {
      int64_t time = INT64_MAX;
      status_free(time_calls(trial, candidate, calls, &time));
      times[candidate] = candidate ? larger(times[candidate], time) : smaller(times[candidate], time);
    }
  }
}

// Reading results back is slow, so only those that would win are checked.
static int choose(const Trial *trial) {
  enum { PERCENT = 100 };
  int64_t times[MOST_CANDIDATES] = {0};
  time_candidates(trial, times);
  times[0] -= times[0] / PERCENT * LEAST_GAIN_PERCENT;
  uint64_t expected = 0;
  bool knows_expected = false;
  while (true) {
    int best = 0;
    for (int candidate = 1; candidate < trial->candidates->count; candidate++) {
      best = times[candidate] < times[best] ? candidate : best;
    }
    if (best == 0 || (!knows_expected && !succeeds(take_fingerprint(trial, 0, &expected)))) {
      return 0;
    }
    knows_expected = true;
    uint64_t found = 0;
    if (succeeds(take_fingerprint(trial, best, &found)) && found == expected) {
      return best;
    }
    times[best] = INT64_MAX;
  }
}

int tuning_choose(const Candidates *candidates, Stream *stream) {
  const PreparedCall *call = candidates->call;
  int last = call->argument_count - 1;
  int64_t offsets[MAX_CALL_ARGUMENTS];
  int64_t size = 0;
  for (int position = 0; position <= last; position++) {
    offsets[position] = size + (position == last ? GUARD_BYTES : 0);
    size = offsets[position] + round_up(call->argument_bytes[position], ALLOCATION_ALIGNMENT);
  }
  int64_t workspace_bytes = 0;
  for (int candidate = 0; candidate < candidates->count; candidate++) {
    workspace_bytes = larger(workspace_bytes, candidates->workspace_bytes[candidate]);
  }
  Allocation *scratch = NULL;
  if (candidates->count < 2 ||
      !succeeds(device_allocate(stream->device, MEMORY_DEVICE, size + workspace_bytes + 2L * GUARD_BYTES,
                                &scratch))) {
    return 0;
  }
  char *start = scratch->address;
  Trial trial = {candidates, stream, .result = start + offsets[last],
                 .workspace = start + size + GUARD_BYTES};
  for (int position = 0; position <= last; position++) {
    trial.arguments[position] = start + offsets[position];
  }
  int choice =
      succeeds(fill_operands(stream, candidates->operand_type, start, offsets[last])) ? choose(&trial) : 0;
  status_free(stream->device->platform->synchronize(stream));
  device_free(scratch);
  return choice;
}

int tuning_recall_or_choose(const Candidates *candidates, Digest key, Stream *stream) {
  KernelCache *cache = candidates->call->cache;
  Binary *saved = kernel_cache_find(cache, key);
  uint8_t choice = saved && saved->code_size == 1 ? *(const uint8_t *)binary_code(saved) : UINT8_MAX;
  binary_release(saved);
  if (choice >= candidates->count) {
    choice = (uint8_t)tuning_choose(candidates, stream);
    kernel_cache_put(cache, key, &choice, sizeof choice);
  }
  return choice;
}
