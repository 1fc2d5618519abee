#include "compiler/codegen/ring_source.h"

#include "base/quoting.h"
#include "thunks/ring.h"

// Times are in nanoseconds. A look at the host's memory takes a GPU as long for 2 KiB as for one word, unless
// two loads want the same cache line.
static const char GPU_TERMS[] = "#define FEED_LANES 32\n"
                                "#define FEED_LOADS 8\n"
                                "#define FEED_POLL_TIME 1400\n"
                                "#define FEED_ITEM_TIME 400\n"
                                "#define FEED_BARRIER() TR_WARP_BARRIER()\n"
                                "#define FEED_OTHER(bits, mask) TR_SHUFFLE_XOR(bits, mask)\n";

static const char CPU_TERMS[] = "#define FEED_LANES 1\n"
                                "#define FEED_LOADS 32\n"
                                "#define FEED_POLL_TIME 50\n"
                                "#define FEED_ITEM_TIME 50\n"
                                "#define FEED_BARRIER()\n"
                                "#define FEED_OTHER(bits, mask) (bits)\n";

// clang-format off
static const char FUNCTIONS[] = TEXT_OF(
  RING_DEFINITIONS

  enum { FEED_WINDOW = FEED_LANES * FEED_LOADS, FEED_LINE = 16 };

  TR_FUNCTION int feed_all(int holds) {
    for (int mask = FEED_LANES / 2; mask; mask /= 2) {
      holds &= FEED_OTHER(holds, mask);
    }
    return holds;
  }

  TR_FUNCTION volatile u64 *feed_word(FeedRing *ring, u32 mask, u64 position) {
    return (volatile u64 *)(ring + 1) + (position & mask);
  }

  TR_FUNCTION int feed_has_arrived(u64 word, u64 position) {
    return (u32)(word >> 32) == (u32)(position + 1);
  }

  TR_FUNCTION void feed_start(FeedPort *ports, const FeedPort *table, int count, u64 *window, int lane) {
    for (int i = lane; i < count * (int)(sizeof(FeedPort) / sizeof(u64)); i += FEED_LANES) {
      ((u64 *)ports)[i] = ((const volatile u64 *)table)[i];
    }
    if (lane == 0) {
      window[FEED_WINDOW] = 0;
    }
    FEED_BARRIER();
  }

  TR_FUNCTION int feed_take_pass(FeedPort *port, int lane) {
    int has_passed = port->has_passed;
    FEED_BARRIER();
    if (has_passed && lane == 0) {
      port->has_passed = 0;
    }
    return has_passed;
  }

  // Waits for room while `*time` is within `patience`, but looks at least once.
  TR_FUNCTION int feed_write(FeedPort *keeper, u32 tag, const u32 *record, int length, int *time, int patience,
                             int lane) {
    FeedRing *ring = keeper->ring;
    const u32 mask = keeper->mask;
    const u64 position = keeper->position;
    u64 limit = keeper->limit;
    int has_room = position + length <= limit;
    while (!has_room) {
      limit = *(volatile u64 *)&ring->read + mask + 1;
      has_room = feed_all(position + length <= limit);
      *time += FEED_POLL_TIME;
      if (!has_room && *time > patience) {
        return 0;
      }
    }
    for (int i = lane; i < length; i += FEED_LANES) {
      *feed_word(ring, mask, position + i) = (position + i + 1) << 32 | (i ? record[i] : tag);
    }
    FEED_BARRIER();
    if (lane == 0) {
      keeper->position = position + length;
      keeper->limit = limit;
      *(volatile u64 *)&ring->written = position + length;
    }
    FEED_BARRIER();
    return 1;
  }

  TR_FUNCTION int feed_send(FeedPort *ports, int number, const u32 *record, int length, int fuel, int lane) {
    FeedPort *port = &ports[number];
    if (feed_take_pass(port, lane)) {
      return 1;
    }
    int time = FEED_ITEM_TIME;
    const int patience = port->patience < fuel ? port->patience : fuel;
    return port->tag && feed_write(&ports[port->keeper], port->tag, record, length, &time, patience, lane) ? time : 0;
  }

  // Stamps tell which of the words are news, so those of later items can wait in the window.
  TR_FUNCTION void feed_fetch(const FeedPort *ports, u32 keeper, u64 position, u64 *window, int lane) {
    const u64 first = position - position % FEED_LINE + lane;
    FeedRing *ring = ports[keeper].ring;
    const u32 mask = ports[keeper].mask;
    u64 words[FEED_LOADS];
    TR_UNROLL(8)
    for (int i = 0; i < FEED_LOADS; i++) {
      words[i] = *feed_word(ring, mask, first + i * FEED_LANES);
    }
    FEED_BARRIER();
    TR_UNROLL(8)
    for (int i = 0; i < FEED_LOADS; i++) {
      window[(first + i * FEED_LANES) % FEED_WINDOW] = words[i];
    }
    if (lane == 0) {
      window[FEED_WINDOW] = keeper;
    }
    FEED_BARRIER();
  }

  TR_FUNCTION int feed_unpack(const u64 *window, u64 position, u32 *record, int length, int lane) {
    int is_whole = 1;
    for (int i = lane; i < length; i += FEED_LANES) {
      const u64 word = window[(position + i) % FEED_WINDOW];
      is_whole &= feed_has_arrived(word, position + i);
      record[i] = (u32)word;
    }
    return feed_all(is_whole);
  }

  // A handled op asks for its item only once it has seen the ring empty, so a second try does not ask twice.
  TR_FUNCTION int feed_receive(FeedPort *ports, int number, u32 *record, int length, int fuel, int lane,
                               u64 *window) {
    FeedPort *port = &ports[number];
    if (feed_take_pass(port, lane)) {
      return 1;
    }
    if (!port->tag) {
      return 0;
    }
    FeedPort *keeper = &ports[port->keeper];
    const u64 position = keeper->position;
    const int patience = port->patience < fuel ? port->patience : fuel;
    int time = FEED_ITEM_TIME;
    int must_ask = port->is_handled;
    int is_fresh = 0;
    for (int done = 0; done < length;) {
      const int is_known = window[FEED_WINDOW] == port->keeper;
      const u64 head = window[position % FEED_WINDOW];
      if (is_known && feed_has_arrived(head, position) && (u32)head != port->tag) {
        return 0;
      }
      const int part = length - done < FEED_WINDOW - FEED_LINE ? length - done : FEED_WINDOW - FEED_LINE;
      if (is_known && feed_unpack(window, position + done, record + done, part, lane)) {
        done += part;
        is_fresh = 0;
        continue;
      }
      if (is_fresh && must_ask && !feed_write(ports, port->tag, record, 1, &time, patience, lane)) {
        return 0;
      }
      must_ask = must_ask && !is_fresh;
      if (is_fresh && time > patience) {
        return 0;
      }
      feed_fetch(ports, port->keeper, position + done, window, lane);
      time += FEED_POLL_TIME;
      is_fresh = 1;
    }
    FEED_BARRIER();
    if (lane == 0) {
      keeper->position = position + length;
      *(volatile u64 *)&keeper->ring->read = position + length;
    }
    return time;
  }
);
// clang-format on

void append_ring_source(Text *text, bool on_gpu) {
  text_append(text, "#ifndef FEED_LANES\n%s%s\n#endif\n", on_gpu ? GPU_TERMS : CPU_TERMS, FUNCTIONS);
}
