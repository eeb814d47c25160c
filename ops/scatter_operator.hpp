// A scatter into an existing value, as one call, so that the CPU can do it in place.
#pragma once

#include "ops/operator.hpp"

namespace weft::ops {

// Its operands are the base, the values and the index: see added_at() in indexing.hpp.
class Scatter final : public Operator {
 public:
  enum class Combiner : uint8_t { replace, add };

  Scatter(int dim, Combiner combiner) : dim_(dim), combiner_(combiner) {}

  int dim() const { return dim_; }
  Combiner combiner() const { return combiner_; }

  std::string name() const override { return "scatter"; }
  bool is_partial_update() const override { return true; }
  Attributes attributes() const override { return {{"dim", dim_}, {"adds", combiner_ == Combiner::add}}; }
  ValueTypes shape_rule(const ShapeRule& rule) const override;
  Variables decompose(const Call& call) const override;

 private:
  int dim_;
  Combiner combiner_;
};

}  // namespace weft::ops
