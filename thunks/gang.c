// In an exchange, a member offers its pieces to their readers. Once it has an offer from each of its sources,
// its stream reads their pieces, and it sends receipts. Once it has its own receipts, its stream may
// overwrite its pieces. A letter may bring an event, for which the receiver's stream waits.
//
// Members come to an exchange at the same moment, and one that lost a race for a lock would sleep for longer
// than the exchange takes. So letters and stops take no lock. Only a member that has polled in vain takes it,
// to wait.
#include "thunks/gang.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"

enum { POLLS_BEFORE_WAITING = 1000, CACHE_LINE = 64 };

typedef enum { LETTER_OFFER, LETTER_RECEIPT } LetterKind;

typedef struct Letter {
  LetterKind kind;
  int sender;
  int64_t exchange_number;
  const char *pieces;
  bool wants_receipt;
  Event *event;           // NULL when there is nothing to wait for. The letter holds it.
  struct Letter *earlier; // In the mail.
} Letter;

typedef VECTOR(Letter) Letters;
typedef VECTOR(int) Numbers;

struct Member {
  Gang *gang;
  int number;
  bool has_posted; // In the present half of an exchange.
  Numbers sources; // The other members of the present exchange.
  Numbers readers;
  Letters opened; // One from each of either.
  // It holds these until its streams have passed them.
  VECTOR(Event *) own_events;
  VECTOR(Event *) awaited_events;
  bool has_stopped;
  Letters inbox;  // Oldest first.
  int vain_polls; // For what it now lacks.

  char own_padding[CACHE_LINE];
  _Atomic(Letter *) mail; // The latest letter that it has not collected.
  atomic_bool is_waiting; // It changes under the gang's lock, like the next two.
  bool waits_at_exchange;
  Notice notice;
  char shared_padding[CACHE_LINE];
};

struct Gang {
  int size;
  Conference *conference;
  GangAlarm *alarm;
  void *context;
  pthread_mutex_t lock;
  pthread_cond_t woken;
  const Exchange *shown_exchange;
  const void **shown_pieces;
  _Atomic(Status) failure;  // It is set under the lock.
  atomic_int sleeper_count; // Of the members that are waiting. It changes under the lock.
  int waiting_count;        // Of those of them that are at exchanges. Likewise.
  char counts_padding[CACHE_LINE];
  atomic_int working_count; // Of those that have joined and not stopped.
  atomic_int stopped_count;
  char members_padding[CACHE_LINE];
  Member members[];
};

static bool is_remote(const Gang *gang, int number) {
  return gang->conference && conference_is_remote(gang->conference, number);
}

