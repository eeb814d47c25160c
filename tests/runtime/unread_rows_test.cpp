// Rows that nothing reads are never computed, forward or backward.
#include <limits>

#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::data;
using support::in_memory;
using support::leaf;
using support::Tensors;

class UnreadRows : public support::FusionTest {
 protected:
  static constexpr int64_t kBatch = 4, kLength = 64, kWidth = 96, kWords = 1500;

  // The end of a transformer: a gated block, a norm and the logits.
  Tensor logits_of(const Tensor& x) const {
    const Tensor placed = x + places_.narrow(0, 0, x.size(1));
    const Tensors halves = linear(layer_norm(placed, {kWidth}, gain_), widen_ / 10).chunk(2, -1);
    const Tensor states = placed + linear(gelu(halves[0]) * halves[1].relu(), narrow_ / 10);
    return linear(rms_norm(states, {kWidth}), words_ / 10, bias_);
  }

  Tensors with_gradients(const Tensor& picked) const {
    return support::with_gradients(picked.log_softmax(-1).square().mean(),
                                   {x_, places_, gain_, widen_, narrow_, words_, bias_});
  }

  static double flops_of(const std::function<Tensors()>& program) {
    const Profiler profiler;
    eval(program());
    return static_cast<double>(profiler.profile().all_kernels.flops);
  }

  const Tensor x_ = leaf({kBatch, kLength, kWidth});
  const Tensor places_ = leaf({kLength, kWidth});
  const Tensor gain_ = leaf({kWidth});
  const Tensor widen_ = leaf({4 * kWidth, kWidth});
  const Tensor narrow_ = leaf({kWidth, 2 * kWidth});
  const Tensor words_ = leaf({kWords, kWidth});
  const Tensor bias_ = leaf({kWords});
};

TEST_F(UnreadRows, TheGradientsOfARepeatedRowAreSummedBeforeTheyAreRounded) {
  for (const ScalarType dtype : {kBFloat16, kFloat16}) {
    const Tensor x = in_memory(ones({4096, 64}, dtype)).requires_grad_();
    const Tensor w = in_memory(eye(64).to(dtype));
    const auto gradient = [&](const Tensor& factors) {
      const Tensor picked = x.mm(w).to(kFloat32).index_select(0, in_memory(zeros({factors.size(0)}, kInt64)));
      return autograd::grad({(picked * factors.unsqueeze(1)).sum()}, {x})[0].sum(0)[0].item<float>();
    };
    EXPECT_EQ(gradient(ones({1000})), 1000);
    EXPECT_EQ(gradient(tensor({1e5F, -99990.0F})), 10);
  }
}

TEST_F(UnreadRows, TheProgramsOwnArithmeticOnRowsOfZerosKeepsItsNaNs) {
  const Tensor table = leaf({256, 128});
  const Tensor seed = data({8, 128});
  const Tensor w = data({128, 128});
  const auto normalized = [](const Tensor& rows) { return rows / rows.norm(2, {1}, true); };
  const auto count_nans = [](const Tensor& values) { return values.isnan().sum().item<int64_t>(); };
  const auto gradient = [&] { return autograd::grad({table.narrow(0, 0, 8)}, {table}, {seed})[0]; };
  EXPECT_EQ(count_nans(normalized(gradient()).mm(w)), 248 * 128);

  const Tensor bad = w.clone();
  bad[5][7] = std::numeric_limits<float>::quiet_NaN();
  EXPECT_EQ(count_nans(gradient().mm(in_memory(bad))), 256);

  const Tensor product = table.mm(w);
  product.register_hook(normalized);
  EXPECT_EQ(count_nans(autograd::grad({product.narrow(0, 0, 8)}, {table}, {seed})[0]), 248 * 128);
}

TEST_F(UnreadRows, EveryKindOfSelectionSavesItsShareOfTheArithmetic) {
  const Tensor repeats = tensor({255, 3, 3, 64, 0, 3});
  const Tensor ends = tensor({63, 0, 7, 7}).view({kBatch, 1, 1});
  const Tensor mask = in_memory(rand({kBatch, kLength}) < 0.08);
  const std::vector<std::function<Tensor(const Tensor&)>> selections{
      [](const Tensor& logits) { return logits.select(1, -1); },
      [](const Tensor& logits) { return logits.narrow(1, 5, 4); },
      [&](const Tensor& logits) { return logits.flatten(0, 1).index_select(0, repeats); },
      [&](const Tensor& logits) { return logits.index_select(1, repeats % kLength); },
      [&](const Tensor& logits) { return logits.gather(1, ends.expand({kBatch, 1, kWords})); },
      [&](const Tensor& logits) { return logits.index({mask}); }};
  const double whole = flops_of([&] { return with_gradients(logits_of(x_)); });
  for (size_t i = 0; i < selections.size(); ++i) {
    SCOPED_TRACE(i);
    const auto program = [&] { return with_gradients(selections[i](logits_of(x_))); };
    run(program);
    EXPECT_LT(flops_of(program), whole / 5);
  }
}

TEST_F(UnreadRows, RowsThatSomethingElseReadsAreStillComputed) {
  run([&] {
    const Tensor logits = logits_of(x_);
    return with_gradients(logits.select(1, 0) + logits.mean(1));
  });
  run([&] { return with_gradients(stack(logits_of(x_).unbind(1))); });
  run([&] {
    const Tensor logits = logits_of(x_);
    return with_gradients(logits.select(1, 0) * logits.select(1, 9) + logits[2].narrow(0, 3, kBatch));
  });
}

TEST_F(UnreadRows, GenerationKeepsItsLogitsNamedAndItsLengthGrowing) {
  const NoGradGuard no_grad;
  const double whole = flops_of([&] { return Tensors{logits_of(x_)}; });
  for (int64_t length = 50; length <= kLength; ++length) {
    Tensor logits;
    const auto next_word = [&] {
      logits = logits_of(x_.narrow(1, 0, length));
      return Tensors{logits.select(1, -1).softmax(1)};
    };
    // The smaller matmuls, a quarter of the work, are kept whole for the logits that are still pending.
    EXPECT_LT(flops_of(next_word), whole / 3);
    const Tensor last = next_word().front();
    eval({last});
    EXPECT_TRUE(support::are_close(in_memory(logits).select(1, -1).softmax(1), last));
  }
}

}  // namespace
}  // namespace weft
