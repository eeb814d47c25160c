#include "ops/operator.hpp"

#include <typeinfo>

#include "autograd/backward.hpp"
#include "ops/kernels/registry.hpp"
#include "runtime/settings/settings.hpp"

namespace weft::ops {
namespace {

// The default VJP, as an op: it differentiates the forward op's decomposition when a plan is built. Its operands are
// the forward op's, followed by the gradients of the results that have one. It returns only the gradients that are
// needed.
class Backward final : public Operator {
 public:
  using Flags = trace::SmallVector<bool, 8>;

  Backward(std::shared_ptr<const Operator> forward, Flags is_needed, Flags has_gradient)
      : forward_(std::move(forward)), is_needed_(std::move(is_needed)), has_gradient_(std::move(has_gradient)) {}

  std::string name() const override { return forward_->name() + "_backward"; }
  Attributes attributes() const override { return forward_->attributes(); }
  trace::Cost cost() const override { return forward_->cost(); }
  bool prefers_channels_last() const override { return forward_->prefers_channels_last(); }

  Words words() const override {
    Words words = forward_->words();
    words.insert(words.begin(), reinterpret_cast<uintptr_t>(&typeid(Backward)));
    for (const Flags& flags : {is_needed_, has_gradient_}) words.insert(words.end(), flags.begin(), flags.end());
    return words;
  }

  ValueTypes shape_rule(const ShapeRule& rule) const override {
    const ValueTypes results = forward_->shape_rule(rule.for_first(is_needed_.size()));
    for (size_t i = 0, next = is_needed_.size(); i < has_gradient_.size(); ++i) {
      if (has_gradient_[i]) rule.same(rule.shape(next++), results[i].shape);
    }
    ValueTypes gradients;
    for (size_t i = 0; i < is_needed_.size(); ++i) {
      if (is_needed_[i]) gradients.push_back(rule.type(i));
    }
    return gradients;
  }

  Variables decompose(const Call& call) const override {
    Call forward{.operands = {}, .context = call.context};
    Variables leaves;
    for (size_t i = 0; i < is_needed_.size(); ++i)
      forward.operands.push_back(is_needed_[i] ? leaves.emplace_back(new_leaf(call[i])) : call[i]);
    Variables seeds;
    for (size_t next = is_needed_.size(); const bool has_gradient : has_gradient_)
      seeds.push_back(has_gradient ? call[next++] : Variable());
    return differentiate(forward_->decompose(forward), seeds, leaves, ad::requires_grad(call.operands));
  }

