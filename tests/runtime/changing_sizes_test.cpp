// Plain sizes that change from step to step: right answers, few compiles, and bounded caches.
#include <gmock/gmock.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "tests/support/cost.hpp"
#include "tests/support/options_guard.hpp"
#include "tests/support/random.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::cost_of;
using support::Random;
using Tensors = std::vector<Tensor>;
using Sizes = std::array<int64_t, 3>;

// Makes a program's inputs without building any plan, and remembers them for their gradients.
class Inputs {
 public:
  Tensor operator()(IntArrayRef shape) {
    int64_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random_.uniform(-1, 1));
    return leaves.emplace_back(from_bytes(std::as_bytes(std::span(values)), shape).requires_grad_());
  }

  Tensors leaves;

 private:
  Random random_{7};
};

struct Program {
  const char* name;
  Tensor (*run)(Inputs& input, int64_t a, int64_t b, int64_t c);
};

constexpr std::array kPrograms = {
    Program{"Layers",
            [](Inputs& input, int64_t a, int64_t /*b*/, int64_t /*c*/) {
              const Tensor x = input({a, 12});
              const Tensor hidden = x.mm(input({12, 20})).relu();
              return (hidden + input({20})).log_softmax(1);
            }},
    Program{"Product",
            [](Inputs& input, int64_t a, int64_t b, int64_t c) {
              const Tensor left = input({a, b});
              return left.mm(input({c, b}).t()).tanh();
            }},
    Program{"Attention",
            [](Inputs& input, int64_t a, int64_t b, int64_t /*c*/) {
              const Tensor x = input({a % 5, b + 1, 8});
              const Tensor heads = x.matmul(input({8, 8})).view({a % 5, b + 1, 2, 4}).transpose(1, 2);
              return heads.matmul(heads.transpose(2, 3)).softmax(3).matmul(heads).transpose(1, 2).flatten(2);
            }},
    Program{"Statistics",
            [](Inputs& input, int64_t a, int64_t b, int64_t /*c*/) {
              const Tensor x = input({a + 2, b + 1});
              return (x - x.mean(0)) / (x.var(0) + 1).sqrt() + x.amax(1, true);
            }},
    Program{"Pieces",
            [](Inputs& input, int64_t a, int64_t b, int64_t c) {
              const Tensors part = input({3, a + b + c}).exp().split_with_sizes({a, b, c}, 1);
              return cat({part[2] * 3, part[0].sin(), part[1]}, 1);
            }},
    Program{"CatCutElsewhere",
            [](Inputs& input, int64_t a, int64_t b, int64_t c) {
              const Tensor first = input({a, 2}).sin();
              const Tensor joined = cat({first, input({b, 2}) * 2});
              const int64_t cut = std::min(c, a + b);
              return cat({joined.narrow(0, cut, a + b - cut).exp(), joined.narrow(0, 0, cut)});
            }},
    Program{"OverlappingWindows",
            [](Inputs& input, int64_t a, int64_t b, int64_t c) {
              const Tensor x = input({100}).sin();
              return x.narrow(0, a, c) * x.narrow(0, b, c);
            }},
    Program{"WriteIntoAWindow",
            [](Inputs& input, int64_t a, int64_t b, int64_t c) {
              const Tensor x = input({100, 2}).clone();
              x.narrow(0, a, b).mul_(input({b, 2}));
              return x.narrow(0, c, b) + 1;
            }},
    Program{"ShiftsAndSteps",
            [](Inputs& input, int64_t a, int64_t /*b*/, int64_t /*c*/) {
              const Tensor x = input({a + 1, 3});
              const Tensor changes = x.slice(0, 1) - x.slice(0, 0, -1);
              return cat({changes.flip({0}), x.slice(0, 0, a, 2), x[-1].unsqueeze(0)});
            }},
    Program{"SortAndScan",
            [](Inputs& input, int64_t a, int64_t b, int64_t /*c*/) {
              const Tensor x = input({a, b + 2});
              return x.cumsum(1) * std::get<0>(x.sort(1)) + std::get<0>(x.topk(2, 1)).sum(1, true);
            }},
    Program{"ComputedSizesToo",
            [](Inputs& input, int64_t a, int64_t b, int64_t /*c*/) {
              const Tensor x = input({a, b});
              return cat({x.masked_select(x > 0).sqrt(), x.sum(1)});
            }},
};

