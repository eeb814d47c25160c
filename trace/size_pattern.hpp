// The numbers of many keys of one form, as polynomials over a few symbols, so that one plan can serve them all.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "trace/key.hpp"

namespace weft::trace {

// What sets an evaluation apart from others whose keys have the same form.
struct Sample {
  std::vector<int64_t> numbers;
  std::vector<int64_t> hints;
  std::vector<uint64_t> scalars;
};

Sample sample_of(const Key& key, std::span<const uint64_t> scalars);

struct SizePattern {
  // A symbol is one of the key's numbers, or else a scalar, over a divisor.
  struct Reading {
    bool is_scalar = false;
    size_t position = 0;
    int64_t divisor = 1;
  };

  struct Start {
    size_t scalar = 0;
    int32_t size = 0;
  };

  // For the numbers of a key of the pattern's form. If they and the starts are what the polynomials give, appends the
  // new symbols' values to `scalars`. The graph below is then that key's own, so no more is needed for its plan to be
  // right.
  bool match(std::span<const int64_t> numbers, std::vector<uint64_t>& scalars) const;

  // The new symbols follow the key's own. Starts that are not in the pattern remain arguments.
  Graph graph(const Key& key, std::span<const uint64_t> scalars) const;

  // For scalars that a match has appended to. Those values become the symbols' typical ones.
  void take_as_hint(std::span<const uint64_t> scalars);

  std::vector<Size> symbols;
  std::vector<Reading> readings;  // By symbol.
  std::vector<int64_t> hints;     // Of the key's own symbols.
  size_t scalar_count = 0;        // Before any are appended.
  std::vector<Size> sizes;
  std::vector<int32_t> size_of_number;  // A position in `sizes`, for each of the key's numbers.
  std::vector<Start> starts;
};

}  // namespace weft::trace
