// Registers the platform "networked" in whatever links it: CPU devices that trade only over a network of
// local sockets. Like NCCL, it reports a lost peer through `check`, and its work then waits until it is
// abandoned.
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "device/network.h"

enum { MOST_RANKS = 8, NO_SOCKET = -1, POLL_MILLISECONDS = 2 };

typedef struct {
  Endpoint base;
  atomic_int holders; // Its owner, and its work in flight.
  atomic_bool has_lost_peer;
  atomic_bool is_abandoned;
  uint64_t circle_name;
  int rank;
  int size;
  int listener;
  int sockets[MOST_RANKS];
} SocketEndpoint;

// What is left of a parcel.
typedef struct {
  Parcel parcel;
  int64_t size;
} Passage;

typedef struct {
  SocketEndpoint *endpoint;
  Collective collective; // Without its parcels.
  int passage_count;
  Passage passages[2 * MOST_RANKS];
} Task;

static Status start(void) {
  return NULL;
}

static bool can_sum(ElementType type) {
  return type == TYPE_F32;
}

static Status create_ticket(Device *device, Ticket *out_ticket) {
  (void)device;
  bool is_filled = getrandom(out_ticket, sizeof *out_ticket, 0) == sizeof *out_ticket;
  return is_filled ? NULL : status_error(STATUS_UNAVAILABLE, "there are no random bytes");
}

// It is abstract, so it leaves no file behind.
static struct sockaddr_un address_of(const SocketEndpoint *endpoint, int rank) {
  struct sockaddr_un address = {AF_UNIX};
  snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "troupe-test-%llx-%d",
           (unsigned long long)endpoint->circle_name, rank);
  return address;
}

static void release_endpoint(SocketEndpoint *endpoint) {
  if (--endpoint->holders > 0) {
    return;
  }
  close(endpoint->listener);
  for (int rank = 0; rank < endpoint->size; rank++) {
    if (endpoint->sockets[rank] != NO_SOCKET) {
      close(endpoint->sockets[rank]);
    }
  }
  memory_free(endpoint);
}

