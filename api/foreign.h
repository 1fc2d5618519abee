// The caller's own memory and streams, as the rest of the public interface needs them.
#pragma once

#include "actors/job.h"
#include "api/troupe.h"

// Fails unless the device's kernels can use the array where it is.
Status foreign_check_array(const Station *station, const troupe_array *array);

// The same, for an array that is to hold a result of this shape.
Status foreign_check_destination(const Station *station, const troupe_array *array, Shape result);

// Refuses destinations that overlap each other. Each has passed that check, or has no `data`.
Status foreign_check_apart(const troupe_array *destinations, int count);

// As `troupe_wrap`, for a checked and dense array of any alignment.
Status foreign_wrap(Station *station, const troupe_array *array, void *stream, Notice release,
                    Buffer **out_buffer);

// Gives an event after the stream's work so far, unless there is no stream or the device has no such streams.
Status foreign_mark(Station *station, void *stream, Event **out_event);

// Submits a run that has its device, and holds back the stream's later work until the run is done.
void foreign_submit_and_hold(Job *job, void *stream);
