// Window functions, and integrals and covariances of samples.
#include <numbers>

#include "ops/composite.hpp"

namespace weft {
namespace {

// `shape` maps the phases, from 0 to 1 across the window, to its values.
Tensor window(const char* op, int64_t length, bool periodic, const TensorOptions& options,
              Tensor (*shape)(const Tensor&)) {
  trace::check_shape(op, length);
  runtime::check_floating(op, options.dtype());
  if (length <= 1) return weft::ones({length}, options);
  const Tensor steps = weft::arange(length, options.dtype(kFloat64).requires_grad(false));
  return shape(steps / (periodic ? length : length - 1)).to(options.dtype()).requires_grad_(options.requires_grad());
}

Tensor harmonic(const Tensor& phases, int order) { return (phases * (2 * std::numbers::pi * order)).cos(); }

Tensor hann(const Tensor& phases) { return 0.5 - (0.5 * harmonic(phases, 1)); }
Tensor hamming(const Tensor& phases) { return 0.54 - (0.46 * harmonic(phases, 1)); }
Tensor blackman(const Tensor& phases) { return 0.42 - (0.5 * harmonic(phases, 1)) + (0.08 * harmonic(phases, 2)); }
Tensor bartlett(const Tensor& phases) { return 1 - ((2 * phases) - 1).abs(); }

Tensor neighbour_sums(const Tensor& y, int64_t dim) {
  WEFT_CHECK(y.dtype() != kBool, "trapezoid: the samples cannot be bool");
  return y.slice(dim, 0, -1) + y.slice(dim, 1);
}

}  // namespace

Tensor native::hann_window(int64_t length, const TensorOptions& options) {
  return weft::hann_window(length, true, options);
}
Tensor native::hann_window(int64_t length, bool periodic, const TensorOptions& options) {
  return window("hann_window", length, periodic, options, hann);
}

Tensor native::hamming_window(int64_t length, const TensorOptions& options) {
  return weft::hamming_window(length, true, options);
}
Tensor native::hamming_window(int64_t length, bool periodic, const TensorOptions& options) {
  return window("hamming_window", length, periodic, options, hamming);
}

Tensor native::blackman_window(int64_t length, const TensorOptions& options) {
  return weft::blackman_window(length, true, options);
}
Tensor native::blackman_window(int64_t length, bool periodic, const TensorOptions& options) {
  return window("blackman_window", length, periodic, options, blackman);
}

Tensor native::bartlett_window(int64_t length, const TensorOptions& options) {
  return weft::bartlett_window(length, true, options);
}
Tensor native::bartlett_window(int64_t length, bool periodic, const TensorOptions& options) {
  return window("bartlett_window", length, periodic, options, bartlett);
}

Tensor native::trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  const int64_t from_end = runtime::existing_dim("trapezoid", dim, y) - y.dim();
  Tensor positions = x;
  if (x.dim() == 1) {
    Ints along(-from_end, 1);
    along.front() = -1;
    positions = x.reshape(along);
  }
  WEFT_CHECK(positions.dim() >= -from_end &&
                 runtime::may_equal(shape_of(positions)[positions.dim() + from_end], shape_of(y)[y.dim() + from_end]),
             "trapezoid: samples of shape ", y.sizes(), " do not suit positions of shape ", x.sizes());
  const Tensor widths = positions.slice(from_end, 1) - positions.slice(from_end, 0, -1);
  return (neighbour_sums(y, from_end) * widths).sum(from_end) / 2;
}

Tensor native::trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const int64_t at = runtime::existing_dim("trapezoid", dim, y);
  return neighbour_sums(y, at).sum(at) * (dx.toDouble() / 2);
}

Tensor native::trapz(const Tensor& y, const Tensor& x, int64_t dim) { return weft::trapezoid(y, x, dim); }
Tensor native::trapz(const Tensor& y, double dx, int64_t dim) { return weft::trapezoid(y, dx, dim); }

Tensor native::cov(const Tensor& input, int64_t correction) {
  WEFT_CHECK(input.dim() <= 2 && input.dtype() != kBool, "cov: needs numbers in at most 2 dims, but the input is ",
             dtype_name(input.dtype()), " of shape ", input.sizes());
  const ScalarType dtype = input.is_floating_point() ? input.scalar_type() : get_default_dtype_as_scalartype();
  const Tensor rows = weft::atleast_2d(runtime::in_compute_dtype(input.to(dtype)));
  const Tensor centred = rows - rows.mean(1, /*keepdim=*/true);
  return (centred.mm(centred.t()) / std::max<int64_t>(rows.size(1) - correction, 0)).squeeze().to(dtype);
}

Tensor native::corrcoef(const Tensor& input) {
  WEFT_CHECK(input.dim() <= 2, "corrcoef: needs at most 2 dims, but the shape is ", input.sizes());
  const Tensor covariances = runtime::in_compute_dtype(input).cov();
  const ScalarType dtype = input.is_floating_point() ? input.dtype() : covariances.dtype();
  if (covariances.dim() == 0) return (covariances / covariances).to(dtype);
  const Tensor deviations = covariances.diagonal().sqrt();
  return (covariances / deviations.unsqueeze(1) / deviations).clamp(-1, 1).to(dtype);
}

}  // namespace weft
