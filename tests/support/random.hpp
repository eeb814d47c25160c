// Seeded choices that are the same with any standard library, and owe nothing to weft's random ops.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace weft::support {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // SplitMix64.
  uint64_t bits() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  // Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }
  int64_t below(int64_t end) { return between(0, end - 1); }
  double uniform(double low, double high) { return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53; }
  bool chance(double probability) { return uniform(0, 1) < probability; }

  template <class List>
  auto one_of(const List& list) {
    return std::data(list)[below(std::ssize(list))];
  }
  template <class T>
  T one_of(std::initializer_list<T> list) {
    return std::data(list)[below(std::ssize(list))];
  }

  template <class T>
  void shuffle(std::vector<T>& list) {
    for (int64_t last = std::ssize(list) - 1; last > 0; --last) std::swap(list[last], list[between(0, last)]);
  }

 private:
  uint64_t state_;
};

}  // namespace weft::support
