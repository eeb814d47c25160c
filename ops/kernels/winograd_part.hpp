// One thread's part of a Winograd convolution, or of its filters' gradient. The transforms are fused with the matmuls,
// so no transformed array is ever stored whole. The loops, from the outside in:
//
//   tiles, in blocks                   their pixels are transformed, for all input channels
//     output channels, in panels       one register tile wide
//       input channels, in blocks      these filters are transformed, and then each point has its matmul
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/matmul.hpp"
#include "ops/kernels/winograd_transforms.hpp"

namespace weft::ops::winograd {

enum class Direction : uint8_t {
  forward,          // Reads the images and the filters, and writes the outputs.
  transposed,       // The same, but the filters are flipped, and stored as [input channels, output channels, 3, 3].
  filter_gradient,  // Reads the images and the outputs, and writes the filters.
};

// What is fixed when a plan is built.
struct Blocking {
  Direction direction = Direction::forward;
  int64_t tile = 0;
  int64_t inputs = 0;  // These two count channels.
  int64_t outputs = 0;
  int64_t block_tiles = 0;
  int64_t block_inputs = 0;
  kernels::Isa isa = kernels::Isa::portable;
  const kernels::Multiplier* multiplier = nullptr;

  int64_t scratch_bytes() const;
};

// Row-major, with the channels last.
struct Images {
  float* data = nullptr;
  int64_t height = 0;
  int64_t width = 0;
};

// Tiles are numbered in row-major order, image by image. The filters' gradient is summed over this part's tiles.
struct Part {
  Images images;
  Images outputs;
  float* filters = nullptr;  // [output channels, input channels, 3, 3].
  int64_t pad_top = 0;
  int64_t pad_left = 0;
  int64_t first_tile = 0;
  int64_t end_tile = 0;
  int64_t first_output = 0;
  int64_t end_output = 0;
};

// The transforms would spread a NaN over its tile, turn an infinity into NaN, and drown the neighbours of a very large
// pixel in its rounding error. Results that show any of these are computed again by the direct method.
void compute(const Blocking& blocking, const Part& part, std::byte* scratch);

}  // namespace weft::ops::winograd
