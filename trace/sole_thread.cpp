#include "trace/sole_thread.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <thread>

namespace weft::trace::detail {
namespace {

bool membarrier([[maybe_unused]] int command) {
#ifdef __SANITIZE_THREAD__
  return false;  // The sanitizer cannot see such a fence.
#else
  return syscall(SYS_membarrier, command, 0, 0) == 0;
#endif
}

}  // namespace

// A new owner's first write is atomic. Any thread that ends the ownership meanwhile makes only atomic writes too.
void join_threads() noexcept {
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  auto& [owner, is_writing] = sole_thread;
  const void* const former = owner;
  if (former == nullptr && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
    owner = __builtin_thread_pointer();
    return;
  }
  if (former != nullptr && former != &sole_thread) {
    owner = &mutex;  // No thread's, and not yet everyone's.
    // If a sandbox has come to refuse it, time drains the owner's stores as well.
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    while (is_writing) std::this_thread::yield();
  }
  owner = &sole_thread;
}

}  // namespace weft::trace::detail
