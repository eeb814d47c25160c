// The usual orders of an image's dims in memory.
#pragma once

#include <cstdint>

namespace weft {

/// `ChannelsLast` lays [N, C, H, W] out as N, H, W, C, and `ChannelsLast3d` does the like for five dims.
enum class MemoryFormat : uint8_t {
  Contiguous,
  ChannelsLast,
  ChannelsLast3d
};  // NOLINT(readability-identifier-naming)

}  // namespace weft
