// The inverse hyperbolic functions, and the special functions.
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "autograd/vjp.hpp"
#include "ops/composite.hpp"
#include "ops/elementwise.hpp"
#include "ops/math/special.hpp"

namespace weft {
namespace {

using ad::constant;
using ad::Vjp;
using ad::VjpContext;
using runtime::elementwise;
using runtime::Promotion;
using std::numbers::pi;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

Variable like(const Variable& x, double number) { return constant(x.dtype(), number); }
Variable with_sign_of(const Variable& x, const Variable& magnitude) {
  return select(x < zero_like(x), -magnitude, magnitude);
}

// By Horner's rule, with the constant term first.
Variable polynomial(const Variable& x, std::initializer_list<double> coefficients) {
  Variable sum = like(x, *std::rbegin(coefficients));
  for (auto next = std::rbegin(coefficients) + 1; next != std::rend(coefficients); ++next) sum = (sum * x) + *next;
  return sum;
}

// ---- Inverse hyperbolic functions ----

// log(1 + excess), where 1 + excess is x + sqrt(x² ± 1). For a large x that is log(2x), and the square may overflow.
Variable log_of_sum_with_root(const Variable& x, const Variable& excess) {
  const Variable is_large = like(x, 1e9) < x;
  return pointwise(ScalarOp::log1p, select(is_large, x - 1, excess)) + only_where(is_large, like(x, std::numbers::ln2));
}

constexpr Vjp kAsinh{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       return at.gradient / pointwise(ScalarOp::sqrt, (at.saved[0] * at.saved[0]) + 1);
                     }};

constexpr Vjp kAcosh{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       const Variable x = pointwise(ScalarOp::abs, at.saved[0]);
                       return at.gradient / pointwise(ScalarOp::sqrt, (x - 1) * (x + 1));
                     }};

constexpr Vjp kAtanh{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       return at.gradient / ((1 - at.saved[0]) * (at.saved[0] + 1));
                     }};

// ---- The inverse of erf ----

constexpr double kHalfRootPi = 0.5 / std::numbers::inv_sqrtpi;

constexpr Vjp kErfinv{.saved = {.operands = 0, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                        return at.gradient * pointwise(ScalarOp::exp, at.result * at.result) * kHalfRootPi;
                      }};

// Winitzki's approximation has three digits, and each step of Halley's method about triples them.
Variable inverse_of_erf(const Variable& y, int steps) {
  constexpr double kA = 0.147;
  const Variable depth = -pointwise(ScalarOp::log1p, -(y * y));
  const Variable middle = (2 / (pi * kA)) - (depth * 0.5);
  const Variable square =
      depth * (1 / kA) / (pointwise(ScalarOp::sqrt, (middle * middle) + (depth * (1 / kA))) + middle);
  Variable x = with_sign_of(y, pointwise(ScalarOp::sqrt, square));
  for (int step = 0; step < steps; ++step) {
    const Variable newton = (pointwise(ScalarOp::erf, x) - y) * pointwise(ScalarOp::exp, x * x) * kHalfRootPi;
    x = x - (newton / ((x * newton) + 1));
  }
  return select(pointwise(ScalarOp::abs, y) == like(y, 1), y * kUnbounded, x);
}

// ---- The complement of erf ----

// For x >= 0, (x + 1/2) erfcx(x) is nearly constant, and smooth in t = (x - k) / (x + k). This is Shepherd and
// Laframboise's change of variable.
constexpr double kErfcxCentre = 3.75;

// That function's Chebyshev coefficients, from its values at the Chebyshev nodes.
std::vector<double> fit_erfcx() {
  constexpr int kNodes = 32;
  std::vector<long double> sums(kNodes);
  for (int node = 0; node < kNodes; ++node) {
    const long double angle = std::numbers::pi_v<long double> * (node + 0.5L) / kNodes;
    const long double x = kErfcxCentre * (1 + std::cos(angle)) / (1 - std::cos(angle));
    // Laplace's continued fraction, where exp(x²) would lose digits or overflow.
    long double tail = x;
    for (int depth = 100; depth > 0; --depth) tail = x + (depth / (2 * tail));
    const long double erfcx = x < 3 ? std::exp(x * x) * std::erfc(x) : std::numbers::inv_sqrtpi_v<long double> / tail;
    for (int k = 0; k < kNodes; ++k) sums[k] += (x + 0.5L) * erfcx * std::cos(k * angle) * (k == 0 ? 1 : 2) / kNodes;
  }
  return {sums.begin(), sums.end()};
}

