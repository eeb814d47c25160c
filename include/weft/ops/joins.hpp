// Splitting and joining. A split moves no data, and a join is stored only if something needs it whole.
#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

Tensor cat(TensorList tensors, int64_t dim = 0);
Tensor stack(TensorList tensors, int64_t dim = 0);
inline Tensor concat(TensorList tensors, int64_t dim = 0) { return cat(tensors, dim); }
/// Side by side: along dim 1, or along dim 0 for vectors.
Tensor hstack(TensorList tensors);
/// One above another: along dim 0, with each vector as a row.
Tensor vstack(TensorList tensors);

/// The first `first_size` indices of `dim`, and the rest: `auto [head, tail] = split_along(x, 1, 3)`.
std::pair<Tensor, Tensor> split_along(const Tensor& input, int64_t dim, int64_t first_size);

inline std::vector<Tensor> split(const Tensor& input, int64_t size, int64_t dim = 0) { return input.split(size, dim); }
inline std::vector<Tensor> split(const Tensor& input, IntArrayRef sizes, int64_t dim = 0) {
  return input.split(sizes, dim);
}
inline std::vector<Tensor> split_with_sizes(const Tensor& input, IntArrayRef sizes, int64_t dim = 0) {
  return input.split_with_sizes(sizes, dim);
}
template <std::same_as<Tensor> Sizes>
std::vector<Tensor> split_with_sizes(const Tensor& input, const Sizes& sizes, int64_t dim = 0) {
  return input.split_with_sizes(sizes, dim);
}
inline std::vector<Tensor> split_with_sizes_symint(const Tensor& input, SymIntArrayRef sizes, int64_t dim = 0) {
  return input.split_with_sizes_symint(sizes, dim);
}
inline std::vector<Tensor> chunk(const Tensor& input, int64_t chunks, int64_t dim = 0) {
  return input.chunk(chunks, dim);
}
inline std::vector<Tensor> tensor_split(const Tensor& input, int64_t sections, int64_t dim = 0) {
  return input.tensor_split(sections, dim);
}
inline std::vector<Tensor> tensor_split(const Tensor& input, IntArrayRef indices, int64_t dim = 0) {
  return input.tensor_split(indices, dim);
}
inline std::vector<Tensor> tensor_split(const Tensor& input, const Tensor& indices_or_sections, int64_t dim = 0) {
  return input.tensor_split(indices_or_sections, dim);
}
inline std::vector<Tensor> unbind(const Tensor& input, int64_t dim = 0) { return input.unbind(dim); }

}  // namespace weft
