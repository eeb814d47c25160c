// What a Tensor points at: a view of a storage, and a place in autograd.
#pragma once

#include <memory>
#include <mutex>

#include "runtime/evaluation/pending.hpp"
#include "runtime/tensor/storage.hpp"
#include "runtime/tensor/view_path.hpp"
#include "weft/tensor.hpp"

namespace weft::runtime {

// PyTorch's sizes, strides and offset, in elements of the storage.
struct Layout {
  Shape sizes;
  Shape strides;
  int64_t offset = 0;
};

Layout contiguous_layout(IntArrayRef sizes);
bool is_contiguous(const Layout& layout);

// Where a leaf's gradient collects.
class GradientSlot final : public autograd::GradientSink {
 public:
  void accumulate(const Variable& addend) override;

  Tensor gradient;

 private:
  std::mutex mutex_;
};

// Aliasing and history are separate. Tensors on one storage share their elements. A view shares the history of its
// base too, unless it was detached: its own is made by replaying its steps from the base's.
class TensorImpl {
 public:
  TensorImpl(std::shared_ptr<Storage> storage, Ref<ViewPath> path, Layout layout, ScalarType dtype)
      : storage_(std::move(storage)), path_(std::move(path)), layout_(std::move(layout)), dtype_(dtype) {}

  // A tensor on a storage of its own. Its dims lie in memory in `order`, outermost first; by default, row-major.
  static Tensor make(Variable variable, IntArrayRef order = {}, Due due = Due::when_read);
  static Tensor make_view(const Tensor& source, ViewStep step, Layout layout);
  Tensor detach() const;

  const Layout& layout() const { return layout_; }
  ScalarType dtype() const { return dtype_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }

  // The elements as they are now, with their history if it is asked for.
  Variable read(bool with_history);
  // Replaces the elements. `variable` has this tensor's shape and dtype. Records history if grad mode is on.
  void write(const char* op, const Variable& variable);
  // Throws unless write() would be allowed. Returns whether it would record history.
  bool check_write(const char* op, bool source_requires_grad);

  bool requires_grad();
  bool is_leaf();
  void set_requires_grad(bool requires_grad);
  Tensor& gradient();
  void set_data(const TensorImpl& source);

 private:
  // These need the storage's lock.
  TensorImpl& history_owner();
  Value whole_value() const;
  Variable read_locked(bool with_history);
  void become_leaf();
  const std::shared_ptr<GradientSlot>& slot();

  std::shared_ptr<Storage> storage_;
  Ref<ViewPath> path_;
  std::shared_ptr<TensorImpl> base_;  // Null if the history is this tensor's own. A base has no base.
  Layout layout_;
  ScalarType dtype_;

  // With a base, this is a cache of the last replay. Pieces must share one history for their source, or each would
  // get a full-size gradient of its own. Without a base, only the history is set.
  Variable variable_;
  uint64_t replayed_version_ = 0;
  std::shared_ptr<GradientSlot> slot_;
};

// The elements of `tensor`, with its history if grad mode is on.
Variable read(const Tensor& tensor);

inline Tensor wrap(Variable variable) { return TensorImpl::make(std::move(variable)); }

}  // namespace weft::runtime
