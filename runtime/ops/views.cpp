// Views. Each works out PyTorch's strides, and adds one step to the tensor's path.
#include "runtime/ops/views.hpp"

#include <algorithm>

#include "runtime/ops/arguments.hpp"
#include "runtime/ops/rearrange.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace runtime {
namespace {

using trace::Primitive;

// `shape`, with its -1 filled in.
Shape infer_shape(const char* op, IntArrayRef shape, int64_t count) {
  Shape inferred = trace::to_shape(shape);
  auto* const unknown = std::ranges::find(inferred, -1);
  if (unknown != inferred.end()) *unknown = 1;
  WEFT_CHECK(std::ranges::count(inferred, -1) == 0, op, ": only one size in ", shape, " can be inferred");
  trace::check_shape(op, inferred);
  const int64_t known = trace::numel(inferred);
  if (unknown != inferred.end()) {
    WEFT_CHECK(known > 0, op, ": the -1 in ", shape, " could be any size");
    *unknown = count / known;
  }
  WEFT_CHECK(trace::numel(inferred) == count, op, ": shape ", shape, " does not fit ", count, " elements");
  return inferred;
}

// Each run of dims that is one strided line in memory must become whole dims of the new shape.
std::optional<Shape> view_strides(const Layout& layout, const Shape& shape) {
  if (trace::numel(shape) == 0) return shape == layout.sizes ? layout.strides : trace::contiguous_strides(shape);
  if (layout.sizes.empty()) return Shape(shape.size(), 1);
  Shape strides(shape.size());
  int next = trace::rank(shape) - 1;
  for (int dim = trace::rank(layout.sizes) - 1; dim >= 0;) {
    const int64_t step = layout.strides[dim];
    int64_t run = layout.sizes[dim];
    for (--dim; dim >= 0 && (layout.sizes[dim] == 1 || layout.strides[dim] == run * step); --dim)
      run *= layout.sizes[dim];

    int64_t covered = 1;
    for (; next >= 0 && (covered < run || shape[next] == 1); --next) {
      strides[next] = covered * step;
      covered *= shape[next];
    }
    if (covered != run) return std::nullopt;
  }
  return strides;
}

Tensor reshaped(const Tensor& source, Shape sizes, Shape strides) {
  ViewStep step{.primitive = Primitive::reshape, .dims = sizes};
  return TensorImpl::make_view(
      source, std::move(step),
      {.sizes = std::move(sizes), .strides = std::move(strides), .offset = source.impl()->layout().offset});
}

Tensor permuted(const Tensor& source, const Shape& order) {
  const Layout& layout = source.impl()->layout();
  return TensorImpl::make_view(source, {.primitive = Primitive::permute, .dims = order},
                               {.sizes = trace::permuted(layout.sizes, order),
                                .strides = trace::permuted(layout.strides, order),
                                .offset = layout.offset});
}

// The diagonal of the square in the last two dims: every (n + 1)th element of the flattened square. No strides describe
// that flattening, but only the steps of a view on the way are used, and never its layout.
Tensor diagonal_of_square(const Tensor& square) {
  const int64_t side = square.size(-1);
  Layout layout = square.impl()->layout();
  layout.sizes.pop_back();
  layout.strides.pop_back();
  layout.strides.back() += square.stride(-1);
  const int last = trace::rank(layout.sizes) - 1;
  const Tensor flat = reshaped(square, trace::with_extent(layout.sizes, last, side * side), layout.strides);
  const Range range{.dim = last, .start = 0, .length = side, .step = side > 1 ? static_cast<int32_t>(side + 1) : 1};
  return TensorImpl::make_view(flat, {.primitive = Primitive::slice, .range = range}, std::move(layout));
}

// Makes `tensor`, under every handle, the view that `view_of` gives of it.
template <class ViewOf>
void become_view(const char* op, const Tensor& tensor, const ViewOf& view_of) {
  if (tensor.is_leaf() && tensor.requires_grad()) {
    WEFT_CHECK(!GradMode::is_enabled(), op,
               ": a leaf that requires grad can be changed in place only under NoGradGuard");
    tensor.set_data(view_of(tensor));
    return;
  }
  const AutoGradMode keep_history(true);
  const Tensor former(std::make_shared<TensorImpl>(*tensor.impl()));
  *tensor.impl() = *view_of(former).impl();
  if (former.retains_grad()) tensor.retain_grad();
}

}  // namespace

Tensor view_of_range(const Tensor& source, trace::Primitive primitive, const Range& range) {
  Layout layout = source.impl()->layout();
  layout.sizes[range.dim] = range.length;
  layout.offset += range.start * layout.strides[range.dim];
  layout.strides[range.dim] *= range.step;
  return TensorImpl::make_view(source, {.primitive = primitive, .range = range}, std::move(layout));
}

