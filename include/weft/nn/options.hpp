// Building blocks for Options structs: chained accessors, and named choices such as `kMean`.
#pragma once

#include <array>
#include <utility>
#include <variant>

#include "weft/tensor.hpp"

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
WEFT_CHOICE(kBatchMean);

// How a bag combines its rows, besides `kMean` and `kSum`.
WEFT_CHOICE(kMax);

// Whether an initialiser keeps the variance of the forward pass or of the backward one.
WEFT_CHOICE(kFanIn);
WEFT_CHOICE(kFanOut);

// What follows the layer that is initialised.
WEFT_CHOICE(kLinear);
WEFT_CHOICE(kSigmoid);
WEFT_CHOICE(kTanh);
WEFT_CHOICE(kReLU);
WEFT_CHOICE(kLeakyReLU);
WEFT_CHOICE(kGELU);
WEFT_CHOICE(kSiLU);
WEFT_CHOICE(kMish);
WEFT_CHOICE(kConv1D);
WEFT_CHOICE(kConv2D);
WEFT_CHOICE(kConv3D);
WEFT_CHOICE(kConvTranspose1D);
WEFT_CHOICE(kConvTranspose2D);
WEFT_CHOICE(kConvTranspose3D);

// How much padding, and of what.
WEFT_CHOICE(kValid);
WEFT_CHOICE(kSame);
WEFT_CHOICE(kZeros);
WEFT_CHOICE(kConstant);
WEFT_CHOICE(kReflect);
WEFT_CHOICE(kReplicate);
WEFT_CHOICE(kCircular);
WEFT_CHOICE(kBorder);
WEFT_CHOICE(kReflection);

// How to interpolate, besides `kLinear`.
WEFT_CHOICE(kNearest);
WEFT_CHOICE(kNearestExact);
WEFT_CHOICE(kBilinear);
WEFT_CHOICE(kTrilinear);
WEFT_CHOICE(kBicubic);
WEFT_CHOICE(kArea);

// The kinds of recurrent layer.
WEFT_CHOICE(kLSTM);
WEFT_CHOICE(kGRU);
WEFT_CHOICE(kRNN_TANH);
WEFT_CHOICE(kRNN_RELU);

// NOLINTEND(readability-identifier-naming)

/// A setting for each of `kSize` axes. One number stands for all of them.
template <size_t kSize, class T = int64_t>
class ExpandingArray {
 public:
  ExpandingArray(T all) { values_.fill(all); }
  template <class Number>
    requires(std::is_arithmetic_v<Number> && !std::is_arithmetic_v<T>)
  ExpandingArray(Number all) : ExpandingArray(T(all)) {}
  ExpandingArray(const std::array<T, kSize>& values) : values_(values) {}
  ExpandingArray(std::initializer_list<T> list) : ExpandingArray(ArrayRef<T>(list)) {}
  ExpandingArray(const std::vector<T>& list) : ExpandingArray(ArrayRef<T>(list)) {}
  ExpandingArray(ArrayRef<T> list) {
    WEFT_CHECK(list.size() == kSize, "an option needs one number or ", kSize, ", but got a list of ", list.size());
    std::copy(list.begin(), list.end(), values_.begin());
  }

  std::array<T, kSize>& operator*() { return values_; }
  const std::array<T, kSize>& operator*() const { return values_; }
  std::array<T, kSize>* operator->() { return &values_; }
  const std::array<T, kSize>* operator->() const { return &values_; }
  const T* data() const { return values_.data(); }
  size_t size() const { return kSize; }

 private:
  std::array<T, kSize> values_{};
};

template <size_t kSize>
using ExpandingArrayWithOptionalElem = ExpandingArray<kSize, optional<int64_t>>;

template <size_t kSize>
std::ostream& operator<<(std::ostream& out, const ExpandingArray<kSize>& setting) {
  return kSize == 1 ? out << setting->front() : out << IntArrayRef(setting);
}

}  // namespace weft

#undef WEFT_CHOICE
