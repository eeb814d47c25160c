// Running products and extremes, and differences.
#include "autograd/vjp.hpp"
#include "ops/composite.hpp"
#include "ops/indexing.hpp"
#include "ops/reductions.hpp"
#include "ops/windows.hpp"

namespace weft {
namespace {

Variable scanned(ScalarOp combiner, const Variable& source, int dim) {
  return Variable(trace::scan(combiner, source.value, dim));
}

Variable running_product(const Variable& factors, int dim);

// The gradient of factor i is the sum, over j >= i, of gradient j times the product up to j without factor i. Before
// the first zero, a division leaves the factor out. After it, the gradient is zero.
Variable product_gradient_by_division(const Variable& gradient, const Variable& factors, int dim) {
  const Variable is_zero = factors == zero_like(factors);
  const Variable zeros = ad::cumsum(cast(is_zero, kInt32), dim);
  const Variable is_early = zeros == zero_like(zeros);
  const Variable is_first_zero = is_zero & (zeros == ad::constant(kInt32, 1));
  const Variable terms =
      gradient * scanned(ScalarOp::mul, select(is_first_zero, ad::constant(factors.dtype(), 1), factors), dim);
  const Variable tails = ad::flip(ad::cumsum(ad::flip(only_where(is_early, terms), dim), dim), dim);
  const Variable late = reduce(ScalarOp::add, zero_where(is_early, terms), trace::only_dim(dim), true);
  return select(is_early, tails / factors, only_where(is_first_zero, late));
}

// The same with no division, so that higher derivatives are right at zeros too. It solves the recurrence
// r[i] = gradient[i] + factor[i + 1] * r[i + 1] by doubling, in a pass for each bit of the length.
Variable product_gradient_by_doubling(Variable sums, const Variable& factors, int dim) {
  const int64_t length = runtime::resolve(factors.shape()[dim]);
  const auto ahead = [&](const Variable& values, int64_t distance) {
    return ops::pad(values, dim, -distance, distance, zero_like(values));
  };
  Variable links = ahead(factors, 1);
  for (int64_t distance = 1; distance < length; distance *= 2) {
    sums = sums + (links * ahead(sums, distance));
    links = links * ahead(links, distance);
  }
  return sums * ops::pad(running_product(factors, dim), dim, 1, -1, ad::constant(factors.dtype(), 1));
}

constexpr ad::Vjp kCumprod{.saved = {.operands = 1},
                           .apply = [](const ad::VjpContext& at) -> ad::Gradients {
                             if (!at.create_graph)
                               return product_gradient_by_division(at.gradient, at.saved[0], at.attribute());
                             return product_gradient_by_doubling(at.gradient, at.saved[0], at.attribute());
                           },
                           .name = "CumprodBackward0"};

Variable running_product(const Variable& factors, int dim) {
  return with_vjp(kCumprod, scanned(ScalarOp::mul, factors, dim), factors, dim);
}

// The values are gathered, so that only the chosen elements get the gradient.
std::tuple<Tensor, Tensor> running_extreme(const char* name, ScalarOp op, const Tensor& input, int64_t dim) {
  const int at = runtime::wrap_dim(name, dim, input.dim());
  WEFT_CHECK(!input.is_complex(), name, ": complex tensors are not supported");
  const Variable values = runtime::at_least_1d(runtime::read_widened(input, input.dtype()));
  const Variable is_record = (values == scanned(op, values, at)) | is_nan(values);
  const Variable positions = runtime::along_dim(Variable(trace::iota(kInt64, values.shape()[at])), at, values.rank());
  const Variable indices = scanned(ScalarOp::max, only_where(is_record, positions), at);
  return {wrap(reshape(gather(runtime::at_least_1d(read(input)), at, indices), shape_of(input))),
          wrap(reshape(indices, shape_of(input)))};
}

}  // namespace

Tensor native::cumprod(const Tensor& input, int64_t dim, optional<ScalarType> dtype) {
  const ScalarType result = dtype.value_or(isIntegralType(input.dtype(), true) ? kInt64 : input.dtype());
  const int at = runtime::wrap_dim("cumprod", dim, input.dim());
  WEFT_CHECK(!isComplexType(result), "cumprod: complex tensors are not supported");
  const Variable factors = runtime::read_widened(input, result);
  return wrap(cast(input.dim() == 0 ? factors : running_product(factors, at), result));
}

std::tuple<Tensor, Tensor> native::cummax(const Tensor& input, int64_t dim) {
  return running_extreme("cummax", ScalarOp::max, input, dim);
}

std::tuple<Tensor, Tensor> native::cummin(const Tensor& input, int64_t dim) {
  return running_extreme("cummin", ScalarOp::min, input, dim);
}

// It adds neighbours in pairs, scans the pairs, and fills in the rest, so the work is twice the length. No one shift
// would keep every prefix from underflowing.
Tensor native::logcumsumexp(const Tensor& input, int64_t dim) {
  runtime::check_floating("logcumsumexp", input.dtype());
  const int at = runtime::wrap_dim("logcumsumexp", dim, input.dim());
  if (input.dim() == 0 || input.size(at) <= 1) return input.clone();
  // Where both terms are minus infinity, logaddexp's gradient would be NaN.
  const auto sum = [](const Tensor& a, const Tensor& b) {
    const Tensor is_empty = a.isneginf() & b.isneginf();
    return weft::where(is_empty, b, weft::logaddexp(a.masked_fill(is_empty, 0), b));
  };
  const Tensor x = runtime::in_compute_dtype(input);
  const int64_t pairs = x.size(at) / 2;
  const Tensor evens = x.slice(at, 0, nullopt, 2);
  const Tensor to_odds = sum(evens.slice(at, 0, pairs), x.slice(at, 1, nullopt, 2)).logcumsumexp(at);
  const Tensor to_evens =
      weft::cat({evens.slice(at, 0, 1), sum(to_odds.slice(at, 0, evens.size(at) - 1), evens.slice(at, 1))}, at);
  const Tensor woven = weft::stack({to_evens.slice(at, 0, pairs), to_odds}, at + 1).flatten(at, at + 1);
  return weft::cat({woven, to_evens.slice(at, pairs)}, at).to(input.dtype());
}

Tensor native::diff(const Tensor& input, int64_t n, int64_t dim, const optional<Tensor>& prepend,
                    const optional<Tensor>& append) {
  const int at = runtime::existing_dim("diff", dim, input);
  WEFT_CHECK(n >= 0, "diff: n must be at least 0, but it is ", n);
  if (n == 0) return input.clone();
  std::vector<Tensor> pieces{input};
  if (runtime::is_given(prepend)) pieces.insert(pieces.begin(), *prepend);
  if (runtime::is_given(append)) pieces.push_back(*append);
  Tensor result = pieces.size() == 1 ? input : weft::cat(pieces, at);
  for (int64_t rounds = n == 1 ? 1 : std::min(n, result.size(at)); rounds > 0; --rounds) {
    const Tensor later = result.slice(at, 1);
    const Tensor earlier = result.slice(at, 0, -1);
    result = result.dtype() == kBool ? later.logical_xor(earlier) : later - earlier;
  }
  return result;
}

}  // namespace weft
