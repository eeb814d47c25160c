#include "runtime/tensor/sym_int.hpp"

#include <algorithm>
#include <ostream>

#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"
#include "trace/symbol.hpp"

namespace weft {

using trace::Size;

namespace runtime {

SymInt to_sym_int(const Size& size) {
  return size.is_constant() ? SymInt(size.constant()) : SymInt(std::make_shared<const Size>(size));
}

Size clamped_size(int64_t number) { return std::clamp(number, -trace::kMaxElements - 1, trace::kMaxElements + 1); }

Size clamped_size(const SymInt& size) {
  return size.formula() != nullptr ? *size.formula() : clamped_size(size.expect_int());
}

Size kept_simple(const Size& size) {
  constexpr int64_t kMostSymbols = 48;
  if (size.is_constant()) return size;
  const Size known = specialized(size);
  return complexity(known) <= kMostSymbols ? known : resolve(known);
}

Size with_known_sign(const Size& size) { return is_at_most(0, size) || is_below(size, 0) ? size : resolve(size); }

}  // namespace runtime

namespace {

using runtime::kept_simple;
using runtime::resolve;
using runtime::to_sym_int;

// Throws if a number is beyond a Size.
Size exact(const SymInt& size) { return size.formula() != nullptr ? *size.formula() : Size(size.expect_int()); }

// If neither has a formula, either may be any int64.
bool are_numbers(const SymInt& a, const SymInt& b) { return a.formula() == nullptr && b.formula() == nullptr; }

// For comparing with a formula. A number too large for one is still beyond its every value.
Size comparable(const SymInt& size) {
  constexpr int64_t kFar = Size::kLargest / 2;
  return size.formula() != nullptr ? *size.formula() : Size(std::clamp(size.expect_int(), -kFar, kFar));
}

}  // namespace

std::optional<int64_t> SymInt::maybe_as_int() const {
  if (!formula_) return number_;
  const Size known = runtime::with_known_symbols(*formula_);
  return known.is_constant() ? std::optional(known.constant()) : std::nullopt;
}

int64_t SymInt::guard_int(const char* /*file*/, int64_t /*line*/) const {
  const runtime::Cause cause("guard_int()");
  return formula_ ? resolve(*formula_) : number_;
}

int64_t SymInt::expect_int() const {
  const std::optional<int64_t> number = maybe_as_int();
  WEFT_CHECK(number, "expect_int: ", *this, " has not been computed; use guard_int()");
  return *number;
}

int64_t SymInt::upper_bound() const { return formula_ ? trace::upper_bound(*formula_) : number_; }

SymInt SymInt::min(const SymInt& other) const {
  if (are_numbers(*this, other)) return std::min(number_, other.number_);
  if (is_at_most(comparable(*this), comparable(other))) return *this;
  if (is_at_most(comparable(other), comparable(*this))) return other;
  return to_sym_int(kept_simple(trace::min(exact(*this), exact(other))));
}

SymInt SymInt::max(const SymInt& other) const {
  if (are_numbers(*this, other)) return std::max(number_, other.number_);
  if (is_at_most(comparable(other), comparable(*this))) return *this;
  if (is_at_most(comparable(*this), comparable(other))) return other;
  return to_sym_int(kept_simple(trace::max(exact(*this), exact(other))));
}

SymInt operator+(const SymInt& a, const SymInt& b) { return to_sym_int(exact(a) + exact(b)); }
SymInt operator-(const SymInt& a, const SymInt& b) { return to_sym_int(exact(a) - exact(b)); }
SymInt operator*(const SymInt& a, const SymInt& b) { return to_sym_int(exact(a) * exact(b)); }

SymInt operator/(const SymInt& a, const SymInt& b) {
  WEFT_CHECK(b != 0, "SymInt: cannot divide ", a, " by 0");
  return to_sym_int(kept_simple(floor_div(exact(a), exact(b))));
}

// The clamp does not change the value. It lets the prover see that the result lies in [0, b).
SymInt operator%(const SymInt& a, const SymInt& b) {
  const SymInt rest = a - (a / b * b);
  return is_below(0, exact(b)) ? rest.min(b - 1).max(0) : rest;
}

bool operator==(const SymInt& a, const SymInt& b) {
  if (are_numbers(a, b)) return a.number_ == b.number_;
  const Size gap = comparable(a) - comparable(b);
  return !is_below(gap, 0) && !is_below(0, gap) && resolve(gap) == 0;
}

bool operator<=(const SymInt& a, const SymInt& b) {
  if (are_numbers(a, b)) return a.number_ <= b.number_;
  return is_at_most(0, runtime::with_known_sign(comparable(b) - comparable(a)));
}

std::ostream& operator<<(std::ostream& out, const SymInt& size) {
  return size.formula_ ? out << specialized(*size.formula_) : out << size.number_;
}

}  // namespace weft
