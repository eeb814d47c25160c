#include "ops/scatter_operator.hpp"

#include "ops/indexing.hpp"

namespace weft::ops {
namespace {

// Zeros in the shape of `base` and in its compute dtype, plus each value at its index.
Variable totals_at(const Variable& base, int dim, const Variable& index, const Variable& values) {
  return runtime::scatter_add_checked(cast(values, runtime::compute_dtype(base.dtype())), dim,
                                      expand(index, values.shape()), base.shape()[dim]);
}

Variable add_by_primitives(const Variable& base, int dim, const Variable& index, const Variable& values) {
  const Variable totals = totals_at(base, dim, index, values);
  return cast(cast(base, totals.dtype()) + totals, base.dtype());
}

// Each output element finds its last writer with a scatter-max, and then gathers from it. So the result is
// deterministic, whatever the order of the stores.
Variable replace_by_primitives(const Variable& base, int dim, const Variable& index, const Variable& values) {
  const Size& count = values.shape()[dim];
  const Size& extent = base.shape()[dim];
  if (count == 0) return with_zero_gradient(base, values);
  const Variable ordinals = runtime::along_dim(Variable(trace::iota(kInt64, count)) + 1, dim, index.rank());
  const Variable writers(
      trace::scatter_reduce(ScalarOp::max, expand(ordinals, index.shape()).value, dim, index.value, max(extent, 1)));
  const Variable last = runtime::resized(writers, dim, extent);
  const Variable is_written = zero_like(last) < last;
  Variable written =
      runtime::gather_checked(values.detached(), dim, expand(only_where(is_written, last - 1), base.shape()));
  if (values.grad_node) written = with_gradient_of(written, cast(totals_at(base, dim, index, values), base.dtype()));
  return select(is_written, written, base);
}

Variable combine_by_primitives(Combiner combiner, const Variable& base, int dim, const Variable& index,
                               const Variable& values) {
  if (combiner == Combiner::add) return add_by_primitives(base, dim, index, values);
  if (combiner == Combiner::replace) return replace_by_primitives(base, dim, index, values);
  const ScalarOp extreme = combiner == Combiner::min ? ScalarOp::min : ScalarOp::max;
  const ScalarOp op = combiner == Combiner::mul ? ScalarOp::mul : extreme;
  const ScalarType wide = runtime::compute_dtype(base.dtype());
  const Size& extent = base.shape()[dim];
  const Variable totals(
      trace::scatter_reduce(op, cast(values, wide).value, dim, expand(index, values.shape()).value, max(extent, 1)));
  return cast(pointwise(op, cast(base, wide), runtime::resized(totals, dim, extent)), base.dtype());
}

// It saves only the index. The attribute is the dim.
template <Combiner kCombiner>
ad::Gradients scatter_gradients(const ad::VjpContext& at) {
  const int dim = at.attribute();
  const Variable& index = at.saved[2];
  const Shape part = trace::with_extent(at.gradient.shape(), dim, index.shape()[dim]);
  ad::Gradients gradients{at.gradient, at.is_needed[1] ? gather(at.gradient, dim, expand(index, part)) : Variable()};
  if (kCombiner == Combiner::replace && at.is_needed[0])
    gradients[0] = runtime::written_at(at.gradient, dim, index, expand(zero_like(at.gradient), part));
  return gradients;
}

constexpr ad::Vjp kScatterAdd{
    .saved = {.operands = 4}, .apply = scatter_gradients<Combiner::add>, .name = "ScatterAddBackward0"};
constexpr ad::Vjp kScatterReplace{
    .saved = {.operands = 4}, .apply = scatter_gradients<Combiner::replace>, .name = "ScatterBackward0"};

// Other scatters are decomposed as they are recorded. Those of ragged pieces then merge into one.
bool suits_call(const Variable& base, const Variable& values) {
  const auto is_plain = [](const Variable& each) {
    return trace::is_constant(each.shape()) && trace::numel(each.shape()) != 0;
  };
  return base.value.node().device == trace::kHost && !isComplexType(base.dtype()) &&
         !isBarebonesUnsignedType(base.dtype()) && is_plain(base) && is_plain(values);
}

Variable scatter_call(Combiner combiner, const Variable& base, int dim, const Variable& index, const Variable& values) {
  const Variable result = scattered(combiner, base, dim, index, values);
  return with_vjp(combiner == Combiner::add ? kScatterAdd : kScatterReplace, result, {base, values, index}, dim);
}

}  // namespace

ValueTypes Scatter::shape_rule(const ShapeRule& rule) const {
  rule.same(rule.shape(1), rule.shape(0), trace::only_dim(dim_));
  rule.broadcast(rule.shape(2), rule.shape(1));
  rule.equal(rule.shape(2)[dim_], rule.shape(1)[dim_]);
  return {rule.type(0)};
}

Variables Scatter::decompose(const Call& call) const {
  return {combine_by_primitives(combiner_, call[0], dim_, call[2], call[1])};
}

Variable scattered(Combiner combiner, const Variable& base, int dim, const Variable& index, const Variable& values) {
  if (!suits_call(base, values)) return combine_by_primitives(combiner, base.detached(), dim, index, values.detached());
  return call<Scatter>({base.detached(), values.detached(), index}, dim, combiner).front();
}

}  // namespace weft::ops

namespace weft::runtime {

Variable added_at(const Variable& base, int dim, const Variable& index, const Variable& values) {
  if (!ops::suits_call(base, values)) return ops::add_by_primitives(base, dim, index, values);
  return ops::scatter_call(ops::Combiner::add, base, dim, index, values);
}

Variable written_at(const Variable& base, int dim, const Variable& index, const Variable& values) {
  if (!ops::suits_call(base, values)) return ops::replace_by_primitives(base, dim, index, values);
  return ops::scatter_call(ops::Combiner::replace, base, dim, index, values);
}

}  // namespace weft::runtime
