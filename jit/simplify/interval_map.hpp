// A value that is being overwritten slice by slice along one dim, as in `y[t] = ...`. A write or a read costs in
// proportion to the patches that it overlaps. Making a cat for each version would make n writes cost O(n^2).
#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

class IntervalMap {
 public:
  IntervalMap(NodeId base, int dim, Size extent)
      : dim_(dim), extent_(std::move(extent)), patches_{{0, {.source = base}}} {}

  // The ranges are not empty.
  void write(int64_t start, int64_t length, NodeId value);
  NodeId read(Rewriter& out, int64_t start, int64_t length) const { return read_up_to(out, start, start + length); }
  NodeId read_all(Rewriter& out) const { return read_up_to(out, 0, extent_); }

 private:
  struct Patch {
    NodeId source = 0;
    int64_t start_in_source = 0;
  };

  // Makes `position` a boundary between patches.
  void cut_at(int64_t position);
  // `end` is a number, or the extent.
  NodeId read_up_to(Rewriter& out, int64_t start, const Size& end) const;

  int dim_;
  Size extent_;
  std::map<int64_t, Patch> patches_;  // By start. Each runs up to the next, and the last to the extent.
};

}  // namespace weft::jit
