// libtorch's main header, for programs that were written against it. Linking `weft::torch` puts it on the path.
#pragma once

// Such programs often lean on the standard headers that libtorch's bring in.
#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <cassert>
#include <chrono>
#include <climits>
#include <cmath>
#include <complex>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <exception>
#include <fstream>
#include <functional>
#include <iomanip>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <queue>
#include <random>
#include <set>
#include <sstream>
#include <stack>
#include <thread>
#include <typeindex>
#include <unordered_map>
#include <unordered_set>

#include "dispatch.h"
#include "functions.h"
#include "names.h"
#include "out_forms.h"
#include "settings.h"

/// For a program that builds against both libraries.
#define WEFT_AS_TORCH 1

// The release whose API weft follows, unless the project names another: see TorchConfig.cmake.
#ifndef TORCH_VERSION
#define TORCH_VERSION_MAJOR 2
#define TORCH_VERSION_MINOR 14
#define TORCH_VERSION_PATCH 0
#define TORCH_VERSION "2.14.0"
#endif

#define TORCH_API
#define TORCH_ARG(Type, name) WEFT_ARG(Type, name)
#define TORCH_WARN(...) (std::cerr << "Warning: " << ::weft::str(__VA_ARGS__) << '\n')
#define TORCH_CHECK_VALUE(...) TORCH_CHECK(__VA_ARGS__)
#define TORCH_CHECK_INDEX(...) TORCH_CHECK(__VA_ARGS__)
#define TORCH_CHECK_TYPE(...) TORCH_CHECK(__VA_ARGS__)
#define AT_ASSERTM(...) AT_ASSERT(__VA_ARGS__)

// What libtorch offers that has no place in namespace `weft`.
namespace torch {

using std::make_optional;
using std::nullopt_t;
using std::string_view;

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

namespace detail {
inline const bool kRenamesModules = (weft::nn::detail::printed_namespace = "torch") != nullptr;
}

#define WEFT_NO_TORCHSCRIPT \
  __attribute__((unavailable("weft does not run TorchScript; write the model with torch::nn, and load its weights")))

namespace jit {
using weft::IValue, weft::pickle_load, weft::pickle_save;
class WEFT_NO_TORCHSCRIPT Module{};
WEFT_NO_TORCHSCRIPT void load(const auto&... source);
namespace script = torch::jit;
}  // namespace jit

#undef WEFT_NO_TORCHSCRIPT

}  // namespace torch

// NOLINTBEGIN(google-build-using-namespace)
namespace at {
using namespace torch;
}

namespace c10 {
using namespace torch;

namespace impl {
using weft::GenericDict;
using GenericList = List<IValue>;
}  // namespace impl

template <class T>
using complex = std::complex<T>;
}  // namespace c10
// NOLINTEND(google-build-using-namespace)

namespace caffe2 {
using weft::TypeMeta;
}

// As in libtorch, a vector prints as its elements with spaces between. Only in this namespace does every caller find
// it.
namespace std {  // NOLINT(cert-dcl58-cpp, bugprone-std-namespace-modification)
template <class... Types>
ostream& operator<<(ostream& out, const vector<Types...>& elements) {
  for (size_t i = 0; i < elements.size(); ++i) out << (i == 0 ? "" : " ") << elements[i];
  return out;
}
}  // namespace std
