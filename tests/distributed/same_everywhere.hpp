// Each rank draws all the ranks' tensors, and so can work out alone what a collective should give it.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "weft/distributed.hpp"
#include "weft/weft.hpp"

namespace weft::distributed {

using support::are_close;
using Tensors = std::vector<Tensor>;

class SameEverywhere : public testing::Test {
 protected:
  SameEverywhere() { manual_seed(7); }
};

// A leaf for each rank, of the shape that `shape_of` gives it.
template <class ShapeOf>
Tensors for_each_rank(const ShapeOf& shape_of) {
  Tensors leaves(world_size());
  for (int each = 0; each < world_size(); ++each) leaves[each] = randn(shape_of(each), kFloat64).requires_grad_();
  return leaves;
}

inline Tensors for_each_rank(const std::vector<int64_t>& shape) {
  return for_each_rank([&](int /*rank*/) { return shape; });
}

}  // namespace weft::distributed
