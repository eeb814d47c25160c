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

}  // namespace

Value Borrowing::read(const TensorImpl& tensor) {
  const Storage& storage = *tensor.storage();
  const trace::Data& memory = storage.aliased->data;
  const KnownLayout layout = tensor.known_layout();
  const int64_t size = elementSize(tensor.dtype());
  if (current_ != nullptr && storage.device == trace::kHost &&
      trace::numel(layout.sizes) * size >= kFewestBorrowedBytes) {
    Ints order(layout.sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t dim) { return layout.strides[dim]; });
    const KnownLayout sorted{.sizes = trace::permuted(layout.sizes, order),
                             .strides = trace::permuted(layout.strides, order)};
    if (is_contiguous(sorted)) {
      const trace::Data elements(memory, memory.get() + (layout.offset * size));
      current_->borrowed_.push_back(trace::input(tensor.dtype(), trace::to_shape(sorted.sizes), elements));
      return trace::permute(current_->borrowed_.back(), trace::inverse_order(order));
    }
  }
  return copy_of_region(storage.device, tensor.dtype(), memory.get(), layout);
}

void Borrowing::give_back(const Tensor& result) {
  current_ = nullptr;
  const Value value = result.defined() ? storage_value(*result.impl()) : Value();
  const auto is_much_larger = [&](const Value& borrowed) {
    return size_hint(trace::numel(value.shape())) <= trace::numel(borrowed.shape()).constant() / kSmallShare;
  };
  // A gradient would keep the operand anyway.
  if (value && !result.requires_grad() && std::ranges::any_of(borrowed_, is_much_larger) && !is_inside_call() &&
      UndoLog::current() == nullptr) {
    const Cause cause("a read of externally aliased memory");
    evaluate_or_recover({&value, 1});
  }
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
