// Modules that hold nothing but parameters. Each tensor keeps its own `requires_grad`.
#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {
namespace detail {

class ParameterContainer : public Printed {
 public:
  auto begin() { return parameters_.begin(); }
  auto end() { return parameters_.end(); }
  auto begin() const { return parameters_.begin(); }
  auto end() const { return parameters_.end(); }
  size_t size() const noexcept { return parameters_.size(); }

 protected:
  Tensor& add(std::string name, const Tensor& parameter) {
    return register_parameter(std::move(name), parameter, parameter.requires_grad());
  }
  /// For `clone()`.
  std::shared_ptr<Module> fill(std::shared_ptr<ParameterContainer> empty, const optional<Device>& device) const;

 private:
  std::string settings() const override;
};

}  // namespace detail

/// A parameter's name is its position.
class ParameterListImpl : public detail::Cloning<ParameterListImpl, detail::ParameterContainer> {
 public:
  template <std::convertible_to<Tensor>... Tensors>
  explicit ParameterListImpl(const Tensors&... parameters) {
    (append(parameters), ...);
  }

  void append(const Tensor& parameter) { add(std::to_string(size()), parameter); }
  void append(const OrderedDict<std::string, Tensor>::Item& item) { append(item.value()); }
  template <class Container>
  void extend(const Container& parameters) {
    for (const auto& parameter : parameters) append(parameter);
  }

  bool is_empty() const noexcept { return size() == 0; }
  Tensor& at(size_t index) { return *parameters_[index]; }
  const Tensor& at(size_t index) const { return *parameters_[index]; }
  Tensor& operator[](size_t index) { return at(index); }
  const Tensor& operator[](size_t index) const { return at(index); }

  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override;
};
WEFT_MODULE(ParameterList);

class ParameterDictImpl : public detail::Cloning<ParameterDictImpl, detail::ParameterContainer> {
 public:
  ParameterDictImpl() = default;
  explicit ParameterDictImpl(const OrderedDict<std::string, Tensor>& parameters);

  Tensor& insert(const std::string& key, const Tensor& parameter) { return add(key, parameter); }
  /// Replaces parameters, each of which must be there.
  template <class Container>
  void update(const Container& parameters) {
    for (const auto& item : parameters) get(item.key()) = item.value();
  }
  Tensor pop(const std::string& key);
  void clear() { parameters_.clear(); }

  std::vector<std::string> keys() const;
  std::vector<Tensor> values() const;
  bool empty() const noexcept { return size() == 0; }
  bool contains(const std::string& key) const noexcept { return parameters_.contains(key); }
  Tensor& get(const std::string& key) { return parameters_[key]; }
  const Tensor& get(const std::string& key) const { return parameters_[key]; }
  Tensor& operator[](const std::string& key) { return get(key); }
  const Tensor& operator[](const std::string& key) const { return get(key); }

  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override;
};
WEFT_MODULE(ParameterDict);

}  // namespace weft::nn
