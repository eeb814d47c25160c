// Products of tensors that come down to a matmul or to pointwise products.
#include "ops/composite.hpp"

namespace weft {
namespace {

using runtime::in_compute_dtype;

void check_same_dtype(const char* op, const Tensor& a, const Tensor& b) {
  WEFT_CHECK(a.dtype() == b.dtype(), op, ": the operands are ", dtype_name(a.dtype()), " and ", dtype_name(b.dtype()),
             ", but must have one dtype");
}

// As a matrix, with `contracted` as its rows or as its columns. The other dims' sizes are appended to `kept`.
Tensor as_matrix(const Tensor& operand, IntArrayRef contracted, bool are_rows, Ints& kept) {
  const DimSet set = runtime::listed_dims("tensordot", contracted, operand.dim());
  Ints order;
  int64_t others = 1;
  for (int dim = 0; dim < operand.dim(); ++dim) {
    if (trace::contains(set, dim)) continue;
    order.push_back(dim);
    kept.push_back(operand.size(dim));
    others *= operand.size(dim);
  }
  order.insert(are_rows ? order.begin() : order.end(), contracted.begin(), contracted.end());
  int64_t depth = 1;
  for (const int64_t dim : contracted) depth *= operand.size(dim);
  return operand.permute(order).reshape(are_rows ? Ints{depth, others} : Ints{others, depth});
}

Tensor cross_along(const char* op, const Tensor& input, const Tensor& other, int64_t dim) {
  check_same_dtype(op, input, other);
  const int at = runtime::existing_dim(op, dim, input);
  WEFT_CHECK(input.dim() == other.dim() && input.size(at) == 3 && other.size(at) == 3, op, ": dim ", dim,
             " must have size 3 in both, but the shapes are ", input.sizes(), " and ", other.sizes());
  runtime::joint_shape(op, shape_of(input), shape_of(other));
  const std::vector<Tensor> a = in_compute_dtype(input).split(1, at);
  const std::vector<Tensor> b = in_compute_dtype(other).split(1, at);
  const auto determinant = [&](size_t i, size_t j) { return (a[i] * b[j]) - (a[j] * b[i]); };
  return runtime::as_row_major(cat({determinant(1, 2), determinant(2, 0), determinant(0, 1)}, at).to(input.dtype()));
}

}  // namespace

Tensor native::addmv(const Tensor& input, const Tensor& matrix, const Tensor& vector, const Scalar& beta,
                     const Scalar& alpha) {
  WEFT_CHECK(matrix.dim() == 2 && vector.dim() == 1 && input.dim() <= 1 && matrix.size(1) == vector.size(0),
             "addmv: needs shapes [n], [n, m] and [m], but got ", input.sizes(), ", ", matrix.sizes(), " and ",
             vector.sizes());
  return input.reshape({-1, 1}).addmm(matrix, vector.unsqueeze(1), beta, alpha).squeeze(1);
}

Tensor native::addr(const Tensor& input, const Tensor& left, const Tensor& right, const Scalar& beta,
                    const Scalar& alpha) {
  WEFT_CHECK(left.dim() == 1 && right.dim() == 1, "addr: needs two vectors, but the shapes are ", left.sizes(), " and ",
             right.sizes());
  const ScalarType dtype = promoteTypes(input.dtype(), promoteTypes(left.dtype(), right.dtype()));
  const Tensor product = (in_compute_dtype(left.to(dtype)) * alpha).outer(in_compute_dtype(right.to(dtype)));
  WEFT_CHECK(runtime::may_broadcast_to(shape_of(input), shape_of(product)), "addr: shape ", input.sizes(),
             " does not broadcast to ", product.sizes());
  // With a beta of 0, not even a NaN of the input counts.
  const Tensor kept = beta.toDouble() == 0 ? weft::where(weft::zeros_like(input, kBool), input, 0) : input;
  return ((in_compute_dtype(kept) * beta) + product).to(dtype);
}

// The sum over the batch joins the sum inside the matmul.
Tensor native::addbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, const Scalar& beta,
                      const Scalar& alpha) {
  WEFT_CHECK(
      batch1.dim() == 3 && batch2.dim() == 3 && batch1.size(0) == batch2.size(0) && batch1.size(2) == batch2.size(1),
      "addbmm: needs shapes [b, n, m] and [b, m, p], but got ", batch1.sizes(), " and ", batch2.sizes());
  return input.addmm(batch1.transpose(0, 1).flatten(1), batch2.flatten(0, 1), beta, alpha);
}

