#include "jit/cuda/known_sizes.hpp"

#include <algorithm>
#include <cmath>

namespace weft::jit::cuda {
namespace {

using trace::SymbolKind;

// A double holds every whole number up to this.
constexpr double kLargestExact = 0x1p52;
constexpr double kHuge = 0x1p62;

int64_t as_count(double number) {
  return number > kLargestExact ? Size::kLargest : static_cast<int64_t>(std::max(number, 0.0));
}

}  // namespace

void KnownSizes::set(int32_t symbol, int64_t value) {
  if (!knows(symbol)) --unknown_count_;
  values_[symbol] = value;
}

bool KnownSizes::knows(const Size& size) const {
  if (size.is_constant() || knows_all()) return true;
  bool is_known = true;
  for_each_leaf(size, [&](const trace::Symbol& leaf) { is_known = is_known && values_[leaf.id] != kUnknown; });
  return is_known;
}

Size KnownSizes::reduced(const Size& size) const {
  if (knows(size)) return value_at(size, values_);
  return substitute(size, [&](trace::Symbol& leaf) {
    return values_[leaf.id] == kUnknown ? size_of(trace::Ref<trace::Symbol>(&leaf)) : Size(values_[leaf.id]);
  });
}

int64_t KnownSizes::most(const Size& size) const {
  return knows(size) ? std::max<int64_t>(value_at(size, values_), 0) : as_count(range_of(reduced(size)).high);
}

int64_t KnownSizes::least(const Size& size) const {
  return knows(size) ? most(size) : as_count(range_of(reduced(size)).low);
}

KnownSizes::Range KnownSizes::range_of(const Size& size) const {
  if (size.is_constant()) return {static_cast<double>(size.constant()), static_cast<double>(size.constant())};
  Range sum;
  for (const trace::Monomial& term : size.polynomial().terms) {
    Range product{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
    for (const trace::Ref<trace::Symbol>& factor : term.factors) {
      const Range next = range_of(*factor);
      const auto [low, high] = std::minmax(
          {product.low * next.low, product.low * next.high, product.high * next.low, product.high * next.high});
      product = {std::max(low, -kHuge), std::min(high, kHuge)};
    }
    // Sums of larger numbers could be inexact in a double.
    if (std::max(-product.low, product.high) > kLargestExact / 1024) return {-kHuge, kHuge};
    sum = {sum.low + product.low, sum.high + product.high};
  }
  return sum;
}

KnownSizes::Range KnownSizes::range_of(const trace::Symbol& symbol) const {
  const Range stated{static_cast<double>(symbol.range.lowest), static_cast<double>(symbol.range.highest)};
  Range found = stated;
  if (symbol.kind == SymbolKind::leaf) {
    if (values_[symbol.id] != kUnknown) return range_of(values_[symbol.id]);
    found.high = range_of(symbol.bound).high;
  } else {
    const Range left = range_of(symbol.left);
    const Range right = range_of(symbol.right);
    if (symbol.kind == SymbolKind::min) found = {std::min(left.low, right.low), std::min(left.high, right.high)};
    if (symbol.kind == SymbolKind::max) found = {std::max(left.low, right.low), std::max(left.high, right.high)};
    if (symbol.kind == SymbolKind::floor_div && right.low >= 0 && left.high < kLargestExact)
      found.high = std::floor(std::max(left.high, 0.0) / std::max(right.low, 1.0));
  }
  return {std::max(found.low, stated.low), std::min(found.high, stated.high)};
}

}  // namespace weft::jit::cuda
