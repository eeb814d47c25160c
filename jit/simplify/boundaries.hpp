// The offsets at which a dim is cut into pieces. They never decrease, but a piece of symbolic length may be empty.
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

  int64_t pieces() const { return std::ssize(offsets_) - 1; }
  const trace::Size& start(int64_t piece) const { return offsets_[piece]; }
  const trace::Size& end(int64_t piece) const { return offsets_[piece + 1]; }
  trace::Size length(int64_t piece) const { return end(piece) - start(piece); }
  const trace::Size& extent() const { return offsets_.back(); }

  // The union of two ways to cut the same extent. Returns nothing unless their order can be proved.
  std::optional<Boundaries> merged_with(const Boundaries& other, const SizeFacts& facts) const;

  // The pieces that cover [from, to), if the first provably holds `from` and the last `to`. Both lie within the extent.
  std::optional<Run> run_between(const trace::Size& from, const trace::Size& to, const SizeFacts& facts) const;

 private:
  void add(const trace::Size& offset);
  std::optional<int64_t> position_of(const trace::Size& offset) const;

  std::vector<trace::Size> offsets_{0};
  // The index of each symbolic offset. Proofs have limited depth, so exact matches are looked up first.
  std::unordered_map<trace::Size, int64_t, boost::hash<trace::Size>> symbolic_positions_;
};

}  // namespace weft::jit
