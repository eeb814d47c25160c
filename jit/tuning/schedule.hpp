// The thresholds and the cost model of the scheduler. A Target holds them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::jit {

// Which ops share a loop nest, and which loop nests share a launch.
struct FusionTuning {
  // Arithmetic on scalars, of up to this many ops, is rematerialized in each loop that needs it. That beats a kernel.
  int most_uniform_ops = 8;
  // An op whose result is read in more parts than this is better computed by one loop than inlined into each.
  size_t most_inlined_parts = 32;
  // Readers of a cat with more pieces depend on one join, so that the edges do not number pieces times readers.
  size_t most_direct_dependencies = 64;
  // In ops. A longer body would gain nothing, and would overflow the instruction cache.
  size_t longest_body = 2000;
  // The pieces of a row up to this wide share cache lines and vectors, so one loop computes them all.
  int64_t widest_narrow_row = 8;
  // Loops that read the same array are fused. They come nearly in order, so only the latest few readers are compared.
  size_t remembered_readers = 8;
  // Horizontal fusion keeps temporaries alive together. So a loop, or a segment of launches, takes no more work once
  // its temporaries pass this many bytes, unless they are fewer than the counts below and ending it would free little.
  int64_t most_bytes_side_by_side = int64_t{8} << 20;
  size_t few_buffers_in_loop = 16;
  int few_buffers_in_segment = 8;
  // Fusing by blocks of rows must leave this many rows, or one for each thread, to share out and to fit in cache.
  int64_t fewest_rows = 4;
  // Loops that write narrow parts of the same rows are fused if the array is this large, and they are this few.
  int64_t fewest_interleaved_bytes = int64_t{512} << 10;
  size_t most_interleaved_loops = 32;
  // A loop of up to this many points may run early to let an epilogue fuse, since its result takes little memory.
  int64_t most_prelude_points = 8192;
  // Saving an element before it is overwritten costs about as much as copying this many, so a larger part of an input
  // is updated in a copy.
  int64_t journal_cost = 8;
};

// What is recomputed rather than kept, and what is computed a block at a time.
struct MemoryTuning {
  // With fewer bytes kept for long, they stay in the L3 cache. Only large values are then recomputed, by a few ops.
  int64_t most_cached_bytes = int64_t{8} << 20;
  int64_t fewest_cached_elements = 1 << 18;
  int most_cached_ops = 12;
  // Otherwise a store and a load cost about as much as this many simple vector ops.
  int64_t fewest_elements = 1 << 14;
  int most_ops = 64;
  // What a gather costs in those ops, unless it takes rows this long.
  int ops_to_gather_lanes = 40;
  int64_t shortest_gathered_row = 8;
  // With more large arrays to read, recomputing moves more bytes than keeping did.
  size_t most_arrays_read = 2;
  // Recomputing a matmul's operand takes an extra pass over memory, which is worth it only if this much is kept.
  int64_t fewest_bytes_for_extra_pass = int64_t{128} << 20;

  // A matmul's result is blocked from this size on. Each block then reads all of the other operand, so it is large.
  int64_t fewest_blocked_result_bytes = int64_t{64} << 20;
  int64_t result_block_bytes = int64_t{16} << 20;
  // A cheap operand of a matmul is blocked from this size on, and its blocks stay in cache.
  int64_t fewest_blocked_operand_bytes = int64_t{8} << 20;
  int64_t operand_block_bytes = int64_t{1} << 20;
  // Blocks are unrolled, so these two bound the time to compile.
  int64_t most_blocks = 64;
  size_t most_blocked_nodes = 256;
  // Later rounds of blocks may repeat a head or the messages of one layer, but not a whole network.
  int most_rounds = 2;
  int64_t most_repeated_matmuls = 3;

  // An arena this large is worth a slower search for its layout, if that is done once and has few enough buffers.
  int64_t fewest_bytes_placed_by_size = int64_t{16} << 20;
  size_t most_placed_by_size = 8192;

  // Into how many the forward pass is cut for checkpointing. Only a memory budget raises it.
  int64_t segments = 1;

  // Under a budget, memory matters more than passes over it.
  static constexpr MemoryTuning for_budget(int64_t segments, bool blocks_small_values) {
    MemoryTuning tuning{.most_cached_bytes = 0,
                        .fewest_elements = 1 << 10,
                        .fewest_bytes_for_extra_pass = 0,
                        .most_rounds = 3,
                        .segments = segments};
    if (blocks_small_values) {
      tuning.fewest_blocked_result_bytes = int64_t{4} << 20;
      tuning.result_block_bytes = int64_t{1} << 20;
      tuning.fewest_blocked_operand_bytes = int64_t{2} << 20;
    }
    return tuning;
  }

  // For tests, whose tensors are small.
  static constexpr MemoryTuning at_any_size() {
    return {.most_cached_bytes = 0,
            .fewest_elements = 2,
            .fewest_bytes_for_extra_pass = 0,
            .fewest_blocked_result_bytes = 16,
            .result_block_bytes = 8,
            .fewest_blocked_operand_bytes = 16,
            .operand_block_bytes = 8,
            .most_blocks = 3,
            .most_rounds = 3,
            .fewest_bytes_placed_by_size = 0,
            .segments = 3};
  }
};

