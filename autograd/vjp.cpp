#include "autograd/vjp.hpp"

#include <unordered_set>

namespace weft::ad {
namespace {

constexpr Vjp kAlias{
    .saved = {}, .apply = [](const VjpContext& at) -> Gradients { return at.gradient; }, .name = "AliasBackward0"};

Gradients passed_to_first_operand(const VjpContext& at) {
  if (!at.is_needed[1]) return at.gradient;
  return {at.gradient, zeros(at.grad_node.operands[1].grad_node->op.dtype, at.operand_shape(1))};
}

// Its operands are the new value and the one that it replaces.
constexpr Vjp kReplacement{.saved = {}, .apply = passed_to_first_operand, .name = "CopyBackwards"};

constexpr Vjp kZeroGradient{.saved = {}, .apply = passed_to_first_operand};

constexpr Vjp kZeroCurvature{
    .saved = {}, .apply = [](const VjpContext& at) -> Gradients { return with_zero_curvature(at, at.gradient); }};

Ref<GradNode> grad_node_with(const Vjp& vjp, const trace::Op& op, ShapeRef shape, ArrayRef<Variable> operands) {
  Ref<GradNode> grad_node = GradNode::make(op, shape);
  grad_node->vjp = &vjp;
  for (size_t i = 0; i < operands.size(); ++i)
    grad_node->operands.emplace_back(vjp.saved.has(i) ? operands[i].value : Value(), operands[i].grad_node);
  return grad_node;
}

Ref<GradNode> grad_node_of_pair(const Vjp& vjp, const Variable& first, const Ref<GradNode>& second) {
  return grad_node_with(vjp, {.dtype = first.dtype()}, first.shape(), {first, Variable({}, second)});
}

}  // namespace

Variable with_vjp(const Vjp& vjp, const Variable& result, ArrayRef<Variable> operands, int32_t attribute) {
  if (!requires_grad(operands)) return result;
  Ref<GradNode> grad_node = grad_node_with(vjp, {.dtype = result.dtype()}, result.shape(), operands);
  grad_node->attribute = attribute;
  if (vjp.saved.result) grad_node->result = result.value;
  return Variable(result.value, std::move(grad_node));
}

Ref<GradNode> tuple_grad_node(const Vjp& vjp, ArrayRef<Variable> operands) {
  return grad_node_with(vjp, {.primitive = trace::Primitive::call, .payload = trace::Payload::flag(true)}, {},
                        operands);
}

Ref<GradNode> result_grad_node(Ref<GradNode> tuple, size_t position, ScalarType dtype, ShapeRef shape) {
  const auto payload = trace::Payload::position(static_cast<int64_t>(position));
  Ref<GradNode> grad_node =
      GradNode::make(trace::Op{.primitive = trace::Primitive::result, .dtype = dtype, .payload = payload}, shape);
  grad_node->operands.emplace_back(Value(), std::move(tuple));
  return grad_node;
}

Ref<GradNode> alias_of(Ref<GradNode> source) {
  const GradNode& model = *source;
  return grad_node_with(kAlias, {.dtype = model.op.dtype}, model.shape, Variable({}, std::move(source)));
}

Ref<GradNode> claim_grad_node(Ref<GradNode> grad_node) {
  if (!grad_node) return grad_node;
  if (grad_node->has_tensor.load(std::memory_order_relaxed)) grad_node = alias_of(std::move(grad_node));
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

}  // namespace weft::ad
