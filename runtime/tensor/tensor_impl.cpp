#include "runtime/tensor/tensor_impl.hpp"

#include <algorithm>

#include "autograd/gradient_sum.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "weft/autograd.hpp"

namespace weft::runtime {
namespace {

template <class T, class... Arguments>
std::shared_ptr<T> make_pooled(Arguments&&... arguments) {
  return std::allocate_shared<T>(trace::PoolAllocator<T>(), std::forward<Arguments>(arguments)...);
}

bool leads_to(const ViewPath* start, const ViewPath* end) {
  while (end != start && end != nullptr) end = end->before.get();
  return end == start;
}

}  // namespace

Layout contiguous_layout(IntArrayRef sizes) {
  return {.sizes = trace::to_shape(sizes), .strides = trace::contiguous_strides(sizes)};
}

bool is_contiguous(const Layout& layout) {
  int64_t expected = 1;
  bool matches = true;
  for (size_t dim = layout.sizes.size(); dim-- > 0;) {
    matches = matches && (layout.sizes[dim] == 1 || layout.strides[dim] == expected);
    expected *= layout.sizes[dim];
  }
  return matches || expected == 0;
}

void GradientSlot::accumulate(const Variable& addend) {
  const std::scoped_lock lock(mutex_);
  if (!gradient.defined()) {
    gradient = TensorImpl::make(addend, {}, Due::at_end_of_step);
    return;
  }
  WEFT_CHECK(gradient.sizes() == addend.shape() && gradient.scalar_type() == addend.dtype(),
             "backward: a leaf's grad is ", gradient.scalar_type(), gradient.sizes(), ", but the leaf is ",
             addend.dtype(), IntArrayRef(addend.shape()));
  const Variable sum = autograd::add_gradients(gradient.impl()->read(addend.history != nullptr), addend);
  if (sum.history) {
    gradient = TensorImpl::make(sum, {}, Due::at_end_of_step);
  } else {
    const NoGradGuard no_grad;
    gradient.impl()->write("backward", sum);
  }
}

Tensor TensorImpl::make(Variable variable, IntArrayRef order, Due due) {
  Value value = std::move(variable.value);
  const ScalarType dtype = value.dtype();
  Layout layout = contiguous_layout(value.shape());
  Ref<ViewPath> path;
  if (!std::ranges::is_sorted(order)) {
    value = trace::permute(value, order);
    const Shape inverse = trace::inverse_order(order);
    layout.strides = trace::permuted(trace::contiguous_strides(value.shape()), inverse);
    path = ViewPath::make(nullptr, ViewStep{.primitive = trace::Primitive::permute, .dims = inverse});
  }
  if (trace::numel(layout.sizes) == 1) due = Due::at_end_of_step;

  auto impl = make_pooled<TensorImpl>(make_pooled<Storage>(), std::move(path), std::move(layout), dtype);
  impl->variable_.history = std::move(variable.history);
  impl->storage_->value = value;
  note_new_value(impl->storage_, value, due);
  return Tensor(std::move(impl));
}

Tensor TensorImpl::make_view(const Tensor& source, ViewStep step, Layout layout) {
  TensorImpl& parent = *source.impl();
  const ScalarType dtype = step.opens_pairs ? toRealValueType(parent.dtype_) : parent.dtype_;
  auto view =
      make_pooled<TensorImpl>(parent.storage_, ViewPath::make(parent.path_, std::move(step)), std::move(layout), dtype);
  if (!GradMode::is_enabled()) return Tensor(std::move(view));

  const std::scoped_lock lock(parent.storage_->lock);
  const TensorImpl& owner = parent.history_owner();
  view->base_ = &owner == &parent ? source.impl() : parent.base_;
  if (owner.variable_.history && !parent.storage_->reachable) {
    view->variable_ = runtime::apply(view->path_->last, parent.read_locked(true));
    view->replayed_version_ = parent.storage_->version;
  }
  return Tensor(std::move(view));
}

Tensor TensorImpl::detach() const { return Tensor(make_pooled<TensorImpl>(storage_, path_, layout_, dtype_)); }

// set_data() may have moved the base elsewhere, which leaves its old views on their own.
TensorImpl& TensorImpl::history_owner() {
  if (base_ && (base_->storage_ != storage_ || (base_->path_ && !leads_to(base_->path_.get(), path_.get())))) {
    base_.reset();
    variable_ = {};
  }
  return base_ ? *base_ : *this;
}

Value TensorImpl::whole_value() const {
  const ReachableMemory* const memory = storage_->reachable.get();
  if (memory == nullptr) return storage_->value;
  return copy_of_region(memory->dtype, memory->data.get(), {.sizes = memory->shape, .strides = memory->strides});
}

Variable TensorImpl::read(bool with_history) {
  const std::scoped_lock lock(storage_->lock);
  return read_locked(with_history);
}

Variable TensorImpl::read_locked(bool with_history) {
  const TensorImpl& owner = history_owner();
  const ReachableMemory* const memory = storage_->reachable.get();
  if (&owner != this && with_history && owner.variable_.history) {
    // The user's writes to reachable memory leave no mark, so a replay of it is never current.
    if (!variable_ || replayed_version_ != storage_->version || memory != nullptr) {
      const Variable base = runtime::apply(steps_between(nullptr, owner.path_.get()), Variable(whole_value()));
      variable_ =
          runtime::apply(steps_between(owner.path_.get(), path_.get()), Variable(base.value, owner.variable_.history));
      replayed_version_ = storage_->version;
    }
    return variable_;
  }

  Ref<autograd::History> history = with_history && &owner == this ? variable_.history : nullptr;
  if (memory != nullptr) return Variable(copy_of_region(dtype_, memory->data.get(), layout_), std::move(history));
  if (!path_) return Variable(storage_->value, std::move(history));
  return Variable(runtime::apply(steps_between(nullptr, path_.get()), Variable(storage_->value)).value,
                  std::move(history));
}

bool TensorImpl::check_write(const char* op, bool source_requires_grad) {
  for (size_t dim = 0; dim < layout_.sizes.size(); ++dim) {
    WEFT_CHECK(layout_.sizes[dim] <= 1 || layout_.strides[dim] != 0 || trace::numel(layout_.sizes) == 0, op,
               ": several elements of the tensor share one place in memory; clone() it first");
  }
  if (!GradMode::is_enabled()) return false;
  const std::scoped_lock lock(storage_->lock);
  const Ref<autograd::History>& history = history_owner().variable_.history;
  WEFT_CHECK(!history || !history->is_leaf(), op,
             ": a leaf that requires grad, or a view of one, can be changed in place only under NoGradGuard");
  return history || (source_requires_grad && isDifferentiableType(dtype_));
}

void TensorImpl::write(const char* op, const Variable& variable) {
  const bool records_history = check_write(op, variable.history != nullptr);
  if (trace::numel(layout_.sizes) == 0 && !records_history) return;

  std::unique_lock lock(storage_->lock);
  const ReachableMemory* const memory = storage_->reachable.get();
  if (memory == nullptr || records_history) {
    TensorImpl& owner = history_owner();
    const Variable whole(whole_value());
    const ViewSteps to_owner = steps_between(nullptr, owner.path_.get());
    Variable base = runtime::apply(to_owner, whole);
    if (records_history) base.history = owner.variable_.history;
    base = write_through(steps_between(owner.path_.get(), path_.get()), base,
                         records_history ? variable : variable.detached());
    if (records_history) owner.variable_.history = base.history;
    if (memory == nullptr) {
      // A detached view may select from an expanded one, whose own steps could not be undone.
      const Variable changed =
          to_owner.empty() ? base : write_through(steps_between(nullptr, path_.get()), whole, variable.detached());
      storage_->value = trace::write(changed.value, whole.value);
    }
    ++storage_->version;
  }
  const Value value = storage_->value;
  lock.unlock();

  if (memory != nullptr) {
    store_in_region(variable.value, memory->data.get(), layout_);
  } else {
    note_new_value(storage_, value, Due::at_end_of_step);
  }
}

bool TensorImpl::requires_grad() {
  const std::scoped_lock lock(storage_->lock);
  return history_owner().variable_.history != nullptr;
}

bool TensorImpl::is_leaf() {
  const std::scoped_lock lock(storage_->lock);
  const TensorImpl& owner = history_owner();
  return !owner.variable_.history || (&owner == this && variable_.history->is_leaf());
}

void TensorImpl::set_requires_grad(bool requires_grad) {
  WEFT_CHECK(!requires_grad || isDifferentiableType(dtype_),
             "requires_grad_: only floating-point and complex tensors can require grad, and this is ",
             dtype_name(dtype_));
  if (requires_grad == this->requires_grad()) return;
  WEFT_CHECK(is_leaf(), "requires_grad_: only a leaf's flag can be changed; use detach() on other tensors");
  const std::scoped_lock lock(storage_->lock);
  base_.reset();
  variable_ = {};
  if (requires_grad) become_leaf();
  ++storage_->version;
}

void TensorImpl::become_leaf() { variable_ = Variable({}, autograd::leaf_history(dtype_, layout_.sizes, slot())); }

const std::shared_ptr<GradientSlot>& TensorImpl::slot() {
  if (!slot_) slot_ = std::make_shared<GradientSlot>();
  return slot_;
}

Tensor& TensorImpl::gradient() {
  const std::scoped_lock lock(storage_->lock);
  return slot()->gradient;
}

void TensorImpl::set_data(const TensorImpl& source) {
  const bool was_tracked = requires_grad();
  WEFT_CHECK(is_leaf(), "set_data: the tensor is not a leaf");
  WEFT_CHECK(!was_tracked || isDifferentiableType(source.dtype_),
             "set_data: a tensor that requires grad cannot become ", dtype_name(source.dtype_));
  const bool keeps_history = dtype_ == source.dtype_ && layout_.sizes == source.layout_.sizes;
  storage_ = source.storage_;
  path_ = source.path_;
  layout_ = source.layout_;
  dtype_ = source.dtype_;
  base_.reset();
  if (!was_tracked) variable_ = {};
  if (was_tracked && !keeps_history) become_leaf();
}

Variable read(const Tensor& tensor) { return tensor.impl()->read(GradMode::is_enabled()); }

}  // namespace weft::runtime
