// Reductions and softmax, as functions.
#pragma once

#include <tuple>

#include "weft/tensor.hpp"

namespace weft {

inline Tensor sum(const Tensor& input, optional<ScalarType> dtype = nullopt) { return input.sum(dtype); }
inline Tensor sum(const Tensor& input, IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) {
  return input.sum(dims, keepdim, dtype);
}
inline Tensor mean(const Tensor& input, optional<ScalarType> dtype = nullopt) { return input.mean(dtype); }
inline Tensor mean(const Tensor& input, IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) {
  return input.mean(dims, keepdim, dtype);
}
inline Tensor amax(const Tensor& input, IntArrayRef dims = {}, bool keepdim = false) {
  return input.amax(dims, keepdim);
}
inline Tensor max(const Tensor& input) { return input.max(); }
inline std::tuple<Tensor, Tensor> max(const Tensor& input, int64_t dim, bool keepdim = false) {
  return input.max(dim, keepdim);
}
inline Tensor argmax(const Tensor& input, optional<int64_t> dim = nullopt, bool keepdim = false) {
  return input.argmax(dim, keepdim);
}
inline Tensor amin(const Tensor& input, IntArrayRef dims = {}, bool keepdim = false) {
  return input.amin(dims, keepdim);
}
inline Tensor min(const Tensor& input) { return input.min(); }
inline std::tuple<Tensor, Tensor> min(const Tensor& input, int64_t dim, bool keepdim = false) {
  return input.min(dim, keepdim);
}
inline Tensor argmin(const Tensor& input, optional<int64_t> dim = nullopt, bool keepdim = false) {
  return input.argmin(dim, keepdim);
}
inline Tensor any(const Tensor& input) { return input.any(); }
inline Tensor any(const Tensor& input, IntArrayRef dims, bool keepdim = false) { return input.any(dims, keepdim); }
inline Tensor all(const Tensor& input) { return input.all(); }
inline Tensor all(const Tensor& input, IntArrayRef dims, bool keepdim = false) { return input.all(dims, keepdim); }
inline Tensor softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype = nullopt) {
  return input.softmax(dim, dtype);
}
inline Tensor log_softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype = nullopt) {
  return input.log_softmax(dim, dtype);
}

}  // namespace weft
