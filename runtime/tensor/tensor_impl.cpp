#include "runtime/tensor/tensor_impl.hpp"

#include <algorithm>
#include <cassert>

#include "autograd/callbacks.hpp"
#include "autograd/gradient_sum.hpp"
#include "autograd/vjp.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/recovery.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/borrowing.hpp"
#include "runtime/tensor/gradient_rows.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/possible_view.hpp"
#include "runtime/tensor/region_update.hpp"
#include "weft/autograd.hpp"
#include "weft/execution.hpp"

namespace weft::runtime {
namespace {

using trace::make_pooled;

bool leads_to(const ViewPath* start, const ViewPath* end) {
  while (end != start && end != nullptr) end = end->before.get();
  return end == start;
}

Size count_of_reals(ShapeRef shape, ScalarType dtype) { return trace::numel(shape) * (isComplexType(dtype) ? 2 : 1); }

void check_sizes_are_on(trace::DeviceId device, const Layout& layout) {
  const auto check = [device](const trace::Symbol& leaf) {
    const trace::DeviceId source = leaf.source.node().device;
    WEFT_CHECK(leaf.is_specialized() || source == device, "a view of a tensor on ", trace::to_device(device),
               " cannot take a size that is known only on ", trace::to_device(source), "; read it with guard_int()");
  };
  for (const Size& size : layout.sizes) for_each_leaf(size, check);
  for_each_leaf(layout.offset, check);
}

// A poisoned gradient counts as zero, so later micro-batches can still accumulate into it.
Variable zero_if_poisoned(const Variable& gradient) {
  if (!may_be_poisoned(gradient.value)) return gradient;
  const trace::Status status = gradient.value.node().status;
  Variable kept = zero_where(Variable(has_failed(status)), gradient);
  kept.value = with_status(std::move(kept.value), nullptr);
  kept.value.node().cancellable_in_step = step_number();
  return kept;
}

}  // namespace

void GradientSlot::follow(const Layout& leaf_layout) {
  const Ints order = dense_order(leaf_layout);
  const std::scoped_lock lock(mutex_);
  order_ = order;
}

void GradientSlot::drop_if_poisoned() {
  if (throws_seen_.load(std::memory_order_relaxed) < 0 || throws_seen_ == deferred_throws()) return;
  std::unique_lock lock(mutex_);
  const Tensor suspect = gradient;
  lock.unlock();
  const Value value = suspect.defined() ? storage_value(*suspect.impl()) : Value();
  const bool is_poisoned = value && may_be_poisoned(value) && element_of(value.node().status->code, 0) != 0;
  lock.lock();
  if (!gradient.is_same(suspect)) return;
  if (is_poisoned) gradient = Tensor();
  throws_seen_ = -1;
}

// Returns false if the sum is better kept as a dense tensor.
bool GradientSlot::accumulate_rows(const Variable& addend, const ad::RowGradient& rows) {
  if (!gradient.defined() && std::ranges::is_sorted(order_)) {
    gradient = with_rows(addend, rows);
  } else if (!gradient.defined() || !add_rows(gradient, addend, rows)) {
    return false;
  }
  throws_seen_.store(may_be_poisoned(addend.value) ? deferred_throws() : -1, std::memory_order_relaxed);
  give_label(storage_value(*gradient.impl()), label);
  return true;
}

void GradientSlot::accumulate(const Variable& addend, const ad::SharedRows& rows) {
  if (is_frozen) return;
  report_cancellation(addend.value.node().status);
  drop_if_poisoned();
  const std::scoped_lock lock(mutex_);
  if (rows && accumulate_rows(addend, *rows)) return;
  if (!gradient.defined()) {
    throws_seen_.store(may_be_poisoned(addend.value) ? deferred_throws() : -1, std::memory_order_relaxed);
    give_label(addend.value, label);
    gradient = TensorImpl::make(addend, order_, Due::at_end_of_step);
    return;
  }
  if (device_of(gradient) != addend.value.node().device)
    trace::throw_mixed_devices("backward", device_of(gradient), addend.value.node().device);
  WEFT_CHECK(may_equal(shape_of(gradient), addend.shape()) && gradient.scalar_type() == addend.dtype(),
             "backward: a leaf's grad is ", gradient.scalar_type(), gradient.sizes(), ", but the leaf is ",
             addend.dtype(), ShapeRef(addend.shape()));
  const Variable sum = ad::add_gradients(zero_if_poisoned(gradient.impl()->read(addend.grad_node != nullptr)),
                                         with_shape("backward", addend, shape_of(gradient)));
  if (sum.grad_node) {
    give_label(sum.value, label);
    gradient = TensorImpl::make(sum, order_, Due::at_end_of_step);
  } else {
    const NoGradGuard no_grad;
    gradient.impl()->write("backward", sum);
  }
}

Tensor TensorImpl::make(Variable variable, IntArrayRef order, Due due) {
  // A factory op must assign the device.
  assert(variable.value.node().device != trace::kUnplaced);
  Value value = trace::placed(std::move(variable.value), trace::kHost);
  const ScalarType dtype = value.dtype();
  // The layout is built in place, since every op comes this way and moving sizes is not free.
  auto impl = make_pooled<TensorImpl>(make_pooled<Storage>(), dtype);
  Layout& layout = impl->layout_;
  layout.sizes.insert(layout.sizes.end(), value.shape().begin(), value.shape().end());
  layout.strides.resize(layout.sizes.size(), 1);
  if (std::ranges::all_of(layout.sizes, [](const Size& size) { return size == 1; })) due = Due::at_end_of_step;
  if (!std::ranges::is_sorted(order)) {
    const Ints inverse = trace::inverse_order(order);
    layout.strides = trace::permuted(trace::contiguous_strides(trace::permuted(value.shape(), order)), inverse);
    if (!moves_only_ones(value.shape(), order)) {
      value = trace::permute(value, order);
      impl->path_ = ViewPath::make(
          nullptr, ViewStep{.primitive = trace::Primitive::permute, .order = trace::pack_order(inverse)});
    }
  } else {
    const ShapeRef sizes = layout.sizes;
    Size* const strides = layout.strides.data();
    for (size_t dim = sizes.size(); dim-- > 1;)
      strides[dim - 1] = sizes[dim] == 0 ? strides[dim] : strides[dim] * sizes[dim];
  }

  if (variable.grad_node) impl->variable_.grad_node = claim_grad_node(std::move(variable.grad_node));
  // No other thread can write to the storage before the tensor is returned.
  impl->storage_->device = value.node().device;
  impl->storage_->value = std::move(value);
  note_new_value(impl->storage_, impl->storage_->value, due);
  return Tensor(std::move(impl));
}

Tensor TensorImpl::make_view(const Tensor& source, ViewStep&& step, Layout&& layout) {
  return make_view(source, ViewPath::make(source.impl()->path_, std::move(step)), std::move(layout));
}

Tensor TensorImpl::make_view(const Tensor& source, const Ref<ViewPath>& path, Layout&& layout) {
  TensorImpl& parent = *source.impl();
  if (!trace::is_constant(layout.sizes) || !layout.offset.is_constant())
    check_sizes_are_on(parent.storage_->device, layout);
  const ScalarType dtype = path->last.dtype.value_or(parent.dtype_);
  auto view = make_pooled<TensorImpl>(parent.storage_, path, std::move(layout), dtype, parent.is_inference_);
  const std::scoped_lock lock(parent.storage_->lock);
  const TensorImpl& owner = parent.autograd_base();
  const Ref<ad::GradNode>& base_grad_fn = owner.variable_.grad_node;
  const bool is_tracked = GradMode::is_enabled() && !in_inference_mode;
  view->no_grad_base_ = parent.no_grad_base_;
  if (!is_tracked && !view->no_grad_base_) view->no_grad_base_ = &owner == &parent ? source.impl() : parent.base_;
  // Taking a slice off the front of a tensor, again and again, must not lengthen the path for ever. A short path stays
  // as it is, since a split whose pieces keep their starts within a moving slice needs only one plan.
  constexpr int64_t kShortPath = 8;
  if (path->length > kShortPath) view->path_ = with_slices_merged(path, is_tracked ? owner.path_.get() : nullptr);
  if (!is_tracked) return Tensor(std::move(view));

  view->base_ = &owner == &parent ? source.impl() : parent.base_;
  if (base_grad_fn && !view->no_grad_base_) {
    view->variable_ = runtime::apply(steps_between(parent.path_.get(), path.get()), parent.view_source());
    if (view->path_ != path && !parent.storage_->aliased) view->variable_.value = view->replayed_value();
    view->variable_.grad_node = claim_grad_node(std::move(view->variable_.grad_node));
    view->replayed_version_ = parent.storage_->version;
    view->replayed_from_ = base_grad_fn.get();
  }
  return Tensor(std::move(view));
}

Tensor TensorImpl::detach() const {
  return Tensor(make_pooled<TensorImpl>(storage_, path_, Layout(layout_), dtype_, is_inference_ && in_inference_mode));
}

void TensorImpl::become(const TensorImpl& view) {
  const std::scoped_lock lock(storage_->lock);
  const bool was_whole = &autograd_base() == this || has_hidden_base_;
  // A gradient that was left on a frozen leaf stays there, if it still fits.
  const bool keeps_gradient = !autograd_base().variable_.grad_node && layout_.sizes == view.layout_.sizes;
  std::shared_ptr<GradientSlot> slot = keeps_gradient ? slot_ : nullptr;
  *this = view;
  has_hidden_base_ = was_whole;
  slot_ = std::move(slot);
  if (&autograd_base() != this) shorten_path(autograd_base().path_.get());
}

void TensorImpl::become_leaf_view(const TensorImpl& view) {
  set_data(view);
  shorten_path(nullptr);
}

// Otherwise a loop that calls t_() or unsqueeze_() would lengthen the path, and change the trace, on every step.
void TensorImpl::shorten_path(const ViewPath* start) {
  if (path_.get() != start && path_->before.get() != start)
    path_ = with_last_steps_merged(path_, start, trace::rank(layout_.sizes));
}

void TensorImpl::append_checks(std::vector<Value>& checks) const {
  for (const ViewPath* path = path_.get(); path != nullptr && path->has_check; path = path->before.get()) {
    if (path->last.check) checks.push_back(path->last.check);
  }
}

KnownLayout TensorImpl::known_layout() const {
  std::vector<Value> checks;
  append_checks(checks);
  std::erase_if(checks, std::not_fn(trace::may_be_poisoned));
  evaluate_or_throw(checks);
  return resolve(layout_);
}

// The tensor that owns this one's autograd state: its base, or itself. This also repairs a stale `base_`. After
// become() on the base, the hidden base takes its role. After set_data() on the base, this view stands alone.
TensorImpl& TensorImpl::autograd_base() {
  if (base_ && base_->storage_ == storage_ && base_->base_) base_ = base_->base_;
  if (base_ && (base_->storage_ != storage_ || (base_->path_ && !leads_to(base_->path_.get(), path_.get())))) {
    base_.reset();
    variable_ = {};
  }
  return base_ ? *base_ : *this;
}

bool TensorImpl::is_no_grad_view_locked() const {
  return no_grad_base_ && no_grad_base_->storage_ == storage_ && no_grad_base_->autograd_base().variable_.grad_node;
}

bool TensorImpl::is_no_grad_view() {
  const std::scoped_lock lock(storage_->lock);
  return is_no_grad_view_locked();
}

Variable TensorImpl::read(bool with_grad_fn) {
  with_grad_fn = with_grad_fn && !in_inference_mode;
  std::unique_lock lock(storage_->lock);
  if (const Value& value = storage_->value)
    value.node().is_trained.store(with_grad_fn && (base_ ? *base_ : *this).variable_.grad_node,
                                  std::memory_order_relaxed);
  const AliasedMemory* const memory = storage_->aliased.get();
  const trace::Label label = label_;
  // Most tensors are no views, and hold their own value and GradNode.
  if (memory == nullptr && !path_ && !base_ && !no_grad_base_) {
    give_label(storage_->value, label);
    return Variable(storage_->value, with_grad_fn ? variable_.grad_node : nullptr);
  }
  Variable result =
      memory == nullptr ? read_locked(with_grad_fn) : Variable({}, with_grad_fn ? current_grad_fn() : nullptr);
  if (memory != nullptr) {
    lock.unlock();
    result.value = Borrowing::read(*this);
  }
  give_label(result.value, label);
  return result;
}

// Refreshes a view's cached value. Its GradNode, which holds its hooks, is replaced only if the base's has changed.
void TensorImpl::replay_from(const TensorImpl& owner) {
  const Ref<ad::GradNode>& base_grad_fn = owner.variable_.grad_node;
  const bool keeps_grad_fn = variable_ && replayed_from_ == base_grad_fn.get();
  if (keeps_grad_fn && replayed_version_ == storage_->version) return;

  // A read of externally aliased memory copies only the region read, so its replay runs on a placeholder of zeros.
  const AliasedMemory* const memory = storage_->aliased.get();
  const Variable whole(memory == nullptr ? storage_->value
                                         : trace::zero_filled(memory->dtype, trace::to_shape(memory->shape)));
  const Variable base = runtime::apply(steps_between(nullptr, owner.path_.get()), whole);
  Variable view = runtime::apply(steps_between(owner.path_.get(), path_.get()),
                                 Variable(base.value, keeps_grad_fn ? nullptr : base_grad_fn));
  variable_.value = std::move(view.value);
  replayed_version_ = storage_->version;
  if (keeps_grad_fn) return;
  set_grad_fn(claim_grad_node(std::move(view.grad_node)));
  replayed_from_ = base_grad_fn.get();
}

const Ref<ad::GradNode>& TensorImpl::current_grad_fn() {
  TensorImpl& owner = autograd_base();
  // As in libtorch, a no-grad view requires grad if its base does, but its gradient goes nowhere.
  if (owner.no_grad_base_) [[unlikely]] {
    Ref<ad::GradNode>& grad_node = owner.variable_.grad_node;
    if (!owner.is_no_grad_view_locked()) {
      grad_node = nullptr;
    } else if (!grad_node) {
      grad_node = ad::leaf_grad_node(owner.dtype_, owner.layout_.sizes, {});
    }
  }
  if (&owner == this || !owner.variable_.grad_node) return owner.variable_.grad_node;
  replay_from(owner);
  return variable_.grad_node;
}

Ref<ad::GradNode> TensorImpl::grad_node() {
  const std::scoped_lock lock(storage_->lock);
  return current_grad_fn();
}

Variable TensorImpl::view_source() {
  if (storage_->aliased) return Variable(trace::zero_filled(dtype_, layout_.sizes), current_grad_fn());
  Variable source = read_locked(true);
  give_label(source.value, label_);
  return source;
}

Variable TensorImpl::read_locked(bool with_grad_fn) {
  Ref<ad::GradNode> grad_node = with_grad_fn ? current_grad_fn() : nullptr;
  if (base_ && grad_node) return Variable(variable_.value, std::move(grad_node));
  if (!path_) return Variable(storage_->value, std::move(grad_node));
  return Variable(replayed_value(), std::move(grad_node));
}

Value TensorImpl::replayed_value() const {
  return runtime::apply(steps_between(nullptr, path_.get()), Variable(storage_->value)).value;
}

bool TensorImpl::check_write(const char* op, bool source_requires_grad) {
  WEFT_CHECK(!is_inference_ || in_inference_mode, op,
             ": a tensor that was made under InferenceMode can be changed in place only there; use a clone() of it");
  // Whether a write through an expand is allowed depends on the sizes.
  if (path_ && path_->may_repeat) known_layout();
  for (size_t dim = 0; dim < layout_.sizes.size(); ++dim) {
    WEFT_CHECK(
        layout_.strides[dim] != 0 || resolve(layout_.sizes[dim]) <= 1 || resolve(trace::numel(layout_.sizes)) == 0, op,
        ": several elements of the tensor share one place in memory; clone() it first");
  }
  if (!GradMode::is_enabled() || in_inference_mode) return false;
  const std::scoped_lock lock(storage_->lock);
  WEFT_CHECK(!is_no_grad_view_locked() && !(no_grad_base_ && source_requires_grad), op,
             ": a view that was made under NoGradGuard cannot pass gradients to its base; make and change it in one "
             "grad mode");
  if (no_grad_base_) return false;
  const Ref<ad::GradNode>& grad_node = autograd_base().variable_.grad_node;
  WEFT_CHECK(!grad_node || !grad_node->is_leaf(), op,
             ": a leaf that requires grad, or a view of one, can be changed in place only under NoGradGuard");
  return grad_node || (source_requires_grad && isDifferentiableType(dtype_));
}

// Gives the autograd base a GradNode for writing `variable` into this view, as PyTorch's CopySlices does.
void TensorImpl::record_write(const Variable& variable, Write kind) {
  TensorImpl& owner = autograd_base();
  const Ref<ad::GradNode>& previous = owner.variable_.grad_node;
  Variable changed = variable;
  if (&owner != this) {
    // Only the GradNode is used, so the base's value can be a placeholder.
    const Variable base(trace::zero_filled(owner.dtype_, owner.layout_.sizes), previous);
    changed = write_through(steps_between(owner.path_.get(), path_.get()), base, variable);
  }
  // After a partial write, the new GradNode already has an edge to the previous one.
  const bool is_whole = count_of_reals(layout_.sizes, dtype_) == count_of_reals(changed.shape(), changed.dtype());
  const bool replaces = !changed.grad_node || (is_whole && kind == Write::replacement);
  Ref<ad::GradNode> grad_node = replaces ? replacing_grad_node(changed, previous) : changed.grad_node;
  grad_node->has_tensor.store(true, std::memory_order_relaxed);
  owner.set_grad_fn(std::move(grad_node));
}

// The storage's value once `part` is written to this tensor.
Value TensorImpl::written_value(const Value& part, bool is_region) const {
  if (!path_ && !part.node().status) return trace::placed(part, storage_->device);
  const ViewSteps steps = steps_between(nullptr, path_.get());
  const Variable old(storage_->value);
  const auto with_part = [&](const Value& elements) {
    return is_region ? updated_region(old.value, layout_, elements)
                     : write_through(steps, old, Variable(elements)).value;
  };
  Value value = with_part(part);
  const trace::Status& old_status = old.value.node().status;
  if (covers(old_status, value.node().status) || !storage_->cancels_poisoned_writes)
    return trace::placed(std::move(value), storage_->device);

  // Cancel by a select on the written part alone, so that the cost does not depend on the storage's size.
  const trace::Status status = value.node().status;
  const UndoLog* const log = UndoLog::current();
  const bool is_of_step = log != nullptr && log->condition == status;
  if (!is_of_step) report_cancellation(status);
  const Variable kept =
      select(Variable(is_of_step ? log->is_cancelled : has_failed(status)), runtime::apply(steps, old), Variable(part));
  value = with_status(trace::unshared(with_part(kept.value)), both(old_status, status));
  value.node().cancellable_in_step = step_number();
  return value;
}

void TensorImpl::write(const char* op, const Variable& variable, Write kind) {
  if (!storage_->has_possible_views && storage_->listed_in.expired()) [[likely]]
    return write_own_storage(op, variable, kind);
  const WriteMirror mirror(*storage_);
  write_own_storage(op, variable, kind);
  mirror.repeat(op);
  follow_written_values(op, *storage_);
}

void TensorImpl::write_own_storage(const char* op, const Variable& variable, Write kind) {
  const trace::DeviceId device = storage_->device;
  const trace::DeviceId source = variable.value.node().device;
  if (source != device && source != trace::kUnplaced) trace::throw_mixed_devices(op, device, source);
  const bool updates_grad_fn = check_write(op, variable.grad_node != nullptr);
  UndoLog* const log = UndoLog::current();
  const bool has_condition = log != nullptr && log->condition && log->condition->code.node().device == device;
  Value value = has_condition ? trace::depending_on(variable.value, log->condition) : variable.value;
  size_t partial_updates = 0;
  {
    const WriterLock writer(*storage_);
    std::unique_lock lock(storage_->lock);
    if (updates_grad_fn) record_write(variable, kind);
    if (trace::numel(layout_.sizes) == 0) return;
    if (const AliasedMemory* const memory = storage_->aliased.get()) {
      lock.unlock();
      return store_in_region(trace::placed(std::move(value), device), memory->data.get(), known_layout());
    }
    const bool is_region = suits_region_update(*this);
    value = written_value(value, is_region);
    storage_->was_updated_in_part =
        is_region || (kind == Write::scatter && device == trace::kHost && is_persistent(*storage_));
    value.node().is_update.store(true, std::memory_order_relaxed);
    give_label(value, label_of(storage_->value));
    note_write(*storage_);
    if (log != nullptr && current_mode() == Mode::fused) log->add(storage_, value);
    storage_->value = value;
    storage_->note_change();
    if (storage_->was_updated_in_part) partial_updates = storage_->writes.size();
  }
  note_new_value(storage_, value, Due::at_end_of_step);
  if (partial_updates > 0) note_partial_update(storage_, value, partial_updates);
}

void TensorImpl::write_some(const char* op, const std::function<Variable(const Variable& old)>& change) {
  const WriterLock writer(*storage_);
  const bool is_aliased = !storage_value(*this);
  const Variable old = read(GradMode::is_enabled());
  const Variable changed = change(old);
  if (storage_->device != trace::kHost || !is_aliased) return write(op, changed, Write::scatter);

  // Other threads may write to externally aliased memory with no lock, so store only the elements that changed.
  const WriteMirror mirror(*storage_);
  const bool updates_grad_fn = check_write(op, changed.grad_node != nullptr);
  store_changes_in_region(old.value, changed.value, storage_->aliased->data.get(), known_layout());
  if (const std::scoped_lock lock(storage_->lock); updates_grad_fn) record_write(changed, Write::update);
  mirror.repeat(op);
}

bool TensorImpl::requires_grad() {
  const std::scoped_lock lock(storage_->lock);
  return no_grad_base_ ? is_no_grad_view_locked() : autograd_base().variable_.grad_node != nullptr;
}

bool TensorImpl::is_leaf() {
  const std::scoped_lock lock(storage_->lock);
  const TensorImpl& owner = autograd_base();
  return !owner.variable_.grad_node || (&owner == this && variable_.grad_node->is_leaf());
}

void TensorImpl::set_requires_grad(bool requires_grad) {
  WEFT_CHECK(!requires_grad || isDifferentiableType(dtype_),
             "requires_grad_: only floating-point and complex tensors can require grad, and this is ",
             dtype_name(dtype_));
  WEFT_CHECK(
      !requires_grad || !is_inference_ || in_inference_mode,
      "requires_grad_: a tensor that was made under InferenceMode cannot start to require grad outside it; use a "
      "clone() of it");
  if (requires_grad == this->requires_grad() && !is_no_grad_view()) return;
  WEFT_CHECK(is_leaf(), "requires_grad_: only a leaf's flag can be changed; use detach() on other tensors");
  std::unique_lock lock(storage_->lock);
  clear_autograd_state();
  if (!requires_grad) return;
  become_leaf();
  lock.unlock();
  slot_->follow(layout_);
}

void TensorImpl::detach_in_place() {
  const std::scoped_lock lock(storage_->lock);
  WEFT_CHECK(&autograd_base() == this || has_hidden_base_, "detach_: a view cannot be detached in place; use detach()");
  // The hidden base owns the grad_fn. It must remain the base, since it ties this tensor's other views to this one.
  std::shared_ptr<TensorImpl> hidden_base = base_;
  clear_autograd_state();
  if (!hidden_base) return;
  hidden_base->clear_autograd_state();
  base_ = std::move(hidden_base);
  has_hidden_base_ = true;
}

void TensorImpl::clear_autograd_state() {
  if (slot_ && slot_->leaf) slot_->is_frozen = true;
  set_grad_fn(nullptr);
  variable_ = {};
  base_.reset();
  no_grad_base_.reset();
  retains_grad_ = has_hidden_base_ = false;
}

void TensorImpl::become_leaf() {
  GradientSlot& own = *slot();
  if (!own.leaf || own.leaf->op.dtype != dtype_ || own.leaf->shape != layout_.sizes) {
    Ref<ad::GradNode> leaf = ad::leaf_grad_node(dtype_, layout_.sizes, slot_);
    if (own.leaf) copy_hooks(*own.leaf, *leaf);
    own.leaf = std::move(leaf);
  }
  own.is_frozen = false;
  variable_ = Variable({}, own.leaf);
}

// As in PyTorch, a retained gradient follows the tensor through in-place ops, and a hook stays with the old value.
void TensorImpl::set_grad_fn(Ref<ad::GradNode> grad_node) {
  if (retains_grad_) {
    if (variable_.grad_node) set_retaining_sink(*variable_.grad_node, {});
    if (grad_node) set_retaining_sink(*grad_node, slot_);
  }
  variable_.grad_node = std::move(grad_node);
}

void TensorImpl::retain_grad() {
  const std::scoped_lock lock(storage_->lock);
  const Ref<ad::GradNode>& grad_node = current_grad_fn();
  WEFT_CHECK(grad_node, "retain_grad: the tensor does not require grad");
  if (grad_node->is_leaf()) return;
  retains_grad_ = true;
  slot()->is_frozen = false;
  set_retaining_sink(*grad_node, slot_);
}

bool TensorImpl::retains_grad() {
  const std::scoped_lock lock(storage_->lock);
  return retains_grad_;
}

const std::shared_ptr<GradientSlot>& TensorImpl::slot() {
  if (!slot_) {
    slot_ = std::make_shared<GradientSlot>();
    slot_->label = trace::gradient_label(label_);
  }
  return slot_;
}

Tensor& TensorImpl::gradient() {
  std::unique_lock lock(storage_->lock);
  GradientSlot& own = *slot();
  lock.unlock();
  own.drop_if_poisoned();
  return own.gradient;
}

void TensorImpl::add_to_gradient(const Variable& addend) {
  std::unique_lock lock(storage_->lock);
  GradientSlot& own = *slot();
  lock.unlock();
  own.accumulate(addend, {});
}

void TensorImpl::set_data(const TensorImpl& source) {
  const Ref<ad::GradNode> grad_node = no_grad_base_ ? nullptr : this->grad_node();
  const bool was_tracked = grad_node != nullptr;
  WEFT_CHECK(!was_tracked || isDifferentiableType(source.dtype_),
             "set_data: a tensor that requires grad cannot become ", dtype_name(source.dtype_));
  const bool keeps_grad_fn = dtype_ == source.dtype_ && layout_.sizes == source.layout_.sizes;
  WEFT_CHECK(keeps_grad_fn || !was_tracked || grad_node->is_leaf(),
             "set_data: a tensor that is not a leaf keeps its grad_fn, so it cannot change from ", dtype_,
             ShapeRef(layout_.sizes), " to ", source.dtype_, ShapeRef(source.layout_.sizes));
  storage_ = source.storage_;
  path_ = source.path_;
  layout_ = source.layout_;
  list_cache_ = source.list_cache_;
  dtype_ = source.dtype_;
  base_.reset();
  no_grad_base_.reset();
  has_hidden_base_ = false;
  variable_ = Variable({}, grad_node);
  if (!was_tracked || !grad_node->is_leaf()) return;
  if (!keeps_grad_fn) become_leaf();
  slot()->follow(layout_);
}

void TensorImpl::set_label(trace::Label label) {
  const std::scoped_lock lock(storage_->lock);
  label_ = label;
  if (slot_) slot_->label = trace::gradient_label(label);
  if (!path_ && !storage_->aliased) give_label(storage_->value, label);
  if (variable_) give_label(variable_.value, label);
}

void refuse_to_save(const char* op) {
  // An op that is part of another may save what libtorch's whole one does not.
  const char* const called = trace::current_caller.op;
  WEFT_CHECK(!GradMode::is_enabled() || in_inference_mode || (called != nullptr && std::string_view(called) != op), op,
             ": a tensor that was made under InferenceMode cannot be saved for backward; use a clone() of it");
}

Variable read(const Tensor& tensor) { return tensor.impl()->read(GradMode::is_enabled()); }

}  // namespace weft::runtime
