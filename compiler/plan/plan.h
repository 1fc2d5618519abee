// The plan: a program as steps that read and write storages. It stands between the graph and the thunks.
//
//   lower_module       decides what is stored, and makes a phase of each stored value   (lowering.h)
//   remove_copies      merges storages wherever a copy is not needed                    (copies.h)
//   place_loops        turns the loops for which it pays into parts                     (loops.h)
//   form_launches      groups the other phases into parts, and parts into launches      (grouping.h)
//   assign_buffers     gives an address to every storage that a kernel does not keep    (buffers.h)
//
// All of it lives in the plan's arena, on the thread that compiles.
#pragma once

#include "compiler/plan/index.h"
#include "thunks/executable.h"

typedef VECTOR(const Index *) Indices;

// Positions in the plan's order, both included.
typedef struct {
  int first;
  int last;
} Interval;

typedef VECTOR(Interval) Intervals;

// A flat array, which may be written many times.
typedef struct Storage {
  int id;
  ElementType type;
  int64_t count;
  Space space;
  int index;                   // Among the parameters, results or constants.
  int64_t offset;              // In its allocation.
  const Literal *literal;      // A constant's contents.
  struct Storage *merged_into; // After `remove_copies`, no step names a storage that has this.
  Intervals live;              // Where its contents are needed, in order.
  const struct Part *user;     // The only part that names it, if nothing else does.
} Storage;

typedef struct {
  Storage *storage;
  const Index *index; // In its phase's variables. NULL outside a phase.
  bool written;
  bool defines;       // Nothing that the storage held before this write is needed.
  const void *family; // Writes of one family, other than NULL, touch different elements.
  int64_t offset;     // The first element that a thunk sees.
} Access;

typedef VECTOR(Access *) Accesses;

typedef enum {
  TERM_CONSTANT,
  TERM_INDEX, // An index, converted to the term's type.
  TERM_LOAD,  // Anything at all when out of range, so that both sides of a choice can be computed.
  TERM_OP,
  TERM_CHOICE,   // The first operand if no condition is negative, and otherwise the second.
  TERM_VARIABLE, // An argument of a combiner.
} TermKind;

// One scalar, as a function of its phase's variables.
typedef struct Term {
  TermKind kind;
  ElementType type;
  int id; // Below its phase's `term_count`.
  const void *element;
  const Index *index;
  const Access *access;
  const Op *op;
  const struct Term *operands[3];
  Indices conditions;
} Term;

typedef VECTOR(const Term *) Terms;

// A box of variables. One whose size is 1 is the constant 0.
typedef struct {
  int rank;
  const int64_t *sizes;
  const Index **variables;
  int64_t count;
  const Index *flat;
} Axes;

// A function of two tuples of scalars: a reducer, a scatter's update or a comparator.
typedef struct {
  Terms left;
  Terms right;
  Terms results;
  bool commutative;
} Combiner;

// The points of a phase's `domain` are independent. What is done at each:
typedef enum {
  PHASE_MAP,    // Stores each input, where no condition is negative.
  PHASE_REDUCE, // Combines the inputs over `inner`, where no condition is negative, from `identities` on.
  PHASE_SCAN,   // Stores the running combination of the inputs along `inner`, where no condition is negative.
  PHASE_RANK,   // Along `inner`, stores the counter that its input picks, which is `previous`, and adds 1 to
                // it.
  PHASE_SCATTER, // For each point of `inner` in turn, combines the inputs into the elements at the stores.
  PHASE_SEGMENT, // A scatter whose first axis runs over chunks of sorted `key`s, and `inner` over them all.
  // Two more stores, if there are any, take the update and key that a chunk leaves over.
  PHASE_MERGE,    // Writes a chunk of the merge of two sorted runs. `inner` runs along the line.
  PHASE_CHOLESKY, // These work on one matrix, whose row and column are `inner`.
  PHASE_LU,
  PHASE_SOLVE, // Solves for one column, with a lower triangle. The inputs are the triangle and that column.
} PhaseKind;

// Why a copy stays although its storages could be merged.
typedef enum {
  PIN_NONE,
  PIN_BORDER,    // It moves state into or out of a loop that may become a kernel.
  PIN_PREDICATE, // It gives a loop or a branch a scalar of its own.
  PIN_STAGING,   // It lets scattered stores go to shared memory.
} Pin;

typedef struct {
  PhaseKind kind;
  Axes domain;
  Axes inner;
  Terms inputs;
  Accesses stores;
  Indices conditions;
  Combiner combiner;
  Terms identities; // What a reduction may start each of its lanes from.
  Terms previous;   // A reduction's initial values, applied once; the elements that a scatter replaces.
  const Term *key;
  int64_t run_length; // Of a merge's inputs, or of the whole lines of which a scan takes chunks.
  int64_t chunk;      // How many elements a merge writes, or segments read, at each point.
  int lanes;          // If more than 1, a warp shares each point of a scan or a rank.
  int key_bits;       // Of a rank's input.
  bool stores_last;   // A scan that keeps only its total. With lanes, its length is a power of two.
  bool is_atomic;     // A scatter whose points may collide, in any order.
  bool stays_apart;   // It wants more teams than it would have in one part with the phases around it.
  bool unit_diagonal;
  bool conjugate;  // The triangle of a solve.
  bool by_columns; // A reduction that reads more neatly along its outputs than along what it reduces.
  bool any_lane;   // The condition of a loop whose lanes stop changing once their own is false.
  Pin pin;

  int term_count;
  int weight;            // A rough count of the instructions for one input.
  bool uses_coordinates; // Otherwise it needs only the flat position in its domain.
  // Team t has the points p for which p / stride % batch is t. With 0, each team has all of them.
  // With -1, on an `any_lane` phase, team t looks at lane t alone.
  int64_t batch_stride;
} Phase;

