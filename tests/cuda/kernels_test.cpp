// Each kind of kernel, at sizes that take each of its paths.
#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

using Kernels = OnGpu;
using support::Sizes;

TEST_F(Kernels, ASplitAndCatIsOneLaunchAndSoIsItsGradient) {
  const auto gated = [](const Tensor& x) {
    const Tensors part = x.chunk(3, 1);
    return cat({part[0] * part[1].sigmoid(), part[2].relu() - part[0]}, 1);
  };
  // The second width leaves pieces unaligned, and rows with a tail.
  for (const int64_t width : {96, 111}) {
    const Stats forward = run(inputs({{70, width}}), [&](const Tensors& x) { return Tensors{gated(x[0]).detach()}; });
    EXPECT_EQ(forward.kernels_launched, 1);
    EXPECT_LE(forward.peak_bytes, 70 * width * 4 * 2 / 3);
    const auto gradient = [&](const Tensors& x) { return autograd::grad({gated(x[0])}, {x[0]}, {x[1]}); };
    EXPECT_EQ(run(inputs({{70, width}, {70, width * 2 / 3}}), gradient).kernels_launched, 1);
  }
}

TEST_F(Kernels, ManyRaggedPiecesShareOneDeviceKernelAndOneLaunch) {
  Sizes widths;
  for (int64_t piece = 0; piece < 300; ++piece) widths.push_back(16 + (piece * 7 % 23));
  const auto program = [&](const Tensors& x) {
    Tensors pieces = x[0].detach().split_with_sizes(widths, 1);
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = (pieces[i] * static_cast<double>(i + 2)).tanh();
    std::ranges::reverse(pieces);
    return Tensors{cat(pieces, 1)};
  };
  EXPECT_EQ(run(inputs({{3, std::reduce(widths.begin(), widths.end())}}), program).kernels_launched, 1);
}

TEST_F(Kernels, AnOptimizerUpdatesEveryParameterInOneLaunchInPlace) {
  const auto make = [] {
    Tensors parameters;
    for (int64_t size = 1; size < 3000; size = (3 * size) + 1) parameters.push_back(leaf({size}));
    return parameters;
  };
  Stats last;
  run(make, [&](const Tensors& parameters) {
    optim::Adam adam(parameters, 0.01);
    for (const Tensor& parameter : parameters) parameter.mutable_grad() = input(parameter.sizes());
    for (int step = 0; step < 6; ++step) last = cost_of([&] { adam.step(); });
    return parameters;
  });
  EXPECT_EQ(last.kernels_launched, 1);
  EXPECT_LT(last.peak_bytes, 2 * support::kKiB * 4);
}

