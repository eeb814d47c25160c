// Conversions between complex tensors and their real and imaginary parts, and conjugates.
#include <array>

#include "ops/complex_arithmetic.hpp"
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
  runtime::ViewStep step{.dtype = toRealValueType(input.dtype()), .shape = layout.sizes};
  return runtime::TensorImpl::make_view(input, std::move(step), std::move(layout));
}

Tensor native::view_as_complex(const Tensor& input) {
  WEFT_CHECK((input.dtype() == kFloat32 || input.dtype() == kFloat64) && input.dim() > 0 && shape_of(input).back() == 2,
             "view_as_complex: needs float32 or float64 with a last dim of 2, but got ", dtype_name(input.dtype()),
             input.sizes());
  const runtime::KnownLayout known = input.impl()->known_layout();
  runtime::Layout layout{
      .sizes = trace::to_shape(shape_of(input).slice(0, input.dim() - 1)), .strides = {}, .offset = known.offset / 2};
  bool is_paired = known.strides.back() == 1 && known.offset % 2 == 0;
  for (int64_t dim = 0; dim + 1 < input.dim(); ++dim) {
    is_paired = is_paired && (known.strides[dim] % 2 == 0 || known.sizes[dim] == 1);
    layout.strides.push_back(known.strides[dim] / 2);
  }
  WEFT_CHECK(is_paired,
             "view_as_complex: the last stride must be 1, and the others and the offset even, but the strides are ",
             input.strides(), "; call contiguous() first");
  runtime::ViewStep step{.dtype = toComplexType(input.dtype()), .shape = layout.sizes};
  return runtime::TensorImpl::make_view(input, std::move(step), std::move(layout));
}

Tensor native::conj(const Tensor& input) { return input.is_complex() ? input.conj_physical() : input; }

Tensor native::conj_physical(const Tensor& input) {
  if (!input.is_complex()) return input;
  return runtime::TensorImpl::make(runtime::conjugate(read(input)), runtime::memory_order(input));
}

Tensor native::resolve_conj(const Tensor& input) { return input; }
Tensor native::resolve_neg(const Tensor& input) { return input; }
Tensor native::adjoint(const Tensor& input) { return input.mT().conj(); }
Tensor native::mH(const Tensor& input) { return input.adjoint(); }

Tensor native::matrix_H(const Tensor& input) {
  WEFT_CHECK(input.dim() == 2, "matrix_H: needs a matrix, but the shape is ", input.sizes());
  return input.adjoint();
}

Tensor native::isreal(const Tensor& input) {
  return input.is_complex() ? weft::imag(input).eq(0) : weft::full_like(input, true, kBool);
}

}  // namespace weft
