// Random shardings for a random program, in Shardy's text and in HLO's, and the arrays that devices then
// hold.
#pragma once

#include "api/troupe.h"
#include "tests/random/generator.h"

enum { MOST_PARTITIONS = 8 };

// The program's text will then have annotations, which one partition ignores.
void choose_mesh(RandomProgram *program, uint64_t seed);

// For the writer of that text. The second writes one attribute for the values, or for some none. It depends
// only on the seed, `salt` and their shapes, so that shrinking leaves it as it is.
void write_mesh(Text *text, const RandomProgram *program);
void write_random_sharding(Text *text, const RandomProgram *program, Values values, bool is_of_op,
                           uint64_t salt);

Shape private_shape(troupe_shape shape);

// A partition's shard of an array. Its padding has bytes that no result may depend on.
troupe_array cut_shard(Arena *arena, const troupe_signature *signature, int parameter, int partition,
                       troupe_array whole);

// Copies a partition's shard of a result into the whole.
void paste_shard(const troupe_signature *signature, int result, int partition, const void *shard, Shape shape,
                 void *whole);