// By Clenshaw's recurrence.
Variable erfcx_of_magnitude(const Variable& given) {
  static const auto* const coefficients = new std::vector<double>(fit_erfcx());
  const Variable x = pointwise(ScalarOp::abs, given.detached());
  const Variable t = 1 - ((2 * kErfcxCentre) / (x + kErfcxCentre));
  const int degree = x.dtype() == kFloat32 ? 11 : 24;
  Variable later = zero_like(x);
  Variable sum = like(x, (*coefficients)[degree]);
  for (int k = degree - 1; k >= 0; --k)
    later = std::exchange(sum, (sum * (k == 0 ? t : t + t)) - later + (*coefficients)[k]);
  return sum / (x + 0.5);
}

Variable gaussian(const Variable& x) { return pointwise(ScalarOp::exp, -(x * x)); }

constexpr Vjp kErfc{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                      return at.gradient * gaussian(at.saved[0]) * (-1 / kHalfRootPi);
                    }};

Variable erfc_of(const Variable& x) {
  const Variable tail = erfcx_of_magnitude(x) * gaussian(x.detached());
  return with_vjp(kErfc, select(x < zero_like(x), 2 - tail, tail), x);
}

// For a large x the usual formula cancels, and its asymptotic series takes over.
Variable erfcx_slope(const Variable& x, const Variable& value) {
  const Variable is_large = like(x, x.dtype() == kFloat32 ? 6 : 40) < x;
  const Variable r = 1 / select(is_large, x, like(x, 1));
  const Variable series = r * r * polynomial(r * r, {-1, 3.0 / 2, -15.0 / 4, 105.0 / 8, -945.0 / 16, 10395.0 / 32});
  return select(is_large, series * std::numbers::inv_sqrtpi, (x * value * 2) - (1 / kHalfRootPi));
}

constexpr Vjp kErfcx{.saved = {.operands = 1, .result = true}, .apply = [](const VjpContext& at) -> ad::Gradients {
                       return at.gradient * erfcx_slope(at.saved[0], at.result);
                     }};

Variable erfcx_of(const Variable& given) {
  const Variable x = given.detached();
  const Variable tail = erfcx_of_magnitude(x);
  return with_vjp(kErfcx, select(x < zero_like(x), (pointwise(ScalarOp::exp, x * x) * 2) - tail, tail), given);
}

// The density over the probability. Each side of 0 has a form in which nothing overflows or cancels.
constexpr Vjp kLogNdtr{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                         const Variable t = at.saved[0] * (-1 / std::numbers::sqrt2);
                         const Variable is_tail = zero_like(t) < t;
                         const Variable body = zero_where(is_tail, t);
                         const Variable ratio =
                             select(is_tail, 1 / erfcx_of(only_where(is_tail, t)), gaussian(body) / erfc_of(body));
                         return at.gradient * ratio * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
                       }};

Variable log_ndtr_of(const Variable& x) {
  const Variable t = x.detached() * (-1 / std::numbers::sqrt2);
  const Variable half = erfcx_of_magnitude(t) * 0.5;
  return with_vjp(kLogNdtr,
                  select(zero_like(t) < t, pointwise(ScalarOp::log, half) - (t * t),
                         pointwise(ScalarOp::log1p, -(half * gaussian(t)))),
                  x);
}

// ---- The logarithm of the gamma function, and its derivatives ----

// Each is computed in float64, by its asymptotic series. An argument below a half is first reflected, and one below
// kShift is raised by that much, with the function's recurrence.
struct GammaArgument {
  static constexpr int kShift = 10;

  explicit GammaArgument(const Variable& given) : x(cast(given, kFloat64)), is_reflected(x < like(x, 0.5)) {
    const Variable positive = select(is_reflected, 1 - x, x);
    is_raised = positive < like(x, kShift);
    low = select(is_raised, positive, like(x, 1));
    high = select(is_raised, positive + kShift, positive);
    angle = select(is_reflected, x - pointwise(ScalarOp::round, x.detached()), like(x, 0.5)) * pi;
  }

