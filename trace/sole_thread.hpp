// Atomic writes to counts and locks would take a third of the time that an op costs to record. Most programs record on
// one thread, however many run the kernels. So that thread uses plain writes, until a second one comes.
#pragma once

#include <atomic>

namespace weft::trace {
namespace detail {

struct alignas(64) SoleThread {
  std::atomic<const void*> owner{nullptr};  // Its own address, once every thread must use atomic writes.
  std::atomic<bool> is_writing{false};      // Only the owner sets it.
};

[[gnu::visibility("hidden")]] inline constinit SoleThread sole_thread;

// Makes this thread the owner if there has been none. Otherwise it ends the ownership, and waits for the owner's write.
void join_threads() noexcept;

// Out of line, so that the plain way stays small enough to be inlined.
template <class Atomic>
[[gnu::noinline]] auto write_atomically(Atomic atomic) noexcept {
  if (sole_thread.owner.load(std::memory_order_acquire) != &sole_thread) join_threads();
  return atomic();
}

}  // namespace detail

// Runs `plain` if no other thread can be in such a call, and otherwise `atomic`. Neither may block or throw.
template <class Plain, class Atomic>
[[gnu::always_inline]] inline auto write_shared(const Plain& plain, const Atomic& atomic) noexcept {
  auto& [owner, is_writing] = detail::sole_thread;
  const void* const self = __builtin_thread_pointer();
  if (owner.load(std::memory_order_relaxed) == self) [[likely]] {
    // The fence that this needs is made by the thread that joins, with membarrier().
    is_writing.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (owner.load(std::memory_order_relaxed) == self) [[likely]] {
      const auto result = plain();
      is_writing.store(false, std::memory_order_release);
      return result;
    }
    is_writing.store(false, std::memory_order_release);
  }
  return detail::write_atomically(atomic);
}

}  // namespace weft::trace
