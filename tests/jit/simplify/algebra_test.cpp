#include <gtest/gtest.h>

#include "jit/simplify/rewriter.hpp"
#include "kernels/element.hpp"

namespace weft::jit {
namespace {

class AlgebraRules : public testing::Test {
 protected:
  AlgebraRules() { out.apply_algebra(); }

  NodeId input(ScalarType dtype, int64_t position = 0) {
    return out.make(
        {.op = {.dtype = dtype, .payload = trace::Payload::position(position)}, .shape = {4}, .operands = {}});
  }
  NodeId number(ScalarType dtype, double value) { return out.filled(dtype, {}, kernels::element_bits(dtype, value)); }
  NodeId apply(ScalarOp op, const NodeIds& operands) {
    return out.pointwise(op, out[operands.back()].op.dtype, operands);
  }
  bool stays(ScalarOp op, const NodeIds& operands) {
    const GraphNode& node = out[apply(op, operands)];
    return node.op.primitive == Primitive::pointwise && node.op.scalar_op == op && node.operands == operands;
  }

  SizeFacts facts;
  Rewriter out{16, 100, facts};
};

TEST_F(AlgebraRules, IdentitiesThatHoldForEveryFloatAreApplied) {
  const NodeId x = input(kFloat32);
  const NodeId y = input(kFloat32, 1);
  EXPECT_EQ(apply(ScalarOp::mul, {number(kFloat32, 1), x}), x);
  EXPECT_EQ(apply(ScalarOp::add, {x, number(kFloat32, -0.0)}), x);
  EXPECT_EQ(apply(ScalarOp::sub, {x, number(kFloat32, 0)}), x);
  EXPECT_EQ(apply(ScalarOp::neg, {apply(ScalarOp::neg, {x})}), x);
  EXPECT_EQ(apply(ScalarOp::add, {apply(ScalarOp::neg, {y}), x}), apply(ScalarOp::sub, {x, y}));
  EXPECT_EQ(apply(ScalarOp::div, {x, number(kFloat32, -8)}), apply(ScalarOp::mul, {x, number(kFloat32, -0.125)}));
  EXPECT_EQ(apply(ScalarOp::select, {input(kBool, 2), x, x}), x);
  EXPECT_EQ(out.cast(out.cast(x, kFloat64), kFloat32), x);
  EXPECT_EQ(apply(ScalarOp::sub, {number(kFloat32, 5), number(kFloat32, 1.5)}), number(kFloat32, 3.5));
}

TEST_F(AlgebraRules, ThoseThatNanInfinityOrRoundingBreakAreNot) {
  const NodeId x = input(kFloat32);
  EXPECT_TRUE(stays(ScalarOp::mul, {x, number(kFloat32, 0)}));
  EXPECT_TRUE(stays(ScalarOp::add, {x, number(kFloat32, 0)}));
  EXPECT_TRUE(stays(ScalarOp::sub, {x, number(kFloat32, -0.0)}));
  EXPECT_TRUE(stays(ScalarOp::sub, {x, x}));
  EXPECT_TRUE(stays(ScalarOp::div, {x, x}));
  EXPECT_TRUE(stays(ScalarOp::div, {x, number(kFloat32, 3)}));
  EXPECT_TRUE(stays(ScalarOp::div, {x, number(kFloat32, 0x1p-140)}));
  EXPECT_NE(out.cast(out.cast(x, kBFloat16), kFloat32), x);
  const NodeId count = input(kInt32, 1);
  EXPECT_NE(out.cast(out.cast(count, kFloat32), kInt32), count);
}

TEST_F(AlgebraRules, IntegersHaveMoreAndKeepTheirShape) {
  const NodeId n = input(kInt32);
  const NodeId zeros = out.filled(kInt32, {4}, 0);
  EXPECT_EQ(apply(ScalarOp::add, {number(kInt32, 0), n}), n);
  EXPECT_EQ(apply(ScalarOp::mul, {n, number(kInt32, 0)}), zeros);
  EXPECT_EQ(apply(ScalarOp::sub, {n, n}), zeros);
  EXPECT_EQ(apply(ScalarOp::sub, {zeros, number(kInt32, 3)}), out.expand(number(kInt32, -3), {4}));
}

}  // namespace
}  // namespace weft::jit
