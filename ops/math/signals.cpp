// Window functions, and integrals, derivatives and covariances of samples.
#include <functional>
#include <numbers>
#include <numeric>

#include "autograd/vjp.hpp"
#include "ops/composite.hpp"

namespace weft {
namespace {

// `shape` maps the phases, from 0 to 1 across the window, to its values.
Tensor window(const char* op, int64_t length, bool periodic, const TensorOptions& options,
              const std::function<Tensor(const Tensor&)>& shape) {
  trace::check_shape(op, length);
  runtime::check_floating(op, options.dtype());
  if (length <= 1) return weft::ones({length}, options);
  const Tensor steps = weft::arange(length, options.dtype(kFloat64).requires_grad(false));
  return shape(steps / (periodic ? length : length - 1)).to(options.dtype()).requires_grad_(options.requires_grad());
}

Tensor harmonic(const Tensor& phases, int order) { return (phases * (2 * std::numbers::pi * order)).cos(); }

Tensor hann(const Tensor& phases) { return 0.5 - (0.5 * harmonic(phases, 1)); }
Tensor blackman(const Tensor& phases) { return 0.42 - (0.5 * harmonic(phases, 1)) + (0.08 * harmonic(phases, 2)); }
Tensor bartlett(const Tensor& phases) { return 1 - ((2 * phases) - 1).abs(); }

Tensor neighbour_sums(const Tensor& y, int64_t dim) {
  WEFT_CHECK(y.dtype() != kBool, "trapezoid: the samples cannot be bool");
  return y.slice(dim, 0, -1) + y.slice(dim, 1);
}

// Twice the area of each trapezoid.
Tensor doubled_areas(const char* op, const Tensor& y, const Tensor& x, int64_t dim) {
  const int64_t from_end = runtime::existing_dim(op, dim, y) - y.dim();
  Tensor positions = x;
  if (x.dim() == 1) {
    Ints along(-from_end, 1);
    along.front() = -1;
    positions = x.reshape(along);
  }
  WEFT_CHECK(positions.dim() >= -from_end &&
                 runtime::may_equal(shape_of(positions)[positions.dim() + from_end], shape_of(y)[y.dim() + from_end]),
             op, ": samples of shape ", y.sizes(), " do not suit positions of shape ", x.sizes());
  const Tensor widths = positions.slice(from_end, 1) - positions.slice(from_end, 0, -1);
  return neighbour_sums(y, from_end) * widths;
}

// The slopes along the last dim, of the parabola through each point and its neighbours. `steps` are between the points.
Tensor slopes(const Tensor& y, const Tensor& steps, bool is_uniform, int64_t edge_order) {
  const Tensor chords = y.diff() / steps;
  if (y.size(-1) == 2) return weft::cat({chords, chords}, -1);
  const Tensor bends = chords.diff() / neighbour_sums(steps, 0);
  // With equal steps, a point takes no part in its own slope.
  const Tensor inner = is_uniform ? (y.slice(-1, 2) - y.slice(-1, 0, -2)) / neighbour_sums(steps, 0)
                                  : chords.slice(-1, 0, -1) + (bends * steps.slice(0, 0, -1));
  Tensor first = chords.slice(-1, 0, 1);
  Tensor last = chords.slice(-1, -1);
  if (edge_order == 2) {
    first = first - (bends.slice(-1, 0, 1) * steps[0]);
    last = last + (bends.slice(-1, -1) * steps[-1]);
  }
  return weft::cat({first, inner, last}, -1);
}

// `steps_of` takes a position in the list of dims, and that dim's size.
std::vector<Tensor> slopes_by_dim(const Tensor& y, OptionalIntArrayRef dims, bool is_uniform, int64_t edge_order,
                                  const std::function<Tensor(size_t, int64_t)>& steps_of) {
  WEFT_CHECK(edge_order == 1 || edge_order == 2, "gradient: edge_order must be 1 or 2, but it is ", edge_order);
  Ints listed = dims ? trace::to_ints(*dims) : Ints(y.dim());
  if (!dims) std::iota(listed.begin(), listed.end(), 0);
  const Tensor floating = runtime::in_floating_dtype(y);
  std::vector<Tensor> results;
  for (const int64_t dim : listed) {
    const int64_t size = y.size(runtime::existing_dim("gradient", dim, y));
    WEFT_CHECK(size > edge_order, "gradient: dim ", dim, " of shape ", y.sizes(), " has too few samples");
    const Tensor wide = runtime::in_compute_dtype(floating).movedim(dim, -1);
    const Tensor steps = steps_of(results.size(), size).to(toRealValueType(wide.dtype()));
    results.push_back(slopes(wide, steps, is_uniform, edge_order).movedim(-1, dim).to(floating.dtype()));
    if (!steps.requires_grad()) keep_saved_constants(read(results.back()), read(y));
  }
  return results;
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
  return weft::hamming_window(length, periodic, 0.54, options);
}
Tensor native::hamming_window(int64_t length, bool periodic, double alpha, const TensorOptions& options) {
  return weft::hamming_window(length, periodic, alpha, 0.46, options);
}
Tensor native::hamming_window(int64_t length, bool periodic, double alpha, double beta, const TensorOptions& options) {
  return window("hamming_window", length, periodic, options,
                [=](const Tensor& phases) { return alpha - (beta * harmonic(phases, 1)); });
}

Tensor native::kaiser_window(int64_t length, const TensorOptions& options) {
  return weft::kaiser_window(length, true, options);
}
Tensor native::kaiser_window(int64_t length, bool periodic, const TensorOptions& options) {
  return weft::kaiser_window(length, periodic, 12.0, options);
}
Tensor native::kaiser_window(int64_t length, bool periodic, double beta, const TensorOptions& options) {
  return window("kaiser_window", length, periodic, options, [beta](const Tensor& phases) {
    return ((phases * (1 - phases)).sqrt() * (2 * beta)).i0() / phases.new_full({}, beta).i0();
  });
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
  return doubled_areas("trapezoid", y, x, dim).sum(runtime::existing_dim("trapezoid", dim, y) - y.dim()) / 2;
}

Tensor native::cumulative_trapezoid(const Tensor& y, const Tensor& x, int64_t dim) {
  const char* const op = "cumulative_trapezoid";
  return doubled_areas(op, y, x, dim).cumsum(runtime::existing_dim(op, dim, y) - y.dim()) / 2;
}

Tensor native::cumulative_trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const int64_t at = runtime::existing_dim("cumulative_trapezoid", dim, y);
  return neighbour_sums(y, at).cumsum(at) * (dx.toDouble() / 2);
}

std::vector<Tensor> native::gradient(const Tensor& y, const optional<Scalar>& spacing, OptionalIntArrayRef dims,
                                     int64_t edge_order) {
  return slopes_by_dim(y, dims, /*is_uniform=*/true, edge_order, [&](size_t /*at*/, int64_t size) {
    return y.new_full({size - 1}, spacing.value_or(1), kFloat64);
  });
}

std::vector<Tensor> native::gradient(const Tensor& y, ArrayRef<Scalar> spacings, OptionalIntArrayRef dims,
                                     int64_t edge_order) {
  WEFT_CHECK(std::ssize(spacings) == (dims ? std::ssize(*dims) : y.dim()), "gradient: needs one spacing for each dim");
  return slopes_by_dim(y, dims, /*is_uniform=*/true, edge_order,
                       [&](size_t at, int64_t size) { return y.new_full({size - 1}, spacings[at], kFloat64); });
}

std::vector<Tensor> native::gradient(const Tensor& y, TensorList positions, OptionalIntArrayRef dims,
                                     int64_t edge_order) {
  WEFT_CHECK(std::ssize(positions) == (dims ? std::ssize(*dims) : y.dim()),
             "gradient: needs one vector of positions for each dim");
  return slopes_by_dim(y, dims, /*is_uniform=*/false, edge_order, [&](size_t at, int64_t size) {
    WEFT_CHECK(positions[at].sizes() == IntArrayRef(size), "gradient: ", size,
               " samples do not suit positions of shape ", positions[at].sizes());
    return positions[at].diff();
  });
}

Tensor native::trapezoid(const Tensor& y, const Scalar& dx, int64_t dim) {
  const int64_t at = runtime::existing_dim("trapezoid", dim, y);
  return neighbour_sums(y, at).sum(at) * (dx.toDouble() / 2);
}

Tensor native::trapz(const Tensor& y, const Tensor& x, int64_t dim) { return weft::trapezoid(y, x, dim); }
Tensor native::trapz(const Tensor& y, double dx, int64_t dim) { return weft::trapezoid(y, dx, dim); }

Tensor native::cov(const Tensor& input, int64_t correction, const optional<Tensor>& frequencies,
                   const optional<Tensor>& importances) {
  WEFT_CHECK(input.dim() <= 2 && input.dtype() != kBool, "cov: needs numbers in at most 2 dims, but the input is ",
             dtype_name(input.dtype()), " of shape ", input.sizes());
  WEFT_CHECK(!input.is_complex(), "cov: complex tensors are not supported");
  const ScalarType dtype = input.is_floating_point() ? input.scalar_type() : get_default_dtype_as_scalartype();
  const Tensor rows = weft::atleast_2d(runtime::in_compute_dtype(input.to(dtype)));
  if (!runtime::is_given(frequencies) && !runtime::is_given(importances)) {
    const Tensor centred = rows - rows.mean(1, /*keepdim=*/true);
    return (centred.mm(centred.t()) / std::max<int64_t>(rows.size(1) - correction, 0)).squeeze().to(dtype);
  }
  const auto weights_of = [&](const optional<Tensor>& given) {
    if (!runtime::is_given(given)) return rows.new_ones({rows.size(1)});
    WEFT_CHECK(given->sizes() == IntArrayRef(rows.size(1)) && !(*given < 0).any().item<bool>(),
               "cov: needs a weight for each of ", rows.size(1), " observations, and none negative");
    return given->to(rows.dtype());
  };
  const Tensor importance = weights_of(importances);
  const Tensor weights = weights_of(frequencies) * importance;
  const Tensor total = weights.sum();
  const Tensor centred = rows - ((rows * weights).sum(1, /*keepdim=*/true) / total);
  const Tensor freedom = (total - ((weights * importance).sum() * correction / total)).clamp_min(0);
  return ((centred * weights).mm(centred.t()) / freedom).squeeze().to(dtype);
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
