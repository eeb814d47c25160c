// What a call runs. An op stays whole, as one `call` node, until a plan is built and the target is known.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "trace/node.hpp"

namespace weft::jit {
struct ExpansionContext;
}

namespace weft::trace {

// The node's primitive says which subclass it has: `call` a Composite, `subgraph` a Subgraph, `library` a
// jit::LibraryKernel, and `external` a runtime::ExternalCall.
class Callee {
 public:
  virtual ~Callee() = default;

  // These two are for dumps.
  virtual std::string name() const = 0;
  virtual std::string attributes_text() const { return {}; }
};

struct ValueType {
  ScalarType dtype = kFloat32;
  Shape shape;
};
using ValueTypes = SmallVector<ValueType, 1>;

// A shape constraint: `given` must equal `needed`, or be the constant 1 if it may broadcast.
struct Agreement {
  const Size& given;
  const Size& needed;
  bool may_broadcast = false;

  bool holds() const { return given == needed || (may_broadcast && given == 1); }
};
using AgreementVisitor = std::function<void(const Agreement&)>;

// The context of a shape rule: the operands' types, and methods that state constraints. The verifier checks the
// constraints, and a dynamic-shape plan solves them to learn how the graph's sizes vary together.
class ShapeRule {
 public:
  struct Operand {
    ScalarType dtype;
    ShapeRef shape;
  };

  // For a call that is being recorded, whose arguments have been checked.
  explicit ShapeRule(std::span<const Value> operands);
  // For a node of a Graph. `result` is null for a tuple.
  ShapeRule(SmallVector<Operand, 4> operands, const Shape* result, const AgreementVisitor& visit)
      : operands_(std::move(operands)), result_(result), visit_(&visit) {}

  size_t operand_count() const { return operands_.size(); }
  ShapeRef shape(size_t operand) const { return operands_[operand].shape; }
  ValueType type(size_t operand) const {
    return {.dtype = operands_[operand].dtype, .shape = to_shape(shape(operand))};
  }
  // The node's current shape, or null. A rule that divides, as in n = a / b, uses it to state n * b == a instead.
  const Shape* result() const { return result_; }

  // A context with only the first `count` operands, for delegating to another op's rule.
  ShapeRule for_first(size_t count) const;

  void equal(const Size& given, const Size& needed) const;
  void same(ShapeRef given, ShapeRef needed, DimSet skipped = 0) const;
  void broadcast(ShapeRef given, ShapeRef needed) const;
  // The operands broadcast to `result`, which is no larger than they make it.
  void broadcast_together(std::span<const ShapeRef> operands, ShapeRef result) const;

 private:
  SmallVector<Operand, 4> operands_;
  const Shape* result_ = nullptr;
  const AgreementVisitor* visit_ = nullptr;
};

// An op and its attributes. ops/operator.hpp is how one is written.
class Composite : public Callee {
 public:
  using Words = SmallVector<uint64_t, 16>;

  // Encodes the op and its attributes for the plan key. Equal words mean the same computation.
  virtual Words words() const = 0;
  virtual Cost cost() const { return Cost::costly; }
  // Whether the result is the first operand with a part changed. It is then always stored, in that operand's buffer if
  // it can be.
  virtual bool is_partial_update() const { return false; }
  // Whether the op works in channels-last layout, so its neighbours should too.
  virtual bool prefers_channels_last() const { return false; }

  virtual ValueTypes shape_rule(const ShapeRule& rule) const = 0;
  // Records the decomposition for this target. The operands are placeholders, and their sizes may be symbolic.
  virtual std::vector<Value> expand(std::span<const Value> operands, const jit::ExpansionContext& context) const = 0;
};

}  // namespace weft::trace
