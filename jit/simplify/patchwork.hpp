// A value that is being overwritten slice by slice along one dim, as in `y[t] = ...`. A write or a read costs only as
// much as the patches that it meets, where a cat for each version would make a loop of n writes cost n squared.
#pragma once

#include <cstdint>
#include <map>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

class Patchwork {
 public:
  Patchwork(NodeId base, int dim, int64_t extent) : dim_(dim), patches_{{0, {.source = base, .length = extent}}} {}

  // The ranges are not empty.
  void write(int64_t start, int64_t length, NodeId value);
  NodeId read(Rewriter& out, int64_t start, int64_t length) const;

 private:
  struct Patch {
    NodeId source = 0;
    int64_t start_in_source = 0;
    int64_t length = 0;
  };

  // Makes `position` a boundary between patches.
  void cut_at(int64_t position);

  int dim_;
  std::map<int64_t, Patch> patches_;  // By start. They cover the dim once.
};

}  // namespace weft::jit