Stats check(const Program& program, const Sizes& sizes) {
  const auto results_of = [&](Inputs& inputs) {
    Tensors results{program.run(inputs, sizes[0], sizes[1], sizes[2])};
    results[0].sin().sum().backward();
    for (const Tensor& leaf : inputs.leaves) results.push_back(leaf.grad());
    eval(results);
    return results;
  };
  Inputs inputs;
  Tensors actual;
  const Stats cost = cost_of([&] { actual = results_of(inputs); });

  const ModeGuard reference(Mode::reference);
  Inputs same_inputs;
  const Tensors expected = results_of(same_inputs);
  for (size_t i = 0; i < expected.size(); ++i)
    EXPECT_TRUE(are_close(actual[i], expected[i], 2e-4)) << "result " << i << " at sizes " << IntArrayRef(sizes);
  return cost;
}

Sizes draw(Random& random, int64_t least, int64_t most) {
  return {random.between(least, most), random.between(least, most), random.between(least, most)};
}

class AnySize : public support::FusedTest, public testing::WithParamInterface<Program> {};

TEST_P(AnySize, SoonStopsCompiling) {
  Random random(1);
  int64_t built = 0;
  int64_t late_plans = 0;
  for (int step = 0; step < 200 && !HasFailure(); ++step) {
    const Stats cost = check(GetParam(), draw(random, 2, 40));
    built += cost.plans_built + cost.kernels_compiled;
    if (step >= 100) late_plans += cost.plans_built;
  }
  EXPECT_LE(built, 60);
  EXPECT_LE(late_plans, 2);
}

TEST_P(AnySize, IsRightWhenCoincidencesEnd) {
  for (const int64_t size : {3, 9, 6, 12, 5}) check(GetParam(), {size, size, size});
  for (const int64_t size : {4, 7, 10}) check(GetParam(), {size, size, 2 * size});
  for (const int64_t size : {4, 7, 10}) check(GetParam(), {size, 20 - size, 20});
  Random random(2);
  for (int step = 0; step < 20 && !HasFailure(); ++step) check(GetParam(), draw(random, 2, 12));
}

TEST_P(AnySize, IsRightForZeroAndOneAfterLargerSizes) {
  Random random(3);
  for (int step = 0; step < 12; ++step) check(GetParam(), draw(random, 2, 40));
  for (int64_t code = 0; code < 27 && !HasFailure(); ++code) check(GetParam(), {code % 3, code / 3 % 3, code / 9});
}

TEST_P(AnySize, IsRightForLargerSizesAfterZeroAndOne) {
  Random random(4);
  for (const int64_t most : {1, 3, 40}) {
    for (int step = 0; step < 30 && !HasFailure(); ++step) check(GetParam(), draw(random, 0, most));
  }
}

INSTANTIATE_TEST_SUITE_P(Programs, AnySize, testing::ValuesIn(kPrograms),
                         [](const auto& test) { return test.param.name; });

class ChangingSizes : public support::FusedTest {
 protected:
  // The plans that one step builds.
  static int64_t step(int64_t rows, int64_t columns = 6) {
    const Program squares{"",
                          [](Inputs& input, int64_t a, int64_t b, int64_t /*c*/) { return input({a, b}).square(); }};
    return check(squares, {rows, columns, 0}).plans_built;
  }
};

TEST_F(ChangingSizes, ADimMayBroadcastInOneStepAndNotInTheNext) {
  const Program product{"", [](Inputs& input, int64_t rows, int64_t columns, int64_t ones) {
                          const auto unless = [&](int bit, int64_t size) { return (ones & bit) != 0 ? 1 : size; };
                          const Tensor left = input({unless(1, rows), unless(2, columns)});
                          return left * input({unless(4, rows), unless(8, columns)});
                        }};
  Random random(5);
  int64_t late_plans = 0;
  for (int step = 0; step < 500 && !HasFailure(); ++step) {
    const Stats cost = check(product, {random.between(2, 30), random.between(2, 30), random.below(16)});
    if (step >= 400) late_plans += cost.plans_built;
  }
  EXPECT_LE(late_plans, 2);
}

TEST_F(ChangingSizes, ASizeThatHasNeverChangedIsPartOfThePlan) {
  for (const int64_t rows : {10, 11, 12, 13}) EXPECT_EQ(step(rows), 1);
  EXPECT_EQ(step(14), 0);
  EXPECT_EQ(step(15, 7), 1);
  EXPECT_EQ(step(16, 8), 0);
}

