// A borrowed, read-only list, so that a call accepts braces, a vector or a single value alike.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <ostream>
#include <type_traits>
#include <vector>

#include "weft/error.hpp"

namespace weft {

/// Does not own its elements: use it as a parameter, and call `vec()` to keep them.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;

  ArrayRef() = default;
  ArrayRef(const T& one) : data_(&one), size_(1) {}
  ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  ArrayRef(const std::initializer_list<T>& list) : ArrayRef(std::data(list), list.size()) {}
  template <class Array>
    requires std::is_bounded_array_v<Array> && std::same_as<std::remove_extent_t<Array>, T>
  ArrayRef(const Array& array) : data_(array), size_(std::size(array)) {}
  template <class Container>
    requires std::convertible_to<decltype(std::declval<const Container&>().data()), const T*>
  ArrayRef(const Container& container) : data_(container.data()), size_(container.size()) {}

  const T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return data_; }
  const T* end() const { return data_ + size_; }
  auto rbegin() const { return std::reverse_iterator(end()); }
  auto rend() const { return std::reverse_iterator(begin()); }
  const T& front() const { return at(0); }
  const T& back() const { return at(size_ - 1); }
  const T& operator[](size_t index) const { return data_[index]; }

  const T& at(size_t index) const {
    WEFT_CHECK(index < size_, "ArrayRef: index ", index, " is out of range for ", size_, " elements");
    return data_[index];
  }

  /// The `count` elements from `start` on.
  ArrayRef slice(size_t start, size_t count) const {
    WEFT_CHECK(start <= size_ && count <= size_ - start, "ArrayRef: the slice is out of range");
    return {data_ + start, count};
  }
  ArrayRef slice(size_t start) const { return slice(start, size_ - start); }

  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
  bool equals(ArrayRef other) const { return std::equal(begin(), end(), other.begin(), other.end()); }
  friend bool operator==(ArrayRef a, ArrayRef b) { return a.equals(b); }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

/// A list that may be left out. It is then empty.
template <class T>
class OptionalArrayRef : public ArrayRef<T> {
 public:
  OptionalArrayRef() = default;
  OptionalArrayRef(std::nullopt_t /*none*/) {}
  OptionalArrayRef(const T& one) : ArrayRef<T>(one), has_value_(true) {}
  OptionalArrayRef(const std::initializer_list<T>& list) : ArrayRef<T>(list), has_value_(true) {}
  template <class List>
    requires(!std::is_scalar_v<List> && std::convertible_to<const List&, ArrayRef<T>>)
  OptionalArrayRef(const List& list) : ArrayRef<T>(list), has_value_(true) {}
  template <class List>
  OptionalArrayRef(const std::optional<List>& list) {
    if (list) *this = OptionalArrayRef(*list);
  }

  bool has_value() const { return has_value_; }
  explicit operator bool() const { return has_value_; }
  ArrayRef<T> value() const {
    WEFT_CHECK(has_value_, "OptionalArrayRef: there is no list");
    return *this;
  }
  ArrayRef<T> operator*() const { return *this; }
  const ArrayRef<T>* operator->() const { return this; }

 private:
  bool has_value_ = false;
};

using OptionalIntArrayRef = OptionalArrayRef<int64_t>;

/// Prints "[2, 3]".
template <class T>
std::ostream& operator<<(std::ostream& out, ArrayRef<T> list) {
  out << '[';
  for (size_t i = 0; i < list.size(); ++i) out << (i == 0 ? "" : ", ") << list[i];
  return out << ']';
}

}  // namespace weft
