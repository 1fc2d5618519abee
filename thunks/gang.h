// The runs that carry out one call of a program for several devices, and how they meet. Each run is a member,
// which one thread at a time uses. Members write to each other's inboxes, and none waits for another.
//
// A failure of one is a failure of all. No member is over until all have stopped using each other's memory.
#pragma once

#include "device/platform.h"
#include "hlo/ir.h"
#include "thunks/circle.h"

typedef struct Gang Gang;
typedef struct Member Member;

// Called once, on the thread of the first member to fail. It borrows the failure.
typedef void GangAlarm(void *context, int failed_member, Status failure);

// It takes over the conference, which is NULL without a network. The members that are remote in it take no
// part.
Gang *gang_create(int size, Conference *conference, GangAlarm *alarm, void *context);
Member *gang_member(Gang *gang, int number);
void gang_destroy(Gang *gang);

// For a gang that has not started. Tells it where each member's pieces of one exchange are, which must be
// ready and stay until the gang is destroyed. No member then waits for another at that exchange.
void gang_show_pieces(Gang *gang, const Exchange *exchange, const void *const *pieces);

int member_number(const Member *member);
Conference *member_conference(const Member *member);

// Call it before the member's first exchange. One that has joined must go on to stop.
void member_join(Member *member);

// Both are callable from any thread. The first borrows the failure. The second lends the gang's, or NULL.
void member_fail(Member *member, Status failure);
Status member_failure(const Member *member);

// One exchange, as one member sees it.
typedef struct {
  const Exchange *exchange;
  Stream *stream; // NULL for host memory with no work in flight.
  const void *pieces;
  int64_t row_bytes;
  bool are_pieces_fixed; // They were ready when the run began, and stay until it is over.
} Trade;

// The two halves of an exchange. Each goes as far as the other members allow, and returns whether it is done.
// Otherwise call it again with the same trade, unless the gang has failed. No stream ever waits for work that
// has not been issued.
//
// The first gives the address of each row, which later work on the stream may read. The second follows that
// work, and lets later work overwrite the pieces. Where all members' pieces are fixed, it may be left out.
//
// Without a stream and `out_rows`, the members only make sure of each other.
bool member_find_rows(Member *member, const Trade *trade, void **out_rows);
bool member_settle(Member *member, const Trade *trade);

// A whole exchange without a stream, which blocks.
Status member_trade_on_host(Member *member, const Trade *trade, void *result);

// Lends an event that follows the stream's work so far, until the member catches up.
Status member_mark(Member *member, Stream *stream, Event **out_event);

// Tells the member that its streams have done all that they were given.
void member_catch_up(Member *member);

// For a member with nothing in flight and nothing more to issue. Returns whether the gang is over.
bool member_stop(Member *member);

// Once a function above has returned false, this gives notice when it is worth calling again.
void member_notify(Member *member, Notice notice);
