// A scatter into an existing value, as one call, so that the CPU can do it in place.
#pragma once

#include "kernels/routines.hpp"
#include "ops/operator.hpp"

namespace weft::ops {

using kernels::Combiner;

// Its operands are the base, the values and the index: see added_at() in indexing.hpp.
class Scatter final : public Operator {
 public:
  Scatter(int dim, Combiner combiner) : dim_(dim), combiner_(combiner) {}

  int dim() const { return dim_; }
  Combiner combiner() const { return combiner_; }

  std::string name() const override { return "scatter"; }
  bool is_partial_update() const override { return true; }
  Attributes attributes() const override { return {{"dim", dim_}, {"combiner", static_cast<int>(combiner_)}}; }
  std::string attributes_text() const override { return str("dim=", dim_, ' ', name_of(combiner_)); }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;

 private:
  int dim_;
  Combiner combiner_;
};

// `base`, with each value combined with the element at its index. It has no gradient.
Variable scattered(Combiner combiner, const Variable& base, int dim, const Variable& index, const Variable& values);

}  // namespace weft::ops
