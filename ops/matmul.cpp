// matmul and its variants: mm, bmm, mv, dot, addmm and linear.
#include "autograd/vjp.hpp"
#include "ops/complex_arithmetic.hpp"
#include "ops/native.hpp"
#include "ops/views.hpp"
#include "runtime/tensor/arguments.hpp"

namespace weft {
namespace {

using runtime::fitted_to_broadcast;
using runtime::may_broadcast_to;
using runtime::may_equal;

Variable read_operand(const char* op, const Tensor& operand, const Tensor& first) {
  WEFT_CHECK(operand.dtype() == first.dtype(), op, ": the dtypes ", dtype_name(first.dtype()), " and ",
             dtype_name(operand.dtype()), " differ");
  WEFT_CHECK(operand.dtype() != kBool, op, ": bool tensors are not supported");
  return cast(runtime::as_operand(op, runtime::device_of(first), read(operand)),
              runtime::compute_dtype(operand.dtype()));
}

ShapeRef all_but_last(ShapeRef shape, size_t dropped) {
  return shape.slice(0, shape.size() - std::min(dropped, shape.size()));
}

Variable with_rank(const Variable& source, int rank) {
  Shape shape = source.shape();
  shape.insert(shape.begin(), rank - source.rank(), 1);
  return reshape(source, shape);
}

// `operand`, with leading dims that are sure to broadcast to `batch`.
Variable fitted_to_batch(const char* op, const Variable& operand, Shape batch) {
  if (operand.rank() <= 2) return operand;
  batch.insert(batch.end(), operand.shape().end() - 2, operand.shape().end());
  return fitted_to_broadcast(op, operand, batch);
}

// PyTorch's matmul, or nothing if the shapes cannot fit.
Variable checked_matmul(const char* op, Variable a, Variable b) {
  if (a.rank() == 0 || b.rank() == 0) return {};
  const int inner = std::max(b.rank() - 2, 0);
  std::optional<Shape> batch = runtime::possible_joint_shape(all_but_last(a.shape(), 2), all_but_last(b.shape(), 2));
  if (!batch || !may_equal(a.shape().back(), b.shape()[inner])) return {};
  const Size k = b.shape()[inner].is_constant() ? b.shape()[inner] : a.shape().back();
  if (a.shape().back() != b.shape()[inner]) {
    const Variable check = runtime::check_equal(op, "the inner dims have sizes {1} and {2}, which differ",
                                                a.shape().back(), b.shape()[inner]);
    a = runtime::under(check, runtime::resized(a, a.rank() - 1, k));
    b = runtime::under(check, runtime::resized(b, inner, k));
  }
  if (!batch->empty()) {
    a = fitted_to_batch(op, a, *batch);
    b = fitted_to_batch(op, b, *batch);
  }
  Shape shape = std::move(*batch);
  if (a.rank() >= 2) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() >= 2) shape.push_back(b.shape().back());
  trace::check_shape(op, shape);

  if (b.rank() <= 2) {
    // The whole batch shares b, so the batch dims of a fold into the rows of one matmul.
    const Variable rows = reshape(a, {trace::numel(all_but_last(a.shape(), 1)), k});
    return reshape(runtime::matrix_product(rows, reshape(b, {k, b.rank() == 2 ? b.shape().back() : 1})), shape);
  }
  const int rank = std::max(a.rank(), b.rank());
  return reshape(runtime::matrix_product(with_rank(a, rank), with_rank(b, rank)), shape);
}

// In the compute dtype.
Variable checked_matmul(const char* op, const Tensor& input, const Tensor& other) {
  Variable result = checked_matmul(op, read_operand(op, input, input), read_operand(op, other, input));
  WEFT_CHECK(result, op, ": shapes ", input.sizes(), " and ", other.sizes(), " cannot be multiplied");
  return result;
}

// For mm and bmm: both operands must have this rank, and the batch size does not broadcast.
Variable matmul_of_rank(const char* op, int64_t rank, const Tensor& input, const Tensor& other) {
  WEFT_CHECK(
      input.dim() == rank && other.dim() == rank && (rank == 2 || may_equal(shape_of(input)[0], shape_of(other)[0])),
      op, ": needs two ", rank == 2 ? "matrices" : "equal batches of matrices", ", but got shapes ", input.sizes(),
      " and ", other.sizes());
  if (rank == 2) return checked_matmul(op, input, other);
  const Variable check = runtime::check_equal(op, "the batches have sizes {1} and {2}, which differ",
                                              shape_of(input)[0], shape_of(other)[0]);
  return checked_matmul(op, input, runtime::relabelled(other, 0, shape_of(input)[0], check));
}

Tensor wrap_as(const Variable& result, const Tensor& operand) { return wrap(cast(result, operand.dtype())); }

Variable scaled(const Variable& value, const Scalar& factor) {
  return factor.toDouble() == 1 ? value : runtime::product(value, argument(factor, value.dtype()));
}

// With a `beta` of 0, not even a NaN in `input` reaches the result.
Tensor add_matmul(const char* op, int64_t rank, const Tensor& input, const Tensor& first, const Tensor& second,
                  const Scalar& beta, const Scalar& alpha) {
  const Variable term = scaled(matmul_of_rank(op, rank, first, second), alpha);
  WEFT_CHECK(may_broadcast_to(shape_of(input), term.shape()), op, ": shape ", input.sizes(),
             " does not broadcast to the product's, ", IntArrayRef(runtime::resolve(term.shape())));
  const Variable addend = fitted_to_broadcast(op, read_operand(op, input, first), term.shape());
  return wrap_as(beta.toDouble() == 0 ? ad::with_zero_gradient(term, addend) : term + scaled(addend, beta), first);
}

}  // namespace

