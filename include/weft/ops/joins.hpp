// Splitting and joining. A split moves no data, and a join is stored only if something needs it whole.
#pragma once

#include <vector>

#include "weft/tensor.hpp"

namespace weft {

Tensor cat(TensorList tensors, int64_t dim = 0);
Tensor stack(TensorList tensors, int64_t dim = 0);

inline std::vector<Tensor> split(const Tensor& input, int64_t size, int64_t dim = 0) { return input.split(size, dim); }
inline std::vector<Tensor> split(const Tensor& input, IntArrayRef sizes, int64_t dim = 0) {
  return input.split(sizes, dim);
}
inline std::vector<Tensor> split_with_sizes(const Tensor& input, IntArrayRef sizes, int64_t dim = 0) {
  return input.split_with_sizes(sizes, dim);
}
inline std::vector<Tensor> chunk(const Tensor& input, int64_t chunks, int64_t dim = 0) {
  return input.chunk(chunks, dim);
}
inline std::vector<Tensor> unbind(const Tensor& input, int64_t dim = 0) { return input.unbind(dim); }

}  // namespace weft
