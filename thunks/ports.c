#include "thunks/ports.h"

#include "base/integers.h"
#include "base/memory.h"

enum { OWN_RING_WORDS = 2048 };

struct Ports {
  Device *device;
  FeedBinder binder;
  Allocation *answers; // The run's own rings, made on first use.
  Allocation *calls;
  uint32_t call; // The number of the port that is being served, or 0.
  const Step *latest_kernel;
  FeedPort *latest_table;
  KernelPass last_pass;
  _Alignas(max_align_t) char item[LARGEST_RING_ITEM];
};

Ports *ports_create(Device *device, FeedBinder binder) {
  Ports *ports = memory_allocate(sizeof *ports);
  ports->device = device;
  ports->binder = binder;
  return ports;
}

void ports_destroy(Ports *ports) {
  if (ports) {
    device_free(ports->answers);
    device_free(ports->calls);
    memory_free(ports);
  }
}

static FeedPort *table_of(const Step *kernel, void *control) {
  return (FeedPort *)((char *)control + kernel->thunk->kernel.ports_offset);
}

static bool is_outfeed(const Step *feed) {
  return feed->kind == STEP_OUTFEED;
}

static int64_t item_bytes(const Step *feed) {
  int64_t bytes = 0;
  FOR_EACH (slice, feed->thunk->slices) {
    ring_pack_leaf(&bytes, slice.size);
  }
  return bytes;
}

static Status bind_own_rings(Ports *ports, const Step *feed, FeedPort *table, int number) {
  TRY(ports->answers ? NULL : ring_allocate(ports->device, OWN_RING_WORDS, &ports->answers));
  TRY(ports->calls ? NULL : ring_allocate(ports->device, OWN_RING_WORDS, &ports->calls));
  table[0].ring = ports->calls->address;
  // On the host, a kernel that waited would take a processor from the handler.
  table[number] = (FeedPort){.ring = (is_outfeed(feed) ? ports->calls : ports->answers)->address,
                             .tag = (unsigned)number,
                             .patience = ports->device->is_host ? 0 : ports->binder.patience,
                             .is_handled = true};
  return NULL;
}

static Status bind_port(Ports *ports, const Step *feed, FeedPort *table, int number) {
  FeedBinding binding = {.is_handled = true};
  if (ports->binder.bind) {
    binding = ports->binder.bind(ports->binder.context, is_outfeed(feed), feed->thunk->feed.channel,
                                 feed->thunk->feed.item);
  }
  table[number] = (FeedPort){.ring = binding.ring, .tag = binding.tag, .patience = ports->binder.patience};
  TRY(binding.is_handled ? bind_own_rings(ports, feed, table, number) : NULL);
  table[number].is_noted = binding.is_noted;
  while (table[table[number].keeper].ring != table[number].ring) {
    table[number].keeper++;
  }
  return NULL;
}

// Port 0 has no records of its own, so its tag says that the table has been filled.
static Status bind_ports(Ports *ports, const Step *kernel, FeedPort *table) {
  FOR_EACH (feed, kernel->feeds) {
    TRY(feed->thunk->feed.has_ring ? bind_port(ports, feed, table, feed_position + 1) : NULL);
  }
  table[0].tag = 1;
  return NULL;
}

static void read_last_pass(Ports *ports) {
  unsigned number = ports->latest_table ? ports->latest_table[0].last_noted : 0;
  if (number) {
    const Step *feed = ports->latest_kernel->feeds.items[number - 1];
    ports->last_pass = (KernelPass){feed->thunk->feed.item, is_outfeed(feed), feed->thunk->feed.channel,
                                    ring_record_length(item_bytes(feed))};
    ports->latest_table[0].last_noted = 0;
  }
}

KernelPass ports_take_last_pass(Ports *ports) {
  read_last_pass(ports);
  KernelPass pass = ports->last_pass;
  ports->last_pass = (KernelPass){0};
  return pass;
}

Status ports_prepare(Ports *ports, const Step *kernel, void *control, bool stops_at_infeeds) {
  FeedPort *table = table_of(kernel, control);
  read_last_pass(ports);
  ports->latest_kernel = kernel;
  ports->latest_table = table;
  TRY(table[0].tag ? NULL : bind_ports(ports, kernel, table));
  if (table[0].ring) {
    ring_brief(&table[0], true);
  }
  FOR_EACH (feed, kernel->feeds) {
    FeedPort *port = &table[feed_position + 1];
    bool is_shut = stops_at_infeeds && !is_outfeed(feed) && !port->is_handled;
    if (port->ring && (!ring_brief(port, is_outfeed(feed)) || is_shut)) {
      port->tag = 0;
    }
  }
  return NULL;
}

const Step *ports_next_call(Ports *ports, const Step *kernel) {
  FeedRing *calls = ports->calls ? ports->calls->address : NULL;
  uint32_t number = 0;
  if (!calls || !ring_peek(calls, &number)) {
    return NULL;
  }
  const Step *feed = kernel->feeds.items[number - 1];
  int64_t bytes = is_outfeed(feed) ? item_bytes(feed) : 0;
  if (!ring_holds(calls, bytes)) {
    return NULL;
  }
  ring_read(calls, ports->item, bytes);
  ports->call = number;
  return feed;
}

char *ports_item(Ports *ports) {
  return ports->item;
}

void ports_answer_call(Ports *ports, const Step *kernel) {
  const Step *feed = ports->call ? kernel->feeds.items[ports->call - 1] : NULL;
  if (feed && !is_outfeed(feed)) {
    ring_write(ports->answers->address, ports->call, ports->item, item_bytes(feed));
  }
  ports->call = 0;
}

const Step *ports_find_stop(const Step *kernel, void *control, FeedPort **out_port) {
  const Step *stop = NULL;
  FOR_EACH (feed, kernel->feeds) {
    FeedPort *port = &table_of(kernel, control)[feed_position + 1];
    // A handled op's call has been answered by now, so the kernel only has to try again.
    if (port->has_stopped && !port->is_handled) {
      stop = feed;
      *out_port = port;
    }
    port->has_stopped = false;
    port->has_passed = false;
  }
  return stop;
}