// Which dim of a loop nest is cut into blocks, and which rows get code for their exact width.
struct LoopTuning {
  // A loop with fewer points is not worth threads, so blocks simply cut its outermost dim.
  double fewest_points_to_reorder = 1 << 16;
  // A larger loop is cut along another dim in four cases. One: the outermost is too short to share among threads.
  int64_t shortest_block_dim = 4;
  // Two: it is contiguous in memory, and so short that blocks would share cache lines.
  int64_t shortest_contiguous_block_dim = 64;
  // Three: it is symbolic, and so may be 1, and a row has too many points to stay in cache anyway.
  double long_row = 1 << 18;
  // Four: it is reduced, and each thread would keep this many partial results.
  double large_partial_result = 1 << 15;
  // An outer dim this long is the first choice, since it keeps rows whole and has blocks enough for any threads.
  int64_t long_block_dim = 32;
  // Rows up to this wide get code for their exact width, which needs no loop or tail.
  int64_t widest_fixed_row = 128;
  // With more widths in a plan, as ragged pieces have, compiling them all would cost more than it saves.
  size_t most_fixed_widths = 8;
  // A call of a loop costs as much as this many points, so it takes an outer dim as its rows if that gives it more.
  int64_t fewest_points_in_call = 256;
  // A transposed array whose row spans this many bytes does not stay in cache, so it is read in tiles of so many
  // columns.
  int64_t fewest_tiled_bytes = int64_t{512} << 10;
  int64_t transposed_tile_columns = 16;
  // Rows that are gathered from a smaller table are in the L2 cache already.
  int64_t fewest_prefetched_table_bytes = int64_t{1} << 20;
};

// The cost model, in processor cycles. It picks the dim to vectorise, and the number of threads.
struct CycleCosts {
  // A core starts two simple vector ops in a cycle.
  double per_op = 0.5;
  // A contiguous vector's load or store, from the L2 cache. A strided one costs this for each lane.
  double per_access = 1.5;
  // One lane's access instead, if the lines of a row evict each other from the L1 cache.
  double per_conflict_miss = 6;
  // Combining the lanes of a vector, at the end of a reduced row.
  double per_fold = 6;
  // Stepping to the next row, and calling a loop or a library kernel.
  double per_row = 2;
  double per_call = 30;
  // Handing work to another thread costs a few microseconds.
  double worth_a_thread = 12'000;
  // Long work is cut into several tasks for each thread, so that the others can take over from one that is late.
  double worth_a_task = 150'000;
};

// The sizes of blocks. Blocks decide the order of a sum, and a result must have the same bits on every processor with
// the same instruction set. So these suit the smallest common L2 cache, of 512 KiB, whatever the host has.
struct BlockTuning {
  // More tasks would add overhead, and balance the threads little better.
  double most_tasks_per_thread = 4;
  // What one fused loop may touch in a block of rows: enough to hide a call's overhead, and well inside the L2 cache.
  int64_t row_block_bytes = int64_t{96} << 10;
  // A block of a matmul's result stays in half of the L2 cache until its epilogue has run.
  int64_t epilogue_bytes = int64_t{256} << 10;
  // After a long sum, an epilogue that misses the cache costs less than packing again would. So that block grows by its
  // own size for each `short_sum` terms, up to a limit.
  int64_t short_sum = 128;
  int64_t most_epilogue_growth = 4;
  // A scatter gives a thread its own copy of the result only for this many values to each element of the copy.
  int64_t terms_per_copy = 2;
};

// How a matmul a * b is cut into blocks, and when b is packed ahead of it.
struct MatmulTuning {
  // Every block of rows reads all of b, so it needs enough rows to amortise that.
  int64_t fewest_block_rows = 48;
  // What it takes to bring one element of an operand to the register tiles, in multiply-adds.
  double reading_cost = 40;
  double transposing_cost = 64;
  // Threads get several tiles each only if the work grows by no more than this factor.
  double most_cost_of_spare_tiles = 1.01;
  // A matmul is fused by blocks of rows if b stays in the L2 cache beside a block. See BlockTuning.
  int64_t most_fused_weight_bytes = int64_t{384} << 10;
  // A larger b is packed a panel at a time by each matmul that reads it, since a packed copy would cost much memory.
  int64_t most_packed_weight_bytes = int64_t{32} << 20;
  // A b that stays packed from plan to plan costs its own size again. That is not repaid if it is small, or if each
  // thread has so many rows that packing takes only a few hundredths of its time.
  int64_t fewest_kept_weight_bytes = int64_t{64} << 10;
  int64_t most_rows_for_kept_weight = 1024;
  // With fewer rows than this, packing b costs about as much as using it.
  int64_t fewest_rows_to_pack = 16;
  // The rows of a ragged piece often make just one block, and then packing b on the fly is faster than ahead of time.
  int64_t fewest_ragged_rows_to_pack = 256;
};

}  // namespace weft::jit
