// Base classes and macros for weft's own modules.
#pragma once

#include <string>

#include "weft/nn/module.hpp"
#include "weft/nn/options.hpp"

namespace weft::nn::detail {

/// Prints as its holder's name and its settings: "weft::nn::Dropout(p=0.5, inplace=false)".
class Printed : public Module {
 public:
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

}  // namespace weft::nn::detail

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names.

/// Declares the module `Name`, whose `forward` is `function(input, options)`.
#define WEFT_LAYER(Name, function)                         \
  class Name##Impl : public detail::Layer<Name##Options> { \
   public:                                                 \
    using Layer::Layer;                                    \
    Tensor forward(const Tensor& input) const {            \
      const auto scope = forward_scope();                  \
      return function(input, options);                     \
    }                                                      \
  };                                                       \
  WEFT_MODULE(Name)

/// The same, for one with no options.
#define WEFT_PLAIN_LAYER(Name, function)        \
  class Name##Impl : public detail::Printed {   \
   public:                                      \
    Tensor forward(const Tensor& input) const { \
      const auto scope = forward_scope();       \
      return function(input);                   \
    }                                           \
  };                                            \
  WEFT_MODULE(Name)

/// Declares the module `Name` as a subclass of the given base, with the same constructors.
#define WEFT_LAYER_LIKE(Name, ...)        \
  class Name##Impl : public __VA_ARGS__ { \
    using Base = __VA_ARGS__;             \
                                          \
   public:                                \
    using Base::Base;                     \
  };                                      \
  WEFT_MODULE(Name)

// NOLINTEND(bugprone-macro-parentheses)
