#include "actors/readers.h"

#include "actors/item.h"
#include "base/memory.h"

void readers_add(Compilation *compilation) {
  if (compilation->interface.feeds.count > 0) {
    list_init(&compilation->among_readers);
    pthread_mutex_lock(&compilation->runtime->lock);
    list_append(&compilation->runtime->readers, &compilation->among_readers);
    pthread_mutex_unlock(&compilation->runtime->lock);
  }
}

void readers_remove(Compilation *compilation) {
  if (compilation->interface.feeds.count > 0) {
    pthread_mutex_lock(&compilation->runtime->lock);
    list_leave(&compilation->among_readers);
    pthread_mutex_unlock(&compilation->runtime->lock);
  }
}

// Returns whether the program takes the shapes. Otherwise it may set a refusal, if there is none.
static bool takes(const Compilation *reader, int64_t channel, Shapes shapes, Status *refusal) {
  bool matches = false;
  FOR_EACH (use, reader->interface.feeds) {
    if (!matches && use.direction == TO_DEVICE && use.channel == channel) {
      Shapes wanted = shape_tree_leaves(NULL, use.item);
      matches = shapes_equal(shapes, wanted);
      if (!matches && !reader->has_run && !*refusal) {
        *refusal = item_mismatch(TO_DEVICE, shapes, wanted);
      }
      memory_free(wanted.items);
    }
  }
  return matches;
}

// A program that has been run says nothing about the next, which may not have been compiled yet.
Status readers_check(const Station *station, int64_t channel, Shapes shapes) {
  Runtime *runtime = station->runtime;
  Status refusal = NULL;
  bool is_taken = false;
  pthread_mutex_lock(&runtime->lock);
  for (Link *link = runtime->readers.previous; !is_taken && link != &runtime->readers;
       link = link->previous) {
    const Compilation *reader = LINK_OWNER(link, Compilation, among_readers);
    is_taken = reader->kind == station->kind && takes(reader, channel, shapes, &refusal);
  }
  pthread_mutex_unlock(&runtime->lock);
  if (is_taken) {
    status_free(refusal);
  }
  return is_taken ? NULL : refusal;
}
