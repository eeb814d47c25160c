// The machine that a plan is built for, and the tuning constants that steer the plan. The constants that cannot vary
// from one target to another are in the rest of jit/tuning/, and in kernels/tuning.hpp.
#pragma once

#include <cstdint>

#include "jit/options.hpp"
#include "jit/tuning/cuda.hpp"
#include "jit/tuning/schedule.hpp"
#include "kernels/processors.hpp"

namespace weft::jit {

struct Target {
  Target() : Target(Options()) {}
  explicit Target(const Options& options, const kernels::CacheSizes& caches = kernels::host_cache_sizes())
      : options(options),
        lanes(options.isa == kernels::Isa::avx512 ? 16 : 8),
        fewest_prefetched_bytes(caches.level3 / 2),
        shortest_prefetching_body(options.isa == kernels::Isa::avx512 ? 0 : 32),
        memory(options.saves_any_memory ? MemoryTuning::at_any_size() : MemoryTuning()) {
    if (!is_cuda() || options.saves_any_memory) return;
    fusion.most_bytes_side_by_side = tuning::kMostBytesSideBySide;
    memory.fewest_bytes_for_extra_pass = tuning::kFewestBytesForExtraPass;
  }

  bool is_cuda() const { return options.is_cuda(); }
  bool uses(Pass pass) const { return options.uses(pass); }

  Options options;
  int64_t lanes;  // The float32 elements of one vector.
  // A smaller array may be in the L3 cache, where prefetching only slows the loop.
  int64_t fewest_prefetched_bytes;
  // In instructions. If a vector is narrower than a cache line, a prefetch beside each load slows a shorter loop too.
  size_t shortest_prefetching_body;

  FusionTuning fusion;
  MemoryTuning memory;
  LoopTuning loops;
  CycleCosts cycles;
  BlockTuning blocks;
  MatmulTuning matmul;

  struct Convolution {
    // Up to this many (input, output) channel pairs in a convolution group would leave a matmul's vectors almost empty.
    int64_t most_pairs_in_narrow_group = 4;
    // A transposed convolution by sub-pixel phases may do this many times the useful work before col2im is faster.
    double most_waste_in_phases = 3;
    // A matmul's columns are padded to a multiple of about this.
    int64_t channels_in_tile = 16;
    // The terms that a kernel sums in one register. More would lose digits, and leave the cache.
    int64_t pixels_in_partial_sum = 256;
  } convolution;

  // For the methods of ops/kernels/convolution_method.hpp.
  struct Blockwise {
    // With fewer channels, in or out, moving the pixels costs more than the products that are saved.
    int64_t fewest_channels = 16;
    // For one vector: reading weights from memory and transposing them; for the implicit GEMM, packing them into a
    // copy, and before that moving the kernel offsets outermost; and writing results to memory and reading them back.
    double cycles_to_stage = 4.5;
    double cycles_to_pack = 8;
    double cycles_to_reorder = 12;
    double cycles_to_store = 8;
    // In cycles of the implicit GEMM.
    double cycles_worth_a_thread = 50'000;
  } blockwise;

  struct Winograd {
    // Each block of tiles transforms the filters again, so it is large, though its points then leave the L2 cache.
    int64_t block_tiles = 96;
    // The input channels of one matmul, and the filters that are transformed at a time. They stay in the L2 cache.
    int64_t block_inputs = 64;
    int64_t block_filters = 2048;
    // For transforming one vector of a point.
    double cycles_per_point = 3;
    // The direct methods have a smaller error. So this must promise to be this many times as fast.
    double least_gain = 1.3;
  } winograd;

  struct GatherGemm {
    // Each block of pixels stages the filters again, so it has about this many pairs for each kernel offset. Neither
    // its output pixels nor the gathered ones exceed the limit, which bounds the scratch memory.
    double block_pairs = 256;
    int64_t most_block_pixels = 1536;
    // The channels of one matmul, and the weights of one output channel that are staged at a time.
    int64_t block_inputs = 128;
    int64_t block_outputs = 64;
    int64_t block_weights = 2048;
    int64_t most_kernel_offsets = 64;
    // For one pair: listing it, and gathering or scattering one vector.
    double cycles_to_list = 20;
    double cycles_to_move = 2;
    // The implicit GEMM needs less scratch memory, and its epilogue has smaller blocks.
    double least_gain = 1.05;
  } gather_gemm;

  struct Attention {
    // Up to this many scores for each head, storing them costs less than computing them again.
    int64_t most_stored_scores = int64_t{256} * 256;
    // Enough rows to keep a matmul efficient. A block's scores for one head then fit the L2 cache up to 1,000 keys.
    int64_t block_rows = 128;
    // Stored causal scores are cut into bands on the CPU. Four compute 5/8 of the scores. More, or shorter ones, save
    // less than their extra kernels cost.
    int64_t most_bands = 4;
    int64_t fewest_band_rows = 32;
  } attention;

  // Average pooling adds a shifted view for each element of a window. Past this many, a reduction is faster.
  int64_t most_pooled_views = 4;
  // A for loop of up to this many iterations is unrolled, so that they fuse with each other and with nearby ops.
  int64_t most_unrolled_iterations = 4;
};

}  // namespace weft::jit
