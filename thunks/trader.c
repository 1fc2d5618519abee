// An exchange has two halves, in which the member meets those that it trades with. Over a network it still
// meets those of its own process first. That finds the ones that disagree, and keeps the network's kernels,
// which stall every module load while they wait, from waiting for a peer that is loading one.
#include "thunks/trader.h"

#include <string.h>

#include "base/memory.h"
#include "thunks/exchange_step.h"

typedef enum { STAGE_NEW, STAGE_FINDING, STAGE_SETTLING, STAGE_ENQUEUING } Stage;

struct Trader {
  const LoadedExecutable *loaded;
  const Platform *platform;
  Stream *stream;
  void **bases;
  void **rows; // Among the bases.
  Member *member;
  int number;
  Conference *conference; // NULL without a network, or without exchanges.
  Stage stage;
  bool has_work_aside;     // That the run's stream does not wait for yet.
  VECTOR(Event *) endings; // Of the exchanges in that work. The member owns them.
  Allocation *landing;     // Where rows arrive that are to be summed.
  Collective collective;
};

Status trader_create(const LoadedExecutable *loaded, Stream *stream, void **bases, Member *member,
                     Trader **out_trader) {
  Conference *conference = loaded->executable->widest_exchange ? member_conference(member) : NULL;
  TRY(conference ? conference_open(conference, member_number(member)) : NULL);
  Trader *trader = memory_allocate(sizeof *trader);
  *trader = (Trader){.loaded = loaded,
                     .platform = loaded->device->platform,
                     .stream = stream,
                     .bases = bases,
                     .rows = bases + loaded->first_row_base,
                     .member = member,
                     .number = member_number(member),
                     .conference = conference};
  *out_trader = trader;
  return NULL;
}

void trader_destroy(Trader *trader) {
  if (trader) {
    device_free(trader->landing);
    memory_free(trader->collective.parcels.items);
    memory_free((void *)trader->endings.items);
    memory_free(trader);
  }
}

bool trader_is_busy(const Trader *trader) {
  return trader->stage == STAGE_ENQUEUING && conference_is_enqueuing(trader->conference, trader->number);
}

// ---- The side stream

static Stream *side_stream(const Trader *trader) {
  return trader->loaded->device->side_stream;
}

static Status follow(Trader *trader, Stream *follower, Stream *leader) {
  Event *event = NULL;
  TRY(member_mark(trader->member, leader, &event));
  return trader->platform->wait_for_event(follower, event);
}

static Status note_ending(Trader *trader) {
  Event *event = NULL;
  TRY(member_mark(trader->member, side_stream(trader), &event));
  VECTOR_PUSH(NULL, trader->endings, event);
  return NULL;
}

Status trader_await(Trader *trader, int lag) {
  if (!trader->has_work_aside) {
    return NULL;
  }
  if (lag > 0) {
    return trader->platform->wait_for_event(trader->stream,
                                            trader->endings.items[trader->endings.count - 1 - lag]);
  }
  trader->has_work_aside = false;
  trader->endings.count = 0;
  Status status = follow(trader, trader->stream, side_stream(trader));
  if (status) {
    // Nothing else can now tell when that work is over. The failure first ends its waits for peers.
    member_fail(trader->member, status);
    status_free(trader->platform->synchronize(side_stream(trader)));
  }
  return status;
}

Status trader_catch_up(Trader *trader) {
  member_catch_up(trader->member);
  if (!trader->conference) {
    return NULL;
  }
  conference_catch_up(trader->conference, trader->number);
  return conference_check(trader->conference);
}

// ---- Rows that are brought to the device

// Where the rows go, one after another.
static Status find_landing(Trader *trader, const Step *step, char **out_landing) {
  const LoadedExecutable *loaded = trader->loaded;
  if (!step->thunk->exchange->sums) {
    *out_landing = span_address(step->exchange.result, trader->bases);
    return NULL;
  }
  if (!trader->landing) {
    TRY(device_allocate(loaded->device, MEMORY_DEVICE, loaded->most_summed_bytes, &trader->landing));
  }
  *out_landing = trader->landing->address;
  return NULL;
}

// Runs the step's commands on the rows that the bases point to.
static Status replay(Trader *trader, const Step *step, Stream *stream) {
  for (int row = 0; row < step->thunk->exchange->width; row++) {
    trader->rows[row] = (void *)((uintptr_t)trader->rows[row] - exchange_row_offset(step->thunk));
  }
  return trader->platform->replay(stream, step->recording, trader->bases);
}

static Status copy_rows(Trader *trader, const Step *step, const Trade *trade) {
  char *landing = NULL;
  TRY(find_landing(trader, step, &landing));
  for (int row = 0; row < trade->exchange->width; row++) {
    const void *source = trader->rows[row];
    trader->rows[row] = landing + row * trade->row_bytes;
    TRY(trader->platform->copy(trade->stream, trader->rows[row], source, trade->row_bytes));
  }
  return trade->exchange->sums ? replay(trader, step, trade->stream) : NULL;
}

