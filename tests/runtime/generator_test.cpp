// Random streams of a program's own.
#include <gtest/gtest.h>

#include "weft/weft.hpp"

namespace weft {
namespace {

TEST(Generator, DrawsWhatTheSameSeedDrawsAndLeavesTheProcessAlone) {
  const auto draws = [](const optional<Generator>& generator) {
    return cat({rand({3}, generator), randn({3}, generator), randint(9, {3}, generator), randperm(5, generator),
                empty({3}).uniform_(0, 1, generator), empty({3}).bernoulli_(0.5, generator),
                ones({9}).multinomial(3, true, generator)});
  };
  manual_seed(7);
  const Tensor expected = draws(nullopt);
  const RandomState state = get_rng_state();
  EXPECT_TRUE(draws(Generator(7)).equal(expected));
  EXPECT_FALSE(draws(Generator(8)).equal(expected));
  EXPECT_EQ(get_rng_state(), state);
}

TEST(Generator, ResumesFromItsStateOrAsAClone) {
  const Generator generator(1);
  rand({1}, generator);
  const Tensor state = generator.get_state();
  const Generator copy = generator.clone();
  const Tensor next = rand({4}, generator);
  generator.set_state(state);
  EXPECT_TRUE(rand({4}, generator).equal(next));
  EXPECT_TRUE(rand({4}, copy).equal(next));
  EXPECT_THROW(generator.set_state(zeros({3})), Error);
}

TEST(Generator, RarerDistributionsHaveTheirQuartiles) {
  const auto expect_quartiles = [](const Tensor& draws, double low, double high) {
    EXPECT_NEAR(draws.quantile(0.25).item<double>(), low, 0.05);
    EXPECT_NEAR(draws.quantile(0.75).item<double>(), high, 0.05);
  };
  expect_quartiles(empty({99999}).cauchy_(3, 0.5), 2.5, 3.5);
  expect_quartiles(empty({99999}).log_normal_(0, 1), 0.509, 1.963);
  expect_quartiles(empty({99999}).geometric_(0.2), 2, 7);
}

}  // namespace
}  // namespace weft
