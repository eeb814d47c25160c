// Winograd's algorithm against a float64 convolution, and against the direct method's error.
#include "tests/support/fusion.hpp"
#include "tests/support/random.hpp"
#include "tests/support/reports.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::Tensors;

struct Problem {
  Tensor images, filters, seed;
  std::array<int64_t, 2> padding{1, 1};

  // The outputs, and the gradients of the images and of the filters.
  Tensors record(ScalarType dtype = kFloat32) const {
    const Tensor x = images.to(dtype).detach().requires_grad_();
    const Tensor w = filters.to(dtype).detach().requires_grad_();
    Tensors results{conv2d(x, w, {}, 1, padding)};
    for (const Tensor& each : autograd::grad(results, {x, w}, {seed.to(dtype)})) results.push_back(each);
    return results;
  }

  Tensors directly() const {
    jit::Options options = runtime::current_options();
    options.disable(jit::Pass::kernels);
    const support::OptionsGuard guard(options);
    Tensors results = record();
    eval(results);
    return results;
  }
};

Problem problem_of(int64_t batch, int64_t inputs, int64_t outputs, int64_t height, int64_t width,
                   std::array<int64_t, 2> padding = {1, 1}) {
  return {.images = data({batch, inputs, height, width}),
          .filters = data({outputs, inputs, 3, 3}),
          .seed = data({batch, outputs, height + (2 * padding[0]) - 2, width + (2 * padding[1]) - 2}),
          .padding = padding};
}

int winograd_kernels(const Tensors& results) {
  const std::string text = support::saved_text(graph(results));
  return support::occurrences(text.substr(text.find("  fusion group: ")), ": winograd_");
}

class Winograd : public support::FusionTest {};

TEST_F(Winograd, MatchesFloat64InRandomGeometries) {
  support::Random random(3);
  int kernels = 0;
  for (int trial = 0; trial < 30; ++trial) {
    SCOPED_TRACE(trial);
    const Problem problem = problem_of(random.between(1, 5), random.one_of({16, 37, 64, 90}),
                                       random.one_of({19, 48, 67}), random.between(3, 19), random.between(3, 19),
                                       {random.one_of({0, 1, 1, 4}), random.one_of({0, 1, 2})});
    const Tensors expected = problem.record(kFloat64);
    eval(expected);
    jit::Options options = runtime::current_options();
    options.isa =
        std::min(options.isa, random.one_of({kernels::Isa::portable, kernels::Isa::avx2, kernels::Isa::avx512}));
    options.threads = random.one_of<int16_t>({1, 2, 6});
    const support::OptionsGuard guard(options);
    const Tensors results = problem.record();
    kernels += winograd_kernels(results);
    eval(results);
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], expected[i].to(kFloat32))) << i;
  }
  EXPECT_GT(kernels, 30);
}

TEST_F(Winograd, ItsErrorIsWithinTenTimesTheDirectMethods) {
  if (runtime::current_options().isa == kernels::Isa::portable) GTEST_SKIP() << "the portable matmul sums in float64";
  for (const auto& [channels, side] : {std::pair{24, 40}, {64, 28}, {256, 8}}) {
    for (const double mean : {0.0, 3.0}) {
      Problem problem = problem_of(4, channels, channels, side, side);
      problem.images = problem.images + mean;
      const Tensors results = problem.record();
      ASSERT_EQ(winograd_kernels(results), 3);
      const Tensors exact = problem.record(kFloat64);
      const Tensors direct = problem.directly();
      for (size_t i = 0; i < results.size(); ++i) {
        SCOPED_TRACE(str(channels, " channels, mean ", mean, ", result ", i));
        const Tensor error = results[i] - exact[i];
        const Tensor direct_error = direct[i] - exact[i];
        EXPECT_LT(error.norm().item<double>(), 10 * direct_error.norm().item<double>());
        EXPECT_LT(error.abs().max().item<double>(), 10 * direct_error.abs().max().item<double>());
      }
    }
  }
}

TEST_F(Winograd, NanAndInfinityReachOnlyWhatTheDirectMethodGivesThem) {
  for (const double bad : {double{NAN}, double{INFINITY}, -double{INFINITY}}) {
    for (const auto operand : {&Problem::images, &Problem::filters, &Problem::seed}) {
      const Problem problem = problem_of(3, 32, 40, 14, 10);
      const Tensor& spoiled = problem.*operand;
      spoiled[1][20][spoiled.size(2) - 1][1] = bad;
      const Tensors results = problem.record();
      ASSERT_EQ(winograd_kernels(results), 3);
      const Tensors direct = problem.directly();
      for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], direct[i])) << bad << ", " << i;
    }
  }
}

