// Splits whose boundaries come from a tensor. The boundaries become symbolic sizes, so one plan serves every split.
#include <array>
#include <vector>

#include "ops/native.hpp"
#include "ops/shared_sizes.hpp"
#include "ops/views.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/agreement.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::OnCpu;
using runtime::SharedSizes;
using runtime::size_from;
using runtime::SizesFrom;
using trace::Primitive;

// Checks a vector of sizes or indices. As in PyTorch, it may be on the CPU even if `source` is on a GPU.
void check_split_points(const char* op, const char* name, const Tensor& positions, const Tensor& source) {
  WEFT_CHECK(positions.dim() == 1 && isIntegralType(positions.dtype(), false), op, ": the ", name,
             " must be a vector of integers, but they are ", dtype_name(positions.dtype()),
             ShapeRef(shape_of(positions)));
  if (!positions.is_cpu()) runtime::check_same_device(op, source, positions);
}

// The end offset of each piece. Even if the sizes are invalid, the offsets never decrease and stay within the dim.
Variable checked_ends(const Tensor& sizes, const Size& extent) {
  const SharedSizes counts(sizes, SizesFrom::total);
  if (const Variable given = read(sizes); counts.has_total(extent)) return cumsum(given, 0);
  const Variable safe = runtime::checked_integers(
      sizes, {.highest = extent},
      {.op = "split_with_sizes", .text = "a size of {0} does not fit a dim of size {1}", .numbers = {extent}},
      OnCpu::may_defer);
  const Variable whole(trace::size_value(extent));
  const Variable total = reduce(ScalarOp::add, safe, trace::only_dim(0), false);
  const trace::Status check = runtime::check_none(
      total != whole,
      {.op = "split_with_sizes", .text = "the sizes add up to {0}, but the dim has size {1}", .numbers = {extent}},
      OnCpu::may_defer, total);
  return runtime::depending_on(pointwise(ScalarOp::min, cumsum(safe, 0), whole), check);
}

Variable counted_from_end(const Variable& index, const Variable& extent) {
  return select(index < zero_like(index), index + extent, index);
}

int64_t even_share(const Size& extent, int64_t pieces, int64_t of) {
  return static_cast<int64_t>(static_cast<double>(size_hint(extent)) * static_cast<double>(pieces) /
                              static_cast<double>(of));
}

// One symbol for each boundary, bounded by the next boundary. That lets the compiler prove that the pieces are in order
// and add up to the dim.
Shape boundaries_of(const Tensor& sizes, int64_t count, const Size& extent) {
  const Variable ends = checked_ends(sizes, extent);
  Shape boundaries(count - 1);
  for (int64_t i = count - 2; i >= 0; --i) {
    const Size& next = i == count - 2 ? extent : boundaries[i + 1];
    boundaries[i] = size_from(ends.value, i, next, even_share(extent, i + 1, count));
  }
  return boundaries;
}

// A start and a length for each piece. Indices may go backwards, so pieces may overlap, and nothing is known of their
// total.
Shape starts_and_lengths(const Variable& indices, int64_t count, const Size& extent) {
  const Variable whole(trace::size_value(extent));
  const Variable zero = zero_like(whole);
  const Variable positions =
      pointwise(ScalarOp::min, pointwise(ScalarOp::max, counted_from_end(indices, whole), zero), whole);
  const Variable starts = ad::cat(std::array{ad::reshape(zero, Size(1)), positions}, 0);
  const Variable ends = ad::cat(std::array{positions, ad::reshape(whole, Size(1))}, 0);
  const Variable lengths = pointwise(ScalarOp::max, ends - starts, zero);
  Shape sizes;
  for (int64_t i = 0; i < count; ++i) {
    const Size start = i == 0 ? 0 : size_from(starts.value, i, extent, even_share(extent, i, count));
    sizes.push_back(start);
    sizes.push_back(i == count - 1 ? extent - start
                                   : size_from(lengths.value, i, extent - start, even_share(extent, 1, count)));
  }
  return sizes;
}

