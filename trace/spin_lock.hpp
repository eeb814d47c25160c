// A one-byte lock for sections that only record, and so last nanoseconds.
#pragma once

#include <atomic>
#include <thread>

namespace weft::trace {

class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> locked_{false};
};

}  // namespace weft::trace
