// Prints one part as the body of a C function. Internal to the code generator.
//
// A part is printed twice. The first time is a survey, which only notes how each phase touches each
// storage. From that come the storages' places and the barriers, and then the real text.
#pragma once

#include "compiler/plan/plan.h"

// A kernel with feeds has one team. After that team's word of the record, this tells it how a feed went.
enum { RECORD_FEED_OUTCOME = 2 };

typedef enum {
  PLACE_ARGUMENT, // In the memory that the caller names.
  PLACE_NOWHERE,  // Nothing reads it.
  PLACE_PRIVATE,  // Every thread has all of the team's share.
  PLACE_OWNED,    // Every thread has the elements that it alone, or it and its fellow lanes, touch.
  PLACE_SHARED,
  PLACE_SCRATCH, // Too large for the above, so in the part's own stretch of global memory.
  PLACE_HOISTED, // An argument of which each thread reads its elements once, in the prologue.
  PLACE_STAGED,  // An argument that is copied to shared memory before the loops.
} Place;

// When a team's thread t alone touches the elements [t * width, (t + 1) * width) of each stretch of
// threads * width, that width. When each element belongs to some neighbouring lanes of a warp, as the result
// of a reduction does, minus their number. Otherwise one of these.
enum { OWNER_UNSEEN = 0, OWNER_NONE = -1 };

typedef struct {
  Storage *storage;
  Place place;
  const char *name;
  int64_t stride;
  int64_t local_count;  // A team's share.
  int64_t offset;       // In shared or scratch memory.
  int64_t saved_offset; // In scratch memory, where it waits while the kernel has yielded.
  bool is_saved;
  bool read;
  bool written;
  int version; // Grows with every store, so that older loads are not reused.

  // From the survey.
  int owner_width;
  int writer_lanes;  // Of the last step that stored to it.
  int64_t slots;     // What a thread would hold if it were owned; negative if that depends on a loop.
  int fixed_loads;   // Elements that a thread reads at the same position in every turn of a loop.
  int varying_loads; // The other reads in loops.
} Placement;

typedef struct {
  const Placement *placement;
  int owner_width;
  bool written;
  const void *family;
  bool is_late; // After the step's own barrier.
} Touch;

typedef struct {
  VECTOR(Touch) touches;
  int lanes; // If there are several, each of them ends up with the same point's value.
  bool barrier_before;
  bool has_barrier;            // One of its own, for the whole team.
  Placement scratch;           // Stands for memory that the step uses to pool results.
  int64_t block_totals_offset; // In global scratch memory.
} StepNotes;

typedef struct Scope {
  struct Scope *outer;
  bool is_open;
} Scope;

typedef struct {
  Plan *plan;
  const Part *part;
  const Part *whole; // The part, or the one of which it is a ragged piece.
  Arena *arena;
  bool on_gpu;
  bool loads_early; // The prologue reads the program's inputs, while the kernels before still run.
  int part_width;   // The most neighbouring elements that a thread takes at once.
  VECTOR(Placement *) placements;
  Map placement_of;
  Map notes_of;
  Steps yield_points; // Parents first. Each one's number is its position plus 1.
  Steps feeds;        // Those among them. Each one's port is its position plus 1.
  int64_t ring_bytes; // Of the memory that working the rings takes; 0 if no feed has one.
  Placement matrix_scratch;
  int64_t shared_bytes; // For each team.
  int64_t scratch_bytes;

  // The rest starts afresh for each printing.
  bool is_survey;
  IndexContext indices;
  Substitution exact; // Drops assumptions.
  const Index *team;
  const Index *thread;
  Text prologue; // Definitions that hold for the whole function.
  Text body;
  Scope *scope;
  Map known;
  int depth;
  int name_count;
  int epoch; // Grows wherever control can arrive from further on.
  int loop_depth;
  int width;              // Of the accesses that the current phase would like.
  const char *store_test; // If not NULL, picks the one of several lanes that stores to memory.
  const Step *step;
} Emitter;

