#include "autograd/vjp.hpp"

#include <algorithm>
#include <numbers>
#include <unordered_set>
#include <vector>

#include "autograd/callbacks.hpp"
#include "autograd/sliding.hpp"

namespace weft::ad {
namespace {

using trace::Primitive;

constexpr SavedValues kNothing{};
constexpr SavedValues kResult{.operands = 0, .result = true};
constexpr SavedValues kFirst{.operands = 0b01};
constexpr SavedValues kSecond{.operands = 0b10};
constexpr SavedValues kBoth{.operands = 0b11};

// Each factor's gradient needs the other factor.
SavedValues saved_by_product(const GradNode& grad_node) {
  SavedValues saved;
  saved.operands[0] = grad_node.operands[1].grad_node != nullptr;
  saved.operands[1] = grad_node.operands[0].grad_node != nullptr;
  return saved;
}

SavedValues saved_by_pointwise(const GradNode& grad_node) {
  switch (grad_node.op.scalar_op) {
    case ScalarOp::mul: return saved_by_product(grad_node);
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
  const auto dims = static_cast<DimSet>(at.grad_node.op.detail);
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

Variable product_gradient(const VjpContext& at, size_t operand) {
  if (operand == 0) return matmul(at.gradient, transpose_matrices(at.saved[1]));
  return matmul(transpose_matrices(at.saved[0]), at.gradient);
}

constexpr Vjp kAlias{
    .saved = {}, .gradient = [](const VjpContext& at) { return at.gradient; }, .name = "AliasBackward0"};

Variable passed_to_first_operand(const VjpContext& at) {
  return at.operand == 0 ? at.gradient : zeros(at.grad_node.operands[1].grad_node->op.dtype, at.operand_shape());
}

// Its operands are the new value and the one that it replaces.
constexpr Vjp kReplacement{.saved = {}, .gradient = passed_to_first_operand, .name = "CopyBackwards"};

constexpr Vjp kZeroGradient{.saved = {}, .gradient = passed_to_first_operand};

constexpr Vjp kZeroCurvature{.saved = {},
                             .gradient = [](const VjpContext& at) { return with_zero_curvature(at, at.gradient); }};

Ref<GradNode> grad_node_of_pair(const Vjp& rule, const Variable& first, const Ref<GradNode>& second) {
  Ref<GradNode> grad_node = GradNode::make(trace::Op{.dtype = first.dtype()}, first.shape());
  grad_node->rule = &rule;
  grad_node->operands.emplace_back(Value(), first.grad_node);
  grad_node->operands.emplace_back(Value(), second);
  return grad_node;
}

}  // namespace

Variable with_vjp(const Vjp& rule, const Variable& result, const Variable& operand, int dim) {
  if (!operand.grad_node) return result;
  Ref<GradNode> grad_node =
      GradNode::make(trace::Op{.dtype = result.dtype(), .dim = static_cast<int8_t>(dim)}, result.shape());
  grad_node->rule = &rule;
  grad_node->operands.emplace_back(rule.saved.operands[0] ? operand.value : Value(), operand.grad_node);
  if (rule.saved.result) grad_node->result = result.value;
  return Variable(result.value, std::move(grad_node));
}

Variable with_formula(const Vjp& rule, const Variable& result, ArrayRef<Variable> operands, Formula formula) {
  if (std::ranges::none_of(operands, [](const Variable& operand) { return operand.grad_node != nullptr; }))
    return result;
  Ref<GradNode> grad_node = GradNode::make(trace::Op{.dtype = result.dtype()}, result.shape());
  grad_node->rule = &rule;
  for (const Variable& operand : operands) grad_node->operands.push_back(operand);
  if (rule.saved.result) grad_node->result = result.value;
  grad_node->callbacks = std::make_unique<Callbacks>();
  grad_node->callbacks->formula = std::move(formula);
  return Variable(result.value, std::move(grad_node));
}

Ref<GradNode> claim_grad_node(Ref<GradNode> grad_node) {
  if (!grad_node) return grad_node;
  if (grad_node->has_tensor.load(std::memory_order_relaxed)) {
    Ref<GradNode> alias = GradNode::make(trace::Op{.dtype = grad_node->op.dtype}, grad_node->shape);
    alias->rule = &kAlias;
    alias->operands.emplace_back(Value(), std::move(grad_node));
    grad_node = std::move(alias);
  }
  grad_node->has_tensor.store(true, std::memory_order_relaxed);
  return grad_node;
}

Ref<GradNode> replacing_grad_node(const Variable& value, const Ref<GradNode>& previous) {
  return grad_node_of_pair(kReplacement, value, previous);
}

Variable with_zero_gradient(const Variable& result, const Ref<GradNode>& operand) {
  if (!operand || !isDifferentiableType(result.dtype())) return result;
  return Variable(result.value, grad_node_of_pair(kZeroGradient, result, operand));
}

Variable with_zero_curvature(const VjpContext& context, const Variable& gradient) {
  return context.create_graph ? with_zero_gradient(gradient, context.grad_node.operands[0].grad_node) : gradient;
}

Variable piecewise_linear_input(const Variable& input) { return with_vjp(kZeroCurvature, input, input); }

void keep_saved_constants(const Variable& result, const Variable& input) {
  std::unordered_set<GradNode*> met{nullptr, input.grad_node.get()};
  std::vector<GradNode*> stack{result.grad_node.get()};
  while (!stack.empty()) {
    GradNode* const grad_node = stack.back();
    stack.pop_back();
    if (!met.insert(grad_node).second) continue;
    grad_node->saves_only_constants = true;
    for (const Variable& operand : grad_node->operands) stack.push_back(operand.grad_node.get());
  }
}

SavedValues saved_values(const GradNode& grad_node) {
  if (grad_node.rule != nullptr) return grad_node.rule->saved;
  switch (grad_node.op.primitive) {
    case Primitive::pointwise: return saved_by_pointwise(grad_node);
    case Primitive::matmul: return saved_by_product(grad_node);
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

Variable operand_gradient(const VjpContext& context) {
  const size_t operand = context.operand;
  const GradNode& grad_node = context.grad_node;
  if (grad_node.rule != nullptr) return grad_node.rule->gradient(context);
  const Variable& gradient = context.gradient;
  const Shape& shape = context.operand_shape();
  const int dim = static_cast<uint8_t>(grad_node.op.dim);
  switch (grad_node.op.primitive) {
    case Primitive::pointwise: return sum_to(pointwise_gradient(context, operand), shape);
    case Primitive::reshape: return reshape_gradient(gradient, *grad_node.operands[0].grad_node);
    case Primitive::permute:
      return permute(gradient, trace::inverse_order(trace::unpack_order(grad_node.op.detail, gradient.rank())));
    case Primitive::expand: return sum_to(gradient, shape);
    case Primitive::piece:
    case Primitive::slice: return gradient;
    case Primitive::windows: return folded(gradient, dim, grad_node.op.step, grad_node.op.detail);
    case Primitive::cat: return piece(gradient, grad_node.ranges[operand]);
    case Primitive::regions: return slice(gradient, grad_node.ranges[operand]);
    case Primitive::overwrite: return overwrite_gradient(context, operand);
    case Primitive::reduce: return reduction_gradient(context, shape);
    case Primitive::matmul: return sum_to(product_gradient(context, operand), shape);
    case Primitive::gather: return scatter_add(gradient, dim, context.saved[1], shape[dim]);
    case Primitive::scatter_add: return gather(gradient, dim, context.saved[1]);
    case Primitive::cumsum: return flip(cumsum(flip(gradient, dim), dim), dim);
    case Primitive::compact: return spread(gradient, context.saved[1], grad_node.op.detail != 0);
    case Primitive::spread: return compact(gradient, context.saved[1], shape[0], grad_node.op.detail != 0);
    case Primitive::scatter_max:
    case Primitive::argsort:
    case Primitive::input:
    case Primitive::scalar:
    case Primitive::constant:
    case Primitive::size:
    case Primitive::iota:
    case Primitive::external:
    case Primitive::external_result:
    case Primitive::fragment:
    case Primitive::fragment_result: break;
  }
  fail("backward: ", info(grad_node.op.primitive).name, " has no gradient");
}

}  // namespace weft::ad
