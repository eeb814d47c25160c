#include "weft/nn/parameter_containers.hpp"

namespace weft::nn::detail {

std::shared_ptr<Module> ParameterContainer::fill(std::shared_ptr<ParameterContainer> empty,
                                                 const optional<Device>& device) const {
  empty->train(is_training());
  for (const auto& item : parameters_)
    empty->register_parameter(item.key(), item->detach().to(device.value_or(item->device())).clone(),
                              item->requires_grad());
  return empty;
}

std::string ParameterContainer::settings() const {
  std::string lines = "\n";
  for (const auto& item : parameters_)
    lines += str('(', item.key(), "): Parameter containing: [", item->scalar_type(), " of size ", item->sizes(), "]\n");
  return lines;
}

}  // namespace weft::nn::detail
