// The process-wide counts behind weft::stats().
#pragma once

#include <atomic>
#include <cstdint>

#include "trace/sole_thread.hpp"

namespace weft::jit {

class Counter {
 public:
  void add(int64_t amount) {
    const auto plain = [&] {
      const int64_t old = get();
      count_.store(old + amount, std::memory_order_relaxed);
      return old;
    };
    trace::write_shared(plain, [&] { return count_.fetch_add(amount, std::memory_order_relaxed); });
  }
  int64_t get() const { return count_.load(std::memory_order_relaxed); }
  void reset() { count_.store(0, std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> count_{0};
};

struct Counters {
  Counter ops_recorded, evaluations, plans_built, kernels_compiled, kernels_launched, kernels_interpreted, loops_run;
  Counter graphs_replayed, compile_nanoseconds;
};

inline constinit Counters counters;

}  // namespace weft::jit
