#include "jit/simplify/algebra.hpp"

#include <array>
#include <climits>
#include <cmath>

#include "jit/ir/evaluate.hpp"
#include "kernels/element.hpp"

namespace weft::jit {
namespace {

// Only these ops are folded, since a back end's exp or sin may differ from libm's in the last bit.
bool is_correctly_rounded(ScalarOp op) {
  using enum ScalarOp;
  return !trace::is_any_of(op, exp, expm1, log, log1p, tanh, sigmoid, sin, cos, erf, atan2, pow);
}

bool holds_every_value(ScalarType wide, ScalarType narrow) {
  const bool is_same_kind = isFloatingType(wide) == isFloatingType(narrow);
  return narrow == kBool || (is_same_kind && promoteTypes(wide, narrow) == wide);
}

class Algebra {
 public:
  Algebra(Rewriter& out, const GraphNode& node)
      : out_(out), node_(node), dtype_(node.op.dtype), is_float_(isFloatingType(dtype_)) {}

  std::optional<NodeId> simplify() const {
    if (const std::optional<NodeId> number = folded()) return number;
    const NodeId a = node_.operands.front();
    const NodeId b = node_.operands.back();
    switch (node_.op.scalar_op) {
      case ScalarOp::cast: return cast_back(a);
      case ScalarOp::neg:
      case ScalarOp::bit_not: return operand_of(node_.op.scalar_op, a);
      case ScalarOp::add: return either_way(&Algebra::sum, a, b);
      case ScalarOp::sub: return difference(a, b);
      case ScalarOp::mul: return either_way(&Algebra::product, a, b);
      case ScalarOp::div: return quotient(a, b);
      case ScalarOp::bit_and:
      case ScalarOp::bit_or: return a == b ? a : either_way(&Algebra::bitwise, a, b);
      case ScalarOp::min:
      case ScalarOp::max: return a == b ? std::optional(a) : std::nullopt;
      case ScalarOp::select: return selection(a, node_.operands[1], b);
      default: return std::nullopt;
    }
  }

 private:
  using Rule = std::optional<NodeId> (Algebra::*)(NodeId, NodeId) const;

  std::optional<NodeId> either_way(Rule rule, NodeId a, NodeId b) const {
    const std::optional<NodeId> found = (this->*rule)(a, b);
    return found ? found : (this->*rule)(b, a);
  }

  // The value of a constant or of a broadcast constant.
  std::optional<uint64_t> bits_of(NodeId id) const {
    while (trace::is_any_of(out_[id].op.primitive, Primitive::expand, Primitive::reshape)) id = out_[id].operands[0];
    const GraphNode& node = out_[id];
    if (node.op.primitive == Primitive::size && node.amount.is_constant()) return node.amount.constant();
    return node.op.primitive == Primitive::constant ? std::optional(node.op.bits()) : std::nullopt;
  }

  // Bit for bit, so 0 and -0 differ.
  bool is_number(NodeId id, double number) const {
    const ScalarType dtype = out_[id].op.dtype;
    const std::optional<uint64_t> bits = bits_of(id);
    return bits && word_from_bits(dtype, *bits) == word_from_bits(dtype, kernels::element_bits(dtype, number));
  }

  std::optional<NodeId> operand_of(ScalarOp op, NodeId id) const {
    return is_op(out_[id], op) ? std::optional(out_[id].operands[0]) : std::nullopt;
  }

  NodeId apply(ScalarOp op, const NodeIds& operands) const { return out_.pointwise(op, dtype_, operands); }

  std::optional<NodeId> folded() const {
    std::array<Word, 3> words{};
    for (size_t i = 0; i < node_.operands.size(); ++i) {
      const std::optional<uint64_t> bits = bits_of(node_.operands[i]);
      if (!bits) return std::nullopt;
      words[i] = word_from_bits(out_[node_.operands[i]].op.dtype, *bits);
    }
    if (!is_correctly_rounded(node_.op.scalar_op)) return std::nullopt;
    Word result = 0;
    evaluate(node_.op.scalar_op, dtype_, out_[node_.operands[0]].op.dtype,
             {.result = {&result, 1}, .a = words.data(), .b = &words[1], .c = &words[2]});
    return out_.filled(dtype_, {},
                       static_cast<uint64_t>(result) & (UINT64_MAX >> (64 - (CHAR_BIT * elementSize(dtype_)))));
  }

  // Removes a lossless round trip, such as bfloat16 to float32 and back.
  std::optional<NodeId> cast_back(NodeId wide) const {
    const std::optional<NodeId> source = operand_of(ScalarOp::cast, wide);
    return source && out_[*source].op.dtype == dtype_ && holds_every_value(out_[wide].op.dtype, dtype_) ? source
                                                                                                        : std::nullopt;
  }

  // -0 + 0 is 0, so only -0 leaves every float as it is.
  std::optional<NodeId> sum(NodeId a, NodeId b) const {
    if (is_number(b, -0.0)) return a;
    const std::optional<NodeId> negated = operand_of(ScalarOp::neg, b);
    return negated ? std::optional(apply(ScalarOp::sub, {a, *negated})) : std::nullopt;
  }

  std::optional<NodeId> difference(NodeId a, NodeId b) const {
    if (is_number(b, 0)) return a;
    if (a == b && !is_float_) return out_.filled(dtype_, {}, 0);
    const std::optional<NodeId> negated = operand_of(ScalarOp::neg, b);
    return negated ? std::optional(apply(ScalarOp::add, {a, *negated})) : std::nullopt;
  }

  std::optional<NodeId> product(NodeId a, NodeId b) const {
    if (is_number(b, 1)) return a;
    if (is_number(b, 0) && !is_float_) return b;
    const std::optional<NodeId> left = operand_of(ScalarOp::neg, a);
    const std::optional<NodeId> right = operand_of(ScalarOp::neg, b);
    return left && right ? std::optional(apply(ScalarOp::mul, {*left, *right})) : std::nullopt;
  }

  // The reciprocal of a power of two is exact, unless it or the power is subnormal.
  std::optional<NodeId> quotient(NodeId a, NodeId b) const {
    if (is_number(b, 1)) return a;
    const std::optional<uint64_t> bits = bits_of(b);
    if (!bits || !is_float_) return std::nullopt;
    const auto divisor = kernels::read_element<double>(dtype_, &*bits);
    int exponent = 0;
    const bool is_power_of_two = std::abs(std::frexp(divisor, &exponent)) == 0.5;
    if (!is_power_of_two || std::abs(exponent) >= -std::numeric_limits<float>::min_exponent) return std::nullopt;
    return apply(ScalarOp::mul, {a, out_.filled(dtype_, {}, kernels::element_bits(dtype_, 1 / divisor))});
  }

  std::optional<NodeId> bitwise(NodeId a, NodeId b) const {
    const bool is_and = node_.op.scalar_op == ScalarOp::bit_and;
    if (is_number(b, 0)) return is_and ? b : a;
    if (dtype_ == kBool && is_number(b, 1)) return is_and ? a : b;
    return std::nullopt;
  }

  std::optional<NodeId> selection(NodeId condition, NodeId if_true, NodeId if_false) const {
    if (if_true == if_false || is_number(condition, 1)) return if_true;
    return is_number(condition, 0) ? std::optional(if_false) : std::nullopt;
  }

  Rewriter& out_;
  const GraphNode& node_;
  ScalarType dtype_;
  bool is_float_;
};

}  // namespace

std::optional<NodeId> simplify_algebra(Rewriter& out, const GraphNode& node) { return Algebra(out, node).simplify(); }

}  // namespace weft::jit
