// The views that no slice or permutation gives. Each reads its source by a gather.
#include "ops/composite.hpp"
#include "runtime/tensor/memory_access.hpp"

namespace weft {
namespace {

using runtime::KnownLayout;
using runtime::TensorImpl;

// Replaces `dim` by the dims of `within`, whose strides and offset count its indices.
Tensor gathered_view(const Tensor& source, int dim, KnownLayout within) {
  runtime::Layout layout = source.impl()->layout();
  const Size unit = layout.strides[dim];
  Shape strides;
  for (const int64_t stride : within.strides) strides.push_back(unit * stride);
  const Shape sizes = trace::to_shape(within.sizes);
  layout.sizes.insert(layout.sizes.erase(layout.sizes.begin() + dim), sizes.begin(), sizes.end());
  layout.strides.insert(layout.strides.erase(layout.strides.begin() + dim), strides.begin(), strides.end());
  layout.offset += unit * within.offset;
  return TensorImpl::make_view(source,
                               {.primitive = trace::Primitive::gather,
                                .range = {.dim = dim},
                                .gathered = std::make_shared<const KnownLayout>(std::move(within))},
                               std::move(layout));
}

// The elements as a vector, in the order of their addresses. It is undefined if they have gaps or overlap.
Tensor in_memory_order(const Tensor& tensor) {
  const Ints order = runtime::memory_order(tensor);
  const Tensor dense = order.empty() ? tensor : tensor.permute(order);
  return dense.is_contiguous() ? dense.view(-1) : Tensor();
}

// Undefined unless `wanted`, whose offset is in the storage, lies within the elements of `source`.
Tensor strided_within(const Tensor& source, KnownLayout wanted) {
  const Tensor flat = in_memory_order(source);
  if (!flat.defined()) return {};
  wanted.offset -= flat.storage_offset();
  long double last = wanted.offset;  // It cannot overflow.
  for (size_t dim = 0; dim < wanted.sizes.size(); ++dim)
    last += static_cast<long double>(wanted.sizes[dim] - 1) * wanted.strides[dim];
  const int64_t count = trace::numel(wanted.sizes);
  if (count > 0 && (wanted.offset < 0 || last >= flat.numel())) return {};
  if (count > 0 && wanted.strides == runtime::row_major_strides(wanted.sizes))
    return flat.narrow(0, wanted.offset, count).view(wanted.sizes);
  return gathered_view(flat, 0, std::move(wanted));
}

Tensor strided_within_storage(const Tensor& input, const KnownLayout& wanted) {
  Tensor view = strided_within(input, wanted);
  return view.defined() || !input.impl()->base() ? view : strided_within(Tensor(input.impl()->base()), wanted);
}

void check_may_be_set(const Tensor& tensor) {
  WEFT_CHECK(!tensor.requires_grad() || !GradMode::is_enabled(),
             "set_: the tensor requires grad; call it under NoGradGuard");
}

}  // namespace

Tensor native::unfold(const Tensor& input, int64_t dim, int64_t size, int64_t step) {
  const int at = runtime::wrap_dim("unfold", dim, input.dim());
  const int64_t extent = input.dim() == 0 ? 1 : input.size(at);
  WEFT_CHECK(size >= 0 && size <= extent && step > 0, "unfold: a dim of size ", extent, " has no windows of ", size,
             " that are ", step, " apart");
  if (input.dim() == 0) return input.view(1).narrow(0, 0, size);
  const int64_t count = ((extent - size) / step) + 1;
  Shape shape = trace::with_extent(shape_of(input), at, count);
  shape.push_back(size);
  trace::check_shape("unfold", shape);
  const Tensor windows =
      step == size ? input.narrow(at, 0, count * size).unflatten(at, {count, size})
                   : gathered_view(input, at, {.sizes = {count, size}, .strides = {std::min(step, extent + 1), 1}});
  return windows.movedim(at + 1, -1);
}

Tensor native::as_strided(const Tensor& input, IntArrayRef shape, IntArrayRef strides,
                          optional<int64_t> storage_offset) {
  trace::check_shape("as_strided", shape);
  const int64_t offset = storage_offset.value_or(input.storage_offset());
  WEFT_CHECK(strides.size() == shape.size() && offset >= 0 &&
                 std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }),
             "as_strided: shape ", shape, " needs as many strides, and an offset, none negative, but got ", strides,
             " and ", offset);
  Tensor view = strided_within_storage(
      input, {.sizes = trace::to_ints(shape), .strides = trace::to_ints(strides), .offset = offset});
  WEFT_CHECK(view.defined(), "as_strided: shape ", shape, " with strides ", strides, " and offset ", offset,
             " does not lie within the tensor, or within one with no gaps that it is a view of");
  return view;
}

