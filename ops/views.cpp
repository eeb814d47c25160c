// View ops. Each computes the strides that PyTorch would give, and appends a ViewStep to the path from the storage.
#include "ops/views.hpp"

#include <algorithm>
#include <utility>

#include "ops/native.hpp"
#include "ops/rearrange.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/possible_view.hpp"

namespace weft {
namespace runtime {
namespace {

using trace::Primitive;

// `shape`, with its -1 filled in. Throws unless it may have `count` elements.
Shape infer_shape(const char* op, ShapeRef shape, const Size& count) {
  Shape inferred = trace::to_shape(shape);
  auto* const unknown = std::ranges::find(inferred, Size(-1));
  if (unknown != inferred.end()) *unknown = 1;
  WEFT_CHECK(std::ranges::count(inferred, Size(-1)) == 0, op, ": only one size in ", shape, " can be inferred");
  trace::check_shape(op, inferred);
  if (unknown != inferred.end()) {
    const Size known = trace::numel(inferred);
    WEFT_CHECK(known != 0, op, ": the -1 in ", shape, " could be any size");
    const std::optional<Size> quotient = exact_quotient(count, known);
    *unknown = quotient && is_at_most(0, *quotient) ? *quotient : kept_simple(floor_div(count, known));
  }
  WEFT_CHECK(may_equal(trace::numel(inferred), count), op, ": shape ", IntArrayRef(resolve(shape)), " does not fit ",
             resolve(count), " elements");
  return inferred;
}

// A run is a sequence of dims that can be flattened into one without a copy. Returns the length of the run that ends at
// `dim`, and moves `dim` to just before that run.
Size take_run(const Layout& layout, int& dim) {
  const Size& step = layout.strides[dim];
  Size run = layout.sizes[dim];
  for (--dim; dim >= 0 && (layout.sizes[dim] == 1 || layout.strides[dim] == run * step); --dim)
    run *= layout.sizes[dim];
  return run;
}

Shape runs_of(const Layout& layout) {
  Shape runs;
  for (int dim = trace::rank(layout.sizes) - 1; dim >= 0;) runs.insert(runs.begin(), take_run(layout, dim));
  return runs;
}

// ATen's computeStride, on symbolic sizes: a view exists if each run provably splits into whole dims of the new shape.
std::optional<Shape> view_strides(const Layout& layout, const Shape& shape) {
  if (trace::numel(shape) == 0) return shape == layout.sizes ? layout.strides : trace::contiguous_strides(shape);
  if (layout.sizes.empty()) return Shape(shape.size(), 1);
  Shape strides(shape.size());
  int next = trace::rank(shape) - 1;
  for (int dim = trace::rank(layout.sizes) - 1; dim >= 0;) {
    const Size& step = layout.strides[dim];
    const Size run = take_run(layout, dim);
    Size covered = 1;
    for (; next >= 0 && (covered != run || shape[next] == 1); --next) {
      strides[next] = covered * step;
      covered *= shape[next];
    }
    if (covered != run) return std::nullopt;
  }
  return strides;
}

Tensor with_layout(const Tensor& source, Shape sizes, Shape strides) {
  ViewStep step{.primitive = Primitive::reshape, .shape = sizes};
  return TensorImpl::make_view(
      source, std::move(step),
      {.sizes = std::move(sizes), .strides = std::move(strides), .offset = source.impl()->layout().offset});
}

// Undefined unless the strides are sure to allow it. `sizes` has provably as many elements as `source`.
Tensor sure_view(const Tensor& source, const Shape& sizes) {
  std::optional<Shape> strides = view_strides(source.impl()->layout(), sizes);
  return strides ? with_layout(source, sizes, std::move(*strides)) : Tensor();
}

// The same, where the element counts can be compared only at run time. If they are equal, the length of one run follows
// from the others, so that run gets the derived length along with the check.
Tensor checked_view(const char* op, const Tensor& source, const Shape& sizes) {
  const Size count = trace::numel(shape_of(source));
  const Size wanted = trace::numel(sizes);
  if (count == wanted) return sure_view(source, sizes);
  const Variable check = check_equal(op, "the tensor has {1} elements, but the new shape has {2}", count, wanted);
  if (const Tensor flat = sure_view(source, {count}); flat.defined())
    return sure_view(relabelled(flat, 0, wanted, check), sizes);

  const Shape runs = runs_of(source.impl()->layout());
  const Tensor by_runs = sure_view(source, runs);
  for (int run = 0; by_runs.defined() && run < trace::rank(runs); ++run) {
    const std::optional<Size> length = exact_quotient(wanted, trace::numel(trace::with_extent(runs, run, 1)));
    if (!length || !is_at_most(0, *length)) continue;
    if (Tensor view = sure_view(relabelled(by_runs, run, *length, check), sizes); view.defined()) return view;
  }
  return {};
}

// Broadcasts `dim` to `target`, with a run-time check that its symbolic size is either `target` or 1.
Tensor stretched_view(const char* op, const Tensor& source, int dim, const Size& target) {
  Layout layout = source.impl()->layout();
  const Size own = std::exchange(layout.sizes[dim], target);
  const Variable check = check_stretches(op, own, target);
  if (!may_equal(own, 1)) return relabelled(source, dim, target, check);
  layout.strides[dim] *= min(max(own - 1, 0), 1);
  return TensorImpl::make_view(
      source, {.primitive = Primitive::expand, .range = {.dim = dim, .length = target}, .check = check.value},
      std::move(layout));
}

Tensor permuted(const Tensor& source, IntArrayRef order) {
  const Layout& layout = source.impl()->layout();
  return TensorImpl::make_view(source, {.primitive = Primitive::permute, .order = trace::pack_order(order)},
                               {.sizes = trace::permuted(layout.sizes, order),
                                .strides = trace::permuted(layout.strides, order),
                                .offset = layout.offset});
}

Tensor unflattened(const Tensor& source, int64_t dim, ShapeRef sizes) {
  const int at = existing_dim("unflatten", dim, source);
  WEFT_CHECK(!sizes.empty(), "unflatten: the list of sizes is empty");
  const Size& extent = shape_of(source)[at];
  const Shape parts = infer_shape("unflatten", sizes, extent);
  const Size count = trace::numel(parts);
  const Variable check = check_equal("unflatten", "the dim has size {1}, but the new sizes make {2}", extent, count);
  Shape shape = trace::to_shape(shape_of(source));
  shape.insert(shape.erase(shape.begin() + at), parts.begin(), parts.end());
  return viewed("unflatten", relabelled(source, at, count, check), shape);
}

// The diagonal of the square in the last two dims: every (n + 1)th element of the flattened square. The flattened view
// may have no valid strides. That is harmless, since only an intermediate view's ViewStep is used, never its layout.
Tensor diagonal_of_square(const Tensor& square) {
  const int64_t side = square.size(-1);
  Layout layout = square.impl()->layout();
  layout.sizes.pop_back();
  layout.strides.pop_back();
  layout.strides.back() += square.impl()->layout().strides.back();
  const int last = trace::rank(layout.sizes) - 1;
  const Tensor flat = with_layout(square, trace::with_extent(layout.sizes, last, side * side), layout.strides);
  const Range range{.dim = last, .start = 0, .length = side, .step = side > 1 ? static_cast<int32_t>(side + 1) : 1};
  return TensorImpl::make_view(flat, {.primitive = Primitive::slice, .range = range}, std::move(layout));
}

}  // namespace

Tensor without_dims(const Tensor& source, trace::DimSet dims) {
  const Layout& layout = source.impl()->layout();
  return with_layout(source, trace::reduced_shape(layout.sizes, dims, false),
                     trace::reduced_shape(layout.strides, dims, false));
}

Tensor viewed(const char* op, const Tensor& source, ShapeRef shape) {
  Tensor view = checked_view(op, source, infer_shape(op, shape, trace::numel(shape_of(source))));
  if (view.defined()) return view;
  // Some sizes, such as 0 and 1, allow views that others do not.
  const KnownLayout known = source.impl()->known_layout();
  const Ints wanted = resolve(shape);
  view = checked_view(op, source, infer_shape(op, trace::to_shape(wanted), trace::numel(known.sizes)));
  WEFT_CHECK(view.defined(), op, ": a tensor of shape ", IntArrayRef(known.sizes), " and strides ",
             IntArrayRef(known.strides), " has no view of shape ", IntArrayRef(wanted), "; use reshape");
  return view;
}

Tensor reshaped(const char* op, const Tensor& source, ShapeRef shape) {
  const Size count = trace::numel(shape_of(source));
  const Shape sizes = infer_shape(op, shape, count);
  Tensor view = checked_view(op, source, sizes);
  if (view.defined()) return view;
  Tensor copy = count == trace::numel(sizes) ? wrap(ad::reshape(read(source), sizes))
                                             : checked_view(op, wrap(read(source)), sizes);
  const Layout& own = source.impl()->layout();
  if (!trace::is_constant(own.sizes) || !trace::is_constant(own.strides) || !trace::is_constant(sizes)) {
    note_possible_view(source, copy, [sizes](const Layout& layout) {
      const Layout known{.sizes = trace::to_shape(resolve(layout.sizes)),
                         .strides = trace::to_shape(resolve(layout.strides))};
      const Shape wanted = trace::to_shape(resolve(sizes));
      return trace::numel(wanted) != 0 && view_strides(known, wanted).has_value();
    });
  }
  return copy;
}

Tensor expanded(const char* op, const Tensor& source, ShapeRef shape) {
  const int lead = trace::rank(shape) - trace::rank(shape_of(source));
  Shape sizes = trace::to_shape(shape);
  for (int dim = lead; lead >= 0 && dim < trace::rank(sizes); ++dim) {
    if (sizes[dim] == -1) sizes[dim] = shape_of(source)[dim - lead];
  }
  WEFT_CHECK(may_broadcast_to(shape_of(source), sizes), op, ": shape ", source.sizes(), " cannot be expanded to ",
             IntArrayRef(resolve(shape)));
  trace::check_shape(op, sizes);

  Tensor fitted = source;
  Shape strides(sizes.size());
  for (int dim = lead; dim < trace::rank(sizes); ++dim) {
    const Size& own = shape_of(source)[dim - lead];
    if (own == 1 && sizes[dim] != 1) continue;
    if (own != sizes[dim]) fitted = stretched_view(op, fitted, dim - lead, sizes[dim]);
    strides[dim] = fitted.impl()->layout().strides[dim - lead];
  }
  ViewStep step{.primitive = Primitive::expand, .shape = sizes};
  return TensorImpl::make_view(
      fitted, std::move(step),
      {.sizes = std::move(sizes), .strides = std::move(strides), .offset = source.impl()->layout().offset});
}

}  // namespace runtime

using runtime::existing_dim;
using runtime::requested_shape;
using runtime::wrap_dim;

Tensor native::view(const Tensor& input, IntArrayRef shape) {
  return runtime::viewed("view", input, requested_shape("view", shape));
}

Tensor native::view_symint(const Tensor& input, SymIntArrayRef shape) {
  return runtime::viewed("view", input, requested_shape("view", shape));
}

Tensor native::view_as(const Tensor& input, const Tensor& other) {
  return runtime::viewed("view", input, shape_of(other));
}

Tensor native::reshape(const Tensor& input, IntArrayRef shape) {
  return runtime::reshaped("reshape", input, requested_shape("reshape", shape));
}

Tensor native::reshape_symint(const Tensor& input, SymIntArrayRef shape) {
  return runtime::reshaped("reshape", input, requested_shape("reshape", shape));
}

Tensor native::reshape_as(const Tensor& input, const Tensor& other) {
  return runtime::reshaped("reshape", input, shape_of(other));
}

Tensor native::expand(const Tensor& input, IntArrayRef shape) {
  return runtime::expanded("expand", input, requested_shape("expand", shape));
}

Tensor native::expand_symint(const Tensor& input, SymIntArrayRef shape) {
  return runtime::expanded("expand", input, requested_shape("expand", shape));
}

Tensor native::expand_as(const Tensor& input, const Tensor& other) {
  return runtime::expanded("expand", input, shape_of(other));
}

Tensor native::flatten(const Tensor& input, int64_t start_dim, int64_t end_dim) {
  const int first = wrap_dim("flatten", start_dim, input.dim());
  const int last = wrap_dim("flatten", end_dim, input.dim());
  WEFT_CHECK(first <= last, "flatten: start_dim ", start_dim, " comes after end_dim ", end_dim);
  if (input.dim() == 0) return input.reshape(1);
  if (first == last) return input;
  Shape shape =
      trace::with_extent(shape_of(input), first, trace::numel(shape_of(input).slice(first, last - first + 1)));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return runtime::reshaped("flatten", input, shape);
}

Tensor native::unflatten(const Tensor& input, int64_t dim, IntArrayRef sizes) {
  return runtime::unflattened(input, dim, requested_shape("unflatten", sizes));
}

Tensor native::unflatten_symint(const Tensor& input, int64_t dim, SymIntArrayRef sizes) {
  return runtime::unflattened(input, dim, requested_shape("unflatten", sizes));
}

Tensor native::squeeze(const Tensor& input) {
  Ints dims;
  for (int64_t at = 0; at < input.dim(); ++at) dims.push_back(at);
  return input.squeeze(dims);
}

Tensor native::squeeze(const Tensor& input, IntArrayRef dims) {
  trace::DimSet dropped = runtime::listed_dims("squeeze", dims, input.dim());
  for (int at = 0; at < input.dim(); ++at) {
    if (!trace::contains(dropped, at)) continue;
    if (!runtime::may_equal(shape_of(input)[at], 1) || input.size(at) != 1) dropped &= ~trace::only_dim(at);
  }
  return runtime::without_dims(input, dropped);
}

Tensor native::squeeze(const Tensor& input, int64_t dim) { return input.squeeze(IntArrayRef(dim)); }

Tensor native::unsqueeze(const Tensor& input, int64_t dim) {
  const int at = wrap_dim("unsqueeze", dim, input.dim() + 1);
  runtime::Layout layout = runtime::unsqueezed(input.impl()->layout(), at);
  trace::check_shape("unsqueeze", layout.sizes);
  return runtime::with_layout(input, std::move(layout.sizes), std::move(layout.strides));
}

Tensor native::permute(const Tensor& input, IntArrayRef dims) {
  WEFT_CHECK(std::ssize(dims) == input.dim(), "permute: the order ", dims, " does not fit shape ", input.sizes());
  runtime::listed_dims("permute", dims, input.dim());
  Ints order;
  for (const int64_t each : dims) order.push_back(wrap_dim("permute", each, input.dim()));
  return runtime::permuted(input, order);
}

Tensor native::transpose(const Tensor& input, int64_t dim0, int64_t dim1) {
  const int first = wrap_dim("transpose", dim0, input.dim());
  const int second = wrap_dim("transpose", dim1, input.dim());
  return runtime::permuted(
      input, input.dim() == 0 ? Ints() : trace::order_swapping(trace::rank(shape_of(input)), first, second));
}

Tensor native::t(const Tensor& input) {
  WEFT_CHECK(input.dim() <= 2, "t: the tensor must have at most 2 dims, but its shape is ", input.sizes());
  return input.transpose(0, -1);
}

Tensor native::mT(const Tensor& input) {
  WEFT_CHECK(input.dim() != 1, "mT: needs a matrix or a batch of them, but the shape is ", input.sizes());
  return input.dim() == 0 ? input.t() : input.transpose(-2, -1);
}

Tensor native::movedim(const Tensor& input, int64_t source, int64_t destination) {
  const int from = wrap_dim("movedim", source, input.dim());
  const int to = wrap_dim("movedim", destination, input.dim());
  return runtime::permuted(input,
                           input.dim() == 0 ? Ints() : runtime::order_moving(trace::rank(shape_of(input)), from, to));
}

Tensor native::diagonal(const Tensor& input, int64_t offset, int64_t dim1, int64_t dim2) {
  const int rows = existing_dim("diagonal", dim1, input);
  const int columns = existing_dim("diagonal", dim2, input);
  WEFT_CHECK(rows != columns, "diagonal: dims ", dim1, " and ", dim2, " are the same");
  const int64_t top = -std::clamp<int64_t>(offset, -input.size(rows), 0);
  const int64_t left = std::clamp<int64_t>(offset, 0, input.size(columns));
  const int64_t side = std::min(input.size(rows) - top, input.size(columns) - left);
  const Tensor square = input.narrow(rows, top, side).narrow(columns, left, side);
  return runtime::diagonal_of_square(square.movedim(std::max(rows, columns), -1).movedim(std::min(rows, columns), -2));
}

}  // namespace weft
