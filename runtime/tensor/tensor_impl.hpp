// What a Tensor points at: a view of a storage, and a place in autograd.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/evaluation/pending.hpp"
#include "runtime/evaluation/storage.hpp"
#include "runtime/tensor/layout.hpp"
#include "runtime/tensor/view_path.hpp"
#include "weft/tensor.hpp"

namespace weft::runtime {

// Where a leaf's gradient collects, or a retained one.
class GradientSlot final : public ad::GradientSink {
 public:
  void accumulate(const Variable& addend) override;
  // A new gradient gets the strides of a leaf with this layout.
  void follow(const Layout& leaf_layout);
  // Once its error has been thrown, a first gradient that was poisoned is as if its backward pass had never run.
  void drop_if_poisoned();

  Tensor gradient;
  Ref<ad::GradNode> leaf;              // Kept while the leaf is frozen, so that its hooks are.
  std::atomic<bool> is_frozen{false};  // The leaf has stopped requiring grad.
  std::atomic<trace::Label> label{trace::kNoLabel};

 private:
  std::mutex mutex_;
  Ints order_;
  // deferred_throws() when the gradient was last looked at, if it may be poisoned, and otherwise -1.
  std::atomic<int64_t> throws_seen_{-1};
};

enum class Write : uint8_t {
  replacement,  // The new elements come from elsewhere, and the old ones get a gradient of zero.
  update,       // They were made from the old ones, for this write alone, so their history becomes the tensor's.
};

// Aliasing and history are separate. Tensors on one storage share their elements. A view shares the history of its
// base too, unless it was detached: its own is made by replaying its steps from the base's.
class TensorImpl {
 public:
  TensorImpl(std::shared_ptr<Storage> storage, Ref<ViewPath> path, Layout&& layout, ScalarType dtype)
      : storage_(std::move(storage)), path_(std::move(path)), layout_(std::move(layout)), dtype_(dtype) {}

  // A tensor on a storage of its own. Its dims lie in memory in `order`, outermost first; by default, row-major.
  static Tensor make(Variable variable, IntArrayRef order = {}, Due due = Due::when_read);
  static Tensor make_view(const Tensor& source, ViewStep&& step, Layout&& layout);
  Tensor detach() const;
  // For unsqueeze_() and its like. `view` was made from a copy of this tensor.
  void become(const TensorImpl& view);
  void become_leaf_view(const TensorImpl& view);

  const Layout& layout() const { return layout_; }
  LentLists& lent_lists() { return lent_lists_; }
  // Computes the sizes, and throws unless the view lies within its storage. The caller holds no lock.
  KnownLayout known_layout() const;
  // Whether known_layout() has nothing to compute.
  bool has_known_layout() const { return is_known(layout_) && !(path_ && path_->has_check); }
  // What known_layout() checks: the view's own checks, which are not those of its storage.
  void append_checks(std::vector<Value>& checks) const;
  ScalarType dtype() const { return dtype_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  const Ref<ViewPath>& path() const { return path_; }

  // The elements as they are now, with their history if it is asked for.
  Variable read(bool with_history);
  // Replaces the elements. `variable` has this tensor's shape and dtype. Records history if grad mode is on.
  // If `variable` turns out to be poisoned, the write is cancelled.
  void write(const char* op, const Variable& variable, Write kind = Write::replacement);
  // For an op that changes some elements and leaves the others to other threads. `change` maps the old elements to the
  // new ones.
  void write_some(const char* op, const std::function<Variable(const Variable& old)>& change);
  // Throws unless write() would be allowed. Returns whether it would record history.
  bool check_write(const char* op, bool source_requires_grad);

  // Null unless the tensor requires grad.
  Ref<ad::GradNode> grad_node();
  // Makes a new tensor stand, in autograd, for the one whose history this is.
  void share_history(Ref<ad::GradNode> grad_node) { variable_.grad_node = std::move(grad_node); }

  bool requires_grad();
  bool is_leaf();
  // Whether it is a view, made with grad mode off, of a tensor that requires grad.
  bool is_cut_from_history();
  void set_requires_grad(bool requires_grad);
  void drop_history();
  void retain_grad();
  bool retains_grad();
  Tensor& gradient();
  void set_data(const TensorImpl& source);
  // Dumps show it on this tensor's present and later values, and on its gradient.
  void set_label(trace::Label label);

 private:
  void write_own_storage(const char* op, const Variable& variable, Write kind);

  // These need the storage's lock.
  TensorImpl& history_owner();
  bool is_cut() const;
  Value whole_value() const;
  const Ref<ad::GradNode>& current_history();
  Variable view_source();
  Variable read_locked(bool with_history);
  void replay_from(const TensorImpl& owner);
  Value written_value(const Value& part) const;
  void record_write(const Variable& variable, Write kind);
  void set_history(Ref<ad::GradNode> grad_node);
  void become_leaf();
  void forget_history();
  void shorten_path(const ViewPath* start);
  const std::shared_ptr<GradientSlot>& slot();

  std::shared_ptr<Storage> storage_;
  Ref<ViewPath> path_;
  std::shared_ptr<TensorImpl> base_;            // Null if the history is this tensor's own. A base has no base.
  std::shared_ptr<TensorImpl> untracked_base_;  // Of a view made with grad mode off, and of that view's views.
  Layout layout_;
  LentLists lent_lists_;
  ScalarType dtype_;
  bool retains_grad_ = false;
  bool is_view_of_itself_ = false;  // Its base is its former self, so to the user it is no view.
  trace::Label label_ = trace::kNoLabel;

  // With a base, this is a cache of the last replay. Pieces must share one history for their source, or each would
  // get a full-size gradient of its own. Without a base, only the history is set.
  Variable variable_;
  uint64_t replayed_version_ = 0;                // Of the cached value.
  const ad::GradNode* replayed_from_ = nullptr;  // What the cached history leads to, and so keeps alive.
  std::shared_ptr<GradientSlot> slot_;
};

// Unlike sizes(), this computes nothing.
inline ShapeRef shape_of(const Tensor& tensor) { return tensor.impl()->layout().sizes; }

// The elements of `tensor`, with its history if grad mode is on.
Variable read(const Tensor& tensor);

inline Tensor wrap(Variable variable) { return TensorImpl::make(std::move(variable)); }

}  // namespace weft::runtime
