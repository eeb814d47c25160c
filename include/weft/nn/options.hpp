// What Options structs are made of: chained accessors, and named choices such as `kMean`.
#pragma once

#include <utility>

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.

/// Declares the member `name_`, which `name()` reads and `name(value)` sets. A default may follow: `= 0`.
#define WEFT_ARG(Type, name)                            \
 public:                                                \
  auto& name(Type value) {                              \
    name##_ = std::move(value);                         \
    return *this;                                       \
  }                                                     \
  const Type& name() const noexcept { return name##_; } \
  Type& name() noexcept { return name##_; }             \
                                                        \
 private:                                               \
  Type name##_

/// Each choice has a type of its own, so an option that is a variant of some of them rejects the rest when compiled.
#define WEFT_CHOICE(name) \
  namespace enumtype {    \
  struct name {};         \
  }                       \
  inline constexpr enumtype::name name {}

// NOLINTEND(bugprone-macro-parentheses)

namespace weft {

// NOLINTBEGIN(readability-identifier-naming): as in libtorch, each type is named after its constant.

// How a loss combines its elements.
WEFT_CHOICE(kNone);
WEFT_CHOICE(kMean);
WEFT_CHOICE(kSum);

// Whether an initialiser keeps the variance of the forward pass or of the backward one.
WEFT_CHOICE(kFanIn);
WEFT_CHOICE(kFanOut);

// What follows the layer that is initialised.
WEFT_CHOICE(kLinear);
WEFT_CHOICE(kSigmoid);
WEFT_CHOICE(kTanh);
WEFT_CHOICE(kReLU);
WEFT_CHOICE(kLeakyReLU);

// NOLINTEND(readability-identifier-naming)

}  // namespace weft

#undef WEFT_CHOICE