  Variable x;
  Variable is_reflected;
  Variable is_raised;
  Variable low;    // Before it is raised. Where it is not, this is 1, so that the unused terms have finite gradients.
  Variable high;   // The series' argument.
  Variable angle;  // pi times x, less a whole number of half turns.
};

Variable trigamma_of(const Variable& given) {
  const GammaArgument at(given);
  const Variable r = 1 / at.high;
  const Variable tail = polynomial(r * r, {1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66, -691.0 / 2730, 7.0 / 6});
  Variable steps = 1 / (at.low * at.low);
  for (int k = 1; k < GammaArgument::kShift; ++k) steps = steps + (1 / ((at.low + k) * (at.low + k)));
  const Variable positive = r + (r * r * ((r * tail) + 0.5)) + only_where(at.is_raised, steps);
  const Variable sine = pointwise(ScalarOp::sin, at.angle);
  return cast(select(at.is_reflected, ((pi * pi) / (sine * sine)) - positive, positive), given.dtype());
}

constexpr Vjp kDigamma{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                         return at.gradient * trigamma_of(at.saved[0]);
                       }};

Variable digamma_of(const Variable& given) {
  const GammaArgument at(given.detached());
  const Variable r = 1 / at.high;
  const Variable tail =
      polynomial(r * r, {1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760, 1.0 / 12});
  // The sum of the reciprocals, as one fraction.
  Variable numerator = like(r, 1);
  Variable denominator = at.low;
  for (int k = 1; k < GammaArgument::kShift; ++k) {
    numerator = (numerator * (at.low + k)) + denominator;
    denominator = denominator * (at.low + k);
  }
  const Variable positive =
      pointwise(ScalarOp::log, at.high) - (r * ((r * tail) + 0.5)) - only_where(at.is_raised, numerator / denominator);
  const Variable cotangent = pointwise(ScalarOp::cos, at.angle) / pointwise(ScalarOp::sin, at.angle);
  const Variable at_pole = select(at.x == zero_like(r), -1 / at.x, like(r, kUndefined));
  const Variable reflected = select(at.angle == zero_like(r), at_pole, positive - (cotangent * pi));
  return with_vjp(kDigamma, cast(select(at.is_reflected, reflected, positive), given.dtype()), given);
}

constexpr Vjp kLgamma{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                        return at.gradient * digamma_of(at.saved[0]);
                      }};

Variable log_gamma_of(const Variable& given) {
  const GammaArgument at(given.detached());
  const Variable r = 1 / at.high;
  const Variable tail =
      polynomial(r * r, {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156});
  const Variable stirling =
      ((at.high - 0.5) * (pointwise(ScalarOp::log, at.high) - 1)) + (r * tail) + ((std::log(2 * pi) - 1) / 2);
  Variable rising = at.low;
  for (int k = 1; k < GammaArgument::kShift; ++k) rising = rising * (at.low + k);
  const Variable factor =
      select(at.is_reflected, pi / pointwise(ScalarOp::abs, pointwise(ScalarOp::sin, at.angle)), like(r, 1));
  const Variable difference = stirling - pointwise(ScalarOp::log, select(at.is_raised, rising, like(r, 1)) * factor);
  const Variable finite = select(at.is_reflected, -difference, difference);
  const Variable value = select(pointwise(ScalarOp::abs, at.x) == like(r, kUnbounded), like(r, kUnbounded),
                                zero_where((at.x == like(r, 1)) | (at.x == like(r, 2)), finite));
  return with_vjp(kLgamma, cast(value, given.dtype()), given);
}

}  // namespace

Tensor native::asinh(const Tensor& input) {
  const auto formula = [](const Variable& given) {
    const Variable x = pointwise(ScalarOp::abs, given.detached());
    const Variable excess = x + (x * x / (pointwise(ScalarOp::sqrt, (x * x) + 1) + 1));
    return with_vjp(kAsinh, with_sign_of(given, log_of_sum_with_root(x, excess)), given);
  };
  return elementwise("asinh", Promotion::to_float, formula, input);
}

