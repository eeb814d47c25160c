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

// `shared` is as long along `dim` as each half of `halves`. Each half of the result is `shared` times the other half.
Variable times_other_half(const Variable& shared, const Variable& halves, int dim) {
  // A cat fuses with its neighbours, but the compiler cuts nested ones into single elements, so only a few may be.
  constexpr int64_t kWidestCat = 4;
  const ShapeRef shape = shared.shape();
  const Size& half = shape[dim];
  if (is_at_most(half, kWidestCat)) {
    const auto times_half = [&](const Size& start) {
      return shared * piece(halves, {.dim = dim, .start = start, .length = half});
    };
    return ad::cat(std::array{times_half(half), times_half(0)}, dim);
  }
  const Size outer = trace::numel(shape.slice(0, dim));
  const Size inner = trace::numel(shape.slice(dim));
  return reshape(reshape(shared, {outer, 1, inner}) * ad::flip(reshape(halves, {outer, 2, inner}), 1), halves.shape());
}

// The VJP of prod: for each element, `start` times the product of all the other elements along `dim`. It uses an
// up-sweep and a down-sweep over a binary tree. There is no division, so zeros need no special case at any order of
// derivative.
Variable products_of_the_others(const Variable& start, Variable factors, int dim) {
  struct Level {
    Variable halves;  // The factors. An odd count of them is padded with a 1.
    Shape shape;      // Theirs before that.
  };
  std::vector<Level> levels;
  // The tree is as deep as the largest size needs. A level with one factor, or none, passes it on.
  const Size count = factors.shape()[dim];
  const int64_t most = std::min(upper_bound(count), trace::kMaxElements);
  for (int64_t span = 1; span < most; span *= 2) {
    const Size half = floor_div(count + (2 * span - 1), 2 * span);
    const Variable even =
        runtime::padded(factors, dim, 0, (2 * half) - factors.shape()[dim], ad::constant(factors.dtype(), 1));
    levels.push_back({.halves = even, .shape = factors.shape()});
    factors = piece(even, {.dim = dim, .start = 0, .length = half}) *
              piece(even, {.dim = dim, .start = half, .length = half});
  }
  Variable others = expand(start, factors.shape());
  for (; !levels.empty(); levels.pop_back()) {
    const auto& [halves, shape] = levels.back();
    others = piece(times_other_half(others, halves, dim), {.dim = dim, .start = 0, .length = shape[dim]});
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
