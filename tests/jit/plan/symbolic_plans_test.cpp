// One plan serves every value of its symbols. Reference mode, which knows each size when it records, is the oracle.
#include <gtest/gtest.h>

#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "tests/support/cost.hpp"
#include "tests/support/isa_test.hpp"

namespace weft {
namespace {

using support::are_close;
using support::data;
using support::leaf;
using Tensors = std::vector<Tensor>;

constexpr int64_t kRows = 700;
constexpr int64_t kWidth = 24;

Tensor lengths(const std::vector<double>& values) {
  return support::to_tensor({.dtype = kInt64, .sizes = {std::ssize(values)}, .elements = values});
}

// The sizes come from work in the same plan, so it has several phases.
Tensors split(const Tensor& x, const Tensor& sizes, int64_t dim = 0) { return x.split_with_sizes(sizes.abs(), dim); }

struct Operands {
  Tensor x = leaf({kRows, kWidth});
  Tensor small = leaf({kWidth, 70});
  Tensor large = leaf({kWidth, 4200});
  Tensor bias = leaf({kWidth});
  Tensor sizes;  // Two, which add up to kRows.

  Tensor head() const { return split(x, sizes)[0]; }
  Tensor mask() const { return (arange(kRows) * 13).remainder(kRows) < sizes[0]; }
};

struct Program {
  std::string name;
  std::function<Tensor(const Operands&)> result;
};

std::vector<Program> programs() {
  using In = const Operands&;
  return {
      {"pointwise", [](In in) { return (in.head() * in.bias).tanh(); }},
      {"sum of all", [](In in) { return in.head().square().sum(); }},
      {"sum of columns", [](In in) { return in.head().exp().sum(0); }},
      {"sum of rows", [](In in) { return in.head().exp().sum(1); }},
      {"sum of ragged rows", [](In in) { return split(in.x.view({kWidth, kRows}), in.sizes, 1)[0].exp().sum(1); }},
      {"sum of a middle dim", [](In in) { return split(in.x.view({4, kRows, 6}), in.sizes, 1)[1].exp().sum(1); }},
      {"mean", [](In in) { return in.head().exp().mean(0); }},
      {"any", [](In in) { return in.bias * (in.head() > 2).any(0); }},
      {"all", [](In in) { return in.bias * (in.head().t() > -2).all(1); }},
      {"softmax of rows", [](In in) { return softmax(in.head(), 1); }},
      {"centred columns", [](In in) { return in.head() - in.head().sum(0, true) / kRows; }},
      {"narrow columns",
       [](In in) {
         const Tensors part = split(in.x.view({kRows * 8, 3}), in.sizes * 8)[1].unbind(1);
         return stack({part[0] * part[1], part[1] + part[2], part[2].sin()}, 1);
       }},
      {"chained matmuls", [](In in) { return in.head().matmul(in.small).tanh().matmul(in.small.t()); }},
      {"tiled matmul", [](In in) { return in.head().matmul(in.large).tanh().sum(1); }},
      {"ragged depth", [](In in) { return in.head().t().matmul(in.head().cos()) + in.bias; }},
      {"ragged both ways", [](In in) { return in.head().matmul(split(in.x, in.sizes)[1].t()).tanh(); }},
      {"batched matmul", [](In in) { return in.head().unflatten(1, {4, 6}).matmul(in.head().unflatten(1, {6, 4})); }},
      {"outer sum", [](In in) { return (in.head().select(1, 0).unsqueeze(1) * in.head().select(1, 1)).cos(); }},
      {"swapped pieces",
       [](In in) {
         const Tensors part = split(in.x, in.sizes);
         return cat({part[1].exp(), part[0].matmul(in.small).matmul(in.small.t())}) * in.x;
       }},
      {"flipped and flat", [](In in) { return in.head().flip(0).t().flatten().sin(); }},
      {"cumsum", [](In in) { return in.head().cumsum(0) + in.head().cumsum(1); }},
      {"sorted", [](In in) { return in.head().gather(0, in.head().argsort(0)); }},
      {"selected rows", [](In in) { return in.x.index({in.mask()}).matmul(in.small); }},
      {"selected elements", [](In in) { return (in.x * in.bias).masked_select(in.mask().unsqueeze(1)).cumsum(0); }},
      {"positions", [](In in) { return in.x.index_select(0, in.mask().nonzero().flatten()); }},
      {"selection of a selection",
       [](In in) {
         const Tensor rows = in.x.index({in.mask()});
         return rows.masked_select(rows > 0.5).exp();
       }},
  };
}

Tensors with_gradients(const Program& program, const Operands& in) {
  const Tensor result = program.result(in);
  const Tensor loss = (result + 0.25).square().sum();
  Tensors results{result.detach()};
  for (const Tensor& gradient : autograd::grad({loss}, {in.x, in.small, in.large, in.bias}, {}, false, false, true)) {
    if (gradient.defined()) results.push_back(gradient);
  }
  return results;
}

// The first length is the one that the plan is built at.
void check(const Program& program, const std::vector<double>& head_lengths) {
  Operands in;
  bool is_first = true;
  for (const double length : head_lengths) {
    SCOPED_TRACE(str(program.name, ", at length ", length));
    in.sizes = lengths({length, kRows - length});
    Tensors results;
    const Stats cost = support::cost_of([&] { eval(results = with_gradients(program, in)); });
    EXPECT_EQ(cost.evaluations, 1);
    if (!std::exchange(is_first, false)) {
      EXPECT_EQ(cost.plans_built + cost.kernels_compiled, 0);
    }
    const ModeGuard reference(Mode::reference);
    const Tensors expected = with_gradients(program, in);
    ASSERT_EQ(results.size(), expected.size());
    for (size_t i = 0; i < results.size(); ++i) EXPECT_TRUE(are_close(results[i], expected[i], 1e-4)) << "result " << i;
  }
}

class SymbolicPlansByIsa : public support::IsaTest {
  ModeGuard mode_{Mode::fused};
};

TEST_P(SymbolicPlansByIsa, ServeEveryLengthFromNothingToTheWholeDim) {
  manual_seed(1);
  const support::OptionsGuard guard({.isa = GetParam(), .threads = 3});
  for (const Program& program : programs()) check(program, {0, 1, 17, 333, kRows - 1, kRows});
}

INSTANTIATE_TEST_SUITE_P(Isas, SymbolicPlansByIsa, support::every_isa(), support::isa_name);

using SymbolicPlans = support::FusedTest;

TEST_F(SymbolicPlans, AreRightWithAnyPassOff) {
  for (size_t pass = 0; pass < jit::kPassNames.size(); ++pass) {
    jit::Options options = runtime::current_options();
    options.disable(static_cast<jit::Pass>(pass));
    SCOPED_TRACE(support::describe(options));
    const support::OptionsGuard guard(options);
    for (const Program& program : programs()) check(program, {60, 0});
  }
}

TEST_F(SymbolicPlans, EightPiecesOfATensorCostItsSizeOnce) {
  const Tensor x = data({4096, 256});
  const Tensor sizes = lengths({1000, 0, 96, 2000, 1, 499, 250, 250});
  Tensors pieces;
  const Stats cost = support::cost_of([&] {
    for (const Tensor& piece : split(x, sizes)) pieces.push_back(piece.exp());
    eval(pieces);
  });
  EXPECT_LE(cost.peak_bytes, x.nbytes() + (16 * support::kKiB));
  EXPECT_TRUE(are_close(cat(pieces), x.exp()));
}

TEST_F(SymbolicPlans, MatmulsOverRaggedPiecesShareTheirLaunches) {
  const auto launches_for = [](int64_t pieces) {
    std::vector<double> sizes(pieces);
    std::iota(sizes.begin(), sizes.end(), 0);
    const Tensor x = data({pieces * (pieces - 1) / 2, kWidth});
    Tensors weights;
    for (int64_t i = 0; i < pieces; ++i) weights.push_back(leaf({kWidth, kWidth}));
    const auto gradients = [&] {
      Tensors parts = split(x, lengths(sizes));
      for (int64_t i = 0; i < pieces; ++i) parts[i] = parts[i].matmul(weights[i]).tanh();
      return stack(autograd::grad({cat(parts).square().sum()}, weights));
    };
    Tensor result;
    const Stats cost = support::cost_of([&] { eval({result = gradients()}); });
    const ModeGuard reference(Mode::reference);
    EXPECT_TRUE(are_close(result, gradients(), 1e-4));
    return cost.kernels_launched;
  };
  const int64_t few = launches_for(4);
  EXPECT_LE(few, 6);
  EXPECT_EQ(launches_for(40), few);
}

TEST_F(SymbolicPlans, LongSumsStayAccurate) {
  constexpr int64_t kLength = 3'000'000;
  const Tensor x = full({kLength, 2}, 0.1) * ones_like(data({kLength, 2}));
  eval({x});
  const Tensor head = split(x, lengths({kLength - 7, 7}))[0];
  const double expected = static_cast<double>(0.1F) * (kLength - 7);
  const Tensors sums{head.sum() / 2, head.sum(0), head.t().contiguous().sum(1)};
  eval(sums);
  for (const Tensor& sum : sums) EXPECT_NEAR(sum.flatten()[0].item<double>(), expected, 1e-5 * expected);
}

TEST_F(SymbolicPlans, AnUpdateWaitsForTheChecksOfEveryPhase) {
  const Tensor weight = data({kWidth});
  const Tensor before = weight + 0;
  const Tensor x = data({kRows, kWidth});
  eval({before});
  const Tensor head = split(x, lengths({5, kRows - 5}))[0];
  weight.add_(head.index_select(0, lengths({5})).sum(0));
  EXPECT_NE(support::error_of(end_step), "");
  EXPECT_TRUE(are_close(weight, before, 0));
}

}  // namespace
}  // namespace weft