// A view of all of `source` that is poisoned if `checked` is. A deferred error normally travels with a symbolic size,
// but a piece that spans the whole dim has none.
Tensor poisoned_with(const Variable& checked, const Tensor& source, int dim) {
  return runtime::relabelled(source, dim, shape_of(source)[dim], runtime::as_check(checked.value.node().status));
}

}  // namespace

std::vector<Tensor> Tensor::split_by_tensor(const Tensor& sizes, int64_t dim) const {
  const trace::OpScope scope("split_with_sizes");
  const int at = runtime::existing_dim("split_with_sizes", dim, *this);
  const Size& extent = shape_of(*this)[at];
  const SharedSizes shared(sizes, SizesFrom::split_sizes, *this);
  check_split_points("split_with_sizes", "sizes", sizes, *this);
  const Tensor lengths = sizes.to(device());
  const int64_t count = sizes.size(0);
  if (count == 0) return split_with_sizes(IntArrayRef(), dim);
  if (count == 1) return {poisoned_with(checked_ends(lengths, extent), *this, at)};
  return runtime::split_at(*this, at, shared.get(extent, [&] { return boundaries_of(lengths, count, extent); }));
}

std::vector<Tensor> native::tensor_split(const Tensor& input, const Tensor& indices_or_sections, int64_t dim) {
  if (indices_or_sections.dim() == 0)
    return input.tensor_split(runtime::integer_of("tensor_split", indices_or_sections), dim);
  const int at = runtime::existing_dim("tensor_split", dim, input);
  const Size& extent = shape_of(input)[at];
  const SharedSizes shared(indices_or_sections, SizesFrom::split_indices, input);
  check_split_points("tensor_split", "indices", indices_or_sections, input);
  const Variable indices = cast(read(indices_or_sections.to(input.device())), kInt64);
  const int64_t count = indices_or_sections.size(0) + 1;
  if (count == 1) return input.tensor_split(IntArrayRef(), dim);

  const Shape sizes = shared.get(extent, [&] { return starts_and_lengths(indices, count, extent); });
  std::vector<Tensor> pieces;
  for (size_t i = 0; i < sizes.size(); i += 2)
    pieces.push_back(
        runtime::view_of_range(input, Primitive::slice, {.dim = at, .start = sizes[i], .length = sizes[i + 1]}));
  return pieces;
}

Tensor native::narrow(const Tensor& input, int64_t dim, const Tensor& start, int64_t length) {
  const int at = runtime::existing_dim("narrow", dim, input);
  WEFT_CHECK(start.dim() == 0 && isIntegralType(start.dtype(), false),
             "narrow: the start must be an integer of rank 0, but it is ", dtype_name(start.dtype()),
             ShapeRef(shape_of(start)));
  WEFT_CHECK(length >= 0 && runtime::may_be_at_most(runtime::clamped_size(length), shape_of(input)[at]),
             "narrow: length ", length, " does not fit dim ", dim, " of shape ", input.sizes());
  Tensor source = runtime::at_least("narrow", input, at, length);
  const Size extent = shape_of(source)[at];
  const Size last = extent - length;
  const Variable given = cast(runtime::as_operand("narrow", runtime::device_of(input), read(start)), kInt64);
  const Variable first = counted_from_end(given, Variable(trace::size_value(extent)));
  const Variable is_outside = (first < zero_like(first)) | (Variable(trace::size_value(last)) < first);
  const trace::Status check = runtime::check_none(
      is_outside,
      {.op = "narrow", .text = "start {0} and length {1} do not fit a dim of size {2}", .numbers = {length, extent}},
      OnCpu::may_defer, given);
  const Variable safe = runtime::depending_on(zero_where(is_outside, first), check);
  if (!is_below(0, last)) source = poisoned_with(safe, source, at);
  return runtime::view_of_range(
      source, Primitive::slice,
      {.dim = at, .start = size_from(safe.value, 0, last, size_hint(last) / 2), .length = length});
}

}  // namespace weft