TEST_F(Kernels, ReductionsOfEveryLayoutAreOneLaunch) {
  const std::vector<std::pair<Sizes, Sizes>> cases{
      {{700, 5}, {1}},  {{9, 1030}, {1}}, {{2, 40'003}, {1}},    {{5, 700}, {0}},    {{20'000, 3}, {0}},
      {{900, 70}, {0}}, {{100'003}, {0}}, {{6, 50, 36}, {0, 2}}, {{30, 40, 9}, {1}}, {{0, 7}, {0}},
  };
  for (const auto& [shape, dims] : cases) {
    SCOPED_TRACE(str(IntArrayRef(shape), " over ", IntArrayRef(dims)));
    const auto program = [&](const Tensors& x) {
      const Tensor values = x[0].detach();
      return Tensors{values.sum(dims), (values > 0.5).sum(dims), (values + 1).to(kFloat64).mean(dims)};
    };
    EXPECT_LE(run(inputs({shape}), program).kernels_launched, 2);
    const auto largest = [&](const Tensors& x) { return Tensors{x[0].detach().amax(dims)}; };
    if (shape[0] > 0) {
      EXPECT_EQ(run(inputs({shape}), largest, 0).kernels_launched, 1);
    }
  }
}

TEST_F(Kernels, OneLoopMayReduceRowsAndColumnsAndStore) {
  const auto program = [](const Tensors& x) {
    const Tensor y = x[0].detach().exp();
    return Tensors{y, y.sum(0), y.sum(1), y.amin(1), y.sum()};
  };
  EXPECT_EQ(run(inputs({{300, 200}}), program).kernels_launched, 1);
}

TEST_F(Kernels, LargeLoopsMoveVectorsOfEveryAlignment) {
  const OptionsChange large(treat_all_as_large);
  for (const ScalarType dtype : {kBFloat16, kFloat32, kFloat64}) {
    // Whole vectors; aligned rows with a tail; and rows that begin anywhere.
    for (const auto& [start, length] : {std::pair{0, 96}, std::pair{8, 67}, std::pair{3, 80}}) {
      const auto program = [&](const Tensors& x) {
        const Tensor part = x[0].detach().narrow(1, start, length);
        const Tensor rows = part.index_select(0, x[1]);
        return Tensors{cat({part * 2, part.flip(1)}, 1), part.amax(1), part.amin(0), rows + arange(length),
                       part.gather(1, x[1].expand({70, 9}))};
      };
      run([&] { return Tensors{input({70, 104}, dtype), randint(60, {9})}; }, program, 0);
    }
  }
}

TEST_F(Kernels, LargeTransposesGoInPatches) {
  const OptionsChange large(treat_all_as_large);
  for (const Sizes& shape : {Sizes{3, 40, 64}, Sizes{2, 37, 19}}) {
    run(
        inputs({shape}),
        [](const Tensors& x) {
          const Tensor turned = x[0].detach().transpose(1, 2);
          return Tensors{turned.contiguous() * 2, turned.permute({1, 0, 2}).to(kBFloat16).contiguous()};
        },
        0);
  }
}

TEST_F(Kernels, LargeSumsOfColumnsShareTheirRowsAmongBlocks) {
  for (const Sizes& shape : {Sizes{3000, 24}, Sizes{2, 600, 72}}) {
    run(inputs({shape}), [](const Tensors& x) {
      const Tensor values = x[0].detach();
      return Tensors{values.sum(-2), values.square().sum(-2), values.to(kBFloat16).amax(-2), (values > 0).sum(-2)};
    });
  }
}

TEST_F(Kernels, TheUsersMisalignedMemoryIsReadByElement) {
  const Tensor whole = input({1 << 17});
  const Tensor expected = whole.cpu().narrow(0, 1, 1 << 16).sum();
  const Tensor shifted = from_blob(whole.data_ptr<float>() + 1, {1 << 16}, whole.options());
  EXPECT_TRUE(are_close(shifted.sum(), expected, 1e-4));
}

TEST_F(Kernels, ALoopRecomputesWhatWouldTakeMoreBytesToStore) {
  const Stats cost = run(
      inputs({{300, 256}}, kBFloat16),
      [](const Tensors& x) {
        const Tensor powers = x[0].detach().to(kFloat32).exp();
        return Tensors{(powers / powers.sum(0)).to(kBFloat16)};
      },
      1e-2);
  EXPECT_LT(cost.peak_bytes, 300 * 256 * 3);
}

TEST_F(Kernels, AScatterDoesNotStoreItsValues) {
  const auto make = [] { return Tensors{input({50, 64}), randint(50, {2, 1100})}; };
  const Stats cost = run(make, [](const Tensors& x) {
    return Tensors{zeros({50, 64}).index_add(0, x[1][0], x[0].index_select(0, x[1][1]).sin())};
  });
  EXPECT_LT(cost.peak_bytes, 1100 * 64);
}

TEST_F(Kernels, OverlappingMaxPoolsBreakTiesAsOnTheCpu) {
  const auto tied = [] {
    const Tensor x = (input({2, 8, 9, 7}) * 3).round();
    return Tensors{x.masked_fill(x == 3, NAN).masked_fill(x < 0, -INFINITY).requires_grad_()};
  };
  for (const Sizes& form : {Sizes{3, 2, 1}, Sizes{3, 2, 0}, Sizes{5, 1, 2}, Sizes{4, 3, 2}}) {
    run(
        tied,
        [&](const Tensors& x) {
          const Tensor pooled = max_pool2d(x[0], form[0], form[1], form[2], 1, /*ceil_mode=*/form[2] == 0);
          return Tensors{pooled.detach(),
                         autograd::grad({pooled}, x, {arange(pooled.numel(), kFloat32).view(pooled.sizes())})[0]};
        },
        0);
  }
}

TEST_F(Kernels, ABatchNormIsAccurateThoughItsFirstExamplesAreUnlikeTheRest) {
  const auto make = [] {
    const Tensor x = input({40, 4, 30}) + 1000 + (arange(40).view({40, 1, 1}) < 3) * 50;
    x[39][3][0] = NAN;
    return Tensors{x.requires_grad_(), input({40, 4, 30})};
  };
  run(make, [](const Tensors& x) {
    const Tensor mean = zeros({4});
    const Tensor variance = ones({4});
    const Tensor y = batch_norm(x[0], {}, {}, mean, variance, true, 1, 1e-5, true);
    return Tensors{y.detach(), mean, variance, autograd::grad({y}, {x[0]}, {x[1]})[0]};
  });
}

TEST_F(Kernels, ALongSumKeepsItsDigits) {
  const Tensor tenths = full({3'000'000}, 0.1);
  EXPECT_NEAR(tenths.sum().item<double>() / 3e5, 1, 1e-6);
}

TEST_F(Kernels, RowsPassThroughASoftmaxAndItsGradientInOneLaunch) {
  for (const Sizes& shape : {Sizes{1000, 10}, Sizes{70, 1100}, Sizes{3, 4}}) {
    const auto program = [](const Tensors& x) {
      const Tensor y = x[0].softmax(1);
      return Tensors{y.detach(), autograd::grad({y}, {x[0]}, {x[1]})[0]};
    };
    EXPECT_EQ(run(inputs({shape, shape}), program).kernels_launched, 1) << IntArrayRef(shape);
  }
}

TEST_F(Kernels, ScansOfEveryLayout) {
  const std::vector<std::tuple<Sizes, int64_t, int64_t>> cases{
      {{50, 9}, 1, 1}, {{3, 700}, 1, 1}, {{2, 9001}, 1, 2}, {{80, 300}, 0, 1}, {{5000, 2}, 0, 2}};
  for (const auto& [shape, dim, launches] : cases) {
    const auto program = [&](const Tensors& x) { return Tensors{x[0].detach().cumsum(dim)}; };
    EXPECT_EQ(run(inputs({shape}), program).kernels_launched, launches) << IntArrayRef(shape);
  }
}

TEST_F(Kernels, SortsAreStableWithNanLast) {
  const auto tied = [](const Sizes& shape) {
    return [shape] {
      const Tensor x = (input(shape) * 20).round();
      return Tensors{x.masked_fill(x == 7, NAN).masked_fill(x == 8, -INFINITY)};
    };
  };
  for (const Sizes& shape : {Sizes{40, 7}, Sizes{2, 1301}}) {
    run(tied(shape), [](const Tensors& x) {
      return Tensors{x[0].argsort(true, 1, false), x[0].argsort(true, 1, true), x[0].argsort(true, 0, false),
                     (x[0] > 3).to(kInt64).argsort(true, 1, true), x[0].to(kFloat64).argsort(true, 1, false)};
    });
  }
}

TEST_F(Kernels, ScattersAddEveryCollision) {
  const auto make = [] { return Tensors{leaf({50, 33}), randint(50, {2000})}; };
  run(make, [](const Tensors& x) {
    Tensors results = with_gradients(x[0].index_select(0, x[1]).square().sum(), {x[0]});
    results.push_back(zeros({50}, kInt64).index_copy(0, x[1], arange(2000)));
    return results;
  });
}

TEST_F(Kernels, SelectionsSpanManyBlocks) {
  for (const Sizes& shape : {Sizes{9001, 1}, Sizes{300, 70}}) {
    run(
        inputs({shape, shape}),
        [](const Tensors& x) {
          const Tensor mask = x[1].detach().select(1, 0) > 0.2;
          const Tensor rows = x[0].index({mask});
          return Tensors{rows.detach(), mask.nonzero(), autograd::grad({rows.cumsum(0).sum()}, {x[0]})[0]};
        },
        1e-4);
  }
}

TEST_F(Kernels, CublasReadsAndWritesSlicesInPlace) {
  const auto program = [](const Tensors& x) {
    const NoGradGuard no_grad;
    const Tensors halves = x[0].chunk(2, 1);
    return Tensors{cat({halves[0].mm(x[1].t()), halves[1].mm(x[1].t())}, 1)};
  };
  const Stats cost = run(inputs({{37, 50}, {19, 25}}), program);
  EXPECT_EQ(cost.kernels_launched, 2);
  EXPECT_EQ(cost.peak_bytes, 37 * 38 * 4);
}

TEST_F(Kernels, MatmulsOfEveryLayout) {
  for (const ScalarType dtype : {kFloat32, kFloat64}) {
    run(inputs({{2, 3, 9, 70}, {2, 70, 3, 5}, {70, 130}}, dtype), [](const Tensors& x) {
      const NoGradGuard no_grad;
      const Tensor every_other = x[2].slice(1, 0, 130, 2);
      return Tensors{x[0].matmul(x[1].transpose(1, 2)), x[0].matmul(every_other), every_other.t().mm(x[2]),
                     x[2].t().mv(x[2].select(1, 3)), x[2].select(1, 0).expand({4, 70}).mm(x[2])};
    });
  }
  run(inputs({{70, 33}}), [](const Tensors& x) {
    const Tensor numbers = (x[0].detach() * 1000).to(kInt64);
    return Tensors{numbers.mm(numbers.t())};
  });
}

TEST_F(Kernels, ManySmallMatmulsShareOneLaunch) {
  const auto program = [](const Tensors& x) {
    const NoGradGuard no_grad;
    Tensors pieces = x[0].split(8, 1);
    for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i] = pieces[i].mm(x[1][i]);
    return Tensors{cat(pieces, 1)};
  };
  EXPECT_EQ(run(inputs({{100, 96}, {12, 8, 5}}), program).kernels_launched, 1);
}

TEST_F(Kernels, Tf32IsUsedOnlyWhenAllowed) {
  const Tensor x = full({256, 256}, 1 + 0x1p-12);
  eval({x});
  const auto corner = [&] { return x.mm(x)[0][0].item<float>(); };
  EXPECT_FALSE(cuda::allow_tf32());
  EXPECT_NEAR(corner(), 256.125, 1e-3);
  cuda::set_allow_tf32(true);
  const float rounded = corner();
  cuda::set_allow_tf32(false);
  // cuBLAS is only permitted to use TF32, not required to, and devices before Ampere lack it.
  EXPECT_NEAR(rounded, 256, is_mock() ? 0 : 0.13);
  EXPECT_NEAR(corner(), 256.125, 1e-3);
}

TEST_F(Kernels, RandomStreamsAreTheCpus) {
  const auto none = [] { return Tensors(); };
  run(
      none,
      [](const Tensors&) {
        return Tensors{rand({3, 501}), rand({77}, kFloat64), randint(-5, 1000, {99}), randperm(50),
                       dropout(ones({200}), 0.5, true)};
      },
      0);
  run(none, [](const Tensors&) { return Tensors{randn({1000})}; });
}

TEST_F(Kernels, ShortFloatsWidenAndRoundAsOnTheCpu) {
  for (const ScalarType dtype : {kFloat16, kBFloat16}) {
    const auto every_value = [dtype] {
      std::vector<uint16_t> bits(1 << 16);
      std::iota(bits.begin(), bits.end(), 0);
      return Tensors{from_bytes(std::as_bytes(std::span(bits)), {1 << 16}, dtype)};
    };
    run(
        every_value,
        [dtype](const Tensors& x) {
          const Tensor wide = x[0].to(kFloat32);
          const Tensor ties = wide + (wide.roll(-1) - wide) / 2;
          return Tensors{wide, ties.to(dtype), (ties * (1 + 0x1p-22)).to(dtype), (ties * (1 - 0x1p-22)).to(dtype)};
        },
        0);
  }
}

TEST_F(Kernels, MoreTransformsThanThereAreKeptPlans) {
  run(inputs({{80}}), [](const Tensors& x) {
    Tensors spectra;
    const Tensor signal = x[0].detach().to(kComplexFloat);
    eval({signal});
    for (int64_t length = 2; length < 70; ++length) spectra.push_back(fft_fft(signal.slice(0, 0, length)));
    return Tensors{view_as_real(spectra.front()), view_as_real(spectra.back())};
  });
}

TEST_F(Kernels, UnsignedIntegersConvertAsOnTheCpu) {
  run(inputs({{9}}), [](const Tensors& x) {
    const Tensor whole = (x[0].detach() * 1000).to(kInt64);
    return Tensors{whole.to(kUInt16).to(kInt64), whole.to(kUInt32).to(kFloat32), whole.to(kUInt64).to(kFloat64)};
  });
}

}  // namespace
}  // namespace weft::cuda_test
