// Per-thread free lists for the small objects that every recorded op makes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <utility>

namespace weft::trace {

// The address need not be valid.
template <size_t kBytes>
void prefetch_for_writing(const void* object) {
  constexpr size_t kCacheLine = 64;
  for (size_t offset = 0; offset < kBytes; offset += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(object) + offset), 1);
}

// Not inline, since it depends on whether the library was built with a sanitizer.
size_t bytes_in_full_pool() noexcept;

// A block is an ordinary heap block, so any thread may free it: it joins that thread's list.
template <size_t kSize>
class Pool {
 public:
  static void* allocate() {
    List& list = list_;
    if (list.head == nullptr) return allocate_anew(list);
    Block* const block = list.head;
    list.head = block->next;
    ++list.room;
    // A large step's blocks have left the cache by the time that they are used again.
    prefetch_for_writing<kSize>(list.head);
    return block;
  }

  static void deallocate(void* memory) noexcept {
    List& list = list_;
    if (list.room == 0 && !open(list)) [[unlikely]] {
      ::operator delete(memory);
      return;
    }
    list.head = new (memory) Block{list.head};
    --list.room;
  }

 private:
  struct Block {
    Block* next;
  };

  // Trivial, so that it still works while the thread's other objects are destroyed.
  struct List {
    Block* head = nullptr;
    size_t room = 0;
    bool opened = false;
  };

  struct CloseAtThreadExit {
    ~CloseAtThreadExit() {
      while (list_.head != nullptr) ::operator delete(allocate());
      list_.room = 0;
    }
  };

  // Opens the list here, and not at the first free: glibc aborts if it has no memory to register a thread_local
  // destructor, and the first free may come while memory is exhausted.
  [[gnu::noinline]] static void* allocate_anew(List& list) {
    open(list);
    return ::operator new(kSize);
  }

  static bool open(List& list) noexcept {
    if (list.opened) return false;
    static thread_local const CloseAtThreadExit closer;
    list.opened = true;
    list.room = bytes_in_full_pool() / kSize;
    return list.room > 0;
  }

  static inline thread_local constinit List list_;
};

// For std::allocate_shared.
template <class T>
struct PoolAllocator {
  using value_type = T;

  PoolAllocator() = default;
  template <class U>
  explicit PoolAllocator(const PoolAllocator<U>& /*other*/) {}

  T* allocate(size_t /*one*/) { return static_cast<T*>(Pool<sizeof(T)>::allocate()); }
  void deallocate(T* object, size_t /*one*/) noexcept { Pool<sizeof(T)>::deallocate(object); }
  bool operator==(const PoolAllocator&) const = default;
};

// As std::make_shared.
template <class T, class... Arguments>
std::shared_ptr<T> make_pooled(Arguments&&... arguments) {
  return std::allocate_shared<T>(PoolAllocator<T>(), std::forward<Arguments>(arguments)...);
}

}  // namespace weft::trace
