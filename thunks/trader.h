// Issues one run's exchanges: between the streams of its gang, or over its conference's network. Those that
// other work can overlap go on the device's side stream. It never waits, and belongs to the run's thread.
#pragma once

#include "thunks/gang.h"
#include "thunks/steps.h"

typedef struct Trader Trader;

// It borrows all for its life, and writes the bases of rows.
Status trader_create(const LoadedExecutable *loaded, Stream *stream, void **bases, Member *member,
                     Trader **out_trader);

// Nothing may be in flight. Accepts NULL.
void trader_destroy(Trader *trader);

// Goes as far with a STEP_EXCHANGE as the other members allow. Unless it is done or has failed, call it
// again.
Status trader_exchange(Trader *trader, const Step *step, bool *out_is_done);

// While the network's thread has the side stream, nothing may be asked of the trader, even after a failure.
bool trader_is_busy(const Trader *trader);

// Holds back the run's stream until the side stream has done all its exchanges but the last `lag`.
Status trader_await(Trader *trader, int lag);

// Call it once the run's stream has done all its work, having awaited all exchanges. A failure voids them.
Status trader_catch_up(Trader *trader);
