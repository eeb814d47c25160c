// The backward pass on its own: graph in, graph out, and nothing computed.
#include "autograd/backward.hpp"

#include <gtest/gtest.h>

#include <map>

#include "autograd/traced.hpp"
#include "trace/capture.hpp"

namespace weft::autograd {
namespace {

using trace::Primitive;

Value data(ShapeRef shape) { return trace::input(kFloat32, shape, std::make_shared<std::byte>()); }

Traced leaf(ShapeRef shape) { return Traced(data(shape), leaf_history(kFloat32, shape, {})); }

Traced gradient_of(const Traced& output, const Traced& input, const BackwardOptions& options = {}) {
  const Seed seed{.history = output.history, .gradient = Traced(data(output.shape()))};
  return gradients({&seed, 1}, {&input.history, 1}, options).front();
}

std::map<Primitive, int> count_primitives(const Traced& variable) {
  trace::Capture capture;
  capture.collect({&variable.value, 1});
  std::map<Primitive, int> counts;
  for (const trace::Capture::Entry& entry : capture.entries()) ++counts[entry.node->op.primitive];
  return counts;
}

TEST(Backward, ManySlicesMakeOneNodeAndNoPaddedSum) {
  const Traced x = leaf({500, 4});
  std::vector<Traced> rows;
  rows.reserve(500);
  for (int64_t t = 0; t < 500; ++t) rows.push_back(slice(x, {.start = t, .length = 1}));
  std::map<Primitive, int> counts = count_primitives(gradient_of(cat(rows, 1), x));
  EXPECT_EQ(counts[Primitive::regions], 1);
  EXPECT_EQ(counts[Primitive::piece], 500);
  EXPECT_EQ(counts[Primitive::pointwise], 0);
}

TEST(Backward, AHistorySavesOnlyWhatItsRuleReadsAndThenLetsGo) {
  const Traced x = leaf({3});
  const Traced factor(data({3}));
  const Traced y = (x * factor) + factor;
  EXPECT_EQ(x.value.node().references(), 2);       // The handle, and the pending product.
  EXPECT_EQ(factor.value.node().references(), 4);  // The handle, two pending ops, and the product's history.
  gradient_of(y, x, {.retain_graph = true, .on_gradient = {}});
  EXPECT_EQ(factor.value.node().references(), 4);
  gradient_of(y, x);
  EXPECT_EQ(factor.value.node().references(), 3);
}

TEST(Backward, WhatLiesBehindATargetIsLeftAlone) {
  const Traced x = leaf({3});
  const Traced middle = pointwise(ScalarOp::exp, x);
  EXPECT_TRUE(gradient_of(middle * middle, middle));
  EXPECT_TRUE(gradient_of(middle, x));
  EXPECT_THROW(gradient_of(middle, x), Error);
  EXPECT_FALSE(gradient_of(x + x, leaf({3})));
}

TEST(Backward, AGradientHasAHistoryOnlyWhenAskedFor) {
  const Traced x = leaf({3});
  const Traced y = pointwise(ScalarOp::sin, x);
  EXPECT_TRUE(gradient_of(y, x, {.retain_graph = true, .create_graph = true, .on_gradient = {}}).history);
  EXPECT_FALSE(gradient_of(y, x).history);
}

}  // namespace
}  // namespace weft::autograd
