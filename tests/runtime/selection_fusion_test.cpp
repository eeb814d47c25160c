// Selections and ragged pieces. Each case checks values and gradients against reference mode, and what they cost.
#include <gtest/gtest.h>

#include <limits>

#include "tests/support/fusion.hpp"

namespace weft {
namespace {

using support::bytes;
using support::data;
using support::in_memory;
using support::kKiB;
using support::leaf;
using support::Tensors;
using support::with_gradients;

using SelectionFusion = support::FusionTest;
using RaggedFusion = support::FusionTest;

constexpr int64_t kSlack = 32 * kKiB;
// They check a tensor of sizes, and add them up.
constexpr int64_t kKernelsForBoundaries = 3;

TEST_F(SelectionFusion, AReducedSelectionStoresNeitherItsElementsNorItsMask) {
  const Tensor x = leaf({1 << 19});
  const auto program = [&] { return with_gradients(x.masked_select(x > 0).sqrt().sum(), {x}); };
  const Stats cost = run(program);
  EXPECT_LE(cost.kernels_launched, 2);
  EXPECT_LE(cost.peak_bytes, bytes(x) + kSlack);
  EXPECT_GT(run_without(jit::Pass::predicate, program).peak_bytes, bytes(x) + (bytes(x) / 4));
}

TEST_F(SelectionFusion, AMeanKeepsOnlyItsMaskUntilTheCountIsKnown) {
  const Tensor x = leaf({1 << 19});
  const Stats cost = run([&] { return with_gradients(x.masked_select(x > 0).square().mean(), {x}); });
  EXPECT_LE(cost.kernels_launched, 3);
  EXPECT_LE(cost.peak_bytes, bytes(x) + x.numel() + kSlack);
}

TEST_F(SelectionFusion, AKnownCountLeavesOnePass) {
  const Tensor x = leaf({1 << 17});
  const Tensor kept = x.masked_select(x > 0.5);
  const int64_t count = kept.size(0);
  reset_stats();
  const Tensors results = with_gradients(kept.exp().mean(), {x});
  eval(results);
  EXPECT_EQ(stats().loops_run, 2);                               // The second divides the sum.
  EXPECT_LE(stats().peak_bytes, bytes(x) + x.numel() + kSlack);  // `kept` still wants the mask.
  const Tensor shares = where(x > 0.5, x.exp() / count, 0);
  EXPECT_TRUE(support::are_close(results[0], shares));
  EXPECT_TRUE(support::are_close(results[1], shares.sum()));
}

TEST_F(SelectionFusion, WhatIsNotSelectedReachesNeitherResultNorGradient) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Tensor x = in_memory(tensor({4.0F, std::nanf(""), -kInfinity, 1.0F, 0.0F, kInfinity})).requires_grad_();
  const Tensor gain = in_memory(tensor({2.0F})).requires_grad_();
  const Tensor kept = x.masked_select(x.isfinite() & (x > 0));
  const Tensors results = with_gradients((kept.sqrt() * gain).sum() + kept.max() + kept.prod(), {x, gain});
  EXPECT_TRUE(results[0].equal(tensor({2.5F, 0.0F, 0.0F, 5.0F, 0.0F, 0.0F})));
  EXPECT_EQ(results[1].item<float>(), 3);
  EXPECT_EQ(results[2].item<float>(), 14);
}

TEST_F(SelectionFusion, AZeroDivisorIsAnErrorOnlyIfItIsSelected) {
  const Tensor divisors = in_memory(tensor({3, 0, 4, 0}));
  const auto total = [&](const Tensor& mask) {
    const Tensor kept = divisors.masked_select(mask);
    return full_like(kept, 24).div(kept, "trunc").sum().item<int64_t>();
  };
  EXPECT_EQ(total(divisors != 0), 14);
  EXPECT_THROW(total(divisors != 3), Error);
}

TEST_F(SelectionFusion, RowsFlowThroughViewsCatsAndRowReductions) {
  const Tensor boxes = leaf({40, 500, 4});
  const Tensor targets = data({40, 500, 4});
  const Tensor scale = leaf({3});
  const Tensor keep = in_memory(data({40, 500}) > 0);
  const auto program = [&] {
    const Tensor error = boxes.index({keep}) - targets.index({keep});
    const Tensor length = error.square().sum(1, true);
    const Tensor features = cat({error.narrow(1, 1, 2), length.tanh()}, 1) * scale;
    return with_gradients(features.t().unsqueeze(0).sin().sum(), {boxes, scale});
  };
  const Stats cost = run(program);
  const Stats compacted = run_without(jit::Pass::predicate, program);
  EXPECT_LT(cost.kernels_launched, compacted.kernels_launched);
  EXPECT_LT(cost.peak_bytes, compacted.peak_bytes);
}

TEST_F(SelectionFusion, ASelectionOfASelectionJoinsTheMasks) {
  const Tensor x = leaf({1 << 18});
  const Stats cost = run([&] {
    const Tensor some = x.masked_select(x > 0).sqrt();
    return with_gradients(some.masked_select(some > 1).square().sum(), {x});
  });
  EXPECT_LE(cost.kernels_launched, 2);
  EXPECT_LE(cost.peak_bytes, bytes(x) + kSlack);
}

TEST_F(SelectionFusion, ACatOfSelectionsIsReducedPieceByPiece) {
  const Tensor x = leaf({1 << 18});
  const Stats cost = run([&] {
    const Tensor both = cat({x.masked_select(x > 1), x.masked_select(x > 100), -x.masked_select(x < 0)});
    return with_gradients(both.square().sum() + both.detach().sum(), {x});
  });
  EXPECT_LE(cost.kernels_launched, 2);
  EXPECT_LE(cost.peak_bytes, bytes(x) + kSlack);
}

TEST_F(SelectionFusion, AWriteOfWhatWasReadThroughAMaskIsASelect) {
  const Tensor x = leaf({1 << 18});
  const Stats cost = run([&] {
    Tensor y = x.clone();
    const Tensor mask = x < 0;
    y.index_put_({mask}, y.index({mask}).exp() - 1);
    return Tensors{y, autograd::grad({y.square().sum()}, {x})[0]};
  });
  EXPECT_LE(cost.kernels_launched, 2);
  EXPECT_LE(cost.peak_bytes, (2 * bytes(x)) + kSlack);
}

TEST_F(SelectionFusion, AMatmulTakesOnlyTheSelectedRows) {
  const Tensor x = leaf({4000, 64});
  const Tensor weight = leaf({64, 512});
  const Tensor keep = in_memory(arange(4000) % 100 == 0);
  const Stats cost = run([&] { return with_gradients(x.index({keep}).matmul(weight).square().mean(), {weight}); });
  EXPECT_LT(cost.peak_bytes, bytes(x));
}

// The index of an extreme is found by comparing values with it, so each must be computed in only one way.
TEST_F(SelectionFusion, ASumThatIsBothReducedAndCompactedHasOneValue) {
  for (int draw = 0; draw < 10; ++draw) {
    const Tensor x = data({100, 4});
    const Tensor flags = data({100});
    run([&] {
      const Tensor y = x.index({flags > 0});
      return Tensors{(y.softmax(0) * y).sum(1).argmax()};
    });
    run([&] {
      const Tensor mask = flags > 0;
      const Tensor y = x.index({mask});
      return Tensors{(y / x.select(1, 0).masked_select(mask).unsqueeze(1).expand_as(y).sum(0)).argmax(0)};
    });
  }
}

TEST_F(RaggedFusion, WorkOnPiecesIsWrittenIntoTheirCat) {
  const Tensor x = leaf({600, 300});
  for (const auto& lengths : {std::vector<int64_t>{100, 50, 150}, {0, 300, 0}, {1, 0, 299}}) {
    const Tensor sizes = in_memory(tensor(lengths));
    const Stats cost = run([&] {
      const Tensors part = x.split_with_sizes(sizes, 1);
      const Tensor y = cat({part[2].tanh(), part[1] * 2, part[0]}, 1).sin();
      return Tensors{y, autograd::grad({y.square().sum()}, {x})[0]};
    });
    EXPECT_LE(cost.kernels_launched, kKernelsForBoundaries + 1);
    EXPECT_LE(cost.peak_bytes, (2 * bytes(x)) + kSlack);
  }
}

TEST_F(RaggedFusion, ASplitOfACatAtItsBoundariesStoresNothing) {
  const Tensor x = leaf({600, 300});
  const Tensor sizes = in_memory(tensor({250, 0, 350}));
  const Stats cost = run([&] {
    const Tensors part = x.split_with_sizes(sizes, 0);
    const Tensor joined = cat({part[0].exp(), part[1].sin(), part[2].cos()});
    return Tensors{joined.amax(0), (joined * x).sum(1), cat(part).sum()};
  });
  EXPECT_LE(cost.kernels_launched, kKernelsForBoundaries + 2);
  EXPECT_LE(cost.peak_bytes, kSlack);
}

TEST_F(RaggedFusion, BoundariesInNoKnownOrderStillGiveTheRightValues) {
  const Tensor x = leaf({90, 7});
  for (const int64_t first : {0, 20, 60, 90}) {
    const Tensor left = in_memory(tensor({first, 90 - first}));
    const Tensor right = in_memory(tensor({45, 45}));
    run([&] {
      const Tensors a = x.split_with_sizes(left, 0);
      const Tensors b = x.split_with_sizes(right, 0);
      const Tensor y = cat({a[1].exp(), a[0]}) * cat({b[1], b[0].sin()});
      return with_gradients(y.narrow(0, 10, 40).square().sum(), {x});
    });
  }
}

TEST_F(RaggedFusion, TheGradientOfPiecesThatMayOverlapCostsTheirTotal) {
  constexpr int64_t kPieces = 40;
  const Tensor x = leaf({kPieces * 100, 32});
  const Tensor rising = arange(1, kPieces) * 100;
  for (const Tensor& indices : {in_memory(rising), in_memory(where(rising == 700, rising - 150, rising))}) {
    const Stats cost = run([&] {
      Tensors part = x.tensor_split(indices, 0);
      for (Tensor& piece : part) piece = piece.sin();
      return with_gradients(cat(part).square().sum(), {x});
    });
    EXPECT_LE(cost.kernels_launched, 6);
    EXPECT_LE(cost.peak_bytes, 3 * bytes(x));
  }
}

TEST_F(RaggedFusion, MoreExpertsTakeNoMoreKernels) {
  const auto kernels_for = [&](int64_t experts) {
    const Tensor x = leaf({512, 32});
    const Tensor scores = data({512, experts});
    Tensors weights;
    for (int64_t k = 0; k < experts; ++k) weights.push_back(leaf({32, 48}));
    const Stats cost = run([&] {
      Tensors groups = x.split_with_sizes(bincount(scores.argmax(1), {}, experts), 0);
      for (int64_t k = 0; k < experts; ++k) groups[k] = groups[k].matmul(weights[k]).tanh();
      Tensors leaves = weights;
      leaves.push_back(x);
      return with_gradients(cat(groups).square().mean(), leaves);
    });
    return cost.kernels_launched;
  };
  EXPECT_LE(kernels_for(12), kernels_for(3));
}

}  // namespace
}  // namespace weft
