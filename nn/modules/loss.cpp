#include "weft/nn/loss.hpp"

#include <ostream>
#include <utility>

namespace weft::nn {

CrossEntropyLossImpl::CrossEntropyLossImpl(CrossEntropyLossOptions loss_options)
    : options(std::move(loss_options)), weight(register_buffer("weight", options.weight())) {}

Tensor CrossEntropyLossImpl::forward(const Tensor& input, const Tensor& target) const {
  return functional::cross_entropy(input, target, CrossEntropyLossOptions(options).weight(weight));
}

void CrossEntropyLossImpl::pretty_print(std::ostream& stream) const { stream << "weft::nn::CrossEntropyLoss()"; }

}  // namespace weft::nn
