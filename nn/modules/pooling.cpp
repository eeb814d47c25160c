#include "weft/nn/pooling.hpp"

#include <numeric>

#include "weft/ops/creation.hpp"
#include "weft/ops/operators.hpp"
#include "weft/ops/pooling.hpp"

namespace weft::nn::functional {
namespace {

template <size_t kAxes>
using AxisSizes = std::array<int64_t, kAxes>;

template <size_t kAxes>
AxisSizes<kAxes> last_sizes(const Tensor& input) {
  WEFT_CHECK(std::cmp_greater(input.dim(), kAxes), "pooling: the input must have more than ", kAxes,
             " dims, but its shape is ", input.sizes());
  AxisSizes<kAxes> sizes{};
  for (size_t axis = 0; axis < kAxes; ++axis) sizes[axis] = input.size(-static_cast<int64_t>(kAxes - axis));
  return sizes;
}

template <size_t kAxes>
AxisSizes<kAxes> adaptive_sizes(const Tensor& input, const AdaptiveAvgPoolOptions<kAxes>& options) {
  AxisSizes<kAxes> sizes = last_sizes<kAxes>(input);
  for (size_t axis = 0; axis < kAxes; ++axis) sizes[axis] = options.output_size()->at(axis).value_or(sizes[axis]);
  return sizes;
}

template <size_t kAxes>
AxisSizes<kAxes> fractional_sizes(const Tensor& input, const FractionalMaxPoolOptions<kAxes>& options) {
  WEFT_CHECK(options.output_size().has_value() != options.output_ratio().has_value(),
             "fractional_max_pool: give either output_size or output_ratio");
  if (options.output_size()) return **options.output_size();
  AxisSizes<kAxes> sizes = last_sizes<kAxes>(input);
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const double ratio = (*options.output_ratio())->at(axis);
    WEFT_CHECK(ratio > 0 && ratio < 1, "fractional_max_pool: output_ratio must be between 0 and 1, but it is ", ratio);
    sizes[axis] = static_cast<int64_t>(static_cast<double>(sizes[axis]) * ratio);
  }
  return sizes;
}

template <size_t kAxes>
Tensor random_samples(const Tensor& input, const FractionalMaxPoolOptions<kAxes>& options) {
  if (options._random_samples().defined()) return options._random_samples();
  constexpr int64_t kCount = kAxes;
  return rand({input.dim() == kCount + 2 ? input.size(0) : 1, input.size(-kCount - 1), kCount}, input.options());
}

template <size_t kAxes>
AxisSizes<kAxes> unpooled_sizes(const Tensor& input, const MaxUnpoolOptions<kAxes>& options) {
  const auto& asked = options.output_size();
  WEFT_CHECK(!asked || asked->size() == kAxes || std::ssize(*asked) == input.dim(),
             "max_unpool: output_size does not suit an input of shape ", input.sizes());
  AxisSizes<kAxes> sizes = last_sizes<kAxes>(input);
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const int64_t stride = options.stride()->at(axis);
    const int64_t usual =
        ((sizes[axis] - 1) * stride) + options.kernel_size()->at(axis) - (2 * options.padding()->at(axis));
    sizes[axis] = asked ? asked->at(asked->size() - kAxes + axis) : usual;
    WEFT_CHECK(sizes[axis] >= usual - stride && sizes[axis] <= usual + stride, "max_unpool: an output size of ",
               sizes[axis], " is not from ", usual - stride, " to ", usual + stride);
  }
  return sizes;
}

// As in PyTorch, the gradient of a window that sums to zero is zero.
template <size_t kAxes>
Tensor lp_pool(const Tensor& input, const LPPoolOptions<kAxes>& options,
               Tensor (*average)(const Tensor&, const AvgPoolOptions<kAxes>&)) {
  const auto windows =
      AvgPoolOptions<kAxes>(options.kernel_size()).stride(options.stride()).ceil_mode(options.ceil_mode());
  const int64_t count =
      std::reduce(options.kernel_size()->begin(), options.kernel_size()->end(), int64_t{1}, std::multiplies());
  const Tensor sums = average(input.pow(options.norm_type()), windows) * count;
  return where(sums == 0, 0, sums).pow(1 / options.norm_type());
}

}  // namespace

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return weft::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return weft::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor max_pool3d(const Tensor& input, const MaxPool3dFuncOptions& options) {
  return weft::max_pool3d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options) {
  WEFT_CHECK(!options.divisor_override(), "avg_pool1d: divisor_override is not for one axis");
  return weft::avg_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad());
}

Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options) {
  return weft::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad(), options.divisor_override());
}

