// reshape() and contiguous() give a view or a copy, as the strides decide. Where sizes depend on values, so may that:
// one row of a slice of columns is contiguous, and two are not. Computing the sizes at the call would end the plan
// there. So the result is a copy, and the question waits for a write to either side. If the answer is that it should
// have been a view, that write and each later one is repeated on the other side.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// `copy` is new, and has the elements of `source` in row-major order. `is_view` may compute the sizes of the layout
// that it is given, which is the source's.
void note_possible_view(const Tensor& source, const Tensor& copy, std::function<bool(const Layout&)> is_view);

// Made before a write to `storage`, with no lock held. It settles the storage's possible views.
class WriteMirror {
 public:
  explicit WriteMirror(Storage& storage);
  // After the write.
  void repeat(const char* op) const;

 private:
  const Storage* storage_;
  std::vector<std::shared_ptr<PossibleView>> views_;
};

}  // namespace weft::runtime
