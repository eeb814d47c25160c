#include "weft/nn/linear.hpp"

#include <cmath>
#include <ostream>

#include "weft/nn/init.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/functions.hpp"

namespace weft::nn {

Tensor functional::linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return weft::linear(input, weight, bias);
}

LinearImpl::LinearImpl(const LinearOptions& linear_options) : options(linear_options) {
  const int64_t in = options.in_features();
  const int64_t out = options.out_features();
  WEFT_CHECK(in >= 0 && out >= 0, "Linear: the sizes must not be negative, but are ", in, " and ", out);
  weight = register_parameter("weight", empty({out, in}));
  bias = register_parameter("bias", options.bias() ? empty({out}) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() {  // NOLINT(readability-make-member-function-const): it writes the parameters.
  // PyTorch's `kaiming_uniform_(weight, sqrt(5))` comes to the same bound.
  const auto fan_in = static_cast<double>(weight.size(1));
  const double bound = fan_in > 0 ? 1 / std::sqrt(fan_in) : 0;
  init::uniform_(weight, -bound, bound);
  if (bias.defined()) init::uniform_(bias, -bound, bound);
}

Tensor LinearImpl::forward(const Tensor& input) const {
  const auto scope = forward_scope();
  return functional::linear(input, weight, bias);
}

void LinearImpl::pretty_print(std::ostream& stream) const {
  stream << "weft::nn::Linear(in_features=" << options.in_features() << ", out_features=" << options.out_features()
         << ", bias=" << (options.bias() ? "true" : "false") << ')';
}

}  // namespace weft::nn
