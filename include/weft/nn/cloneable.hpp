// Deep copies of modules.
#pragma once

#include <memory>
#include <typeinfo>

#include "weft/nn/module.hpp"

namespace weft::nn {
namespace detail {

[[noreturn]] void throw_wrong_type(const std::type_info& held, const std::type_info& wanted);

/// Throws unless the module is a `T`.
template <class T>
T& module_as(Module& module) {
  T* const typed = dynamic_cast<T*>(&module);
  if (typed == nullptr) throw_wrong_type(typeid(module), typeid(T));
  return *typed;
}
template <class T>
std::shared_ptr<T> module_as(const std::shared_ptr<Module>& module) {
  return {module, &module_as<T>(*module)};
}

/// Gives `Derived` a `clone()` that works by its `reset()`.
template <class Derived, class Base>
class Cloning : public Base {  // NOLINT(bugprone-crtp-constructor-accessibility): the constructors are inherited.
 public:
  using Base::Base;

  std::shared_ptr<Module> clone(const optional<Device>& device = nullopt) const override {
    // make_shared would compile a control block for each module in the headers, whether or not a program uses it.
    auto* const typed = new Derived(static_cast<const Derived&>(*this));
    std::shared_ptr<Module> copy(static_cast<Module*>(typed));
    copy->clear_registrations();
    typed->reset();
    copy->copy_contents(*this, device);
    return copy;
  }

 private:
  void become_clone_of(const Module& other, const optional<Device>& device) override {
    static_cast<Derived&>(*this) = module_as<Derived>(*other.clone(device));
  }
};

}  // namespace detail

/// The base of a module that can be cloned. Its constructor calls `reset()`, which makes and registers every parameter,
/// buffer and submodule.
template <class Derived>
class Cloneable : public detail::Cloning<Derived, Module> {  // NOLINT(bugprone-crtp-constructor-accessibility)
 public:
  using detail::Cloning<Derived, Module>::Cloning;

  virtual void reset() = 0;
};

}  // namespace weft::nn
