// Intrusive reference counting for graph nodes, which form chains too long to destroy recursively.
#pragma once

#include <atomic>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstdint>

#include "trace/pool.hpp"
#include "trace/sole_thread.hpp"

namespace weft::trace {

template <class T>
using Ref = boost::intrusive_ptr<T>;

// The base of a pooled, reference-counted T. Dropping a chain of any length takes constant stack.
template <class T>
class Counted {
 public:
  template <class... Arguments>
  static Ref<T> make(Arguments&&... arguments) {
    return Ref<T>(new T(std::forward<Arguments>(arguments)...), /*add_ref=*/false);
  }

  uint32_t references() const { return references_.load(std::memory_order_acquire); }

  static void* operator new(size_t /*size*/) { return Pool<sizeof(T)>::allocate(); }
  static void operator delete(void* memory) { Pool<sizeof(T)>::deallocate(memory); }

  friend void intrusive_ptr_add_ref(T* object) { object->count(1); }

  // Out of line, so that the destructors of handles are inlined, and vanish for those that were moved from.
  [[gnu::noinline]] friend void intrusive_ptr_release(T* object) {
    // A sole owner cannot race with anyone, and skips the atomic write.
    if (object->references() == 1 || object->count(-1) == 1) {
      destroy(object);
    }
  }

 private:
  friend T;
  Counted() = default;
  ~Counted() = default;

  // Returns the previous count.
  [[gnu::always_inline]] uint32_t count(int change) noexcept {
    const auto plain = [&] {
      const uint32_t before = references_.load(std::memory_order_relaxed);
      // Release order, since another thread may see a count of 1 and destroy the object without any atomic write.
      references_.store(before + change, std::memory_order_release);
      return before;
    };
    return write_shared(plain, [this, change] { return references_.fetch_add(change, std::memory_order_acq_rel); });
  }

  // Objects that die while one is being destroyed wait their turn here, instead of nesting.
  struct Queue {
    T* head = nullptr;
    bool draining = false;
  };

  [[gnu::noinline]] static void destroy(T* object) {
    static thread_local constinit Queue queue;
    object->next_in_queue_ = queue.head;
    queue.head = object;
    if (queue.draining) return;
    queue.draining = true;
    while (T* const next = queue.head) {
      queue.head = next->next_in_queue_;
      delete next;
    }
    queue.draining = false;
  }

  T* next_in_queue_ = nullptr;
  std::atomic<uint32_t> references_{1};
};

}  // namespace weft::trace
