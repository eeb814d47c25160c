// Symbolic sizes, which need not be known yet.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <utility>

#include "weft/array_ref.hpp"

namespace weft {

namespace trace {
class Size;
}

/// An integer that may depend on a tensor's values, such as the length of what `masked_select` returns.
/// Arithmetic on it computes nothing. Only `guard_int()`, and a comparison that cannot be proved, do.
class SymInt {
 public:
  SymInt() = default;
  SymInt(int64_t number) : number_(number) {}

  /// The value, if it is known without computing anything.
  std::optional<int64_t> maybe_as_int() const;
  bool is_symbolic() const { return !maybe_as_int(); }
  /// The value, which is computed now if it must be. The arguments are libtorch's, and are not used.
  int64_t guard_int(const char* file = nullptr, int64_t line = 0) const;
  /// The value. Throws unless it is known already.
  int64_t expect_int() const;
  /// A number that the value never exceeds.
  int64_t upper_bound() const;

  SymInt min(const SymInt& other) const;
  SymInt max(const SymInt& other) const;

  friend SymInt operator+(const SymInt& a, const SymInt& b);
  friend SymInt operator-(const SymInt& a, const SymInt& b);
  friend SymInt operator*(const SymInt& a, const SymInt& b);
  /// These two round down, as in Python. A divisor of 0 throws, so one that may be 0 is computed.
  friend SymInt operator/(const SymInt& a, const SymInt& b);
  friend SymInt operator%(const SymInt& a, const SymInt& b);
  friend SymInt operator-(const SymInt& a) { return SymInt() - a; }
  SymInt& operator+=(const SymInt& other) { return *this = *this + other; }
  SymInt& operator-=(const SymInt& other) { return *this = *this - other; }
  SymInt& operator*=(const SymInt& other) { return *this = *this * other; }
  SymInt& operator/=(const SymInt& other) { return *this = *this / other; }

  friend bool operator==(const SymInt& a, const SymInt& b);
  friend bool operator<=(const SymInt& a, const SymInt& b);
  friend bool operator>=(const SymInt& a, const SymInt& b) { return b <= a; }
  friend bool operator<(const SymInt& a, const SymInt& b) { return !(b <= a); }
  friend bool operator>(const SymInt& a, const SymInt& b) { return !(a <= b); }

  /// Prints the value if it is known, and otherwise a formula such as "2*s0 + 1".
  friend std::ostream& operator<<(std::ostream& out, const SymInt& size);

  /// For weft's own use. The formula is null for a plain number.
  explicit SymInt(std::shared_ptr<const trace::Size> formula) : formula_(std::move(formula)) {}
  const trace::Size* formula() const { return formula_.get(); }

 private:
  int64_t number_ = 0;
  std::shared_ptr<const trace::Size> formula_;
};

using SymIntArrayRef = ArrayRef<SymInt>;

}  // namespace weft
