// Loads and stores, wherever a storage has been placed.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "compiler/codegen/early_start.h"
#include "interpreter/scalar_source.h"

Placement *placement_of(Emitter *emitter, const Storage *storage) {
  return map_get_by_pointer(&emitter->placement_of, storage);
}

int64_t reserve(int64_t *used, int64_t bytes) {
  int64_t offset = *used;
  *used += round_up(bytes, VECTOR_BYTES);
  return offset;
}

void note_touch(Emitter *emitter, Touch touch) {
  if (!emitter->is_survey) {
    return;
  }
  StepNotes *notes = notes_of(emitter, emitter->step);
  touch.is_late = notes->has_barrier;
  FOR_EACH (known, notes->touches) {
    if (known.placement == touch.placement && known.owner_width == touch.owner_width &&
        known.written == touch.written && known.is_late == touch.is_late) {
      return;
    }
  }
  VECTOR_PUSH(emitter->arena, notes->touches, touch);
}

// The position within the team's own share.
static const Index *local_index(Emitter *emitter, const Placement *placement, const Index *index) {
  IndexContext *context = &emitter->indices;
  int64_t stride = placement->stride;
  if (stride && emitter->part->batch > 1) {
    const Index *above = placement->local_count == stride
                             ? index_constant(context, 0)
                             : index_divide(context, index, stride * emitter->part->batch);
    index = index_add_scaled(context, index_remainder(context, index, stride), above, stride);
  }
  return exact_index(emitter, index);
}

static int owner_lanes(const Emitter *emitter, const Index *local, int64_t *out_slot) {
  const Atom *atom = local->addends[0].atom;
  const Index *thread = atom->operand;
  if (local->addends[0].factor != 1 || WARP_THREADS % atom->divisor || thread->count != 1 ||
      thread->addends[0].atom->self != thread || thread->addends[0].atom->kind != ATOM_VARIABLE ||
      !(thread->traits & TRAIT_THREAD)) {
    return OWNER_NONE;
  }
  int64_t stretch = emitter->part->threads / atom->divisor;
  *out_slot = local->constant / stretch;
  return local->constant >= 0 && local->constant % stretch == 0 ? (int)-atom->divisor : OWNER_NONE;
}

// See OWNER_NONE. The slot is the element's place among its owner's, or -1 if that varies.
static int owner_width(const Emitter *emitter, const Index *local, int64_t *out_slot) {
  if (local->count == 1 && local->addends[0].atom->kind == ATOM_QUOTIENT) {
    return owner_lanes(emitter, local, out_slot);
  }
  int64_t width = 0;
  int64_t others = 0;
  for (int position = 0; position < local->count; position++) {
    Addend addend = local->addends[position];
    if (addend.atom->kind == ATOM_VARIABLE && addend.atom->traits & TRAIT_THREAD) {
      width += addend.factor;
    } else {
      others = common_divisor(others, addend.factor);
    }
  }
  int64_t stretch = width * emitter->part->threads;
  if (width <= 0 || width > VECTOR_BYTES || others % stretch || local->constant < 0 ||
      local->constant % stretch >= width) {
    return OWNER_NONE;
  }
  *out_slot = others ? -1 : local->constant / stretch * width + local->constant % stretch;
  return (int)width;
}

static void survey_access(Emitter *emitter, const Access *access, const Index *index) {
  Placement *placement = placement_of(emitter, access->storage);
  if (!placement->written) {
    bool varies = exact_index(emitter, index)->traits & TRAIT_VARYING;
    bool may_hoist = emitter->loop_depth || (emitter->loads_early && is_program_input(access->storage));
    placement->fixed_loads += may_hoist && !varies;
    placement->varying_loads += may_hoist && varies;
    return;
  }
  if (placement->place == PLACE_PRIVATE || placement->place == PLACE_NOWHERE) {
    return;
  }
  int64_t slot = -1;
  int width = owner_width(emitter, local_index(emitter, placement, index), &slot);
  bool agrees = placement->owner_width == OWNER_UNSEEN || placement->owner_width == width;
  placement->owner_width = agrees ? width : OWNER_NONE;
  placement->slots = slot < 0 || placement->slots < 0 ? -1 : larger(placement->slots, slot + 1);
  note_touch(emitter, (Touch){placement, width, access->written, access->family});
}

