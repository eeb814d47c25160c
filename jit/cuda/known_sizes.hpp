// What the host knows of a plan's symbols during one run: the values of some, and only the bounds of the rest.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/schedule/size_math.hpp"
#include "trace/symbol.hpp"

namespace weft::jit::cuda {

class KnownSizes {
 public:
  explicit KnownSizes(size_t symbols) : values_(symbols, kUnknown), unknown_count_(symbols) {}

  void set(int32_t symbol, int64_t value);
  bool knows(int32_t symbol) const { return values_[symbol] != kUnknown; }
  bool knows(const Size& size) const;
  bool knows_all() const { return unknown_count_ == 0; }
  std::span<const int64_t> values() const { return values_; }

  // `size`, with each known symbol replaced by its value.
  Size reduced(const Size& size) const;

  // Upper and lower bounds, clamped to [0, Size::kLargest]. Both equal the size's value if that is known.
  int64_t most(const Size& size) const;
  int64_t least(const Size& size) const;

 private:
  static constexpr int64_t kUnknown = -1;

  struct Range {
    double low = 0;
    double high = 0;
  };

  Range range_of(const Size& size) const;
  Range range_of(const trace::Symbol& symbol) const;

  std::vector<int64_t> values_;
  size_t unknown_count_;
};

}  // namespace weft::jit::cuda
