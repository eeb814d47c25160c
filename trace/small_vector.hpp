// A vector that keeps its first few elements in place. Every recorded op makes and copies several, so it is cut down
// to what that needs: Boost's is 16 bytes larger, and calls memmove to copy two integers.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

namespace weft::trace {

// Whether copying a T's bytes, and forgetting the original, is a move. A handle specializes it.
template <class T>
constexpr bool kIsRelocatable = std::is_trivially_copyable_v<T>;

// Has std::vector's meaning for the members that it has. Moving a T must not throw.
template <class T, size_t kInline>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  // Not `= default`, which would make value-initialization clear the storage.
  SmallVector() noexcept {}  // NOLINT(*-use-equals-default, *-member-init)
  explicit SmallVector(size_t count, const T& value = T()) { resize(count, value); }
  template <std::forward_iterator Iterator>
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  SmallVector(std::initializer_list<T> list) : SmallVector(list.begin(), list.end()) {}
  SmallVector(const SmallVector& other) { copy_from(other); }
  SmallVector(SmallVector&& other) noexcept { move_from(other); }
  ~SmallVector() { release(); }

  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }

  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    move_from(other);
    return *this;
  }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return is_inline() ? reinterpret_cast<T*>(storage_.in_place.data()) : storage_.heap; }
  const T* data() const { return is_inline() ? reinterpret_cast<const T*>(storage_.in_place.data()) : storage_.heap; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  T& operator[](size_t index) { return data()[index]; }
  const T& operator[](size_t index) const { return data()[index]; }
  T& front() { return *begin(); }
  T& back() { return end()[-1]; }
  const T& front() const { return *begin(); }
  const T& back() const { return end()[-1]; }

  void reserve(size_t count) {
    if (count > capacity_) [[unlikely]]
      grow(count);
  }

  // The arguments may refer to an element.
  template <class... Arguments>
  [[gnu::always_inline]] T& emplace_back(Arguments&&... arguments) {
    if (size_ == capacity_) [[unlikely]] {
      T element(std::forward<Arguments>(arguments)...);
      grow(size_ + 1);
      std::construct_at(end(), std::move(element));
    } else {
      std::construct_at(end(), std::forward<Arguments>(arguments)...);
    }
    return data()[size_++];
  }
  void push_back(const T& value) { emplace_back(value); }
  void push_back(T&& value) { emplace_back(std::move(value)); }
  void pop_back() { std::destroy_at(data() + --size_); }

  void clear() { shrink_to(0); }

  void resize(size_t count, const T& value = T()) {
    if (count < size_) return shrink_to(count);
    if (count > capacity_) [[unlikely]] {
      insert(end(), count - size_, value);  // It copies `value`, which may be an element, before it grows.
    } else {
      std::uninitialized_fill(end(), begin() + count, value);
      size_ = static_cast<uint32_t>(count);
    }
  }

  T* insert(const T* position, size_t count, T value) {
    const auto [index, old_size] = std::pair(position - begin(), size_);
    reserve(size_ + count);
    for (size_t i = 1; i < count; ++i) push_back(value);
    if (count > 0) push_back(std::move(value));
    return rotate_into_place(index, old_size);
  }
  T* insert(const T* position, T value) { return insert(position, 1, std::move(value)); }

  // The range may not lie in this vector.
  template <std::forward_iterator Iterator>
  T* insert(const T* position, Iterator first, Iterator last) {
    const auto [index, old_size] = std::pair(position - begin(), size_);
    append(first, last);
    return rotate_into_place(index, old_size);
  }

  T* erase(const T* first, const T* last) {
    T* const hole = begin() + (first - begin());
    if (first != last) shrink_to(std::move(hole + (last - first), end(), hole) - begin());
    return hole;
  }
  T* erase(const T* position) { return erase(position, position + 1); }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size() != b.size()) return false;
    for (size_t i = 0; i < a.size(); ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }
  friend bool operator<(const SmallVector& a, const SmallVector& b) {
    return std::ranges::lexicographical_compare(a, b);
  }

 private:
  union Storage {
    T* heap = nullptr;
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer.
    alignas(T) std::array<std::byte, sizeof(T) * kInline> in_place;
  };

  bool is_inline() const { return capacity_ == kInline; }

  template <class Iterator>
  void append(Iterator first, Iterator last) {
    const auto count = static_cast<size_t>(std::distance(first, last));
    reserve(size_ + count);
    std::uninitialized_copy(first, last, end());
    size_ += static_cast<uint32_t>(count);
  }

  void copy_from(const SmallVector& other) {
    if (std::is_trivially_copyable_v<T> && other.is_inline()) {
      storage_ = other.storage_;
      size_ = other.size_;
    } else {
      reserve(other.size_);
      std::uninitialized_copy(other.begin(), other.end(), begin());
      size_ = other.size_;
    }
  }

  // `*this` must be empty. Leaves `other` empty.
  void move_from(SmallVector& other) noexcept {
    size_ = other.size_;
    capacity_ = other.capacity_;
    if (kIsRelocatable<T> || !other.is_inline()) {
      storage_ = other.storage_;
    } else {
      std::uninitialized_move(other.begin(), other.end(), begin());
      std::destroy(other.begin(), other.end());
    }
    other.size_ = 0;
    other.capacity_ = kInline;
  }

  void release() noexcept {
    std::destroy(begin(), end());
    if (!is_inline()) std::allocator<T>().deallocate(storage_.heap, capacity_);
  }

  [[gnu::noinline]] void grow(size_t count) {
    if (count > UINT32_MAX / 2) throw std::bad_alloc();
    const size_t capacity = std::max(count, size_t{2} * capacity_);
    T* const heap = std::allocator<T>().allocate(capacity);
    std::uninitialized_move(begin(), end(), heap);
    release();
    storage_.heap = heap;
    capacity_ = static_cast<uint32_t>(capacity);
  }

  void shrink_to(size_t count) {
    std::destroy(begin() + count, end());
    size_ = static_cast<uint32_t>(count);
  }

  // Moves what was appended after `old_size` elements to `index`.
  T* rotate_into_place(ptrdiff_t index, size_t old_size) {
    if (static_cast<size_t>(index) != old_size) std::rotate(begin() + index, begin() + old_size, end());
    return begin() + index;
  }

  Storage storage_;
  uint32_t size_ = 0;
  uint32_t capacity_ = kInline;
};

}  // namespace weft::trace
