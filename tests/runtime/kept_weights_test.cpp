// Weights that stay packed from one plan to the next.
#include <functional>
#include <thread>

#include "jit/plan/packed_weights.hpp"
#include "kernels/memory.hpp"
#include "tests/support/fusion.hpp"
#include "tests/support/guard_page_allocator.hpp"
#include "tests/support/random.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::data;
using support::in_memory;
using support::kMiB;

constexpr int kEnoughRuns = 4;

class KeptWeights : public support::FusionTest {
 protected:
  // The bytes that stay in use after enough runs of `step` for its weights to be kept.
  static int64_t bytes_kept_by(const std::function<Tensor()>& step) {
    const int64_t before = kernels::bytes_in_use();
    for (int run = 0; run < kEnoughRuns; ++run) eval({step()});
    return kernels::bytes_in_use() - before;
  }

  static testing::AssertionResult is_current(const Tensor& x, const Tensor& w) {
    const Tensor actual = in_memory(linear(x, w));
    const ModeGuard reference(Mode::reference);
    return are_close(actual, linear(x, w));
  }
};

TEST_F(KeptWeights, ChangeNoBitInAnyShapeOrLayout) {
  support::Random random(3);
  int kept = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const int64_t m = random.one_of({3, 17, 20, 33, 70});
    const int64_t n = random.one_of({17, 65, 200, 529});
    const int64_t k = random.one_of({130, 257, 1000});
    const ScalarType dtype = random.one_of({kFloat32, kFloat32, kFloat64});
    const auto matrix = [&](int64_t rows, int64_t columns) {
      const bool is_transposed = random.chance(0.5);
      if (is_transposed) std::swap(rows, columns);
      const Tensor whole = in_memory(randn({rows + 3, columns + 2}, dtype));
      const Tensor part = whole.narrow(0, random.below(4), rows).narrow(1, random.below(3), columns);
      return is_transposed ? part.t() : part;
    };
    const Tensor a = matrix(m, k);
    const Tensor b = matrix(k, n);
    const int form = trial % 3;
    SCOPED_TRACE(str(trial, ": ", a.sizes(), a.strides(), " by ", b.sizes(), b.strides()));
    const auto product = [&] {
      if (form == 0) return a.mm(b).t().contiguous();
      return form == 1 ? a.mm(b).relu() : a.mm(b) * a.tanh().mm(b);
    };
    jit::Options options = runtime::current_options();
    if (m * n * k < 1'000'000 && random.chance(0.5)) options.isa = kernels::Isa::portable;
    options.threads = random.one_of<int16_t>({1, 3});
    const support::OptionsGuard guard(options);
    const support::GuardPageAllocator pages(trial % 2 == 0 ? support::GuardedEnd::start : support::GuardedEnd::end);
    const Tensor first = in_memory(product());
    for (int run = 0; run < kEnoughRuns; ++run) ASSERT_TRUE(in_memory(product()).equal(first));
    kept += jit::PackedForms::release_all() ? 1 : 0;
  }
  EXPECT_GT(kept, 25);
}

TEST_F(KeptWeights, AreFreedWithTheWeight) {
  const Tensor x = data({32, 512});
  const int64_t before = kernels::bytes_in_use();
  {
    const Tensor w = data({512, 512});
    EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), bytes(w));
  }
  EXPECT_EQ(kernels::bytes_in_use(), before);
}

TEST_F(KeptWeights, FollowEveryKindOfWrite) {
  const Tensor x = data({32, 512});
  const Tensor row = data({512});
  const std::vector<std::function<void(Tensor&)>> writes{
      [](Tensor& w) { w.mul_(2); },
      [](Tensor& w) { eval({w.neg_()}); },
      [](Tensor& w) { w[7][9] = 1000; },
      [&](Tensor& w) { w[5].copy_(row); },
      [](Tensor& w) { w.narrow(0, 64, 8).add_(3); },
      [&](Tensor& w) { w.index_add_(0, tensor({3}), row.unsqueeze(0)); },
      [](Tensor& w) { w.detach().fill_(1); },
      [](Tensor& w) { w.set_data(data({512, 512})); },
      [](Tensor& w) { w.data_ptr<float>()[1234] = 1000; },
      [](Tensor& w) {
        w = Tensor();  // So that the next one gets its address.
        w = data({512, 512});
      }};
  for (size_t i = 0; i < writes.size(); ++i) {
    Tensor w = data({512, 512});
    EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), bytes(w));
    for (int round = 0; round < 2; ++round) {
      writes[i](w);
      for (int run = 0; run < kEnoughRuns; ++run) EXPECT_TRUE(is_current(x, w)) << "write " << i;
    }
  }
}

