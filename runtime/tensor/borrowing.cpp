#include "runtime/tensor/borrowing.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

// Copying this much takes about as long as running one more plan.
constexpr int64_t kFewestBorrowedBytes = int64_t{64} << 10;
// A larger result is better left pending, to be fused with its readers.
constexpr int64_t kSmallShare = 4;
// A gradient often keeps the operand anyway, though that of a gather or a sum does not.
constexpr int64_t kSmallShareWithGradient = 64;

bool may_evaluate() { return !is_inside_call() && UndoLog::current() == nullptr; }

}  // namespace

// Null unless the region's elements are adjacent, in some order of its dims.
Value Borrowing::borrow(ScalarType dtype, const trace::Data& memory, const KnownLayout& layout) {
  Ints order(layout.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return layout.strides[dim]; });
  const KnownLayout sorted{.sizes = trace::permuted(layout.sizes, order),
                           .strides = trace::permuted(layout.strides, order)};
  if (!is_contiguous(sorted)) return {};
  const trace::Data elements(memory, memory.get() + (layout.offset * elementSize(dtype)));
  borrowed_.push_back(trace::input(dtype, trace::to_shape(sorted.sizes), elements));
  return trace::permute(borrowed_.back(), trace::inverse_order(order));
}

Value Borrowing::read(const TensorImpl& tensor) {
  const Storage& storage = *tensor.storage();
  const AliasedMemory& memory = *storage.aliased;
  const KnownLayout layout = tensor.known_layout();
  if (current_ != nullptr && storage.device == trace::kHost &&
      trace::numel(layout.sizes) * elementSize(tensor.dtype()) >= kFewestBorrowedBytes) {
    if (Value region = current_->borrow(tensor.dtype(), memory.data, layout)) return region;
    // A region with gaps is a view of the whole. It is copied in the end only if it is still needed.
    const bool is_plain_view = tensor.path() && !tensor.path()->may_repeat && may_evaluate();
    const KnownLayout all{.sizes = memory.shape, .strides = memory.strides};
    if (const Value whole = is_plain_view ? current_->borrow(memory.dtype, memory.data, all) : Value())
      return current_->views_.emplace_back(apply(steps_between(nullptr, tensor.path().get()), Variable(whole)).value);
  }
  return copy_of_region(storage.device, tensor.dtype(), memory.data.get(), layout);
}

void Borrowing::give_back(const Tensor& result) {
  current_ = nullptr;
  const Value value = result.defined() ? storage_value(*result.impl()) : Value();
  const auto is_much_larger = [&](const Value& borrowed) {
    const int64_t share = result.requires_grad() ? kSmallShareWithGradient : kSmallShare;
    return size_hint(trace::numel(value.shape())) <= trace::numel(borrowed.shape()).constant() / share;
  };
  const Cause cause("a read of externally aliased memory");
  if (value && std::ranges::any_of(borrowed_, is_much_larger) && may_evaluate()) evaluate_or_recover({&value, 1});
  std::erase_if(views_, [](const Value& view) { return view.node().references() == 1; });
  if (!views_.empty()) evaluate_or_recover(views_);
  views_.clear();
  for (const Value& borrowed : borrowed_) {
    trace::Node& node = borrowed.node();
    if (node.references() == 1) continue;
    const Value copy =
        copy_of_region(trace::kHost, node.op.dtype, node.data.get(), row_major_layout(resolve(node.shape)));
    const auto lock = lock_nodes();
    std::swap(node.data, copy.node().data);
  }
}

}  // namespace weft::runtime