// A position in the array that the generated code names, which has `count` elements.
typedef struct {
  const Index *index;
  int64_t count;
} Spot;

static Spot locate(Emitter *emitter, const Placement *placement, const Index *index) {
  int64_t slot = 0;
  int64_t batch = emitter->part->batch;
  switch (placement->place) {
  case PLACE_OWNED:
    owner_width(emitter, local_index(emitter, placement, index), &slot);
    return (Spot){index_constant(&emitter->indices, slot), placement->slots};
  case PLACE_PRIVATE:
  case PLACE_SHARED:
    return (Spot){local_index(emitter, placement, index), placement->local_count};
  case PLACE_SCRATCH:
    index = local_index(emitter, placement, index);
    return (Spot){index_add_scaled(&emitter->indices, index, emitter->team, placement->local_count),
                  placement->local_count * batch};
  default:
    return (Spot){exact_index(emitter, index), placement->storage->count};
  }
}

// The most elements around the spot that one aligned access can move.
static int vector_width(const Emitter *emitter, const Placement *placement, Spot spot) {
  if (placement->place == PLACE_PRIVATE || placement->place == PLACE_OWNED) {
    return 1;
  }
  int64_t width = smaller(emitter->width, VECTOR_BYTES / type_bytes(placement->storage->type));
  for (int position = 0; position < spot.index->count; position++) {
    width = common_divisor(width, spot.index->addends[position].factor);
  }
  // A run that could reach outside the array must lie wholly in or wholly out.
  int64_t last_run = spot.index->high - (spot.index->constant % width + width) % width;
  bool is_inside = spot.index->low >= 0 && last_run + width <= spot.count;
  return (int)(is_inside ? width : common_divisor(width, spot.count));
}

const char *vector_type(Emitter *emitter, ElementType type, int width) {
  const char *element = scalar_storage_type(type);
  const char *name = spell(emitter, "%s_x%d", element, width);
  if (!recall(emitter, name, strlen(name))) {
    text_append(&emitter->prologue, "  typedef struct TR_ALIGNED(%d) { %s at[%d]; } %s;\n",
                width * type_bytes(type), element, width, name);
    remember(emitter, name, strlen(name), name, true);
  }
  return name;
}

// Reads `width` elements, or zeros where a computation that will be thrown away reaches outside the array.
static const char *read_spot(Emitter *emitter, const Placement *placement, Spot spot, int width) {
  int64_t key[] = {(intptr_t)placement, (intptr_t)spot.index, width, placement->version,
                   placement->written ? emitter->epoch : 0};
  const char *name = recall(emitter, key, sizeof key);
  if (name) {
    return name;
  }
  ElementType element = placement->storage->type;
  const char *type = width > 1 ? vector_type(emitter, element, width) : scalar_storage_type(element);
  const char *position = address_text(emitter, spot.index);
  const char *source = width > 1 ? spell(emitter, "*(const %s *)(%s + %s)", type, placement->name, position)
                                 : spell(emitter, "%s[%s]", placement->name, position);
  bool hoist = placement->place == PLACE_HOISTED && !(spot.index->traits & TRAIT_VARYING);
  name = new_name(emitter);
  const char *statement = spell(emitter, "const %s %s = %s;", type, name, source);
  if (spot.index->low < 0 || spot.index->high >= spot.count ||
      (hoist && spot.index->traits & TRAIT_NARROWED)) {
    statement = spell(emitter, "%s %s = {0}; if (%s >= 0 && %s < %" PRId64 ") { %s = %s; }", type, name,
                      position, position, spot.count, name, source);
  }
  if (hoist) {
    text_append(&emitter->prologue, "  %s\n", statement);
  } else {
    line(emitter, "%s", statement);
  }
  remember(emitter, key, sizeof key, name, hoist);
  return name;
}

