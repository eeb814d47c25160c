// The random numbers that random ops are built from. Each call uses a new stream, that is, a new key.
#pragma once

#include <array>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// SplitMix64's step and its mixing function.
constexpr uint64_t kKeyIncrement = 0x9e3779b97f4a7c15;
constexpr uint64_t mixed_bits(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

// A stream that can be drawn from again, so that a backward pass can regenerate a dropout mask instead of storing it.
class RandomStream {
 public:
  RandomStream();
  // The stream whose keys these are. Both are int32 of rank 0.
  RandomStream(Variable key0, Variable key1) : keys_{std::move(key0), std::move(key1)} {}

  const std::array<Variable, 2>& keys() const { return keys_; }

  // The number of positions that an int32 counter can address. A longer stream has several blocks.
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
