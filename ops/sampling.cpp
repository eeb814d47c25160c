// Random ops whose distribution comes from their arguments, and dropout.
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <numbers>

#include "autograd/vjp.hpp"
#include "ops/creation.hpp"
#include "ops/elementwise.hpp"
#include "ops/math/search.hpp"
#include "ops/native.hpp"
#include "ops/random.hpp"
#include "ops/reductions.hpp"
#include "runtime/tensor/value_checks.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

using ad::constant;
using runtime::depending_on;
using runtime::draw_uniform;

void check_probability(const char* op, double p) {
  WEFT_CHECK(p >= 0 && p <= 1, op, ": the probability must be from 0 to 1, but it is ", p);
}

// A Bernoulli mask of `shape`.
Variable draw_successes(const char* op, ShapeRef shape, const Operand& p) {
  const Tensor* const tensor = p.tensor();
  if (tensor == nullptr) {
    const double chance = p.scalar().toDouble();
    check_probability(op, chance);
    // A float32 draw has 24 bits, which overstates a tiny probability. Above this one the relative error is under 1 in
    // 16,000.
    constexpr double kRare = 0x1p-10;
    const double rarer = std::min(chance, 1 - chance);
    const ScalarType dtype = rarer > 0 && rarer < kRare ? kFloat64 : kFloat32;
    return draw_uniform(shape, dtype) < argument(chance, dtype);
  }
  WEFT_CHECK(runtime::may_broadcast_to(shape_of(*tensor), shape), op, ": probabilities of shape ", tensor->sizes(),
             " do not broadcast to ", shape);
  const Variable chance =
      runtime::fitted_to_broadcast(op, runtime::read_floating(op, *tensor, tensor->dtype()).detached(), shape);
  const trace::Status check = runtime::check_reals(chance, 0, 1, "bernoulli", "a probability is not from 0 to 1");
  return draw_uniform(shape, kFloat64) < cast(depending_on(chance, check), kFloat64);
}

// Exponentially distributed, with mean 1, and never 0. They are float64, since 24 bits would cut both tails short.
Variable draw_exponential(ShapeRef shape) {
  return -pointwise(ScalarOp::log1p,
                    -pointwise(ScalarOp::max, draw_uniform(shape, kFloat64), constant(kFloat64, 0x1p-54)));
}

// Each element of a mask of `mask_shape` keeps or drops all that it broadcasts to. It multiplies, so NaN stays NaN.
Tensor drop(const char* op, const Tensor& input, double p, bool train, ShapeRef mask_shape) {
  check_probability(op, p);
  if (!train || p == 0) return input;
  const auto formula = [&](const Variable& x) {
    const Variable scale = argument(p == 1 ? 0 : 1 / (1 - p), x.dtype());
    return x * zero_where(draw_successes(op, mask_shape, p), scale);
  };
  return runtime::elementwise(op, runtime::Promotion::only_float, formula, input);
}

// A dropped element takes SELU's lower limit. An affine map then restores the mean and the variance.
Tensor alpha_drop(const char* op, const Tensor& input, double p, bool train, ShapeRef mask_shape) {
  check_probability(op, p);
  if (!train || p == 0) return input;
  constexpr double kDepth = 1.7580993408473766;
  const double scale = p == 1 ? 0 : 1 / std::sqrt(((kDepth * kDepth * p) + 1) * (1 - p));
  const auto formula = [&](const Variable& x) {
    const auto number = [&](double value) { return argument(value, x.dtype()); };
    const Variable is_dropped = draw_successes(op, mask_shape, p);
    return (x * zero_where(is_dropped, number(scale))) +
           select(is_dropped, number(kDepth * scale * (p - 1)), number(kDepth * scale * p));
  };
  return runtime::elementwise(op, runtime::Promotion::only_float, formula, input);
}

// One element for each channel of each sample.
Shape channel_mask_shape(const char* op, const Tensor& input) {
  WEFT_CHECK(input.dim() >= 2, op, ": needs 2 dims or more, but the shape is ", input.sizes());
  return trace::reduced_shape(shape_of(input), ~trace::all_dims(2), true);
}

}  // namespace

