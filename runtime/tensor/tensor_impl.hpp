// What a Tensor points at: a view of a storage, and its autograd state.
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

// A tensor's `.grad`, for a leaf or after retain_grad().
class GradientSlot final : public ad::GradientSink {
 public:
  void accumulate(const Variable& addend, const ad::SharedRows& rows) override;
  // Makes later gradients take the memory order of a leaf with this layout.
  void follow(const Layout& leaf_layout);
  // Resets a poisoned gradient to undefined once its error has been thrown, as if its backward pass had never run.
  void drop_if_poisoned();

  Tensor gradient;
  Ref<ad::GradNode> leaf;              // Kept while the leaf is frozen, to preserve its hooks.
  std::atomic<bool> is_frozen{false};  // The leaf has stopped requiring grad.
  std::atomic<trace::Label> label{trace::kNoLabel};

 private:
  bool accumulate_rows(const Variable& addend, const ad::RowGradient& rows);

  std::mutex mutex_;
  Ints order_;
  // deferred_throws() when a possibly poisoned gradient was stored, and otherwise -1.
  std::atomic<int64_t> throws_seen_{-1};
};

inline thread_local constinit bool in_inference_mode = false;

enum class Write : uint8_t {
  replacement,  // As copy_(): the old elements get a gradient of zero.
  update,       // As add_(): the new value was computed from the old one, and its GradNode becomes the tensor's.
  scatter,      // An update that leaves most elements alone, as index_add_() does.
};

// Tensors on one storage share their elements. Separately, a view shares the autograd graph of its base, unless it was
// detached. As in PyTorch, a write through a view replaces the base's grad_fn, and each view then rebuilds its own by
// replaying its ViewPath from the base.
class TensorImpl {
 public:
  TensorImpl(std::shared_ptr<Storage> storage, Ref<ViewPath> path, Layout&& layout, ScalarType dtype, bool is_inference)
      : storage_(std::move(storage)),
        path_(std::move(path)),
        layout_(std::move(layout)),
        dtype_(dtype),
        is_inference_(is_inference) {}
  TensorImpl(std::shared_ptr<Storage> storage, ScalarType dtype) : storage_(std::move(storage)), dtype_(dtype) {}

  // A tensor on a storage of its own. Its dims lie in memory in `order`, outermost first; by default, row-major.
  static Tensor make(Variable variable, IntArrayRef order = {}, Due due = Due::when_read);
  static Tensor make_view(const Tensor& source, ViewStep&& step, Layout&& layout);
  // The same for several steps. `path` continues that of `source`.
  static Tensor make_view(const Tensor& source, const Ref<ViewPath>& path, Layout&& layout);
  Tensor detach() const;
  // For in-place view ops such as unsqueeze_(). The caller copies this TensorImpl, and passes a view of the copy. So
  // the copy becomes a hidden base. A leaf that requires grad must stay a leaf, and uses the second form.
  void become(const TensorImpl& view);
  void become_leaf_view(const TensorImpl& view);

