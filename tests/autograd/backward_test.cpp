// The backward pass on its own: graph in, graph out, and nothing computed.
#include "autograd/backward.hpp"

#include <gtest/gtest.h>

#include <map>

#include "autograd/variable.hpp"
#include "trace/capture.hpp"

namespace weft::ad {
namespace {

using trace::Primitive;

Value data(ShapeRef shape) { return trace::input(kFloat32, shape, std::make_shared<std::byte>()); }

Variable leaf(ShapeRef shape) { return Variable(data(shape), leaf_grad_node(kFloat32, shape, {})); }

Variable gradient_of(const Variable& output, const Variable& input, const BackwardOptions& options = {}) {
  const Seed seed{.grad_node = output.grad_node, .gradient = Variable(data(output.shape()))};
  return gradients({&seed, 1}, {&input.grad_node, 1}, options).front();
}

std::map<Primitive, int> count_primitives(const Variable& variable) {
  trace::Capture capture;
  capture.collect({&variable.value, 1});
  std::map<Primitive, int> counts;
  for (const trace::Capture::Entry& entry : capture.entries()) ++counts[entry.node->op.primitive];
  return counts;
}

TEST(Backward, ManySlicesMakeOneNodeAndNoPaddedSum) {
  const Variable x = leaf({500, 4});
  std::vector<Variable> rows;
  rows.reserve(500);
  for (int64_t t = 0; t < 500; ++t) rows.push_back(slice(x, {.start = t, .length = 1}));
  std::map<Primitive, int> counts = count_primitives(gradient_of(cat(rows, 1), x));
  EXPECT_EQ(counts[Primitive::regions], 1);
  EXPECT_EQ(counts[Primitive::piece], 500);
  EXPECT_EQ(counts[Primitive::pointwise], 0);
}

TEST(Backward, AGradNodeSavesOnlyWhatItsVjpReadsAndThenReleasesIt) {
  const Variable x = leaf({3});
  const Variable factor(data({3}));
  const Variable y = (x * factor) + factor;
  EXPECT_EQ(x.value.node().references(), 2);       // The handle, and the pending product.
  EXPECT_EQ(factor.value.node().references(), 4);  // The handle, two pending ops, and the product's GradNode.
  gradient_of(y, x, {.retain_graph = true, .on_gradient = {}});
  EXPECT_EQ(factor.value.node().references(), 4);
  gradient_of(y, x);
  EXPECT_EQ(factor.value.node().references(), 3);
}

TEST(Backward, WhatLiesBehindATargetIsLeftAlone) {
  const Variable x = leaf({3});
  const Variable middle = pointwise(ScalarOp::exp, x);
  EXPECT_TRUE(gradient_of(middle * middle, middle));
  EXPECT_TRUE(gradient_of(middle, x));
  EXPECT_THROW(gradient_of(middle, x), Error);
  EXPECT_FALSE(gradient_of(x + x, leaf({3})));
}

TEST(Backward, AGradientHasAGradNodeOnlyWhenAskedFor) {
  const Variable x = leaf({3});
  const Variable y = pointwise(ScalarOp::sin, x);
  EXPECT_TRUE(gradient_of(y, x, {.retain_graph = true, .create_graph = true, .on_gradient = {}}).grad_node);
  EXPECT_FALSE(gradient_of(y, x).grad_node);
}

}  // namespace
}  // namespace weft::ad
