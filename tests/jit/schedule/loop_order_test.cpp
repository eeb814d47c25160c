#include "jit/schedule/loop_order.hpp"

#include <gtest/gtest.h>

namespace weft::jit {
namespace {

Operand operand(Role role, const Shape& strides) {
  return {.role = role, .access = {.strides = strides, .offset = 0, .shifts = {}}};
}

// Four fields of each record of five are summed over the images, and over everything.
int vector_dim_for(int64_t images, int64_t records) {
  Kernel kernel{.extents = {images, records, 4},
                .operands = {operand(Role::read, {records * 5, 5, 1}), operand(Role::reduce, {0, 4, 1}),
                             operand(Role::reduce, {0, 0, 0})}};
  kernel.body.assign(40, {.opcode = Opcode::compute, .op = ScalarOp::mul});
  order_loops(kernel, Target());
  return kernel.vector_dim;
}

TEST(LoopOrder, AVectorRunsAcrossBlocksOnlyIfTheyHaveRowsToFillIt) {
  EXPECT_EQ(vector_dim_for(4096, 3), 0);
  EXPECT_NE(vector_dim_for(32, 2048), 0);
}

TEST(OrderDims, DropsDimsOfOneButKeepsADim) {
  const auto ordered = [](const Shape& extents, const Shape& strides) {
    Kernel kernel{.extents = extents, .operands = {{.access = {.strides = strides, .offset = 0, .shifts = {}}}}};
    order_dims(kernel);
    return kernel.extents;
  };
  EXPECT_EQ(ordered({2, 3, 4, 1}, {99, 4, 1, 1}), (Shape{2, 12}));
  EXPECT_EQ(ordered({1, 1}, {1, 1}), Shape{1});
}

}  // namespace
}  // namespace weft::jit
