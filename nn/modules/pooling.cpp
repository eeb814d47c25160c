#include "weft/nn/pooling.hpp"

#include "weft/ops/pooling.hpp"

namespace weft::nn::functional {

Tensor max_pool1d(const Tensor& input, const MaxPool1dFuncOptions& options) {
  return weft::max_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor max_pool2d(const Tensor& input, const MaxPool2dFuncOptions& options) {
  return weft::max_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.dilation(),
                          options.ceil_mode());
}

Tensor avg_pool1d(const Tensor& input, const AvgPool1dFuncOptions& options) {
  WEFT_CHECK(!options.divisor_override(), "avg_pool1d: divisor_override is for two axes only");
  return weft::avg_pool1d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad());
}

Tensor avg_pool2d(const Tensor& input, const AvgPool2dFuncOptions& options) {
  return weft::avg_pool2d(input, options.kernel_size(), options.stride(), options.padding(), options.ceil_mode(),
                          options.count_include_pad(), options.divisor_override());
}

Tensor adaptive_avg_pool1d(const Tensor& input, const AdaptiveAvgPool1dFuncOptions& options) {
  return weft::adaptive_avg_pool1d(input, options.output_size()->front().value_or(input.size(-1)));
}

Tensor adaptive_avg_pool2d(const Tensor& input, const AdaptiveAvgPool2dFuncOptions& options) {
  const auto& [height, width] = *options.output_size();
  return weft::adaptive_avg_pool2d(input, {height.value_or(input.size(-2)), width.value_or(input.size(-1))});
}

}  // namespace weft::nn::functional
