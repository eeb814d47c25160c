#include "runtime/tensor/reinterpret.hpp"

#include <climits>
#include <cmath>
#include <vector>

#include "runtime/tensor/arguments.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

Variable with_bits_of(const Variable& x, ScalarType dtype) {
  return x.dtype() == dtype ? x.detached() : Variable(trace::bitcast(x.value, dtype));
}

// Two to the power of the bits in so many bytes.
double span_of(int64_t bytes) { return std::ldexp(1, static_cast<int>(bytes * CHAR_BIT)); }

// A row of parts for each integer, lowest first. Clearing the bits below a part makes the division exact.
Variable split_integers(const Variable& integers, ScalarType narrow) {
  const Variable wide = cast(reshape(integers, {trace::numel(integers.shape()), 1}), compute_dtype(integers.dtype()));
  std::vector<Variable> parts;
  for (int64_t byte = 0; byte < elementSize(integers.dtype()); byte += elementSize(narrow)) {
    const Variable upper = wide & ad::constant(wide.dtype(), -span_of(byte));
    parts.push_back(cast(upper / ad::constant(wide.dtype(), span_of(byte)), narrow));
  }
  return ad::cat(parts, 1);
}

Variable joined_integers(const Variable& parts, ScalarType wide, const trace::Size& count) {
  const int64_t size = elementSize(parts.dtype());
  const ScalarType dtype = compute_dtype(wide);
  const Variable rows = reshape(parts, {count, elementSize(wide) / size});
  Variable total;
  for (int64_t byte = 0; byte < elementSize(wide); byte += size) {
    const Variable part = cast(piece(rows, {.dim = 1, .start = byte / size, .length = 1}), dtype);
    const Variable placed = (part & ad::constant(dtype, span_of(size) - 1)) * ad::constant(dtype, span_of(byte));
    total = total ? total | placed : placed;
  }
  return cast(total, wide);
}

}  // namespace

Variable reinterpreted(const Variable& x, ScalarType dtype, trace::ShapeRef shape) {
  if (x.dtype() == dtype) return reshape(x, shape);
  if (isComplexType(x.dtype())) return reinterpreted(as_pairs(x), dtype, shape);
  if (isComplexType(dtype)) {
    trace::Shape pairs = trace::to_shape(shape);
    pairs.push_back(2);
    return as_complex(reinterpreted(x, toRealValueType(dtype), pairs));
  }
  const int64_t from = elementSize(x.dtype());
  const int64_t to = elementSize(dtype);
  Variable bits = with_bits_of(x, weft::detail::signed_dtype_of_size(from));
  if (from > to) bits = split_integers(bits, weft::detail::signed_dtype_of_size(to));
  if (from < to) bits = joined_integers(bits, weft::detail::signed_dtype_of_size(to), trace::numel(shape));
  return reshape(with_bits_of(bits, dtype), shape);
}

}  // namespace weft::runtime
