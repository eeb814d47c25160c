// The methods that convolve a block at a time, on the CPU. They read unpadded images, and filters in the order in which
// a weight is stored, and widen, pad and transpose each block while it is in cache. So they copy no operand whole.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include "jit/target.hpp"
#include "kernels/matmul.hpp"
#include "kernels/memory.hpp"
#include "ops/windows.hpp"

namespace weft::ops::blockwise {

enum class Direction : uint8_t {
  forward,          // Reads the inputs and the filters, and writes the outputs.
  transposed,       // The same, but the inputs are the convolution's outputs, and the outputs its images.
  filter_gradient,  // Reads the inputs and the outputs, and writes the filters.
};

// It has one group, and sums in float32.
struct Problem {
  Direction direction = Direction::forward;
  Axes axes;
  Shape inputs;  // These two are [batch, height, width, channels].
  Shape outputs;

  bool is_gradient() const { return direction == Direction::filter_gradient; }
  // The side that has one pixel for each position of the filter.
  const Shape& windows() const { return direction == Direction::transposed ? inputs : outputs; }
  int64_t input_channels() const { return inputs[3].constant(); }
  int64_t output_channels() const { return outputs[3].constant(); }
  int64_t kernel_offsets() const { return axes[0].window.size * axes[1].window.size; }
  int64_t filter_elements() const { return input_channels() * output_channels() * kernel_offsets(); }
  // Squares of outputs. They are numbered in row-major order, image by image.
  Size tiles(int64_t side) const {
    return outputs[0] * floor_div(outputs[1] + side - 1, side) * floor_div(outputs[2] + side - 1, side);
  }
};

// Row-major elements. Only an array that is read may be narrower than float32.
struct Array {
  std::byte* data = nullptr;
  ScalarType dtype = kFloat32;
  int64_t first = 0;  // The element at `data`. An epilogue needs only one block of the result in memory.

  std::byte* at(int64_t element) const { return data + ((element - first) * elementSize(dtype)); }
  float* floats_at(int64_t element) const { return reinterpret_cast<float*>(at(element)); }
};

struct Images {
  Array array;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
};

// A run of tiles or of channels.
struct Run {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }

  template <class Visit>
  void for_each_block(int64_t size, const Visit& visit) const {
    for (int64_t at = first; at < end(); at += size) visit(Run{.first = at, .count = std::min(size, end() - at)});
  }
};

// One task. Its result is summed over its own input channels, or its own tiles if it is the filters' gradient.
struct Part {
  Images inputs;
  Images outputs;
  Array filters;  // [output channels, input channels, kernel offsets]. If transposed, the first two change places.
  Run tiles;
  Run input_channels;
  Run output_channels;
};

// Of the largest part. The tiles are a hint, if `may_grow`.
struct PartSize {
  int64_t tiles = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  bool may_grow = false;
};

// A method, blocked for one problem and one size of part.
class Method {
 public:
  virtual ~Method() = default;

  virtual std::string name() const = 0;
  // It reads the filters again for each block of this many tiles.
  virtual int64_t block_tiles() const = 0;
  // For each tile, input channel and output channel.
  virtual double products() const = 0;
  // Of the largest part.
  virtual double cycles() const = 0;
  virtual int64_t scratch_bytes() const = 0;

  // The part has at least one tile.
  virtual void compute(const Part& part, std::byte* scratch) const = 0;
};

// For 3×3 filters with a stride of 1. `tile` is 2 or 4.
std::shared_ptr<const Method> winograd_method(const Problem& problem, int64_t tile, const PartSize& size,
                                              const jit::Target& target);
// Its tiles are single pixels.
std::shared_ptr<const Method> gather_gemm_method(const Problem& problem, const PartSize& size,
                                                 const jit::Target& target);

// Lays out arrays of 32-bit words in scratch memory, each on its own cache lines.
class ScratchAllocator {
 public:
  static constexpr int64_t kLineWords = 16;

  // An odd number of cache lines, so that rows this far apart fall in different sets.
  static int64_t odd_stride(int64_t words) { return (kernels::ceil_div(words, kLineWords) | 1) * kLineWords; }

  // Returns the array's offset.
  int64_t reserve(int64_t words) { return std::exchange(words_, words_ + kernels::round_up(words, kLineWords)); }
  int64_t bytes() const { return words_ * int64_t{sizeof(float)}; }

 private:
  int64_t words_ = 0;
};

}  // namespace weft::ops::blockwise
