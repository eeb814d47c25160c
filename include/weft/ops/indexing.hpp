// Reading and writing by index tensors. An index out of range throws when a result that depends on it is read.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

inline Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  return input.index_select(dim, index);
}
inline Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) { return input.gather(dim, index); }
inline Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& source) {
  return input.scatter(dim, index, source);
}
inline Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return input.scatter_add(dim, index, source);
}
inline Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                        const Scalar& alpha = 1) {
  return input.index_add(dim, index, source, alpha);
}
inline Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return input.index_copy(dim, index, source);
}
inline Tensor index_fill(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value) {
  return input.index_fill(dim, index, value);
}

/// The rows of `weight` that `indices` names. Row `padding_idx` gets no gradient. `sparse` must be false.
Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx = -1, bool scale_grad_by_freq = false,
                 bool sparse = false);

/// With `num_classes` left at -1, it is one more than the largest element, so `input` is computed at the call.
Tensor one_hot(const Tensor& input, int64_t num_classes = -1);

}  // namespace weft
