// A cache, on a tensor's storage, of the symbolic sizes derived from its values. With it, a.masked_select(m) and
// b.masked_select(m) get the same symbol, so adding them needs no run-time check and no broadcast.
#pragma once

#include <functional>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

enum class SizesFrom : uint8_t { mask, split_sizes, split_indices, repeats, total };

// Construct this before reading the tensor, and query it afterwards, so that it notices a write by another thread.
class SharedSizes {
 public:
  SharedSizes(const Tensor& tensor, SizesFrom use) : SharedSizes(tensor, use, tensor) {}
  // The sizes are computed on the device of `user`.
  SharedSizes(const Tensor& tensor, SizesFrom use, const Tensor& user);

  // The cached sizes for this tensor, use and `extent`. On a miss it calls `make`, and caches the result.
  Shape get(const Size& extent, const std::function<Shape()>& make) const;

  // For SizesFrom::total: that the elements are counts which add up to `total`, as those of bincount do.
  void note_total(const Size& total) const;
  bool has_total(const Size& total) const;

 private:
  std::shared_ptr<const DerivedSizes> known_for(const Size& extent) const;
  void remember(const Size& extent, const Shape& sizes) const;

  const TensorImpl& tensor_;
  SizesFrom use_;
  trace::DeviceId device_;
  uint64_t version_ = 0;
};

}  // namespace weft::runtime
