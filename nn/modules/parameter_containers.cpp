#include "weft/nn/parameter_containers.hpp"

namespace weft::nn {
namespace detail {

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

}  // namespace detail

std::shared_ptr<Module> ParameterListImpl::clone(const optional<Device>& device) const {
  return fill(std::make_shared<ParameterListImpl>(), device);
}

ParameterDictImpl::ParameterDictImpl(const OrderedDict<std::string, Tensor>& parameters) {
  for (const auto& item : parameters) insert(item.key(), item.value());
}

Tensor ParameterDictImpl::pop(const std::string& key) {
  Tensor parameter = get(key);
  parameters_.erase(key);
  return parameter;
}

std::vector<std::string> ParameterDictImpl::keys() const { return parameters_.keys(); }

std::vector<Tensor> ParameterDictImpl::values() const { return parameters_.values(); }

std::shared_ptr<Module> ParameterDictImpl::clone(const optional<Device>& device) const {
  return fill(std::make_shared<ParameterDictImpl>(), device);
}

}  // namespace weft::nn
