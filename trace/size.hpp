// A size, stride or offset that need not be known yet: a polynomial over symbols, and most often a plain number.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <span>
#include <utility>

namespace weft::trace {

struct Polynomial;

// One tagged word. Polynomials are canonical, so `==` means "equal for every value of the symbols", and `!=` means only
// "not provably equal". There is no `<`: use is_at_most() for a proof, or size_hint() for an estimate. Arithmetic
// throws if a number leaves [-kLargest, kLargest].
class Size {
 public:
  static constexpr int64_t kLargest = (int64_t{1} << 62) - 1;

  Size() = default;
  Size(int64_t number) : word_(doubled(number)) {}
  Size(const Size& other) : word_(other.word_) {
    if (!is_constant()) [[unlikely]]
      retain();
  }
  Size(Size&& other) noexcept : word_(std::exchange(other.word_, 0)) {}
  ~Size() {
    if (!is_constant()) [[unlikely]]
      release();
  }

  Size& operator=(Size other) noexcept {
    std::swap(word_, other.word_);
    return *this;
  }

  [[gnu::always_inline]] bool is_constant() const { return (word_ & 1) == 0; }
  [[gnu::always_inline]] int64_t constant() const {
    assert(is_constant());
    return word_ >> 1;
  }

  // See trace/symbol.hpp. The polynomial must have a symbol.
  static Size sharing(Polynomial& polynomial);
  Polynomial& polynomial() const;

  friend Size operator+(const Size& a, const Size& b) {
    return are_constant(a, b) ? Size(a.constant() + b.constant()) : add_multiple(a, b, 1);
  }
  friend Size operator-(const Size& a, const Size& b) {
    return are_constant(a, b) ? Size(a.constant() - b.constant()) : add_multiple(a, b, -1);
  }
  friend Size operator-(const Size& a) { return Size() - a; }
  friend Size operator*(const Size& a, const Size& b) {
    if (!are_constant(a, b)) return multiply(a, b);
    int64_t product = 0;
    if (__builtin_mul_overflow(a.constant(), b.constant(), &product)) throw_overflow(a.constant(), b.constant());
    return product;
  }
  Size& operator+=(const Size& other) { return *this = *this + other; }
  Size& operator-=(const Size& other) { return *this = *this - other; }
  Size& operator*=(const Size& other) { return *this = *this * other; }

  friend bool operator==(const Size& a, const Size& b) {
    return a.word_ == b.word_ || (!are_constant(a, b) && are_equal(a, b));
  }

 private:
  [[noreturn]] static void throw_overflow(int64_t number, int64_t factor);
  static int64_t doubled(int64_t number) {
    int64_t word = 0;
    if (__builtin_add_overflow(number, number, &word)) throw_overflow(number, 1);
    return word;
  }
  static bool are_constant(const Size& a, const Size& b) { return ((a.word_ | b.word_) & 1) == 0; }
  static Size add_multiple(const Size& a, const Size& b, int64_t multiple);
  static Size multiply(const Size& a, const Size& b);
  static bool are_equal(const Size& a, const Size& b);
  void retain() const;
  void release() const;

  int64_t word_ = 0;  // Twice the number, or a polynomial's address plus one.
};

// Each simplifies to a polynomial where it provably can, and otherwise makes a derived symbol. A divisor of 0 gives 0.
Size floor_div(const Size& a, const Size& b);
Size min(const Size& a, const Size& b);
Size max(const Size& a, const Size& b);

// The polynomial q with a == q * b, if there is one. There is none if `b` is the constant 0.
std::optional<Size> exact_quotient(const Size& a, const Size& b);

namespace detail {
bool is_never_negative(const Size& size);
int64_t size_hint(const Size& size);
int64_t value_at(const Size& size, std::span<const int64_t> symbols);
}  // namespace detail

// Proofs from the symbols' bounds. False may mean that none was found.
inline bool is_at_most(const Size& a, const Size& b) {
  return a.is_constant() && b.is_constant() ? a.constant() <= b.constant() : detail::is_never_negative(b - a);
}
inline bool is_below(const Size& a, const Size& b) { return is_at_most(a + 1, b); }

// Inclusive bounds, which saturate at kLargest.
int64_t lower_bound(const Size& size);
int64_t upper_bound(const Size& size);

// An estimate, for choices that affect only speed.
inline int64_t size_hint(const Size& size) { return size.is_constant() ? size.constant() : detail::size_hint(size); }
// At least 1, so that an estimate can divide by it.
inline int64_t positive_hint(const Size& size) { return std::max<int64_t>(size_hint(size), 1); }

// For a size in a Graph, given each of that graph's symbols. Throws if it overflows.
inline int64_t value_at(const Size& size, std::span<const int64_t> symbols) {
  return size.is_constant() ? size.constant() : detail::value_at(size, symbols);
}

// Only for sizes in a Graph. In the live graph, specializing a symbol can make sizes with different hashes equal.
size_t hash_value(const Size& size);

// Such as "4*s0 - s1 + 2".
std::ostream& operator<<(std::ostream& out, const Size& size);

}  // namespace weft::trace
