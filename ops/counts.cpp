// Counting values, and repeating by counts.
#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/shared_sizes.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/evaluation/value_range.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::checked_integers;
using runtime::integer;
using runtime::OnCpu;
using runtime::SharedSizes;
using runtime::SizesFrom;

// No machine can hold a result this long. Rejecting a larger count poisons only that tensor, whereas a failed
// allocation would abort every evaluation that includes it.
constexpr int64_t kLongestResult = int64_t{1} << 40;

// Size hints for results of unknown length. They tell the planner that the result is neither tiny nor huge.
constexpr int64_t kGrowthHint = 2;
constexpr int64_t kBinsHint = 256;

struct Bins {
  Variable of_elements;
  Size count;
};

// If range analysis proves every label below `minlength`, as for the argmax of a mixture-of-experts router, the number
// of bins is a constant rather than a symbol.
Bins bins_for(const Tensor& input, int64_t minlength) {
  const Variable labels = cast(read(input), kInt64);
  const trace::ValueRange known = runtime::proved_range(labels.value);
  if (known.lowest >= 0 && known.highest < minlength) return {.of_elements = labels, .count = minlength};

  const Variable safe = checked_integers(
      input, {.highest = kLongestResult - 1},
      {.op = "bincount", .text = "the input holds {0}, which is not within [0, {1}]", .numbers = {kLongestResult - 1}},
      OnCpu::may_defer);
  const Variable needed = reduce(ScalarOp::max, safe + 1, trace::only_dim(0), false);
  const Variable count = pointwise(ScalarOp::max, needed, argument(minlength, kInt64));
  return {.of_elements = safe, .count = runtime::size_from(count.value, 0, kLongestResult, kBinsHint)};
}

// Returns the repeats, or poisoned zeros if their total exceeds kLongestResult.
Variable checked_total(const Variable& each) {
  // In floats the total cannot wrap.
  const Variable total = reduce(ScalarOp::add, cast(each, kFloat64), trace::all_dims(each.rank()), false);
  const Variable is_too_long = ad::constant(kFloat64, kLongestResult) < total;
  const Variable shown = cast(pointwise(ScalarOp::min, total, ad::constant(kFloat64, 0x1p62)), kInt64);
  const trace::Status check =
      runtime::check_none(is_too_long,
                          {.op = "repeat_interleave",
                           .text = "the repeats add up to {0} or more, which is over the limit of {1}",
                           .numbers = {kLongestResult}},
                          OnCpu::may_defer, shown);
  return runtime::depending_on(zero_where(is_too_long, each), check);
}

Variable read_repeats(const Tensor& repeats) {
  WEFT_CHECK(repeats.dtype() == kInt64 || repeats.dtype() == kInt32,
             "repeat_interleave: the repeats must be int64 or int32, but they are ", dtype_name(repeats.dtype()));
  WEFT_CHECK(repeats.dim() <= 1, "repeat_interleave: the repeats must be a vector or one number, but their shape is ",
             ShapeRef(shape_of(repeats)));
  return runtime::at_least_1d(checked_integers(
      repeats, {.highest = kLongestResult},
      {.op = "repeat_interleave", .text = "a repeat is {0}, which is not within [0, {1}]", .numbers = {kLongestResult}},
      OnCpu::may_defer));
}

// Index i, repeats[i] times: [2, 1] gives [0, 0, 1]. It scatters a 1 to the end of each run, and takes the prefix sum.
Variable repeated_positions(const Variable& repeats, const SharedSizes& shared) {
  const Variable safe = checked_total(repeats);
  const Size& count = repeats.shape().front();
  const auto measure = [&] {
    const Variable total = reduce(ScalarOp::add, safe, trace::only_dim(0), false);
    return Shape{runtime::size_from(total.value, 0, kLongestResult, kGrowthHint * size_hint(count))};
  };
  const Size length = shared.get(count, measure).front();
  const Variable ended_at = scatter_add(expand(integer(1), count), 0, cumsum(safe, 0), length + 1);
  return cumsum(piece(ended_at, {.dim = 0, .start = 0, .length = length}), 0);
}

Variable with_output_size(const Variable& result, int dim, const optional<SymInt>& output_size) {
  if (!output_size) return result;
  const Size wanted = runtime::with_known_sign(runtime::clamped_size(*output_size));
  WEFT_CHECK(runtime::may_equal(result.shape()[dim], wanted), "repeat_interleave: the result has size ",
             specialized(result.shape()[dim]), ", but output_size is ", *output_size);
  return runtime::with_size("repeat_interleave", result, dim, wanted,
                            "the result has size {1}, but output_size is {2}");
}

// What is repeated, and along which dim. With no dim given, it is flattened.
std::pair<Variable, int> read_repeated(const Tensor& input, optional<int64_t> dim) {
  if (!dim) return {reshape(read(input), trace::numel(shape_of(input))), 0};
  return {read(input), runtime::existing_dim("repeat_interleave", *dim, input)};
}