Tensor native::matmul(const Tensor& input, const Tensor& other) {
  // libtorch may save a copy of a batch, which is allowed.
  if (input.dim() <= 2 && other.dim() <= 2) runtime::check_can_save("matmul", &input, &other);
  return wrap_as(checked_matmul("matmul", input, other), input);
}
Tensor native::mm(const Tensor& input, const Tensor& other) {
  runtime::check_can_save("mm", &input, &other);
  return wrap_as(matmul_of_rank("mm", 2, input, other), input);
}
Tensor native::bmm(const Tensor& input, const Tensor& other) {
  runtime::check_can_save("bmm", &input, &other);
  return wrap_as(matmul_of_rank("bmm", 3, input, other), input);
}

Tensor native::mv(const Tensor& input, const Tensor& vector) {
  WEFT_CHECK(input.dim() == 2 && vector.dim() == 1, "mv: needs a matrix and a vector, but got shapes ", input.sizes(),
             " and ", vector.sizes());
  return wrap_as(checked_matmul("mv", input, vector), input);
}

// A multiply and a sum rather than a matmul, so that it fuses with the ops that produce its operands.
Tensor native::dot(const Tensor& input, const Tensor& other) {
  WEFT_CHECK(input.dim() == 1 && may_equal(shape_of(input), shape_of(other)),
             "dot: needs two vectors of one size, but got shapes ", input.sizes(), " and ", other.sizes());
  const Variable terms =
      runtime::product(read_operand("dot", input, input),
                       runtime::with_shape("dot", read_operand("dot", other, input), shape_of(input)));
  return wrap_as(reduce(ScalarOp::add, terms, trace::only_dim(0), false), input);
}

Tensor native::outer(const Tensor& input, const Tensor& other) {
  WEFT_CHECK(input.dim() == 1 && other.dim() == 1, "outer: needs two vectors, but got shapes ", input.sizes(), " and ",
             other.sizes());
  return input.unsqueeze(1).mul(other);
}

Tensor native::addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const Scalar& beta,
                     const Scalar& alpha) {
  return add_matmul("addmm", 2, input, mat1, mat2, beta, alpha);
}

Tensor native::baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, const Scalar& beta,
                       const Scalar& alpha) {
  return add_matmul("baddbmm", 3, input, batch1, batch2, beta, alpha);
}

Tensor native::linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias) {
  if (input.dim() <= 2) runtime::check_can_save("linear", &input, &weight);
  WEFT_CHECK(weight.dim() == 1 || weight.dim() == 2, "linear: the weight must have 1 or 2 dims, but its shape is ",
             weight.sizes());
  const Variable weights = read_operand("linear", weight, input);
  Variable result = checked_matmul("linear", read_operand("linear", input, input),
                                   weight.dim() == 2 ? transpose_matrices(weights) : weights);
  WEFT_CHECK(result, "linear: an input of shape ", input.sizes(), " does not fit a weight of shape ", weight.sizes());
  if (bias && bias->defined()) {
    WEFT_CHECK(may_broadcast_to(shape_of(*bias), result.shape()), "linear: a bias of shape ", bias->sizes(),
               " does not fit a result of shape ", IntArrayRef(runtime::resolve(result.shape())));
    result = result + fitted_to_broadcast("linear", read_operand("linear", *bias, input), result.shape());
  }
  return wrap_as(result, input);
}

}  // namespace weft
