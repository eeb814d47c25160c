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
  // A value with fewer elements stays in cache, so it is stored and never recomputed.
  int64_t fewest_recomputed_elements = 1 << 18;
  // Recomputing a value may cost one square root or division, and this many simple ops. More is slower than a load.
  int spare_recomputed_ops = 4;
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
};

// The cost model, in processor cycles. It picks the dim to vectorise, and the number of threads.
struct CycleCosts {
  // A core starts two simple vector ops in a cycle.
  double per_op = 0.5;
  // A contiguous vector's load or store, from the L2 cache. A strided one costs this for each lane.
  double per_access = 1.5;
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
};

// How a matmul a * b is cut into blocks, and when b is packed ahead of it.
struct MatmulTuning {
  // Every block of rows reads all of b, so it needs enough rows to amortise that.
  int64_t fewest_block_rows = 48;
  // What it takes to bring one element of an operand to the register tiles, in multiply-adds.
  double reading_cost = 40;
  double transposing_cost = 64;
  // A matmul is fused by blocks of rows if b stays in the L2 cache beside a block. See BlockTuning.
  int64_t most_fused_weight_bytes = int64_t{384} << 10;
  // With fewer rows than this, packing b costs about as much as using it.
  int64_t fewest_rows_to_pack = 16;
  // The rows of a ragged piece often make just one block, and then packing b on the fly is faster than ahead of time.
  int64_t fewest_ragged_rows_to_pack = 256;
};

}  // namespace weft::jit