TEST_F(Winograd, AnOutlierSpoilsNothingOutsideItsWindows) {
  for (const double outlier : {1e3, -9999.0, 1e9}) {
    for (const int64_t y : {0, 3, 6, 13}) {
      SCOPED_TRACE(str(outlier, " in row ", y));
      const Problem problem = problem_of(3, 32, 33, 14, 10);
      const auto near = [&](const Tensor& images) {
        return images[1].slice(1, std::max<int64_t>(y - 1, 0), y + 2).slice(2, 4, 7);
      };
      problem.images[1].select(1, y).select(1, 5).fill_(outlier);
      near(problem.seed).zero_();
      problem.seed[2].select(1, y).select(1, 5).fill_(outlier);
      near(problem.images.narrow(0, 1, 2)).zero_();
      const Tensors results = problem.record();
      ASSERT_EQ(winograd_kernels(results), 3);
      const Tensors exact = problem.record(kFloat64);
      for (size_t i = 0; i < results.size(); ++i) {
        const Tensor error = (results[i] - exact[i]).abs().mean(1);
        EXPECT_TRUE((error <= 2e-5 * exact[i].abs().mean(1)).all().item<bool>()) << i;
      }
    }
  }
}

TEST_F(Winograd, WindowsOfZerosGiveExactZeros) {
  Problem problem = problem_of(4, 32, 32, 16, 16);
  problem.images = zeros_like(problem.images);
  problem.images.select(2, 6).select(2, 9).fill_(1);
  problem.filters = problem.filters.abs();
  const Tensor outputs = problem.record()[0];
  ASSERT_EQ(winograd_kernels({outputs}), 1);
  EXPECT_EQ((outputs != 0).sum().item<int64_t>(), 4 * 32 * 9);
}

TEST_F(Winograd, ATransformThatOverflowsDoesNotSpoilAFiniteResult) {
  Problem problem = problem_of(2, 32, 32, 12, 12);
  problem.images = problem.images.sign() * 1e38;
  problem.filters = problem.filters * 1e-3;
  const Tensor outputs = problem.record()[0];
  ASSERT_EQ(winograd_kernels({outputs}), 1);
  EXPECT_TRUE(outputs.isfinite().all().item<bool>());
  EXPECT_TRUE(are_close(outputs, problem.directly()[0]));
}

// Each block reads rows of its neighbours, so the residual sum must not be written over the input.
TEST_F(Winograd, ItsEpilogueMayReadItsInput) {
  const Tensor w = data({32, 32, 3, 3}) / 16;
  eval({w});
  for (const int16_t threads : std::array<int16_t, 3>{1, 2, 5}) {
    for (const int64_t side : {36, 14}) {
      jit::Options options = runtime::current_options();
      options.threads = threads;
      const support::OptionsGuard guard(options);
      const Tensor x = data({10, 32, side, side});
      const auto program = [&] {
        Tensor h = x.tanh();
        for (int layer = 0; layer < 3; ++layer) h = (h + conv2d(h, w, {}, 1, 1)).relu();
        return Tensors{h};
      };
      EXPECT_EQ(winograd_kernels(program()), 3);
      run(program);
    }
  }
}

TEST_F(Winograd, TakesSizesThatChangeOrDependOnValues) {
  int64_t late_plans = 0;
  for (int64_t batch = 2; batch < 14; ++batch) {
    const Problem problem = problem_of(batch, 32, 32, 9 + batch, 12);
    const Stats cost = run([&] { return problem.record(); });
    if (batch >= 10) late_plans += cost.plans_built;
  }
  EXPECT_EQ(late_plans, 0);

  const Tensor x = support::leaf({9, 32, 12, 12});
  const Tensor w = support::leaf({32, 32, 3, 3});
  for (const double threshold : {0.0, -9999.0, 9999.0}) {
    run([&] {
      return support::with_gradients(conv2d(x.index({x.sum({1, 2, 3}) > threshold}), w, {}, 1, 1).square().sum(),
                                     {x, w});
    });
  }
}

}  // namespace
}  // namespace weft