Tensor native::view(const Tensor& input, detail::NamedDtype named) {
  const ScalarType dtype = named.dtype;
  if (dtype == input.dtype()) return input.detach();
  WEFT_CHECK(dtype != kBool && input.dtype() != kBool, "view: bools cannot share bytes with another dtype; use to()");
  const int64_t from = input.element_size();
  const int64_t to = elementSize(dtype);
  runtime::Layout layout = input.impl()->layout();
  if (from != to) {
    WEFT_CHECK(input.dim() > 0 && input.stride(-1) == 1, "view: to become ", dtype_name(dtype),
               ", the tensor needs a last dim of stride 1, but its strides are ", input.strides());
    const auto rescaled = [&](int64_t count) {
      WEFT_CHECK(count * from % to == 0, "view: to become ", dtype_name(dtype),
                 ", the last size, the other strides and the offset must be multiples of ", to / from,
                 ", but the shape is ", input.sizes(), ", the strides ", input.strides(), " and the offset ",
                 input.storage_offset());
      return count * from / to;
    };
    layout.sizes.back() = rescaled(input.size(-1));
    for (int64_t dim = 0; dim + 1 < input.dim(); ++dim) layout.strides[dim] = rescaled(input.stride(dim));
    layout.offset = rescaled(input.storage_offset());
  }
  runtime::ViewStep step{.dtype = dtype, .shape = layout.sizes};
  return TensorImpl::make_view(input.detach(), std::move(step), std::move(layout)).detach();
}

const Tensor& Tensor::set_(const Storage& source) const {
  const Tensor elements = in_memory_order(runtime::whole_storage(*source.tensor_.impl()));
  WEFT_CHECK(elements.defined(), "set_: the storage is borrowed memory with gaps");
  check_may_be_set(*this);
  if (elements.scalar_type() == scalar_type()) return set_(elements);
  WEFT_CHECK(elements.scalar_type() != kBool && scalar_type() != kBool, "set_: a storage of ",
             dtype_name(elements.scalar_type()), " cannot hold ", dtype_name(scalar_type()));
  // Bytes at the end that make no whole element are out of reach.
  const int64_t per_element = std::max<int64_t>(1, element_size() / elements.element_size());
  return set_(elements.slice(0, 0, elements.numel() / per_element * per_element).view(scalar_type()));
}

const Tensor& Tensor::set_(const Storage& source, int64_t offset, IntArrayRef shape, IntArrayRef strides) const {
  trace::check_shape("set_", shape);
  const Ints steps = strides.empty() ? runtime::row_major_strides(shape) : trace::to_ints(strides);
  check_may_be_set(*this);
  return set_(new_empty({0}).set_(source).as_strided(shape, steps, offset));
}

const Tensor& Tensor::set_(const Tensor& source, int64_t offset, IntArrayRef shape, IntArrayRef strides) const {
  WEFT_CHECK(source.is_contiguous(), "set_: the source must be contiguous, but its strides are ", source.strides());
  return set_(source.storage(), source.storage_offset() + offset, shape, strides);
}

const Tensor& native::resize_(const Tensor& input, IntArrayRef shape, optional<MemoryFormat> format) {
  trace::check_shape("resize_", shape);
  if (format) {
    const Tensor model = weft::empty(shape, input.options(), format);
    return input.resize_(model.numel()).as_strided_(shape, model.strides());
  }
  if (input.sizes() == shape) return input;
  WEFT_CHECK(!input.requires_grad(), "resize_: the tensor requires grad");
  KnownLayout wanted = runtime::row_major_layout(shape);
  wanted.offset = input.storage_offset();
  Tensor resized = strided_within_storage(input, wanted);
  if (!resized.defined()) {
    const Tensor kept = in_memory_order(input);
    WEFT_CHECK(kept.defined(), "resize_: the tensor has gaps; clone() it first");
    resized = weft::constant_pad_nd(kept, {0, trace::numel(shape) - kept.numel()}).view(shape);
  }
  input.set_data(resized);
  return input;
}

Tensor native::as_strided_scatter(const Tensor& input, const Tensor& source, IntArrayRef shape, IntArrayRef strides,
                                  optional<int64_t> storage_offset) {
  WEFT_CHECK(source.sizes() == shape, "as_strided_scatter: the source must have shape ", shape, ", but it has ",
             source.sizes());
  WEFT_CHECK(in_memory_order(input).defined(), "as_strided_scatter: the tensor has gaps; clone() it first");
  Tensor result = input.clone();
  result.as_strided(shape, strides, storage_offset.value_or(input.storage_offset()) - input.storage_offset())
      .copy_(source);
  return result;
}

Tensor native::empty_strided(IntArrayRef shape, IntArrayRef strides, const TensorOptions& options) {
  trace::check_shape("empty_strided", shape);
  WEFT_CHECK(strides.size() == shape.size(), "empty_strided: shape ", shape, " does not suit strides ", strides);
  long double span = 1;  // It cannot overflow.
  for (size_t dim = 0; dim < shape.size(); ++dim) span += static_cast<long double>(shape[dim] - 1) * strides[dim];
  const Tensor memory =
      weft::empty({static_cast<int64_t>(std::clamp(span, 0.0L, 0x1p62L))}, options.requires_grad(false));
  return memory.as_strided(shape, strides).detach().requires_grad_(options.requires_grad());
}

Tensor native::new_empty_strided(const Tensor& input, IntArrayRef shape, IntArrayRef strides,
                                 const TensorOptions& options) {
  return weft::empty_strided(shape, strides,
                             input.new_empty({}, options).options().requires_grad(options.requires_grad()));
}

}  // namespace weft
