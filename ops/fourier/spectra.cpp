// The transforms of `torch::fft`, and the frequencies of their results.
#include <cmath>
#include <numeric>

#include "ops/fourier/transform.hpp"

namespace weft {
namespace {

using fourier::FftKind;

enum class Direction : uint8_t { forward, inverse };
// The last of the dims has half a spectrum on the side that is not real.
enum class Signal : uint8_t { complex, real_input, real_output };

struct FourierAxis {
  int64_t dim = 0;
  int64_t length = 0;
};

// With no dims, they are the last ones, or all.
std::vector<FourierAxis> axes_of(const char* op, Signal signal, const Tensor& input, OptionalIntArrayRef sizes,
                                 OptionalIntArrayRef dims) {
  Ints listed = dims ? trace::to_ints(*dims) : Ints(sizes ? std::ssize(*sizes) : input.dim());
  if (!dims) std::iota(listed.begin(), listed.end(), -std::ssize(listed));
  WEFT_CHECK(!sizes || sizes->size() == listed.size(), op, ": there are ", sizes->size(), " sizes for ", listed.size(),
             " dims");
  WEFT_CHECK(signal == Signal::complex || !listed.empty(), op, ": needs a dim to transform");
  runtime::listed_dims(op, listed, input.dim());
  std::vector<FourierAxis> axes;
  for (size_t at = 0; at < listed.size(); ++at) {
    const int64_t dim = runtime::existing_dim(op, listed[at], input);
    const bool is_half = signal == Signal::real_output && at + 1 == listed.size();
    const int64_t own = is_half ? 2 * (input.size(dim) - 1) : input.size(dim);
    axes.push_back({.dim = dim, .length = !sizes || (*sizes)[at] == -1 ? own : (*sizes)[at]});
    WEFT_CHECK(axes.back().length >= 1, op, ": a signal cannot have ", axes.back().length, " points");
  }
  return axes;
}

Tensor cut_or_padded(const Tensor& input, int64_t dim, int64_t extent) {
  if (extent <= input.size(dim)) return input.slice(dim, 0, extent);
  Ints widths(2 * (input.dim() - dim), 0);
  widths.back() = extent - input.size(dim);
  return weft::constant_pad_nd(input, widths);
}

double scale_for(const char* op, Direction direction, optional<std::string_view> norm, double points) {
  const std::string_view name = norm.value_or("backward");
  if (name == "ortho") return 1 / std::sqrt(points);
  WEFT_CHECK(name == "backward" || name == "forward", op,
             R"(: the norm is "backward", "forward" or "ortho", and not ")", name, '"');
  return (name == "forward") == (direction == Direction::forward) ? 1 / points : 1;
}

Tensor spectral(const char* op, Direction direction, Signal signal, const Tensor& input, OptionalIntArrayRef sizes,
                OptionalIntArrayRef dims, optional<std::string_view> norm) {
  const ScalarType dtype = isDifferentiableType(input.dtype()) ? input.dtype() : get_default_dtype();
  WEFT_CHECK(elementSize(dtype) > 2 && (signal != Signal::real_input || !isComplexType(dtype)), op, ": ",
             dtype_name(dtype), " tensors are not supported");
  const std::vector<FourierAxis> axes = axes_of(op, signal, input, sizes, dims);
  const bool is_forward = direction == Direction::forward;
  // The transform of a Hermitian signal is that of its conjugate in the other direction.
  const bool is_hermitian = signal == (is_forward ? Signal::real_output : Signal::real_input);
  const FftKind kind = is_forward != is_hermitian ? FftKind::forward : FftKind::inverse;

  Tensor x = input.to(signal == Signal::real_input ? dtype : toComplexType(dtype));
  if (axes.empty()) return x.clone();
  if (is_hermitian) x = x.conj();
  double points = 1;
  for (const FourierAxis& axis : axes) {
    const bool is_half = signal == Signal::real_output && &axis == &axes.back();
    x = cut_or_padded(x, axis.dim, is_half ? (axis.length / 2) + 1 : axis.length);
    points *= static_cast<double>(axis.length);
  }
  const double scale = scale_for(op, direction, norm, points);
  const auto apply = [&](FftKind step, const FourierAxis& axis) {
    x = fourier::transform(op, step, x, axis.dim, axis.length);
  };
  if (signal == Signal::real_input) apply(FftKind::from_real, axes.back());
  for (size_t at = 0; at + 1 < axes.size(); ++at) apply(kind, axes[at]);
  if (signal != Signal::real_input) apply(signal == Signal::complex ? kind : FftKind::to_real, axes.back());
  if (is_hermitian) x = x.conj();
  return scale == 1 ? x : fourier::scaled(x, scale);
}

Tensor frequencies(const char* op, const Tensor& cycles, int64_t size, double spacing, const TensorOptions& options) {
  runtime::check_floating(op, options.dtype());
  return (cycles.to(kFloat64) / (static_cast<double>(size) * spacing))
      .to(options.dtype())
      .requires_grad_(options.requires_grad());
}

Tensor shifted(const char* op, const Tensor& input, OptionalIntArrayRef dims, int sign) {
  Ints listed = dims ? trace::to_ints(*dims) : Ints(input.dim());
  if (!dims) std::iota(listed.begin(), listed.end(), 0);
  Ints shifts;
  for (const int64_t dim : listed) shifts.push_back(sign * (input.size(runtime::existing_dim(op, dim, input)) / 2));
  return listed.empty() ? input.clone() : input.roll(shifts, listed);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is defined here.
#define WEFT_DEFINE_FFTS(name, ...)                                                                                 \
  Tensor native::name(const Tensor& input, const optional<SymInt>& size, int64_t dim,                               \
                      optional<std::string_view> norm) {                                                            \
    return spectral(#name, __VA_ARGS__, input, IntArrayRef(size ? size->guard_int() : -1), IntArrayRef(dim), norm); \
  }                                                                                                                 \
  Tensor native::name##2(const Tensor& input, OptionalIntArrayRef sizes, IntArrayRef dims,                          \
                         optional<std::string_view> norm) {                                                         \
    return spectral(#name "2", __VA_ARGS__, input, sizes, dims, norm);                                              \
  }                                                                                                                 \
  Tensor native::name##n(const Tensor& input, OptionalIntArrayRef sizes, OptionalIntArrayRef dims,                  \
                         optional<std::string_view> norm) {                                                         \
    return spectral(#name "n", __VA_ARGS__, input, sizes, dims, norm);                                              \
  }
// NOLINTEND(bugprone-macro-parentheses)

WEFT_DEFINE_FFTS(fft_fft, Direction::forward, Signal::complex)
WEFT_DEFINE_FFTS(fft_ifft, Direction::inverse, Signal::complex)
WEFT_DEFINE_FFTS(fft_rfft, Direction::forward, Signal::real_input)
WEFT_DEFINE_FFTS(fft_irfft, Direction::inverse, Signal::real_output)
WEFT_DEFINE_FFTS(fft_hfft, Direction::forward, Signal::real_output)
WEFT_DEFINE_FFTS(fft_ihfft, Direction::inverse, Signal::real_input)

#undef WEFT_DEFINE_FFTS

Tensor native::fft_fftfreq(int64_t size, double spacing, const TensorOptions& options) {
  trace::check_shape("fft_fftfreq", size);
  const Tensor steps = weft::arange(size, options.dtype(kInt64).requires_grad(false));
  return frequencies("fft_fftfreq", weft::where(steps * 2 < size, steps, steps - size), size, spacing, options);
}

Tensor native::fft_rfftfreq(int64_t size, double spacing, const TensorOptions& options) {
  trace::check_shape("fft_rfftfreq", size);
  return frequencies("fft_rfftfreq", weft::arange((size / 2) + 1, options.dtype(kInt64).requires_grad(false)), size,
                     spacing, options);
}

Tensor native::fft_fftshift(const Tensor& input, OptionalIntArrayRef dims) {
  return shifted("fft_fftshift", input, dims, 1);
}

Tensor native::fft_ifftshift(const Tensor& input, OptionalIntArrayRef dims) {
  return shifted("fft_ifftshift", input, dims, -1);
}

}  // namespace weft
