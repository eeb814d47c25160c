// The draws that random ops are made of. Each call takes a new stream.
#pragma once

#include <array>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// One stream, for an op that draws the same numbers again in its backward pass.
class RandomStream {
 public:
  RandomStream();
  // The stream whose keys these are. Both are int32 of rank 0.
  RandomStream(Variable key0, Variable key1) : keys_{std::move(key0), std::move(key1)} {}

  const std::array<Variable, 2>& keys() const { return keys_; }

  // How many positions an int32 tells apart. A longer stream is several blocks.
  static constexpr int64_t kBlockLength = int64_t{1} << 32;

  // int32s whose lowest `bits` bits are random: a function of the int32 `positions` and `blocks`, which default to 0.
  Variable bits_at(const Variable& positions, int bits, const Variable& blocks = {}) const;

 private:
  std::array<Variable, 2> keys_;
};

// In [0, 1), in the compute dtype, with no more digits than the floating `dtype` holds.
Variable draw_uniform(ShapeRef shape, ScalarType dtype);

// With mean 0 and variance 1, in the compute dtype.
Variable draw_normal(ShapeRef shape, ScalarType dtype);

}  // namespace weft::runtime
