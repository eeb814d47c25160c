// Searching sorted values, and histograms.
#include "ops/math/search.hpp"

#include <bit>
#include <cmath>

#include "ops/composite.hpp"
#include "ops/elementwise.hpp"
#include "ops/operator.hpp"
#include "ops/reductions.hpp"
#include "weft/execution.hpp"

namespace weft {
namespace {

// It finds one bit of each result at a time, so the search is a chain of gathers with no branch.
class SearchSorted final : public ops::Operator {
 public:
  SearchSorted(const Size& count, bool is_right)
      : first_step_(std::bit_floor(static_cast<uint64_t>(upper_bound(count)))), is_right_(is_right) {}

  std::string name() const override { return "searchsorted"; }
  ops::Attributes attributes() const override { return {{"first_step", first_step_}, {"right", is_right_}}; }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    rule.same(rule.shape(0), rule.shape(1), trace::only_dim(trace::rank(rule.shape(0)) - 1));
    return {{.dtype = kInt64, .shape = trace::to_shape(rule.shape(1))}};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const Variable& sorted = call[0];
    const Variable& targets = call[1];
    const Variable count = runtime::size_argument(sorted.shape().back(), kInt64);
    Variable position = ad::zeros(kInt64, targets.shape());
    for (uint64_t step = first_step_; step > 0; step /= 2) {
      const Variable further = pointwise(ScalarOp::min, position + static_cast<double>(step), count);
      const Variable element = gather(sorted, sorted.rank() - 1, further - 1);
      const Variable is_before = (is_right_ ? element <= targets : element < targets) | is_nan(targets);
      position = select(is_before, further, position);
    }
    return {position};
  }

 private:
  uint64_t first_step_;
  bool is_right_;
};

// Both as tensors of the dtype that they promote to, on the tensor's device.
std::pair<Tensor, Tensor> promoted(const char* op, const Tensor& tensor, const Operand& other) {
  const Tensor* const given = other.tensor();
  if (given != nullptr && given->dim() > 0) runtime::check_same_device(op, tensor, *given);
  const Operand first(tensor);
  const bool are_of_one_rank = given != nullptr && (given->dim() == 0) == (tensor.dim() == 0);
  const ScalarType dtype = are_of_one_rank
                               ? promoteTypes(tensor.dtype(), given->dtype())
                               : runtime::Elementwise(op, runtime::Promotion::any, {&first, &other}).dtype();
  WEFT_CHECK(!isComplexType(dtype), op, ": complex tensors are not supported");
  const TensorOptions options = tensor.options().dtype(dtype);
  return {tensor.detach().to(dtype), given != nullptr ? given->detach().to(options) : scalar_tensor(other, options)};
}

Tensor search(const char* op, const Tensor& sequence, const Operand& sought, bool out_int32, bool is_right) {
  const auto [sorted, values] = promoted(op, sequence, sought);
  const int64_t lead = sorted.dim() - 1;
  WEFT_CHECK(lead == 0 || (lead > 0 && values.dim() == sorted.dim() &&
                           sorted.sizes().slice(0, lead) == values.sizes().slice(0, lead)),
             op, ": a sequence of shape ", sorted.sizes(), " does not suit values of shape ", values.sizes());
  const ScalarType dtype = out_int32 ? kInt32 : kInt64;
  if (sorted.size(-1) == 0) return values.new_zeros(values.sizes(), dtype);
  const Variable targets = runtime::read_widened(lead == 0 ? values.reshape(-1) : values, values.dtype());
  const Variable found = runtime::insertion_points(runtime::read_widened(sorted, sorted.dtype()), targets, is_right);
  return wrap(cast(reshape(found, shape_of(values)), dtype));
}

}  // namespace

Variable runtime::insertion_points(const Variable& sorted, const Variable& targets, bool is_right) {
  return ops::call<SearchSorted>({sorted, targets}, sorted.shape().back(), is_right).front();
}

Tensor native::searchsorted(const Tensor& sequence, const Operand& values, bool out_int32, bool right,
                            optional<std::string_view> side, const optional<Tensor>& sorter) {
  WEFT_CHECK(!side || side == "right" || (side == "left" && !right),
             "searchsorted: side must be left or right, and agree with `right`, but it is ", side.value_or(""));
  WEFT_CHECK(!runtime::is_given(sorter) || sorter->sizes() == sequence.sizes(), "searchsorted: the sequence has shape ",
             sequence.sizes(), ", but the sorter has ", sorter.value_or(sequence).sizes());
  return search("searchsorted", runtime::is_given(sorter) ? sequence.gather(-1, *sorter) : sequence, values, out_int32,
                right || side == "right");
}

