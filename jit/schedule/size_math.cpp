#include "jit/schedule/size_math.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "jit/tuning/simplify.hpp"
#include "trace/symbol.hpp"

#include "jit/options.hpp"
#include "jit/tuning/cuda.hpp"

namespace weft::jit {
namespace {

using trace::Monomial;

// The greatest common divisor of the coefficients.
int64_t content(const Size& size) {
  if (size.is_constant()) return std::abs(size.constant());
  int64_t common = 0;
  for (const Monomial& term : size.polynomial().terms) common = std::gcd(common, term.coefficient);
  return common;
}

// The product of the symbols that divide both, and are never negative.
Size common_symbols(Size a, Size b) {
  Size common = 1;
  const trace::Factors candidates = a.polynomial().terms.back().factors;
  for (const auto& factor : candidates) {
    const Size symbol = trace::size_of(factor);
    const std::optional<Size> rest_of_a = exact_quotient(a, symbol);
    const std::optional<Size> rest_of_b = exact_quotient(b, symbol);
    if (!rest_of_a || !rest_of_b || factor->range.lowest < 0) continue;
    common *= symbol;
    a = *rest_of_a;
    b = *rest_of_b;
  }
  return common;
}

// The multiple of `divisor` that takes most away from the highest term of `dividend` that it can reduce, or 0.
Size next_quotient_term(const Size& dividend, const Size& divisor) {
  const int64_t coefficient =
      divisor.is_constant() ? divisor.constant() : divisor.polynomial().terms.back().coefficient;
  if (dividend.is_constant()) return divisor.is_constant() ? dividend.constant() / coefficient : 0;
  const Size factors = divisor.is_constant() ? 1 : product_of_factors(divisor.polynomial().terms.back());
  const std::vector<Monomial>& terms = dividend.polynomial().terms;
  for (const Monomial& term : std::views::reverse(terms)) {
    if (term.coefficient / coefficient == 0) continue;
    if (const std::optional<Size> rest = exact_quotient(product_of_factors(term), factors))
      return *rest * (term.coefficient / coefficient);
  }
  return 0;
}

}  // namespace

int64_t planning_size(const Size& size) {
  if (size.is_constant()) return std::abs(size.constant());
  const auto [lowest, highest] = trace::range_of(size);
  const int64_t least =
      std::min(content(size), Size::kLargest / tuning::kLeastPlanningSize) * tuning::kLeastPlanningSize;
  return std::clamp<int64_t>(std::max(std::abs(size_hint(size)), least), 1, std::max({-lowest, highest, int64_t{1}}));
}

Ints planning_size(ShapeRef sizes) {
  Ints values;
  for (const Size& size : sizes) values.push_back(planning_size(size));
  return values;
}

bool is_multiple(const Size& size, int64_t factor) {
  if (size.is_constant()) return size.constant() % factor == 0;
  return std::ranges::all_of(size.polynomial().terms,
                             [&](const trace::Monomial& term) { return term.coefficient % factor == 0; });
}

bool is_large_loop(ShapeRef extents, const Options& options) {
  return options.saves_any_memory || planning_size(trace::numel(extents)) >= tuning::kFewestPointsInLargeLoop;
}

int64_t constant_term(const Size& size) {
  if (size.is_constant()) return size.constant();
  const Monomial& first = size.polynomial().terms.front();
  return first.factors.empty() ? first.coefficient : 0;
}

Size common_divisor(const Size& a, const Size& b) {
  const int64_t number = std::gcd(content(a), content(b));
  if (a.is_constant() || b.is_constant()) return number;
  const Size rest_of_a = divide(a, content(a)).quotient;
  const Size rest_of_b = divide(b, content(b)).quotient;
  if (exact_quotient(rest_of_b, rest_of_a)) return rest_of_a * number;
  if (exact_quotient(rest_of_a, rest_of_b)) return rest_of_b * number;
  return common_symbols(rest_of_a, rest_of_b) * number;
}

Division divide(const Size& dividend, const Size& divisor) {
  if (dividend.is_constant() && divisor.is_constant()) {
    return {.quotient = dividend.constant() / divisor.constant(),
            .remainder = dividend.constant() % divisor.constant()};
  }
  Division result{.quotient = 0, .remainder = dividend};
  while (true) {
    const Size term = next_quotient_term(result.remainder, divisor);
    if (is_number(term, 0)) return result;
    result.quotient += term;
    result.remainder -= term * divisor;
  }
}

}  // namespace weft::jit
