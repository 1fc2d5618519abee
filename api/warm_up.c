// Does ahead of time what would make a program's first run slow.
#include "actors/feed.h"
#include "actors/job.h"
#include "api/arguments.h"
#include "api/program.h"
#include "base/memory.h"

static Status warm_up_feed(Station *station, FeedUse use) {
  Shapes shapes = shape_tree_leaves(NULL, use.item);
  feed_bind(feed_find(station, use.direction, use.channel), shapes);
  memory_free(shapes.items);
  // Any message starts an actor.
  return actor_send(&station->feed_actors[use.direction], (Message){MESSAGE_QUEUE_CHANGED});
}

troupe_error *troupe_warm_up(troupe_program *program, troupe_device *device) {
  REQUIRE(program);
  REQUIRE(device);
  TRY(program_check_device(program, device));
  if (!program->compilation) {
    return status_error(STATUS_UNSUPPORTED, "a program with dynamic sizes is compiled only when it is run");
  }
  FOR_EACH (use, program->compilation->interface.feeds) {
    TRY(warm_up_feed(device, use));
  }
  Job *job = job_create(JOB_RUN, device, 0, 0);
  job->compilation = compilation_retain(compilation_for(program->compilation, device));
  job->only_loads = true;
  Future *loaded = future_retain(job->future);
  job_submit(job);
  Status status = future_wait(loaded, NO_DEADLINE);
  future_release(loaded);
  return status;
}
