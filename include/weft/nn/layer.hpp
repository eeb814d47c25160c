// Base classes and macros for weft's own modules.
#pragma once

#include <string>

#include "weft/nn/cloneable.hpp"
#include "weft/nn/options.hpp"

namespace weft::nn::detail {

/// Prints as its holder's name and its settings: "weft::nn::Dropout(p=0.5, inplace=false)".
class Printed : public Module {
 public:
  /// Makes and registers the parameters, buffers and submodules. A constructor and `clone()` call it.
  virtual void reset() {}
  void pretty_print(std::ostream& stream) const override;

 private:
  virtual std::string settings() const { return {}; }
};

/// A module with options. It prints those that a function `describe(options)` lists, if there is one.
template <class Options>
class Layer : public Printed {
 public:
  /// From its options, or from the arguments of their constructor.
  template <class... Arguments>
    requires std::constructible_from<Options, Arguments...>
  explicit Layer(Arguments&&... arguments) : options(std::forward<Arguments>(arguments)...) {}

  Options options;

 private:
  std::string settings() const override {
    if constexpr (requires { describe(options); }) {
      return describe(options);
    } else {
      return {};
    }
  }
};

/// A module whose `forward` is `kFunction(first, second, options)`.
template <class Options, Tensor (*kFunction)(const Tensor&, const Tensor&, const Options&)>
class BinaryLayer : public Layer<Options> {
 public:
  explicit BinaryLayer(Options given = {}) : Layer<Options>(std::move(given)) {}

  Tensor forward(const Tensor& first, const Tensor& second) const {
    const auto scope = this->forward_scope();
    return kFunction(first, second, this->options);
  }
};

/// The same, with three inputs.
template <class Options, Tensor (*kFunction)(const Tensor&, const Tensor&, const Tensor&, const Options&)>
class TernaryLayer : public Layer<Options> {
 public:
  explicit TernaryLayer(Options given = {}) : Layer<Options>(std::move(given)) {}

  Tensor forward(const Tensor& first, const Tensor& second, const Tensor& third) const {
    const auto scope = this->forward_scope();
    return kFunction(first, second, third, this->options);
  }
};

}  // namespace weft::nn::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.

/// Declares the module `Name`, whose `forward` is `function(input, options)`.
#define WEFT_LAYER(Name, function)                                                      \
  class Name##Impl : public detail::Cloning<Name##Impl, detail::Layer<Name##Options>> { \
   public:                                                                              \
    using Cloning::Cloning;                                                             \
    Tensor forward(const Tensor& input) const {                                         \
      const auto scope = forward_scope();                                               \
      return function(input, options);                                                  \
    }                                                                                   \
  };                                                                                    \
  WEFT_MODULE(Name)

/// The same, for one with no options.
#define WEFT_PLAIN_LAYER(Name, function)                                   \
  class Name##Impl : public detail::Cloning<Name##Impl, detail::Printed> { \
   public:                                                                 \
    Tensor forward(const Tensor& input) const {                            \
      const auto scope = forward_scope();                                  \
      return function(input);                                              \
    }                                                                      \
  };                                                                       \
  WEFT_MODULE(Name)

/// Declares the module `Name` as a subclass of the given base, with the same constructors.
#define WEFT_LAYER_LIKE(Name, ...)                                     \
  class Name##Impl : public detail::Cloning<Name##Impl, __VA_ARGS__> { \
   public:                                                             \
    using Cloning::Cloning;                                            \
  };                                                                   \
  WEFT_MODULE(Name)

// NOLINTEND(bugprone-macro-parentheses)