typedef enum {
  STEP_PHASE,
  STEP_LIBRARY, // Accesses: the call's arguments.
  STEP_INFEED,
  STEP_OUTFEED,
  STEP_EXCHANGE,
  STEP_WHILE,  // Accesses: the predicate. Branches: the body, which sets the predicate again.
  STEP_CASE,   // Accesses: the branch index.
  STEP_NEST,   // Branches: a while between the steps that set it up and hand on its results.
  STEP_LAUNCH, // One kernel, of `parts` that are independent.
} StepKind;

typedef struct Step Step;
typedef VECTOR(Step *) Steps;

struct Step {
  StepKind kind;
  const Op *op; // What it was made for, or NULL.
  Accesses accesses;
  VECTOR(Steps) branches;
  Phase *phase;
  LibraryCall call;
  Accesses carried;   // A while's state, or a case's results.
  int64_t trip_count; // Of a while; -1 when it is not known.
  double turn_time;   // Nanoseconds for one turn of a while in a kernel, without the loops in it that yield.
  bool is_small;      // A nest that was lowered with a kernel in mind.
  bool yields;        // A feed, or a while at its head, at which a kernel may save its state and end.
  bool has_ring;      // A feed that its kernel does by itself when it can.
  const char *note;   // How a loop runs, and why.
  Interval extent;    // In the order of the last liveness analysis.
  VECTOR(struct Part *) parts;
  Thunk *thunk;
};

typedef enum { TEAM_THREAD, TEAM_WARP, TEAM_BLOCK, TEAM_CLUSTER, TEAM_GRID, TEAM_KIND_COUNT } TeamKind;

// Steps that each of `batch` independent teams runs on its share of the data.
typedef struct Part {
  Steps steps;
  TeamKind team;
  int64_t batch;
  int threads; // In a team.
  int block_threads;
  // If not 0, the teams are threads that form matrices of this many rows and columns, and a block takes a
  // tile of one. Then accesses along either side of the tile use whole lines of memory.
  int64_t tiled_rows;
  int64_t tiled_columns;
  // If not 0, the teams are threads with one point each, and are run this many at a time but for the last
  // few.
  int ragged_width;
  int64_t first_team; // Those before it are not run.
  bool has_loop;
  Map strides; // For each storage that it writes, a pointer to what `batch_stride` is for a phase.
} Part;

// What is settled about loops before a plan is made.
typedef struct {
  bool allow_kernels;
  unsigned avoided_teams; // A bit for each TeamKind. With any, every loop that can be a kernel is one.
  Map large_loops;        // By op: why a loop that generated code could do is known to be no kernel.
} LoopRules;

typedef struct {
  Arena *arena;
  Module *module;
  const Target *target;
  LoopRules *loop_rules;
  IndexContext indices;
  VECTOR(Storage *) storages;
  VECTOR(Storage *) parameters;
  VECTOR(Storage *) results;
  Steps steps;
} Plan;

enum { WARP_THREADS = 32, MOST_BLOCK_THREADS = 1024, TILE_THREADS = 256 };

// The most that one load or store moves.
enum { VECTOR_BYTES = 16, MOST_WIDTH = 8 };

// The plan borrows all three.
Plan *plan_create(Module *module, const Target *target, LoopRules *loop_rules);
void plan_destroy(Plan *plan);

bool plan_is_for_gpu(const Plan *plan);
int64_t plan_busy_threads(const Plan *plan); // So many fill a GPU.
Storage *plan_add_storage(Plan *plan, ElementType type, int64_t count);
int64_t storage_bytes(const Storage *storage);
Axes axes_make(Plan *plan, int rank, const int64_t *sizes);

// The last variable that is no constant, or NULL.
const Index *axes_innermost(const Axes *axes);

// Binds the variables to the coordinates of a flat position.
void axes_bind(Substitution *substitution, const Axes *axes, const Index *flat);

// Appends the steps, those in their branches and those in their parts, parents first.
void collect_steps(Arena *arena, Steps steps, Steps *out_all);

// In a part, a feed is a point at which the kernel may end, to go on once the host has seen to the feed.
bool step_is_feed(const Step *step);

// The storage that a step copies whole and unchanged, or NULL.
Storage *step_copied_storage(const Step *step);

// Whether an access is to the element at its phase's own position.
bool access_is_in_step(const Phase *phase, const Access *access);

// A rough count of the instructions that a phase takes.
double phase_work(const Phase *phase);

int tile_height(int64_t tiled_rows);
// At most so much of its storage is touched by one of a phase's accesses.
int64_t touched_bytes(const Step *step, const Access *access);

int64_t part_blocks(const Part *part);
int64_t part_stride(const Part *part, const Storage *storage);
const char *team_name(TeamKind team);