Tensor native::bernoulli(const Tensor& input, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  return wrap(
      ad::with_zero_gradient(cast(draw_successes("bernoulli", shape_of(input), input), input.dtype()), read(input)));
}

Tensor native::bernoulli(const Tensor& input, double p, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  return runtime::make_leaf_like(input, cast(draw_successes("bernoulli", shape_of(input), p), input.dtype()), {});
}

const Tensor& native::bernoulli_(const Tensor& input, const Operand& p, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  const bool joins = p.tensor() != nullptr && p.tensor()->dim() == 0 && p.tensor()->is_cpu();
  const Tensor moved = joins ? p.tensor()->to(input.device()) : Tensor();
  input.impl()->write("bernoulli_",
                      cast(draw_successes("bernoulli_", shape_of(input), joins ? Operand(moved) : p), input.dtype()));
  return input;
}

const Tensor& native::exponential_(const Tensor& input, double lambda, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  runtime::check_floating("exponential_", input.dtype());
  WEFT_CHECK(lambda > 0, "exponential_: the rate must be positive, but it is ", lambda);
  // Rounding to the tensor's dtype must not give 0 either: Gumbel noise takes the logarithm, and would be infinite.
  const double least_normal = input.dtype() == kFloat64 ? DBL_MIN : FLT_MIN;
  const double least = input.dtype() == kFloat16 ? 0x1p-24 : least_normal;
  const Variable waits = pointwise(ScalarOp::max, draw_exponential(shape_of(input)) / argument(lambda, kFloat64),
                                   constant(kFloat64, least));
  input.impl()->write("exponential_", cast(waits, input.dtype()));
  return input;
}

const Tensor& native::log_normal_(const Tensor& input, double mean, double std, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  runtime::check_floating("log_normal_", input.dtype());
  WEFT_CHECK(std > 0, "log_normal_: the standard deviation must be positive, but it is ", std);
  const Variable unit = runtime::draw_normal(shape_of(input), input.dtype());
  const Variable logarithm = (unit * argument(std, unit.dtype())) + argument(mean, unit.dtype());
  input.impl()->write("log_normal_", cast(pointwise(ScalarOp::exp, logarithm), input.dtype()));
  return input;
}

const Tensor& native::cauchy_(const Tensor& input, double median, double sigma, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  runtime::check_floating("cauchy_", input.dtype());
  WEFT_CHECK(sigma > 0, "cauchy_: sigma must be positive, but it is ", sigma);
  const Variable angle = (draw_uniform(shape_of(input), kFloat64) - 0.5) * std::numbers::pi;
  const Variable unit = pointwise(ScalarOp::sin, angle) / pointwise(ScalarOp::cos, angle);
  input.impl()->write("cauchy_", cast((unit * argument(sigma, kFloat64)) + argument(median, kFloat64), input.dtype()));
  return input;
}

const Tensor& native::geometric_(const Tensor& input, double p, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  WEFT_CHECK(p > 0 && p < 1, "geometric_: the probability must be between 0 and 1, but it is ", p);
  const Variable trials = draw_exponential(shape_of(input)) / argument(-std::log1p(-p), kFloat64);
  input.impl()->write("geometric_", cast(pointwise(ScalarOp::ceil, trials), input.dtype()));
  return input;
}

