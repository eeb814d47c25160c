// Attention on sequences that are long enough to go a block or a band at a time.
#include <limits>

#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::cost_of;
using support::data;
using support::leaf;
using support::Tensors;
using support::with_gradients;

Tensor weights_by_definition(const Tensor& q, const Tensor& k, const Tensor& allowed) {
  const Tensor scores = q.matmul(k.mT()) / std::sqrt(static_cast<double>(q.size(-1)));
  return scores.masked_fill(~allowed, -std::numeric_limits<double>::infinity()).softmax(-1);
}

void expect_same(const Tensor& actual, const Tensor& expected, const Tensors& leaves) {
  const Tensor seed = data(expected.sizes());
  const Tensors got = with_gradients((actual * seed).square().sum(), leaves);
  const Tensors wanted = with_gradients((expected * seed).square().sum(), leaves);
  eval(got);
  EXPECT_TRUE(are_close(actual, expected));
  for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(are_close(got[i], wanted[i], 2e-5)) << "gradient " << i;
}

class LongAttention : public support::FusionTest {};

TEST_F(LongAttention, MatchesItsDefinition) {
  for (const auto& [queries, keys] : {std::pair(300, 300), std::pair(200, 520), std::pair(520, 200),
                                      std::pair(150, 150), std::pair(130, 200), std::pair(200, 70)}) {
    SCOPED_TRACE(str(queries, " by ", keys));
    const Tensor q = leaf({2, 2, queries, 8});
    const Tensor k = leaf({2, 1, keys, 8});
    const Tensor v = leaf({2, keys, 5});
    const Tensor all = ones({queries, keys}, kBool);
    const auto check = [&](const optional<Tensor>& mask, bool is_causal, const Tensor& allowed) {
      expect_same(scaled_dot_product_attention(q, k, v, mask, 0, is_causal),
                  weights_by_definition(q, k, allowed).matmul(v), {q, k, v});
    };
    check({}, false, all);
    check({}, true, all.tril());
    const Tensor some = data({queries, keys}) > 0;
    check(some, false, some);
    const Tensor padding = data({2, 1, 1, keys}) > 0;
    check(padding.to(kFloat32).log(), false, padding);
  }
}

TEST_F(LongAttention, DropsTheSamePairsForwardAndBackward) {
  constexpr int64_t kLength = 260;
  const Tensor q = leaf({2, kLength, 4});
  const Tensor k = leaf({2, kLength, 4});
  const Tensor v = leaf({2, kLength, 3});
  const RandomState state = get_rng_state();
  const Tensor kept = scaled_dot_product_attention(q * 0, k, eye(kLength), {}, 0.25).detach() > 0;
  EXPECT_NEAR(kept.to(kFloat32).mean().item<double>(), 0.75, 0.01);
  EXPECT_FALSE(kept[0].equal(kept[1]));
  set_rng_state(state);
  const Tensor result = scaled_dot_product_attention(q, k, v, {}, 0.25);
  expect_same(result, (weights_by_definition(q, k, ones({}, kBool)) * kept / 0.75).matmul(v), {q, k, v});
}

TEST_F(LongAttention, SkipsMostMaskedPairsAtAnyLength) {
  // The later lengths share one plan.
  for (const int64_t length : {128, 200, 131, 255, 160, 143, 192, 512}) {
    const Tensors inputs{leaf({2, length, 64}), leaf({2, length, 64}), leaf({2, length, 64})};
    const auto flops = [&](bool is_causal) {
      const Profiler profiler;
      const Tensor result = scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], {}, 0, is_causal);
      eval(with_gradients(result.square().sum(), inputs));
      return static_cast<double>(profiler.profile().all_kernels.flops);
    };
    EXPECT_LT(flops(true), 0.72 * flops(false)) << length;
    const Tensor causal = ones({length, length}, kBool).tril();
    expect_same(scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], {}, 0, true),
                weights_by_definition(inputs[0], inputs[1], causal).matmul(inputs[2]), inputs);
  }
}

