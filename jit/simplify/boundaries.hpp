// The places where a dim is cut into pieces. They never fall, though pieces of symbolic length may turn out empty.
#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "jit/size_facts.hpp"
#include "trace/size.hpp"

namespace weft::jit {

class Boundaries {
 public:
  // The pieces numbered from `first` up to, but not including, `last`.
  struct Run {
    int64_t first = 0;
    int64_t last = 0;
  };

  void add_piece(const trace::Size& length) { add(extent() + length); }

  int64_t pieces() const { return std::ssize(places_) - 1; }
  const trace::Size& start(int64_t piece) const { return places_[piece]; }
  const trace::Size& end(int64_t piece) const { return places_[piece + 1]; }
  trace::Size length(int64_t piece) const { return end(piece) - start(piece); }
  const trace::Size& extent() const { return places_.back(); }

  // The boundaries of both, which cut one extent. Nothing, unless their order can be proved.
  std::optional<Boundaries> merged_with(const Boundaries& other, const SizeFacts& facts) const;

  // A run whose first piece is sure to hold `from`, and whose last is sure to hold `to`. Both lie within the extent.
  std::optional<Run> run_between(const trace::Size& from, const trace::Size& to, const SizeFacts& facts) const;

 private:
  struct Hash {
    size_t operator()(const trace::Size& size) const { return hash_value(size); }
  };

  void add(const trace::Size& place);
  std::optional<int64_t> position_of(const trace::Size& place) const;

  std::vector<trace::Size> places_{0};
  // A proof cannot reach along a long chain of symbols, so these are found by their forms.
  std::unordered_map<trace::Size, int64_t, Hash> symbolic_positions_;
};

}  // namespace weft::jit
