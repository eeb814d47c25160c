// Ops that take their sizes from one tensor, in one way, get the same symbols. Their results are then known to agree,
// so combining them needs no check and no broadcast.
#pragma once

#include <functional>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

enum class SizesFrom : uint8_t { mask, split_sizes, split_indices, repeats, total };

// Make it before reading the tensor, and ask it afterwards, since another thread may write in between.
class SharedSizes {
 public:
  SharedSizes(const Tensor& tensor, SizesFrom use) : SharedSizes(tensor, use, tensor) {}
  // The sizes are computed on the device of `user`.
  SharedSizes(const Tensor& tensor, SizesFrom use, const Tensor& user);

  // What `make` gave when it was last asked about these elements and a dim of this `extent`, or else what it gives now.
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