 private:
  std::shared_ptr<const Operator> forward_;
  Flags is_needed_;     // By operand of the op.
  Flags has_gradient_;  // By result, up to the last that has one.
};

// The attribute is the number of operands.
constexpr ad::Vjp kCallVjp{.saved = {.operands = ad::SavedValues::kAll}, .apply = [](const ad::VjpContext& at) {
                             if (!at.gradient && at.results.empty()) return ad::Gradients();
                             return static_cast<const Operator&>(*at.grad_node.callee).vjp(at);
                           }};

}  // namespace

ad::Gradients Operator::vjp(const ad::VjpContext& context) const {
  const auto count = static_cast<size_t>(context.attribute());
  Variables operands(context.saved.begin(), context.saved.begin() + count);
  Backward::Flags has_gradient;
  for (size_t i = 0; i < std::max<size_t>(context.results.size(), 1); ++i) {
    const Variable gradient = context.gradient_of(i);
    has_gradient.push_back(static_cast<bool>(gradient));
    if (gradient) operands.push_back(gradient);
  }
  const auto backward = trace::make_pooled<Backward>(
      std::static_pointer_cast<const Operator>(context.grad_node.callee),
      Backward::Flags(context.is_needed.begin(), context.is_needed.begin() + count), std::move(has_gradient));

  // A higher derivative goes through the decomposition, so that is recorded now, with its loops unrolled.
  const auto decomposed = [&] {
    const jit::Target target(runtime::current_options(std::max(operands.back().value.node().device, trace::kHost)));
    return backward->decompose({.operands = operands, .context = {.target = target}});
  };
  Variables needed = context.create_graph ? decomposed() : call(backward, operands);
  ad::Gradients gradients;
  for (size_t i = 0, next = 0; i < count; ++i)
    gradients.push_back(context.is_needed[i] ? std::move(needed[next++]) : Variable());
  return gradients;
}

Operator::Words Operator::words() const {
  Words words{reinterpret_cast<uintptr_t>(&typeid(*this))};
  for (const Attribute& attribute : attributes()) {
    for (const int64_t value : attribute.values) words.push_back(static_cast<uint64_t>(value));
  }
  return words;
}

std::string Operator::attributes_text() const {
  std::string text;
  for (const auto& [name, values] : attributes()) {
    if (std::ranges::all_of(values, [](int64_t value) { return value == 0; })) continue;
    text +=
        str(text.empty() ? "" : " ", name, '=', values.size() == 1 ? str(values.front()) : str(IntArrayRef(values)));
  }
  return text;
}

std::vector<trace::Value> Operator::expand(std::span<const trace::Value> operands,
                                           const jit::ExpansionContext& context) const {
  Call call{.operands = {}, .context = context};
  for (const trace::Value& operand : operands) call.operands.emplace_back(operand);
  Variables results = lower_to_kernel(*this, call);
  if (results.empty()) results = decompose(call);
  std::vector<trace::Value> values;
  for (const Variable& result : results) values.push_back(result.value);
  return values;
}

Variables call(std::shared_ptr<Operator> op, const Variables& operands) {
  trace::Operands values;
  values.reserve(operands.size());
  for (const Variable& operand : operands) values.push_back(operand.value);
  const bool requires_grad = ad::requires_grad(operands);
  Variables results;
  for (trace::Value& result : trace::call(op, std::move(values))) results.emplace_back(std::move(result));
  if (!requires_grad) return results;

  const auto count = static_cast<int32_t>(operands.size());
  if (results.size() == 1) {
    results.front() = with_vjp(kCallVjp, results.front(), operands, count);
    results.front().grad_node->callee = std::move(op);
    return results;
  }
  Variables saved = operands;
  saved.insert(saved.end(), results.begin(), results.end());
  const trace::Ref<ad::GradNode> tuple = tuple_grad_node(kCallVjp, saved);
  tuple->attribute = count;
  tuple->callee = std::move(op);
  for (size_t i = 0; i < results.size(); ++i)
    results[i].grad_node = result_grad_node(tuple, i, results[i].dtype(), results[i].shape());
  return results;
}

// A value that already has a GradNode gets an alias of it. That keeps this operand's gradient apart from that of
// another operand computed from the same value.
Variable new_leaf(const Variable& value) {
  return Variable(value.value,
                  value.grad_node ? alias_of(value.grad_node) : ad::leaf_grad_node(value.dtype(), value.shape(), {}));
}

Variables differentiate(const Variables& outputs, const Variables& seeds, const Variables& leaves, bool create_graph) {
  std::vector<ad::Seed> starts;
  for (size_t i = 0; i < seeds.size(); ++i) {
    if (seeds[i] && outputs[i].grad_node) starts.push_back({.grad_node = outputs[i].grad_node, .gradient = seeds[i]});
  }
  std::vector<trace::Ref<ad::GradNode>> targets;
  for (const Variable& leaf : leaves) targets.push_back(leaf.grad_node);
  const ad::BackwardOptions options{.retain_graph = create_graph, .create_graph = create_graph, .on_gradient = {}};
  Variables gradients;
  for (Variable& gradient : ad::gradients(starts, targets, options)) {
    const Variable& leaf = leaves[gradients.size()];
    gradients.push_back(gradient ? std::move(gradient) : ad::zeros(leaf.dtype(), leaf.shape()));
  }
  return gradients;
}

}  // namespace weft::ops
