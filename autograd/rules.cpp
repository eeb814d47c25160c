#include "autograd/rules.hpp"

#include <algorithm>
#include <numbers>
#include <unordered_set>
#include <vector>

#include "autograd/callbacks.hpp"
#include "autograd/sliding.hpp"

namespace weft::autograd {
namespace {

using trace::Primitive;

constexpr SavedValues kNothing{};
constexpr SavedValues kResult{.operands = 0, .result = true};
constexpr SavedValues kFirst{.operands = 0b01};
constexpr SavedValues kSecond{.operands = 0b10};
constexpr SavedValues kBoth{.operands = 0b11};

// Each factor's gradient needs the other factor.
SavedValues saved_by_product(const History& history) {
  SavedValues saved;
  saved.operands[0] = history.operands[1].history != nullptr;
  saved.operands[1] = history.operands[0].history != nullptr;
  return saved;
}

SavedValues saved_by_pointwise(const History& history) {
  switch (history.op.scalar_op) {
    case ScalarOp::mul: return saved_by_product(history);
    case ScalarOp::div: return {.operands = kSecond.operands, .result = history.operands[1].history != nullptr};
    case ScalarOp::pow: return {.operands = kBoth.operands, .result = history.operands[1].history != nullptr};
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
Traced extremum_gradient(const Application& at, size_t operand) {
  const Traced& own = at.saved[operand];
  const Traced& other = at.saved[1 - operand];
  const Traced loses = at.history.op.scalar_op == ScalarOp::max ? own < other : other < own;
  return zero_where(loses, select(own == other, at.gradient * 0.5, at.gradient));
}

// Both limits at zero are taken to be zero, as in PyTorch.
Traced power_gradient(const Application& at, size_t operand) {
  const Traced& base = at.saved[0];
  const Traced& exponent = at.saved[1];
  const Traced zero = zero_like(base);
  if (operand == 0) {
    return zero_where(exponent == zero, at.gradient * (exponent * pointwise(ScalarOp::pow, base, exponent - 1)));
  }
  return at.gradient * zero_where((base == zero) & (zero <= exponent), at.result * pointwise(ScalarOp::log, base));
}

// At the origin it is zero, as in PyTorch.
Traced angle_gradient(const Application& at, size_t operand) {
  const Traced& y = at.saved[0];
  const Traced& x = at.saved[1];
  const Traced squared = (x * x) + (y * y);
  const Traced divisor = select(squared == zero_like(x), constant(x.dtype(), 1), squared);
  return at.gradient * (operand == 0 ? x : -y) / divisor;
}

// In the result's shape: the caller undoes any broadcast.
Traced pointwise_gradient(const Application& at, size_t operand) {
  const Traced& gradient = at.gradient;
  const Traced& result = at.result;
  const Traced& a = at.saved[0];
  const Traced& b = at.saved[1];
  const bool is_first = operand == 0;
  switch (at.history.op.scalar_op) {
    case ScalarOp::cast: return cast(gradient, at.history.operands[0].history->op.dtype);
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
  fail("backward: ", info(at.history.op.scalar_op).name, " has no gradient");
}

Traced reduction_gradient(const Application& at, const Shape& source_shape) {
  const auto dims = static_cast<DimSet>(at.history.op.detail);
  const Shape kept = trace::reduced_shape(source_shape, dims, true);
  const Traced gradient = reshape(at.gradient, kept);
  if (at.history.op.scalar_op == ScalarOp::add) return expand(gradient, source_shape);

  const Traced& source = at.saved[0];
  if (at.history.op.scalar_op == ScalarOp::mul) return gradient * (reshape(at.result, kept) / source);

  // The elements that equal the extreme share its gradient evenly.
  const Traced is_extreme = (source == reshape(at.result, kept)) | is_nan(source);
  return only_where(is_extreme, gradient / reduce(ScalarOp::add, cast(is_extreme, gradient.dtype()), dims, true));
}

// As in PyTorch, the gradient of a complex number is that of its real part, plus i times that of its imaginary part.
Traced reshape_gradient(const Traced& gradient, const History& source) {
  if (gradient.dtype() == source.op.dtype) return reshape(gradient, source.shape);
  return isComplexType(source.op.dtype) ? as_complex(gradient) : as_pairs(gradient);
}

Traced overwrite_gradient(const Application& at, size_t operand) {
  const Range& range = at.history.ranges[0];
  if (operand == 1) return slice(at.gradient, range);
  const Shape hole = trace::with_extent(at.gradient.shape(), range.dim, range.length);
  return overwrite(at.gradient, range, zeros(at.gradient.dtype(), hole));
}

Traced product_gradient(const Application& at, size_t operand) {
  if (operand == 0) return matmul(at.gradient, transpose_matrices(at.saved[1]));
  return matmul(transpose_matrices(at.saved[0]), at.gradient);
}

constexpr CompositeRule kAlias{
    .saved = {}, .gradient = [](const Application& at) { return at.gradient; }, .name = "AliasBackward0"};

Traced passed_to_first_operand(const Application& at) {
  return at.operand == 0 ? at.gradient : zeros(at.history.operands[1].history->op.dtype, at.operand_shape());
}

// Its operands are the new value and the one that it replaces.
constexpr CompositeRule kReplacement{.saved = {}, .gradient = passed_to_first_operand, .name = "CopyBackwards"};

constexpr CompositeRule kZeroGradient{.saved = {}, .gradient = passed_to_first_operand};

constexpr CompositeRule kZeroCurvature{
    .saved = {}, .gradient = [](const Application& at) { return with_zero_curvature(at, at.gradient); }};

Ref<History> history_of_pair(const CompositeRule& rule, const Traced& first, const Ref<History>& second) {
  Ref<History> history = History::make(trace::Op{.dtype = first.dtype()}, first.shape());
  history->rule = &rule;
  history->operands.emplace_back(Value(), first.history);
  history->operands.emplace_back(Value(), second);
  return history;
}

}  // namespace

Traced with_rule(const CompositeRule& rule, const Traced& result, const Traced& operand, int dim) {
  if (!operand.history) return result;
  Ref<History> history =
      History::make(trace::Op{.dtype = result.dtype(), .dim = static_cast<int8_t>(dim)}, result.shape());
  history->rule = &rule;
  history->operands.emplace_back(rule.saved.operands[0] ? operand.value : Value(), operand.history);
  if (rule.saved.result) history->result = result.value;
  return Traced(result.value, std::move(history));
}

Traced with_formula(const CompositeRule& rule, const Traced& result, ArrayRef<Traced> operands, Formula formula) {
  if (std::ranges::none_of(operands, [](const Traced& operand) { return operand.history != nullptr; })) return result;
  Ref<History> history = History::make(trace::Op{.dtype = result.dtype()}, result.shape());
  history->rule = &rule;
  for (const Traced& operand : operands) history->operands.push_back(operand);
  if (rule.saved.result) history->result = result.value;
  history->callbacks = std::make_unique<Callbacks>();
  history->callbacks->formula = std::move(formula);
  return Traced(result.value, std::move(history));
}

Ref<History> claim_history(Ref<History> history) {
  if (!history) return history;
  if (history->has_tensor.load(std::memory_order_relaxed)) {
    Ref<History> alias = History::make(trace::Op{.dtype = history->op.dtype}, history->shape);
    alias->rule = &kAlias;
    alias->operands.emplace_back(Value(), std::move(history));
    history = std::move(alias);
  }
  history->has_tensor.store(true, std::memory_order_relaxed);
  return history;
}

Ref<History> replacing_history(const Traced& value, const Ref<History>& previous) {
  return history_of_pair(kReplacement, value, previous);
}

Traced with_zero_gradient(const Traced& result, const Ref<History>& operand) {
  if (!operand || !isDifferentiableType(result.dtype())) return result;
  return Traced(result.value, history_of_pair(kZeroGradient, result, operand));
}

Traced with_zero_curvature(const Application& application, const Traced& gradient) {
  return application.create_graph ? with_zero_gradient(gradient, application.history.operands[0].history) : gradient;
}

Traced piecewise_linear_input(const Traced& input) { return with_rule(kZeroCurvature, input, input); }

void keep_saved_constants(const Traced& result, const Traced& input) {
  std::unordered_set<History*> met{nullptr, input.history.get()};
  std::vector<History*> stack{result.history.get()};
  while (!stack.empty()) {
    History* const history = stack.back();
    stack.pop_back();
    if (!met.insert(history).second) continue;
    history->saves_only_constants = true;
    for (const Traced& operand : history->operands) stack.push_back(operand.history.get());
  }
}

SavedValues saved_values(const History& history) {
  if (history.rule != nullptr) return history.rule->saved;
  switch (history.op.primitive) {
    case Primitive::pointwise: return saved_by_pointwise(history);
    case Primitive::matmul: return saved_by_product(history);
    case Primitive::reduce:
      return history.op.scalar_op == ScalarOp::add ? kNothing
                                                   : SavedValues{.operands = kFirst.operands, .result = true};
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::compact:
    case Primitive::spread: return kSecond;
    default: return kNothing;
  }
}

Traced operand_gradient(const Application& application) {
  const size_t operand = application.operand;
  const History& history = application.history;
  if (history.rule != nullptr) return history.rule->gradient(application);
  const Traced& gradient = application.gradient;
  const Shape& shape = application.operand_shape();
  const int dim = static_cast<uint8_t>(history.op.dim);
  switch (history.op.primitive) {
    case Primitive::pointwise: return sum_to(pointwise_gradient(application, operand), shape);
    case Primitive::reshape: return reshape_gradient(gradient, *history.operands[0].history);
    case Primitive::permute:
      return permute(gradient, trace::inverse_order(trace::unpack_order(history.op.detail, gradient.rank())));
    case Primitive::expand: return sum_to(gradient, shape);
    case Primitive::piece:
    case Primitive::slice: return gradient;
    case Primitive::windows: return folded(gradient, dim, history.op.step, history.op.detail);
    case Primitive::cat: return piece(gradient, history.ranges[operand]);
    case Primitive::regions: return slice(gradient, history.ranges[operand]);
    case Primitive::overwrite: return overwrite_gradient(application, operand);
    case Primitive::reduce: return reduction_gradient(application, shape);
    case Primitive::matmul: return sum_to(product_gradient(application, operand), shape);
    case Primitive::gather: return scatter_add(gradient, dim, application.saved[1], shape[dim]);
    case Primitive::scatter_add: return gather(gradient, dim, application.saved[1]);
    case Primitive::cumsum: return flip(cumsum(flip(gradient, dim), dim), dim);
    case Primitive::compact: return spread(gradient, application.saved[1], history.op.detail != 0);
    case Primitive::spread: return compact(gradient, application.saved[1], shape[0], history.op.detail != 0);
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
  fail("backward: ", info(history.op.primitive).name, " has no gradient");
}

}  // namespace weft::autograd
