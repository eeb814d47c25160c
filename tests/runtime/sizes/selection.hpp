// Tensors whose first size depends on values.
#pragma once

#include <tuple>
#include <vector>

#include "tests/support/cost.hpp"

namespace weft::support {

// A mask in memory, with `count` scattered trues.
inline Tensor mask_with(int64_t count, IntArrayRef shape) {
  const int64_t total = count_of(shape);
  Values flags{.dtype = kBool, .sizes = shape.vec(), .elements = std::vector<double>(total)};
  constexpr int64_t kPrimeStride = 101;
  for (int64_t i = 0; i < count; ++i) flags.elements[((i + 1) * kPrimeStride) % total] = 1;
  return to_tensor(flags);
}

// Chooses `count` rows of `total`. Outside the fused mode, the count is a plain number.
class Selection {
 public:
  Selection(int64_t count, int64_t total) : mask_(mask_with(count, total)) {}

  Tensor of(const Tensor& source) const { return source.index({mask_}); }

 private:
  Tensor mask_;
};

// An op's results as one list, however it returns them.
inline std::vector<Tensor> listed(const Tensor& result) { return {result}; }
inline std::vector<Tensor> listed(std::vector<Tensor> results) { return results; }
template <class... Results>
std::vector<Tensor> listed(const std::tuple<Results...>& results) {
  return std::apply([](const auto&... each) { return std::vector<Tensor>{each...}; }, results);
}

// This keeps deferred errors from the next test.
inline void forget_errors() { error_of(end_step); }

}  // namespace weft::support
