#include "actors/handover.h"

#include "base/memory.h"

// Each holds its destination's memory, and a place among the jobs on the stream, while it waits.
enum { MOST_EARLY_COPIES = 8 };

// It holds a reference to each.
struct Handover {
  Future *source;
  Future *copy;
  Event *event;
  Handover *next; // Among those that wait for one producer.
};

static void destroy_handover(Handover *handover) {
  future_release(handover->source);
  future_release(handover->copy);
  event_release(handover->event);
  memory_free(handover);
}

static void send_handover(Handover *handover, Station *station, MessageKind kind) {
  Status refusal = actor_send(&station->actor, (Message){kind, .subject = handover});
  if (refusal) {
    status_free(refusal);
    destroy_handover(handover);
  }
}

void handover_ask(const Job *copy) {
  const Buffer *source = copy->inputs[0].buffer;
  Handover *question = memory_allocate(sizeof *question);
  *question = (Handover){future_retain(source->future), future_retain(copy->future)};
  send_handover(question, source->station, MESSAGE_ASK_EVENT);
}

void handover_consider(Handover *question) {
  if (future_is_done(question->source)) {
    destroy_handover(question);
    return;
  }
  Job *producer = question->source->work;
  question->next = producer->handovers;
  producer->handovers = question;
  if (producer->stage == STAGE_ISSUED) {
    handovers_answer(producer);
  }
}

static Handover *take_handover(Job *producer) {
  Handover *handover = producer->handovers;
  if (handover) {
    producer->handovers = handover->next;
  }
  return handover;
}

void handovers_answer(Job *producer) {
  for (Handover *answer = take_handover(producer); answer; answer = take_handover(producer)) {
    answer->event = event_retain(producer->run ? run_last_event(producer->run) : producer->event);
    send_handover(answer, answer->copy->owner, MESSAGE_EVENT);
  }
}

void handovers_drop(Job *producer) {
  for (Handover *question = take_handover(producer); question; question = take_handover(producer)) {
    destroy_handover(question);
  }
}

// Behind a copy from a third device, it could wait long after its own source is done.
static bool can_start_early(const Workbench *bench, const Job *copy) {
  const Buffer *source = copy->inputs[0].buffer;
  bool has_room = bench->early_copy_count == 0 ||
                  (bench->early_copy_count < MOST_EARLY_COPIES && bench->early_source == source->station);
  return has_room && !future_is_done(source->future) && !copy->failure;
}

Job *handover_accept(Workbench *bench, Handover *answer) {
  Job *copy = future_is_done(answer->copy) ? NULL : answer->copy->work;
  if (copy && can_start_early(bench, copy)) {
    copy->source_event = event_retain(answer->event);
    bench->early_source = copy->inputs[0].buffer->station;
    bench->early_copy_count++;
  } else {
    copy = NULL;
  }
  destroy_handover(answer);
  return copy;
}
