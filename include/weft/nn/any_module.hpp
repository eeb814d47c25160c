// A module of any type, whose `forward` can still be called.
#pragma once

#include <any>
#include <tuple>
#include <typeinfo>

#include "weft/nn/cloneable.hpp"

/// libtorch needs this in a module whose `forward` has default arguments. weft finds them unaided.
#ifndef FORWARD_HAS_DEFAULT_ARGS
#define FORWARD_HAS_DEFAULT_ARGS(...)
#endif

namespace weft::nn {
namespace detail {

/// Converts a module, a holder or a `shared_ptr` to a `shared_ptr`. A bare module is moved or copied.
template <class Given>
auto shared_module(Given&& given) {
  using Plain = std::remove_cvref_t<Given>;
  if constexpr (std::derived_from<Plain, Module>) {
    return std::make_shared<Plain>(std::forward<Given>(given));
  } else if constexpr (requires { typename Plain::ContainedType; }) {
    return given.ptr();
  } else {
    return Plain(std::forward<Given>(given));
  }
}

template <class T>
concept ModuleLike = std::derived_from<std::remove_cvref_t<T>, Module> ||
                     std::derived_from<typename std::remove_cvref_t<T>::ContainedType, Module> ||
                     std::derived_from<typename std::remove_cvref_t<T>::element_type, Module>;

}  // namespace detail

/// An argument or a result of `forward`.
class AnyValue {
 public:
  template <class T>
    requires(!std::same_as<T, AnyValue>)
  explicit AnyValue(T value) : value_(std::move(value)) {}

  /// Null unless it is exactly a `T`.
  template <class T>
  T* try_get() {
    return std::any_cast<T>(&value_);
  }
  template <class T>
  T& get() {
    if (try_get<T>() == nullptr) detail::throw_wrong_type(value_.type(), typeid(T));
    return *try_get<T>();
  }

 private:
  std::any value_;
};

class AnyModule {
 public:
  AnyModule() = default;
  template <detail::ModuleLike Given>
  explicit AnyModule(Given&& module) {  // NOLINT(bugprone-forwarding-reference-overload): the concept excludes a copy.
    auto shared = detail::shared_module(std::forward<Given>(module));
    call_ = &call<typename decltype(shared)::element_type>;
    module_ = std::move(shared);
  }

  bool is_empty() const noexcept { return module_ == nullptr; }
  const std::shared_ptr<Module>& ptr() const;
  template <class T>
  std::shared_ptr<T> ptr() const {
    return detail::module_as<T>(ptr());
  }
  /// A deep copy. That of an empty one is empty.
  AnyModule clone(const optional<Device>& device = nullopt) const;

  template <class Type>
  AnyModule& operator=(std::shared_ptr<Type> module) {
    *this = AnyModule(std::move(module));
    return *this;
  }
  /// As a holder, such as `Linear`, or as a reference to a module's class. Throws if it is something else.
  template <class T>
  decltype(auto) get() const {
    if constexpr (requires { typename T::ContainedType; }) {
      return T(detail::module_as<typename T::ContainedType>(ptr()));
    } else {
      return *detail::module_as<T>(ptr());
    }
  }

  /// Each argument must have exactly its parameter's type.
  template <class... Arguments>
  AnyValue any_forward(Arguments&&... arguments) const {
    std::vector<AnyValue> values;
    (values.emplace_back(std::forward<Arguments>(arguments)), ...);
    Module& module = *ptr();
    const auto scope = module.forward_scope();
    return call_(module, values);
  }
  template <class Result = Tensor, class... Arguments>
  Result forward(Arguments&&... arguments) const {
    return std::move(any_forward(std::forward<Arguments>(arguments)...).template get<Result>());
  }

 private:
  template <class Result, class Owner, class... Parameters>
  static std::tuple<Parameters...> parameters_of(Result (Owner::*)(Parameters...));
  template <class Result, class Owner, class... Parameters>
  static std::tuple<Parameters...> parameters_of(Result (Owner::*)(Parameters...) const);

  [[noreturn]] static void throw_wrong_count(const Module& module, size_t count);

  template <class Parameter>
  static Parameter&& argument_as(AnyValue& value) {
    return static_cast<Parameter&&>(value.get<std::decay_t<Parameter>>());
  }

  // Calls with as many of the parameters as there are arguments, so that the rest take their defaults.
  template <class Parameters, class Type, size_t... kPositions>
  static AnyValue call_with(Type& module, std::vector<AnyValue>& arguments,
                            std::index_sequence<kPositions...> /*positions*/) {
    constexpr size_t kCount = sizeof...(kPositions);
    if constexpr (requires { module.forward(std::declval<std::tuple_element_t<kPositions, Parameters>>()...); }) {
      if (arguments.size() == kCount)
        return AnyValue(
            module.forward(argument_as<std::tuple_element_t<kPositions, Parameters>>(arguments[kPositions])...));
    }
    if constexpr (kCount < std::tuple_size_v<Parameters>) {
      return call_with<Parameters>(module, arguments, std::make_index_sequence<kCount + 1>());
    } else {
      throw_wrong_count(module, arguments.size());
    }
  }

  // A `forward` that is overloaded, or is a template, is given one tensor.
  template <class Type>
  static AnyValue call(Module& module, std::vector<AnyValue>& arguments) {
    // This can fail, since a subclass with no clone() of its own is cloned as its base.
    Type& typed = detail::module_as<Type>(module);
    if constexpr (requires { parameters_of(&Type::forward); }) {
      return call_with<decltype(parameters_of(&Type::forward))>(typed, arguments, std::index_sequence<>());
    } else {
      static_assert(requires(Tensor input) { typed.forward(input); }, "this module has no forward that can be called");
      return call_with<std::tuple<Tensor&>>(typed, arguments, std::index_sequence<0>());
    }
  }

  std::shared_ptr<Module> module_;
  AnyValue (*call_)(Module&, std::vector<AnyValue>&) = nullptr;
};

}  // namespace weft::nn