TEST_F(ChangingSizes, ASizeThatSettlesGetsOnePlanOfItsOwn) {
  for (const int64_t rows : {10, 11, 12, 13}) step(rows);
  int64_t plans = 0;
  for (int repeat = 0; repeat < 300; ++repeat) plans += step(20);
  EXPECT_EQ(plans, 1);
  EXPECT_EQ(step(21), 0);
}

TEST_F(ChangingSizes, SizesThatKeepComingBackDoNot) {
  for (const int64_t rows : {10, 11, 12, 13}) step(rows);
  Random random(6);
  int64_t plans = 0;
  for (int repeat = 0; repeat < 3000; ++repeat) plans += step(random.between(14, 40));
  EXPECT_EQ(plans, 0);
}

TEST_F(ChangingSizes, ASizeThatKeepsGrowingIsPlannedForAgainButSeldom) {
  for (const int64_t rows : {2, 3, 4, 5}) step(rows);
  int64_t plans = 0;
  for (int64_t rows = 6; rows < 4000; rows += 1 + (rows / 20)) plans += step(rows);
  EXPECT_EQ(plans, 2);
}

TEST_F(ChangingSizes, EmptyPiecesSideBySideNeedNoPlanOfTheirOwn) {
  const Tensor x = support::leaf({32, 4});
  support::Random random(1);
  const auto plans_for = [&](int steps) {
    reset_stats();
    for (int step = 0; step < steps; ++step) {
      std::vector<int64_t> sizes(16);
      for (int row = 0; row < 32; ++row) ++sizes[random.below(16)];
      std::vector<Tensor> pieces = x.split_with_sizes(sizes);
      for (Tensor& piece : pieces) piece = piece.tanh();
      EXPECT_TRUE(support::are_close(autograd::grad({cat(pieces).sum()}, {x})[0], 1 - x.tanh().square()));
    }
    return stats().plans_built;
  };
  plans_for(100);
  EXPECT_EQ(plans_for(200), 0);
}

TEST_F(ChangingSizes, WithoutThePassEachSizeHasAPlan) {
  jit::Options options = runtime::current_options();
  options.disable(jit::Pass::any_size);
  const support::OptionsGuard guard(options);
  for (int64_t rows = 50; rows < 60; ++rows) EXPECT_EQ(step(rows), 1);
}

// Executable memory that belongs to no file.
int64_t code_bytes() {
  std::ifstream maps("/proc/self/maps");
  int64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    uint64_t first = 0;
    uint64_t end = 0;
    char dash = 0;
    std::string rights;
    std::istringstream(line) >> std::hex >> first >> dash >> end >> rights;
    const bool has_file = line.find('/') != std::string::npos && line.find("memfd:") == std::string::npos;
    if (rights[2] == 'x' && !has_file) bytes += static_cast<int64_t>(end - first);
  }
  return bytes;
}

TEST_F(ChangingSizes, CachesStayBoundedWhileEveryProgramIsNew) {
  Random random(8);
  std::vector<Tensor> inputs;
  for (const int64_t length : {20, 21, 22, 23}) inputs.push_back(support::data({length}));
  struct Peak {
    int64_t heap = 0;
    int64_t code = 0;
  };
  // Every tenth program meets enough sizes to get a plan for any.
  const auto peak_over = [&](int programs) {
    Peak peak;
    for (int program = 0; program < programs; ++program) {
      const uint64_t choices = random.bits();
      for (const Tensor& x : std::span(inputs).first(program % 10 == 0 ? 4 : 1)) {
        Tensor y = x;
        for (int op = 0; op < 64; ++op) y = ((choices >> op) & 1) != 0 ? y * x : y - x;
        eval({y});
      }
      if (program % 50 != 0) continue;
      peak = {std::max<int64_t>(peak.heap, mallinfo2().uordblks), std::max(peak.code, code_bytes())};
    }
    return peak;
  };
  reset_stats();
  const Peak early = peak_over(5000);
  const Peak late = peak_over(5000);
  EXPECT_GE(stats().plans_built, 10'000);
  EXPECT_LE(late.heap, early.heap * 5 / 4);
  EXPECT_LE(late.code, early.code * 5 / 4);
}

}  // namespace
}  // namespace weft