Tensor native::bucketize(const Operand& input, const Tensor& boundaries, bool out_int32, bool right) {
  WEFT_CHECK(boundaries.dim() == 1, "bucketize: the boundaries must be a vector, but their shape is ",
             boundaries.sizes());
  return search("bucketize", boundaries, input, out_int32, right);
}

Tensor native::isin(const Tensor& elements, const Operand& candidates, bool /*assume_unique*/, bool invert) {
  const auto [sought, list] = promoted("isin", elements, candidates);
  if (list.numel() == 0) return weft::full(sought.sizes(), invert, sought.options().dtype(kBool));
  const Tensor sorted = std::get<0>(list.flatten().sort());
  const Tensor nearest = sorted.take(search("isin", sorted, sought, false, false).clamp(0, list.numel() - 1));
  return invert ? nearest != sought : nearest == sought;
}

Tensor native::histc(const Tensor& input, int64_t bins, const Scalar& min, const Scalar& max) {
  runtime::check_floating("histc", input.dtype());
  WEFT_CHECK(bins > 0 && bins <= INT32_MAX, "histc: cannot make ", bins, " bins");
  const Tensor values = runtime::in_compute_dtype(input.detach().flatten());
  double low = min.toDouble();
  double high = max.toDouble();
  if (low == high && values.numel() > 0) {
    const Tensor ends = weft::stack({values.min(), values.max()}).cpu();
    eval({ends});
    low = ends[0].item<double>();
    high = ends[1].item<double>();
  }
  if (low == high) std::tie(low, high) = std::pair(low - 1, high + 1);
  WEFT_CHECK(std::isfinite(low) && std::isfinite(high) && low < high, "histc: cannot cut [", low, ", ", high,
             "] into bins");

  const Variable x = read(values);
  const auto number = [&](const Scalar& value) { return argument(value, x.dtype()); };
  const Variable is_inside = (number(low) <= x) & (x <= number(high));
  const Variable place = only_where(is_inside, (x - number(low)) * number(bins) / (number(high) - number(low)));
  const Variable bin = cast(select(place < number(bins), place, number(bins - 1)), kInt64);
  const Variable safe =
      pointwise(ScalarOp::min, pointwise(ScalarOp::max, bin, zero_like(bin)), argument(bins - 1, kInt64));
  return wrap(cast(scatter_add(cast(is_inside, kInt64), 0, safe, bins), input.dtype()));
}

detail::TwoTensors native::histogram(const Tensor& input, const Tensor& edges, const optional<Tensor>& weight,
                                     bool density) {
  runtime::check_floating("histogram", input.dtype());
  WEFT_CHECK(edges.dim() == 1 && edges.size(0) >= 2 && edges.dtype() == input.dtype(),
             "histogram: needs a vector of two edges or more in ", dtype_name(input.dtype()), ", but got ",
             dtype_name(edges.dtype()), edges.sizes());
  WEFT_CHECK(!runtime::is_given(weight) || weight->sizes() == input.sizes(), "histogram: the input has shape ",
             input.sizes(), ", but the weights have ", weight->sizes());
  const Tensor x = input.detach().flatten();
  const Tensor bounds = edges.detach();
  const Tensor bins = weft::searchsorted(bounds.slice(0, 1, -1), x, /*out_int32=*/false, /*right=*/true);
  const Tensor amounts = runtime::is_given(weight) ? weight->detach().flatten() : weft::ones_like(x);
  Tensor totals = x.new_zeros({edges.size(0) - 1}, kFloat64)
                      .index_add(0, bins, weft::where((x >= bounds[0]) & (x <= bounds[-1]), amounts.to(kFloat64), 0));
  if (density) totals = totals / totals.sum() / bounds.diff();
  return {totals.to(input.dtype()), bounds.clone()};
}

detail::TwoTensors native::histogram(const Tensor& input, int64_t bins, optional<ArrayRef<double>> range,
                                     const optional<Tensor>& weight, bool density) {
  WEFT_CHECK(bins > 0 && bins < INT32_MAX && (!range || range->size() == 2),
             "histogram: needs a positive number of bins, and two ends if a range is given");
  std::array<double, 2> ends{0, 1};
  if (range) {
    ends = {range->front(), range->back()};
  } else if (input.numel() > 0) {
    ends = {input.min().item<double>(), input.max().item<double>()};
  }
  WEFT_CHECK(std::isfinite(ends[0]) && std::isfinite(ends[1]) && ends[0] <= ends[1],
             "histogram: there is no range from ", ends[0], " to ", ends[1]);
  const double margin = ends[0] == ends[1] ? 0.5 : 0;
  return input.histogram(weft::linspace(ends[0] - margin, ends[1] + margin, bins + 1, input.options()), weight,
                         density);
}

}  // namespace weft
