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

}  // namespace weft::nn::functional
