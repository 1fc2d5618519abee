#include "actors/item.h"

#include <inttypes.h>

#include "actors/porter.h"
#include "base/integers.h"
#include "base/memory.h"
#include "thunks/ring.h"

enum { LEAF_ALIGNMENT = 64 };

int64_t packed_bytes(Shapes shapes) {
  int64_t bytes = 0;
  FOR_EACH (shape, shapes) {
    ring_pack_leaf(&bytes, shape_bytes(shape));
  }
  return bytes;
}

bool item_is_small(const Item *item) {
  return item->bytes <= LARGEST_RING_ITEM;
}

static int64_t place_leaf(int64_t *bytes, Shape shape, bool is_small) {
  *bytes = is_small ? *bytes : round_up(*bytes, LEAF_ALIGNMENT);
  return ring_pack_leaf(bytes, shape_bytes(shape));
}

static void lay_out(Item *item, Shapes shapes, bool is_small) {
  item->shapes = (Shapes){(Shape *)(item + 1), shapes.count};
  item->leaves = (void **)(item->shapes.items + shapes.count);
  int64_t *sizes = (int64_t *)(item->leaves + shapes.count);
  FOR_EACH (shape, shapes) {
    item->shapes.items[shape_position] = (Shape){shape.type, shape.rank, sizes};
    FOR_EACH (size, shape_sizes(shape)) {
      *sizes++ = size;
    }
    item->leaves[shape_position] = (char *)item->data + place_leaf(&item->bytes, shape, is_small);
  }
}

// One block holds the item, its two lists, its sizes, and then its leaves unless they are pinned.
Status item_create(Direction direction, int64_t channel, Shapes shapes, Device *device, Item **out_item) {
  bool is_small = packed_bytes(shapes) <= LARGEST_RING_ITEM;
  int64_t head_bytes = sizeof(Item);
  int64_t bytes = 0;
  FOR_EACH (shape, shapes) {
    head_bytes += (int64_t)(sizeof(Shape) + sizeof(void *) + sizeof(int64_t) * (size_t)shape.rank);
    place_leaf(&bytes, shape, is_small);
  }
  head_bytes = round_up(head_bytes, LEAF_ALIGNMENT);
  Allocation *pinned = NULL;
  if (device && !is_small) {
    TRY(status_context(device_allocate(device, MEMORY_PINNED, bytes, &pinned), "making a feed item"));
  }
  Item *item = memory_try_allocate((size_t)(head_bytes + (pinned ? 0 : round_up(bytes, LEAF_ALIGNMENT))));
  if (!item) {
    device_free(pinned);
    return status_error(STATUS_OUT_OF_MEMORY, "no host memory for a feed item of %" PRId64 " bytes", bytes);
  }
  *item = (Item){.direction = direction, .channel = channel, .pinned = pinned};
  item->data = pinned ? pinned->address : (char *)item + head_bytes;
  list_init(&item->by_age);
  list_init(&item->by_move);
  lay_out(item, shapes, is_small);
  *out_item = item;
  return NULL;
}

void item_free_staged(Item *item) {
  for (int leaf = 0; item->staged && leaf < item->shapes.count; leaf++) {
    device_free(item->staged[leaf]);
  }
  memory_free(item->staged);
  item->staged = NULL;
}

static void item_destroy(Item *item, Status status) {
  item_free_staged(item);
  device_free(item->pinned);
  if (item->taken) {
    future_complete(item->taken, status);
    future_release(item->taken);
  } else {
    status_free(status);
  }
  status_free(item->failure);
  memory_free(item->view);
  memory_free(item);
}

bool item_finish(Item *item, Status status) {
  const Porter *lender = item->lender;
  if (!lender) {
    item_destroy(item, status);
    return true;
  }
  item->lender = NULL;
  bool is_awaited = !atomic_exchange(&item->is_claimed, true);
  Message message = {MESSAGE_ITEM_FINISHED, .subject = item, .status = status};
  Status refusal = actor_send(&lender->station->feed_actors[lender->direction], message);
  if (refusal) {
    status_free(refusal);
    item_destroy(item, status);
  }
  runtime_release(lender->station->runtime, 1);
  return is_awaited;
}

bool shapes_equal(Shapes left, Shapes right) {
  bool matches = left.count == right.count;
  for (int leaf = 0; matches && leaf < left.count; leaf++) {
    matches = shape_equal(left.items[leaf], right.items[leaf]);
  }
  return matches;
}

static void print_shapes(Text *text, Shapes shapes) {
  FOR_EACH (shape, shapes) {
    text_append(text, "%s", shape_position ? ", " : "");
    shape_print(text, shape);
  }
}

Status item_mismatch(Direction direction, Shapes given, Shapes wanted) {
  Text text = {0};
  text_append(&text, "an %s item is (", direction == TO_DEVICE ? "infeed" : "outfeed");
  print_shapes(&text, given);
  text_append(&text, "), but the %s takes (", direction == TO_DEVICE ? "program" : "caller");
  print_shapes(&text, wanted);
  Status status = status_error(STATUS_INVALID_ARGUMENT, "%s)", text_string(&text));
  text_free(&text);
  return status;
}
