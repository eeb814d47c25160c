// Reading by index tensors. An index out of range throws when a result that depends on it is read.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

inline Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  return input.index_select(dim, index);
}
inline Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) { return input.gather(dim, index); }

}  // namespace weft
