// The usual orders of an image's dims in memory.
#pragma once

#include <cstdint>

namespace weft {

// NOLINTBEGIN(readability-identifier-naming): libtorch's names.

/// `ChannelsLast` lays [N, C, H, W] out as N, H, W, C, and `ChannelsLast3d` does the like for five dims. `Preserve`
/// asks a copy to keep the order of its source.
enum class MemoryFormat : uint8_t { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };

/// Only an embedding's gradient is `Sparse`.
enum class Layout : uint8_t { Strided, Sparse };

// NOLINTEND(readability-identifier-naming)

inline constexpr Layout kStrided = Layout::Strided;
inline constexpr Layout kSparse = Layout::Sparse;

}  // namespace weft