Tensor native::acosh(const Tensor& input) {
  const auto formula = [](const Variable& given) {
    const Variable x = given.detached();
    const Variable excess = (x - 1) + pointwise(ScalarOp::sqrt, (x - 1) * (x + 1));
    return with_vjp(kAcosh, select(x < like(x, 1), like(x, kUndefined), log_of_sum_with_root(x, excess)), given);
  };
  return elementwise("acosh", Promotion::to_float, formula, input);
}

Tensor native::atanh(const Tensor& input) {
  const auto formula = [](const Variable& given) {
    const Variable x = pointwise(ScalarOp::abs, given.detached());
    return with_vjp(kAtanh, with_sign_of(given, pointwise(ScalarOp::log1p, x / (1 - x) * 2) * 0.5), given);
  };
  return elementwise("atanh", Promotion::to_float, formula, input);
}

Tensor native::sinc(const Tensor& input) {
  // Near 0, the quotient's derivative would cancel. The series has none of that.
  const auto formula = [](const Variable& x) {
    const Variable is_small = pointwise(ScalarOp::abs, x.detached()) < like(x, 0.01);
    const Variable near = only_where(is_small, x) * pi;
    const Variable far = select(is_small, like(x, 1), x) * pi;
    return select(is_small, polynomial(near * near, {1, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880}),
                  pointwise(ScalarOp::sin, far) / far);
  };
  return elementwise("sinc", Promotion::to_float, formula, input);
}

Tensor native::erfinv(const Tensor& input) {
  const auto formula = [](const Variable& y) {
    const Variable x = inverse_of_erf(cast(y.detached(), kFloat64), y.dtype() == kFloat64 ? 3 : 2);
    return with_vjp(kErfinv, cast(x, y.dtype()), y);
  };
  return elementwise("erfinv", Promotion::to_float, formula, input);
}

Tensor native::lgamma(const Tensor& input) { return elementwise("lgamma", Promotion::to_float, log_gamma_of, input); }
Tensor native::digamma(const Tensor& input) { return elementwise("digamma", Promotion::to_float, digamma_of, input); }

Tensor runtime::trigamma(const Tensor& input) {
  return elementwise("polygamma", Promotion::to_float, trigamma_of, input);
}

Tensor native::mvlgamma(const Tensor& input, int64_t p) {
  WEFT_CHECK(p >= 1 && input.dtype() != kBool, "mvlgamma: needs numbers and a positive p, but got ",
             dtype_name(input.dtype()), " and ", p);
  const Tensor x = runtime::in_floating_dtype(input);
  const Tensor wide = runtime::in_compute_dtype(x);
  const auto size = static_cast<double>(p);
  return ((wide.unsqueeze(-1) - (weft::arange(p, wide.options()) / 2)).lgamma().sum(-1) +
          (size * (size - 1) * std::log(pi) / 4))
      .to(x.dtype());
}

Tensor native::erfc(const Tensor& input) { return elementwise("erfc", Promotion::to_float, erfc_of, input); }
Tensor native::special_erfcx(const Tensor& input) {
  return elementwise("special_erfcx", Promotion::to_float, erfcx_of, input);
}

Tensor native::special_ndtr(const Tensor& input) {
  const auto formula = [](const Variable& x) { return erfc_of(x * (-1 / std::numbers::sqrt2)) * 0.5; };
  return elementwise("special_ndtr", Promotion::to_float, formula, input);
}

Tensor native::special_log_ndtr(const Tensor& input) {
  return elementwise("special_log_ndtr", Promotion::to_float, log_ndtr_of, input);
}

Tensor native::special_entr(const Tensor& input) {
  static constexpr Vjp kEntr{.saved = {.operands = 1}, .apply = [](const VjpContext& at) -> ad::Gradients {
                               return -(at.gradient * (pointwise(ScalarOp::log, at.saved[0]) + 1));
                             }};
  const auto formula = [](const Variable& given) {
    const Variable x = given.detached();
    const Variable value = zero_where(x == zero_like(x), -(x * pointwise(ScalarOp::log, x)));
    return with_vjp(kEntr, select(x < zero_like(x), like(x, -kUnbounded), value), given);
  };
  return elementwise("special_entr", Promotion::to_float, formula, input);
}

}  // namespace weft