// Text and scopes (emitter.c). Strings live in the emitter's arena.
void emitter_start(Emitter *emitter, bool is_survey);
const char *spell(Emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
void line(Emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
void open_scope(Emitter *emitter, const char *format, ...) PRINTF_LIKE(2);
void close_scope(Emitter *emitter);
const char *new_name(Emitter *emitter);
void emit_barrier(Emitter *emitter);
StepNotes *notes_of(Emitter *emitter, const Step *step);

// A name for a value, which is shared with an equal expression in scope. That must name nothing mutable.
// A fixed one goes to the prologue.
const char *define(Emitter *emitter, const char *type, const char *expression, bool is_fixed);

// A new variable, which may be assigned to.
const char *declare(Emitter *emitter, const char *type, const char *expression);

// What was remembered under a key in a scope that is still open, or NULL.
const char *recall(Emitter *emitter, const void *key, size_t key_size);
void remember(Emitter *emitter, const void *key, size_t key_size, const char *name, bool is_fixed);

// Indices (emitter.c).
const char *index_type(const Emitter *emitter, int64_t highest);
const Index *exact_index(Emitter *emitter, const Index *index);
const char *index_text(Emitter *emitter, const Index *index);
const char *address_text(Emitter *emitter, const Index *index); // For a position in an array.
const Index *named_index(Emitter *emitter, const char *name, int64_t low, int64_t high);

// Loops (rounds.c).
typedef struct {
  const char *name;
  const Index *index;
} Counter;

// for (i = start; i < end; i += step), where i stays below `limit`. Closed by `close_scope`.
Counter open_loop(Emitter *emitter, const char *start, const char *end, int64_t step, int64_t limit,
                  int unroll);
Counter open_count(Emitter *emitter, int64_t count, int unroll);

// Deals `count` items to `width` workers in turn, of which the code is number `worker`.
// Use as: for (Rounds rounds = ...; next_round(emitter, &rounds);) { ... rounds.item ... }
typedef struct {
  int64_t count;
  const Index *worker; // NULL when there is one.
  int64_t width;
  int64_t most_unrolled; // More rounds than this become a loop.
  const Axes *axes;      // If set, one worker's loop is nested along these.
  const Index *item;
  int64_t done;
  int open_scopes;
} Rounds;

bool next_round(Emitter *emitter, Rounds *rounds);

// The team's items among its threads, each of which takes about `weight` instructions.
Rounds team_rounds(Emitter *emitter, const Phase *phase, int64_t count, int64_t weight);

// For `store_test`, where each of `count` points has `lanes` items. NULL for one lane.
const char *first_lane_test(Emitter *emitter, const Index *item, int lanes, int64_t count);

// The widest run of neighbours that still leaves one for each of `workers`.
int run_width(const Emitter *emitter, int64_t count, int64_t workers);

// Loads and stores (memory.c). Indices count from the start of the whole storage.
Placement *placement_of(Emitter *emitter, const Storage *storage);
const char *emit_load(Emitter *emitter, const Access *access, const Index *index);
void emit_stores(Emitter *emitter, const Access *access, int count, const Index **indices,
                 const char **values);
// For an atomic operation on an element. NULL if only this thread can reach it.
const char *emit_address(Emitter *emitter, const Access *access, const Index *index);
void note_touch(Emitter *emitter, Touch touch);
// The type that moves `width` aligned elements at once, as its array `at`.
const char *vector_type(Emitter *emitter, ElementType type, int width);

// Takes aligned bytes from the end of a stretch of memory, and returns their offset.
int64_t reserve(int64_t *used, int64_t bytes);

// An expression for each of a phase's inputs.
typedef const char **Tuple;

// A phase's terms at one point (points.c). A point is used only in the scope in which it was made.
typedef struct {
  Substitution substitution;
  Emitter *emitter;
  const Phase *phase;
  const char **values; // By term.
} Point;

// At the team's own point number `local`, and at `inner` unless that is NULL.
Point *point_at(Emitter *emitter, const Index *local, const Index *inner);
const char *point_value(Point *point, const Term *term);
Tuple point_values(Point *point, Terms terms);
const char *point_conditions(Point *point, Indices conditions); // "1" or "0" when that is known.
void point_store(Point *point, const Access *store, const char *value);

// Does a phase's stores, with a tuple of values at each of some neighbouring points.
void store_run(Point **points, Accesses stores, Tuple *tuples, int width);

// The same at one point, unless a condition of its phase fails.
void store_if_wanted(Point *point, Tuple values);

Tuple combine(Emitter *emitter, Tuple left, Tuple right);

// Tuples of variables with the types of the phase's inputs.
Tuple declare_tuple(Emitter *emitter, Tuple values);
Tuple declare_zeros(Emitter *emitter);
void assign_tuple(Emitter *emitter, Tuple variables, Tuple values);

Tuple choose_tuple(Emitter *emitter, const char *test, Tuple chosen, Tuple otherwise);

// Whether every thread of the team does all of the phase, because each keeps the result.
bool is_uniform(Emitter *emitter, const Phase *phase);

// Phases. Each prints `emitter->step`.
void emit_map(Emitter *emitter, const Phase *phase);
void emit_walk(Emitter *emitter, const Phase *phase); // A scan or a rank.
void emit_scatter(Emitter *emitter, const Phase *phase);
void emit_segments(Emitter *emitter, const Phase *phase);
void emit_merge(Emitter *emitter, const Phase *phase);
void emit_reduce(Emitter *emitter, const Phase *phase);
void emit_factorisation(Emitter *emitter, const Phase *phase);
void emit_solve(Emitter *emitter, const Phase *phase);

// Places (placement.c).
void find_storages(Emitter *emitter);
void choose_places(Emitter *emitter);
void declare_places(Emitter *emitter);

// Orders the phases so that they need few barriers, and marks where those go (barriers.c).
void plan_barriers(Emitter *emitter);

// Feeds (feeds.c). `plan_feeds` comes before anything else takes shared memory.
void plan_feeds(Emitter *emitter);
void emit_feed_start(Emitter *emitter);
void emit_feed_end(Emitter *emitter); // Wherever the kernel ends.
// For a feed that has a ring. Returns a variable that is 0, in all threads, if the team must stop there.
const char *emit_ring_attempt(Emitter *emitter, const Step *step);
void emit_feed_stop(Emitter *emitter, const Step *step);

// Prints the part's steps, with what it takes to yield and resume (control.c).
void emit_part_steps(Emitter *emitter);