Tensor native::tensordot(const Tensor& input, const Tensor& other, IntArrayRef input_dims, IntArrayRef other_dims) {
  check_same_dtype("tensordot", input, other);
  WEFT_CHECK(input_dims.size() == other_dims.size(), "tensordot: the dims ", input_dims, " and ", other_dims,
             " are not pairs");
  Tensor left = input;
  Tensor right = other;
  for (size_t i = 0; i < input_dims.size(); ++i) {
    const int own = runtime::existing_dim("tensordot", input_dims[i], input);
    const int theirs = runtime::existing_dim("tensordot", other_dims[i], other);
    if (input.size(own) == other.size(theirs)) continue;
    WEFT_CHECK(input.size(own) == 1 || other.size(theirs) == 1, "tensordot: dim ", own, " of shape ", input.sizes(),
               " does not match dim ", theirs, " of ", other.sizes());
    left = left.sum(own, /*keepdim=*/true, input.scalar_type());
    right = right.sum(theirs, /*keepdim=*/true, input.scalar_type());
  }
  Ints shape;
  const Tensor rows = as_matrix(left, input_dims, /*are_rows=*/false, shape);
  const Tensor columns = as_matrix(right, other_dims, /*are_rows=*/true, shape);
  return rows.mm(columns).reshape(shape);
}

Tensor native::inner(const Tensor& input, const Tensor& other) {
  if (input.dim() == 0 || other.dim() == 0) return input * other;
  WEFT_CHECK(input.size(-1) == other.size(-1), "inner: the last dims of shapes ", input.sizes(), " and ", other.sizes(),
             " differ");
  return weft::tensordot(input, other, -1, -1);
}

Tensor native::kron(const Tensor& input, const Tensor& other) {
  Ints outer;
  Ints inner;
  Ints shape;
  for (int64_t dim = -std::max(input.dim(), other.dim()); dim < 0; ++dim) {
    const int64_t blocks = dim < -input.dim() ? 1 : input.size(dim);
    const int64_t side = dim < -other.dim() ? 1 : other.size(dim);
    for (const int64_t size : {blocks, int64_t{1}}) outer.push_back(size);
    for (const int64_t size : {int64_t{1}, side}) inner.push_back(size);
    shape.push_back(blocks * side);
  }
  return runtime::as_row_major((input.reshape(outer) * other.reshape(inner)).reshape(shape));
}

Tensor native::bilinear(const Tensor& input1, const Tensor& input2, const Tensor& weight,
                        const optional<Tensor>& bias) {
  const int64_t lead = input1.dim() - 1;
  WEFT_CHECK(lead >= 0 && input2.dim() == input1.dim() && weight.dim() == 3 &&
                 input1.sizes().slice(0, lead) == input2.sizes().slice(0, lead) && weight.size(1) == input1.size(-1) &&
                 weight.size(2) == input2.size(-1),
             "bilinear: needs shapes [..., m], [..., n] and [k, m, n], but got ", input1.sizes(), ", ", input2.sizes(),
             " and ", weight.sizes());
  check_same_dtype("bilinear", input1, input2);
  check_same_dtype("bilinear", input1, weight);
  const Tensor halfway = weft::linear(in_compute_dtype(input1), in_compute_dtype(weight).mT().flatten(0, 1))
                             .unflatten(-1, {weight.size(0), weight.size(2)});
  Tensor result = (halfway * in_compute_dtype(input2).unsqueeze(-2)).sum(-1);
  if (runtime::is_given(bias)) {
    WEFT_CHECK(bias->sizes() == weight.sizes().slice(0, 1), "bilinear: there are ", weight.size(0),
               " outputs, but the bias has shape ", bias->sizes());
    result = result + *bias;
  }
  return result.to(input1.dtype());
}

Tensor native::cross(const Tensor& input, const Tensor& other, optional<int64_t> dim) {
  if (dim) return cross_along("cross", input, other, *dim);
  const IntArrayRef sizes = input.sizes();
  const auto* const first = std::ranges::find(sizes, 3);
  WEFT_CHECK(first != sizes.end(), "cross: shape ", input.sizes(), " has no dim of size 3");
  return cross_along("cross", input, other, first - sizes.begin());
}

Tensor native::linalg_cross(const Tensor& input, const Tensor& other, int64_t dim) {
  return cross_along("linalg_cross", input, other, dim);
}

}  // namespace weft
