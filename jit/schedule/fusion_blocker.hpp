// Why a kernel could not be fused into the launch of its latest producer. Dumps show these reasons.
#pragma once

#include <cstdint>
#include <string_view>

namespace weft::jit {

enum class FusionBlocker : uint8_t {
  none,
  chaining_is_off,
  needs_size,
  saves_memory,
  is_update,
  is_pack,
  follows_pack,
  is_scatter,
  follows_scatter,
  is_selection,
  follows_selection,
  is_for_loop,
  follows_for_loop,
  follows_wide_cat,
  sums_over_rows,
  is_tiled,
  follows_tiles,
  too_few_rows,
  follows_total,
  reads_other_rows,
  needs_whole_lines,
  needs_short_blocks,
  is_own_launch,
  follows_own_launch,
  is_total,
};

// A sentence, in which "it" is the kernel.
std::string_view words_for(FusionBlocker blocker);

}  // namespace weft::jit
