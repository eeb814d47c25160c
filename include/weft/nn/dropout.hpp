// Dropout, as functions and as modules.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

struct DropoutOptions {
  DropoutOptions(double p = 0.5) : p_(p) {}

  /// The probability that an element, or a channel, is zeroed.
  WEFT_ARG(double, p);
  WEFT_ARG(bool, inplace) = false;
};
using Dropout2dOptions = DropoutOptions;

std::string describe(const DropoutOptions& options);

namespace functional {

struct DropoutFuncOptions {
  WEFT_ARG(double, p) = 0.5;
  WEFT_ARG(bool, training) = true;
  WEFT_ARG(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {});
/// Drops whole channels of [N, C, ...].
Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options = {});

}  // namespace functional

namespace detail {

template <Tensor (*kFunction)(const Tensor&, const functional::DropoutFuncOptions&)>
class Dropping : public Layer<DropoutOptions> {
 public:
  explicit Dropping(const DropoutOptions& dropout_options = {}) : Layer(dropout_options) {
    WEFT_CHECK(options.p() >= 0 && options.p() <= 1, "Dropout: p must be from 0 to 1, but it is ", options.p());
  }

  Tensor forward(const Tensor& input) const {
    const auto scope = forward_scope();
    return kFunction(
        input, functional::DropoutFuncOptions().p(options.p()).training(is_training()).inplace(options.inplace()));
  }
};

}  // namespace detail

WEFT_LAYER_LIKE(Dropout, detail::Dropping<functional::dropout>);
WEFT_LAYER_LIKE(Dropout2d, detail::Dropping<functional::dropout2d>);

}  // namespace weft::nn
