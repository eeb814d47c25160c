// How every loss combines its elements.
#pragma once

#include "runtime/tensor/arguments.hpp"
#include "weft/ops/functions.hpp"

namespace weft::runtime {

inline Variable sum_all(const Variable& values) {
  return reduce(ScalarOp::add, values, trace::all_dims(values.rank()), false);
}

// `mean_divisor` is called only for a mean.
template <class Divisor>
Variable combine(const char* op, int64_t reduction, const Variable& losses, const Divisor& mean_divisor) {
  switch (reduction) {
    case Reduction::None: return losses;
    case Reduction::Sum: return sum_all(losses);
    case Reduction::Mean: return sum_all(losses) / mean_divisor();
    default: fail(op, ": unknown reduction ", reduction);
  }
}

inline Variable combine_evenly(const char* op, int64_t reduction, const Variable& losses) {
  return combine(op, reduction, losses, [&] { return size_argument(trace::numel(losses.shape()), losses.dtype()); });
}

}  // namespace weft::runtime
