// Each case checks values and gradients against reference mode, and what fused mode spent on them.
#include <gtest/gtest.h>

#include "tests/support/fusion.hpp"
#include "tests/support/reports.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::data;
using support::kKiB;
using support::leaf;
using support::Tensors;
using support::with_gradients;
using Fusion = support::FusionTest;

constexpr int64_t kScratch = 512 * kKiB;

TEST_F(Fusion, PointwiseOpsBroadcastsAndViewsAreOneLoop) {
  const Tensor x = leaf({301, 77});
  const Tensor y = data({77, 301});
  const Tensor row = data({77});
  const auto program = [&] {
    const Tensor z = (x * y.t() + row).tanh().unsqueeze(0).exp().squeeze(0);
    return Tensors{z, autograd::grad({z.sum()}, {x})[0]};
  };
  const Stats cost = run(program);
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.loops_run, 1);
  EXPECT_LE(cost.peak_bytes, 2 * bytes(x) + 4 * kKiB);
  EXPECT_GT(run_without(jit::Pass::fuse, program).loops_run, 5);
}

TEST_F(Fusion, TheMarginsOfALargeImageAreWrittenWithItsRows) {
  const Tensor x = data({3, 43, 40, 37});
  for (const char* const mode : {"constant", "reflect", "replicate"}) {
    const auto program = [&] { return Tensors{pad(x.tanh(), {2, 1, 3, 2}, mode)}; };
    run(program);
    const std::string text = support::saved_text(graph({pad(x, {2, 1, 3, 2}, mode)}));
    EXPECT_EQ(text.find("  fusion group: "), text.rfind("  fusion group: ")) << mode;
  }
}

TEST_F(Fusion, AStackOfManyTensorsInMemoryRecordsNoNodeForEach) {
  Tensors parts;
  for (int i = 0; i < 40; ++i) parts.push_back(leaf({3, 5}));
  eval(parts);
  for (const int64_t dim : {0, 1}) {
    const Stats cost = run([&] { return Tensors{stack(parts, dim)}; });
    EXPECT_LT(cost.ops_recorded, 5);
    const Tensor all = stack(parts, dim);
    const Tensor weights = support::data(all.sizes());
    const Tensors gradients = autograd::grad({(all * weights).sum()}, parts);
    for (int i = 0; i < 40; ++i) {
      EXPECT_TRUE(all.select(dim, i).equal(parts[i]));
      EXPECT_TRUE(gradients[i].equal(weights.select(dim, i)));
    }
  }
}

TEST_F(Fusion, AGatedSplitAndItsGradientsAreOnePassOverTheData) {
  const Tensor x = data({700, 3 * 200});
  const Tensor bias = leaf({3 * 200});
  const Tensor gain = leaf({2 * 200});
  const auto program = [&] {
    const Tensors part = (x + bias).chunk(3, 1);
    const Tensor joined = cat({part[1].tanh() * part[2], part[0].relu() + part[1]}, 1);
    return with_gradients((joined * gain).square().mean(), {bias, gain});
  };
  const Stats cost = run(program);
  EXPECT_EQ(cost.kernels_launched, 2);  // The second turns the pieces' sums into the mean.
  EXPECT_EQ(cost.loops_run, 2);
  EXPECT_LE(cost.peak_bytes, 64 * kKiB);
  EXPECT_GT(run_without(jit::Pass::piecewise, program).loops_run, 2);
}

