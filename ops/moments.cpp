#include "ops/moments.hpp"

namespace weft::runtime {

using ad::ScalarOp;
using ad::Variable;

// The corrected two-pass algorithm. The one-pass form, E[x²] - E[x]², suffers catastrophic cancellation. The first
// pass's mean is rounded, so the second pass also sums the deviations to measure that error and remove it. Constant
// input then has exactly its value as the mean. Otherwise a norm would magnify the error by 1 / sqrt(eps).
Moments moments_of(const Variable& values, const SumOf& sum_of, const Variable& count, const Variable& estimate) {
  const Variable deviations = values - estimate;
  const Variable total_error = sum_of(deviations.detached());
  const Variable error = total_error / count;
  const Variable squares = sum_of(deviations * deviations) - (total_error * error);
  // NOLINTNEXTLINE(misc-redundant-expression): an infinity less itself is NaN.
  const Variable is_not_finite = is_nan(estimate - estimate);
  return {.mean = estimate + zero_where(is_not_finite, error),
          .squared_deviations = zero_where(squares < zero_like(squares), squares)};
}

Moments moments_of(const Variable& values, trace::DimSet dims, const Variable& count) {
  const auto sum_of = [dims](const Variable& terms) { return reduce(ScalarOp::add, terms, dims, true); };
  return moments_of(values, sum_of, count, sum_of(values) / count);
}

}  // namespace weft::runtime
