// Element-by-element access to a tensor's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "weft/array_ref.hpp"

namespace weft {

/// What `Tensor::accessor` returns. It checks no index, and is valid for as long as its tensor is.
template <class T, size_t kRank>
class TensorAccessor {
  static_assert(kRank > 0, "a tensor of rank 0 is read with item() or data_ptr()");

 public:
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  T* data() const { return data_; }
  IntArrayRef sizes() const { return {sizes_, kRank}; }
  IntArrayRef strides() const { return {strides_, kRank}; }
  int64_t size(int64_t dim) const { return sizes_[dim]; }
  int64_t stride(int64_t dim) const { return strides_[dim]; }

  /// A reference to an element, or an accessor with one dim fewer.
  decltype(auto) operator[](int64_t index) const {
    T* const start = data_ + (index * *strides_);
    if constexpr (kRank == 1) {
      return *start;
    } else {
      return TensorAccessor<T, kRank - 1>(start, sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

}  // namespace weft
