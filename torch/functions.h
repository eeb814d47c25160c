// The functions of `torch` that are other names for weft's own.
#pragma once

#include <cmath>
#include <iostream>
#include <vector>

#include "names.h"

namespace torch {

inline int64_t numel(const Tensor& input) { return input.numel(); }
inline int64_t size(const Tensor& input, int64_t dim) { return input.size(dim); }
inline int64_t stride(const Tensor& input, int64_t dim) { return input.stride(dim); }
inline bool is_complex(const Tensor& input) { return input.is_complex(); }
inline bool is_conj(const Tensor& input) { return input.is_conj(); }
inline bool is_neg(const Tensor& input) { return input.is_neg(); }
inline bool is_signed(const Tensor& input) { return input.is_signed(); }
inline bool is_inference(const Tensor& input) { return input.is_inference(); }
inline bool is_nonzero(const Tensor& input) { return input.is_nonzero(); }
inline bool is_floating_point(const Tensor& input) { return input.is_floating_point(); }
inline bool is_same_size(const Tensor& a, const Tensor& b) { return a.is_same_size(b); }
inline ScalarType promote_types(ScalarType a, ScalarType b) { return promoteTypes(a, b); }
inline ScalarType result_type(const weft::Operand& a, const weft::Operand& b) { return weft::mul(a, b).scalar_type(); }
inline Tensor trace(const Tensor& input) { return input.trace(); }
inline void print(const Tensor& input) { std::cout << input; }
inline const Tensor& xlogy_(const Tensor& input, const weft::Operand& other) { return input.xlogy_(other); }
inline const Tensor& as_strided_(const Tensor& input, IntArrayRef shape, IntArrayRef strides,
                                 optional<int64_t> offset = nullopt) {
  return input.as_strided_(shape, strides, offset);
}
inline const Tensor& detach_(const Tensor& input) { return input.detach_(); }
inline const Tensor& resize_as_(const Tensor& input, const Tensor& other, optional<MemoryFormat> format = nullopt) {
  return input.resize_as_(other, format);
}

/// As `arange`, but it includes its end, and is floating by default.
inline Tensor range(const Scalar& start, const Scalar& end, const Scalar& step = 1, const TensorOptions& options = {}) {
  const double steps = std::floor((end.toDouble() - start.toDouble()) / step.toDouble());
  WEFT_CHECK(steps >= 0 && std::isfinite(steps), "range: steps of ", step, " do not lead from ", start, " to ", end);
  return arange(start.toDouble(), start.toDouble() + ((steps + 0.5) * step.toDouble()), step.toDouble(), options);
}
inline Tensor range(const Scalar& start, const Scalar& end, const TensorOptions& options) {
  return range(start, end, 1, options);
}

inline Tensor grid_sampler_2d(const Tensor& input, const Tensor& grid, int64_t interpolation, int64_t padding,
                              bool align_corners) {
  return grid_sampler(input, grid, interpolation, padding, align_corners);
}
inline Tensor grid_sampler_3d(const Tensor& input, const Tensor& grid, int64_t interpolation, int64_t padding,
                              bool align_corners) {
  return grid_sampler(input, grid, interpolation, padding, align_corners);
}

inline Tensor index(const Tensor& input, ArrayRef<optional<Tensor>> indices) { return input.index(indices); }
inline Tensor index_put(const Tensor& input, ArrayRef<optional<Tensor>> indices, const Tensor& values,
                        bool accumulate = false) {
  return input.index_put(indices, values, accumulate);
}
inline const Tensor& index_put_(const Tensor& input, ArrayRef<optional<Tensor>> indices, const Tensor& values,
                                bool accumulate = false) {
  return input.index_put_(indices, values, accumulate);
}

// NOLINTBEGIN(bugprone-macro-parentheses, misc-unused-using-decls): the arguments are names.
#define WEFT_OTHER_NAME(name, function) \
  auto name(const auto&... arguments) { return weft::function(arguments...); }

#define WEFT_CAST(Type) \
  inline Tensor _cast_##Type(const Tensor& input, bool /*non_blocking*/ = false) { return input.to(k##Type); }
WEFT_CAST(Byte)
WEFT_CAST(Char)
WEFT_CAST(Short)
WEFT_CAST(Int)
WEFT_CAST(Long)
WEFT_CAST(Half)
WEFT_CAST(Float)
WEFT_CAST(Double)
#undef WEFT_CAST

// Older releases of libtorch have `linalg::inv` beside `linalg_inv`.
namespace linalg {
#define WEFT_LINALG(name) WEFT_OTHER_NAME(name, linalg_##name)
WEFT_LINALG(cholesky)
WEFT_LINALG(cond)
WEFT_LINALG(det)
WEFT_LINALG(eig)
WEFT_LINALG(eigh)
WEFT_LINALG(eigvals)
WEFT_LINALG(eigvalsh)
WEFT_LINALG(householder_product)
WEFT_LINALG(inv)
WEFT_LINALG(lstsq)
WEFT_LINALG(lu)
WEFT_LINALG(lu_factor)
WEFT_LINALG(matrix_exp)
WEFT_LINALG(matrix_norm)
WEFT_LINALG(matrix_power)
WEFT_LINALG(matrix_rank)
WEFT_LINALG(norm)
WEFT_LINALG(pinv)
WEFT_LINALG(qr)
WEFT_LINALG(slogdet)
WEFT_LINALG(solve)
WEFT_LINALG(solve_ex)
WEFT_LINALG(solve_triangular)
WEFT_LINALG(svd)
WEFT_LINALG(svdvals)
WEFT_LINALG(tensorinv)
WEFT_LINALG(tensorsolve)
WEFT_LINALG(vector_norm)
#undef WEFT_LINALG
// A list of dims in braces has no type to deduce.
#define WEFT_NORM(name)                                                                                           \
  Tensor name(const Tensor& input, const auto& order, std::initializer_list<int64_t> dims, const auto&... rest) { \
    return linalg_##name(input, order, IntArrayRef(dims), rest...);                                               \
  }
WEFT_NORM(norm)
WEFT_NORM(matrix_norm)
WEFT_NORM(vector_norm)
#undef WEFT_NORM
inline Tensor multi_dot(TensorList tensors) { return linalg_multi_dot(tensors); }
}  // namespace linalg

// Each is both `special::name` and `special_name`.
#define WEFT_SPECIAL_OUT_IN_NAMESPACE(name)                                                                     \
  namespace special {                                                                                           \
  Tensor& name##_out(Tensor& out, const auto&... arguments) { return special_##name##_out(out, arguments...); } \
  }
#define WEFT_SPECIAL_OUT(name, function)                                                  \
  Tensor& special_##name##_out(Tensor& out, const auto&... arguments) {                   \
    weft::detail::store_outs("special_" #name "_out", out, weft::function(arguments...)); \
    return out;                                                                           \
  }                                                                                       \
  WEFT_SPECIAL_OUT_IN_NAMESPACE(name)
#define WEFT_SPECIAL_AS_IS(name)        \
  namespace special {                   \
  using weft::name;                     \
  }                                     \
  WEFT_OTHER_NAME(special_##name, name) \
  WEFT_SPECIAL_OUT(name, name)
#define WEFT_SPECIAL_RENAMED(name, function) \
  namespace special {                        \
  WEFT_OTHER_NAME(name, function)            \
  }                                          \
  WEFT_OTHER_NAME(special_##name, function)  \
  WEFT_SPECIAL_OUT(name, function)
#define WEFT_SPECIAL(name)              \
  namespace special {                   \
  WEFT_OTHER_NAME(name, special_##name) \
  }                                     \
  WEFT_SPECIAL_OUT_IN_NAMESPACE(name)
WEFT_SPECIAL_AS_IS(digamma)
WEFT_SPECIAL_AS_IS(erf)
WEFT_SPECIAL_AS_IS(erfc)
WEFT_SPECIAL_AS_IS(erfinv)
WEFT_SPECIAL_AS_IS(exp2)
WEFT_SPECIAL_AS_IS(expm1)
WEFT_SPECIAL_AS_IS(i0)
WEFT_SPECIAL_AS_IS(log1p)
WEFT_SPECIAL_AS_IS(log_softmax)
WEFT_SPECIAL_AS_IS(logit)
WEFT_SPECIAL_AS_IS(logsumexp)
WEFT_SPECIAL_AS_IS(polygamma)
WEFT_SPECIAL_AS_IS(round)
WEFT_SPECIAL_AS_IS(sinc)
WEFT_SPECIAL_AS_IS(softmax)
WEFT_SPECIAL_AS_IS(xlogy)
WEFT_SPECIAL_RENAMED(expit, sigmoid)
WEFT_SPECIAL_RENAMED(gammainc, igamma)
WEFT_SPECIAL_RENAMED(gammaincc, igammac)
WEFT_SPECIAL_RENAMED(gammaln, lgamma)
WEFT_SPECIAL_RENAMED(multigammaln, mvlgamma)
WEFT_SPECIAL_RENAMED(psi, digamma)
WEFT_SPECIAL_RENAMED(modified_bessel_i0, i0)
WEFT_SPECIAL_RENAMED(modified_bessel_i1, special_i1)
WEFT_SPECIAL(entr)
WEFT_SPECIAL(erfcx)
WEFT_SPECIAL(i0e)
WEFT_SPECIAL(i1)
WEFT_SPECIAL(i1e)
WEFT_SPECIAL(log_ndtr)
WEFT_SPECIAL(ndtr)
WEFT_SPECIAL(ndtri)
WEFT_SPECIAL(xlog1py)
WEFT_SPECIAL(zeta)
inline Tensor special_logsumexp(const Tensor& input, std::initializer_list<int64_t> dims, bool keepdim = false) {
  return logsumexp(input, dims, keepdim);
}
#undef WEFT_SPECIAL
#undef WEFT_SPECIAL_RENAMED
#undef WEFT_SPECIAL_AS_IS
#undef WEFT_SPECIAL_OUT
#undef WEFT_SPECIAL_OUT_IN_NAMESPACE
#undef WEFT_OTHER_NAME

namespace fft {
// These spell their parameters out, so that a list in braces can be passed.
#define WEFT_FFTS(name)                                                                                               \
  inline Tensor name(const Tensor& input, const optional<SymInt>& size = nullopt, int64_t dim = -1,                   \
                     optional<std::string_view> norm = nullopt) {                                                     \
    return fft_##name(input, size, dim, norm);                                                                        \
  }                                                                                                                   \
  inline Tensor name##2(const Tensor& input, OptionalIntArrayRef sizes = nullopt,                                     \
                        IntArrayRef dims = weft::detail::kLastTwoDims, optional<std::string_view> norm = nullopt) {   \
    return fft_##name##2(input, sizes, dims, norm);                                                                   \
  }                                                                                                                   \
  inline Tensor name##n(const Tensor& input, OptionalIntArrayRef sizes = nullopt, OptionalIntArrayRef dims = nullopt, \
                        optional<std::string_view> norm = nullopt) {                                                  \
    return fft_##name##n(input, sizes, dims, norm);                                                                   \
  }
WEFT_FFTS(fft)
WEFT_FFTS(ifft)
WEFT_FFTS(rfft)
WEFT_FFTS(irfft)
WEFT_FFTS(hfft)
WEFT_FFTS(ihfft)
#undef WEFT_FFTS

inline Tensor fftfreq(int64_t size, double spacing, const TensorOptions& options = {}) {
  return fft_fftfreq(size, spacing, options);
}
inline Tensor fftfreq(int64_t size, const TensorOptions& options = {}) { return fft_fftfreq(size, 1, options); }
inline Tensor rfftfreq(int64_t size, double spacing, const TensorOptions& options = {}) {
  return fft_rfftfreq(size, spacing, options);
}
inline Tensor rfftfreq(int64_t size, const TensorOptions& options = {}) { return fft_rfftfreq(size, 1, options); }
inline Tensor fftshift(const Tensor& input, OptionalIntArrayRef dims = nullopt) { return fft_fftshift(input, dims); }
inline Tensor ifftshift(const Tensor& input, OptionalIntArrayRef dims = nullopt) { return fft_ifftshift(input, dims); }
}  // namespace fft
// NOLINTEND(bugprone-macro-parentheses, misc-unused-using-decls)

}  // namespace torch
