// Looking up rows of a table, and the sparse gradient that results.
#include "autograd/gradient_sum.hpp"
#include "autograd/vjp.hpp"
#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/scatter_operator.hpp"
#include "runtime/tensor/gradient_rows.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::integer;

constexpr ad::Vjp kLookup{.saved = {.operands = 2},
                          .apply = [](const ad::VjpContext& at) -> ad::Gradients { return at.gradient; },
                          .name = "EmbeddingBackward0",
                          .gives_rows = true};

enum BagMode : uint8_t { kSumMode, kMeanMode, kMaxMode };

// The bag of each of `count` indices, as a column. Those past a last offset are in one bag more.
Variable bags_from_offsets(const Tensor& offsets, const Size& count) {
  const Variable starts = runtime::checked_integers(
      offsets, {.lowest = 0, .highest = count},
      {.op = "embedding_bag", .text = "offset {0} is out of range for {1} indices", .numbers = {count}});
  const Size& length = starts.shape()[0];
  const Variable earlier = runtime::resized(ad::cat(std::array{ad::zeros(kInt64, {1}), starts}, 0), 0, length);
  const Variable is_first = Variable(trace::iota(kInt64, length)) == integer(0);
  const Variable is_bad = (starts < earlier) | (is_first & (starts != integer(0)));
  const trace::Status status =
      runtime::check_none(is_bad, {.op = "embedding_bag", .text = "the offsets must start at 0, and never fall"});
  const Variable begun = cumsum(scatter_add(expand(integer(1), starts.shape()), 0, starts, count + 1), 0);
  return runtime::depending_on(
      reshape(pointwise(ScalarOp::max, runtime::resized(begun, 0, count) - 1, integer(0)), {count, 1}), status);
}

// For each element of each bag, the position of the first row that has its maximum. An empty bag has the last row's.
Variable first_largest(const Variable& rows, const Variable& bags, const Size& slots) {
  const Size& count = rows.shape()[0];
  const Variable index = expand(bags, rows.shape());
  const Variable largest =
      gather(Variable(trace::scatter_reduce(ScalarOp::max, rows.value, 0, index.value, slots)), 0, index);
  const Variable last = runtime::size_argument(max(count - 1, 0), kInt64);
  const Variable positions = select(rows < largest, last, Variable(trace::iota(kInt64, {count, 1})));
  return pointwise(ScalarOp::min,
                   Variable(trace::scatter_reduce(ScalarOp::min, positions.value, 0, index.value, slots)), last);
}

std::shared_ptr<const runtime::GradientRows> sparse_rows(const char* op, const Tensor& tensor) {
  std::shared_ptr<const runtime::GradientRows> rows = runtime::rows_of(tensor);
  WEFT_CHECK(rows && rows->list.is_sparse, op, ": the tensor is not a sparse gradient");
  return rows;
}

}  // namespace

Tensor native::embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx, bool scale_grad_by_freq,
                         bool sparse) {
  runtime::check_can_save("embedding", &weight, &indices);
  WEFT_CHECK(weight.dim() == 2, "embedding: the weight must be a matrix, but its shape is ", weight.sizes());
  runtime::check_same_device("embedding", weight, indices);
  const Size& words = shape_of(weight)[0];
  const Size& width = shape_of(weight)[1];
  const Size count = trace::numel(shape_of(indices));
  Shape shape = trace::to_shape(shape_of(indices));
  shape.push_back(width);
  trace::check_shape("embedding", shape);

  const Variable positions = reshape(runtime::read_index("embedding", indices, words), {count, 1});
  const Variable table = read(weight);
  const bool lists_rows =
      is_at_most(1, words) && (sparse || (weight.is_cpu() && table.grad_node && table.grad_node->is_leaf() &&
                                          runtime::is_worth_listing(count, table.shape())));
  Variable rows = runtime::gather_checked(lists_rows ? table.detached() : table, 0, expand(positions, {count, width}));
  if (lists_rows) rows = with_vjp(kLookup, rows, {table, positions}, sparse ? 1 : 0);
  Variable learned = rows;
  if (rows.grad_node && scale_grad_by_freq) {
    const ScalarType wide = runtime::compute_dtype(rows.dtype());
    const Variable counts = scatter_add(expand(ad::constant(wide, 1), positions.shape()), 0, positions, max(words, 1));
    learned = cast(cast(learned, wide) / gather(counts, 0, positions), rows.dtype());
  }
  if (rows.grad_node && padding_idx >= 0) learned = zero_where(positions == argument(padding_idx, kInt64), learned);
  return wrap(reshape(ad::with_gradient_of(rows, learned), shape));
}

