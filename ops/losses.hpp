// How every loss combines its elements.
#pragma once

#include "runtime/tensor/arguments.hpp"
#include "weft/ops/functions.hpp"

namespace weft::runtime {

inline Variable sum_all(const Variable& values) {
  return reduce(ScalarOp::add, values, trace::all_dims(values.rank()), false);
}

inline void check_reduction(const char* op, int64_t reduction) {
  WEFT_CHECK(reduction == Reduction::None || reduction == Reduction::Sum || reduction == Reduction::Mean, op,
             ": unknown reduction ", reduction);
}

// `mean_divisor` is called only for a mean.
template <class Divisor>
Variable combine(const char* op, int64_t reduction, const Variable& losses, const Divisor& mean_divisor) {
  check_reduction(op, reduction);
  if (reduction == Reduction::None) return losses;
  return reduction == Reduction::Sum ? sum_all(losses) : sum_all(losses) / mean_divisor();
}

inline Variable combine_evenly(const char* op, int64_t reduction, const Variable& losses) {
  return combine(op, reduction, losses, [&] { return size_argument(trace::numel(losses.shape()), losses.dtype()); });
}

}  // namespace weft::runtime