Variable repeated_evenly(const Variable& source, int dim, const Size& repeats) {
  Shape spaced = source.shape();
  spaced.insert(spaced.begin() + dim + 1, 1);
  const Shape copies = trace::with_extent(spaced, dim + 1, repeats);
  trace::check_shape("repeat_interleave", copies);
  return reshape(expand(reshape(source, spaced), copies),
                 trace::with_extent(source.shape(), dim, source.shape()[dim] * repeats));
}

}  // namespace

Tensor native::bincount(const Tensor& input, const optional<Tensor>& weights, int64_t minlength) {
  WEFT_CHECK(input.dim() == 1 && isIntegralType(input.dtype(), false),
             "bincount: the input must be a vector of integers, but it is ", dtype_name(input.dtype()),
             ShapeRef(shape_of(input)));
  WEFT_CHECK(minlength >= 0 && minlength <= kLongestResult, "bincount: minlength is ", minlength,
             ", which is not within [0, ", kLongestResult, "]");
  const Size& length = shape_of(input).front();
  if (length == 0) return runtime::wrap_beside(input, ad::zeros(kInt64, Size(minlength)));

  Variable amounts = ad::expand(integer(1), length);
  if (weights && weights->defined()) {
    WEFT_CHECK(runtime::may_equal(shape_of(*weights), shape_of(input)), "bincount: the weights have shape ",
               ShapeRef(shape_of(*weights)), ", but the input has ", ShapeRef(shape_of(input)));
    runtime::check_same_device("bincount", input, *weights);
    WEFT_CHECK(!isComplexType(weights->dtype()), "bincount: complex weights are not supported");
    amounts = cast(read(*weights).detached(), weights->dtype() == kFloat32 ? kFloat32 : kFloat64);
    amounts = runtime::with_size("bincount", amounts, 0, length, "there are {1} weights for {2} elements");
  }
  const Bins bins = bins_for(input, minlength);
  Tensor counts = wrap(ad::scatter_add(amounts, 0, bins.of_elements, bins.count));
  // The counts add up to `length`, so a split by them needs no run-time check. With no pending check, the optimizer's
  // writes need no select to cancel them.
  if (counts.dtype() == kInt64) SharedSizes(counts, SizesFrom::total).note_total(length);
  return counts;
}

Tensor native::repeat_interleave_symint(const Tensor& input, const SymInt& repeats, optional<int64_t> dim,
                                        const optional<SymInt>& output_size) {
  const Size each = runtime::with_known_sign(runtime::requested_size("repeat_interleave", repeats));
  WEFT_CHECK(is_at_most(0, each), "repeat_interleave: cannot repeat ", repeats, " times");
  const auto [source, at] = read_repeated(input, dim);
  return wrap(with_output_size(repeated_evenly(source, at, each), at, output_size));
}

Tensor native::repeat_interleave_symint(const Tensor& input, const Tensor& repeats, optional<int64_t> dim,
                                        const optional<SymInt>& output_size) {
  if (repeats.dim() == 0 && repeats.is_cpu() && input.is_cuda())
    return input.repeat_interleave_symint(repeats.to(input.device()), dim, output_size);
  runtime::check_same_device("repeat_interleave", input, repeats);
  const auto [source, at] = read_repeated(input, dim);
  const Size& extent = source.shape()[at];
  const SharedSizes shared(repeats, SizesFrom::repeats);
  const Variable counts = read_repeats(repeats);
  if (counts.shape().front() == 1) {
    const Size each = runtime::size_from(checked_total(counts).value, 0, kLongestResult, kGrowthHint);
    return wrap(with_output_size(repeated_evenly(source, at, each), at, output_size));
  }
  WEFT_CHECK(runtime::may_broadcast_to(counts.shape(), extent), "repeat_interleave: there are ", counts.shape().front(),
             " repeats for a dim of size ", extent);
  const Variable positions = repeated_positions(runtime::broadcast_lazily("repeat_interleave", counts, extent), shared);
  const Shape shape = trace::with_extent(source.shape(), at, positions.shape().front());
  trace::check_shape("repeat_interleave", shape);
  const Variable result =
      runtime::gather_checked(source, at, ad::expand(runtime::along_dim(positions, at, source.rank()), shape));
  return wrap(with_output_size(result, at, output_size));
}

Tensor native::repeat_interleave(const Tensor& repeats, optional<int64_t> output_size) {
  WEFT_CHECK(repeats.dim() == 1, "repeat_interleave: the repeats must be a vector, but their shape is ",
             ShapeRef(shape_of(repeats)));
  const SharedSizes shared(repeats, SizesFrom::repeats);
  return wrap(
      cast(with_output_size(repeated_positions(read_repeats(repeats), shared), 0, output_size), repeats.dtype()));
}

Tensor native::repeat_interleave(const Tensor& input, const Tensor& repeats, optional<int64_t> dim,
                                 optional<int64_t> output_size) {
  return input.repeat_interleave_symint(repeats, dim, output_size);
}

Tensor native::repeat_interleave(const Tensor& input, int64_t repeats, optional<int64_t> dim,
                                 optional<int64_t> output_size) {
  return input.repeat_interleave_symint(repeats, dim, output_size);
}

}  // namespace weft
