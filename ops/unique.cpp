// unique and its variants. Each is reduced to finding the distinct rows of a matrix.
#include "ops/native.hpp"
#include "ops/rearrange.hpp"
#include "ops/selections.hpp"
#include "ops/windows.hpp"
#include "runtime/evaluation/sizes.hpp"

namespace weft {
namespace {

struct Request {
  const char* op;
  optional<int64_t> dim;
  bool sorts;
  bool wants_inverse;
  bool wants_counts;
};

Variable rows_at(const Variable& matrix, const Variable& positions) {
  return gather(matrix, 0, expand(runtime::along_dim(positions, 0, 2), matrix.shape()));
}

Variable widened(const Variable& value) { return cast(value, runtime::compute_dtype(value.dtype())); }

// A stable sort by each column, from the last to the first.
Variable dictionary_order(const Variable& matrix) {
  const Size& count = matrix.shape().front();
  const int64_t columns = is_at_most(count, 1) ? 0 : runtime::resolve(matrix.shape().back());
  ops::check_part_count("unique_dim", columns, "elements of a slice");
  Variable order;
  for (int64_t column = columns - 1; column >= 0; --column) {
    const Variable keys = widened(reshape(piece(matrix, {.dim = 1, .start = column, .length = 1}), count));
    const Variable change(trace::argsort((order ? gather(keys, 0, order) : keys).value, 0, false));
    order = order ? gather(order, 0, change) : change;
  }
  return order ? order : Variable(trace::iota(kInt64, count));
}

Variable starts_a_run(const Variable& matrix) {
  const Size& count = matrix.shape().front();
  const Variable positions(trace::iota(kInt64, count));
  const Variable before = rows_at(matrix, pointwise(ScalarOp::max, positions - 1, zero_like(positions)));
  const Variable differences =
      reduce(ScalarOp::add, cast(widened(matrix) != widened(before), kInt64), trace::only_dim(1), false);
  return (positions == zero_like(positions)) | (differences != zero_like(differences));
}

std::tuple<Tensor, Tensor, Tensor> find_distinct(const Tensor& input, const Request& request) {
  WEFT_CHECK(!isComplexType(input.dtype()), request.op, ": complex tensors are not supported");
  const int dim = request.dim ? runtime::existing_dim(request.op, *request.dim, input) : 0;
  Variable slices = read(input).detached();
  slices = request.dim ? permute(slices, runtime::order_moving(slices.rank(), dim, 0))
                       : reshape(slices, trace::numel(slices.shape()));
  const Size count = slices.shape().front();
  Variable matrix = reshape(slices, {count, trace::numel(trace::with_extent(slices.shape(), 0, 1))});

  const Variable order = request.sorts ? dictionary_order(matrix) : Variable();
  if (order) matrix = rows_at(matrix, order);
  const runtime::CountedMask starts = runtime::counted(starts_a_run(matrix));
  const Variable distinct = reshape(selected_rows(matrix, starts), trace::with_extent(slices.shape(), 0, starts.count));

  const Variable runs = cumsum(cast(starts.mask, kInt64), 0) - 1;
  Variable inverse = ad::zeros(kInt64, Size(0));
  Variable counts = inverse;
  if (request.wants_inverse) {
    inverse = order ? scatter_add(runs, 0, order, count) : runs;
    if (!request.dim) inverse = reshape(inverse, shape_of(input));
  }
  if (request.wants_counts) counts = scatter_add(expand(ad::constant(kInt64, 1), count), 0, runs, starts.count);
  return {runtime::TensorImpl::make(permute(distinct, runtime::order_moving(distinct.rank(), 0, dim)),
                                    runtime::order_moving(distinct.rank(), dim, 0)),
          runtime::wrap_beside(input, inverse), runtime::wrap_beside(input, counts)};
}

}  // namespace

Tensor native::unique(const Tensor& input) { return std::get<0>(_unique2(input)); }

std::tuple<Tensor, Tensor> native::_unique(const Tensor& input, bool sorted, bool return_inverse) {
  const auto [values, inverse, counts] = _unique2(input, sorted, return_inverse);
  return {values, inverse};
}

std::tuple<Tensor, Tensor, Tensor> native::_unique2(const Tensor& input, bool /*sorted*/, bool return_inverse,
                                                    bool return_counts) {
  return find_distinct(
      input,
      {.op = "unique", .dim = nullopt, .sorts = true, .wants_inverse = return_inverse, .wants_counts = return_counts});
}

std::tuple<Tensor, Tensor, Tensor> native::unique_dim(const Tensor& input, int64_t dim, bool /*sorted*/,
                                                      bool return_inverse, bool return_counts) {
  return find_distinct(
      input,
      {.op = "unique_dim", .dim = dim, .sorts = true, .wants_inverse = return_inverse, .wants_counts = return_counts});
}

std::tuple<Tensor, Tensor, Tensor> native::unique_consecutive(const Tensor& input, bool return_inverse,
                                                              bool return_counts, optional<int64_t> dim) {
  return find_distinct(input, {.op = "unique_consecutive",
                               .dim = dim,
                               .sorts = false,
                               .wants_inverse = return_inverse,
                               .wants_counts = return_counts});
}

}  // namespace weft
