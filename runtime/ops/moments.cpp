#include "runtime/ops/moments.hpp"

namespace weft::runtime {

using autograd::ScalarOp;
using autograd::Traced;

// The corrected two-pass algorithm. One pass would subtract two mean squares, which may leave no digits. And the first
// pass's mean is rounded, so the second also sums the deviations from it, which are its error. Equal values then have
// their own value as their mean, and no spread, where a norm would multiply the error by 1 / sqrt(eps).
Moments moments_of(const Traced& values, trace::DimSet dims, const Traced& count) {
  const auto sum_of = [&](const Traced& terms) { return reduce(ScalarOp::add, terms, dims, true); };
  const Traced estimate = sum_of(values) / count;
  const Traced deviations = values - estimate;
  const Traced total_error = sum_of(deviations.detached());
  const Traced error = total_error / count;
  const Traced squares = sum_of(deviations * deviations) - (total_error * error);
  return {.mean = estimate + zero_where(is_nan(error), error),
          .squared_deviations = zero_where(squares < zero_like(squares), squares)};
}

}  // namespace weft::runtime
