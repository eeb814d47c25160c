// The shapes of a dynamic-shape plan: the numbers of many keys of one form, as polynomials over a few symbols.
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
  // Where to read a symbol's value: one of the key's numbers, or a scalar argument, divided by `divisor`.
  struct Reading {
    bool is_scalar = false;
    size_t position = 0;
    int64_t divisor = 1;
  };

  struct Start {
    size_t scalar = 0;
    int32_t size = 0;
  };

  // Checks that `numbers`, from a key of the pattern's form, and the slice starts in `scalars` fit the polynomials. If
  // so, appends the symbols' values to `scalars`. graph() then equals the key's own graph, so its plan is valid.
  bool match(std::span<const int64_t> numbers, std::vector<uint64_t>& scalars) const;

  // The new symbols follow the key's own. Starts that are not in the pattern remain arguments.
  Graph graph(const Key& key, std::span<const uint64_t> scalars) const;

  // Takes the values that match() appended as the symbols' size hints.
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
