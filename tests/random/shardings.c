#include "tests/random/shardings.h"

#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "tests/random/random.h"

enum { AXIS_COUNT = 3, PADDING_BYTE = 1 };

static const int64_t MESHES[][AXIS_COUNT] = {{2, 1, 1}, {3, 1, 1}, {4, 1, 1}, {2, 2, 1},
                                             {2, 2, 1}, {2, 3, 1}, {2, 4, 1}, {2, 2, 2}};

static const int64_t *mesh_of(const RandomProgram *program) {
  return MESHES[random_between(&(Random){program->sharding_seed}, 0, COUNT_OF(MESHES) - 1)];
}

void choose_mesh(RandomProgram *program, uint64_t seed) {
  program->sharding_seed = seed;
  program->partition_count = (int)shape_element_count((Shape){TYPE_S32, AXIS_COUNT, mesh_of(program)});
}

void write_mesh(Text *text, const RandomProgram *program) {
  const int64_t *sizes = mesh_of(program);
  text_append(text, "sdy.mesh @mesh = <[\"0\"=%" PRId64 ", \"1\"=%" PRId64 ", \"2\"=%" PRId64 "]>\n",
              sizes[0], sizes[1], sizes[2]);
}

// What each of the mesh's axes does, in some order: it cuts a dimension, or else makes copies or terms.
typedef struct {
  int rank;
  int order[AXIS_COUNT];
  int uses[AXIS_COUNT];
} Uses;

static int copies_of(const Uses *uses) {
  return uses->rank;
}

static int terms_of(const Uses *uses) {
  return uses->rank + 1;
}

static Uses draw_uses(Random *random, Shape shape, bool may_have_terms) {
  Uses uses = {shape.rank};
  for (int axis = 0; axis < AXIS_COUNT; axis++) {
    int position = (int)random_between(random, 0, axis);
    uses.order[axis] = uses.order[position];
    uses.order[position] = axis;
    bool cuts = shape.rank > 0 && random_chance(random, 75);
    uses.uses[axis] = cuts ? (int)random_between(random, 0, shape.rank - 1) : copies_of(&uses);
    if (may_have_terms && type_is_integer(shape.type) && random_chance(random, 10)) {
      uses.uses[axis] = terms_of(&uses);
    }
  }
  return uses;
}

static void write_axes(Text *text, const Uses *uses, int use, bool is_open) {
  const char *comma = "";
  text_append(text, "{");
  for (int position = 0; position < AXIS_COUNT; position++) {
    if (uses->uses[uses->order[position]] == use) {
      text_append(text, "%s\"%d\"", comma, uses->order[position]);
      comma = ", ";
    }
  }
  text_append(text, "%s%s}", is_open ? comma : "", is_open ? "?" : "");
}

static void write_shardy(Text *text, Random *random, const Uses *uses) {
  text_append(text, "<@mesh, [");
  for (int dimension = 0; dimension < uses->rank; dimension++) {
    text_append(text, dimension ? ", " : "");
    write_axes(text, uses, dimension, random_chance(random, 25));
  }
  text_append(text, "], unreduced=");
  write_axes(text, uses, terms_of(uses), false);
  text_append(text, ">");
}

static void write_hlo(Text *text, const int64_t *mesh, const Uses *uses) {
  Text axes = {0};
  text_append(text, "{devices=[");
  for (int use = 0; use <= terms_of(uses); use++) {
    int64_t count = 1;
    for (int position = 0; position < AXIS_COUNT; position++) {
      if (uses->uses[uses->order[position]] == use) {
        count *= mesh[uses->order[position]];
        text_append(&axes, "%s%d", axes.length ? "," : "", uses->order[position]);
      }
    }
    text_append(text, "%s%" PRId64, use ? "," : "", count);
  }
  text_append(text, "]<=[%" PRId64 ",%" PRId64 ",%" PRId64 "]T(%s) last_tile_dims={replicated, unreduced}}",
              mesh[0], mesh[1], mesh[2], text_string(&axes));
  text_free(&axes);
}

