#include "weft/nn/functional.hpp"

#include "weft/ops/losses.hpp"
#include "weft/ops/matmul.hpp"

namespace weft::nn::functional {
namespace {

optional<Tensor> if_defined(const Tensor& tensor) { return tensor.defined() ? optional(tensor) : nullopt; }

int64_t reduction_code(const LossReduction& reduction) {
  struct Code {
    int64_t operator()(enumtype::kNone /*choice*/) const { return Reduction::None; }
    int64_t operator()(enumtype::kMean /*choice*/) const { return Reduction::Mean; }
    int64_t operator()(enumtype::kSum /*choice*/) const { return Reduction::Sum; }
  };
  return std::visit(Code(), reduction);
}

}  // namespace

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return weft::linear(input, weight, if_defined(bias));
}

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  if (options.inplace()) return input.relu_();
  return input.relu();
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options) {
  return weft::mse_loss(input, target, reduction_code(options.reduction()));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options) {
  return weft::nll_loss(input, target, if_defined(options.weight()), reduction_code(options.reduction()),
                        options.ignore_index());
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options) {
  return cross_entropy_loss(input, target, if_defined(options.weight()), reduction_code(options.reduction()),
                            options.ignore_index(), options.label_smoothing());
}

}  // namespace weft::nn::functional
