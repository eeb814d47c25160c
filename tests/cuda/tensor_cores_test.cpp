// Matmuls in 16 bits, fused attention, and cuDNN's convolutions.
#include "tests/cuda/fixture.hpp"
#include "tests/support/reports.hpp"

namespace weft::cuda_test {
namespace {

using support::Sizes;
using testing::HasSubstr;
using testing::Not;

// Two roundings of the largest result.
double tolerance_for(ScalarType dtype) { return elementSize(dtype) > 2 ? 1e-5 : 2 * support::epsilon(dtype); }

// The result, and the gradients of its sum with weights that differ.
Tensors result_and_gradients(const Tensor& result, const Tensors& leaves) {
  const Tensor weights = (arange(result.numel(), kFloat32) % 7 - 3).view(result.sizes()).to(result.dtype());
  Tensors all = autograd::grad({result}, leaves, {weights});
  all.push_back(result.detach());
  return all;
}

std::string plan_of(const Tensor& result) { return support::saved_text(graph({result})); }

using ShortMatmuls = OnGpu;

TEST_F(ShortMatmuls, ALinearLayerIsOneCallThatStoresSixteenBits) {
  for (const ScalarType dtype : {kBFloat16, kFloat16}) {
    const auto layer = [](const Tensors& x) { return linear(x[0], x[1], x[2]); };
    const auto make = inputs({{3, 20, 48}, {40, 48}, {40}}, dtype);
    const Stats cost = run(make, [&](const Tensors& x) { return Tensors{layer(x).detach()}; }, tolerance_for(dtype));
    EXPECT_EQ(cost.kernels_launched, 1);
    EXPECT_EQ(cost.peak_bytes, 3 * 20 * 40 * 2);
    run(make, [&](const Tensors& x) { return result_and_gradients(layer(x), x); }, tolerance_for(dtype));
  }
}

TEST_F(ShortMatmuls, TheBiasIsAddedBeforeTheRounding) {
  // 257 is not a bfloat16, and would round to 256.
  const Tensor x = ones({2, 257}, kBFloat16);
  const Tensor bias = full({2}, -256, kBFloat16);
  eval({x, bias});
  EXPECT_EQ(linear(x, x, bias)[1][0].item<float>(), 1);
}

TEST_F(ShortMatmuls, AWidenedProductKeepsItsDigits) {
  run(inputs({{30, 50}, {50, 20}}, kBFloat16),
      [](const Tensors& x) { return Tensors{x[0].detach().to(kFloat32).mm(x[1].detach().to(kFloat32))}; });
}

TEST_F(ShortMatmuls, OddSizesArePaddedAndOddStridesAreRead) {
  const OptionsChange large(treat_all_as_large);
  run(
      inputs({{21, 35}, {67, 35}, {67}}, kBFloat16),
      [](const Tensors& x) {
        Tensors all = result_and_gradients(linear(x[0], x[1], x[2]), x);
        all.push_back(
            linear(x[0].slice(1, 0, 32, 2), x[1].slice(1, 0, 32, 2).narrow(0, 0, 8), x[2].slice(0, 0, 16, 2)).detach());
        return all;
      },
      tolerance_for(kBFloat16));
}

TEST_F(ShortMatmuls, ThinLayersAMisalignedBiasAndAHugeBatch) {
  run(
      inputs({{5, 24}, {16, 24}, {24}}, kBFloat16),
      [](const Tensors& x) {
        const NoGradGuard no_grad;
        return Tensors{linear(x[0], x[1], x[2].narrow(0, 1, 16)),
                       linear(x[0], x[1].narrow(0, 0, 1), x[2].narrow(0, 0, 1)),
                       linear(x[0][0], x[1], x[2].narrow(0, 8, 16))};
      },
      tolerance_for(kBFloat16));
  // A block for each matrix would take the mock minutes.
  if (!is_mock())
    run(inputs({{70'000, 2, 8}, {70'000, 8, 2}}), [](const Tensors& x) { return Tensors{x[0].bmm(x[1]).detach()}; });
}

TEST_F(ShortMatmuls, RaggedPiecesUseTensorCoresAndNoSync) {
  const auto make = [] {
    Tensors x = inputs({{180, 40}, {3, 136, 40}, {3, 136}}, kBFloat16)();
    x.push_back(tensor({139, 0, 41}));
    return x;
  };
  const auto experts = [](const Tensors& x) {
    Tensors pieces = x[0].split_with_sizes(x[3]);
    for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i] = linear(pieces[i], x[1][i], x[2][i]);
    const Tensor joined = cat(pieces);
    if (joined.is_cuda()) {
      EXPECT_THAT(plan_of(joined), HasSubstr("multiply_short<"));
    }
    return result_and_gradients(joined, {x[0], x[1], x[2]});
  };
  EXPECT_EQ(run(make, experts, tolerance_for(kBFloat16)).syncs, 0);
}

class FusedAttention : public OnGpu, public testing::WithParamInterface<ScalarType> {
 protected:
  static Stats check(const std::vector<Sizes>& shapes, const std::function<Tensor(const Tensors&)>& attend) {
    const auto program = [&](const Tensors& x) {
      const Tensor result = attend(x);
      if (result.is_cuda()) {
        EXPECT_THAT(plan_of(result), HasSubstr("flash_attention_forward"));
      }
      return result_and_gradients(result, x);
    };
    return run(inputs(shapes, GetParam()), program, tolerance_for(GetParam()));
  }
};

TEST_P(FusedAttention, CausalHeadsAreReadWhereTheyLie) {
  check({{1, 150, 3 * 2 * 16}}, [](const Tensors& x) {
    const Tensors heads = x[0].view({1, 150, 3, 2, 16}).permute({2, 0, 3, 1, 4}).unbind(0);
    return scaled_dot_product_attention(heads[0] * 4, heads[1], heads[2], {}, 0, true);
  });
}

TEST_P(FusedAttention, LengthsMayDifferAndHeadsMayBeGrouped) {
  for (const bool is_causal : {false, true}) {
    for (const auto& [queries, keys] : {std::pair{17, 70}, std::pair{70, 5}}) {
      check({{1, 2, queries, 32}, {1, 1, keys, 32}, {1, 1, keys, 32}}, [&](const Tensors& x) {
        return scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, is_causal, -0.7, true);
      });
    }
  }
}

