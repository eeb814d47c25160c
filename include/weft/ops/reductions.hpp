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
inline Tensor prod(const Tensor& input, optional<ScalarType> dtype = nullopt) { return input.prod(dtype); }
inline Tensor prod(const Tensor& input, int64_t dim, bool keepdim = false, optional<ScalarType> dtype = nullopt) {
  return input.prod(dim, keepdim, dtype);
}
inline Tensor var(const Tensor& input, bool unbiased = true) { return input.var(unbiased); }
inline Tensor var(const Tensor& input, int dim) { return input.var(dim); }
inline Tensor var(const Tensor& input, int64_t dim) { return input.var(dim); }
inline Tensor var(const Tensor& input, IntArrayRef dims, bool unbiased, bool keepdim = false) {
  return input.var(dims, unbiased, keepdim);
}
inline Tensor var(const Tensor& input, IntArrayRef dims, const optional<Scalar>& correction = nullopt,
                  bool keepdim = false) {
  return input.var(dims, correction, keepdim);
}
inline Tensor std(const Tensor& input, bool unbiased = true) { return input.std(unbiased); }
inline Tensor std(const Tensor& input, int dim) { return input.std(dim); }
inline Tensor std(const Tensor& input, int64_t dim) { return input.std(dim); }
inline Tensor std(const Tensor& input, IntArrayRef dims, bool unbiased, bool keepdim = false) {
  return input.std(dims, unbiased, keepdim);
}
inline Tensor std(const Tensor& input, IntArrayRef dims, const optional<Scalar>& correction = nullopt,
                  bool keepdim = false) {
  return input.std(dims, correction, keepdim);
}
inline Tensor norm(const Tensor& input, const Scalar& p = 2) { return input.norm(p); }
inline Tensor norm(const Tensor& input, const optional<Scalar>& p, IntArrayRef dims, bool keepdim = false,
                   optional<ScalarType> dtype = nullopt) {
  return input.norm(p, dims, keepdim, dtype);
}
inline Tensor logsumexp(const Tensor& input, IntArrayRef dims, bool keepdim = false) {
  return input.logsumexp(dims, keepdim);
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
inline Tensor cumsum(const Tensor& input, int64_t dim, optional<ScalarType> dtype = nullopt) {
  return input.cumsum(dim, dtype);
}
inline Tensor softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype = nullopt) {
  return input.softmax(dim, dtype);
}
inline Tensor log_softmax(const Tensor& input, int64_t dim, optional<ScalarType> dtype = nullopt) {
  return input.log_softmax(dim, dtype);
}

}  // namespace weft
