// Making symbols, and replacing them.
#include "trace/symbol.hpp"

#include <algorithm>

namespace weft::trace {
namespace {

int64_t apply(SymbolKind kind, int64_t a, int64_t b) {
  if (kind == SymbolKind::min) return std::min(a, b);
  if (kind == SymbolKind::max) return std::max(a, b);
  if (b == 0) return 0;
  const bool rounded_up = a % b != 0 && (a < 0) != (b < 0);
  return (a / b) - (rounded_up ? 1 : 0);
}

Interval range_after(SymbolKind kind, Interval a, Interval b) {
  if (kind != SymbolKind::floor_div)
    return {.lowest = apply(kind, a.lowest, b.lowest), .highest = apply(kind, a.highest, b.highest)};
  if (b.lowest < 0) return {.lowest = -Size::kLargest, .highest = Size::kLargest};
  const int64_t least_divisor = std::max<int64_t>(b.lowest, 1);
  return {.lowest = std::min<int64_t>(apply(kind, a.lowest, least_divisor), 0),
          .highest = std::max<int64_t>(apply(kind, a.highest, least_divisor), 0)};
}

// A piece's length is a difference, which only a proof shows not to be negative.
Interval proven_range(const Size& size) {
  Interval range = range_of(size);
  if (range.lowest < 0 && is_at_most(0, size)) range.lowest = 0;
  return range;
}

Size derived(SymbolKind kind, const Size& a, const Size& b) {
  Ref<Symbol> symbol = Symbol::make();
  symbol->kind = kind;
  symbol->range = range_after(kind, proven_range(a), proven_range(b));
  symbol->hint = apply(kind, size_hint(a), size_hint(b));
  symbol->left = a;
  symbol->right = b;
  for (const Size* operand : {&a, &b}) {
    if (operand->is_constant()) continue;
    for (const Monomial& term : operand->polynomial().terms) {
      for (const Ref<Symbol>& factor : term.factors) symbol->complexity += factor->complexity;
    }
  }
  return size_of(std::move(symbol));
}

Ref<Symbol> make_leaf(int64_t id, const Size& bound, int64_t hint) {
  Ref<Symbol> symbol = Symbol::make();
  symbol->id = id;
  symbol->bound = bound;
  symbol->range = {.lowest = 0, .highest = std::max<int64_t>(upper_bound(bound), 0)};
  symbol->hint = std::clamp<int64_t>(hint, 0, symbol->range.highest);
  return symbol;
}

Size substitute(Symbol& symbol, const std::function<Size(Symbol&)>& replacement) {
  if (symbol.kind == SymbolKind::leaf) return replacement(symbol);
  const Size left = substitute(symbol.left, replacement);
  return combine(symbol.kind, left, substitute(symbol.right, replacement));
}

int64_t symbol_value(const Symbol& symbol, std::span<const int64_t> symbols) {
  if (symbol.kind == SymbolKind::leaf) return symbols[symbol.id];
  return apply(symbol.kind, value_at(symbol.left, symbols), value_at(symbol.right, symbols));
}

bool has_specialized_symbols(const Size& size) {
  bool found = false;
  for_each_leaf(size, [&](const Symbol& leaf) { found |= leaf.is_specialized(); });
  return found;
}

}  // namespace

Size floor_div(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return apply(SymbolKind::floor_div, a.constant(), b.constant());
  if (a == 0 || b == 0) return 0;
  if (lower_bound(b) > 0) {
    if (std::optional<Size> quotient = exact_quotient(a, b)) return *quotient;
  }
  if (b.is_constant() && a.polynomial().terms.front().factors.empty()) {
    const int64_t constant = a.polynomial().terms.front().coefficient;
    if (const std::optional<Size> quotient = exact_quotient(a - constant, b)) return *quotient + floor_div(constant, b);
  }
  return derived(SymbolKind::floor_div, a, b);
}

Size min(const Size& a, const Size& b) {
  if (is_at_most(a, b)) return a;
  return is_at_most(b, a) ? b : derived(SymbolKind::min, a, b);
}

Size max(const Size& a, const Size& b) {
  if (is_at_most(b, a)) return a;
  return is_at_most(a, b) ? b : derived(SymbolKind::max, a, b);
}

const Symbol* sole_symbol(const Size& size) {
  if (size.is_constant()) return nullptr;
  const std::vector<Monomial>& terms = size.polynomial().terms;
  const bool is_one = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return is_one ? terms[0].factors[0].get() : nullptr;
}

Size combine(SymbolKind kind, const Size& left, const Size& right) {
  if (kind == SymbolKind::floor_div) return floor_div(left, right);
  return kind == SymbolKind::min ? min(left, right) : max(left, right);
}

Size computed_size(const Value& source, int64_t element, const Size& bound, int64_t hint) {
  static std::atomic<int64_t> next_id{0};
  Ref<Symbol> symbol = make_leaf(next_id.fetch_add(1, std::memory_order_relaxed), specialized(bound), hint);
  symbol->source = source;
  symbol->element = element;
  return size_of(std::move(symbol));
}

Size graph_symbol(int64_t index, const Size& bound, int64_t hint) { return size_of(make_leaf(index, bound, hint)); }

Size substitute(const Size& size, const std::function<Size(Symbol&)>& replacement) {
  if (size.is_constant()) return size;
  Size sum;
  for (const Monomial& term : size.polynomial().terms) {
    Size product = term.coefficient;
    for (const Ref<Symbol>& factor : term.factors) product *= substitute(*factor, replacement);
    sum += product;
  }
  return sum;
}

Size specialized(const Size& size) {
  if (size.is_constant() || !has_specialized_symbols(size)) return size;
  return substitute(size, [](Symbol& leaf) {
    return leaf.is_specialized() ? Size(leaf.specialization.load()) : size_of(Ref<Symbol>(&leaf));
  });
}

int64_t complexity(const Size& size) {
  if (size.is_constant()) return 0;
  int64_t most = 0;
  for (const Monomial& term : size.polynomial().terms) {
    for (const Ref<Symbol>& factor : term.factors) most = std::max(most, factor->complexity);
  }
  return most;
}

int64_t detail::value_at(const Size& size, std::span<const int64_t> symbols) {
  Size sum;
  for (const Monomial& term : size.polynomial().terms) {
    Size product = term.coefficient;
    for (const Ref<Symbol>& factor : term.factors) product *= symbol_value(*factor, symbols);
    sum += product;
  }
  return sum.constant();
}

}  // namespace weft::trace
