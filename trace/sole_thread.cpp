#include "trace/sole_thread.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <mutex>
#include <thread>

namespace weft::trace::detail {
namespace {

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

// The caller goes on to make an atomic write even if it has become the owner, so it is safe to revoke that at once.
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
    owner = &mutex;  // Until the revocation is complete, this sends every other thread here, to wait for the mutex.
    // A sandbox may have begun to refuse the call. The owner's store buffer then drains while this thread sleeps.
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    while (is_writing.load(std::memory_order_acquire)) std::this_thread::yield();
  }
  owner = &sole_thread;
}

}  // namespace weft::trace::detail
