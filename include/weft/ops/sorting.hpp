// Sorting, as functions.
#pragma once

#include <tuple>

#include "weft/tensor.hpp"

namespace weft {

inline std::tuple<Tensor, Tensor> sort(const Tensor& input, int64_t dim = -1, bool descending = false) {
  return input.sort(dim, descending);
}
inline std::tuple<Tensor, Tensor> sort(const Tensor& input, optional<bool> stable, int64_t dim, bool descending) {
  return input.sort(stable, dim, descending);
}
inline Tensor argsort(const Tensor& input, int64_t dim = -1, bool descending = false) {
  return input.argsort(dim, descending);
}
inline Tensor argsort(const Tensor& input, bool stable, int64_t dim, bool descending) {
  return input.argsort(stable, dim, descending);
}
inline std::tuple<Tensor, Tensor> topk(const Tensor& input, int64_t k, int64_t dim = -1, bool largest = true,
                                       bool sorted = true) {
  return input.topk(k, dim, largest, sorted);
}
inline std::tuple<Tensor, Tensor> topk_symint(const Tensor& input, const SymInt& k, int64_t dim = -1,
                                              bool largest = true, bool sorted = true) {
  return input.topk_symint(k, dim, largest, sorted);
}

}  // namespace weft
