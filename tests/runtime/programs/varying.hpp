// Numbers that differ between the rounds of a program: scalars, offsets and extents.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <functional>
#include <ostream>
#include <vector>

#include "weft/array_ref.hpp"

namespace weft::programs {

// The rounds share a trace, but not their data, scalars or offsets, so that the second meets the first one's plan and
// its guards, and the third meets the plan that replaced it.
constexpr int kRounds = 3;
// Where sizes change too, it takes longer to reach a plan for any size, and then to meet it with new ones.
constexpr int kRoundsToLearnFrom = 5;
constexpr int kMostRounds = 9;

template <class T>
struct Varying {
  Varying() = default;
  template <std::convertible_to<T> Number>
  Varying(const Number& always) {
    by_round.fill(always);
  }

  template <class Draw>
  static Varying drawn(const Draw& draw) {
    Varying varying;
    for (int round = 0; round < kMostRounds; ++round) varying.by_round[round] = draw(round);
    return varying;
  }

  friend std::ostream& operator<<(std::ostream& out, const Varying& varying) {
    if constexpr (std::is_integral_v<T>) {
      if (varying == varying.by_round[0]) return out << varying.by_round[0];
    }
    return out << (std::is_integral_v<T> ? "by_round(" : "scalar_by_round(") << ArrayRef<T>(varying.by_round) << ")";
  }
  bool operator==(const Varying&) const = default;

  std::array<T, kMostRounds> by_round{};
};

using Extent = Varying<int64_t>;
using Extents = std::vector<Extent>;

inline int64_t least(const Extent& extent) { return std::ranges::min(extent.by_round); }
inline int64_t most(const Extent& extent) { return std::ranges::max(extent.by_round); }
inline bool is_fixed(const Extent& extent) { return least(extent) == most(extent); }

template <class Combine>
Extent each_round(const Extent& a, const Extent& b, const Combine& combine) {
  return Extent::drawn([&](int round) { return combine(a.by_round[round], b.by_round[round]); });
}

inline Extent operator+(const Extent& a, const Extent& b) { return each_round(a, b, std::plus()); }
inline Extent operator-(const Extent& a, const Extent& b) { return each_round(a, b, std::minus()); }
inline Extent operator*(const Extent& a, const Extent& b) { return each_round(a, b, std::multiplies()); }
inline Extent operator/(const Extent& a, const Extent& b) { return each_round(a, b, std::divides()); }
inline Extent min(const Extent& a, const Extent& b) { return each_round(a, b, std::ranges::min); }
inline Extent max(const Extent& a, const Extent& b) { return each_round(a, b, std::ranges::max); }

inline Extent count_of(const Extents& shape) {
  Extent count = 1;
  for (const Extent& extent : shape) count = count * extent;
  return count;
}

}  // namespace weft::programs
