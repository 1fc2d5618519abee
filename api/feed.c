#include "api/feed.h"

#include "actors/feed.h"
#include "api/arguments.h"
#include "base/integers.h"
#include "base/memory.h"
#include "device/thread_pool.h"

enum {
  FEW_LEAVES = 64,
  // The threads serve one copy at a time, so a writer and a reader take turns with them.
  COPY_PIECE_BYTES = 8 << 20,
};

// It lasts as long as its item, which may be reused.
typedef struct {
  troupe_item view; // First, so that the user's pointer is the struct's.
  Item *item;
  troupe_array leaves[];
} PublicItem;

typedef struct {
  troupe_feed_handler function;
  void *context;
} UserHandler;

// A caller's shapes. Most items have so few that they take no allocation.
typedef struct {
  Shapes list;
  Shape few[FEW_LEAVES];
} GivenShapes;

static troupe_item *publish_item(Item *item) {
  if (!item->view) {
    int count = item->shapes.count;
    PublicItem *published = memory_allocate(sizeof *published + sizeof(troupe_array) * (size_t)count);
    troupe_direction direction = item->direction == TO_DEVICE ? TROUPE_INFEED : TROUPE_OUTFEED;
    published->view = (troupe_item){direction, item->channel, count, published->leaves};
    published->item = item;
    FOR_EACH (shape, item->shapes) {
      published->leaves[shape_position] =
          (troupe_array){shape_to_public(shape), item->leaves[shape_position]};
    }
    item->view = published;
  }
  return item->view;
}

static void extend_integers(const troupe_item *item) {
  for (int leaf = 0; leaf < item->leaf_count; leaf++) {
    array_extend_integers(item->leaves[leaf].shape, item->leaves[leaf].data);
  }
}

// A feed's item holds a reference to the runtime while a caller has it.
bool troupe_item_finish(troupe_item *item, troupe_error *error) {
  Item *own = item ? ((PublicItem *)item)->item : NULL;
  if (own && own->lender) {
    if (!error && item->direction == TROUPE_INFEED) {
      extend_integers(item);
    }
    return item_finish(own, error);
  }
  status_free(error);
  if (own) {
    Runtime *runtime = own->feed->station->runtime;
    if (own->direction == TO_DEVICE) {
      feed_withdraw(own);
    } else {
      feed_recycle(own, NULL);
    }
    runtime_release(runtime, 1);
  }
  return true;
}

static void call_user_handler(void *context, Item *item) {
  const UserHandler *handler = context;
  handler->function(handler->context, publish_item(item));
}

static void free_user_handler(void *handler, const troupe_error *error) {
  (void)error;
  memory_free(handler);
}

void job_set_feed_handler(Job *job, troupe_feed_handler handler, void *context) {
  UserHandler *user_handler = memory_allocate(sizeof *user_handler);
  *user_handler = (UserHandler){handler, context};
  job->feed_handler = call_user_handler;
  job->feed_context = user_handler;
  future_listen(job->future, free_user_handler, user_handler);
}

troupe_feed *troupe_device_feed(troupe_device *device, troupe_direction direction, int64_t channel) {
  return feed_find(device, direction == TROUPE_INFEED ? TO_DEVICE : TO_HOST, channel);
}

static Status check_call(const FeedQueue *feed, Direction direction, const void *list, int count) {
  REQUIRE(feed);
  if (feed->direction != direction) {
    return status_error(STATUS_INVALID_ARGUMENT, "only programs %s",
                        direction == TO_DEVICE ? "put items in an outfeed" : "take items from an infeed");
  }
  if (count < 0 || (count > 0 && !list)) {
    return status_error(STATUS_INVALID_ARGUMENT, "an item of %d leaves has no valid list of them", count);
  }
  return NULL;
}

static void given_shapes_init(GivenShapes *given, int count) {
  given->list =
      (Shapes){count > FEW_LEAVES ? memory_allocate(sizeof(Shape) * (size_t)count) : given->few, count};
}

static void given_shapes_free(GivenShapes *given) {
  memory_free(given->list.count > FEW_LEAVES ? given->list.items : NULL);
}

static Status read_shapes_of(const troupe_array *leaves, int count, GivenShapes *out_given) {
  for (int leaf = 0; leaf < count; leaf++) {
    TRY(status_context(array_check(&leaves[leaf]), "leaf %d", leaf));
  }
  given_shapes_init(out_given, count);
  for (int leaf = 0; leaf < count; leaf++) {
    out_given->list.items[leaf] = shape_from_public(leaves[leaf].shape);
  }
  return NULL;
}

// Borrows from an infeed or takes from an outfeed, and frees the shapes. The runtime is retained at once,
// because another thread may close it during the wait.
static Status obtain_item(FeedQueue *feed, GivenShapes *given, int64_t timeout, troupe_item **out_item) {
  Runtime *runtime = feed->station->runtime;
  runtime_retain(runtime, 1);
  Item *item = NULL;
  Status status = feed->direction == TO_DEVICE ? feed_borrow(feed, given->list, timeout, &item)
                                               : feed_take(feed, given ? &given->list : NULL, timeout, &item);
  if (given) {
    given_shapes_free(given);
  }
  if (!status && item->failure) {
    status = status_copy(item->failure);
    item_finish(item, NULL);
  }
  if (status) {
    runtime_release(runtime, 1);
    return status;
  }
  *out_item = publish_item(item);
  return NULL;
}

