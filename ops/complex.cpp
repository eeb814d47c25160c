// Conversions between complex tensors and their real and imaginary parts.
#include <array>

#include "ops/native.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {

Tensor native::complex(const Tensor& real, const Tensor& imag) {
  const ScalarType dtype = real.dtype();
  WEFT_CHECK((dtype == kFloat32 || dtype == kFloat64) && imag.dtype() == dtype,
             "complex: needs two float32 or two float64 tensors, but got ", dtype_name(dtype), " and ",
             dtype_name(imag.dtype()));
  const Shape shape = runtime::joint_shape("complex", shape_of(real), shape_of(imag));
  Shape column = shape;
  column.push_back(1);
  trace::check_shape("complex", column);

  const std::array parts{reshape(runtime::broadcast_lazily("complex", read(real), shape), column),
                         reshape(runtime::broadcast_lazily("complex", read(imag), shape), column)};
  return runtime::TensorImpl::make(as_complex(ad::cat(parts, trace::rank(shape))),
                                   runtime::memory_order(shape, {&real.impl()->layout(), &imag.impl()->layout()}));
}

Tensor native::real(const Tensor& input) {
  return input.is_complex() ? weft::view_as_real(input).select(-1, 0) : input;
}

Tensor native::imag(const Tensor& input) {
  WEFT_CHECK(input.is_complex(), "imag: the tensor must be complex, but it is ", dtype_name(input.dtype()));
  return weft::view_as_real(input).select(-1, 1);
}

Tensor native::view_as_real(const Tensor& input) {
  WEFT_CHECK(input.is_complex(), "view_as_real: the tensor must be complex, but it is ", dtype_name(input.dtype()));
  runtime::Layout layout = input.impl()->layout();
  for (trace::Size& stride : layout.strides) stride *= 2;
  layout.offset *= 2;
  layout.sizes.push_back(2);
  layout.strides.push_back(1);
  trace::check_shape("view_as_real", layout.sizes);
  return runtime::TensorImpl::make_view(input, {.opens_pairs = true}, std::move(layout));
}

}  // namespace weft
