// libtorch's other signatures of ops, each in terms of the op's main one.
#include "ops/native.hpp"

namespace weft {
namespace {

// A matmul reads a large operand in place through this cast.
Tensor widened_operand(const char* op, const Tensor& operand, ScalarType dtype) {
  WEFT_CHECK(
      dtype == operand.dtype() || (operand.is_floating_point() && dtype == runtime::compute_dtype(operand.dtype())), op,
      ": a ", dtype_name(operand.dtype()), " operand cannot give a ", dtype_name(dtype), " result");
  return operand.to(dtype);
}

}  // namespace

Tensor native::mm(const Tensor& input, const Tensor& other, ScalarType out_dtype) {
  return native::mm(widened_operand("mm", input, out_dtype), widened_operand("mm", other, out_dtype));
}

Tensor native::bmm(const Tensor& input, const Tensor& other, ScalarType out_dtype) {
  return native::bmm(widened_operand("bmm", input, out_dtype), widened_operand("bmm", other, out_dtype));
}

Tensor native::addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, ScalarType out_dtype,
                     const Scalar& beta, const Scalar& alpha) {
  const auto wide = [&](const Tensor& operand) { return widened_operand("addmm", operand, out_dtype); };
  return native::addmm(wide(input), wide(mat1), wide(mat2), beta, alpha);
}

Tensor native::baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, ScalarType out_dtype,
                       const Scalar& beta, const Scalar& alpha) {
  const auto wide = [&](const Tensor& operand) { return widened_operand("baddbmm", operand, out_dtype); };
  return native::baddbmm(wide(input), wide(batch1), wide(batch2), beta, alpha);
}

Tensor native::bernoulli(const Tensor& input, const Tensor& p, const optional<Generator>& generator) {
  return input.detach().clone().bernoulli_(p.detach(), generator);
}

Tensor native::clip(const Tensor& input, const optional<Tensor>& min, const optional<Tensor>& max) {
  return input.clamp(min, max);
}

Tensor native::float_power(const Scalar& base, const Tensor& exponent) {
  return weft::pow(base, exponent.to(kFloat64));
}

Tensor native::isin(const Scalar& element, const Tensor& candidates, bool /*assume_unique*/, bool invert) {
  const Tensor is_found = candidates.eq(element).any();
  return invert ? is_found.logical_not() : is_found;
}

Tensor native::norm(const Tensor& input, const optional<Scalar>& p, detail::NamedDtype named) {
  return input.norm(p, IntArrayRef(), /*keepdim=*/false, named.dtype);
}

Tensor native::scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& source,
                       std::string_view reduce) {
  WEFT_CHECK(reduce == "add" || reduce == "multiply", "scatter: the reduction must be add or multiply, but it is ",
             reduce);
  const Tensor values =
      source.tensor() != nullptr ? *source.tensor() : input.new_full_symint(index.sym_sizes(), source.scalar());
  return input.scatter_reduce(dim, index, values, reduce == "add" ? "sum" : "prod");
}

}  // namespace weft
