#include "ops/images.hpp"

#include "ops/rearrange.hpp"

namespace weft::runtime {

ImageOp::ImageOp(const char* op, int axes, const Tensor& input)
    : scope_(op),
      op_(op),
      axes_(axes),
      is_batched_(input.dim() == axes + 2),
      dtype_(input.dtype()),
      device_(device_of(input)) {
  WEFT_CHECK(is_batched_ || input.dim() == axes + 1, op, ": the input must have ", axes + 1, " dims, or ", axes + 2,
             " with a batch, but its shape is ", input.sizes());
  WEFT_CHECK(dtype_ != kBool && !isComplexType(dtype_) && !isBarebonesUnsignedType(dtype_), op, ": ",
             dtype_name(dtype_), " tensors are not supported");
  const Variable elements = with_computed_sizes(op, cast(read(input), compute_dtype(dtype_)), is_batched_ ? 1 : 0);
  Shape shape = elements.shape();
  if (!is_batched_) shape.insert(shape.begin(), 1);
  if (axes == 1) shape.insert(shape.begin() + 2, 1);
  images_ = reshape(elements, shape);
}

Ints ImageOp::settings(const char* setting_name, IntArrayRef list, int64_t least) const {
  WEFT_CHECK(list.size() == 1 || std::ssize(list) == axes_, op_, ": ", setting_name, " must be one number",
             std::array{"", " or two", " or three"}.at(axes_ - 1), ", but it is ", list);
  for (const int64_t number : list) {
    WEFT_CHECK(number >= least, op_, ": ", setting_name, " must be at least ", least, ", but it is ", list);
    WEFT_CHECK(number <= INT32_MAX, op_, ": ", setting_name, " of ", list, " is too large");
  }
  if (axes_ == 1) return {least, list.front()};
  return list.size() == 1 ? Ints(axes_, list.front()) : trace::to_ints(list);
}

bool ImageOp::has_channels_last(const Tensor& tensor) const {
  Layout layout = tensor.impl()->layout();
  if (tensor.dim() == axes_ + 1) layout = unsqueezed(std::move(layout), 0);
  if (axes_ == 1) layout = unsqueezed(std::move(layout), 2);
  return suggested_format(layout) != MemoryFormat::Contiguous;
}

Tensor ImageOp::finish(const Variable& result, bool channels_last, ScalarType dtype) const {
  const DimSet added = (is_batched_ ? 0 : trace::only_dim(0)) | (axes_ == 1 ? trace::only_dim(2) : 0);
  Variable shaped = cast(reshape(result, trace::reduced_shape(result.shape(), added, false)), dtype);
  shaped.value = trace::placed(std::move(shaped.value), device_);
  const Ints order = channels_last ? order_moving(shaped.rank(), is_batched_ ? 1 : 0, shaped.rank() - 1) : Ints();
  return TensorImpl::make(std::move(shaped), order);
}

Variable with_computed_sizes(const char* op, Variable value, int first_dim) {
  for (int dim = first_dim; dim < value.rank(); ++dim) {
    if (!value.shape()[dim].is_constant()) value = with_size(op, value, dim, resolve(value.shape()[dim]));
  }
  return value;
}

}  // namespace weft::runtime
