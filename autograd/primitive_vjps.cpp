// The VJP of each primitive, and what it saves.
#include <numbers>

#include "autograd/vjp.hpp"

namespace weft::ad {
namespace {

using trace::Primitive;

constexpr SavedValues kNothing{};
constexpr SavedValues kResult{.operands = 0, .result = true};
constexpr SavedValues kFirst{.operands = 0b01};
constexpr SavedValues kSecond{.operands = 0b10};
constexpr SavedValues kBoth{.operands = 0b11};

// For mul and matmul: each operand's gradient needs the other operand.
SavedValues saved_by_bilinear(const GradNode& grad_node) {
  return {.operands = (grad_node.operands[1].grad_node ? kFirst.operands : 0) |
                      (grad_node.operands[0].grad_node ? kSecond.operands : 0)};
}

SavedValues saved_by_pointwise(const GradNode& grad_node) {
  switch (grad_node.op.scalar_op) {
    case ScalarOp::mul: return saved_by_bilinear(grad_node);
    case ScalarOp::div: return {.operands = kSecond.operands, .result = grad_node.operands[1].grad_node != nullptr};
    case ScalarOp::pow: return {.operands = kBoth.operands, .result = grad_node.operands[1].grad_node != nullptr};
    case ScalarOp::rem:
    case ScalarOp::min:
    case ScalarOp::max:
    case ScalarOp::atan2: return kBoth;
    case ScalarOp::abs:
    case ScalarOp::select:
    case ScalarOp::expm1:
    case ScalarOp::log:
    case ScalarOp::log1p:
    case ScalarOp::sin:
    case ScalarOp::cos:
    case ScalarOp::erf: return kFirst;
    case ScalarOp::sqrt:
    case ScalarOp::exp:
    case ScalarOp::tanh:
    case ScalarOp::sigmoid: return kResult;
    default: return kNothing;
  }
}

// A tie shares the gradient evenly.
Variable extremum_gradient(const VjpContext& at, size_t operand) {
  const Variable& own = at.saved[operand];
  const Variable& other = at.saved[1 - operand];
  const Variable loses = at.grad_node.op.scalar_op == ScalarOp::max ? own < other : other < own;
  return zero_where(loses, select(own == other, at.gradient * 0.5, at.gradient));
}

// Both limits at zero are taken to be zero, as in PyTorch.
Variable power_gradient(const VjpContext& at, size_t operand) {
  const Variable& base = at.saved[0];
  const Variable& exponent = at.saved[1];
  const Variable zero = zero_like(base);
  if (operand == 0) {
    return zero_where(exponent == zero, at.gradient * (exponent * pointwise(ScalarOp::pow, base, exponent - 1)));
  }
  return at.gradient * zero_where((base == zero) & (zero <= exponent), at.result * pointwise(ScalarOp::log, base));
}

// At the origin it is zero, as in PyTorch.
Variable angle_gradient(const VjpContext& at, size_t operand) {
  const Variable& y = at.saved[0];
  const Variable& x = at.saved[1];
  const Variable squared = (x * x) + (y * y);
  const Variable divisor = select(squared == zero_like(x), constant(x.dtype(), 1), squared);
  return at.gradient * (operand == 0 ? x : -y) / divisor;
}

// In the result's shape: the caller undoes any broadcast.
Variable pointwise_gradient(const VjpContext& at, size_t operand) {
  const Variable& gradient = at.gradient;
  const Variable& result = at.result;
  const Variable& a = at.saved[0];
  const Variable& b = at.saved[1];
  const bool is_first = operand == 0;
  switch (at.grad_node.op.scalar_op) {
    case ScalarOp::cast: return cast(gradient, at.grad_node.operands[0].grad_node->op.dtype);
    case ScalarOp::neg: return -gradient;
    case ScalarOp::abs: return with_zero_curvature(at, gradient * sign(a));
    case ScalarOp::add: return gradient;
    case ScalarOp::sub: return is_first ? gradient : -gradient;
    case ScalarOp::mul: return gradient * (is_first ? b : a);
    case ScalarOp::div: return is_first ? gradient / b : -gradient * (result / b);
    case ScalarOp::rem: return is_first ? gradient : -gradient * pointwise(ScalarOp::trunc, a / b);
    case ScalarOp::min:
    case ScalarOp::max: return extremum_gradient(at, operand);
    case ScalarOp::select: return operand == 1 ? only_where(a, gradient) : zero_where(a, gradient);
    case ScalarOp::floor:
    case ScalarOp::ceil:
    case ScalarOp::trunc:
    case ScalarOp::round: return zeros(gradient.dtype(), gradient.shape());
    case ScalarOp::sqrt: return gradient / (result * 2);
    case ScalarOp::exp: return gradient * result;
    case ScalarOp::expm1: return gradient * pointwise(ScalarOp::exp, a);  // result + 1 cancels far to the left.
    case ScalarOp::log: return gradient / a;
    case ScalarOp::log1p: return gradient / (a + 1);
    case ScalarOp::tanh: return gradient * ((1 - result) * (result + 1));
    case ScalarOp::sigmoid: return gradient * (1 - result) * result;
    case ScalarOp::sin: return gradient * pointwise(ScalarOp::cos, a);
    case ScalarOp::cos: return gradient * -pointwise(ScalarOp::sin, a);
    case ScalarOp::erf: return gradient * (pointwise(ScalarOp::exp, -(a * a)) * (2 * std::numbers::inv_sqrtpi));
    case ScalarOp::atan2: return angle_gradient(at, operand);
    case ScalarOp::pow: return power_gradient(at, operand);
    case ScalarOp::bitcast:
    case ScalarOp::eq:
    case ScalarOp::ne:
    case ScalarOp::lt:
    case ScalarOp::le:
    case ScalarOp::bit_and:
    case ScalarOp::bit_or:
    case ScalarOp::bit_xor:
    case ScalarOp::bit_not:
    case ScalarOp::random_bits: break;
  }
  fail("backward: ", info(at.grad_node.op.scalar_op).name, " has no gradient");
}

Variable reduction_gradient(const VjpContext& at, const Shape& source_shape) {
  const auto dims = at.grad_node.op.dims();
  const Shape kept = trace::reduced_shape(source_shape, dims, true);
  const Variable gradient = reshape(at.gradient, kept);
  if (at.grad_node.op.scalar_op == ScalarOp::add) return expand(gradient, source_shape);

  const Variable& source = at.saved[0];
  if (at.grad_node.op.scalar_op == ScalarOp::mul) return gradient * (reshape(at.result, kept) / source);

  // The elements that equal the extreme share its gradient evenly.
  const Variable is_extreme = (source == reshape(at.result, kept)) | is_nan(source);
  return only_where(is_extreme, gradient / reduce(ScalarOp::add, cast(is_extreme, gradient.dtype()), dims, true));
}

// As in PyTorch, the gradient of a complex number is that of its real part, plus i times that of its imaginary part.
Variable reshape_gradient(const Variable& gradient, const GradNode& source) {
  if (gradient.dtype() == source.op.dtype) return reshape(gradient, source.shape);
  return isComplexType(source.op.dtype) ? as_complex(gradient) : as_pairs(gradient);
}

Variable overwrite_gradient(const VjpContext& at, size_t operand) {
  const Range& range = at.grad_node.ranges[0];
  if (operand == 1) return slice(at.gradient, range);
  const Shape hole = trace::with_extent(at.gradient.shape(), range.dim, range.length);
  return overwrite(at.gradient, range, zeros(at.gradient.dtype(), hole));
}

Variable matmul_gradient(const VjpContext& at, size_t operand) {
  if (operand == 0) return matmul(at.gradient, transpose_matrices(at.saved[1]));
  return matmul(transpose_matrices(at.saved[0]), at.gradient);
}

}  // namespace

SavedValues saved_values(const GradNode& grad_node) {
  if (grad_node.vjp != nullptr) return grad_node.vjp->saved;
  switch (grad_node.op.primitive) {
    case Primitive::pointwise: return saved_by_pointwise(grad_node);
    case Primitive::matmul: return saved_by_bilinear(grad_node);
    case Primitive::reduce:
      return grad_node.op.scalar_op == ScalarOp::add ? kNothing
                                                     : SavedValues{.operands = kFirst.operands, .result = true};
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::compact:
    case Primitive::spread: return kSecond;
    default: return kNothing;
  }
}

Variable primitive_gradient(const VjpContext& context, size_t operand) {
  const GradNode& grad_node = context.grad_node;
  const Variable& gradient = context.gradient;
  const Shape& shape = context.operand_shape(operand);
  const int dim = static_cast<uint8_t>(grad_node.op.dim);
  switch (grad_node.op.primitive) {
    case Primitive::pointwise: return sum_to(pointwise_gradient(context, operand), shape);
    case Primitive::reshape: return reshape_gradient(gradient, *grad_node.operands[0].grad_node);
    case Primitive::permute: return permute(gradient, trace::inverse_order(grad_node.op.order(gradient.rank())));
    case Primitive::expand: return sum_to(gradient, shape);
    case Primitive::piece:
    case Primitive::slice: return gradient;
    case Primitive::cat: return piece(gradient, grad_node.ranges[operand]);
    case Primitive::regions: return slice(gradient, grad_node.ranges[operand]);
    case Primitive::overwrite: return overwrite_gradient(context, operand);
    case Primitive::reduce: return reduction_gradient(context, shape);
    case Primitive::matmul: return sum_to(matmul_gradient(context, operand), shape);
    case Primitive::gather: return scatter_add(gradient, dim, context.saved[1], shape[dim]);
    case Primitive::scatter_add: return gather(gradient, dim, context.saved[1]);
    case Primitive::cumsum: return flip(cumsum(flip(gradient, dim), dim), dim);
    case Primitive::compact: return spread(gradient, context.saved[1], grad_node.op.is_exact());
    case Primitive::spread: return compact(gradient, context.saved[1], shape[0], grad_node.op.is_exact());
    case Primitive::scatter_reduce:
    case Primitive::scan:
    case Primitive::argsort:
    case Primitive::input:
    case Primitive::scalar:
    case Primitive::constant:
    case Primitive::size:
    case Primitive::iota:
    case Primitive::unfold:
    case Primitive::barrier:
    case Primitive::indirect_matmul:
    case Primitive::library:
    case Primitive::call:
    case Primitive::subgraph:
    case Primitive::external:
    case Primitive::result: break;
  }
  fail("backward: ", info(grad_node.op.primitive).name, " has no gradient");
}

}  // namespace weft::ad