Tensor native::multinomial(const Tensor& input, int64_t num_samples, bool replacement,
                           const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  WEFT_CHECK(input.dim() == 1 || input.dim() == 2, "multinomial: needs a vector or a matrix, but the shape is ",
             input.sizes());
  const int last = trace::rank(shape_of(input)) - 1;
  const Size& given = shape_of(input)[last];
  const Size needed = runtime::clamped_size(replacement ? 1 : num_samples);
  WEFT_CHECK(num_samples > 0 && runtime::may_be_at_most(needed, given), "multinomial: cannot draw ", num_samples,
             " samples from ", input.size(-1), " classes");
  const Size classes = trace::max(given, needed);
  const Shape shape = trace::with_extent(shape_of(input), last, runtime::requested_size("multinomial", num_samples));
  trace::check_shape("multinomial", shape);

  Variable weights = cast(runtime::read_floating("multinomial", input, input.dtype()).detached(), kFloat64);
  const Variable check =
      runtime::check_at_most("multinomial", "needs {1} classes or more, but there are {2}", needed, given);
  weights = runtime::under(check, runtime::resized(weights, last, classes));
  const Variable zero = zero_like(weights);
  const Variable largest = reduce(ScalarOp::max, weights, trace::only_dim(last), true);
  const Variable is_valid =
      (zero <= weights) & (zero < largest) & (largest < constant(kFloat64, std::numeric_limits<double>::infinity()));
  weights = depending_on(
      weights, runtime::check_none(~is_valid, {.op = "multinomial",
                                               .text = "the weights must be finite, none negative and not all zero"}));

  if (replacement) {
    const Variable totals = ad::cumsum(weights, last);
    const Variable whole = piece(totals, {.dim = last, .start = classes - 1, .length = 1});
    const Variable targets = draw_uniform(shape, kFloat64) * whole;
    const Variable found = runtime::insertion_points(totals, targets, /*is_right=*/true);
    return runtime::wrap_beside(input, pointwise(ScalarOp::min, found, runtime::size_argument(classes - 1, kInt64)));
  }
  // Sampling without replacement by the exponential race (Gumbel top-k): sort the classes by Exp(1) / weight.
  const Variable order(trace::argsort((draw_exponential(weights.shape()) / weights).value, last, false));
  return wrap(piece(order, {.dim = last, .start = 0, .length = num_samples}));
}

Tensor native::normal(const Operand& mean, const Operand& std, const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  const runtime::Elementwise common("normal", runtime::Promotion::only_float, {&mean, &std});
  const Variable centre = common(mean);
  Variable spread = common(std).detached();
  if (std.tensor() == nullptr) {
    WEFT_CHECK(std.scalar().toDouble() >= 0, "normal: the standard deviation ", std.scalar(), " is negative");
  } else {
    spread = depending_on(spread, runtime::check_reals(spread, 0, std::numeric_limits<double>::infinity(), "normal",
                                                       "a standard deviation is negative"));
  }
  Shape shape = centre.shape();
  trace::broadcast_with(shape, spread.shape());
  const Variable draws = (runtime::draw_normal(shape, common.dtype()) * spread) + centre.detached();
  return runtime::as_row_major(
      common.finish(ad::with_zero_gradient(ad::with_zero_gradient(draws, centre), common(std))));
}

Tensor native::dropout(const Tensor& input, double p, bool train) {
  return drop("dropout", input, p, train, shape_of(input));
}

Tensor native::feature_dropout(const Tensor& input, double p, bool train) {
  return drop("feature_dropout", input, p, train, channel_mask_shape("feature_dropout", input));
}

Tensor native::alpha_dropout(const Tensor& input, double p, bool train) {
  return alpha_drop("alpha_dropout", input, p, train, shape_of(input));
}

Tensor native::feature_alpha_dropout(const Tensor& input, double p, bool train) {
  return alpha_drop("feature_alpha_dropout", input, p, train, channel_mask_shape("feature_alpha_dropout", input));
}

Tensor native::rrelu(const Tensor& input, const Scalar& lower, const Scalar& upper, bool training,
                     const optional<Generator>& generator) {
  const detail::GeneratorScope scope(generator);
  const double low = lower.toDouble();
  const double range = upper.toDouble() - low;
  WEFT_CHECK(range >= 0, "rrelu: lower is ", lower, ", which is above upper, ", upper);
  const auto formula = [&](const Variable& x) {
    const Variable share = training ? draw_uniform(x.shape(), x.dtype()) : constant(x.dtype(), 0.5);
    const Variable slope = (share * argument(range, x.dtype())) + argument(low, x.dtype());
    return piecewise_linear_input(x) * select(zero_like(x) < x, constant(x.dtype(), 1), slope);
  };
  return runtime::as_row_major(runtime::elementwise("rrelu", runtime::Promotion::only_float, formula, input));
}

}  // namespace weft
