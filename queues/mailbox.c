// A ZeroMQ reader that finds its pipe empty costs both sides several system calls. So all senders share one
// pipe, and count their messages in a word that the receiver checks first.
#include "queues/mailbox.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/thread.h"
#include "queues/waiting.h"

enum { MOST_SOCKETS = 8192, CACHE_LINE = 64, ADDRESS_CAPACITY = 48 };

struct PostOffice {
  void *context;
  atomic_uint mailbox_count;
  Trace *trace;
};

struct Mailbox {
  pthread_mutex_t send_lock;
  void *push;
  bool is_closed;
  char senders_padding[CACHE_LINE];
  atomic_uint sent;
  char receiver_padding[CACHE_LINE];
  void *pull;
  unsigned taken;
};

static Status zeromq_error(const char *action) {
  return status_error(STATUS_UNAVAILABLE, "cannot %s: %s", action, zmq_strerror(zmq_errno()));
}

static Status check_descriptors(int count) {
  if (count == 0) {
    return NULL;
  }
  int descriptor = eventfd(0, EFD_CLOEXEC);
  if (descriptor < 0) {
    return status_error(STATUS_UNAVAILABLE, "%s", strerror(errno));
  }
  Status status = check_descriptors(count - 1);
  close(descriptor);
  return status;
}

// A context's first socket starts its thread, and ZeroMQ aborts if it cannot have that or its descriptors.
static Status start_context(void *context) {
  enum { FIRST_DESCRIPTORS = 3 };
  Status status = check_descriptors(FIRST_DESCRIPTORS);
  TRY(status_context(status ? status : thread_check_room(), "cannot start ZeroMQ"));
  void *socket = zmq_socket(context, ZMQ_PULL);
  if (!socket) {
    return zeromq_error("start ZeroMQ");
  }
  zmq_close(socket);
  return NULL;
}

Status post_office_create(PostOffice **out_office) {
  void *context = zmq_ctx_new();
  if (!context) {
    return zeromq_error("start ZeroMQ");
  }
  zmq_ctx_set(context, ZMQ_IO_THREADS, 0);
  zmq_ctx_set(context, ZMQ_MAX_SOCKETS, MOST_SOCKETS);
  PostOffice *office = memory_allocate(sizeof *office);
  office->context = context;
  Status status = start_context(context);
  if (status) {
    post_office_destroy(office);
    return status;
  }
  *out_office = office;
  return NULL;
}

void post_office_destroy(PostOffice *office) {
  while (zmq_ctx_term(office->context) != 0 && zmq_errno() == EINTR) {
  }
  memory_free(office);
}

void post_office_set_trace(PostOffice *office, Trace *trace) {
  office->trace = trace;
}

Trace *post_office_trace(const PostOffice *office) {
  return office->trace;
}

static bool set_option(void *socket, int option, int value) {
  return zmq_setsockopt(socket, option, &value, sizeof value) == 0;
}

static void *open_socket(PostOffice *office, int type) {
  void *socket = zmq_socket(office->context, type);
  if (socket) {
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, 0);
    set_option(socket, ZMQ_LINGER, 0);
  }
  return socket;
}

Status mailbox_create(PostOffice *office, Mailbox **out_mailbox) {
  char address[ADDRESS_CAPACITY];
  snprintf(address, sizeof address, "inproc://mailbox-%u", atomic_fetch_add(&office->mailbox_count, 1));
  Mailbox *mailbox = memory_allocate(sizeof *mailbox);
  pthread_mutex_init(&mailbox->send_lock, NULL);
  mailbox->pull = open_socket(office, ZMQ_PULL);
  mailbox->push = mailbox->pull ? open_socket(office, ZMQ_PUSH) : NULL;
  if (!mailbox->push || zmq_bind(mailbox->pull, address) != 0 || zmq_connect(mailbox->push, address) != 0) {
    Status status = zeromq_error("create a mailbox");
    mailbox_destroy(mailbox);
    return status;
  }
  *out_mailbox = mailbox;
  return NULL;
}

void mailbox_destroy(Mailbox *mailbox) {
  if (!mailbox) {
    return;
  }
  if (mailbox->push) {
    zmq_close(mailbox->push);
  }
  if (mailbox->pull) {
    zmq_close(mailbox->pull);
  }
  pthread_mutex_destroy(&mailbox->send_lock);
  memory_free(mailbox);
}

bool mailbox_send(Mailbox *mailbox, Message message) {
  pthread_mutex_lock(&mailbox->send_lock);
  bool is_open = !mailbox->is_closed;
  if (is_open) {
    // With no high-water mark, only a signal can fail this.
    while (zmq_send(mailbox->push, &message, sizeof message, 0) < 0 && zmq_errno() == EINTR) {
    }
    mailbox->is_closed = message.kind == MESSAGE_LAST;
    atomic_fetch_add_explicit(&mailbox->sent, 1, memory_order_release);
  }
  pthread_mutex_unlock(&mailbox->send_lock);
  return is_open;
}

void mailbox_close(Mailbox *mailbox) {
  mailbox_send(mailbox, (Message){.kind = MESSAGE_LAST});
}

static bool has_message(Mailbox *mailbox) {
  return atomic_load_explicit(&mailbox->sent, memory_order_acquire) != mailbox->taken;
}

static bool receive(Mailbox *mailbox, Message *out_message) {
  if (zmq_recv(mailbox->pull, out_message, sizeof *out_message, 0) < 0) {
    return false;
  }
  // A sleeper can wake before the sender has counted its message.
  for (Spinner spinner = {0}; !has_message(mailbox);) {
    spinner_turn(&spinner);
  }
  mailbox->taken++;
  return true;
}

bool mailbox_try_receive(Mailbox *mailbox, Message *out_message) {
  return has_message(mailbox) && receive(mailbox, out_message);
}

bool mailbox_receive(Mailbox *mailbox, int64_t deadline, Message *out_message) {
  int64_t milliseconds = -1;
  if (deadline != NO_DEADLINE) {
    milliseconds =
        smaller(divide_up(larger(deadline - clock_nanoseconds(), 0), NANOSECONDS_PER_MILLISECOND), INT_MAX);
  }
  set_option(mailbox->pull, ZMQ_RCVTIMEO, (int)milliseconds);
  return receive(mailbox, out_message);
}
