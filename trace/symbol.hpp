// The representation of a symbolic Size: a polynomial over symbols.
#pragma once

#include <atomic>
#include <compare>
#include <functional>
#include <vector>

#include "trace/node.hpp"
#include "trace/size.hpp"

namespace weft::trace {

enum class SymbolKind : uint8_t {
  leaf,  // A number that a plan is given, or computes. It is never negative.
  floor_div,
  min,
  max,
};

struct Interval {
  int64_t lowest = 0;
  int64_t highest = 0;
};

// Only `specialization` and `position` ever change, and only under the evaluation lock.
struct Symbol : Counted<Symbol> {
  static constexpr int64_t kUnspecialized = -1;

  bool is_specialized() const { return specialization.load() != kUnspecialized; }

  SymbolKind kind = SymbolKind::leaf;
  Interval range;
  int64_t hint = 0;
  int64_t complexity = 1;  // The number of symbols in its expression tree.
  Size left, right;        // The operands, of all but a leaf.

  // The rest are a leaf's.
  int64_t id = 0;  // In a Graph, its position among the symbols. In the live graph, a later leaf has a higher one.
  Size bound;      // It never exceeds this.
  Value source;    // In the live graph: the int64 node that holds it, as element number `element`.
  int64_t element = 0;
  // Its value, once the program has asked for it, as with PyTorch's guard_int(). Later ops may rely on that value, so
  // plans see the number instead of the symbol.
  std::atomic<int64_t> specialization{kUnspecialized};
  int32_t position = -1;  // Its index in the current capture.
};

using Factors = SmallVector<Ref<Symbol>, 2>;

struct Monomial {
  int64_t coefficient = 0;
  Factors factors;  // In order.
};

struct Polynomial : Counted<Polynomial> {
  std::vector<Monomial> terms;  // In order of their factors, so the constant comes first. No coefficient is 0.
};

// A total order: leaves by id, and then derived symbols by structure.
std::strong_ordering compare(const Symbol& a, const Symbol& b);

Size size_of(Ref<Symbol> symbol);
// The inverse: null unless `size` is exactly one symbol.
const Symbol* sole_symbol(const Size& size);
// Without the coefficient.
Size product_of_factors(const Monomial& term);

// floor_div, min or max.
Size combine(SymbolKind kind, const Size& left, const Size& right);

// A size that is element number `element` of the int64 `source`. That must lie in [0, bound] whatever the data, even
// if it is poisoned, since a plan runs to its end either way.
Size computed_size(const Value& source, int64_t element, const Size& bound, int64_t hint);

// Symbol number `index` of a Graph.
Size graph_symbol(int64_t index, const Size& bound, int64_t hint);

// Visits each mention of a leaf, but not the leaves of its bound.
template <class Visit>
void for_each_leaf(const Size& size, const Visit& visit) {
  if (size.is_constant()) return;
  for (const Monomial& term : size.polynomial().terms) {
    for (const Ref<Symbol>& factor : term.factors) {
      if (factor->kind == SymbolKind::leaf) {
        visit(*factor);
      } else {
        for_each_leaf(factor->left, visit);
        for_each_leaf(factor->right, visit);
      }
    }
  }
}

// The same, over a node's shape and amount. A node depends on the sources of those leaves as it does on its operands.
template <class Visit>
void for_each_leaf(const Node& node, const Visit& visit) {
  for (const Size& extent : node.shape) for_each_leaf(extent, visit);
  for_each_leaf(node.amount, visit);
}
inline bool has_symbols(const Node& node) { return !is_constant(node.shape) || !node.amount.is_constant(); }

// `size` with each leaf replaced.
Size substitute(const Size& size, const std::function<Size(Symbol&)>& replacement);

// `size` with each specialized symbol replaced by its value.
Size specialized(const Size& size);

// The largest Symbol::complexity in `size`. The cost of arithmetic on a size is proportional to it.
int64_t complexity(const Size& size);

Interval range_of(const Size& size);

}  // namespace weft::trace
