#include "kernels/special_functions.hpp"

#include <boost/math/special_functions/bernoulli.hpp>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/special_functions/polygamma.hpp>
#include <cmath>
#include <limits>
#include <numbers>

namespace weft::kernels {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

namespace policies = boost::math::policies;

// A NaN or an infinity in place of an exception, and no detour through long double.
using Quiet =
    policies::policy<policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>,
                     policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>;

}  // namespace

double normal_quantile(double probability) {
  if (probability == 0 || probability == 1) return probability == 0 ? -kUnbounded : kUnbounded;
  if (std::isnan(probability)) return probability;
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, Quiet());
}

double scaled_bessel_i(int order, double x) {
  constexpr double kNearOverflow = 700;
  const double size = std::abs(x);
  double value = 0;
  if (size < kNearOverflow) {
    value = boost::math::cyl_bessel_i(order, size, Quiet()) * std::exp(-size);
  } else {
    // Hankel's asymptotic series.
    double term = 1 / std::sqrt(2 * std::numbers::pi * size);
    for (int k = 1; k <= 7; ++k) {
      value += term;
      term *= ((((2 * k) - 1) * ((2 * k) - 1)) - (4 * order * order)) / (8 * k * size);
    }
  }
  return order == 1 ? std::copysign(value, x) : value;
}

double incomplete_gamma(bool is_upper, bool is_for_float32, double a, double x) {
  if (std::isnan(a) || std::isnan(x) || a < 0 || x < 0 || (a == x && (a == 0 || std::isinf(a)))) return NAN;
  if (a == 0 || std::isinf(x)) return is_upper ? 0 : 1;
  if (x == 0 || std::isinf(a)) return is_upper ? 1 : 0;
  const auto with = [&](const auto& policy) {
    return is_upper ? boost::math::gamma_q(a, x, policy) : boost::math::gamma_p(a, x, policy);
  };
  return is_for_float32 ? with(policies::normalise<Quiet, policies::digits2<24>>::type()) : with(Quiet());
}

double polygamma(int order, double x) {
  if (std::isnan(x) || x == kUnbounded) return NAN;
  if (x <= 0 && x == std::floor(x)) return order % 2 == 0 ? -kUnbounded : kUnbounded;
  return boost::math::polygamma(order, x, Quiet());
}

// Boost has only Riemann's. This sums the first terms, and the rest by Euler and Maclaurin's formula.
double hurwitz_zeta(double s, double q) {
  if (std::isnan(s) || std::isnan(q) || s < 1) return NAN;
  if (s == 1 || (q <= 0 && q == std::floor(q))) return kUnbounded;
  if (q < 0) {
    if (s != std::floor(s)) return NAN;
    // The terms of the negative bases, as a difference of two series.
    const double fraction = q - std::floor(q);
    return hurwitz_zeta(s, fraction) + (std::pow(-1, s) * (hurwitz_zeta(s, 1 - fraction) - hurwitz_zeta(s, 1 - q)));
  }
  constexpr int kTerms = 10;
  double sum = 0;
  for (int k = 0; k < kTerms; ++k) sum += std::pow(q + k, -s);
  const double end = q + kTerms;
  const double last = std::pow(end, -s);
  sum += (std::pow(end, 1 - s) / (s - 1)) + (last / 2);
  double factor = last * s / (2 * end);
  for (int k = 1; k <= kTerms && last != 0; ++k) {
    sum += factor * boost::math::unchecked_bernoulli_b2n<double>(k);
    factor *= (s + (2 * k) - 1) * (s + (2 * k)) / (((2 * k) + 1) * ((2 * k) + 2) * end * end);
  }
  return sum;
}

}  // namespace weft::kernels
