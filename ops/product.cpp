// The product of a tensor's elements.
#include <algorithm>
#include <array>
#include <vector>

#include "autograd/vjp.hpp"
#include "ops/native.hpp"
#include "ops/rearrange.hpp"
#include "ops/reductions.hpp"

namespace weft {
namespace {

using ad::VjpContext;

// The VJP of prod: for each element, `start` times the product of all the other elements along `dim`. It uses an
// up-sweep and a down-sweep over a binary tree. There is no division, so zeros need no special case at any order of
// derivative.
Variable products_of_the_others(const Variable& start, Variable factors, int dim) {
  struct Level {
    Variable left;
    Variable right;
    Size paired;
  };
  std::vector<Level> levels;
  // The tree is as deep as the largest size needs. A level with one factor, or none, passes it on.
  const Size count = factors.shape()[dim];
  const int64_t most = std::min(upper_bound(count), trace::kMaxElements);
  for (int64_t span = 1; span < most; span *= 2) {
    const Size half = floor_div(count + (2 * span - 1), 2 * span);
    const Size paired = factors.shape()[dim] - half;
    const Variable rest = piece(factors, {.dim = dim, .start = half, .length = paired});
    levels.push_back({.left = piece(factors, {.dim = dim, .start = 0, .length = half}),
                      .right = runtime::padded(rest, dim, 0, half - paired, ad::constant(factors.dtype(), 1)),
                      .paired = paired});
    factors = levels.back().left * levels.back().right;
  }
  Variable others = expand(start, factors.shape());
  for (; !levels.empty(); levels.pop_back()) {
    const Level& level = levels.back();
    const std::array halves{others * level.right,
                            piece(others * level.left, {.dim = dim, .start = 0, .length = level.paired})};
    others = ad::cat(halves, dim);
  }
  return others;
}

constexpr ad::Vjp kProduct{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                             return with_zero_curvature(
                                 at, products_of_the_others(at.gradient, at.saved[0], at.attribute()));
                           }};

// `factors` is the shape to read `input` in, and `shape` that of the result.
Tensor product(const Tensor& input, ShapeRef factors, int dim, ShapeRef shape, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(isIntegralType(input.dtype(), true) ? kInt64 : input.dtype());
  const Variable x = reshape(runtime::read_widened(input, result), factors);
  const Variable value = reduce(ScalarOp::mul, x.detached(), trace::only_dim(dim), true);
  return wrap(cast(reshape(with_vjp(kProduct, value, x, dim), shape), result));
}

}  // namespace

Tensor native::prod(const Tensor& input, optional<ScalarType> dtype) {
  return product(input, trace::numel(shape_of(input)), 0, {}, dtype);
}

Tensor native::prod(const Tensor& input, int64_t dim, bool keepdim, optional<ScalarType> dtype) {
  const int at = runtime::wrap_dim("prod", dim, input.dim());
  if (input.dim() == 0) return input.prod(dtype);
  return product(input, shape_of(input), at, trace::reduced_shape(shape_of(input), trace::only_dim(at), keepdim),
                 dtype);
}

}  // namespace weft
