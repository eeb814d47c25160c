// Ops whose results' sizes depend on values. None of them evaluates: see docs/sizes.md.
#pragma once

#include <tuple>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

inline Tensor masked_select(const Tensor& input, const Tensor& mask) { return input.masked_select(mask); }
inline Tensor masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  return input.masked_scatter(mask, source);
}
inline Tensor nonzero(const Tensor& input) { return input.nonzero(); }
inline Tensor argwhere(const Tensor& input) { return input.nonzero(); }
inline std::vector<Tensor> nonzero_numpy(const Tensor& input) { return input.nonzero_numpy(); }
inline std::vector<Tensor> where(const Tensor& condition) { return condition.nonzero_numpy(); }

inline Tensor bincount(const Tensor& input, const optional<Tensor>& weights = {}, int64_t minlength = 0) {
  return input.bincount(weights, minlength);
}

inline Tensor repeat_interleave(const Tensor& input, const Tensor& repeats, optional<int64_t> dim = nullopt,
                                optional<int64_t> output_size = nullopt) {
  return input.repeat_interleave(repeats, dim, output_size);
}
inline Tensor repeat_interleave(const Tensor& input, int64_t repeats, optional<int64_t> dim = nullopt,
                                optional<int64_t> output_size = nullopt) {
  return input.repeat_interleave(repeats, dim, output_size);
}
/// Each position i of the vector `repeats`, `repeats[i]` times.
Tensor repeat_interleave(const Tensor& repeats, optional<int64_t> output_size = nullopt);

// The tuples hold the distinct elements, the position among those of each of the input's, and how often each occurs.
// A part that is not asked for is empty. Every NaN is distinct, and none of these has a gradient.

/// Always sorted.
Tensor unique(const Tensor& input);
// NOLINTBEGIN(readability-identifier-naming): libtorch's names.
std::tuple<Tensor, Tensor> _unique(const Tensor& input, bool sorted = true, bool return_inverse = false);
std::tuple<Tensor, Tensor, Tensor> _unique2(const Tensor& input, bool sorted = true, bool return_inverse = false,
                                            bool return_counts = false);
// NOLINTEND(readability-identifier-naming)
/// The distinct slices along `dim`, in dictionary order.
std::tuple<Tensor, Tensor, Tensor> unique_dim(const Tensor& input, int64_t dim, bool sorted = true,
                                              bool return_inverse = false, bool return_counts = false);
/// One of each run of equal elements, or of equal slices along `dim`.
std::tuple<Tensor, Tensor, Tensor> unique_consecutive(const Tensor& input, bool return_inverse = false,
                                                      bool return_counts = false, optional<int64_t> dim = nullopt);

}  // namespace weft
