#include "weft/ops/matmul.hpp"

#include "runtime/ops/arguments.hpp"

namespace weft {
namespace {

using runtime::Shape;
using runtime::Variable;

Variable read_factor(const char* op, const Tensor& factor, const Tensor& first) {
  WEFT_CHECK(factor.dtype() == first.dtype(), op, ": the dtypes ", dtype_name(first.dtype()), " and ",
             dtype_name(factor.dtype()), " differ");
  WEFT_CHECK(factor.dtype() != kBool, op, ": bool tensors are not supported");
  return cast(runtime::read(factor), runtime::compute_dtype(factor.dtype()));
}

IntArrayRef all_but_last(IntArrayRef shape, size_t dropped) {
  return shape.slice(0, shape.size() - std::min(dropped, shape.size()));
}

Variable with_rank(const Variable& source, int rank) {
  Shape shape = source.shape();
  shape.insert(shape.begin(), rank - source.rank(), 1);
  return reshape(source, shape);
}

// PyTorch's matmul, or nothing if the shapes do not fit.
Variable multiply(const char* op, const Variable& a, const Variable& b) {
  if (a.rank() == 0 || b.rank() == 0) return {};
  const int64_t k = a.shape().back();
  Shape shape = trace::to_shape(all_but_last(a.shape(), 2));
  if (k != b.shape()[std::max(b.rank() - 2, 0)] || !trace::broadcast_with(shape, all_but_last(b.shape(), 2))) return {};
  if (a.rank() >= 2) shape.push_back(a.shape()[a.rank() - 2]);
  if (b.rank() >= 2) shape.push_back(b.shape().back());
  trace::check_shape(op, shape);

  if (b.rank() <= 2) {
    // One b for the whole batch: its rows make one tall matrix.
    const Variable rows = reshape(a, {trace::numel(all_but_last(a.shape(), 1)), k});
    return reshape(matmul(rows, reshape(b, {k, b.rank() == 2 ? b.shape().back() : 1})), shape);
  }
  const int rank = std::max(a.rank(), b.rank());
  return reshape(matmul(with_rank(a, rank), with_rank(b, rank)), shape);
}

Tensor product(const char* op, const Tensor& input, const Tensor& other) {
  const Variable result = multiply(op, read_factor(op, input, input), read_factor(op, other, input));
  WEFT_CHECK(result, op, ": shapes ", input.sizes(), " and ", other.sizes(), " cannot be multiplied");
  return runtime::wrap(cast(result, input.dtype()));
}

}  // namespace

Tensor Tensor::matmul(const Tensor& other) const { return product("matmul", *this, other); }

Tensor Tensor::mm(const Tensor& other) const {
  WEFT_CHECK(dim() == 2 && other.dim() == 2, "mm: needs two matrices, but got shapes ", sizes(), " and ",
             other.sizes());
  return product("mm", *this, other);
}

Tensor Tensor::bmm(const Tensor& other) const {
  WEFT_CHECK(dim() == 3 && other.dim() == 3 && size(0) == other.size(0),
             "bmm: needs two equal batches of matrices, but got shapes ", sizes(), " and ", other.sizes());
  return product("bmm", *this, other);
}

Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias) {
  WEFT_CHECK(weight.dim() == 1 || weight.dim() == 2, "linear: the weight must have 1 or 2 dims, but its shape is ",
             weight.sizes());
  const Variable weights = read_factor("linear", weight, input);
  Variable result = multiply("linear", read_factor("linear", input, input),
                             weight.dim() == 2 ? transpose_matrices(weights) : weights);
  WEFT_CHECK(result, "linear: an input of shape ", input.sizes(), " does not fit a weight of shape ", weight.sizes());
  if (bias && bias->defined()) {
    WEFT_CHECK(trace::broadcasts_to(bias->sizes(), result.shape()), "linear: a bias of shape ", bias->sizes(),
               " does not fit a result of shape ", IntArrayRef(result.shape()));
    result = result + read_factor("linear", *bias, input);
  }
  return runtime::wrap(cast(result, input.dtype()));
}

}  // namespace weft