static Status trade_in_gang(Trader *trader, const Step *step, const Trade *trade, bool *out_is_done) {
  bool reaches_peers = trader->loaded->device->reaches_peers;
  if (trader->stage == STAGE_FINDING && member_find_rows(trader->member, trade, trader->rows)) {
    trader->stage = STAGE_SETTLING;
    TRY(reaches_peers ? replay(trader, step, trade->stream) : copy_rows(trader, step, trade));
  }
  // Only devices that are alike are sure to agree that the pieces are fixed.
  *out_is_done = trader->stage == STAGE_SETTLING &&
                 ((reaches_peers && trade->are_pieces_fixed) || member_settle(trader->member, trade));
  return NULL;
}

// ---- Over a network

static char *piece_for(const Trade *trade, int reader) {
  return (char *)trade->pieces + trade->exchange->pieces.items[reader] * trade->row_bytes;
}

static void list_sent_parcels(Trader *trader, const Trade *trade) {
  const Exchange *exchange = trade->exchange;
  for (int reader = 0; reader < exchange->pieces.count; reader++) {
    for (int64_t row = 0; reader != trader->number && row < exchange->width; row++) {
      if (exchange_source(exchange, reader, row) == trader->number) {
        VECTOR_PUSH(NULL, trader->collective.parcels, (Parcel){reader, true, piece_for(trade, reader)});
      }
    }
  }
}

// The device's own rows are copied.
static Status list_parcels(Trader *trader, const Step *step, const Trade *trade) {
  char *landing = NULL;
  TRY(find_landing(trader, step, &landing));
  for (int row = 0; row < trade->exchange->width; row++) {
    trader->rows[row] = landing + row * trade->row_bytes;
    int source = exchange_source(trade->exchange, trader->number, row);
    if (source == trader->number) {
      TRY(trader->platform->copy(trade->stream, trader->rows[row], piece_for(trade, source),
                                 trade->row_bytes));
    } else {
      VECTOR_PUSH(NULL, trader->collective.parcels, (Parcel){source, false, trader->rows[row]});
    }
  }
  list_sent_parcels(trader, trade);
  return NULL;
}

static Status enqueue(Trader *trader, const Step *step, const Trade *trade) {
  Device *device = trader->loaded->device;
  Collective *collective = &trader->collective;
  bool is_unknown_sum = trade->exchange->sums && !device->network->can_sum(step->thunk->sum.type);
  collective->kind = is_unknown_sum ? COLLECTIVE_PARCELS : step->exchange.kind;
  collective->type = step->thunk->sum.type;
  collective->row_bytes = trade->row_bytes;
  collective->source = piece_for(trade, 0);
  collective->destination = span_address(step->exchange.result, trader->bases);
  collective->parcels.count = 0;
  TRY(collective->kind == COLLECTIVE_PARCELS ? list_parcels(trader, step, trade) : NULL);
  for (int row = 0; row < trade->exchange->width; row++) {
    bool is_own = exchange_source(trade->exchange, trader->number, row) == trader->number;
    device->bytes_received += is_own ? 0 : trade->row_bytes;
  }
  conference_enqueue(trader->conference, trader->number, trade->stream, collective);
  trader->stage = STAGE_ENQUEUING;
  return NULL;
}

static Status trade_over_network(Trader *trader, const Step *step, const Trade *trade, bool *out_is_done) {
  Trade greeting = {trade->exchange};
  if (trader->stage == STAGE_FINDING && member_find_rows(trader->member, &greeting, NULL)) {
    trader->stage = STAGE_SETTLING;
  }
  if (trader->stage == STAGE_SETTLING && member_settle(trader->member, &greeting)) {
    TRY(enqueue(trader, step, trade));
  }
  if (trader->stage != STAGE_ENQUEUING || trader_is_busy(trader)) {
    return NULL;
  }
  *out_is_done = true;
  TRY(conference_check(trader->conference));
  bool must_sum = trade->exchange->sums && trader->collective.kind == COLLECTIVE_PARCELS;
  return must_sum ? replay(trader, step, trade->stream) : NULL;
}

Status trader_exchange(Trader *trader, const Step *step, bool *out_is_done) {
  const Thunk *thunk = step->thunk;
  // Thunks that are timed run one at a time.
  bool overlaps = step->exchange.overlaps && !trader->loaded->timers;
  // Other runs use the run's own stream, so that one cannot be lent to the network's thread.
  bool goes_aside = overlaps || trader->conference;
  Trade trade = {thunk->exchange, goes_aside ? side_stream(trader) : trader->stream,
                 span_address(step->exchange.pieces, trader->bases), exchange_row_bytes(thunk),
                 exchange_has_fixed_pieces(trader->loaded->executable, thunk)};
  *out_is_done = false;
  if (trader->stage == STAGE_NEW) {
    trader->stage = STAGE_FINDING;
    trader->has_work_aside |= goes_aside;
    TRY(goes_aside ? follow(trader, side_stream(trader), trader->stream) : NULL);
  }
  TRY((trader->conference ? trade_over_network : trade_in_gang)(trader, step, &trade, out_is_done));
  if (!*out_is_done) {
    return NULL;
  }
  trader->stage = STAGE_NEW;
  // Later replays get all the bases, and some platforms accept no address on another device.
  memset((void *)trader->rows, 0, sizeof *trader->rows * (size_t)thunk->exchange->width);
  return overlaps ? note_ending(trader) : trader_await(trader, 0);
}
