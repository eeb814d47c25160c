#include "ops/scatter_reduce.hpp"

#include "ops/indexing.hpp"
#include "ops/native.hpp"
#include "ops/scatter_operator.hpp"

namespace weft::ops {
namespace {

Variable filled_like(const Variable& model, double number) {
  return expand(runtime::argument(number, model.dtype()), model.shape());
}

Variable mean_at(bool includes_base, const Variable& sums, int dim, const Variable& index, const Variable& values) {
  const Variable ones = expand(runtime::integer(1), values.shape());
  const Variable hits = runtime::scatter_add_checked(ones, dim, expand(index, values.shape()), sums.shape()[dim]);
  const Variable counts = includes_base ? hits + 1 : pointwise(ScalarOp::max, hits, runtime::integer(1));
  if (isFloatingType(sums.dtype())) {
    const ScalarType wide = runtime::compute_dtype(sums.dtype());
    return cast(cast(sums, wide) / cast(counts, wide), sums.dtype());
  }
  const Variable totals = cast(sums, kInt64);
  return cast(select(totals < zero_like(totals), totals - counts + 1, totals) / counts, sums.dtype());
}

// The operands are the factors, of which none is zero, and their index. The attribute is the dim.
constexpr ad::Vjp kNonzeroProduct{
    .saved = {.operands = 3, .result = true}, .apply = [](const ad::VjpContext& at) -> ad::Gradients {
      return runtime::gather_checked(at.gradient * at.result, at.attribute(), at.saved[1]) / at.saved[0];
    }};

// The product of the nonzero factors, times a polynomial in the zero ones that has their product's first two
// derivatives. So nothing is divided by zero.
Variable differentiable_product(const Variable& base, int dim, const Variable& index, const Variable& values) {
  const Variable positions = expand(index, values.shape());
  const auto sum_of = [&](const Variable& terms) {
    return runtime::scatter_add_checked(terms, dim, positions, base.shape()[dim]);
  };
  const Variable is_zero = values == zero_like(values);
  const Variable nonzero = select(is_zero, ad::constant(values.dtype(), 1), values);
  const Variable product = with_vjp(
      kNonzeroProduct, scattered(Combiner::mul, filled_like(base, 1), dim, index, nonzero), {nonzero, positions}, dim);
  const Variable zeros = only_where(is_zero, values);
  const Variable count = sum_of(cast(is_zero, kInt64));
  const Variable sum = sum_of(zeros);
  const Variable of_two = only_where(count == runtime::integer(2), ((sum * sum) - sum_of(zeros * zeros)) * 0.5);
  return base * product *
         select(count == runtime::integer(0), ad::constant(values.dtype(), 1),
                select(count == runtime::integer(1), sum, of_two));
}

// The operands are the base, the values and the index. Those that equal the result share its gradient evenly.
constexpr ad::Vjp kExtreme{
    .saved = {.operands = 7, .result = true},
    .apply = [](const ad::VjpContext& at) -> ad::Gradients {
      const int dim = at.attribute();
      const ScalarType wide = runtime::compute_dtype(at.result.dtype());
      const Variable index = expand(at.saved[2], at.saved[1].shape());
      const Variable result = cast(at.result.detached(), wide);
      const Variable of_base = cast(cast(at.saved[0], wide) == result, wide);
      const Variable of_values = cast(cast(at.saved[1], wide) == runtime::gather_checked(result, dim, index), wide);
      const Variable share = cast(at.gradient, wide) / runtime::added_at(of_base, dim, index, of_values);
      return {cast(of_base * share, at.result.dtype()),
              cast(of_values * runtime::gather_checked(share, dim, index), at.result.dtype())};
    },
    .name = "ScatterReduceBackward0"};

Variable extreme_at(Combiner combiner, bool includes_base, const Variable& base, int dim, const Variable& index,
                    const Variable& values) {
  if (includes_base)
    return with_vjp(kExtreme, scattered(combiner, base, dim, index, values), {base, values, index}, dim);
  const ScalarOp op = combiner == Combiner::max ? ScalarOp::max : ScalarOp::min;
  const Variable starts = expand(runtime::identity_of(op, base.dtype()), values.shape());
  const Variable start = scattered(Combiner::replace, base, dim, index, starts);
  // As in PyTorch, a base that happens to equal the result still takes a share of the gradient, which is then dropped.
  const Variable unnamed =
      base.grad_node ? with_gradient_of(base, runtime::written_at(base, dim, index, filled_like(values, 0))) : base;
  return with_vjp(kExtreme, scattered(combiner, start, dim, index, values), {unnamed, values, index}, dim);
}

}  // namespace

Variable reduced_at(std::string_view reduction, bool includes_base, const Variable& base, int dim,
                    const Variable& index, const Variable& values) {
  if (reduction == "amax" || reduction == "amin")
    return extreme_at(reduction == "amax" ? Combiner::max : Combiner::min, includes_base, base, dim, index, values);
  const bool multiplies = reduction == "prod";
  const Variable start =
      includes_base ? base : runtime::written_at(base, dim, index, filled_like(values, multiplies ? 1 : 0));
  if (!multiplies) {
    const Variable sums = runtime::added_at(start, dim, index, values);
    return reduction == "sum" ? sums : mean_at(includes_base, sums, dim, index, values);
  }
  Variable product = scattered(Combiner::mul, start, dim, index, values);
  if (!ad::requires_grad({start, values})) return product;
  const ScalarType wide = runtime::compute_dtype(base.dtype());
  return with_gradient_of(
      product, cast(differentiable_product(cast(start, wide), dim, index, cast(values, wide)), base.dtype()));
}

}  // namespace weft::ops
