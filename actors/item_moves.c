#include "actors/item_moves.h"

#include <string.h>

#include "actors/feed.h"
#include "base/memory.h"

static const Platform *platform_of(const Porter *porter) {
  return porter->station->device->platform;
}

// Short of device memory, the item is copied directly when its turn comes.
static bool try_to_stage(const Porter *porter, Item *item) {
  item->staged = memory_allocate(sizeof(Allocation *) * (size_t)item->shapes.count);
  FOR_EACH (shape, item->shapes) {
    Status status = device_allocate(porter->station->device, MEMORY_DEVICE, shape_bytes(shape),
                                    &item->staged[shape_position]);
    if (status) {
      status_free(status);
      item_free_staged(item);
      return false;
    }
  }
  return true;
}

static Status copy_leaf(const Porter *porter, Stream *stream, void *nearer_run, void *nearer_caller,
                        int64_t size) {
  if (size == 0) {
    return NULL;
  }
  return porter->direction == TO_DEVICE ? platform_of(porter)->copy(stream, nearer_run, nearer_caller, size)
                                        : platform_of(porter)->copy(stream, nearer_caller, nearer_run, size);
}

static Status pass_staged(Porter *porter, Item *item, Run *run) {
  const Feed *feed = run_feed(run);
  Status status = NULL;
  bool has_copied = false;
  TRY(porter_open(porter, &porter->stream));
  for (int leaf = 0; !status && leaf < feed->leaf_count; leaf++) {
    FeedLeaf place = feed->leaves[leaf];
    if (place.is_exchangeable) {
      item->staged[leaf] = run_exchange_leaf(run, leaf, item->staged[leaf]);
    } else if (place.size) {
      status = copy_leaf(porter, porter->stream, place.address, item->staged[leaf]->address, place.size);
      has_copied = true;
    }
  }
  status_keep_first(&status, has_copied ? platform_of(porter)->synchronize(porter->stream) : NULL);
  return status;
}

static Status pass_directly(Porter *porter, const Item *item, const Feed *feed) {
  for (int leaf = 0; leaf < feed->leaf_count; leaf++) {
    FeedLeaf place = feed->leaves[leaf];
    if (!feed->is_on_host) {
      TRY(porter_copy(porter, place.address, item->leaves[leaf], place.size));
    } else if (item->direction == TO_DEVICE) {
      memcpy(place.address, item->leaves[leaf], (size_t)place.size);
    } else {
      memcpy(item->leaves[leaf], place.address, (size_t)place.size);
    }
  }
  return NULL;
}

Status give_item_to_run(Porter *porter, Item *item, Run *run) {
  TRY(status_copy(item->failure));
  return item->staged ? pass_staged(porter, item, run) : pass_directly(porter, item, run_feed(run));
}

Status fill_item_from_run(Porter *porter, Item *item, Run *run) {
  bool is_staged = item->pinned && !porter->station->device->is_host && try_to_stage(porter, item);
  return is_staged ? pass_staged(porter, item, run) : pass_directly(porter, item, run_feed(run));
}

static Status issue_move(Porter *porter, Item *item) {
  TRY(porter_open(porter, &porter->bus_stream));
  TRY(platform_of(porter)->create_event(porter->station->device, &item->arrival));
  FOR_EACH (shape, item->shapes) {
    TRY(copy_leaf(porter, porter->bus_stream, item->staged[shape_position]->address,
                  item->leaves[shape_position], shape_bytes(shape)));
  }
  return platform_of(porter)->record_event(porter->bus_stream, item->arrival);
}

// An infeed's item keeps its pinned memory, in case it has to be put back.
static void end_move(const Porter *porter, Item *item) {
  if (item->arrival) {
    platform_of(porter)->destroy_event(item->arrival);
    trace_device_work(porter->station, "copy",
                      porter->direction == TO_DEVICE ? "infeed item" : "outfeed item", item->bytes,
                      item->move_start);
  }
  if (porter->direction == TO_HOST) {
    item_free_staged(item);
  }
  feed_item_arrived(item);
}

void start_move(Porter *porter, Item *item) {
  if (!item->staged && !try_to_stage(porter, item)) {
    end_move(porter, item);
    return;
  }
  item->move_start = trace_now(porter->station->runtime->debugging.trace);
  item->failure = issue_move(porter, item);
  if (item->failure) {
    status_free(porter->bus_stream ? platform_of(porter)->synchronize(porter->bus_stream) : NULL);
    end_move(porter, item);
  } else {
    list_append(&porter->moving, &item->by_move);
  }
}

bool finish_moves(Porter *porter) {
  bool any_arrived = false;
  while (!list_is_empty(&porter->moving)) {
    Item *item = LINK_OWNER(porter->moving.next, Item, by_move);
    bool has_arrived = false;
    item->failure = platform_of(porter)->query_event(item->arrival, &has_arrived);
    if (!has_arrived && !item->failure) {
      break;
    }
    list_leave(&item->by_move);
    end_move(porter, item);
    any_arrived = true;
  }
  return any_arrived;
}
