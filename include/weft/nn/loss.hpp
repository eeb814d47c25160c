// Losses as modules.
#pragma once

#include "weft/nn/functional.hpp"
#include "weft/nn/module.hpp"

namespace weft::nn {

/// `functional::cross_entropy` with fixed options.
class CrossEntropyLossImpl : public Module {
 public:
  explicit CrossEntropyLossImpl(CrossEntropyLossOptions loss_options = {});

  Tensor forward(const Tensor& input, const Tensor& target) const;
  void pretty_print(std::ostream& stream) const override;

  CrossEntropyLossOptions options;
  Tensor weight;  ///< The classes' weights, as a buffer; or undefined.
};
WEFT_MODULE(CrossEntropyLoss);

}  // namespace weft::nn
