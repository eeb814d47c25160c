// NumPy's names for other ops.
#include "ops/native.hpp"

namespace weft {

Tensor native::absolute(const Tensor& input) { return input.abs(); }
Tensor native::negative(const Tensor& input) { return input.neg(); }
Tensor native::fix(const Tensor& input) { return input.trunc(); }
Tensor native::arcsin(const Tensor& input) { return input.asin(); }
Tensor native::arccos(const Tensor& input) { return input.acos(); }
Tensor native::arctan(const Tensor& input) { return input.atan(); }
Tensor native::arcsinh(const Tensor& input) { return input.asinh(); }
Tensor native::arccosh(const Tensor& input) { return input.acosh(); }
Tensor native::arctanh(const Tensor& input) { return input.atanh(); }

Tensor native::multiply(const Tensor& input, const Operand& other) { return input.mul(other); }
Tensor native::divide(const Tensor& input, const Operand& other) { return input.div(other); }
Tensor native::divide(const Tensor& input, const Operand& other, optional<std::string_view> rounding_mode) {
  return input.div(other, rounding_mode);
}
Tensor native::true_divide(const Tensor& input, const Operand& other) { return input.div(other); }
Tensor native::greater(const Tensor& input, const Operand& other) { return input.gt(other); }
Tensor native::greater_equal(const Tensor& input, const Operand& other) { return input.ge(other); }
Tensor native::less(const Tensor& input, const Operand& other) { return input.lt(other); }
Tensor native::less_equal(const Tensor& input, const Operand& other) { return input.le(other); }
Tensor native::not_equal(const Tensor& input, const Operand& other) { return input.ne(other); }
Tensor native::subtract(const Tensor& input, const Operand& other, const Scalar& alpha) {
  return input.sub(other, alpha);
}
Tensor native::arctan2(const Tensor& input, const Tensor& other) { return input.atan2(other); }

Tensor native::swapaxes(const Tensor& input, int64_t dim0, int64_t dim1) { return input.transpose(dim0, dim1); }
Tensor native::swapdims(const Tensor& input, int64_t dim0, int64_t dim1) { return input.transpose(dim0, dim1); }
Tensor native::moveaxis(const Tensor& input, int64_t source, int64_t destination) {
  return input.movedim(source, destination);
}
Tensor native::moveaxis(const Tensor& input, IntArrayRef sources, IntArrayRef destinations) {
  return input.movedim(sources, destinations);
}
Tensor native::broadcast_to(const Tensor& input, IntArrayRef shape) { return input.expand(shape); }
Tensor native::concatenate(TensorList tensors, int64_t dim) { return weft::cat(tensors, dim); }
Tensor native::row_stack(TensorList tensors) { return weft::vstack(tensors); }
Tensor native::ger(const Tensor& input, const Tensor& other) { return input.outer(other); }

Tensor native::alias(const Tensor& input) { return input.view_as(input); }

Tensor native::positive(const Tensor& input) {
  WEFT_CHECK(input.dtype() != kBool, "positive: bool tensors are not supported");
  return input;
}

}  // namespace weft
