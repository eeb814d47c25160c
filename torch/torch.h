// libtorch's main header, for programs that were written against it. Linking `weft::torch` puts it on the path.
#pragma once

// Such programs often lean on the standard headers that libtorch's bring in.
#include <cassert>
#include <cmath>
#include <cstring>
#include <deque>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>
#include <unordered_set>

#include "weft/weft.hpp"

/// For a program that builds against both libraries.
#define WEFT_AS_TORCH 1

// The release whose API weft follows.
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 14
#define TORCH_VERSION_PATCH 0
#define TORCH_VERSION "2.14.0"

#define TORCH_API
#define TORCH_ARG(Type, name) WEFT_ARG(Type, name)
#define TORCH_WARN(...) (std::cerr << "Warning: " << ::weft::str(__VA_ARGS__) << '\n')
#define TORCH_CHECK_VALUE(...) TORCH_CHECK(__VA_ARGS__)
#define TORCH_CHECK_INDEX(...) TORCH_CHECK(__VA_ARGS__)
#define TORCH_CHECK_TYPE(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERTM(...) AT_ASSERT(__VA_ARGS__)

/// What libtorch offers that has no place in namespace `weft`.
namespace weft::torch_only {

using std::make_optional;
using std::nullopt_t;
using std::string_view;

inline int64_t numel(const Tensor& input) { return input.numel(); }
inline int64_t size(const Tensor& input, int64_t dim) { return input.size(dim); }
inline bool is_floating_point(const Tensor& input) { return input.is_floating_point(); }
inline Tensor trace(const Tensor& input) { return input.trace(); }
inline void print(const Tensor& input) { std::cout << input; }

template <class Integer>
class IntegerRange {
 public:
  class Iterator {
   public:
    explicit Iterator(Integer value) : value_(value) {}
    Integer operator*() const { return value_; }
    Iterator& operator++() {
      ++value_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Integer value_;
  };

  IntegerRange(Integer first, Integer end) : first_(first), end_(std::max(first, end)) {}
  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(end_); }

 private:
  Integer first_;
  Integer end_;
};

/// For `for (const auto i : c10::irange(n))`.
template <class First, class Integer>
IntegerRange<Integer> irange(First first, Integer end) {
  return {static_cast<Integer>(first), end};
}
template <class Integer>
IntegerRange<Integer> irange(Integer end) {
  return {0, end};
}

}  // namespace weft::torch_only

// These are namespaces, and not aliases, since programs reopen them. Those inside are weft's own: a second `nn` here
// would be ambiguous after `using namespace torch`. NOLINTBEGIN(google-build-using-namespace)
namespace torch {
using namespace weft;
using namespace weft::torch_only;
}  // namespace torch

namespace at {
using namespace torch;
}

namespace c10 {
using namespace torch;
}
// NOLINTEND(google-build-using-namespace)
