// What the op table cannot say of random ops: how their draws are distributed, and what decides them.
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>

#include "tests/support/options_guard.hpp"
#include "tests/support/values.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::read;

constexpr int64_t kDraws = 40'000;

struct Distribution {
  const char* name;
  std::function<Tensor()> draw;
  std::function<double(double)> share_up_to;  // The cumulative distribution function.
};

double normal_share(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

// Each of the `count` integers from `low` on is as likely as any other.
double even_share(double x, double low, double count) { return (std::floor(x) - low + 1) / count; }

std::vector<Distribution> distributions() {
  const auto weights = [] { return tensor({1.0, 0.0, 3.0, 4.0}); };
  const auto weighted_share = [](double x) { return std::array{0.125, 0.125, 0.5, 1.0}.at(static_cast<size_t>(x)); };
  const auto biased_share = [](double x) { return x < 1 ? 0.7 : 1; };
  return {
      {"rand", [] { return rand({kDraws}); }, [](double x) { return x; }},
      {"rand in float64", [] { return rand({200, 200}, kFloat64); }, [](double x) { return x; }},
      {"uniform_", [] { return empty({kDraws}).uniform_(-1, 3); }, [](double x) { return (x + 1) / 4; }},
      {"randn", [] { return randn({kDraws}); }, normal_share},
      {"randn in float64", [] { return randn({200, 200}, kFloat64); }, normal_share},
      {"normal_", [] { return empty({kDraws}).normal_(5, 2); }, [](double x) { return normal_share((x - 5) / 2); }},
      {"normal", [] { return normal(5, 2, {kDraws}); }, [](double x) { return normal_share((x - 5) / 2); }},
      {"exponential_", [] { return empty({kDraws}).exponential_(3); }, [](double x) { return -std::expm1(-3 * x); }},
      {"randint", [] { return randint(-3, 4, {kDraws}); }, [](double x) { return even_share(x, -3, 7); }},
      {"wide randint", [] { return randint(int64_t{3} << 40, {kDraws}); }, [](double x) { return x / 0x3p40; }},
      {"random_", [] { return empty({kDraws}).random_(10); }, [](double x) { return even_share(x, 0, 10); }},
      {"half of randperm", [] { return randperm(2 * kDraws).narrow(0, 0, kDraws); },
       [](double x) { return even_share(x, 0, 2 * kDraws); }},
      {"bernoulli", [] { return full({kDraws}, 0.3).bernoulli(); }, biased_share},
      {"bernoulli_", [] { return empty({kDraws}).bernoulli_(0.3); }, biased_share},
      {"multinomial", [=] { return weights().multinomial(kDraws, true); }, weighted_share},
      {"first of multinomial", [=] { return weights().expand({kDraws, 4}).multinomial(2).select(1, 0); },
       weighted_share},
  };
}

// The Kolmogorov-Smirnov statistic, at the values that were drawn.
double largest_gap(std::vector<double> draws, const std::function<double(double)>& share_up_to) {
  std::ranges::sort(draws);
  double gap = 0;
  for (size_t i = 0; i < draws.size(); ++i) {
    if (i + 1 < draws.size() && draws[i + 1] == draws[i]) continue;
    gap = std::max(gap, std::abs(static_cast<double>(i + 1) / kDraws - share_up_to(draws[i])));
  }
  return gap;
}

double correlation(const Tensor& first, const Tensor& second) {
  const auto standardise = [](const Tensor& draws) {
    const Tensor wide = draws.flatten().to(kFloat64);
    return (wide - wide.mean()) / wide.std();
  };
  return (standardise(first) * standardise(second)).mean().item<double>();
}

TEST(RandomOps, FollowTheirDistributions) {
  manual_seed(0);
  for (const Distribution& distribution : distributions()) {
    // Chance alone passes this bound once in 100,000 seeds.
    EXPECT_LT(largest_gap(read(distribution.draw()).elements, distribution.share_up_to), 2.5 / std::sqrt(kDraws))
        << distribution.name;
  }
}

TEST(RandomOps, AreIndependentAcrossElementsCallsAndSeeds) {
  const double bound = 4.5 / std::sqrt(kDraws);
  for (const Distribution& distribution : distributions()) {
    SCOPED_TRACE(distribution.name);
    manual_seed(1);
    const Tensor first = distribution.draw().flatten();
    EXPECT_LT(std::abs(correlation(first, first.roll({1}))), bound);
    EXPECT_LT(std::abs(correlation(first, distribution.draw())), bound);
    manual_seed(2);
    EXPECT_LT(std::abs(correlation(first, distribution.draw())), bound);
  }
}

TEST(RandomOps, DependOnlyOnTheSeedAndTheOrderOfCalls) {
  for (const Distribution& distribution : distributions()) {
    SCOPED_TRACE(distribution.name);
    manual_seed(3);
    const support::Values first = read(distribution.draw());
    const support::Values second = read(distribution.draw());

    const support::OptionsGuard options({.isa = kernels::host_isa(), .threads = 3});
    manual_seed(3);
    const Tensor early = distribution.draw();
    const Tensor late = distribution.draw();
    manual_seed(4);
    // Read out of order, and a part before the whole.
    const std::vector<double> tail = read(late.flatten().slice(0, kDraws - 99)).elements;
    EXPECT_EQ(tail, std::vector(second.elements.end() - 99, second.elements.end()));
    EXPECT_EQ(difference(read(late), second), std::nullopt);
    EXPECT_EQ(difference(read(early), first), std::nullopt);
  }
}

TEST(RandomOps, NeverRoundUpToTheEndOfTheirRange) {
  manual_seed(5);
  for (const ScalarType dtype : {kFloat16, kBFloat16}) {
    EXPECT_LT(rand({kDraws}, dtype).max().item<double>(), 1) << dtype;
    EXPECT_LT(empty({kDraws}, dtype).uniform_(2, 3).max().item<double>(), 3) << dtype;
  }
}

TEST(RandomOps, DrawWithoutReplacement) {
  manual_seed(6);
  EXPECT_TRUE(std::get<0>(randperm(1000).sort()).equal(arange(1000)));
  const Tensor places = (rand({50, 8}) + 0.1).multinomial(8);
  EXPECT_TRUE(std::get<0>(places.sort()).equal(arange(8).expand({50, 8})));
}

// With 24 bits to a draw, each of these would happen about four times.
TEST(RandomEnds, WhatIsImpossibleOrRareDoesNotHappen) {
  manual_seed(1);
  const Tensor draws = empty({1 << 22});
  for (int round = 0; round < 16; ++round) {
    EXPECT_GT(draws.exponential_().min().item<double>(), 0);
    EXPECT_EQ(draws.bernoulli_(1e-12).max().item<double>(), 0);
    EXPECT_EQ(draws.bernoulli_(tensor(1e-12)).max().item<double>(), 0);
  }
  EXPECT_GT(empty({1000}, kFloat16).exponential_(1e7).min().item<double>(), 0);
}

TEST(RandomEnds, IntegersInAFloatStayWithinTheirRange) {
  for (const auto& [dtype, end] :
       {std::pair(kBFloat16, 1000), std::pair(kFloat16, 4100), std::pair(kFloat32, 1 << 30)}) {
    for (const int sign : {1, -1}) {
      const int64_t high = sign * int64_t{end};
      const Tensor draws = randint(high - 199, high, {kDraws}, dtype);
      EXPECT_LT(draws.max().item<double>(), high);
      EXPECT_GE(draws.min().item<double>(), high - 199);
    }
  }
  EXPECT_THROW(randint(1001, 1003, {1}, kBFloat16), Error);
}

TEST(RandomEnds, ARangeThatTheDtypeCannotHoldIsRefused) {
  EXPECT_THROW(empty({2}).uniform_(-3e38, 3e38), Error);
  EXPECT_THROW(empty({2}, kFloat16).uniform_(0, 1e6), Error);
}

TEST(RandomEnds, IntegersSpanAllOfInt64) {
  EXPECT_NEAR((randint(INT64_MIN, INT64_MAX, {kDraws}) < 0).sum().item<double>() / kDraws, 0.5, 0.02);
  const Tensor draws = randint(INT64_MIN / 2, INT64_MAX / 4 * 3, {kDraws});
  EXPECT_GE(draws.min().item<int64_t>(), INT64_MIN / 2);
  EXPECT_LT(draws.max().item<int64_t>(), INT64_MAX / 4 * 3);
}

TEST(RandomStreams, DoNotRepeatAfterTwoToThe32) {
  const ModeGuard fused(Mode::fused);  // Only the parts that are read get computed.
  constexpr int64_t kBlock = int64_t{1} << 32;
  const auto part = [](int64_t length, int64_t start) {
    manual_seed(1);
    const Tensor drawn = rand({length}).narrow(0, start, 100).clone();
    return read(drawn).elements;
  };
  EXPECT_EQ(part(3 * kBlock, 0), part(100, 0));
  EXPECT_NE(part(3 * kBlock, kBlock), part(100, 0));
  EXPECT_NE(part(3 * kBlock, kBlock), part(3 * kBlock, 2 * kBlock));
}

TEST(Counts, PoissonAndBinomialDrawsHaveTheirMoments) {
  manual_seed(1);
  for (const double rate : {0.5, 40.0}) {
    const Tensor draws = poisson(full({40000}, rate));
    EXPECT_NEAR(draws.mean().item<double>(), rate, 0.03 * rate);
    EXPECT_NEAR(draws.var().item<double>(), rate, 0.05 * rate);
  }
  const Tensor draws = binomial(full({40000}, 100.0), tensor(0.25));
  EXPECT_NEAR(draws.mean().item<double>(), 25, 0.1);
  EXPECT_NEAR(draws.var().item<double>(), 18.75, 0.7);
  EXPECT_THROW(poisson(tensor({-1.0})).item(), Error);
}

}  // namespace
}  // namespace weft
