#include "trace/size_equations.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <unordered_set>
#include <utility>

namespace weft::trace {
namespace {

// Every subset of an equation's unknowns is tried as a product.
constexpr size_t kMostUnknownsInProducts = 8;

// The terms whose one factor is in no other term, and whose coefficient divides all the others.
std::vector<const Monomial*> solvable_terms(const Polynomial& polynomial) {
  int64_t common = 0;
  std::unordered_set<int64_t> in_products;
  for (const Monomial& term : polynomial.terms) {
    common = std::gcd(common, term.coefficient);
    if (term.factors.size() < 2) continue;
    for (const Ref<Symbol>& factor : term.factors) in_products.insert(factor->id);
  }
  std::vector<const Monomial*> solvable;
  for (const Monomial& term : polynomial.terms) {
    if (term.factors.size() == 1 && std::abs(term.coefficient) == common && !in_products.contains(term.factors[0]->id))
      solvable.push_back(&term);
  }
  return solvable;
}

std::vector<Size> leaves_of(const Size& size) {
  std::vector<Size> leaves;
  std::unordered_set<int64_t> seen;
  for_each_leaf(size, [&](Symbol& leaf) {
    if (seen.insert(leaf.id).second) leaves.push_back(size_of(Ref<Symbol>(&leaf)));
  });
  return leaves;
}

}  // namespace

SizeEquations::SizeEquations(size_t first_id, size_t samples)
    : first_id_(static_cast<int64_t>(first_id)), samples_(samples, std::vector<int64_t>(first_id)) {}

Size SizeEquations::add_unknown(const Column& values) {
  Size symbol = graph_symbol(first_id_ + std::ssize(unknowns_), Size::kLargest, values.back());
  unknowns_.push_back({.symbol = symbol, .solution = symbol, .origin = unknowns_.size()});
  for (size_t sample = 0; sample < samples_.size(); ++sample) samples_[sample].push_back(values[sample]);
  return symbol;
}

std::optional<Column> SizeEquations::values_of(const Size& size) const {
  bool has_others = false;
  for_each_leaf(size, [&](const Symbol& leaf) { has_others |= !is_unknown(leaf); });
  if (has_others) return std::nullopt;
  Column values;
  for (const std::vector<int64_t>& sample : samples_) values.push_back(value_at(size, sample));
  return values;
}

void SizeEquations::equate(const Size& a, const Size& b, const Size& preferred) {
  for (const Size& zero : coefficients_of(a - b)) {
    if (holds(zero) && !eliminate(zero, preferred)) unsolved_.push_back(zero);
  }
}

void SizeEquations::solve_the_rest() {
  for (const Size& zero : std::exchange(unsolved_, {})) {
    if (!eliminate(zero) && !solve_by_products(zero, false)) solve_by_products(zero, true);
  }
}

// Sees `size` as a polynomial over the other symbols, whose coefficients are polynomials over the unknowns.
std::vector<Size> SizeEquations::coefficients_of(const Size& size) const {
  if (size.is_constant()) return {};
  const auto is_plain = [&](const Monomial& term) {
    return std::ranges::all_of(term.factors, [&](const Ref<Symbol>& factor) { return is_unknown(*factor); });
  };
  if (std::ranges::all_of(size.polynomial().terms, is_plain)) return {size};

  std::vector<Size> others;
  std::vector<Size> coefficients;
  for (const Monomial& term : size.polynomial().terms) {
    Size other = 1;
    Size coefficient = term.coefficient;
    for (const Ref<Symbol>& factor : term.factors) (is_unknown(*factor) ? coefficient : other) *= size_of(factor);
    const auto index = static_cast<size_t>(std::ranges::find(others, other) - others.begin());
    if (index == others.size()) {
      others.push_back(other);
      coefficients.emplace_back();
    }
    coefficients[index] += coefficient;
  }
  return coefficients;
}

Size SizeEquations::solved(const Size& size) const {
  return substitute(size, [&](const Symbol& unknown) { return unknowns_[index_of(unknown)].solution; });
}

bool SizeEquations::holds(const Size& zero) const {
  return std::ranges::all_of(samples_, [&](const std::vector<int64_t>& sample) { return value_at(zero, sample) == 0; });
}

bool SizeEquations::eliminate(const Size& zero, const Size& preferred) {
  const Size rest = solved(zero);
  if (rest.is_constant()) return rest == 0;
  const std::vector<const Monomial*> solvable = solvable_terms(rest.polynomial());
  if (solvable.empty()) return false;
  const auto found = std::ranges::find(solvable, sole_symbol(preferred),
                                       [](const Monomial* term) -> const Symbol* { return term->factors[0].get(); });
  const Monomial& term = found == solvable.end() ? *solvable.back() : **found;
  const Size scaled =
      std::abs(term.coefficient) == 1 ? rest * term.coefficient : exact_quotient(rest, term.coefficient).value_or(0);
  assign(index_of(*term.factors[0]), size_of(term.factors[0]) - scaled);
  return true;
}

void SizeEquations::assign(size_t index, const Size& solution) {
  std::vector<size_t> changed = std::exchange(unknowns_[index].users, {});
  std::ranges::sort(changed);
  changed.erase(std::ranges::unique(changed).begin(), changed.end());
  unknowns_[index].solution = solution;
  for (const size_t user : changed) unknowns_[user].solution = solved(unknowns_[user].solution);
  changed.push_back(index);
  for_each_leaf(solution, [&](const Symbol& unknown) {
    std::vector<size_t>& users = unknowns_[index_of(unknown)].users;
    users.insert(users.end(), changed.begin(), changed.end());
  });
}

// A reshape from [a, b, c] to [d, 4, e] says only that a*b*c = 4*d*e. The samples may add that d = a*b.
bool SizeEquations::solve_by_products(const Size& zero, bool may_divide) {
  const std::vector<Size> leaves = leaves_of(zero);
  if (leaves.size() > kMostUnknownsInProducts) return false;
  for (size_t subset = 1; subset < size_t{1} << leaves.size(); ++subset) {
    std::vector<Size> factors;
    std::vector<Size> others;
    for (size_t i = 0; i < leaves.size(); ++i) (((subset >> i) & 1) != 0 ? factors : others).push_back(leaves[i]);
    for (const Size& unknown : others) try_product(unknown, factors, may_divide);
    if (eliminate(zero)) return true;
  }
  return false;
}

// Solves for `unknown`, if in every sample it is the same fraction of the product.
void SizeEquations::try_product(const Size& unknown, const std::vector<Size>& factors, bool may_divide) {
  const Size product = numel(factors);
  const auto sample =
      std::ranges::find_if(samples_, [&](const auto& values) { return value_at(product, values) != 0; });
  if (sample == samples_.end()) return;
  const int64_t common = std::gcd(value_at(unknown, *sample), value_at(product, *sample));
  const int64_t divisor = value_at(product, *sample) / common;
  const Size zero = (unknown * divisor) - (product * (value_at(unknown, *sample) / common));
  if ((divisor != 1 && !may_divide) || !holds(zero) || eliminate(zero, unknown) || divisor == 1) return;
  make_a_multiple(factors, divisor);
  eliminate(zero, unknown);
}

// Makes the first candidate that `divisor` always divides a multiple of a new unknown.
void SizeEquations::make_a_multiple(const std::vector<Size>& candidates, int64_t divisor) {
  for (const Size& candidate : candidates) {
    const size_t origin = index_of(*sole_symbol(candidate));
    Column quotients;
    for (const std::vector<int64_t>& sample : samples_) {
      if (value_at(candidate, sample) % divisor == 0) quotients.push_back(value_at(candidate, sample) / divisor);
    }
    if (quotients.size() < samples_.size()) continue;
    const Size quotient = add_unknown(quotients);
    unknowns_.back().origin = origin;
    unknowns_.back().divisor = divisor;
    eliminate(candidate - (quotient * divisor), candidate);
    return;
  }
}

}  // namespace weft::trace
