// Padding, as modules. The widths are those before and after the last dim, then those of the dim before it, and so on.
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/ops/functions.hpp"

namespace weft::nn {

template <size_t kAxes>
struct PadOptions {
  PadOptions(ExpandingArray<2 * kAxes> padding) : padding_(padding) {}
  WEFT_ARG(ExpandingArray<2 * kAxes>, padding);
};
using ReflectionPad1dOptions = PadOptions<1>;
using ReflectionPad2dOptions = PadOptions<2>;
using ReflectionPad3dOptions = PadOptions<3>;
using ReplicationPad1dOptions = PadOptions<1>;
using ReplicationPad2dOptions = PadOptions<2>;
using ReplicationPad3dOptions = PadOptions<3>;
using ZeroPad1dOptions = PadOptions<1>;
using ZeroPad2dOptions = PadOptions<2>;
using ZeroPad3dOptions = PadOptions<3>;

template <size_t kAxes>
struct ConstantPadOptions {
  ConstantPadOptions(ExpandingArray<2 * kAxes> padding, double value) : padding_(padding), value_(value) {}

  WEFT_ARG(ExpandingArray<2 * kAxes>, padding);
  WEFT_ARG(double, value);
};
using ConstantPad1dOptions = ConstantPadOptions<1>;
using ConstantPad2dOptions = ConstantPadOptions<2>;
using ConstantPad3dOptions = ConstantPadOptions<3>;

template <size_t kAxes>
std::string describe(const PadOptions<kAxes>& options);
template <size_t kAxes>
std::string describe(const ConstantPadOptions<kAxes>& options);

namespace detail {

Tensor reflection_padded(const Tensor& input, const auto& options) { return pad(input, options.padding(), "reflect"); }
Tensor replication_padded(const Tensor& input, const auto& options) {
  return pad(input, options.padding(), "replicate");
}
Tensor zero_padded(const Tensor& input, const auto& options) { return constant_pad_nd(input, options.padding()); }
Tensor constant_padded(const Tensor& input, const auto& options) {
  return constant_pad_nd(input, options.padding(), options.value());
}

}  // namespace detail

WEFT_LAYER(ReflectionPad1d, detail::reflection_padded);
WEFT_LAYER(ReflectionPad2d, detail::reflection_padded);
WEFT_LAYER(ReflectionPad3d, detail::reflection_padded);
WEFT_LAYER(ReplicationPad1d, detail::replication_padded);
WEFT_LAYER(ReplicationPad2d, detail::replication_padded);
WEFT_LAYER(ReplicationPad3d, detail::replication_padded);
WEFT_LAYER(ZeroPad1d, detail::zero_padded);
WEFT_LAYER(ZeroPad2d, detail::zero_padded);
WEFT_LAYER(ZeroPad3d, detail::zero_padded);
WEFT_LAYER(ConstantPad1d, detail::constant_padded);
WEFT_LAYER(ConstantPad2d, detail::constant_padded);
WEFT_LAYER(ConstantPad3d, detail::constant_padded);

}  // namespace weft::nn
