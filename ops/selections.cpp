// Selecting by a mask, and putting back.
#include "ops/selections.hpp"

#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/shared_sizes.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/agreement.hpp"
#include "trace/symbol.hpp"

namespace weft {
namespace runtime {
namespace {

Variable is_nonzero(const Tensor& tensor) {
  if (tensor.dtype() == kBool) return read(tensor);
  return read(tensor.detach().to(kBool));
}

}  // namespace

CountedMask counted(const Variable& mask) {
  const Size bound = trace::numel(mask.shape());
  const Variable total = reduce(ScalarOp::add, cast(mask, counting_dtype(bound)), trace::all_dims(mask.rank()), false);
  return {.mask = mask, .count = size_from(cast(total, kInt64).value, 0, bound, (size_hint(bound) + 1) / 2)};
}

CountedMask read_mask(const Tensor& tensor) {
  const SharedSizes shared(tensor, SizesFrom::mask);
  const Variable mask = is_nonzero(tensor);
  return {.mask = mask, .count = shared.get(0, [&] { return Shape{counted(mask).count}; }).front()};
}

CountedMask broadcast_mask(const char* op, const CountedMask& mask, ShapeRef shape) {
  const Shape& own = mask.mask.shape();
  if (!trace::broadcasts_to(own, shape)) return counted(broadcast_lazily(op, mask.mask, shape));
  CountedMask wide{.mask = expand(mask.mask, shape), .count = mask.count};
  const size_t lead = shape.size() - own.size();
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    if (dim < lead || own[dim - lead] == 1) wide.count *= shape[dim];
  }
  return wide;
}

Variable positions_of(const CountedMask& mask) {
  return selected_rows(Variable(trace::iota(kInt64, mask.mask.shape())), mask);
}

}  // namespace runtime

namespace {

using runtime::CountedMask;

// In the shape that `input` and `mask` broadcast to.
CountedMask read_joint_mask(const char* op, const Tensor& input, const Tensor& mask) {
  WEFT_CHECK(mask.dtype() == kBool, op, ": the mask must be bool, but it is ", dtype_name(mask.dtype()));
  runtime::check_same_device(op, input, mask);
  const Shape shape = runtime::joint_shape(op, shape_of(input), shape_of(mask));
  return runtime::broadcast_mask(op, runtime::read_mask(mask), shape);
}

// A vector for each dim.
std::vector<Variable> coordinates_of(const CountedMask& mask) {
  const Shape& shape = mask.mask.shape();
  std::vector<Variable> coordinates(shape.size());
  Variable rest = runtime::positions_of(mask);
  for (size_t dim = shape.size() - 1; dim > 0; --dim) {
    const Variable extent(trace::size_value(shape[dim]));
    const Variable outer = rest / extent;
    coordinates[dim] = rest - (outer * extent);
    rest = outer;
  }
  coordinates.front() = rest;
  return coordinates;
}

}  // namespace

Tensor native::masked_select(const Tensor& input, const Tensor& mask) {
  if (input.is_cuda() && mask.is_cpu() && mask.dim() == 0) return input.masked_select(mask.to(input.device()));
  if (mask.is_cuda() && input.is_cpu() && input.dim() == 0) return input.to(mask.device()).masked_select(mask);
  const CountedMask selection = read_joint_mask("masked_select", input, mask);
  const Variable source = runtime::broadcast_lazily("masked_select", read(input), selection.mask.shape());
  return wrap(
      runtime::selected_rows(runtime::at_least_1d(source), {runtime::at_least_1d(selection.mask), selection.count}));
}

Tensor native::masked_scatter(const Tensor& input, const Tensor& mask, const Tensor& source) {
  WEFT_CHECK(source.dtype() == input.dtype(), "masked_scatter: the source is ", dtype_name(source.dtype()),
             ", but the tensor is ", dtype_name(input.dtype()));
  if (input.is_cuda() && mask.is_cpu() && mask.dim() == 0) return input.masked_scatter(mask.to(input.device()), source);
  runtime::check_same_device("masked_scatter", input, source);
  const auto [wide, count] = read_joint_mask("masked_scatter", input, mask);
  const trace::Size supply = trace::numel(shape_of(source));
  constexpr const char* kTooFew = "the mask selects {1} elements, but the source has only {2}";
  WEFT_CHECK(runtime::may_be_at_most(count, supply), "masked_scatter: the mask selects ", specialized(count),
             " elements, but the source has only ", specialized(supply));
  const Variable rows = runtime::under(runtime::check_at_most("masked_scatter", kTooFew, count, supply),
                                       ad::reshape(read(source), supply));
  const Variable placed = ad::reshape(spread(rows, runtime::at_least_1d(wide), count == supply), wide.shape());
  return wrap(ad::select(wide, placed, runtime::broadcast_lazily("masked_scatter", read(input), wide.shape())));
}

// As in PyTorch, each column of the result is contiguous.
Tensor native::nonzero(const Tensor& input) {
  const CountedMask mask = runtime::read_mask(input);
  if (input.dim() == 0) return runtime::wrap_beside(input, ad::zeros(kInt64, {mask.count, 0}));
  std::vector<Variable> columns = coordinates_of(mask);
  if (columns.size() == 1) return wrap(ad::reshape(columns.front(), {mask.count, 1}));
  for (Variable& column : columns) column = ad::reshape(column, {1, mask.count});
  return runtime::TensorImpl::make(transpose_matrices(ad::cat(columns, 0)), {1, 0});
}

std::vector<Tensor> native::nonzero_numpy(const Tensor& input) {
  const CountedMask mask = runtime::read_mask(input);
  std::vector<Tensor> coordinates;
  for (const Variable& each : coordinates_of({runtime::at_least_1d(mask.mask), mask.count}))
    coordinates.push_back(wrap(each));
  return coordinates;
}

Tensor native::argwhere(const Tensor& input) { return input.nonzero(); }
std::vector<Tensor> native::where(const Tensor& condition) { return condition.nonzero_numpy(); }

}  // namespace weft