void write_random_sharding(Text *text, const RandomProgram *program, Values values, bool is_of_op,
                           uint64_t salt) {
  if (program->partition_count == 1 || values.count == 0) {
    return;
  }
  Shape first = values.items[0]->shape;
  Random random = {hash_bytes(&salt, sizeof salt, program->sharding_seed)};
  random.seed += first.rank ? hash_bytes(first.sizes, sizeof(int64_t) * (size_t)first.rank, first.type) : 0;
  if (!random_chance(&random, is_of_op ? 20 : 70)) {
    return;
  }
  bool is_shardy = random_chance(&random, 50);
  text_append(text, text->bytes[text->length - 1] == '{' ? "" : ", ");
  text_append(text, is_shardy ? "sdy.sharding = #sdy.sharding%s" : "mhlo.sharding = \"%s",
              !is_of_op   ? ""
              : is_shardy ? "_per_value<["
                          : "{");
  FOR_EACH (value, values) {
    Uses uses = draw_uses(&random, value->shape, is_of_op);
    text_append(text, value_position ? ", " : "");
    if (is_shardy) {
      write_shardy(text, &random, &uses);
    } else {
      write_hlo(text, mesh_of(program), &uses);
    }
  }
  text_append(text, "%s%s", !is_of_op ? "" : is_shardy ? "]>" : "}", is_shardy ? "" : "\"");
}

// ---- Arrays

// Where an element of a partition's shard is in the whole array, or -1 for padding.
static int64_t whole_position(troupe_sharding sharding, int partitions, int partition, troupe_shape shard,
                              const int64_t *sizes, int64_t position) {
  if (!sharding.order) {
    return position;
  }
  int64_t tile_count = shape_element_count((Shape){TYPE_S32, shard.rank, sharding.tiles});
  int64_t tile = integers_find((Integers){sharding.order, partitions}, partition) / (partitions / tile_count);
  int64_t found = 0;
  int64_t stride = 1;
  for (int dimension = shard.rank - 1; dimension >= 0; dimension--) {
    int64_t index =
        tile % sharding.tiles[dimension] * shard.sizes[dimension] + position % shard.sizes[dimension];
    if (index >= sizes[dimension]) {
      return -1;
    }
    found += index * stride;
    stride *= sizes[dimension];
    tile /= sharding.tiles[dimension];
    position /= shard.sizes[dimension];
  }
  return found;
}

Shape private_shape(troupe_shape shape) {
  return (Shape){(ElementType)shape.type, shape.rank, shape.sizes};
}

troupe_array cut_shard(Arena *arena, const troupe_signature *signature, int parameter, int partition,
                       troupe_array whole) {
  troupe_shape shard = signature->parameters.shapes[parameter];
  size_t size = type_bytes((ElementType)shard.type);
  char *bytes = arena_allocate(arena, shape_bytes(private_shape(shard)));
  memset(bytes, PADDING_BYTE, shape_bytes(private_shape(shard)));
  for (int64_t position = 0; position < shape_element_count(private_shape(shard)); position++) {
    int64_t source = whole_position(signature->parameter_shardings[parameter], signature->partition_count,
                                    partition, shard, whole.shape.sizes, position);
    if (source >= 0) {
      memcpy(bytes + position * size, (const char *)whole.data + source * size, size);
    }
  }
  return (troupe_array){shard, bytes};
}

void paste_shard(const troupe_signature *signature, int result, int partition, const void *shard, Shape shape,
                 void *whole) {
  troupe_shape own = signature->results.shapes[result];
  size_t size = type_bytes(shape.type);
  for (int64_t position = 0; position < shape_element_count(private_shape(own)); position++) {
    int64_t target = whole_position(signature->result_shardings[result], signature->partition_count,
                                    partition, own, shape.sizes, position);
    if (target >= 0) {
      memcpy((char *)whole + target * size, (const char *)shard + position * size, size);
    }
  }
}
