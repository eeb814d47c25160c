// A one-byte lock for sections that only record, and so last nanoseconds.
#pragma once

#include <atomic>
#include <thread>

#include "trace/sole_thread.hpp"

namespace weft::trace {

class SpinLock {
 public:
  void lock() {
    const auto plain = [&] {
      const bool was_locked = locked_.load(std::memory_order_relaxed);
      locked_.store(true, std::memory_order_relaxed);
      return was_locked;
    };
    while (write_shared(plain, [&] { return locked_.exchange(true, std::memory_order_acquire); }))
      std::this_thread::yield();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_{false};
};

}  // namespace weft::trace
