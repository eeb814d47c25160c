// What a piece of work costs, as stats() counts it, and whether its results are right.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <vector>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft::support {

constexpr int64_t kKiB = 1 << 10;
constexpr int64_t kMiB = 1 << 20;

inline Stats cost_of(const std::function<void()>& work) {
  synchronize();
  reset_stats();
  work();
  return stats();
}

inline Tensor in_memory(const Tensor& tensor) {
  eval({tensor});
  return tensor;
}

// Random, and already in memory.
inline Tensor data(IntArrayRef shape) { return in_memory(randn(shape)); }

inline Tensor leaf(IntArrayRef shape) { return data(shape).requires_grad_(); }

// The tolerance is relative to the largest expected element.
inline testing::AssertionResult are_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5) {
  const Values wanted = read(expected);
  const auto problem = difference(read(actual), wanted, {.absolute = tolerance * largest_finite(wanted)});
  return problem ? testing::AssertionFailure() << *problem : testing::AssertionSuccess();
}

// The message of the Error that `work` throws, or "".
inline std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

// A tensor of two ones, unless `is_bad`: then sizes turn out to disagree, which in fused mode is a deferred error.
inline Tensor ones_unless(bool is_bad) { return cat(ones({2}).split_with_sizes(tensor({1, is_bad ? 2 : 1}))); }

inline int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

// Fused mode, two threads and a fixed seed, whatever the environment says.
class FusedTest : public testing::Test {
 public:
  FusedTest() {
    set_num_threads(2);
    manual_seed(1);
  }
  ~FusedTest() override { set_num_threads(threads_); }

 private:
  int threads_ = get_num_threads();
  ModeGuard mode_{Mode::fused};
};

}  // namespace weft::support
