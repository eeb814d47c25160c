// Arithmetic on symbolic sizes, which keeps them in canonical form.
#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <ostream>

#include "trace/symbol.hpp"

namespace weft::trace {
namespace {

using Terms = std::vector<Monomial>;

int64_t checked_product(int64_t a, int64_t b) { return (Size(a) * b).constant(); }

bool precedes(const Ref<Symbol>& a, const Ref<Symbol>& b) { return std::is_lt(compare(*a, *b)); }

// By degree first, so multiplying keeps the order, as long division needs.
std::strong_ordering compare(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return a.size() <=> b.size();
  for (size_t i = 0; i < a.size(); ++i) {
    if (const auto order = compare(*a[i], *b[i]); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering compare(const Size& a, const Size& b) {
  if (a.is_constant() != b.is_constant())
    return a.is_constant() ? std::strong_ordering::less : std::strong_ordering::greater;
  if (a.is_constant()) return a.constant() <=> b.constant();
  const Terms& left = a.polynomial().terms;
  const Terms& right = b.polynomial().terms;
  if (left.size() != right.size()) return left.size() <=> right.size();
  for (size_t i = 0; i < left.size(); ++i) {
    if (left[i].coefficient != right[i].coefficient) return left[i].coefficient <=> right[i].coefficient;
    if (const auto order = compare(left[i].factors, right[i].factors); std::is_neq(order)) return order;
  }
  return std::strong_ordering::equal;
}

// Views a constant or a polynomial as a range of terms.
class TermsOf {
 public:
  explicit TermsOf(const Size& size) {
    if (!size.is_constant()) {
      terms_ = size.polynomial().terms;
    } else if (size.constant() != 0) {
      constant_.coefficient = size.constant();
      terms_ = {&constant_, 1};
    }
  }
  TermsOf(const TermsOf&) = delete;
  TermsOf& operator=(const TermsOf&) = delete;
  ~TermsOf() = default;

  auto begin() const { return terms_.begin(); }
  auto end() const { return terms_.end(); }
  size_t size() const { return terms_.size(); }
  const Monomial& leading() const { return terms_.back(); }

 private:
  Monomial constant_;
  std::span<const Monomial> terms_;
};

// The terms are in order, and none is 0.
Size from_terms(Terms terms) {
  if (terms.empty()) return 0;
  if (terms.back().factors.empty()) return terms.back().coefficient;
  const Ref<Polynomial> polynomial = Polynomial::make();
  polynomial->terms = std::move(terms);
  return Size::sharing(*polynomial);
}

// The terms may come in any order, and repeat.
Size sum_of(Terms terms) {
  std::ranges::sort(terms,
                    [](const Monomial& a, const Monomial& b) { return std::is_lt(compare(a.factors, b.factors)); });
  size_t count = 0;
  for (Monomial& term : terms) {
    if (count > 0 && std::is_eq(compare(terms[count - 1].factors, term.factors))) {
      terms[count - 1].coefficient = (Size(terms[count - 1].coefficient) + term.coefficient).constant();
    } else {
      terms[count++] = std::move(term);
    }
  }
  terms.resize(count);
  std::erase_if(terms, [](const Monomial& term) { return term.coefficient == 0; });
  return from_terms(std::move(terms));
}

std::optional<Monomial> exact_quotient(const Monomial& a, const Monomial& b) {
  if (a.coefficient % b.coefficient != 0 || !std::ranges::includes(a.factors, b.factors, precedes)) return std::nullopt;
  Monomial quotient{.coefficient = a.coefficient / b.coefficient, .factors = {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors), precedes);
  return quotient;
}

void print(std::ostream& out, const Symbol& symbol) {
  switch (symbol.kind) {
    case SymbolKind::leaf: out << 's' << symbol.id; return;
    case SymbolKind::floor_div: out << "floor_div"; break;
    case SymbolKind::min: out << "min"; break;
    case SymbolKind::max: out << "max"; break;
  }
  out << '(' << symbol.left << ", " << symbol.right << ')';
}

void print_magnitude(std::ostream& out, const Monomial& term) {
  const char* separator = "";
  if (term.factors.empty() || std::abs(term.coefficient) != 1) {
    out << std::abs(term.coefficient);
    separator = "*";
  }
  for (const Ref<Symbol>& factor : term.factors) print(out << std::exchange(separator, "*"), *factor);
}

}  // namespace

std::strong_ordering compare(const Symbol& a, const Symbol& b) {
  if (&a == &b) return std::strong_ordering::equal;
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == SymbolKind::leaf) return a.id <=> b.id;
  // min and max do not care for the order of their operands.
  const auto operands = [](const Symbol& symbol) {
    const bool swaps = symbol.kind != SymbolKind::floor_div && std::is_gt(compare(symbol.left, symbol.right));
    return swaps ? std::pair(&symbol.right, &symbol.left) : std::pair(&symbol.left, &symbol.right);
  };
  const auto [a_first, a_second] = operands(a);
  const auto [b_first, b_second] = operands(b);
  const auto order = compare(*a_first, *b_first);
  return std::is_neq(order) ? order : compare(*a_second, *b_second);
}

Size product_of_factors(const Monomial& term) {
  Size product = 1;
  for (const auto& factor : term.factors) product *= size_of(factor);
  return product;
}

Size size_of(Ref<Symbol> symbol) { return sum_of({{.coefficient = 1, .factors = {std::move(symbol)}}}); }

Size Size::sharing(Polynomial& polynomial) {
  Size size;
  size.word_ = reinterpret_cast<intptr_t>(&polynomial) + 1;
  size.retain();
  return size;
}

Polynomial& Size::polynomial() const {
  assert(!is_constant());
  return *reinterpret_cast<Polynomial*>(word_ - 1);  // NOLINT(performance-no-int-to-ptr)
}

void Size::retain() const { intrusive_ptr_add_ref(&polynomial()); }

void Size::release() const { intrusive_ptr_release(&polynomial()); }

void Size::throw_overflow(int64_t number, int64_t factor) {
  fail("a size, stride or offset overflows: ", number, factor == 1 ? "" : str(" * ", factor), " is beyond ", kLargest);
}

Size Size::add_multiple(const Size& a, const Size& b, int64_t multiple) {
  if (b.word_ == 0 || multiple == 0) return a;
  if (a.word_ == 0 && multiple == 1) return b;
  const TermsOf left(a);
  const TermsOf right(b);
  Terms terms;
  terms.reserve(left.size() + right.size());
  auto next = left.begin();
  for (const Monomial& term : right) {
    Size coefficient = checked_product(term.coefficient, multiple);
    for (; next != left.end(); ++next) {
      const auto order = compare(next->factors, term.factors);
      if (std::is_eq(order)) coefficient += (next++)->coefficient;
      if (std::is_gteq(order)) break;
      terms.push_back(*next);
    }
    if (coefficient != 0) terms.push_back({.coefficient = coefficient.constant(), .factors = term.factors});
  }
  terms.insert(terms.end(), next, left.end());
  return from_terms(std::move(terms));
}

Size Size::multiply(const Size& a, const Size& b) {
  if (a.is_constant()) return add_multiple(0, b, a.constant());
  if (b.is_constant()) return add_multiple(0, a, b.constant());
  Terms terms;
  for (const Monomial& left : a.polynomial().terms) {
    for (const Monomial& right : b.polynomial().terms) {
      Monomial& product = terms.emplace_back();
      product.coefficient = checked_product(left.coefficient, right.coefficient);
      std::ranges::merge(left.factors, right.factors, std::back_inserter(product.factors), precedes);
    }
  }
  return sum_of(std::move(terms));
}

bool Size::are_equal(const Size& a, const Size& b) {
  return std::is_eq(compare(a, b)) || std::is_eq(compare(specialized(a), specialized(b)));
}

std::optional<Size> exact_quotient(const Size& a, const Size& b) {
  if (b.is_constant() && b.constant() == 0) return std::nullopt;
  if (a.is_constant() && b.is_constant()) {
    if (a.constant() % b.constant() != 0) return std::nullopt;
    return a.constant() / b.constant();
  }
  const TermsOf divisor(b);
  Size quotient;
  for (Size rest = a; TermsOf(rest).size() > 0;) {
    const std::optional<Monomial> term = exact_quotient(TermsOf(rest).leading(), divisor.leading());
    if (!term) return std::nullopt;
    const Size part = sum_of({*term});
    quotient += part;
    rest -= part * b;
  }
  return quotient;
}

size_t hash_value(const Size& size) {
  if (size.is_constant()) return static_cast<size_t>(size.constant());
  size_t hash = 0;
  for (const Monomial& term : size.polynomial().terms) {
    boost::hash_combine(hash, term.coefficient);
    for (const Ref<Symbol>& factor : term.factors)
      boost::hash_combine(hash, factor->id + hash_value(factor->left) + hash_value(factor->right));
  }
  return hash;
}

std::ostream& operator<<(std::ostream& out, const Size& size) {
  if (size.is_constant()) return out << size.constant();
  // Positive terms come first, and the constant comes last among those of its sign.
  Terms terms = size.polynomial().terms;
  if (terms.front().factors.empty()) std::ranges::rotate(terms, terms.begin() + 1);
  std::ranges::stable_partition(terms, [](const Monomial& term) { return term.coefficient > 0; });
  for (const Monomial& term : terms) {
    if (&term != terms.data()) {
      out << (term.coefficient > 0 ? " + " : " - ");
    } else if (term.coefficient < 0) {
      out << '-';
    }
    print_magnitude(out, term);
  }
  return out;
}

}  // namespace weft::trace
