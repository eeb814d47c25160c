#include "runtime/tensor/gradient_rows.hpp"

#include <array>

#include "autograd/gradient_sum.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "trace/builders.hpp"
#include "trace/error_status.hpp"
#include "weft/autograd.hpp"

namespace weft::runtime {
namespace {

std::shared_ptr<const GradientRows> rows_in(Storage& storage) {
  const std::scoped_lock lock(storage.lock);
  return storage.rows;
}

// `values` is undefined unless the list already has a tensor for them.
void attach_rows(const Tensor& gradient, const ad::RowGradient& rows, Tensor values = {}) {
  const std::shared_ptr<Storage>& storage = gradient.impl()->storage();
  if (!values.defined()) {
    values = TensorImpl::make(rows.values, {}, Due::at_end_of_step);
    values.impl()->storage()->listed_in = storage;
  }
  auto kept = std::make_shared<const GradientRows>(
      GradientRows{.list = rows, .values = std::move(values), .shape = trace::to_shape(shape_of(gradient))});
  const std::scoped_lock lock(storage->lock);
  storage->rows = std::move(kept);
}

void write_rows(const char* op, const Tensor& gradient, const ad::RowGradient& rows, Tensor values = {}) {
  const NoGradGuard no_grad;
  gradient.impl()->write(op, dense_form(rows, shape_of(gradient)[0]));
  attach_rows(gradient, rows, std::move(values));
}

}  // namespace

std::shared_ptr<const GradientRows> rows_of(const Tensor& tensor) {
  if (tensor.impl()->path()) return nullptr;
  Storage& storage = *tensor.impl()->storage();
  std::shared_ptr<const GradientRows> rows = rows_in(storage);
  if (!rows || storage_value(*rows->values.impl())) return rows;
  // Values whose address has been taken may have been written through it.
  follow_written_values("values", *rows->values.impl()->storage());
  return rows_in(storage);
}

Tensor with_rows(const Variable& dense, const ad::RowGradient& rows) {
  Tensor tensor = wrap(dense);
  attach_rows(tensor, rows);
  return tensor;
}

bool add_rows(const Tensor& gradient, const Variable& addend, const ad::RowGradient& rows) {
  const std::shared_ptr<const GradientRows> earlier = rows_of(gradient);
  if (!earlier) return false;
  const Value old = storage_value(*gradient.impl());
  const bool agrees = old && old.shape() == addend.shape() && old.dtype() == addend.dtype() &&
                      old.node().device == addend.value.node().device;
  if (!agrees || may_be_poisoned(old) || may_be_poisoned(addend.value)) return false;
  const ad::RowGradient both = ad::joined(std::array{earlier->list, rows});
  if (!both.is_sparse && !is_worth_listing(both.values.shape()[0], addend.shape())) return false;
  write_rows("backward", gradient, both);
  return true;
}

bool clear_rows(const Tensor& gradient) {
  const std::shared_ptr<const GradientRows> rows = rows_of(gradient);
  if (!rows || gradient.requires_grad()) return false;
  const auto none_of = [&](const Variable& list) {
    return Variable(trace::placed(trace::zero_filled(list.dtype(), trace::with_extent(list.shape(), 0, 0)),
                                  gradient.impl()->storage()->device));
  };
  const auto& [index, values, is_sparse] = rows->list;
  write_rows("zero_", gradient, {.index = none_of(index), .values = none_of(values), .is_sparse = is_sparse});
  return true;
}

void follow_written_values(const char* op, const Storage& values) {
  const std::shared_ptr<Storage> storage = values.listed_in.lock();
  const std::shared_ptr<const GradientRows> rows = storage ? rows_in(*storage) : nullptr;
  if (!rows || rows->values.impl()->storage().get() != &values) return;
  ad::RowGradient list = rows->list;
  list.values = rows->values.impl()->read(false);
  const Shape& shape = rows->shape;
  const Tensor whole(std::make_shared<TensorImpl>(storage, nullptr,
                                                  Layout{.sizes = shape, .strides = trace::contiguous_strides(shape)},
                                                  list.values.dtype(), /*is_inference=*/false));
  write_rows(op, whole, list, rows->values);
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