TEST_P(FusedAttention, WidestHeads) {
  const int64_t width = 256 / elementSize(GetParam());
  check({{35, width}, {35, width}, {35, width}},
        [](const Tensors& x) { return scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, true); });
}

TEST_P(FusedAttention, MasksMayHideWholeRows) {
  const std::vector<Sizes> shapes{{2, 2, 1, 20, 16}, {2, 1, 1, 40, 16}, {1, 1, 1, 40, 16}};
  const auto is_seen = [] {
    return (arange(2 * 20 * 40).view({2, 1, 1, 20, 40}) % 3 > 0) & (arange(20).view({20, 1}) != 4);
  };
  check(shapes, [&](const Tensors& x) { return scaled_dot_product_attention(x[0], x[1], x[2], is_seen()); });
  check(shapes, [&](const Tensors& x) {
    const Tensor added = where(is_seen()[0][0][0], arange(40) * 0.1, -3e38);
    return scaled_dot_product_attention(x[0], x[1], x[2], added);
  });
}

TEST_P(FusedAttention, DropoutDrawsAsOnTheCpuAndRowsNeedNotBeDense) {
  check({{2, 16, 37}, {2, 37, 17}, {2, 37, 16}}, [](const Tensors& x) {
    return scaled_dot_product_attention(x[0].transpose(1, 2), x[1].narrow(2, 1, 16), x[2], {}, 0.3, true);
  });
}

INSTANTIATE_TEST_SUITE_P(Dtypes, FusedAttention, testing::Values(kBFloat16, kFloat16, kFloat32),
                         [](const auto& each) { return std::string(dtype_name(each.param)); });

using Attention = OnGpu;

TEST_F(Attention, HugeScoresKeepTheirProbabilitiesInTheBackwardPass) {
  run(
      inputs({{40, 32}, {40, 32}, {40, 32}}, kBFloat16),
      [](const Tensors& x) {
        return result_and_gradients(scaled_dot_product_attention(x[0] * 20'000, x[1] * 20'000, x[2]), {x[2]});
      },
      tolerance_for(kBFloat16));
}

TEST_F(Attention, HasASecondDerivative) {
  run(inputs({{20, 16}}), [](const Tensors& x) {
    const Tensor loss = scaled_dot_product_attention(x[0], x[0], x[0], {}, 0, true).square().sum();
    return autograd::grad({autograd::grad({loss}, x, {}, true, true)[0].square().sum()}, x);
  });
}

