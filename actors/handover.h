// Orders a copy between devices by an event. The copy's device actor asks the source's, which answers once
// all the work that makes the buffer is on its stream. The copy then waits for that work on a stream of its
// own, where it holds up nothing else. Without an answer, it starts when the source's future is done.
#pragma once

#include "actors/job_work.h"

// A question on its way to the source's actor, and then the answer on its way back.
typedef struct Handover Handover;

// These run on the actor of the copy's device. The second consumes the answer, and returns the copy if that
// can now start.
void handover_ask(const Job *copy);
Job *handover_accept(Workbench *bench, Handover *answer);

// These run on the source's actor. The first consumes the question. The second is for a job that has become
// STAGE_ISSUED, and the third for one that has ended.
void handover_consider(Handover *question);
void handovers_answer(Job *producer);
void handovers_drop(Job *producer);