static Status open_endpoint(Device *device, const Ticket *ticket, int rank, int size,
                            Endpoint **out_endpoint) {
  if (size > MOST_RANKS) {
    return status_error(STATUS_UNSUPPORTED, "the test network takes at most %d devices", MOST_RANKS);
  }
  SocketEndpoint *endpoint = memory_allocate(sizeof *endpoint);
  *endpoint = (SocketEndpoint){{device},
                               1,
                               .circle_name = hash_bytes(ticket, sizeof *ticket, 0),
                               .rank = rank,
                               .size = size,
                               .listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  for (int peer = 0; peer < size; peer++) {
    endpoint->sockets[peer] = NO_SOCKET;
  }
  struct sockaddr_un address = address_of(endpoint, rank);
  if (bind(endpoint->listener, (struct sockaddr *)&address, sizeof address) ||
      listen(endpoint->listener, size)) {
    release_endpoint(endpoint);
    return status_error(STATUS_UNAVAILABLE, "cannot listen for peers");
  }
  *out_endpoint = &endpoint->base;
  return NULL;
}

// Each calls the lower ranks, and says who it is.
static void call_peer(SocketEndpoint *endpoint, int peer) {
  int caller = socket(AF_UNIX, SOCK_STREAM, 0);
  struct sockaddr_un address = address_of(endpoint, peer);
  if (connect(caller, (struct sockaddr *)&address, sizeof address) == 0 &&
      send(caller, &(uint8_t){endpoint->rank}, 1, MSG_NOSIGNAL) == 1) {
    endpoint->sockets[peer] = caller;
  } else {
    close(caller);
  }
}

static void answer_peer(SocketEndpoint *endpoint) {
  int answerer = accept(endpoint->listener, NULL, NULL);
  uint8_t peer = 0;
  if (answerer >= 0 && recv(answerer, &peer, 1, 0) == 1 && peer < endpoint->size) {
    endpoint->sockets[peer] = answerer;
  } else if (answerer >= 0) {
    close(answerer);
  }
}

static Status check(Endpoint *base, bool *out_is_ready) {
  SocketEndpoint *endpoint = (SocketEndpoint *)base;
  *out_is_ready = true;
  for (int peer = 0; peer < endpoint->size; peer++) {
    if (peer == endpoint->rank || endpoint->sockets[peer] != NO_SOCKET) {
      continue;
    }
    *out_is_ready = false;
    if (peer < endpoint->rank) {
      call_peer(endpoint, peer);
    } else {
      answer_peer(endpoint);
    }
  }
  return endpoint->has_lost_peer ? status_error(STATUS_UNAVAILABLE, "a peer has closed its connection")
                                 : NULL;
}

static void pass_some(SocketEndpoint *endpoint, Passage *passage) {
  Parcel *parcel = &passage->parcel;
  int peer = endpoint->sockets[parcel->peer];
  ssize_t count = parcel->is_sent ? send(peer, parcel->address, passage->size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(peer, parcel->address, passage->size, MSG_DONTWAIT);
  if (count > 0) {
    parcel->address = (char *)parcel->address + count;
    passage->size -= count;
  } else if (count == 0 || errno != EAGAIN) {
    endpoint->has_lost_peer = true;
  }
}

static void pass_all(Task *task) {
  SocketEndpoint *endpoint = task->endpoint;
  while (!endpoint->is_abandoned) {
    struct pollfd waits[COUNT_OF(task->passages)];
    int wait_count = 0;
    for (Passage *passage = task->passages; passage < task->passages + task->passage_count; passage++) {
      if (passage->size > 0) {
        pass_some(endpoint, passage);
      }
      if (passage->size > 0) {
        short events = passage->parcel.is_sent ? POLLOUT : POLLIN;
        waits[wait_count++] = (struct pollfd){endpoint->sockets[passage->parcel.peer], events};
      }
    }
    if (wait_count == 0) {
      return;
    }
    poll(waits, endpoint->has_lost_peer ? 0 : wait_count, POLL_MILLISECONDS);
  }
}

// Fills the passages and the device's own row, for a collective of all devices.
static void spread(Task *task, char *rows) {
  const Collective *collective = &task->collective;
  int64_t size = collective->row_bytes;
  for (int peer = 0; peer < task->endpoint->size; peer++) {
    char *piece =
        (char *)collective->source + (collective->kind == COLLECTIVE_REDUCE_SCATTER ? peer * size : 0);
    if (peer == task->endpoint->rank) {
      memcpy(rows + peer * size, piece, size);
    } else {
      task->passages[task->passage_count++] = (Passage){{peer, true, piece}, size};
      task->passages[task->passage_count++] = (Passage){{peer, false, rows + peer * size}, size};
    }
  }
}

static void add_rows(const Task *task, const float *rows) {
  float *sums = task->collective.destination;
  int64_t count = task->collective.row_bytes / (int64_t)sizeof *sums;
  for (int64_t position = 0; position < count; position++) {
    sums[position] = rows[position];
    for (int row = 1; row < task->endpoint->size; row++) {
      sums[position] += rows[row * count + position];
    }
  }
}

static Status perform(Stream *stream, void *data) {
  (void)stream;
  Task *task = data;
  const Collective *collective = &task->collective;
  bool sums = collective->kind == COLLECTIVE_ALL_REDUCE || collective->kind == COLLECTIVE_REDUCE_SCATTER;
  void *summands = sums ? memory_allocate(collective->row_bytes * task->endpoint->size) : NULL;
  if (collective->kind != COLLECTIVE_PARCELS) {
    spread(task, sums ? summands : collective->destination);
  }
  pass_all(task);
  if (sums) {
    add_rows(task, summands);
  }
  memory_free(summands);
  release_endpoint(task->endpoint);
  return NULL;
}

static Status enqueue(Endpoint *endpoint, Stream *stream, const Collective *collective) {
  Task task = {(SocketEndpoint *)endpoint, *collective};
  FOR_EACH (parcel, collective->parcels) {
    task.passages[task.passage_count++] = (Passage){parcel, collective->row_bytes};
  }
  task.endpoint->holders++;
  Status status = cpu_submit(stream, perform, &task, sizeof task, INT64_MAX);
  if (status) {
    release_endpoint(task.endpoint);
  }
  return status;
}

static void abandon(Endpoint *endpoint) {
  ((SocketEndpoint *)endpoint)->is_abandoned = true;
  release_endpoint((SocketEndpoint *)endpoint);
}

static const Network NETWORK = {start,   can_sum, create_ticket, open_endpoint,
                                enqueue, check,   abandon,       abandon};

static Status open_device(int ordinal, int count, Device **out_device) {
  TRY(cpu_platform.open(ordinal, count, out_device));
  (*out_device)->reaches_peers = false;
  (*out_device)->network = &NETWORK;
  return NULL;
}

__attribute__((constructor)) static void register_platform(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "networked";
  platform.open = open_device;
  platform_register(&platform);
}