TEST_F(Attention, ChangingLengthsSoonShareOnePlan) {
  Stats last;
  for (int64_t length = 20; length < 29; ++length) {
    const auto program = [](const Tensors& x) {
      return result_and_gradients(scaled_dot_product_attention(x[0], x[0], x[0], {}, 0, true), x);
    };
    const Tensor x = leaf({1, length, 16});
    const Tensors results = program({x});
    last = cost_of([&] { eval(results); });
    const DefaultDeviceGuard host(kCPU);
    EXPECT_TRUE(are_close(results[0], program({x.detach().cpu().requires_grad_()})[0]));
  }
  EXPECT_EQ(last.plans_built, 0);
}

class Convolutions : public OnGpu {
 protected:
  void SetUp() override {
    if (!cuda::cudnn_is_available()) GTEST_SKIP() << "there is no cuDNN";
  }
};

TEST_F(Convolutions, OfEveryGeometryAndDtypeAgreeWithTheCpu) {
  for (const ScalarType dtype : {kFloat32, kFloat64, kBFloat16, kFloat16}) {
    const std::vector<std::pair<Sizes, std::function<Tensor(const Tensors&)>>> cases{
        {{8, 8, 3, 3}, [](const Tensors& x) { return conv2d(x[0], x[1], x[2], 2, 1); }},
        {{8, 8, 1, 1}, [](const Tensors& x) { return conv2d(x[0], x[1], x[2], 3); }},
        {{8, 1, 3, 2}, [](const Tensors& x) { return conv2d(x[0], x[1], x[2], 1, {2, 0}, {2, 1}, 8); }},
        {{8, 4, 2, 4}, [](const Tensors& x) { return conv2d(x[0], x[1], x[2], 1, "same", 1, 2); }},
        {{8, 8, 3, 3}, [](const Tensors& x) { return conv_transpose2d(x[0], x[1], x[2], 2, 1, 1); }},
        {{8, 8, 3, 3}, [](const Tensors& x) { return conv_transpose2d(x[0], x[1], x[2], 1, 0, 1, 1, 2); }},
    };
    for (const auto& [filters, convolve] : cases) {
      SCOPED_TRACE(str(dtype_name(dtype), ' ', IntArrayRef(filters)));
      run(
          inputs({{2, 8, 6, 5}, filters, {8}}, dtype),
          [&](const Tensors& x) { return result_and_gradients(convolve(x), x); }, tolerance_for(dtype));
    }
  }
}

TEST_F(Convolutions, UseTf32AndCudnnUnlessToldNotTo) {
  const Tensor x = full({64, 64, 8, 8}, 1 + 0x1p-12).narrow(0, 0, 2);
  eval({x});
  const auto convolved = [&] { return conv2d(x, x); };
  const double exact = 4096 * (1 + 0x1p-11);
  EXPECT_TRUE(jit::Options().convolves_in_tf32);
  EXPECT_NEAR(convolved().max().item<double>(), exact, 0.1);
  cuda::set_cudnn_allow_tf32(true);
  EXPECT_THAT(plan_of(convolved()), HasSubstr("cudnn_convolution"));
  // cuDNN is only permitted to use TF32.
  EXPECT_NEAR(convolved().max().item<double>(), 4096, is_mock() ? 0 : 2.1);
  cuda::set_cudnn_enabled(false);
  EXPECT_THAT(plan_of(convolved()), Not(HasSubstr("cudnn_convolution")));
  EXPECT_NEAR(convolved().max().item<double>(), exact, 0.1);
}

TEST_F(Convolutions, AChangingBatchMayBeEmpty) {
  const Tensor filters = leaf({4, 3, 3, 3});
  for (const int64_t batch : {2, 3, 4, 5, 6, 7, 0}) {
    const Tensor x = input({batch, 3, 5, 5});
    const Tensor gradient = autograd::grad({conv2d(x, filters).sum()}, {filters})[0];
    EXPECT_NEAR(gradient[0][0][0][0].item<double>(),
                x.cpu().select(1, 0).narrow(1, 0, 3).narrow(2, 0, 3).sum().item<double>(), 1e-4);
  }
}

}  // namespace
}  // namespace weft::cuda_test
