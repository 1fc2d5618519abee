#include "thunks/saved/layouts.h"

#include "hlo/limits.h"
#include "thunks/build.h"

#define DEVICE_COUNT RANGE(1, MAX_GRID_SIZE)
#define POSITIVE RANGE(1, INT64_MAX)

// ---- Shapes

#define RECORD_TYPE Integers
static const Layout integers_layout = RECORD(LIST_FIELD(1, items, count, &any_integer));
#undef RECORD_TYPE

// clang-format off
#define RECORD_TYPE Shape
static const Layout shape_layout = RECORD(
    FIELD(1, type, RANGE(0, TYPE_COUNT - 1)),
    LIST_FIELD(2, sizes, rank, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE ShapeTree
const Layout shape_tree_layout = RECORD(
    FIELD(1, is_tuple, &any_bool),
    FIELD(2, leaf, &shape_layout),
    LIST_FIELD(3, children, child_count, &shape_tree_layout));
#undef RECORD_TYPE

// ---- What the module says of its callers

#define RECORD_TYPE Donation
static const Layout donation_layout = RECORD(
    FIELD(1, parameter, &any_count),
    FIELD(2, result, &any_integer));
#undef RECORD_TYPE

#define RECORD_TYPE DynamicSize
static const Layout dynamic_size_layout = RECORD(
    FIELD(1, result, &any_count),
    FIELD(2, dimension, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE Sharding
static const Layout sharding_layout = RECORD(
    FIELD(1, tiles, &integers_layout),
    FIELD(2, terms, &any_count),
    FIELD(3, order, &integers_layout));
#undef RECORD_TYPE

#define RECORD_TYPE Module
static const Layout module_layout = RECORD(
    FIELD(1, name, &optional_string),
    FIELD(2, file_name, &optional_string),
    VECTOR_FIELD(3, donations, &donation_layout),
    VECTOR_FIELD(4, dynamic_sizes, &dynamic_size_layout),
    FIELD(5, parameter_tree, POINTER_TO(&shape_tree_layout)),
    FIELD(6, result_tree, POINTER_TO(&shape_tree_layout)),
    FIELD(7, replica_count, DEVICE_COUNT),
    FIELD(8, partition_count, DEVICE_COUNT),
    FIELD(9, takes_device_number, &any_bool),
    VECTOR_FIELD(10, parameter_shardings, &sharding_layout),
    VECTOR_FIELD(11, result_shardings, &sharding_layout),
    UNSAVED(arena),
    UNSAVED(main),
    UNSAVED(value_count),
    UNSAVED(sharding_notes));
#undef RECORD_TYPE

// ---- Thunks

#define RECORD_TYPE Slice
static const Layout slice_layout = RECORD(
    FIELD(1, space, RANGE(0, SPACE_ITEM)),
    FIELD(2, index, &any_integer),
    FIELD(3, offset, &any_count),
    FIELD(4, size, &any_count),
    FIELD(5, written, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE Exchange
static const Layout exchange_layout = RECORD(
    FIELD(1, number, &any_integer),
    FIELD(2, width, DEVICE_COUNT),
    FIELD(3, sources, &integers_layout),
    FIELD(4, first_sources, &integers_layout),
    FIELD(5, pieces, &integers_layout),
    FIELD(6, sums, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE KernelThunk
static const Layout kernel_thunk_layout = RECORD(
    FIELD(1, index, &any_count),
    FIELD(2, resumable, &any_bool),
    FIELD(3, ports_offset, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE LibraryThunk
static const Layout library_thunk_layout = RECORD(
    FIELD(1, call, &library_call_layout),
    FIELD(2, workspace, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE FeedThunk
static const Layout feed_thunk_layout = RECORD(
    FIELD(1, channel, &any_integer),
    FIELD(2, item, POINTER_TO(&shape_tree_layout)),
    FIELD(3, has_ring, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE RowSumThunk
static const Layout row_sum_layout = RECORD(
    FIELD(1, kernel, &any_count),
    FIELD(2, type, RANGE(0, TYPE_COUNT - 1)));
#undef RECORD_TYPE

#define RECORD_TYPE Thunk
static const Layout thunk_layout = RECORD(
    FIELD(1, kind, RANGE(0, THUNK_INTERPRET)),
    FIELD(2, label, &optional_string),
    VECTOR_FIELD(3, slices, &slice_layout),
    VECTOR_FIELD(4, children, POINTER_TO(&thunk_layout)),
    CASE_FIELD(5, kernel, &kernel_thunk_layout, CASE(THUNK_KERNEL)),
    CASE_FIELD(6, library, &library_thunk_layout, CASE(THUNK_LIBRARY)),
    CASE_FIELD(7, feed, &feed_thunk_layout, CASE(THUNK_INFEED) | CASE(THUNK_OUTFEED)),
    CASE_FIELD(8, exchange, POINTER_TO(&exchange_layout), CASE(THUNK_EXCHANGE)),
    CASE_FIELD(9, turns, &any_count, CASE(THUNK_WHILE)),
    CASE_FIELD(10, fill, &any_integer, CASE(THUNK_MEMSET)),
    FIELD(11, sum, &row_sum_layout));
#undef RECORD_TYPE

// ---- The executable

#define RECORD_TYPE LayerLimits
static const Layout layer_limits_layout = RECORD(
    FIELD(1, widest_head, &any_count),
    FIELD(2, least_scores, &any_count),
    FIELD(3, least_patch_elements, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE Target
const Layout target_layout = RECORD(
    FIELD(1, kind, RANGE(0, TARGET_GPU)),
    ARRAY_FIELD(2, architecture, RANGE(0, '~')),
    FIELD(3, processors, POSITIVE),
    FIELD(4, shared_bytes, &any_count),
    FIELD(5, largest_cluster, POSITIVE),
    FIELD(6, time_slice, &any_count),
    FIELD(7, features, &any_integer),
    FIELD(8, layers, &layer_limits_layout),
    UNSAVED(dialect));
#undef RECORD_TYPE

#define RECORD_TYPE Kernel
static const Layout kernel_layout = RECORD(
    FIELD(1, name, &any_string),
    FIELD(2, blocks, POSITIVE),
    FIELD(3, threads, POSITIVE),
    FIELD(4, shared_bytes, &any_count),
    FIELD(5, cluster_blocks, POSITIVE),
    FIELD(6, cooperative, &any_bool),
    FIELD(7, work, RANGE(0, INT64_MAX)),
    FIELD(8, starts_early, &any_bool),
    UNSAVED(source));
#undef RECORD_TYPE

#define RECORD_TYPE ExecutableResult
static const Layout result_layout = RECORD(
    FIELD(1, shape, &shape_layout),
    FIELD(2, donor, RANGE(-1, INT32_MAX)));
#undef RECORD_TYPE

#define RECORD_TYPE ExecutableConstant
static const Layout constant_layout = RECORD(BYTES_FIELD(1, bytes, size));
#undef RECORD_TYPE

#define RECORD_TYPE Executable
const Layout executable_layout = RECORD(
    FIELD(1, module, POINTER_TO(&module_layout)),
    FIELD(2, target, &target_layout),
    VECTOR_FIELD(3, parameters, &shape_layout),
    VECTOR_FIELD(4, results, &result_layout),
    VECTOR_FIELD(5, constants, &constant_layout),
    FIELD(6, temporary_bytes, &any_count),
    FIELD(7, port_bytes, &any_count),
    VECTOR_FIELD(8, item_sizes, &any_count),
    FIELD(9, workspace_count, RANGE(0, MAX_PROGRAM_OPS)),
    FIELD(10, widest_exchange, RANGE(0, MAX_GRID_SIZE)),
    VECTOR_FIELD(11, kernels, &kernel_layout),
    FIELD(12, root, POINTER_TO(&thunk_layout)),
    UNSAVED(arena));
#undef RECORD_TYPE

// ---- Its machine code

#define RECORD_TYPE Digest
static const Layout digest_layout = RECORD(
    FIELD(1, low, &any_integer),
    FIELD(2, high, &any_integer));
#undef RECORD_TYPE

#define RECORD_TYPE SupportCode
static const Layout support_code_layout = RECORD(
    FIELD(1, source, &digest_layout),
    FIELD(2, binary, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE MachineCode
const Layout machine_code_layout = RECORD(
    VECTOR_FIELD(1, binaries, &bytes_layout),
    VECTOR_FIELD(2, kernel_binaries, &any_count),
    VECTOR_FIELD(3, supports, &support_code_layout));
#undef RECORD_TYPE
// clang-format on
