#include "ops/fourier/transform.hpp"

#include <bit>
#include <numbers>

#include "kernels/cuda/fft.hpp"
#include "weft/execution.hpp"
#include "weft/external_op.hpp"

namespace weft::fourier {
namespace {

// A vector, ready to broadcast along `dim` of `like`.
Tensor along(const Tensor& vector, const Tensor& like, int64_t dim) {
  Ints shape(like.dim() - dim, 1);
  shape.front() = -1;
  return vector.view(shape);
}

// Whether a number of a real signal's half spectrum stands for its conjugate too. The others are real.
Tensor is_paired(const Tensor& spectrum, int64_t dim, int64_t length) {
  const Tensor frequencies = weft::arange((length / 2) + 1, spectrum.options().dtype(kInt64));
  return along((frequencies > 0) & (frequencies * 2 < length), spectrum, dim);
}

Tensor times_where_paired(const Tensor& spectrum, int64_t dim, int64_t length, double factor) {
  return scaled(spectrum,
                weft::where(is_paired(spectrum, dim, length), factor, 1.0).to(toRealValueType(spectrum.dtype())));
}

// The conjugate transpose of the transform.
Tensor adjoint_of(const char* op, FftKind kind, const Tensor& gradient, int64_t dim, int64_t length) {
  switch (kind) {
    case FftKind::forward: return transform(op, FftKind::inverse, gradient, dim, length);
    case FftKind::inverse: return transform(op, FftKind::forward, gradient, dim, length);
    case FftKind::from_real:
      return transform(op, FftKind::to_real, times_where_paired(gradient, dim, length, 0.5), dim, length);
    case FftKind::to_real: break;
  }
  return times_where_paired(transform(op, FftKind::from_real, gradient, dim, length), dim, length, 2);
}

Tensor by_library(const char* op, FftKind kind, const Tensor& input, int64_t dim, int64_t length) {
  const IntArrayRef sizes = input.sizes();
  const kernels::FftShape shape{.kind = kind,
                                .dtype = toRealValueType(input.dtype()),
                                .outer = trace::numel(sizes.slice(0, dim)),
                                .length = length,
                                .inner = trace::numel(sizes.slice(dim + 1))};
  TensorSpec result{.sizes = sizes.vec(), .dtype = kind == FftKind::to_real ? shape.dtype : toComplexType(shape.dtype)};
  result.sizes[dim] = kind == FftKind::from_real ? (length / 2) + 1 : length;
  const auto run = [shape](InputBuffers in, OutputBuffers out) {
    if (out[0].bytes.empty()) return;
    if (in[0].device.is_cuda())
      return kernels::cuda::fft(in[0].device.index(), shape, in[0].bytes, out[0].bytes.data());
    kernels::fft(shape, in[0].bytes.data(), out[0].bytes.data(), get_num_threads());
  };
  const auto gradient = [=](TensorList gradients, TensorList /*saved*/) {
    const trace::OpScope scope(op);
    return std::vector{adjoint_of(op, kind, gradients[0], dim, length)};
  };
  return ExternalOp{.name = op,
                    .shapes = [result](TensorList /*inputs*/) { return std::vector{result}; },
                    .run = run,
                    .gradient = gradient,
                    .takes_device_memory = true}(input)[0];
}

// Eigen takes a time in proportion to each prime factor. Beyond this one, a convolution of twice the length is faster.
bool has_large_factor(int64_t length) {
  constexpr int64_t kLargestFactor = 100;
  for (int64_t factor = 2; factor <= kLargestFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length > 1;
}

// Bluestein's identity, 2jk = j² + k² - (k - j)², makes a transform a convolution, whose length may be a power of two.
Tensor by_convolution(const char* op, bool is_inverse, const Tensor& lines) {
  const int64_t length = lines.size(-1);
  if (length == 1) return lines.clone();
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>((2 * length) - 1)));
  const Tensor squares = weft::arange(length, lines.options().dtype(kInt64)).square().remainder(2 * length);
  const Tensor angles = squares.to(kFloat64) * ((is_inverse ? 1 : -1) * std::numbers::pi / static_cast<double>(length));
  const Tensor chirp = weft::complex(angles.cos(), angles.sin()).to(lines.dtype());
  const auto spectrum_of = [&](const Tensor& x) { return by_library(op, FftKind::forward, x, x.dim() - 1, padded); };
  const Tensor filter =
      weft::cat({chirp, chirp.new_zeros({padded + 1 - (2 * length)}), chirp.slice(0, 1).flip(0)}).conj();
  const Tensor product = spectrum_of(weft::constant_pad_nd(lines * chirp, {0, padded - length})) *
                         scaled(spectrum_of(filter), 1 / static_cast<double>(padded));
  return by_library(op, FftKind::inverse, product, lines.dim() - 1, padded).slice(-1, 0, length) * chirp;
}

// The same for any kind, along the last dim.
Tensor by_convolution(const char* op, FftKind kind, const Tensor& lines, int64_t length) {
  if (kind == FftKind::from_real)
    return by_convolution(op, /*is_inverse=*/false, lines.to(toComplexType(lines.dtype())))
        .slice(-1, 0, (length / 2) + 1)
        .contiguous();
  if (kind != FftKind::to_real) return by_convolution(op, kind == FftKind::inverse, lines);
  const Tensor doubled = times_where_paired(lines, lines.dim() - 1, length, 2);
  return weft::real(
             by_convolution(op, /*is_inverse=*/true, weft::constant_pad_nd(doubled, {0, length - lines.size(-1)})))
      .contiguous();
}

}  // namespace

Tensor scaled(const Tensor& input, const Operand& factors) {
  if (!input.is_complex()) return input * factors;
  const Tensor pairs = weft::view_as_real(input);
  return wrap(
      as_complex(read(factors.tensor() != nullptr ? pairs * factors.tensor()->unsqueeze(-1) : pairs * factors)));
}

Tensor transform(const char* op, FftKind kind, const Tensor& input, int64_t dim, int64_t length) {
  WEFT_CHECK(length <= kernels::kLongestFft, op, ": a signal may have ", kernels::kLongestFft, " points, and not ",
             length);
  if (length == 1 || (input.is_cpu() && has_large_factor(length)))
    return by_convolution(op, kind, input.movedim(dim, -1), length).movedim(-1, dim);
  if (input.is_cpu()) return by_library(op, kind, input, dim, length);
  const int64_t last = input.dim() - 1;
  Tensor lines = input.movedim(dim, last);
  if (kind == FftKind::to_real)
    lines = weft::complex(weft::real(lines), weft::where(is_paired(lines, last, length), weft::imag(lines), 0));
  return by_library(op, kind, lines, last, length).movedim(last, dim);
}

}  // namespace weft::fourier
