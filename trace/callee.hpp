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

// Two sizes that must be equal, unless the first may broadcast and is the constant 1.
struct Agreement {
  const Size& given;
  const Size& needed;
  bool may_broadcast = false;

  bool holds() const { return given == needed || (may_broadcast && given == 1); }
};
using AgreementVisitor = std::function<void(const Agreement&)>;

// What a shape rule reads, and how it states which sizes must agree. The verifier checks those statements, and a
// dynamic-shape plan solves them to learn how the graph's sizes vary together.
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
  // The shape that the node has now, or null. A rule that divides sizes states the product through this.
  const Shape* result() const { return result_; }

  // For the rule of another op, which has only these operands.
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

  // Two are the same op with the same attributes if these are equal. A plan's key holds them.
  virtual Words words() const = 0;
  virtual Cost cost() const { return Cost::costly; }
  // Whether the ops round it should keep their channels last in memory, as it does.
  virtual bool prefers_channels_last() const { return false; }

  virtual ValueTypes shape_rule(const ShapeRule& rule) const = 0;
  // Records what computes the results on this target. The operands are placeholders, and their sizes may be symbolic.
  virtual std::vector<Value> expand(std::span<const Value> operands, const jit::ExpansionContext& context) const = 0;
};

}  // namespace weft::trace