const char *emit_load(Emitter *emitter, const Access *access, const Index *index) {
  const Storage *storage = access->storage;
  if (storage->literal && !index->count && index->constant >= 0 && index->constant < storage->count) {
    return scalar_constant(emitter->arena, storage->type, literal_element(storage->literal, index->constant));
  }
  const Placement *placement = placement_of(emitter, storage);
  if (emitter->is_survey) {
    survey_access(emitter, access, index);
  }
  Spot spot = locate(emitter, placement, index);
  int width = vector_width(emitter, placement, spot);
  int64_t lane = (spot.index->constant % width + width) % width;
  spot.index = index_affine(&emitter->indices, spot.index, 1, -lane);
  const char *stored = read_spot(emitter, placement, spot, width);
  return scalar_from_storage(emitter->arena, storage->type,
                             width > 1 ? spell(emitter, "%s.at[%" PRId64 "]", stored, lane) : stored);
}

const char *emit_address(Emitter *emitter, const Access *access, const Index *index) {
  Placement *placement = placement_of(emitter, access->storage);
  if (placement->place == PLACE_PRIVATE || placement->place == PLACE_OWNED) {
    return NULL;
  }
  if (emitter->is_survey) {
    survey_access(emitter, access, index);
  }
  placement->version++;
  return spell(emitter, "(%s + %s)", placement->name,
               address_text(emitter, locate(emitter, placement, index).index));
}

// How many of the spots, from the first, one access can write.
static int run_length(Emitter *emitter, const Placement *placement, const Spot *spots, int count) {
  int width = vector_width(emitter, placement, spots[0]);
  bool is_run = width <= count && spots[0].index->constant % width == 0;
  for (int lane = 1; lane < width && is_run; lane++) {
    is_run = spots[lane].index == index_affine(&emitter->indices, spots[0].index, 1, lane);
  }
  return is_run ? width : 1;
}

static void write_run(Emitter *emitter, const Placement *placement, Spot spot, int width,
                      const char **values) {
  ElementType type = placement->storage->type;
  const char *position = address_text(emitter, spot.index);
  const char *stored = scalar_to_storage(emitter->arena, type, values[0]);
  if (width == 1) {
    line(emitter, "%s[%s] = %s;", placement->name, position, stored);
    return;
  }
  for (int lane = 1; lane < width; lane++) {
    stored = spell(emitter, "%s, %s", stored, scalar_to_storage(emitter->arena, type, values[lane]));
  }
  const char *vector = vector_type(emitter, type, width);
  const char *name = declare(emitter, vector, spell(emitter, "{{%s}}", stored));
  line(emitter, "*(%s *)(%s + %s) = %s;", vector, placement->name, position, name);
}

void emit_stores(Emitter *emitter, const Access *access, int count, const Index **indices,
                 const char **values) {
  Placement *placement = placement_of(emitter, access->storage);
  if (placement->place == PLACE_NOWHERE) {
    return;
  }
  // What all teams, or all threads, compute is stored by the first.
  const Phase *phase = emitter->step->phase;
  bool first_team = emitter->part->batch > 1 && !phase->batch_stride && placement->place == PLACE_ARGUMENT;
  bool first_thread = is_uniform(emitter, phase) && placement->place != PLACE_PRIVATE;
  const char *test = placement->place == PLACE_OWNED ? NULL : emitter->store_test;
  test = first_thread ? "thread == 0" : test;
  if (first_team) {
    test = test ? spell(emitter, "team == 0 && %s", test) : "team == 0";
  }
  if (test) {
    open_scope(emitter, "if (%s)", test);
  }
  Spot spots[count];
  for (int position = 0; position < count; position++) {
    if (emitter->is_survey) {
      survey_access(emitter, access, indices[position]);
      placement->writer_lanes = notes_of(emitter, emitter->step)->lanes;
    }
    spots[position] = locate(emitter, placement, indices[position]);
  }
  for (int position = 0, width = 1; position < count; position += width) {
    width = run_length(emitter, placement, spots + position, count - position);
    write_run(emitter, placement, spots[position], width, values + position);
  }
  placement->version++;
  if (test) {
    close_scope(emitter);
  }
}
