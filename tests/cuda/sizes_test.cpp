// Sizes that depend on values stay on the device.
#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

using DeviceSizes = OnGpu;
using support::Sizes;

TEST_F(DeviceSizes, ASelectionItsLossAndItsGradientNeedNoSync) {
  for (const double threshold : {-2.0, 0.3, 0.9999, 2.0}) {
    const auto make = [] { return Tensors{leaf({60, 50})}; };
    const Stats reduced = run(
        make, [&](const Tensors& x) { return with_gradients(x[0].masked_select(x[0] > threshold).square().sum(), x); });
    EXPECT_EQ(reduced.syncs, 0);
    EXPECT_EQ(reduced.kernels_launched, 1);
    const Stats compacted = run(
        make,
        [&](const Tensors& x) {
          return with_gradients(x[0].masked_select(x[0] > threshold).cumsum(0).tanh().mean().nan_to_num(), x);
        },
        1e-4);
    EXPECT_EQ(compacted.syncs, 0);
    EXPECT_EQ(compacted.evaluations, 1);
  }
}

TEST_F(DeviceSizes, ASplitByATensorNeedsNoSyncAndOnePlan) {
  int64_t plans = 0;
  for (const Sizes& sizes : {Sizes{20, 40, 40}, Sizes{0, 99, 1}, Sizes{100, 0, 0}, Sizes{33, 33, 34}}) {
    const auto make = [&] { return Tensors{leaf({80, 100}), tensor(sizes)}; };
    const Stats cost = run(make, [&](const Tensors& x) {
      const int64_t before = stats().plans_built;
      const Tensors pieces = x[0].split_with_sizes(x[1], 1);
      const Tensor joined = cat({pieces[0].sin(), pieces[1] * 2, pieces[2].exp()}, 1);
      Tensors results{joined.detach(), autograd::grad({joined}, {x[0]}, {x[0].detach()})[0]};
      eval(results);
      if (x[0].is_cuda()) plans += stats().plans_built - before;
      return results;
    });
    EXPECT_EQ(cost.syncs, 0);
    // The sizes' check, their running sum, their limit, the table's formulas, and then all the pieces.
    EXPECT_EQ(cost.kernels_launched, 5);
  }
  EXPECT_EQ(plans, 1);
}

TEST_F(DeviceSizes, RaggedExpertsShareLaunchesAndMemory) {
  constexpr int64_t kRows = 256;
  constexpr int64_t kHidden = 96;
  const auto make = [] { return Tensors{leaf({kRows, 8}), leaf({8, 8, kHidden}), leaf({8, kHidden, 8})}; };
  const Stats cost = run(make, [](const Tensors& x) {
    const Tensor choice = x[0].argmax(1);
    Tensors groups = x[0].index_select(0, choice.argsort(true, 0, false)).split_with_sizes(bincount(choice, {}, 8));
    const Tensors up = x[1].unbind(0);
    const Tensors down = x[2].unbind(0);
    for (size_t i = 0; i < groups.size(); ++i) groups[i] = groups[i].mm(up[i]).tanh().mm(down[i]);
    return with_gradients(cat(groups).square().mean(), x);
  });
  EXPECT_EQ(cost.syncs, 0);
  EXPECT_LE(cost.kernels_launched, 24);
  EXPECT_LE(cost.peak_bytes, 5 * kRows * kHidden * 4);
}

TEST_F(DeviceSizes, ALaterPlanTakesASizeThatTheHostNeverSaw) {
  const Stats cost = run([] { return Tensors{input({500})}; },
                         [](const Tensors& x) {
                           const Tensor kept = x[0].masked_select(x[0] > 0);
                           eval({kept});
                           const SymInt count = kept.sym_size(0);
                           return Tensors{kept.narrow_symint(0, count / 3, count.min(100) / 2) * 2, kept.sum() / count};
                         });
  EXPECT_EQ(cost.syncs, 0);
}

TEST_F(DeviceSizes, ASizeWhoseBoundIsTooLargeIsReadBackFirst) {
  const auto make = [] { return Tensors{leaf({40, 3}), randint(5, {40})}; };
  const Stats cost = run(make, [](const Tensors& x) {
    const Tensor repeated = x[0].repeat_interleave(x[1], 0);
    return Tensors{repeated.detach(), bincount(x[1]), autograd::grad({repeated.sin().sum()}, {x[0]})[0]};
  });
  EXPECT_LE(cost.syncs, 2);
  EXPECT_LT(cost.peak_bytes, 64 * support::kKiB);
}

TEST_F(DeviceSizes, AskingForASizeWaitsAndIsCounted) {
  const Tensor x = arange(10);
  const Stats cost = cost_of([&] { EXPECT_EQ(x.masked_select(x > 6).size(0), 3); });
  EXPECT_EQ(cost.syncs, 1);
}

TEST_F(DeviceSizes, PlainSizesThatKeepChangingStopCompiling) {
  Stats last;
  for (const int64_t rows : {17, 40, 23, 64, 35, 1, 90, 300}) {
    const auto make = [&] { return Tensors{input({rows, 20}), leaf({20, 12}), randint(12, {rows})}; };
    reset_stats();
    const auto loss = [&](const Tensors& x) {
      Tensors results = with_gradients(cross_entropy_loss(x[0].mm(x[1]), x[2]), {x[1]});
      if (x[0].is_cuda() && rows == 90) last.plans_built += cost_of([&] { eval(results); }).plans_built;
      return results;
    };
    run(make, loss);
  }
  EXPECT_EQ(last.plans_built, 0);
}

TEST_F(DeviceSizes, SizesMayComeFromTheHostButATensorsSizeMayNotGoThere) {
  const Tensor x = arange(10);
  EXPECT_TRUE(are_close(x.tensor_split(tensor({2, 5}, kCPU))[1], tensor({2, 3, 4})));
  const Tensor kept = x.masked_select(x > 6);
  EXPECT_THAT(error_of([&] { arange(10, kCPU).narrow_symint(0, 0, kept.sym_size(0)); }),
              testing::HasSubstr("known only on cuda:0"));
  EXPECT_TRUE(are_close(ones_symint({kept.sym_size(0)}, kCPU), ones({3})));
  EXPECT_TRUE(are_close(kept.cpu() + arange(3, kCPU), tensor({7, 9, 11})));
}

}  // namespace
}  // namespace weft::cuda_test
