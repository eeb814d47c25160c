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
using Dropout3dOptions = DropoutOptions;
using AlphaDropoutOptions = DropoutOptions;
using FeatureAlphaDropoutOptions = DropoutOptions;

std::string describe(const DropoutOptions& options);

namespace functional {

struct DropoutFuncOptions {
  WEFT_ARG(double, p) = 0.5;
  WEFT_ARG(bool, training) = true;
  WEFT_ARG(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;
using Dropout3dFuncOptions = DropoutFuncOptions;

/// As in libtorch, these are not in training by default.
struct AlphaDropoutFuncOptions : DropoutFuncOptions {
  AlphaDropoutFuncOptions() { training(false); }
  // The setters return the base.
  AlphaDropoutFuncOptions(const DropoutFuncOptions& options) : DropoutFuncOptions(options) {}
};
using FeatureAlphaDropoutFuncOptions = AlphaDropoutFuncOptions;

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {});
/// These two drop whole channels of [N, C, ...]. For `dropout3d`, an input of fewer than 5 dims has no N.
Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options = {});
Tensor dropout3d(const Tensor& input, const Dropout3dFuncOptions& options = {});
Tensor alpha_dropout(const Tensor& input, const AlphaDropoutFuncOptions& options = {});
Tensor feature_alpha_dropout(const Tensor& input, const FeatureAlphaDropoutFuncOptions& options = {});

}  // namespace functional

namespace detail {

template <auto kFunction>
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
WEFT_LAYER_LIKE(Dropout3d, detail::Dropping<functional::dropout3d>);
WEFT_LAYER_LIKE(AlphaDropout, detail::Dropping<functional::alpha_dropout>);
WEFT_LAYER_LIKE(FeatureAlphaDropout, detail::Dropping<functional::feature_alpha_dropout>);

}  // namespace weft::nn