int64_t slice_position(int64_t index, int64_t extent) {
  return std::clamp<int64_t>(index < 0 ? index + extent : index, 0, extent);
}

Tensor without_dims(const Tensor& source, trace::DimSet dims) {
  return reshaped(source, trace::reduced_shape(source.sizes(), dims, false),
                  trace::reduced_shape(source.strides(), dims, false));
}

}  // namespace runtime

using runtime::existing_dim;
using runtime::Shape;
using runtime::wrap_dim;

Tensor Tensor::view(IntArrayRef shape) const {
  Shape sizes = runtime::infer_shape("view", shape, numel());
  std::optional<Shape> new_strides = runtime::view_strides(impl()->layout(), sizes);
  WEFT_CHECK(new_strides, "view: a tensor of shape ", this->sizes(), " and strides ", strides(),
             " has no view of shape ", shape, "; use reshape");
  return runtime::reshaped(*this, std::move(sizes), std::move(*new_strides));
}

Tensor Tensor::reshape(IntArrayRef shape) const {
  Shape sizes = runtime::infer_shape("reshape", shape, numel());
  std::optional<Shape> new_strides = runtime::view_strides(impl()->layout(), sizes);
  if (!new_strides) return runtime::wrap(autograd::reshape(runtime::read(*this), sizes));
  return runtime::reshaped(*this, std::move(sizes), std::move(*new_strides));
}

Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  const int first = wrap_dim("flatten", start_dim, dim());
  const int last = wrap_dim("flatten", end_dim, dim());
  WEFT_CHECK(first <= last, "flatten: start_dim ", start_dim, " comes after end_dim ", end_dim);
  if (dim() == 0) return reshape(1);
  if (first == last) return *this;
  Shape shape = trace::with_extent(sizes(), first, trace::numel(sizes().slice(first, last - first + 1)));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return reshape(shape);
}

Tensor Tensor::unflatten(int64_t dim, IntArrayRef sizes) const {
  const int at = existing_dim("unflatten", dim, *this);
  WEFT_CHECK(!sizes.empty(), "unflatten: the list of sizes is empty");
  const Shape parts = runtime::infer_shape("unflatten", sizes, size(at));
  Shape shape = trace::to_shape(this->sizes());
  shape.insert(shape.erase(shape.begin() + at), parts.begin(), parts.end());
  return view(shape);
}

Tensor Tensor::squeeze() const {
  Shape dims;
  for (int64_t at = 0; at < dim(); ++at) dims.push_back(at);
  return squeeze(dims);
}

Tensor Tensor::squeeze(IntArrayRef dims) const {
  trace::DimSet dropped = runtime::listed_dims("squeeze", dims, dim());
  for (int at = 0; at < dim(); ++at) {
    if (size(at) != 1) dropped &= ~trace::only_dim(at);
  }
  return runtime::without_dims(*this, dropped);
}

Tensor Tensor::unsqueeze(int64_t dim) const {
  const int at = wrap_dim("unsqueeze", dim, this->dim() + 1);
  runtime::Layout layout = impl()->layout();
  layout.strides.insert(layout.strides.begin() + at, at == this->dim() ? 1 : size(at) * stride(at));
  layout.sizes.insert(layout.sizes.begin() + at, 1);
  trace::check_shape("unsqueeze", layout.sizes);
  return runtime::reshaped(*this, std::move(layout.sizes), std::move(layout.strides));
}

Tensor Tensor::permute(IntArrayRef dims) const {
  WEFT_CHECK(std::ssize(dims) == dim(), "permute: the order ", dims, " does not fit shape ", sizes());
  runtime::listed_dims("permute", dims, dim());
  Shape order;
  for (const int64_t each : dims) order.push_back(wrap_dim("permute", each, dim()));
  return runtime::permuted(*this, order);
}

Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  const int first = wrap_dim("transpose", dim0, dim());
  const int second = wrap_dim("transpose", dim1, dim());
  return runtime::permuted(*this, dim() == 0 ? Shape() : trace::order_swapping(trace::rank(sizes()), first, second));
}

Tensor Tensor::t() const {
  WEFT_CHECK(dim() <= 2, "t: the tensor must have at most 2 dims, but its shape is ", sizes());
  return transpose(0, -1);
}

Tensor Tensor::mT() const {
  WEFT_CHECK(dim() != 1, "mT: needs a matrix or a batch of them, but the shape is ", sizes());
  return dim() == 0 ? t() : transpose(-2, -1);
}

Tensor Tensor::movedim(int64_t source, int64_t destination) const {
  const int from = wrap_dim("movedim", source, dim());
  const int to = wrap_dim("movedim", destination, dim());
  return runtime::permuted(*this, dim() == 0 ? Shape() : runtime::order_moving(trace::rank(sizes()), from, to));
}

