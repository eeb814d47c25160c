// How to write an op that stays whole until a plan is built: a name, attributes, a shape rule, a decomposition and, if
// it is worth one, a VJP. MaxPool in ops/pooling.cpp is a short example.
#pragma once

#include <memory>
#include <string>

#include "autograd/vjp.hpp"
#include "jit/expand.hpp"

namespace weft::ops {

using ad::Variable;
using ad::Variables;
using trace::ScalarOp;
using trace::Shape;
using trace::ShapeRef;
using trace::ShapeRule;
using trace::Size;
using trace::ValueTypes;

// One call of an op, as its decomposition or a kernel sees it.
struct Call {
  Variables operands;
  const jit::ExpansionContext& context;

  const Variable& operator[](size_t position) const { return operands[position]; }
  const jit::Target& target() const { return context.target; }
};

// A setting that is part of the plan: changing it compiles a new one. A number that changes from step to step, such as
// a learning rate, is an operand instead.
struct Attribute {
  // Each value is an integer or a bool.
  template <std::integral... Values>
  Attribute(const char* name, Values... values) : name(name), values{static_cast<int64_t>(values)...} {}

  const char* name;
  trace::SmallVector<int64_t, 2> values;
};
using Attributes = trace::SmallVector<Attribute, 8>;

class Operator : public trace::Composite {
 public:
  // Everything besides its operands that the op depends on. Any size of an operand may be symbolic, so a size that the
  // decomposition needs as a number must be among these.
  virtual Attributes attributes() const = 0;

  // The op in terms of primitives and other ops.
  virtual Variables decompose(const Call& call) const = 0;

  // `context.saved` holds the operands, followed by the results if there are several. The default VJP records another
  // call, which expands to the decomposition and its gradient. Common-subexpression elimination then merges the
  // recomputed part with the forward pass.
  virtual ad::Gradients vjp(const ad::VjpContext& context) const;

  Words words() const override;
  std::string attributes_text() const override;
  std::vector<trace::Value> expand(std::span<const trace::Value> operands,
                                   const jit::ExpansionContext& context) const final;
};

// Records a call. Its operands have been checked.
Variables call(std::shared_ptr<Operator> op, const Variables& operands);

template <class Op, class... Arguments>
Variables call(const Variables& operands, Arguments&&... attributes) {
  return call(trace::make_pooled<Op>(std::forward<Arguments>(attributes)...), operands);
}

// For a decomposition that takes a gradient of its own: a new leaf with this value.
Variable new_leaf(const Variable& value);

// The gradients of `outputs`, seeded by `seeds`, with respect to `leaves`. A null seed is passed over. A leaf that no
// gradient reaches gets zeros.
Variables differentiate(const Variables& outputs, const Variables& seeds, const Variables& leaves,
                        bool create_graph = false);

}  // namespace weft::ops