Tensor avg_pool3d(const Tensor& input, const AvgPool3dFuncOptions& options) {
  return weft::avg_pool3d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad(), options.divisor_override());
}

Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options) {
  return weft::adaptive_avg_pool1d(input, adaptive_sizes(input, options));
}

Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options) {
  return weft::adaptive_avg_pool2d(input, adaptive_sizes(input, options));
}

Tensor adaptive_avg_pool3d(const Tensor& input, const AdaptiveAvgPool3dFuncOptions& options) {
  return weft::adaptive_avg_pool3d(input, adaptive_sizes(input, options));
}

Tensor lp_pool1d(const Tensor& input, const LPPool1dFuncOptions& options) {
  return lp_pool(input, options, avg_pool1d);
}

Tensor lp_pool2d(const Tensor& input, const LPPool2dFuncOptions& options) {
  return lp_pool(input, options, avg_pool2d);
}

Tensor lp_pool3d(const Tensor& input, const LPPool3dFuncOptions& options) {
  return lp_pool(input, options, avg_pool3d);
}

Tensor adaptive_max_pool1d(const Tensor& input, const AdaptiveMaxPool1dFuncOptions& options) {
  return std::get<0>(adaptive_max_pool1d_with_indices(input, options));
}

Tensor adaptive_max_pool2d(const Tensor& input, const AdaptiveMaxPool2dFuncOptions& options) {
  return std::get<0>(adaptive_max_pool2d_with_indices(input, options));
}

Tensor adaptive_max_pool3d(const Tensor& input, const AdaptiveMaxPool3dFuncOptions& options) {
  return std::get<0>(adaptive_max_pool3d_with_indices(input, options));
}

Tensor fractional_max_pool2d(const Tensor& input, const FractionalMaxPool2dFuncOptions& options) {
  return std::get<0>(fractional_max_pool2d_with_indices(input, options));
}

Tensor fractional_max_pool3d(const Tensor& input, const FractionalMaxPool3dFuncOptions& options) {
  return std::get<0>(fractional_max_pool3d_with_indices(input, options));
}

std::tuple<Tensor, Tensor> max_pool1d_with_indices(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return weft::max_pool1d_with_indices(input, options.kernel_size(), options.stride(), options.padding(),
                                       options.dilation(), options.ceil_mode());
}

std::tuple<Tensor, Tensor> max_pool2d_with_indices(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return weft::max_pool2d_with_indices(input, options.kernel_size(), options.stride(), options.padding(),
                                       options.dilation(), options.ceil_mode());
}

std::tuple<Tensor, Tensor> max_pool3d_with_indices(const Tensor& input, const MaxPool3dFuncOptions& options) {
  return weft::max_pool3d_with_indices(input, options.kernel_size(), options.stride(), options.padding(),
                                       options.dilation(), options.ceil_mode());
}

std::tuple<Tensor, Tensor> adaptive_max_pool1d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool1dFuncOptions& options) {
  return weft::adaptive_max_pool1d(input, adaptive_sizes(input, options));
}

std::tuple<Tensor, Tensor> adaptive_max_pool2d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool2dFuncOptions& options) {
  return weft::adaptive_max_pool2d(input, adaptive_sizes(input, options));
}

std::tuple<Tensor, Tensor> adaptive_max_pool3d_with_indices(const Tensor& input,
                                                            const AdaptiveMaxPool3dFuncOptions& options) {
  return weft::adaptive_max_pool3d(input, adaptive_sizes(input, options));
}

std::tuple<Tensor, Tensor> fractional_max_pool2d_with_indices(const Tensor& input,
                                                              const FractionalMaxPool2dFuncOptions& options) {
  return weft::fractional_max_pool2d(input, options.kernel_size(), fractional_sizes(input, options),
                                     random_samples(input, options));
}

std::tuple<Tensor, Tensor> fractional_max_pool3d_with_indices(const Tensor& input,
                                                              const FractionalMaxPool3dFuncOptions& options) {
  return weft::fractional_max_pool3d(input, options.kernel_size(), fractional_sizes(input, options),
                                     random_samples(input, options));
}

Tensor max_unpool1d(const Tensor& input, const Tensor& indices, const MaxUnpool1dFuncOptions& options) {
  return weft::max_unpool2d(input.unsqueeze(-2), indices.unsqueeze(-2), {1, unpooled_sizes(input, options)[0]})
      .squeeze(-2);
}

Tensor max_unpool2d(const Tensor& input, const Tensor& indices, const MaxUnpool2dFuncOptions& options) {
  return weft::max_unpool2d(input, indices, unpooled_sizes(input, options));
}

Tensor max_unpool3d(const Tensor& input, const Tensor& indices, const MaxUnpool3dFuncOptions& options) {
  return weft::max_unpool3d(input, indices, unpooled_sizes(input, options), options.stride(), options.padding());
}

}  // namespace weft::nn::functional
