// Where weft may differ from libtorch, and why. docs/numerics.md has the same list for users.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace weft::oracle {

enum class Leeway : uint8_t {
  tied_indices,    // PyTorch leaves the order of equal elements open. weft's is that of their indices.
  sorted_nan,      // PyTorch leaves open where NaN sorts to.
  no_nan,          // libtorch's method gives NaN, where weft's may give a number.
  overflows,       // libtorch's method gives an infinity, where weft's may give a number.
  out_of_range,    // The inputs are beyond the range that weft documents.
  nan_for_number,  // weft's method may give NaN.
  open_gradient,   // There is no derivative, and libtorch's choice varies with the path that it takes.
  float32_digits,  // libtorch's float64 derivative has fewer digits, from a constant or a short series.
  cancels,         // libtorch's formula cancels even in float64, so its result has no digits below 1e-13.
  normwise,        // Every input is mixed into every output, so errors are relative to the largest element.
  dense_result,    // libtorch's result keeps the gaps of its input.
  unused_input,    // libtorch gives zeros for an input that the first derivative does not depend on.
};

struct KnownDifference {
  std::string_view op;
  std::string_view cases;  // A part of their names.
  Leeway leeway;
};

inline constexpr auto kKnownDifferences = std::to_array<KnownDifference>({
    {"sort", "", Leeway::tied_indices},
    {"argsort", "", Leeway::tied_indices},
    {"topk", "", Leeway::tied_indices},
    {"kthvalue", "", Leeway::tied_indices},
    {"median", "", Leeway::tied_indices},
    {"quantile", "", Leeway::tied_indices},
    {"msort", "", Leeway::tied_indices},
    {"nanmedian", "", Leeway::tied_indices},
    {"nanquantile", "", Leeway::tied_indices},
    {"unique", "NaN", Leeway::sorted_nan},
    // libtorch divides the product by each factor, and weft multiplies the others.
    {"prod", "", Leeway::no_nan},
    {"scatter_reduce", "prod", Leeway::no_nan},
    // libtorch multiplies by 0 what does not count: a masked score, or a pixel beyond the edge.
    {"scaled_dot_product_attention", "", Leeway::no_nan},
    {"interpolate", "kBilinear", Leeway::no_nan},
    {"upsample_bilinear2d", "linear", Leeway::no_nan},
    // libtorch subtracts one infinity from another.
    {"batch_norm", "NaN and infinities", Leeway::no_nan},
    {"binary_cross_entropy_with_logits", "infinit", Leeway::no_nan},
    {"remainder", "infinit", Leeway::no_nan},
    {"var_mean", "infinit", Leeway::no_nan},
    {"ctc_loss", "infinit", Leeway::no_nan},
    {"cdist", "NaN", Leeway::no_nan},
    {"angle", "infinit", Leeway::no_nan},
    {"trapezoid", "infinit", Leeway::no_nan},
    {"grid_sampler", "", Leeway::no_nan},
    // libtorch's gradients divide the result by an input, or take the logarithm of a count that is not used.
    {"copysign", "", Leeway::no_nan},
    {"poisson_nll_loss", "", Leeway::no_nan},
    // libtorch takes the exponential first.
    {"soft_margin_loss", "", Leeway::no_nan},
    {"soft_margin_loss", "", Leeway::overflows},
    // A log-probability below -1e29 counts as minus infinity.
    {"ctc_loss", "magnitude", Leeway::out_of_range},
    {"ctc_loss", "1e25", Leeway::out_of_range},
    // With `zero_infinity`, libtorch's loss is 0 for a target that is too long, whatever the scores.
    {"ctc_loss", "NaN and", Leeway::nan_for_number},
    // A weight that is not finite meets the zeros that a convolution is padded with.
    {"conv2d", "NaN and infinities", Leeway::nan_for_number},
    {"conv_transpose2d", "NaN and infinities", Leeway::nan_for_number},
    {"conv3d", "NaN and infinities", Leeway::nan_for_number},
    {"conv_transpose3d", "NaN and infinities", Leeway::nan_for_number},
    // The variance, or every score, overflows in both. libtorch then gives zeros.
    {"layer_norm", "every magnitude", Leeway::nan_for_number},
    {"scaled_dot_product_attention", "times 1e20", Leeway::nan_for_number},
    // Products overflow to opposite infinities. libtorch's fused multiply-add never rounds the second.
    {"embedding_bag", "times 1e20", Leeway::nan_for_number},
    {"cross", "times 1e20", Leeway::nan_for_number},
    {"cosine_embedding_loss", "every magnitude", Leeway::nan_for_number},
    // Two scores of 6e26 round to one number, and each takes half the weight.
    {"scaled_dot_product_attention", "[2, 3, 6, 4], kFloat32, every magnitude", Leeway::open_gradient},
    {"clamp", "NaN", Leeway::open_gradient},
    {"pow", "a.pow(-0.5) on [7], kFloat32, one minus infinity", Leeway::open_gradient},
    {"pow", "a.pow(-0.5) on [7], kFloat32, the first input minus infinity", Leeway::open_gradient},
    {"elu", "NaN and", Leeway::open_gradient},
    {"selu", "NaN and", Leeway::open_gradient},
    {"hardtanh", "NaN", Leeway::open_gradient},
    {"hardswish", "NaN and", Leeway::open_gradient},
    {"smooth_l1_loss", "Sum, 0)", Leeway::open_gradient},
    {"celu", "NaN and", Leeway::open_gradient},
    {"hardshrink", "NaN", Leeway::open_gradient},
    {"softshrink", "NaN", Leeway::open_gradient},
    {"cumprod", "NaN and", Leeway::open_gradient},
    {"digamma", "", Leeway::open_gradient},
    {"renorm", "NaN", Leeway::open_gradient},
    // The sums are in another order, so other terms overflow or cancel.
    {"addr", "every magnitude", Leeway::open_gradient},
    {"grid_sampler", "infinity", Leeway::open_gradient},
    {"grid_sampler", "times 1e-4", Leeway::open_gradient},
    {"grid_sampler", "the first input constant", Leeway::open_gradient},
    // libtorch 2.14 gives these the gradients of `minimum` and `maximum`. weft's go to the input that was returned.
    {"fmin", "NaN", Leeway::open_gradient},
    {"fmin", "ties", Leeway::open_gradient},
    {"fmax", "NaN", Leeway::open_gradient},
    {"fmax", "ties", Leeway::open_gradient},
    // libtorch takes the direction from the result, which loses it unless the magnitude is positive and finite.
    {"polar", "", Leeway::open_gradient},
    // The slope at an end comes from the same differences as its neighbour's.
    {"gradient", "infinit", Leeway::nan_for_number},
    {"select_scatter", "gapped", Leeway::dense_result},
    // Near 0, libtorch's derivative cancels.
    {"sinc", "", Leeway::open_gradient},
    {"sinc", "kFloat64", Leeway::float32_digits},
    {"lgamma", "kFloat64", Leeway::float32_digits},
    {"digamma", "kFloat64", Leeway::float32_digits},
    {"hardsigmoid", "kFloat64", Leeway::float32_digits},
    {"binary_cross_entropy", "kFloat64", Leeway::float32_digits},
    {"expm1", "", Leeway::cancels},
    {"binary_cross_entropy_with_logits", "", Leeway::cancels},
    {"copysign", "kFloat64", Leeway::unused_input},
    {"group_norm", "kFloat64", Leeway::unused_input},
    // Which parts of a spectrum a NaN or an infinity reaches depends on the algorithm.
    {"fft_fft", "infinit", Leeway::nan_for_number},
    {"fft_fft", "infinit", Leeway::no_nan},
    {"fft_fft", "one NaN", Leeway::nan_for_number},
    {"fft_rfft", "infinit", Leeway::out_of_range},
    {"fft_rfft", "one NaN", Leeway::nan_for_number},
    {"fft_irfft", "infinit", Leeway::nan_for_number},
    {"fft_irfft", "infinit", Leeway::no_nan},
    {"fft_irfft", "one NaN", Leeway::nan_for_number},
    {"stft", "infinit", Leeway::nan_for_number},
    {"stft", "infinit", Leeway::no_nan},
    {"stft", "one NaN", Leeway::nan_for_number},
    {"stft", "NaN and", Leeway::out_of_range},
    {"istft", "infinit", Leeway::nan_for_number},
    {"istft", "infinit", Leeway::no_nan},
    {"fft_fft", "every magnitude", Leeway::normwise},
    {"fft_irfft", "every magnitude", Leeway::normwise},
    {"fft_irfft", "every magnitude", Leeway::nan_for_number},
    {"complex functions", "pow(1.5)) on [7][7], kFloat32, every magnitude", Leeway::normwise},
    {"fft_irfft", "1e-25", Leeway::normwise},
    {"stft", "every magnitude", Leeway::normwise},
    // Complex arithmetic follows the formulas on the parts, and not the rules of C for poles, infinities and overflow.
    {"complex magnitude", "infinit", Leeway::no_nan},
    {"complex magnitude", "sgn", Leeway::open_gradient},
    {"complex matmul", "infinit", Leeway::no_nan},
    {"complex functions", "", Leeway::no_nan},
    {"complex functions", "infinit", Leeway::nan_for_number},
    {"complex functions", "kinks", Leeway::nan_for_number},
    {"complex functions", "exp()) on [5, 19][5, 19], kFloat32, times 50", Leeway::out_of_range},
    // In the far tails libtorch's formulas cancel or overflow, and at the poles it has no one choice.
    {"special_erfcx", "", Leeway::cancels},
    {"special_erfcx", "infinit", Leeway::no_nan},
    {"special_ndtr", "", Leeway::cancels},
    {"igamma", "", Leeway::cancels},
    {"special_log_ndtr", "", Leeway::no_nan},
    {"special_log_ndtr", "", Leeway::overflows},
    {"logcumsumexp", "infinit", Leeway::no_nan},
    {"logcumsumexp", "times 1e2", Leeway::open_gradient},
    {"igamma", "NaN and", Leeway::nan_for_number},
    {"polygamma", "infinit", Leeway::no_nan},
    {"polygamma", "kinks", Leeway::nan_for_number},
    {"polygamma", "NaN and", Leeway::nan_for_number},
    {"mvlgamma", "kinks", Leeway::open_gradient},
    {"mvlgamma", "kFloat64", Leeway::float32_digits},
    {"polygamma", "kFloat64", Leeway::float32_digits},
});

inline bool has_leeway(std::string_view case_name, Leeway leeway) {
  return std::ranges::any_of(kKnownDifferences, [&](const KnownDifference& known) {
    return known.leeway == leeway && case_name.substr(0, case_name.find(':')) == known.op &&
           case_name.find(known.cases) != std::string_view::npos;
  });
}

}  // namespace weft::oracle
