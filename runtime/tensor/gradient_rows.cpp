#include "runtime/tensor/gradient_rows.hpp"

#include <array>

#include "autograd/gradient_sum.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "trace/error_status.hpp"

namespace weft::runtime {

std::shared_ptr<const GradientRows> rows_of(const Tensor& tensor) {
  Storage& storage = *tensor.impl()->storage();
  const std::scoped_lock lock(storage.lock);
  return tensor.impl()->path() ? nullptr : storage.rows;
}

Tensor with_rows(const Variable& dense, const ad::RowGradient& rows) {
  auto kept = std::make_shared<const GradientRows>(
      GradientRows{.list = rows, .values = TensorImpl::make(rows.values, {}, Due::at_end_of_step)});
  Tensor tensor = wrap(dense);
  const std::scoped_lock lock(tensor.impl()->storage()->lock);
  tensor.impl()->storage()->rows = std::move(kept);
  return tensor;
}

Tensor with_rows_added(const Tensor& gradient, const Variable& addend, const ad::RowGradient& rows) {
  if (!gradient.defined()) return with_rows(addend, rows);
  const std::shared_ptr<const GradientRows> earlier = rows_of(gradient);
  const bool is_held_elsewhere = gradient.impl().use_count() > 1 || gradient.impl()->storage().use_count() > 1;
  if (!earlier || is_held_elsewhere) return {};
  const Value old = storage_value(*gradient.impl());
  const bool agrees =
      old.shape() == addend.shape() && old.dtype() == addend.dtype() && old.node().device == addend.value.node().device;
  if (!agrees || may_be_poisoned(old) || may_be_poisoned(addend.value)) return {};
  const ad::RowGradient both = ad::joined(std::array{earlier->list, rows});
  if (!both.is_sparse && !is_worth_listing(both.values.shape()[0], addend.shape())) return {};
  return with_rows(dense_form(both, addend.shape()[0]), both);
}

bool is_worth_listing(const Size& listed, ShapeRef table) {
  // The rows must be sorted, gathered and scattered. A smaller table is updated whole in the time that takes to record.
  constexpr int64_t kCostOfListedRow = 8;
  constexpr int64_t kFewestElements = int64_t{1} << 18;
  return listed.is_constant() && trace::is_constant(table) &&
         listed.constant() <= table[0].constant() / kCostOfListedRow &&
         trace::numel(table).constant() >= kFewestElements;
}

}  // namespace weft::runtime
