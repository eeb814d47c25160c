// Views of a range along one dim.
#include "ops/native.hpp"
#include "ops/views.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {
namespace runtime {
namespace {

Tensor sliced(const Tensor& source, int64_t dim, const optional<Size>& start, const optional<Size>& end, int64_t step) {
  const int at = existing_dim("slice", dim, source);
  WEFT_CHECK(step > 0, "slice: the step must be positive, but it is ", step);
  const Size& extent = shape_of(source)[at];
  Range range{.dim = at, .start = start ? slice_position(*start, extent) : 0};
  range.length = max((end ? slice_position(*end, extent) : extent) - range.start, 0);
  if (step > 1) {
    const Size stride = clamped_size(step);
    range.length = floor_div(range.length + stride - 1, stride);
    WEFT_CHECK(step <= INT32_MAX || is_at_most(range.length, 1) || resolve(range.length) <= 1, "slice: the step ", step,
               " is over the limit of ", INT32_MAX);
    if (!is_at_most(range.length, 1)) range.step = static_cast<int32_t>(step);
  }
  return view_of_range(source, trace::Primitive::slice, std::move(range));
}

// `Number` is int64_t or SymInt.
template <class Number>
optional<Size> slice_end(const optional<Number>& index) {
  return index ? optional(clamped_size(*index)) : nullopt;
}

template <class Number>
Tensor selected(const Tensor& source, int64_t dim, const Number& index) {
  const int at = existing_dim("select", dim, source);
  const Size position = with_known_sign(clamped_size(index));
  WEFT_CHECK(may_be_at_most(is_below(position, 0) ? -position : position + 1, shape_of(source)[at]), "select: index ",
             index, " is out of range for dim ", dim, " of shape ", source.sizes());
  const Size& extent = shape_of(source)[at];
  if (!position.is_constant() || !extent.is_constant())
    return without_dims(narrowed("select", source, at, position, 1), trace::only_dim(at));
  return view_of_entry(source, trace::Primitive::slice, at, position.constant() < 0 ? position + extent : position);
}

}  // namespace

Tensor view_of_range(const Tensor& source, trace::Primitive primitive, Range range) {
  if (!range.start.is_constant()) range.start = kept_simple(range.start);
  if (!range.length.is_constant()) range.length = kept_simple(range.length);
  Layout layout = source.impl()->layout();
  layout.sizes[range.dim] = range.length;
  layout.offset += range.start * layout.strides[range.dim];
  if (range.step != 1) layout.strides[range.dim] *= range.step;
  return TensorImpl::make_view(source, {.primitive = primitive, .range = std::move(range)}, std::move(layout));
}

Tensor view_of_entry(const Tensor& source, trace::Primitive primitive, int dim, const Size& position) {
  const Layout& whole = source.impl()->layout();
  Layout layout{.sizes = trace::reduced_shape(whole.sizes, trace::only_dim(dim), false),
                .strides = trace::reduced_shape(whole.strides, trace::only_dim(dim), false),
                .offset = whole.offset + (position * whole.strides[dim])};
  Ref<ViewPath> path = ViewPath::make(
      source.impl()->path(), ViewStep{.primitive = primitive, .range = {.dim = dim, .start = position, .length = 1}});
  path = ViewPath::make(std::move(path), ViewStep{.shape = layout.sizes});
  return TensorImpl::make_view(source, path, std::move(layout));
}

std::vector<Tensor> split_at(const Tensor& source, int dim, ShapeRef boundaries) {
  std::vector<Tensor> pieces;
  pieces.reserve(boundaries.size() + 1);
  Size start = 0;
  for (size_t i = 0; i <= boundaries.size(); ++i) {
    const Size& end = i < boundaries.size() ? boundaries[i] : shape_of(source)[dim];
    pieces.push_back(
        view_of_range(source, trace::Primitive::piece, {.dim = dim, .start = start, .length = end - start}));
    start = end;
  }
  return pieces;
}

Tensor relabelled(const Tensor& source, int dim, const Size& size, const Variable& check) {
  if (!check) return source;
  Layout layout = source.impl()->layout();
  layout.sizes[dim] = size;
  return TensorImpl::make_view(
      source, {.primitive = trace::Primitive::slice, .range = {.dim = dim, .length = size}, .check = check.value},
      std::move(layout));
}

Size slice_position(const Size& index, const Size& extent) {
  return is_below(with_known_sign(index), 0) ? max(index + extent, 0) : min(index, extent);
}

Tensor at_least(const char* op, const Tensor& source, int dim, const Size& needed) {
  const Size& extent = shape_of(source)[dim];
  if (is_at_most(needed, extent)) return source;
  const Variable check = check_at_most(op, "needs a dim of size {1} or more, but its size is {2}", needed, extent);
  return relabelled(source, dim, kept_simple(max(extent, needed)), check);
}

Tensor narrowed(const char* op, const Tensor& source, int dim, const Size& start, const Size& length) {
  const bool counts_back = is_below(with_known_sign(start), 0);
  const Size needed = counts_back ? -start : start + length;
  const bool ends_inside = !counts_back || !is_below(with_known_sign(needed - length), 0);
  WEFT_CHECK(!is_below(with_known_sign(length), 0) && ends_inside && may_be_at_most(needed, shape_of(source)[dim]), op,
             ": start ", resolve(start), " and length ", resolve(length), " do not fit dim ", dim, " of shape ",
             source.sizes());
  const Tensor whole = at_least(op, source, dim, needed);
  return view_of_range(whole, trace::Primitive::slice,
                       {.dim = dim, .start = counts_back ? start + shape_of(whole)[dim] : start, .length = length});
}

}  // namespace runtime

using runtime::existing_dim;
using runtime::requested_size;
using runtime::slice_end;

Tensor native::narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  return runtime::narrowed("narrow", input, existing_dim("narrow", dim, input), requested_size("narrow", start),
                           requested_size("narrow", length));
}

Tensor native::narrow_symint(const Tensor& input, int64_t dim, const SymInt& start, const SymInt& length) {
  return runtime::narrowed("narrow", input, existing_dim("narrow", dim, input), requested_size("narrow", start),
                           requested_size("narrow", length));
}

Tensor native::slice(const Tensor& input, int64_t dim, optional<int64_t> start, optional<int64_t> end, int64_t step) {
  return runtime::sliced(input, dim, slice_end(start), slice_end(end), step);
}

Tensor native::slice_symint(const Tensor& input, int64_t dim, const optional<SymInt>& start,
                            const optional<SymInt>& end, const SymInt& step) {
  return runtime::sliced(input, dim, slice_end(start), slice_end(end), step.guard_int());
}

Tensor native::select(const Tensor& input, int64_t dim, int64_t index) { return runtime::selected(input, dim, index); }

Tensor native::select_symint(const Tensor& input, int64_t dim, const SymInt& index) {
  return runtime::selected(input, dim, index);
}

}  // namespace weft
