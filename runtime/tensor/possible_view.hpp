// reshape() and contiguous() return a view or a copy, depending on the strides. With data-dependent sizes the choice
// may be unknown: one row of a slice of columns is contiguous, and two are not. Evaluating the sizes would split the
// plan, so the result is a copy, and the choice is deferred to the first write to either tensor. If it should have been
// a view, that write and each later one is mirrored to the other tensor.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// `copy` is new, and has the elements of `source` in row-major order. `is_view` may compute the sizes of the layout
// that it is given, which is the source's.
void note_possible_view(const Tensor& source, const Tensor& copy, std::function<bool(const Layout&)> is_view);

// Construct before a write to `storage`, with no lock held. It decides which of the possible views are real ones.
class WriteMirror {
 public:
  explicit WriteMirror(Storage& storage);
  // Call after the write, to copy it to the other tensor of each view.
  void repeat(const char* op) const;

 private:
  const Storage* storage_;
  std::vector<std::shared_ptr<PossibleView>> views_;
};

}  // namespace weft::runtime
