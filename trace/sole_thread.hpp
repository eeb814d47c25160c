// Biased locking, for reference counts and spin locks. Atomic read-modify-writes would take a third of the time that an
// op costs to record, and most programs record on one thread, however many run the kernels. So the first thread to
// record becomes the owner, and uses plain loads and stores. A second thread revokes that for good.
//
// The revocation is Dekker's algorithm with an asymmetric fence. The owner sets `is_writing` and then reads `owner`.
// The newcomer changes `owner`, calls membarrier() to fence every thread, and then waits for `is_writing` to clear.
// That flag's release and acquire order the plain writes before the atomic ones, in a way that ThreadSanitizer can
// check.
#pragma once

#include <atomic>

namespace weft::trace {
namespace detail {

struct alignas(64) SoleThread {
  std::atomic<const void*> owner{nullptr};  // The owner's thread pointer, or this struct's address once it is revoked.
  std::atomic<bool> is_writing{false};      // Only the owner sets it.
};

[[gnu::visibility("hidden")]] inline constinit SoleThread sole_thread;

// Makes this thread the owner if there has been none. Otherwise it revokes the ownership.
void join_threads() noexcept;

// Out of line, so that the plain path stays small enough to be inlined.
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
