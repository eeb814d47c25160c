// Bounds, proofs and hints for symbolic sizes.
#include <algorithm>
#include <ranges>

#include "trace/symbol.hpp"

namespace weft::trace {
namespace {

// Products saturate at 2^100, which leaves room to add many.
__extension__ using Wide = __int128;
constexpr Wide kHuge = Wide{1} << 100;

Wide saturating_product(Wide a, int64_t b) {
  Wide product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return (a < 0) != (b < 0) ? -kHuge : kHuge;
  return std::clamp(product, -kHuge, kHuge);
}

int64_t narrowed(Wide number) {
  return static_cast<int64_t>(std::clamp<Wide>(number, -Size::kLargest, Size::kLargest));
}

// Symbolic upper bounds of `symbol` if `from_above`, and otherwise lower bounds.
SmallVector<const Size*, 2> limits_of(const Symbol& symbol, bool from_above) {
  switch (symbol.kind) {
    case SymbolKind::leaf:
      if (from_above && !symbol.bound.is_constant()) return {&symbol.bound};
      break;
    case SymbolKind::floor_div:
      if (from_above && symbol.range.lowest >= 0) return {&symbol.left};
      break;
    case SymbolKind::min:
      if (from_above) return {&symbol.left, &symbol.right};
      break;
    case SymbolKind::max:
      if (!from_above) return {&symbol.left, &symbol.right};
      break;
  }
  return {};
}

// Proves size >= 0 by replacing symbols with their bounds, until interval arithmetic settles it. For example, with s1
// <= s0, replacing s1 turns s0 - s1 into 0.
class Prover {
 public:
  bool is_never_negative(const Size& size) {
    if (range_of(size).lowest >= 0) return true;
    if (size.is_constant() || size_hint(size) < 0 || --steps_left_ < 0) return false;
    const std::vector<Monomial>& terms = size.polynomial().terms;
    // The newest symbols come last, and are the ones whose limits mention the others.
    for (const Monomial& term : std::views::reverse(terms)) {
      for (size_t factor = 0; factor < term.factors.size(); ++factor) {
        if (holds_without(size, term, factor)) return true;
      }
    }
    return false;
  }

 private:
  bool holds_without(const Size& size, const Monomial& term, size_t factor) {
    const Ref<Symbol>& symbol = term.factors[factor];
    if (steps_left_ < 0) return false;
    Size rest = term.coefficient;
    for (size_t other = 0; other < term.factors.size(); ++other) {
      if (other == factor) continue;
      if (term.factors[other]->range.lowest < 0) return false;
      rest *= size_of(term.factors[other]);
    }
    const auto holds_with = [&](const Size& limit) {
      return is_never_negative(size + rest * (limit - size_of(symbol)));
    };
    const bool from_above = term.coefficient < 0;
    if (std::ranges::any_of(limits_of(*symbol, from_above), [&](const Size* limit) { return holds_with(*limit); }))
      return true;
    // A min or a max equals one of its operands, so try both cases.
    const bool is_either = symbol->kind == (from_above ? SymbolKind::max : SymbolKind::min);
    return is_either && holds_with(symbol->left) && holds_with(symbol->right);
  }

  int steps_left_ = 256;
};

}  // namespace

Interval range_of(const Size& size) {
  if (size.is_constant()) return {.lowest = size.constant(), .highest = size.constant()};
  Wide lowest = 0;
  Wide highest = 0;
  for (const Monomial& term : size.polynomial().terms) {
    Wide low = term.coefficient;
    Wide high = term.coefficient;
    for (const Ref<Symbol>& factor : term.factors) {
      const auto [least, most] = factor->range;
      std::tie(low, high) = std::minmax({saturating_product(low, least), saturating_product(low, most),
                                         saturating_product(high, least), saturating_product(high, most)});
    }
    lowest += low;
    highest += high;
  }
  return {.lowest = narrowed(lowest), .highest = narrowed(highest)};
}

int64_t lower_bound(const Size& size) { return range_of(specialized(size)).lowest; }

int64_t upper_bound(const Size& size) { return range_of(specialized(size)).highest; }

bool detail::is_never_negative(const Size& size) {
  if (Prover().is_never_negative(size)) return true;
  const Size known = specialized(size);
  return known.is_constant() && known.constant() >= 0;
}

int64_t detail::size_hint(const Size& size) {
  Wide sum = 0;
  for (const Monomial& term : size.polynomial().terms) {
    Wide product = term.coefficient;
    for (const Ref<Symbol>& factor : term.factors) product = saturating_product(product, factor->hint);
    sum += product;
  }
  return narrowed(sum);
}

}  // namespace weft::trace