Gang *gang_create(int size, Conference *conference, GangAlarm *alarm, void *context) {
  Gang *gang = memory_allocate(sizeof *gang + sizeof(Member) * (size_t)size);
  *gang = (Gang){size, conference, alarm, context, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
  for (int number = 0; number < size; number++) {
    gang->members[number].gang = gang;
    gang->members[number].number = number;
    gang->stopped_count += is_remote(gang, number);
  }
  return gang;
}

Member *gang_member(Gang *gang, int number) {
  return &gang->members[number];
}

void gang_show_pieces(Gang *gang, const Exchange *exchange, const void *const *pieces) {
  size_t size = sizeof *pieces * (size_t)gang->size;
  gang->shown_exchange = exchange;
  gang->shown_pieces = (const void **)memcpy(memory_allocate(size), (const void *)pieces, size);
}

int member_number(const Member *member) {
  return member->number;
}

Conference *member_conference(const Member *member) {
  return member->gang->conference;
}

static void collect_mail(Member *member) {
  Letters *inbox = &member->inbox;
  int first = inbox->count;
  for (Letter *letter = member->mail ? atomic_exchange(&member->mail, NULL) : NULL; letter;) {
    VECTOR_PUSH(NULL, *inbox, *letter);
    Letter *earlier = letter->earlier;
    memory_free(letter);
    letter = earlier;
  }
  for (int last = inbox->count - 1; first < last; first++, last--) {
    Letter latest = inbox->items[first];
    inbox->items[first] = inbox->items[last];
    inbox->items[last] = latest;
  }
}

void gang_destroy(Gang *gang) {
  for (Member *member = gang->members; member < gang->members + gang->size; member++) {
    collect_mail(member);
    FOR_EACH (letter, member->inbox) {
      event_release(letter.event);
    }
    memory_free(member->inbox.items);
    memory_free(member->opened.items);
    memory_free(member->sources.items);
    memory_free(member->readers.items);
    memory_free((void *)member->own_events.items);
    memory_free((void *)member->awaited_events.items);
  }
  memory_free((void *)gang->shown_pieces);
  conference_destroy(gang->conference);
  status_free(gang->failure);
  memory_free(gang);
}

// ---- Waiting and failing

// Under the lock.
static void wake(Member *member) {
  if (!member->is_waiting) {
    return;
  }
  member->gang->waiting_count -= member->waits_at_exchange;
  member->gang->sleeper_count--;
  member->is_waiting = false;
  pthread_cond_broadcast(&member->gang->woken);
  if (member->notice.function) {
    member->notice.function(member->notice.context);
    member->notice = (Notice){0};
  }
}

static void wake_all(Gang *gang) {
  for (int number = 0; number < gang->size; number++) {
    wake(&gang->members[number]);
  }
}

Status member_failure(const Member *member) {
  return member->gang->failure;
}

void member_fail(Member *member, Status failure) {
  Gang *gang = member->gang;
  if (!failure || gang->failure) {
    return;
  }
  pthread_mutex_lock(&gang->lock);
  bool is_first = !gang->failure;
  if (is_first) {
    Status shared = status_context(status_copy(failure), "participant %d", member->number);
    // First, or a member could go on to its next call before the circle has broken.
    if (gang->conference) {
      conference_fail(gang->conference, shared);
    }
    gang->failure = shared;
    wake_all(gang);
  }
  pthread_mutex_unlock(&gang->lock);
  if (is_first) {
    gang->alarm(gang->context, member->number, gang->failure);
  }
}

// Takes over the status, and returns whether it was a success.
static bool check(Member *member, Status status) {
  member_fail(member, status);
  status_free(status);
  return !status;
}

// Unlocks the gang. If all that have not stopped are waiting, no letter can ever come.
static void unlock_unless_stuck(Member *member) {
  Gang *gang = member->gang;
  bool is_stuck = gang->waiting_count > 0 && gang->waiting_count + gang->stopped_count == gang->size;
  pthread_mutex_unlock(&gang->lock);
  if (is_stuck) {
    check(member, status_error(STATUS_INVALID_ARGUMENT,
                               "a collective waits for a participant that never reaches it"));
  }
}

// The failure is read first: a member that joins after that sees it, and touches nothing.
static bool is_over(const Gang *gang) {
  return gang->failure ? gang->working_count == 0 : gang->stopped_count == gang->size;
}

// Unless it has lacked nothing at its last poll. From here on, those who bring news see that it waits.
static void start_waiting(Member *member) {
  Gang *gang = member->gang;
  if (member->vain_polls == 0) {
    return;
  }
  member->vain_polls = 0;
  pthread_mutex_lock(&gang->lock);
  member->is_waiting = true;
  gang->sleeper_count++;
  member->waits_at_exchange = !member->has_stopped;
  gang->waiting_count += member->waits_at_exchange;
  if (member->has_stopped ? is_over(gang) : member->mail || gang->failure) {
    wake(member);
  }
  unlock_unless_stuck(member);
}

// Returns its second argument.
static bool note_poll(Member *member, bool has_succeeded) {
  member->vain_polls = has_succeeded ? 0 : member->vain_polls + 1;
  if (member->vain_polls == POLLS_BEFORE_WAITING) {
    start_waiting(member);
  }
  return has_succeeded;
}

void member_notify(Member *member, Notice notice) {
  start_waiting(member);
  pthread_mutex_lock(&member->gang->lock);
  if (member->is_waiting) {
    member->notice = notice;
  } else {
    notice.function(notice.context);
  }
  pthread_mutex_unlock(&member->gang->lock);
}

static void wait_until_woken(Member *member) {
  start_waiting(member);
  pthread_mutex_lock(&member->gang->lock);
  while (member->is_waiting) {
    pthread_cond_wait(&member->gang->woken, &member->gang->lock);
  }
  pthread_mutex_unlock(&member->gang->lock);
}

void member_join(Member *member) {
  member->gang->working_count++;
}

void member_catch_up(Member *member) {
  FOR_EACH (event, member->own_events) {
    // An event takes over the failures of the work before it.
    bool is_done;
    check(member, event->device->platform->query_event(event, &is_done));
    event_release(event);
  }
  FOR_EACH (event, member->awaited_events) {
    event_release(event);
  }
  member->own_events.count = 0;
  member->awaited_events.count = 0;
}

static void stop(Member *member) {
  Gang *gang = member->gang;
  member_catch_up(member);
  member->has_stopped = true;
  gang->working_count--;
  gang->stopped_count++;
  if (gang->sleeper_count > 0) {
    pthread_mutex_lock(&gang->lock);
    if (is_over(gang)) {
      wake_all(gang);
    }
    unlock_unless_stuck(member);
  }
}

bool member_stop(Member *member) {
  if (!member->has_stopped) {
    stop(member);
  }
  return !member->is_waiting && note_poll(member, is_over(member->gang));
}

// ---- Exchanges

static void find_peers(Member *member, const Exchange *exchange) {
  const Gang *gang = member->gang;
  member->sources.count = 0;
  member->readers.count = 0;
  for (int reader = 0; reader < gang->size; reader++) {
    for (int64_t row = 0; row < exchange->width && !is_remote(gang, reader); row++) {
      int source = exchange_source(exchange, reader, row);
      if (source != reader && reader == member->number && !is_remote(gang, source)) {
        VECTOR_PUSH(NULL, member->sources, source);
      } else if (source != reader && source == member->number) {
        VECTOR_PUSH(NULL, member->readers, reader);
      }
    }
  }
}

Status member_mark(Member *member, Stream *stream, Event **out_event) {
  const Platform *platform = stream->device->platform;
  TRY(platform->create_event(stream->device, out_event));
  VECTOR_PUSH(NULL, member->own_events, *out_event);
  return platform->record_event(stream, *out_event);
}

static void deliver(Member *receiver, Letter letter) {
  Letter *copy = memory_allocate(sizeof *copy);
  *copy = letter;
  copy->event = letter.event ? event_retain(letter.event) : NULL;
  while (!atomic_compare_exchange_weak(&receiver->mail, &copy->earlier, copy)) {
  }
  if (receiver->is_waiting) {
    pthread_mutex_lock(&receiver->gang->lock);
    wake(receiver);
    pthread_mutex_unlock(&receiver->gang->lock);
  }
}

// With a stream, the letter marks the work on it so far.
static void post(Member *member, Letter letter, Numbers receivers, Stream *stream) {
  if (stream && receivers.count > 0 && !check(member, member_mark(member, stream, &letter.event))) {
    return;
  }
  FOR_EACH (number, receivers) {
    deliver(&member->gang->members[number], letter);
  }
}

static int find_letter(Letters inbox, LetterKind kind, int sender) {
  FOR_EACH (letter, inbox) {
    if (letter.kind == kind && letter.sender == sender) {
      return letter_position;
    }
  }
  return -1;
}

// Opens the oldest letter from each sender, as far as there are any. Returns whether all have been opened.
static bool open_letters(Member *member, LetterKind kind, Numbers senders) {
  Gang *gang = member->gang;
  Letters *inbox = &member->inbox;
  collect_mail(member);
  while (!gang->failure && member->opened.count < senders.count) {
    int position = find_letter(*inbox, kind, senders.items[member->opened.count]);
    if (position < 0) {
      break;
    }
    Letter *letter = &inbox->items[position];
    VECTOR_PUSH(NULL, member->opened, *letter);
    if (letter->event) {
      VECTOR_PUSH(NULL, member->awaited_events, letter->event);
    }
    memmove(letter, letter + 1, sizeof *letter * (size_t)(--inbox->count - position));
  }
  return note_poll(member, member->opened.count == senders.count) && !gang->failure;
}

static Status await_letters(const Member *member, const Trade *trade) {
  FOR_EACH (letter, member->opened) {
    if (letter.exchange_number != trade->exchange->number) {
      return status_error(STATUS_INVALID_ARGUMENT, "it has reached another collective than participant %d",
                          letter.sender);
    }
    if (letter.event) {
      TRY(trade->stream->device->platform->wait_for_event(trade->stream, letter.event));
    }
  }
  return NULL;
}

// The sources that want one. It reuses their list.
static Numbers receipt_receivers(Member *member) {
  member->sources.count = 0;
  FOR_EACH (offer, member->opened) {
    if (offer.wants_receipt) {
      VECTOR_PUSH(NULL, member->sources, offer.sender);
    }
  }
  return member->sources;
}

// Posts one kind of letter, and opens those of that kind that the member is owed.
static bool correspond(Member *member, const Trade *trade, LetterKind kind) {
  if (member->is_waiting || member->gang->failure) {
    return false;
  }
  bool is_offer = kind == LETTER_OFFER;
  if (!member->has_posted) {
    if (is_offer) {
      find_peers(member, trade->exchange);
    }
    Letter letter = {kind, member->number, trade->exchange->number, trade->pieces, !trade->are_pieces_fixed};
    post(member, letter, is_offer ? member->readers : receipt_receivers(member),
         is_offer && trade->are_pieces_fixed ? NULL : trade->stream);
    member->opened.count = 0;
  }
  Numbers receipt_senders = trade->are_pieces_fixed ? (Numbers){0} : member->readers;
  member->has_posted = !open_letters(member, kind, is_offer ? member->sources : receipt_senders);
  return !member->has_posted && check(member, await_letters(member, trade));
}

bool member_find_rows(Member *member, const Trade *trade, void **out_rows) {
  const Gang *gang = member->gang;
  const Exchange *exchange = trade->exchange;
  bool is_shown = exchange == gang->shown_exchange;
  if (!is_shown && !correspond(member, trade, LETTER_OFFER)) {
    return false;
  }
  int64_t offset = exchange->pieces.items[member->number] * trade->row_bytes;
  int foreign_count = 0;
  for (int64_t row = 0; out_rows && row < exchange->width; row++) {
    int source = exchange_source(exchange, member->number, row);
    const void *pieces = trade->pieces;
    if (source != member->number) {
      pieces = is_shown ? gang->shown_pieces[source] : member->opened.items[foreign_count].pieces;
      foreign_count++;
    }
    out_rows[row] = (char *)pieces + offset;
  }
  if (trade->stream) {
    trade->stream->device->bytes_received += foreign_count * trade->row_bytes;
  }
  return true;
}

bool member_settle(Member *member, const Trade *trade) {
  return correspond(member, trade, LETTER_RECEIPT);
}

Status member_trade_on_host(Member *member, const Trade *trade, void *result) {
  Gang *gang = member->gang;
  void **rows = (void **)memory_allocate(sizeof(void *) * (size_t)trade->exchange->width);
  while (!member_find_rows(member, trade, rows) && !gang->failure) {
    wait_until_woken(member);
  }
  // Only the lock keeps a source that fails from freeing its pieces.
  pthread_mutex_lock(&gang->lock);
  for (int64_t row = 0; row < trade->exchange->width && !gang->failure; row++) {
    memcpy((char *)result + row * trade->row_bytes, rows[row], (size_t)trade->row_bytes);
  }
  pthread_mutex_unlock(&gang->lock);
  memory_free((void *)rows);
  while (!member_settle(member, trade) && !gang->failure) {
    wait_until_woken(member);
  }
  return status_copy(gang->failure);
}
