// Copies whose elements are repeated, reversed, rotated, padded or masked by position.
#include "ops/rearrange.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "autograd/vjp.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {
namespace runtime {

Variable padded(const Variable& source, int dim, const Size& before, const Size& after, const Variable& filler) {
  if (before == 0 && after == 0) return source;
  const auto margin = [&](const Size& width) { return expand(filler, trace::with_extent(source.shape(), dim, width)); };
  trace::SmallVector<Variable, 3> pieces;
  if (before != 0) pieces.push_back(margin(before));
  pieces.push_back(source);
  if (after != 0) pieces.push_back(margin(after));
  return ad::cat({pieces.data(), pieces.size()}, dim);
}

Ints order_moving(int rank, int from, int to) {
  Ints order(rank);
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return order;
}

}  // namespace runtime

namespace {

Variable repeated_along(const Variable& source, int dim, const Size& times) {
  Shape shape = source.shape();
  shape.insert(shape.begin() + dim, 1);
  const Variable apart = reshape(source, shape);
  shape[dim] = times;
  trace::check_shape("repeat", shape);
  return reshape(expand(apart, shape), trace::with_extent(source.shape(), dim, times * source.shape()[dim]));
}

Tensor repeated(const Tensor& input, ShapeRef repeats) {
  WEFT_CHECK(std::ssize(repeats) >= input.dim(), "repeat: the counts ", repeats, " are too few for shape ",
             input.sizes());
  trace::check_shape("repeat", repeats);
  Shape shape = trace::to_shape(shape_of(input));
  shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  Variable result = reshape(read(input), shape);
  for (int at = result.rank() - 1; at >= 0; --at) {
    if (repeats[at] != 1) result = repeated_along(result, at, repeats[at]);
  }
  return wrap(result);
}

// `shift` modulo `extent`, or 0 if that is 0.
Size wrapped_shift(int64_t shift, const Size& extent) {
  // A symbolic expression with a larger shift could overflow.
  if (extent.is_constant() || shift < INT32_MIN || shift > INT32_MAX) {
    const int64_t length = runtime::resolve(extent);
    return length == 0 ? 0 : ((shift % length) + length) % length;
  }
  return runtime::kept_simple(min(max(shift - (floor_div(shift, extent) * extent), 0), extent));
}

Variable rotated(const Variable& source, int dim, int64_t shift) {
  const Size& extent = source.shape()[dim];
  const Size wrapped = wrapped_shift(shift, extent);
  if (wrapped == 0) return source;
  const std::array pieces{piece(source, {.dim = dim, .start = extent - wrapped, .length = wrapped}),
                          piece(source, {.dim = dim, .start = 0, .length = extent - wrapped})};
  return ad::cat(pieces, dim);
}

// `source`, less `front` indices from the start of `dim`, and `back` from its end.
Variable trimmed(const Variable& source, int dim, const Size& front, const Size& back) {
  const Size& extent = source.shape()[dim];
  const Size cut = front + back;
  const Variable check =
      runtime::check_at_most("constant_pad_nd", "the padding cuts {1} from a dim of size {2}", cut, extent);
  const Variable whole = runtime::under(check, runtime::resized(source, dim, max(extent, cut)));
  return piece(whole, {.dim = dim, .start = front, .length = whole.shape()[dim] - cut});
}

Tensor triangle(const char* op, bool is_lower, const Tensor& input, int64_t diagonal) {
  WEFT_CHECK(input.dim() >= 2, op, ": needs 2 dims or more, but the shape is ", input.sizes());
  const Size& rows = shape_of(input)[input.dim() - 2];
  const Size& columns = shape_of(input).back();
  const ScalarType dtype = runtime::counting_dtype(rows + columns);
  const Variable column(trace::iota(dtype, columns));
  const Size shift = min(max(runtime::clamped_size(diagonal), -rows), columns);
  Variable edge(trace::iota(dtype, {rows, 1}));
  if (diagonal != 0) edge = edge + runtime::size_argument(shift, dtype);
  const Variable elements = read(input);
  const Variable result = only_where(is_lower ? column <= edge : edge <= column, elements);
  keep_saved_constants(result, elements);
  return wrap(result);
}

}  // namespace

Tensor native::repeat(const Tensor& input, IntArrayRef repeats) {
  return repeated(input, runtime::requested_shape("repeat", repeats));
}

