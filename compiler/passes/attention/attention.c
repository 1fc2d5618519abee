#include "compiler/passes/attention/attention.h"

#include "compiler/passes/attention/site.h"
#include "compiler/passes/rules.h"
#include "device/library_call.h"

enum {
  LEAST_POSITIONS = 16, // Fewer are as good as a product with vectors.
  MOST_HEADS = 65535,   // And batch items, since each is a dimension of a GPU's grid.
};

static bool is_usable_width(const Site *site, Integers width, const LayerLimits *limits) {
  int64_t size = space_extent(&site->space, width);
  return size % ATTENTION_ALIGNMENT == 0 && size <= limits->widest_head;
}

// The calls stand where the first sink does. Values are numbered in the program's order.
static bool has_factors_in_time(const Site *site) {
  return site->sinks.count && site->values.value &&
         site->values.value->id < site->sinks.items[0]->result.value->id;
}

static bool suits_library(const Site *site, const LayerLimits *limits) {
  if (site->is_spoiled || !has_factors_in_time(site)) {
    return false;
  }
  const Space *space = &site->space;
  int64_t scores = space_extent(space, site_score_axes(site));
  int64_t rows = scores / space_extent(space, site->key);
  return scores >= limits->least_scores && rows <= INT32_MAX / limits->widest_head &&
         count_of(site->keys.value) <= INT32_MAX && count_of(site->values.value) <= INT32_MAX &&
         space_extent(space, site->query) >= LEAST_POSITIONS &&
         space_extent(space, site->key) >= LEAST_POSITIONS &&
         space_extent(space, site->batch) <= MOST_HEADS &&
         space_extent(space, JOIN(space->arena, site->head, site->group)) <= MOST_HEADS &&
         is_usable_width(site, site->key_width, limits) && is_usable_width(site, site->value_width, limits);
}

// A sink becomes a reshape of what stands for it, so its uses stay as they are.
static void replace_sinks(Module *module, Region *region, const Map *sinks) {
  Region old = *region;
  Builder builder = {module, region};
  region->ops = (__typeof__(region->ops)){0};
  FOR_EACH (op, old.ops) {
    FOR_EACH (inner, op->regions) {
      replace_sinks(module, inner, sinks);
    }
    const Sink *sink = map_get_by_pointer(sinks, op);
    if (sink) {
      builder.location = op->location;
      Value *replacement = build_sink(&builder, sink);
      *op = (Op){OP_RESHAPE, .results = op->results, .location = op->location};
      VECTOR_PUSH(module->arena, op->operands, replacement);
    }
    VECTOR_PUSH(module->arena, region->ops, op);
  }
}

bool fuse_attention(Module *module, const Target *target) {
  Arena *arena = arena_create();
  Map sinks = {arena};
  Sites sites = find_sites(arena, module);
  FOR_EACH (site, sites) {
    if (suits_library(site, &target->layers)) {
      FOR_EACH (sink, site->sinks) {
        map_put_by_pointer(&sinks, sink->result.value->op, sink);
      }
    }
  }
  bool has_any = sinks.count > 0;
  if (has_any) {
    replace_sinks(module, module->main, &sinks);
    drop_dead_code(module);
  }
  arena_destroy(arena);
  return has_any;
}
