// The machine that a plan is built for, and the tuning constants that steer the plan. The constants that cannot vary
// from one target to another are in the rest of jit/tuning/, and in kernels/tuning.hpp.
#pragma once

#include <cstdint>

#include "jit/options.hpp"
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
        memory(options.saves_any_memory ? MemoryTuning::at_any_size() : MemoryTuning()) {}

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

  struct Winograd {
    // With fewer channels, in or out, the transforms cost more than the products that they save.
    int64_t fewest_channels = 16;
    // Each block of tiles transforms the filters again, so it is large, though its points then leave the L2 cache.
    int64_t block_tiles = 96;
    // The input channels of one matmul, and the filters that are transformed at a time. They stay in the L2 cache.
    int64_t block_inputs = 64;
    int64_t block_filters = 2048;
    // For one vector: transforming a point; reading a filter from memory and transposing it; and, for the direct
    // method, reordering and packing one element of a filter.
    double cycles_per_point = 3;
    double cycles_per_stored_filter = 40;
    double cycles_to_pack = 8;
    // The direct method has an epilogue, and a smaller error. So this must promise to be this many times as fast.
    double least_gain = 1.3;
    // In cycles of the direct method.
    double cycles_worth_a_thread = 50'000;
  } winograd;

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