TEST_F(KeptWeights, AreNotMadeOfExternallyAliasedMemory) {
  std::vector<float> memory(size_t{1024} * 512, 1);
  const Tensor w = from_blob(memory.data(), {1024, 512});
  const Tensor x = data({32, 512});
  for (int run = 0; run < 2 * kEnoughRuns; ++run) {
    memory[run] = 1000;
    EXPECT_TRUE(is_current(x, w));
  }
  EXPECT_FALSE(jit::PackedForms::release_all());
}

TEST_F(KeptWeights, TellTheSlicesOfOneWeightApart) {
  const Tensor x = data({32, 256});
  const Tensor all = data({40 * 128, 256});
  for (int64_t slice = 0; slice < 40; ++slice) {
    for (int run = 0; run < kEnoughRuns; ++run) EXPECT_TRUE(is_current(x, all.narrow(0, slice * 128, 128)));
  }
  EXPECT_TRUE(is_current(x, all.narrow(0, 0, 128)));
  EXPECT_TRUE(jit::PackedForms::release_all());
}

TEST_F(KeptWeights, AreOnlyThoseThatAreNotTrained) {
  const Tensor x = data({32, 512});
  const Tensor w = support::leaf({512, 512});
  // Gradients are accumulated, so the weight stays as it is.
  const auto micro_batch = [&] {
    const Tensor loss = linear(x, w).tanh().matmul(w.t()).square().sum();
    loss.item<float>();
    loss.backward();
    return w.grad();
  };
  for (int run = 0; run < 2 * kEnoughRuns; ++run) eval({micro_batch()});
  EXPECT_FALSE(jit::PackedForms::release_all());
  const NoGradGuard no_grad;
  EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), bytes(w));
}

TEST_F(KeptWeights, StayWithinTheirBoundAndMakeWayOnceIdle) {
  const Tensor x = data({17, 4096});
  std::vector<Tensor> weights(5);
  for (Tensor& w : weights) w = in_memory(ones({4096, 4096}));
  const auto model = [&] {
    Tensor sum = zeros({});
    for (const Tensor& w : weights) sum = sum + linear(x, w);
    return sum;
  };
  EXPECT_EQ(bytes_kept_by(model), 256 * kMiB);
  EXPECT_LT(support::cost_of([&] { bytes_kept_by(model); }).peak_bytes, 16 * kMiB);
  const Tensor other = data({64, 4096});
  EXPECT_EQ(bytes_kept_by([&] { return linear(x, other); }), bytes(other) - bytes(weights[0]));
}

TEST_F(KeptWeights, YieldToAMemoryBudget) {
  const Tensor x = data({32, 512});
  const Tensor w = data({512, 512});
  const int64_t before = kernels::bytes_in_use();
  EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), bytes(w));
  set_memory_budget(before + (8 * kMiB));
  EXPECT_EQ(kernels::bytes_in_use(), before);
  EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), 0);
  set_memory_budget(0);
}

TEST_F(KeptWeights, AreReleasedWhenMemoryRunsOut) {
  const Tensor x = data({32, 512});
  const Tensor w = data({512, 512});
  const int64_t before = kernels::bytes_in_use();
  EXPECT_EQ(bytes_kept_by([&] { return linear(x, w); }), bytes(w));
  EXPECT_THROW(eval({ones({int64_t{1} << 46})}), Error);
  EXPECT_EQ(kernels::bytes_in_use(), before);
}

TEST_F(KeptWeights, ServeThreadsWhileAnotherUpdatesTheWeight) {
  const Tensor x = in_memory(ones({32, 256}));
  const Tensor w = in_memory(zeros({512, 256}));
  constexpr int kUpdates = 30;
  const auto serve = [&] {
    for (float seen = 0; seen < kUpdates * 256;) {
      const Tensor y = in_memory(linear(x, w));
      const auto now = y.min().item<float>();
      ASSERT_EQ(y.max().item<float>(), now);
      ASSERT_GE(now, seen);
      seen = now;
    }
  };
  const std::array<std::jthread, 2> servers{std::jthread(serve), std::jthread(serve)};
  for (int update = 1; update <= kUpdates; ++update) {
    w.add_(1);
    for (int run = 0; run < kEnoughRuns; ++run) EXPECT_EQ(linear(x, w).min().item<float>(), update * 256);
  }
}

}  // namespace
}  // namespace weft