Tensor Tensor::diagonal(int64_t offset, int64_t dim1, int64_t dim2) const {
  const int rows = existing_dim("diagonal", dim1, *this);
  const int columns = existing_dim("diagonal", dim2, *this);
  WEFT_CHECK(rows != columns, "diagonal: dims ", dim1, " and ", dim2, " are the same");
  const int64_t top = -std::clamp<int64_t>(offset, -size(rows), 0);
  const int64_t left = std::clamp<int64_t>(offset, 0, size(columns));
  const int64_t side = std::min(size(rows) - top, size(columns) - left);
  const Tensor square = narrow(rows, top, side).narrow(columns, left, side);
  return runtime::diagonal_of_square(square.movedim(std::max(rows, columns), -1).movedim(std::min(rows, columns), -2));
}

Tensor Tensor::expand(IntArrayRef shape) const {
  const int64_t lead = std::ssize(shape) - dim();
  WEFT_CHECK(lead >= 0, "expand: shape ", sizes(), " cannot be expanded to ", shape);
  runtime::Layout layout{
      .sizes = trace::to_shape(shape), .strides = Shape(shape.size(), 0), .offset = impl()->layout().offset};
  for (int64_t own = 0; own < dim(); ++own) {
    int64_t& extent = layout.sizes[lead + own];
    if (extent == -1) extent = size(own);
    WEFT_CHECK(extent == size(own) || size(own) == 1, "expand: shape ", sizes(), " cannot be expanded to ", shape);
    if (extent == size(own)) layout.strides[lead + own] = stride(own);
  }
  trace::check_shape("expand", layout.sizes);
  runtime::ViewStep step{.primitive = trace::Primitive::expand, .dims = layout.sizes};
  return runtime::TensorImpl::make_view(*this, std::move(step), std::move(layout));
}

Tensor Tensor::narrow(int64_t dim, int64_t start, int64_t length) const {
  const int at = existing_dim("narrow", dim, *this);
  const int64_t first = start < 0 ? start + size(at) : start;
  WEFT_CHECK(first >= 0 && length >= 0 && first <= size(at) - length, "narrow: start ", start, " and length ", length,
             " do not fit dim ", dim, " of shape ", sizes());
  return runtime::view_of_range(*this, trace::Primitive::slice, {.dim = at, .start = first, .length = length});
}

Tensor Tensor::slice(int64_t dim, optional<int64_t> start, optional<int64_t> end, int64_t step) const {
  const int at = existing_dim("slice", dim, *this);
  WEFT_CHECK(step > 0, "slice: the step must be positive, but it is ", step);
  const int64_t first = runtime::slice_position(start.value_or(0), size(at));
  const int64_t span = runtime::slice_position(end.value_or(INT64_MAX), size(at)) - first;
  const int64_t length = span > 0 ? ((span - 1) / step) + 1 : 0;
  WEFT_CHECK(length <= 1 || step <= INT32_MAX, "slice: the step ", step, " is over the limit of ", INT32_MAX);
  const auto used_step = static_cast<int32_t>(length > 1 ? step : 1);
  return runtime::view_of_range(*this, trace::Primitive::slice,
                                {.dim = at, .start = first, .length = length, .step = used_step});
}

Tensor Tensor::select(int64_t dim, int64_t index) const {
  const int at = existing_dim("select", dim, *this);
  WEFT_CHECK(index >= -size(at) && index < size(at), "select: index ", index, " is out of range for dim ", dim,
             " of shape ", sizes());
  return runtime::without_dims(narrow(at, index, 1), trace::only_dim(at));
}

const Tensor& Tensor::squeeze_() const {
  runtime::become_view("squeeze_", *this, [](const Tensor& tensor) { return tensor.squeeze(); });
  return *this;
}

const Tensor& Tensor::squeeze_(IntArrayRef dims) const {
  runtime::become_view("squeeze_", *this, [&](const Tensor& tensor) { return tensor.squeeze(dims); });
  return *this;
}

const Tensor& Tensor::unsqueeze_(int64_t dim) const {
  runtime::become_view("unsqueeze_", *this, [&](const Tensor& tensor) { return tensor.unsqueeze(dim); });
  return *this;
}

const Tensor& Tensor::transpose_(int64_t dim0, int64_t dim1) const {
  runtime::become_view("transpose_", *this, [&](const Tensor& tensor) { return tensor.transpose(dim0, dim1); });
  return *this;
}

const Tensor& Tensor::t_() const {
  runtime::become_view("t_", *this, [](const Tensor& tensor) { return tensor.t(); });
  return *this;
}

}  // namespace weft
