// Each collective against the same split and cat in one process.
#include <limits>
#include <thread>

#include "tests/distributed/same_everywhere.hpp"

namespace weft::distributed {
namespace {

using support::error_of;
using testing::AllOf;
using testing::HasSubstr;
using Shape = std::vector<int64_t>;
using Collectives = SameEverywhere;
using Laziness = SameEverywhere;

// `alone` gives every rank's result. Values and two derivatives must agree, of a loss that differs by rank.
void expect_same(const Tensors& inputs, const std::function<Tensor(const Tensor&)>& together,
                 const std::function<Tensors(const Tensors&)>& alone) {
  const auto loss_of = [](const Tensor& result, int each) { return (result * (each + 1)).sin().sum(); };
  const Tensor& own = inputs[rank()];
  const Tensor result = together(own);
  const Tensor slope = autograd::grad({loss_of(result, rank())}, {own}, {}, true, true)[0];
  const Tensor curve = autograd::grad({slope.square().sum()}, {own})[0];

  const Tensors results = alone(inputs);
  Tensor loss = zeros({}, kFloat64);
  for (int each = 0; each < world_size(); ++each)
    loss = loss + loss_of(results[each], each) + (0 * inputs[each].sin().sum());
  const Tensors slopes = autograd::grad({loss}, inputs, {}, true, true);
  Tensor steepness = zeros({}, kFloat64);
  for (const Tensor& each : slopes) steepness = steepness + each.square().sum();
  EXPECT_TRUE(are_close(result, results[rank()], 1e-12));
  EXPECT_TRUE(are_close(slope, slopes[rank()], 1e-11));
  EXPECT_TRUE(are_close(curve, autograd::grad({steepness}, {own})[0], 1e-10));
  barrier();
}

Tensors everywhere(const Tensor& tensor) { return Tensors(world_size(), tensor); }

TEST_F(Collectives, AllReduce) {
  const Tensors inputs = for_each_rank({3, 5});
  const auto check = [&](Reduce how, const std::function<Tensor(const Tensor&)>& combine) {
    expect_same(
        inputs, [&](const Tensor& x) { return all_reduce(x.t(), how); },
        [&](const Tensors& all) { return everywhere(combine(stack(all)).t()); });
  };
  check(Reduce::sum, [](const Tensor& all) { return all.sum(0); });
  check(Reduce::mean, [](const Tensor& all) { return all.mean(0); });
  check(Reduce::min, [](const Tensor& all) { return all.amin(0); });
  check(Reduce::max, [](const Tensor& all) { return all.amax(0); });
}

TEST_F(Collectives, AllReduceTakesEveryDtypeAndKeepsNan) {
  for (const ScalarType dtype : {kUInt8, kInt8, kInt16, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kComplexFloat}) {
    const Tensor sum = all_reduce(full({2}, 3).to(dtype));
    EXPECT_EQ(sum.dtype(), dtype);
    EXPECT_TRUE(sum.equal(full({2}, 3 * world_size()).to(dtype))) << dtype;
  }
  EXPECT_EQ(all_reduce(tensor(true)).item<int64_t>(), world_size());
  EXPECT_EQ(all_reduce(zeros({0, 3})).sizes(), IntArrayRef({0, 3}));
  const double own = rank() == 0 ? std::numeric_limits<double>::quiet_NaN() : 1;
  EXPECT_TRUE(all_reduce(tensor(own), Reduce::max).isnan().item<bool>());
}

TEST_F(Collectives, Broadcast) {
  const int root = world_size() - 1;
  expect_same(
      for_each_rank({4, 2}), [&](const Tensor& x) { return broadcast(x, root); },
      [&](const Tensors& all) { return everywhere(all[root]); });
}

TEST_F(Collectives, AllGatherOfUnevenPieces) {
  Shape sizes(world_size());
  for (int each = 0; each < world_size(); ++each) sizes[each] = each == 1 ? 0 : 2 + each;
  const Tensors pieces = for_each_rank([&](int each) { return Shape{2, sizes[each], 3}; });
  const auto joined = [](const Tensors& all) { return everywhere(cat(all, 1)); };
  expect_same(pieces, [](const Tensor& x) { return all_gather(x, -2); }, joined);
  expect_same(pieces, [&](const Tensor& x) { return all_gather(x, sizes, 1); }, joined);
}

TEST_F(Collectives, AllGatherOfSelections) {
  const auto selected = [](const Tensor& x) { return x.masked_select(x > 0); };
  expect_same(
      for_each_rank(Shape{9}), [&](const Tensor& x) { return all_gather(selected(x)); },
      [&](const Tensors& all) { return everywhere(selected(cat(all))); });
}

TEST_F(Collectives, ReduceScatter) {
  for (const int64_t width : {1, 7}) {
    expect_same(
        for_each_rank({3, width}), [](const Tensor& x) { return reduce_scatter(x, 1); },
        [](const Tensors& all) { return stack(all).sum(0).tensor_split(world_size(), 1); });
  }
}

TEST_F(Collectives, AllToAllBySizesThatDependOnValues) {
  const auto destinations = [](const Tensor& x) {
    return (x.select(1, 0).abs() * 100).to(kInt64).remainder(world_size());
  };
  const auto together = [&](const Tensor& x) {
    const Tensor to = destinations(x);
    return all_to_all(x.index_select(0, to.argsort()), (to.unsqueeze(1) == arange(world_size())).sum(0)).rows;
  };
  const auto alone = [&](const Tensors& all) {
    Tensors results(world_size());
    for (int each = 0; each < world_size(); ++each) results[each] = cat(all).index({destinations(cat(all)) == each});
    return results;
  };
  expect_same(for_each_rank([](int each) { return Shape{each == 2 ? 0 : 6 + each, 2}; }), together, alone);
}

TEST_F(Collectives, HaloExchange) {
  const Tensors slabs = for_each_rank([](int each) { return Shape{2, 2 + each}; });
  for (const Boundary boundary : {Boundary::zeros, Boundary::periodic, Boundary::nothing}) {
    const auto alone = [&](const Tensors& all) {
      const Tensor whole = cat(all, 1);
      const Tensor padded = pad(whole, {2, 2}, boundary == Boundary::periodic ? "circular" : "constant");
      const int64_t cut = boundary == Boundary::nothing ? 2 : 0;
      Tensors results;
      for (int64_t start = 0; const Tensor& slab : all) {
        results.push_back(
            padded.slice(1, std::max(start, cut), std::min(start + slab.size(1) + 4, padded.size(1) - cut)));
        start += slab.size(1);
      }
      return results;
    };
    expect_same(slabs, [&](const Tensor& x) { return halo_exchange(x, 1, 2, boundary); }, alone);
  }
}

TEST_F(Collectives, WrongArgumentsThrowAtTheCall) {
  EXPECT_THAT(error_of([] { all_gather(ones({2}), 1); }), HasSubstr("all_gather: a tensor of rank 1 has no dim 1"));
  EXPECT_THAT(error_of([] { broadcast(ones({2}), world_size()); }), HasSubstr("there is no rank"));
  EXPECT_THAT(error_of([] { reduce_scatter(ones({2}), Shape(9, 1), 0); }), HasSubstr("but the sizes are"));
  EXPECT_THAT(error_of([] { all_to_all(ones({2}), ones({world_size()})); }), HasSubstr("must be an integer for each"));
  EXPECT_THAT(error_of([] { halo_exchange(ones({2}), 0, 3); }), HasSubstr("the width 3 does not fit"));
}

TEST_F(Collectives, RanksThatDisagreeAllGetAnErrorThatNamesBoth) {
  if (world_size() == 1) GTEST_SKIP() << "one rank always agrees";
  const bool is_odd_one = rank() == 1;
  EXPECT_THAT(error_of([&] { all_reduce(ones({2, is_odd_one ? 4 : 3})).sum().item<float>(); }),
              HasSubstr("rank 0 is at all_reduce of float32[2, 3], but rank 1 is at all_reduce of float32[2, 4]"));
  EXPECT_THAT(error_of([&] { (is_odd_one ? broadcast(ones({})) : all_reduce(ones({}))).item<float>(); }),
              HasSubstr("but rank 1 is at broadcast of float32[] from rank 0"));
  EXPECT_THAT(error_of([&] { all_reduce(ones({}, requires_grad(is_odd_one))).item<float>(); }),
              HasSubstr("rank 1 is at all_reduce of float32[], which requires grad"));
  EXPECT_THAT(error_of([&] { all_gather(ones({is_odd_one ? 5 : 3, 2}), 1).sum().item<float>(); }),
              AllOf(HasSubstr("float32[3, *]"), HasSubstr("float32[5, *]")));
  const Tensor counts = full({world_size()}, is_odd_one ? 1'000'000'000 : 1, kInt64);
  EXPECT_THAT(error_of([&] { all_to_all(ones({world_size()}), counts).rows.sum().item<float>(); }),
              AllOf(HasSubstr("rank 1 has an error"), HasSubstr("do not add up")));
  EXPECT_EQ(all_reduce(ones({})).item<float>(), world_size());
}

TEST_F(Collectives, GradientsOfEqualShapeAreNotMistakenForEachOther) {
  if (world_size() == 1) GTEST_SKIP() << "one rank always agrees";
  const Tensor x = ones({}, requires_grad());
  const Tensors sums{all_reduce(x), all_reduce(x * 10)};
  const auto differentiate = [&] { autograd::grad({sums[rank() == 1 ? 1 : 0]}, {x})[0].item<float>(); };
  EXPECT_THAT(error_of(differentiate), HasSubstr("for the gradient of call"));
}

TEST_F(Collectives, NarrowIntegersWrapInEveryElementAndTheirMeanDoesNot) {
  for (const ScalarType dtype : {kUInt8, kInt8, kInt16}) {
    const Tensor large = full({101}, dtype == kInt16 ? 30'000 : 120, dtype);
    EXPECT_TRUE(all_reduce(large).equal(large * world_size()));
    EXPECT_TRUE(all_gather(reduce_scatter(large)).equal(large * world_size()));
    EXPECT_TRUE(all_reduce(large, Reduce::mean).equal(large.to(kFloat32)));
  }
}

TEST_F(Collectives, AFailureOnRankZeroReachesEveryRank) {
  EXPECT_THAT(error_of([] { distributed::save(ones({2}), "/no/such/folder/model.pt"); }),
              AllOf(HasSubstr("rank 0 has an error"), HasSubstr("/no/such/folder")));
}

TEST_F(Collectives, RanksShareTheMachinesCores) {
  const auto cores = static_cast<int>(std::thread::hardware_concurrency());
  EXPECT_LE(get_num_threads(), std::max(1, cores / world_size()));
}

TEST_F(Laziness, NothingRunsAtTheCall) {
  const Tensor x = support::leaf({world_size(), 3});
  const Stats cost = support::cost_of([&] {
    const Tensor counts = (x.sum(1) < 100).to(kInt64);
    const Tensor moved = all_to_all(halo_exchange(broadcast(all_reduce(x)), 1, 1), counts).rows;
    (all_gather(moved).sum() + reduce_scatter(x).sum()).backward();
  });
  EXPECT_EQ(cost.evaluations, 0);
  end_step();
  EXPECT_EQ(x.grad().select(1, 1).max().item<float>(), (world_size() * world_size()) + 1);
}

TEST_F(Laziness, RanksMayReadAndDropWhatTheyLike) {
  for (int reader = 0; reader < world_size(); ++reader) {
    Tensors sums;
    for (int call = 0; call < 6; ++call) {
      const Tensor sum = all_reduce(full({2}, call * (rank() + 1.0)));
      sums.push_back((call + rank()) % 3 == 0 ? Tensor() : sum);
      if (rank() == reader && call == 3) sum.sum().item<float>();
    }
    for (int turn = 0; turn < 6; ++turn) {
      const int call = rank() % 2 == 0 ? 5 - turn : turn;
      if (!sums[call].defined()) continue;
      EXPECT_EQ(sums[call][1].item<float>(), call * world_size() * (world_size() + 1) / 2);
    }
  }
  end_step();
}

TEST_F(Laziness, ProducersWriteStraightIntoTheSendBuffer) {
  const Tensor x = support::data({256, 256});
  Tensor sum;
  const Stats cost = support::cost_of([&] {
    sum = all_reduce(cat({x.tanh().flatten(), (x * 2).flatten()}));
    eval({sum});
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LT(cost.peak_bytes, 4.2 * static_cast<double>(x.nbytes()));
  EXPECT_TRUE(are_close(sum.slice(0, x.numel()), (x * 2 * world_size()).flatten()));
}

TEST_F(Laziness, ManyPendingCallsDoNotHoldTheirInputsAllAtOnce) {
  const Tensor x = support::data({1 << 20});
  const Stats cost = support::cost_of([&] {
    for (int call = 0; call < 64; ++call) broadcast(x * call);
    barrier();
  });
  EXPECT_LT(cost.peak_bytes, 100 * support::kMiB);
}

TEST_F(Collectives, AnythingThatRankZeroThrowsReachesEveryRank) {
  EXPECT_THAT(error_of([] { on_rank_zero([] { throw 1; }); }), HasSubstr("not a std::exception"));
}

}  // namespace
}  // namespace weft::distributed