TEST_F(LongAttention, DropsTheSameCausalPairsAsWithAMask) {
  const Tensor q = leaf({2, 130, 4});
  const Tensor v = leaf({2, 130, 3});
  const RandomState state = get_rng_state();
  const Tensor masked = scaled_dot_product_attention(q, q, v, ones({130, 130}, kBool).tril(), 0.25);
  set_rng_state(state);
  expect_same(scaled_dot_product_attention(q, q, v, {}, 0.25, true), masked, {q, v});
}

TEST_F(LongAttention, HasASecondDerivative) {
  const Tensor q = leaf({260, 4});
  const Tensor k = leaf({260, 4});
  const auto slope = [&](const Tensor& result) {
    return autograd::grad({result.square().sum()}, {k}, {}, true, true)[0];
  };
  const Tensor causal = ones({260, 260}, kBool).tril();
  const Tensor actual = slope(scaled_dot_product_attention(q, k, k, {}, 0, true));
  const Tensor expected = slope(weights_by_definition(q, k, causal).matmul(k));
  expect_same(actual, expected, {q, k});
}

// The peak, as a share of what the scores would take.
double share_of_scores(int64_t heads, int64_t length, double dropout, bool is_causal) {
  const Tensors inputs{leaf({heads, length, 8}), leaf({heads, length, 8}), leaf({heads, length, 8})};
  const Stats cost = cost_of([&] {
    const Tensor result = scaled_dot_product_attention(inputs[0], inputs[1], inputs[2], {}, dropout, is_causal);
    eval(with_gradients(result.square().sum(), inputs));
  });
  return static_cast<double>(cost.peak_bytes) / static_cast<double>(heads * length * length * elementSize(kFloat32));
}

TEST_F(LongAttention, StoresNoScoresWhicheverResultIsWantedFirst) {
  constexpr int64_t kLength = 4096;
  const Tensors inputs{leaf({2, kLength, 8}), leaf({2, kLength, 8}), leaf({2, kLength, 8})};
  for (int first = 0; first < 4; ++first) {
    const Stats cost = cost_of([&] {
      Tensors results =
          with_gradients(scaled_dot_product_attention(inputs[0], inputs[1], inputs[2]).square().sum(), inputs);
      std::ranges::rotate(results, results.begin() + first);
      eval(results);
    });
    EXPECT_LT(cost.peak_bytes, 2 * kLength * kLength * elementSize(kFloat32) / 2) << first;
  }
}

TEST_F(LongAttention, NeverStoresItsScores) {
  EXPECT_LT(share_of_scores(4, 4096, 0, false), 0.15);
  EXPECT_LT(share_of_scores(1, 8192, 0.1, true), 0.3);
}

TEST_F(LongAttention, GroupedHeadsOfOneQueryDoNotRepeatTheCache) {
  const Tensor query = support::leaf({2, 8, 1, 16});
  const Tensor keys = support::leaf({2, 2, 900, 16});
  const Tensor values = support::leaf({2, 2, 900, 24});
  for (const Tensor& mask : {Tensor(), support::data({2, 1, 1, 900}), support::data({8, 1, 900})}) {
    const Tensor grouped = scaled_dot_product_attention(query, keys, values, mask, 0, false, {}, true);
    const Tensor repeated =
        scaled_dot_product_attention(query, keys.repeat_interleave(4, 1), values.repeat_interleave(4, 1), mask);
    EXPECT_TRUE(support::are_close(grouped, repeated));
    const auto gradients = [&](const Tensor& result) {
      return autograd::grad({result.square().sum()}, {query, keys, values});
    };
    const std::vector<Tensor> expected = gradients(repeated);
    for (size_t i = 0; const Tensor& each : gradients(grouped)) EXPECT_TRUE(support::are_close(each, expected[i++]));
  }
  const NoGradGuard no_grad;
  const Stats cost =
      support::cost_of([&] { eval({scaled_dot_product_attention(query, keys, values, {}, 0, false, {}, true)}); });
  EXPECT_LT(cost.peak_bytes, support::bytes(keys));
}

}  // namespace
}  // namespace weft
