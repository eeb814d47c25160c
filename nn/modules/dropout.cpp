#include "weft/nn/dropout.hpp"

#include "weft/ops/functions.hpp"

namespace weft::nn::functional {

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options) {
  if (options.inplace() && options.training()) return dropout_(input, options.p(), true);
  return weft::dropout(input, options.p(), options.training());
}

Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options) {
  if (options.inplace() && options.training()) return feature_dropout_(input, options.p(), true);
  return feature_dropout(input, options.p(), options.training());
}

Tensor dropout3d(const Tensor& input, const Dropout3dFuncOptions& options) {
  if (input.dim() == 5 || !options.training()) return dropout2d(input, options);
  const Tensor dropped = dropout2d(input.unsqueeze(0), options);
  return options.inplace() ? input : dropped.squeeze(0);
}

Tensor alpha_dropout(const Tensor& input, const AlphaDropoutFuncOptions& options) {
  if (options.inplace() && options.training()) return alpha_dropout_(input, options.p(), true);
  return weft::alpha_dropout(input, options.p(), options.training());
}

Tensor feature_alpha_dropout(const Tensor& input, const FeatureAlphaDropoutFuncOptions& options) {
  if (options.inplace() && options.training()) return feature_alpha_dropout_(input, options.p(), true);
  return weft::feature_alpha_dropout(input, options.p(), options.training());
}

}  // namespace weft::nn::functional