TEST_F(Fusion, ACatOfASplitCancels) {
  const Tensor x = leaf({64, 100});
  const Stats cost = run([&] {
    const Tensor y = cat(x.exp().split_with_sizes({30, 0, 45, 25}, 1), 1).sin();
    return Tensors{y, autograd::grad({y.sum()}, {x})[0]};
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, 2 * bytes(x) + 4 * kKiB);
  EXPECT_EQ(run([&] { return Tensors{cat(x.split(7, 1), 1).sin()}; }).loops_run, 1);
}

TEST_F(Fusion, UnusedPiecesStoreNoZerosOfTheirOwn) {
  const Tensor x = leaf({512, 900});
  const Stats cost = run([&] {
    const Tensors part = x.split(100, 1);
    return autograd::grad({(part[7] * part[2]).sum() + part[7].sum()}, {x});
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, bytes(x) + 4 * kKiB);
}

TEST_F(Fusion, OverlappingSlicesAddOnlyWhereTheyOverlap) {
  const Tensor x = leaf({40'000});
  const Stats cost = run([&] {
    const Tensor curvature = x.slice(0, 2) - 2 * x.slice(0, 1, -1) + x.slice(0, 0, -2);
    return autograd::grad({curvature.square().sum()}, {x});
  });
  EXPECT_LE(cost.kernels_launched, 2);
  EXPECT_LE(cost.peak_bytes, 3 * bytes(x) + 4 * kKiB);
}

TEST_F(Fusion, ReductionsReadACatInPlace) {
  const Tensor a = leaf({1500, 130});
  const Tensor b = leaf({1500, 70});
  for (const int64_t dim : {0, 1}) {
    const Stats cost = run([&] { return Tensors{cat({a.exp(), b * b}, 1).sum(dim)}; });
    EXPECT_EQ(cost.kernels_launched, 1) << "dim " << dim;
    EXPECT_LE(cost.peak_bytes, 32 * kKiB) << "dim " << dim;
  }
}

TEST_F(Fusion, SoftmaxAndItsGradientStayInCache) {
  const Tensor a = leaf({3000, 90});
  const Tensor b = leaf({3000, 38});
  const Tensor target = data({3000, 128});
  const auto program = [&] { return autograd::grad({(cat({a, b * 2}, 1).softmax(1) * target).sum()}, {a, b}); };
  const Stats cost = run(program);
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, bytes(target) + kScratch);
  EXPECT_GT(run_without(jit::Pass::chain, program).kernels_launched, 3);
}

TEST_F(Fusion, AMatmulWithAnEpilogueIsNeverStored) {
  const Tensor x = data({900, 300});
  const Tensor weight = data({700, 300});
  const Tensor bias = data({700});
  const Stats cost = run([&] { return Tensors{linear(x, weight, bias).relu() * 2}; });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LT(cost.peak_bytes, int64_t{900} * 700 * 4 * 7 / 4);
}

TEST_F(Fusion, AMatmulReadsACatAndWritesIntoOne) {
  const Tensor a = data({6000, 40});
  const Tensor b = data({6000, 56});
  const Tensor weight = data({96, 64});
  const Stats cost = run([&] { return Tensors{cat({a, cat({b, a}, 1).matmul(weight)}, 1)}; });
  EXPECT_EQ(cost.kernels_launched, 2);  // The first packs the weight.
  EXPECT_LE(cost.peak_bytes, int64_t{6000} * 104 * 4 + kScratch);
}

TEST_F(Fusion, AMatmulReadsLargeCatsInPlaceAlongAnyDim) {
  const Tensor tall = data({700, 256});
  const Tensor taller = data({900, 256});
  const Tensor few = data({16, 256});
  const Tensor wide = data({16, 1600});
  const std::vector<std::function<Tensor()>> products{
      [&] { return cat({tall, taller}).matmul(few.t()); }, [&] { return few.matmul(cat({tall, taller}).t()); },
      [&] { return wide.matmul(cat({tall, taller})); }, [&] { return cat({tall, taller}).t().matmul(wide.t()); },
      [&] { return few.matmul(stack({tall, tall.flip(0)}).transpose(1, 2)); }};
  for (size_t i = 0; i < products.size(); ++i) {
    const Stats cost = run([&] { return Tensors{products[i]().relu()}; });
    EXPECT_LE(cost.kernels_launched, 2) << "product " << i;
    EXPECT_LE(cost.peak_bytes, bytes(tall)) << "product " << i;
  }
}

TEST_F(Fusion, FillingRowsOneByOneCostsNoMoreThanAStack) {
  const Tensor table = leaf({1500, 300});
  const Tensor x = leaf({1500, 300});
  // An index that may be out of range makes each write one that may be dropped.
  for (const bool by_index : {false, true}) {
    const Stats cost = run([&] {
      const Tensor source = by_index ? table.index_select(0, arange(1500)).detach() * x : x;
      const Tensor y = zeros({1500, 300});
      for (int64_t t = 0; t < 200; ++t) y[t * 7] = source[1499 - t].tanh() + (t > 0 ? y[(t - 1) * 7] * 0.5 : y[0]);
      return Tensors{y.detach(), autograd::grad({y.square().sum()}, {x})[0]};
    });
    EXPECT_LE(cost.kernels_launched, 4);
    EXPECT_LE(cost.peak_bytes, 4 * bytes(x) + kScratch);
  }
}

TEST_F(Fusion, ManyLookupsInATableMakeOneGradient) {
  const Tensor table = leaf({2000, 128});
  const Stats cost = run([&] {
    Tensor total = zeros({});
    for (int64_t t = 0; t < 40; ++t) total = total + table.index_select(0, arange(t, t + 800, 100)).square().sum();
    return autograd::grad({total}, {table});
  });
  EXPECT_LE(cost.peak_bytes, bytes(table) + 2 * kScratch);
}

TEST_F(Fusion, EvenAndOddSlicesInterleaveTheirGradients) {
  const Tensor x = leaf({300, 900});
  const Stats cost = run([&] { return autograd::grad({(x.slice(1, 0, 900, 2) * x.slice(1, 1, 900, 2)).sum()}, {x}); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, bytes(x) + 4 * kKiB);
  run([&] { return autograd::grad({x.slice(1, 7, 800, 3).exp().sum() + x.slice(1, 1, 90, 3).square().sum()}, {x}); });
}

TEST_F(Fusion, RaggedPiecesShareTheirLoops) {
  std::vector<int64_t> widths(60);
  std::iota(widths.begin(), widths.end(), 20);
  const Tensor x = data({8, std::accumulate(widths.begin(), widths.end(), int64_t{0})});
  const Stats cost = run([&] {
    Tensors pieces = x.split_with_sizes(widths, 1);
    for (Tensor& piece : pieces) piece = piece.softmax(1);
    return Tensors{cat(pieces, 1)};
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.kernels_compiled, 4);
}

TEST_F(Fusion, ARecurrentNetsKernelsDoNotGrowWithItsLength) {
  const Tensor weight = (data({4 * 48, 12 + 48}) * 0.2).requires_grad_();
  const Tensor bias = leaf({4 * 48});
  const auto lstm = [&](const Tensor& x) {
    Tensor h = zeros({16, 48});
    Tensor c = h;
    Tensors states;
    for (const Tensor& row : x.unbind(1)) {
      const Tensors gate = linear(cat({row, h}, 1), weight, bias).chunk(4, 1);
      c = gate[1].sigmoid() * c + gate[0].sigmoid() * gate[2].tanh();
      h = gate[3].sigmoid() * c.tanh();
      states.push_back(h);
    }
    return with_gradients(stack(states).mean(0).square().sum(), {weight, bias});
  };
  const Tensor brief = data({16, 10, 12});
  const Tensor lengthy = data({16, 24, 12});
  const Stats first = run([&] { return lstm(brief); });
  const Stats second = run([&] { return lstm(lengthy); });
  EXPECT_LE(first.kernels_launched, 4);
  EXPECT_EQ(second.kernels_launched, first.kernels_launched);
  EXPECT_LE(second.kernels_compiled, 3);  // The steps share their loops.
  EXPECT_GT(run_without(jit::Pass::products, [&] { return lstm(lengthy); }).peak_bytes, second.peak_bytes);
}

TEST_F(Fusion, NarrowPiecesOfOneRowShareALoop) {
  const Tensor points = leaf({5000, 3});
  const auto program = [&] {
    const Tensors p = points.unbind(1);
    const Tensor moved = stack({p[1].sin(), p[2] * 2, p[0].exp()}, 1);
    return Tensors{moved, autograd::grad({moved.square().sum()}, {points})[0]};
  };
  EXPECT_EQ(run(program).loops_run, 1);
  EXPECT_EQ(run_without(jit::Pass::horizontal, program).kernels_launched, 3);
}

TEST_F(Fusion, TenThousandLikePiecesShareOneCompiledLoop) {
  const Tensor x = leaf({10'000, 24});
  const Tensors gains = data({10'000, 24}).unbind(0);
  const Stats cost = run([&] {
    Tensors rows = x.unbind(0);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = (rows[i] * gains[i]).cos();
    const Tensor y = stack(rows);
    return Tensors{y, autograd::grad({y.sum()}, {x})[0]};
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.kernels_compiled, 1);
}

TEST_F(Fusion, ReadingEachRowCostsOneGradient) {
  const Tensor x = leaf({300, 1000});
  const Stats cost = run([&] {
    Tensor total = zeros({});
    for (int64_t t = 0; t < 300; ++t) total = total + x[t].tanh().sum();
    return autograd::grad({total}, {x});
  });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, bytes(x) + 16 * kKiB);
}

TEST_F(Fusion, UpdatesAreOneKernelAndInPlaceEvenWhenTheirGradientsAreCut) {
  const Tensor wide = data({600, 500});
  const Tensor narrow = data({33});
  const Tensor step = data({600, 250});
  const Tensor expected = wide - cat({step, step * 2}, 1);
  eval({expected});
  const auto update = [&] {
    wide.sub_(cat({step, step * 2}, 1));
    narrow.mul_(0.5);
    end_step();
  };
  const Stats cost = support::cost_of(update);
  EXPECT_TRUE(are_close(wide, expected));
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_LE(cost.peak_bytes, 4 * kKiB);

  jit::Options options = runtime::current_options();
  options.disable(jit::Pass::in_place);
  const support::OptionsGuard guard(options);
  EXPECT_GE(support::cost_of(update).peak_bytes, bytes(wide));
}

TEST_F(Fusion, DropoutStoresNoMask) {
  const Tensor x = leaf({500, 400});
  const Stats cost = run([&] {
    manual_seed(3);
    return autograd::grad({dropout(x.tanh(), 0.25, true).square().sum()}, {x});
  });
  EXPECT_EQ(cost.loops_run, 1);
  EXPECT_LE(cost.peak_bytes, bytes(x) + 4 * kKiB);
}

TEST_F(Fusion, ARecomputedValueHasTheBitsOfItsStoredTwin) {
  const Tensor x = data({50, 999});
  const auto formula = [&] { return (x * 1.1 + 0.3).sigmoid() * x + x.tanh(); };
  const Tensor stored = formula();
  eval({stored});
  EXPECT_EQ((formula().to(kFloat64) == stored.to(kFloat64)).sum().item<int64_t>(), x.numel());
  EXPECT_EQ((formula() == formula().amax(1, true)).sum().item<int64_t>(), 50);
}

TEST_F(Fusion, LongFloat32SumsStayAccurate) {
  const Tensor tenths = full({6'000'000}, 0.1F);
  eval({tenths});
  const auto relative_error = [](const Tensor& sums, double count) {
    return (sums.to(kFloat64) / (count * double{0.1F}) - 1).abs().max().item<double>();
  };
  EXPECT_LT(relative_error(tenths.sum(), 6e6), 5e-6);
  EXPECT_LT(relative_error(tenths.view({-1, 2}).sum(0), 3e6), 5e-6);
  EXPECT_LT(relative_error(tenths.view({6, -1}).sum(1), 1e6), 5e-6);
  EXPECT_LT(relative_error(tenths.view({5, -1, 40}).sum(1), 3e4), 5e-6);
  EXPECT_LT(relative_error(tenths.view({300, 10, -1}).sum({0, 2}), 6e5), 5e-6);
}

}  // namespace
}  // namespace weft
