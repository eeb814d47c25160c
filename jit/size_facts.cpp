#include "jit/size_facts.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "jit/tuning/simplify.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::GraphNode;
using trace::Monomial;
using trace::Primitive;
using trace::Size;
using trace::SymbolKind;

// A fact such as a*b - c raises the degree each time that it is used, and the polynomials would grow without end.
constexpr size_t kHighestDegree = 3;
// Scaling by more could overflow, and no proof about real layouts needs it.
constexpr int64_t kLargestScaled = int64_t{1} << 60;

bool can_scale(const Size& size, int64_t scale) {
  return std::ranges::all_of(size.polynomial().terms, [&](const Monomial& term) {
    return std::abs(term.coefficient) <= kLargestScaled / scale;
  });
}

size_t count_terms(const Size& size) { return size.is_constant() ? 0 : size.polynomial().terms.size(); }

size_t degree(const Size& size) {
  size_t highest = 0;
  if (size.is_constant()) return highest;
  for (const Monomial& term : size.polynomial().terms) highest = std::max(highest, term.factors.size());
  return highest;
}

// A start that is a scalar argument is unknown, but at least 0.
Size least_start(const GraphNode& start) { return start.op.primitive == Primitive::size ? start.amount : 0; }

}  // namespace

SizeFacts::SizeFacts(const Graph& graph)
    : spare_steps_(tuning::kSpareProofSteps + (tuning::kSpareProofStepsPerNode * graph.size())) {
  if (graph.symbols.empty()) return;
  for (const GraphNode& node : graph.nodes) learn_from(graph, node);
}

void SizeFacts::learn_from(const Graph& graph, const GraphNode& node) {
  for (const Size& extent : node.shape) learn(extent);
  const int dim = node.op.dim;
  const auto operand = [&](size_t i) -> const GraphNode& { return graph[node.operands[i]]; };
  switch (node.op.primitive) {
    case Primitive::piece:
      // A start that is an argument may differ on the plan's next use.
      learn_range(node.start_argument < 0 ? node.amount : 0, node.shape[dim], node.op.step, operand(0).shape[dim]);
      break;
    case Primitive::slice:
      learn_range(least_start(operand(1)), node.shape[dim], node.op.step, operand(0).shape[dim]);
      break;
    case Primitive::overwrite:
      learn_range(least_start(operand(2)), operand(1).shape[dim], node.op.step, node.shape[dim]);
      break;
    case Primitive::regions:
      for (size_t i = 0; i < node.operands.size(); i += 2)
        learn_range(least_start(operand(i + 1)), operand(i).shape[dim], node.op.step, node.shape[dim]);
      break;
    case Primitive::cat: {
      Size start = 0;
      for (const trace::NodeId piece : node.operands) {
        learn_range(start, graph[piece].shape[dim], 1, node.shape[dim]);
        start += graph[piece].shape[dim];
      }
      break;
    }
    default: break;
  }
}

void SizeFacts::learn_range(const Size& start, const Size& length, int32_t step, const Size& extent) {
  learn(start);
  learn(extent - start - ((length - 1) * std::abs(step)) - 1);
}

void SizeFacts::learn_definition(const trace::Symbol& symbol, const Size& value) {
  switch (symbol.kind) {
    case SymbolKind::leaf:
      if (!symbol.bound.is_constant()) learn(symbol.bound - value);
      break;
    case SymbolKind::floor_div:
      if (!symbol.right.is_constant() || symbol.right.constant() <= 0) break;
      learn(symbol.left - (value * symbol.right));
      learn(((value + 1) * symbol.right) - 1 - symbol.left);
      break;
    case SymbolKind::min:
      learn(symbol.left - value);
      learn(symbol.right - value);
      break;
    case SymbolKind::max:
      learn(value - symbol.left);
      learn(value - symbol.right);
      break;
  }
}

void SizeFacts::learn(const Size& fact) {
  if (fact.is_constant() || !facts_.insert(fact).second) return;
  for (const Monomial& term : fact.polynomial().terms) {
    if (term.coefficient < 0 && term.factors.empty()) limits_[1].push_back(fact);
    for (const auto& factor : term.factors) {
      const Size symbol = trace::size_of(factor);
      if (term.coefficient < 0) limits_[symbol].push_back(fact);
      learn_definition(*factor, symbol);
    }
  }
}

bool SizeFacts::is_never_negative(const Size& size) const {
  if (size.is_constant()) return size.constant() >= 0;
  if (const auto known = answers_.find(size); known != answers_.end()) return known->second;
  const auto steps =
      static_cast<int>(std::clamp<int64_t>(spare_steps_, tuning::kFewestProofSteps, tuning::kMostProofSteps));
  int steps_left = steps;
  const bool holds = trace::is_at_most(0, size) || search(size, 0, steps_left);
  if (!holds) spare_steps_ -= steps - steps_left;
  answers_.emplace(size, holds);
  return holds;
}

// A depth-first search that subtracts multiples of facts from `size` until the remainder is plainly not negative.
bool SizeFacts::search(const Size& size, int depth, int& steps_left) const {
  if (size.is_constant()) return size.constant() >= 0;
  if (facts_.contains(size) || trace::range_of(size).lowest >= 0) return true;
  if (trace::size_hint(size) < 0 || depth == tuning::kLongestProof || --steps_left < 0) return false;
  const std::vector<Monomial>& terms = size.polynomial().terms;
  for (const Monomial& term : std::views::reverse(terms)) {
    if (term.coefficient > 0) continue;
    for (const Size& rest : remainders(size, term)) {
      if (search(rest, depth + 1, steps_left)) return true;
    }
    if (steps_left < 0) break;
  }
  return false;
}

// What is left of `size` after each fact that cancels its `negative` term, with the simplest first.
std::vector<Size> SizeFacts::remainders(const Size& size, const Monomial& negative) const {
  const Size factors = product_of_factors(negative);
  const size_t highest_degree = std::max(kHighestDegree, degree(size));
  std::vector<Size> rests;
  const auto cancel_with = [&](const Size& fact, const Monomial& term) {
    const std::optional<Size> multiple = exact_quotient(factors, product_of_factors(term));
    if (!multiple || trace::range_of(*multiple).lowest < 0) return;
    if (degree(fact) + degree(*multiple) > highest_degree) return;
    const int64_t common = std::gcd(negative.coefficient, term.coefficient);
    const int64_t size_scale = -term.coefficient / common;
    const int64_t fact_scale = -negative.coefficient / common;
    if (can_scale(size, size_scale) && can_scale(fact, fact_scale))
      rests.push_back((size * size_scale) - (fact * fact_scale * *multiple));
  };
  const auto cancel_by = [&](const Size& key) {
    const auto found = limits_.find(key);
    if (found == limits_.end()) return;
    for (const Size& fact : found->second) {
      for (const Monomial& term : fact.polynomial().terms) {
        if (term.coefficient < 0 && term.factors.empty() == key.is_constant()) cancel_with(fact, term);
      }
    }
  };
  for (const auto& factor : negative.factors) cancel_by(trace::size_of(factor));
  cancel_by(1);
  std::ranges::stable_sort(rests, {}, count_terms);
  return rests;
}

}  // namespace weft::jit
