// Mailboxes on in-process ZeroMQ. Any thread may send to a mailbox, and one thread at a time receives.
// Messages arrive in the order in which they were sent. A mailbox has no bound: work is bounded where it
// enters the runtime, so that no actor ever waits to send.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "base/trace.h"

// Sending gives away the message and whatever its kind says about `subject`. ZeroMQ stores a message of this
// size in the pipe itself, with no allocation.
typedef struct {
  int kind;
  int number;
  void *subject;
  Status status;
} Message;

// The kind of a closed mailbox's last message. All other kinds are positive.
enum { MESSAGE_LAST = 0 };

// The ZeroMQ context that mailboxes share. It must outlive them.
typedef struct PostOffice PostOffice;

Status post_office_create(PostOffice **out_office);
void post_office_destroy(PostOffice *office);

// The trace in which its messages are to show, or NULL. Set it before any is sent.
void post_office_set_trace(PostOffice *office, Trace *trace);
Trace *post_office_trace(const PostOffice *office);

typedef struct Mailbox Mailbox;

Status mailbox_create(PostOffice *office, Mailbox **out_mailbox);
void mailbox_destroy(Mailbox *mailbox); // Accepts NULL.

// Returns false if the mailbox is closed, and the sender then keeps the message.
bool mailbox_send(Mailbox *mailbox, Message message);

// Sends MESSAGE_LAST, and refuses all messages after it.
void mailbox_close(Mailbox *mailbox);

// Returns false if there is no message. That costs one load, so a receiver may spin on it.
bool mailbox_try_receive(Mailbox *mailbox, Message *out_message);

// Sleeps until there is a message. Returns false if the deadline passes, or a signal comes, first.
bool mailbox_receive(Mailbox *mailbox, int64_t deadline, Message *out_message);