  const Layout& layout() const { return layout_; }
  ShapeListCache& list_cache() { return list_cache_; }
  // Evaluates the sizes, and throws unless the view lies within its storage. The caller must hold no lock.
  KnownLayout known_layout() const;
  // Whether known_layout() has nothing to compute.
  bool has_known_layout() const { return is_known(layout_) && !(path_ && path_->has_check); }
  // Appends the deferred checks on the view's own sizes, which known_layout() evaluates.
  void append_checks(std::vector<Value>& checks) const;
  ScalarType dtype() const { return dtype_; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  const Ref<ViewPath>& path() const { return path_; }
  // The tensor that this is a view of, or null.
  const std::shared_ptr<TensorImpl>& base() const { return no_grad_base_ ? no_grad_base_ : base_; }

  Variable read(bool with_grad_fn);
  // Replaces the elements with `variable`, which has this tensor's shape and dtype. In grad mode this updates the
  // grad_fn. If `variable` turns out to be poisoned, the write is cancelled.
  void write(const char* op, const Variable& variable, Write kind = Write::replacement);
  // An atomic read-modify-write, for ops such as index_put_(), so that other threads' writes to other elements survive.
  void write_some(const char* op, const std::function<Variable(const Variable& old)>& change);
  // Throws unless write() would be allowed. Returns whether it would update the grad_fn.
  bool check_write(const char* op, bool source_requires_grad);

  // Null unless the tensor requires grad.
  Ref<ad::GradNode> grad_node();
  // Gives a new tensor another tensor's GradNode, so that autograd treats the two as one.
  void share_grad_fn(Ref<ad::GradNode> grad_node) { variable_.grad_node = std::move(grad_node); }

  bool requires_grad();
  bool is_leaf();
  bool is_inference() const { return is_inference_; }
  // Whether it is a view, made with grad mode off, of a tensor that requires grad.
  bool is_no_grad_view();
  void set_requires_grad(bool requires_grad);
  void detach_in_place();
  void retain_grad();
  bool retains_grad();
  Tensor& gradient();
  // As a backward pass does for a leaf.
  void add_to_gradient(const Variable& addend);
  void set_data(const TensorImpl& source);
  // Dumps show it on this tensor's present and later values, and on its gradient.
  void set_label(trace::Label label);

 private:
  void write_own_storage(const char* op, const Variable& variable, Write kind);

  // These need the storage's lock.
  TensorImpl& autograd_base();
  bool is_no_grad_view_locked() const;
  const Ref<ad::GradNode>& current_grad_fn();
  Variable view_source();
  Variable read_locked(bool with_grad_fn);
  Value replayed_value() const;
  void replay_from(const TensorImpl& owner);
  Value written_value(const Value& part, bool is_region) const;
  void record_write(const Variable& variable, Write kind);
  void set_grad_fn(Ref<ad::GradNode> grad_node);
  void become_leaf();
  void clear_autograd_state();
  void shorten_path(const ViewPath* start);
  const std::shared_ptr<GradientSlot>& slot();

  std::shared_ptr<Storage> storage_;
  Ref<ViewPath> path_;
  std::shared_ptr<TensorImpl> base_;          // The autograd base of a view, or null. A base has no base.
  std::shared_ptr<TensorImpl> no_grad_base_;  // The base of a view made in no-grad mode, and of its views.
  Layout layout_;
  ShapeListCache list_cache_;
  ScalarType dtype_;
  bool is_inference_ = in_inference_mode;  // A view takes that of its source.
  bool retains_grad_ = false;
  bool has_hidden_base_ = false;  // `base_` came from become(), so the user sees no view.
  trace::Label label_ = trace::kNoLabel;

  // For a view, this caches the last replay. The pieces of a split must share one GradNode for their source, or each
  // would get a full-size gradient of its own. For any other tensor, only `grad_node` is set.
  Variable variable_;
  uint64_t replayed_version_ = 0;                // The storage's version at that replay.
  const ad::GradNode* replayed_from_ = nullptr;  // The base's GradNode then. The cached one keeps it alive.
  std::shared_ptr<GradientSlot> slot_;
};

// Unlike sizes(), this computes nothing.
inline ShapeRef shape_of(const Tensor& tensor) { return tensor.impl()->layout().sizes; }

// The elements of `tensor`, with its GradNode if grad mode is on.
Variable read(const Tensor& tensor);

void refuse_to_save(const char* op);

// InferenceMode's rule, for an op whose gradient for each of two tensors reads the other. Either may be null.
inline void check_can_save(const char* op, const Tensor* first, const Tensor* second) {
  if (first == nullptr || second == nullptr || !first->defined() || !second->defined()) return;
  if ((first->impl()->is_inference() && second->requires_grad()) ||
      (second->impl()->is_inference() && first->requires_grad())) [[unlikely]]
    refuse_to_save(op);
}

inline Tensor wrap(Variable variable) { return TensorImpl::make(std::move(variable)); }

}  // namespace weft::runtime