static void copy_on_threads(const FeedQueue *feed, char *destination, const char *source, int64_t size) {
  for (int64_t done = 0; done < size; done += COPY_PIECE_BYTES) {
    thread_pool_copy(feed->station->device->threads, destination + done, source + done,
                     smaller(size - done, COPY_PIECE_BYTES));
  }
}

static Status commit(Item *item) {
  Runtime *runtime = item->feed->station->runtime;
  TRY(feed_commit(item));
  runtime_release(runtime, 1);
  return NULL;
}

troupe_error *troupe_feed_borrow(troupe_feed *feed, const troupe_shape *shapes, int leaf_count,
                                 int64_t timeout, troupe_item **out_item) {
  TRY(check_call(feed, TO_DEVICE, shapes, leaf_count));
  REQUIRE(out_item);
  for (int leaf = 0; leaf < leaf_count; leaf++) {
    // Any address will do, as only the shape is in doubt.
    TRY(status_context(array_check(&(troupe_array){shapes[leaf], feed}), "leaf %d", leaf));
  }
  GivenShapes given;
  given_shapes_init(&given, leaf_count);
  for (int leaf = 0; leaf < leaf_count; leaf++) {
    given.list.items[leaf] = shape_from_public(shapes[leaf]);
  }
  return obtain_item(feed, &given, timeout, out_item);
}

troupe_error *troupe_feed_commit(troupe_item *item) {
  REQUIRE(item);
  Item *own = ((PublicItem *)item)->item;
  if (!own->feed || own->direction != TO_DEVICE) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "only an item that was borrowed from an infeed can be committed");
  }
  extend_integers(item);
  return commit(own);
}

troupe_error *troupe_feed_put(troupe_feed *feed, const troupe_array *leaves, int leaf_count, int64_t timeout,
                              troupe_future **out_taken) {
  TRY(check_call(feed, TO_DEVICE, leaves, leaf_count));
  GivenShapes given;
  TRY(read_shapes_of(leaves, leaf_count, &given));
  troupe_item *published;
  TRY(obtain_item(feed, &given, timeout, &published));
  Item *item = ((PublicItem *)published)->item;
  for (int leaf = 0; leaf < leaf_count; leaf++) {
    if (array_is_plain(&leaves[leaf])) {
      copy_on_threads(feed, item->leaves[leaf], leaves[leaf].data, shape_bytes(item->shapes.items[leaf]));
    } else {
      array_gather(&leaves[leaf], item->leaves[leaf]);
    }
  }
  Future *taken = out_taken ? future_create(2, feed->station->feed_patience) : NULL;
  item->taken = taken;
  Status status = commit(item);
  if (status) {
    troupe_item_finish(published, NULL);
    future_release(taken);
  } else if (out_taken) {
    *out_taken = taken;
  }
  return status;
}

troupe_error *troupe_feed_take(troupe_feed *feed, int64_t timeout, troupe_item **out_item) {
  TRY(check_call(feed, TO_HOST, NULL, 0));
  REQUIRE(out_item);
  return obtain_item(feed, NULL, timeout, out_item);
}

troupe_error *troupe_feed_read(troupe_feed *feed, const troupe_array *leaves, int leaf_count,
                               int64_t timeout) {
  TRY(check_call(feed, TO_HOST, leaves, leaf_count));
  for (int leaf = 0; leaf < leaf_count; leaf++) {
    if (leaves[leaf].byte_strides) {
      return status_error(STATUS_INVALID_ARGUMENT, "leaf %d has strides, but items are read densely", leaf);
    }
  }
  GivenShapes given;
  TRY(read_shapes_of(leaves, leaf_count, &given));
  troupe_item *item;
  TRY(obtain_item(feed, &given, timeout, &item));
  for (int leaf = 0; leaf < leaf_count; leaf++) {
    copy_on_threads(feed, leaves[leaf].data, item->leaves[leaf].data,
                    (int64_t)troupe_shape_bytes(leaves[leaf].shape));
  }
  troupe_item_finish(item, NULL);
  return NULL;
}

troupe_error *troupe_feed_ready(troupe_feed *feed, troupe_future **out_ready) {
  REQUIRE(feed);
  REQUIRE(out_ready);
  *out_ready = feed_when_ready(feed);
  return NULL;
}

troupe_error *troupe_feed_refusal(troupe_feed *feed) {
  REQUIRE(feed);
  return feed_take_refusal(feed);
}

void troupe_feed_close(troupe_feed *feed) {
  feed_close(feed);
}

void troupe_feed_reset(troupe_feed *feed) {
  feed_reset(feed);
}