Tensor native::repeat_symint(const Tensor& input, SymIntArrayRef repeats) {
  return repeated(input, runtime::requested_shape("repeat", repeats));
}

Tensor native::tile(const Tensor& input, IntArrayRef repeats) {
  trace::check_shape("tile", repeats);
  Ints counts = trace::to_ints(repeats);
  counts.insert(counts.begin(), std::max<int64_t>(input.dim() - std::ssize(repeats), 0), 1);
  return input.repeat(counts);
}

Tensor native::flip(const Tensor& input, IntArrayRef dims) {
  const trace::DimSet flipped = runtime::listed_dims("flip", dims, input.dim());
  Variable result = read(input);
  for (int at = 0; at < input.dim(); ++at) {
    if (trace::contains(flipped, at) && !is_at_most(shape_of(input)[at], 1)) result = ad::flip(result, at);
  }
  return runtime::TensorImpl::make(result, runtime::memory_order(input));
}

Tensor native::roll(const Tensor& input, IntArrayRef shifts, IntArrayRef dims) {
  WEFT_CHECK(shifts.size() == std::max<size_t>(dims.size(), 1), "roll: the shifts ", shifts, " do not match the dims ",
             dims);
  Variable result = read(input);
  const Size count = trace::numel(result.shape());
  if (dims.empty()) {
    return wrap(ad::reshape(rotated(ad::reshape(result, count), 0, shifts[0]), shape_of(input)));
  }
  if (count == 0) return input.clone();
  for (size_t i = 0; i < dims.size(); ++i) {
    result = rotated(result, runtime::existing_dim("roll", dims[i], input), shifts[i]);
  }
  return runtime::TensorImpl::make(result, runtime::suggested_order(input));
}

Tensor native::tril(const Tensor& input, int64_t diagonal) { return triangle("tril", true, input, diagonal); }
Tensor native::triu(const Tensor& input, int64_t diagonal) { return triangle("triu", false, input, diagonal); }

Tensor native::diag(const Tensor& input, int64_t diagonal) {
  WEFT_CHECK(input.dim() == 1 || input.dim() == 2, "diag: needs a vector or a matrix, but the shape is ",
             input.sizes());
  if (input.dim() == 2) return input.diagonal(diagonal).clone();
  const int64_t before = std::max<int64_t>(diagonal, 0);
  const int64_t after = -std::max(std::min<int64_t>(diagonal, 0), -INT64_MAX);
  const Tensor columns = constant_pad_nd(input, {before, after});
  return columns.expand_symint({columns.sym_numel(), columns.sym_numel()}).tril(diagonal).triu(diagonal);
}

Tensor native::constant_pad_nd(const Tensor& input, IntArrayRef pad, const Scalar& value) {
  WEFT_CHECK(pad.size() % 2 == 0 && std::ssize(pad) <= 2 * input.dim(), "constant_pad_nd: the padding ", pad,
             " is not a pair for each of the last dims of shape ", input.sizes());
  Variable result = read(input);
  const Variable filler = argument(value, input.dtype());
  for (size_t pair = 0; pair < pad.size() / 2; ++pair) {
    const int dim = result.rank() - 1 - static_cast<int>(pair);
    const Size& extent = shape_of(input)[dim];
    const int64_t before = pad[2 * pair];
    const int64_t after = pad[(2 * pair) + 1];
    const Size front = -runtime::clamped_size(std::min<int64_t>(before, 0));
    const Size back = -runtime::clamped_size(std::min<int64_t>(after, 0));
    WEFT_CHECK(runtime::may_be_at_most(front + back, extent), "constant_pad_nd: the padding ", pad,
               " cuts more than there is from shape ", input.sizes());
    if (before < 0 || after < 0) result = trimmed(result, dim, front, back);
    if (before <= 0 && after <= 0) continue;
    runtime::check_fits("constant_pad_nd", value, input.dtype());
    trace::check_shape("constant_pad_nd", IntArrayRef(std::max(before, after)));
    trace::check_shape("constant_pad_nd", trace::with_extent(result.shape(), dim, extent + before + after));
    result = runtime::padded(result, dim, std::max<int64_t>(before, 0), std::max<int64_t>(after, 0), filler);
  }
  const bool only_cuts = std::ranges::all_of(pad, [](int64_t width) { return width <= 0; });
  return runtime::TensorImpl::make(result, only_cuts ? runtime::memory_order(input) : runtime::suggested_order(input));
}

}  // namespace weft