detail::FourTensors native::embedding_bag(const Tensor& weight, const Tensor& indices, const Tensor& offsets,
                                          bool scale_grad_by_freq, int64_t mode, bool sparse,
                                          const optional<Tensor>& per_sample_weights, bool include_last_offset,
                                          optional<int64_t> padding_idx) {
  const char* const op = "embedding_bag";
  WEFT_CHECK(mode >= kSumMode && mode <= kMaxMode, op, ": the mode must be 0, 1 or 2, but it is ", mode);
  WEFT_CHECK(weight.dim() == 2 && weight.is_floating_point(), op, ": the weight must be a floating matrix, but it is ",
             weight.dtype(), weight.sizes());
  WEFT_CHECK(indices.dim() == 1 && offsets.dim() == 1 && (offsets.dtype() == kInt64 || offsets.dtype() == kInt32), op,
             ": needs vectors of indices and of integer offsets, but got ", indices.sizes(), " and ", offsets.dtype(),
             offsets.sizes());
  runtime::check_same_device(op, weight, offsets);
  const int64_t words = weight.size(0);
  WEFT_CHECK(!padding_idx || (*padding_idx >= -words && *padding_idx < words), op, ": padding_idx ",
             padding_idx.value_or(0), " is out of range for ", words, " rows");
  WEFT_CHECK(!include_last_offset || offsets.size(0) > 0, op, ": include_last_offset needs at least one offset");
  const Size count = shape_of(indices)[0];
  const Size bag_count = shape_of(offsets)[0] - (include_last_offset ? 1 : 0);
  const int64_t padding = padding_idx ? (*padding_idx + words) % words : -1;

  const ScalarType wide = runtime::compute_dtype(weight.dtype());
  Variable rows = cast(read(weft::embedding(weight, indices, padding, scale_grad_by_freq, sparse)), wide);
  if (per_sample_weights && per_sample_weights->defined()) {
    WEFT_CHECK(mode == kSumMode, op, ": per_sample_weights need the mode of a sum");
    WEFT_CHECK(per_sample_weights->dtype() == weight.dtype() &&
                   runtime::may_equal(shape_of(*per_sample_weights), shape_of(indices)),
               op, ": per_sample_weights must be ", weight.dtype(), indices.sizes(), ", but they are ",
               per_sample_weights->dtype(), per_sample_weights->sizes());
    runtime::check_same_device(op, weight, *per_sample_weights);
    rows = rows * cast(reshape(runtime::with_shape(op, read(*per_sample_weights), {count}), {count, 1}), wide);
  }

  // Padding goes to the spare bag too, which is then dropped.
  const Variable ids = reshape(cast(read(indices), kInt64), {count, 1});
  const Variable all_bags = bags_from_offsets(offsets, count);
  const Variable bags = select(ids == argument(padding, kInt64), runtime::size_argument(bag_count, kInt64), all_bags);
  const auto kept = [&](const Variable& by_bag) { return runtime::resized(by_bag, 0, bag_count); };
  const Variable sizes = kept(scatter_add(expand(integer(1), bags.shape()), 0, bags, bag_count + 1));
  Variable result;
  Variable sources = reshape(sizes, {bag_count});
  if (mode == kMaxMode) {
    const Variable first = kept(first_largest(rows.detached(), bags, bag_count + 1));
    result = zero_where(sizes == integer(0), runtime::gather_checked(rows, 0, first));
    sources = zero_where(sizes == integer(0), runtime::gather_checked(expand(ids, rows.shape()), 0, first));
  } else {
    result = kept(scatter_add(rows, 0, expand(bags, rows.shape()), bag_count + 1));
    if (mode == kMeanMode) result = result / cast(pointwise(ScalarOp::max, sizes, integer(1)), wide);
  }
  const auto as_index = [&](const Variable& numbers) {
    return runtime::wrap_beside(weight, cast(numbers, indices.dtype()));
  };
  return {runtime::wrap_beside(weight, cast(result, weight.dtype())), as_index(reshape(all_bags, {count})),
          as_index(reshape(sizes, {bag_count})), as_index(sources)};
}

bool Tensor::is_sparse() const {
  const std::shared_ptr<const runtime::GradientRows> rows = runtime::rows_of(*this);
  return rows && rows->list.is_sparse;
}

Tensor Tensor::_indices() const {
  const Variable index = sparse_rows("indices", *this)->list.index;
  return runtime::wrap_beside(*this, ad::reshape(index, {1, index.shape()[0]}));
}

Tensor Tensor::_values() const { return sparse_rows("values", *this)->values.detach(); }

Tensor Tensor::coalesce() const {
  const Variable values = sparse_rows("coalesce", *this)->list.values;
  const auto [distinct, inverse] = _unique(_indices()[0], /*sorted=*/true, /*return_inverse=*/true);
  const Size count = shape_of(distinct)[0];
  const Variable places = ad::expand(ad::reshape(read(inverse), {values.shape()[0], 1}), values.shape());
  return runtime::with_rows(impl()->read(false), {.index = ad::reshape(read(distinct), {count, 1}),
                                                  .values = runtime::scatter_add_checked(values, 0, places, count),
                                                  .is_sparse = true});
}

}  // namespace weft
