// A plan's blocks, threads and memory follow the sizes of each run, whatever sizes it was built at.
#include "jit/plan/layout.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "jit/compiler.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::Primitive;

constexpr int kThreads = 4;

// tanh(x + bias) * its sum along each row, for an x whose number of rows is the first scalar.
Plan plan_for_any_rows(int64_t rows_hint, int64_t columns, const Options& options = {.threads = kThreads}) {
  const Size rows = trace::graph_symbol(0, int64_t{1} << 30, rows_hint);
  const Shape matrix{rows, columns};
  const auto pointwise = [](ScalarOp op) { return trace::Op{.primitive = Primitive::pointwise, .scalar_op = op}; };
  const trace::Op row_sum{
      .primitive = Primitive::reduce, .scalar_op = ScalarOp::add, .payload = trace::Payload::dims(trace::only_dim(1))};
  const trace::Graph graph{
      .nodes = {{.op = {.payload = trace::Payload::position(0)}, .shape = matrix, .operands = {}},
                {.op = {.payload = trace::Payload::position(1)}, .shape = {columns}, .operands = {}},
                {.op = pointwise(ScalarOp::add), .shape = matrix, .operands = {0, 1}},
                {.op = pointwise(ScalarOp::tanh), .shape = matrix, .operands = {2}},
                {.op = row_sum, .shape = {rows, 1}, .operands = {3}},
                {.op = pointwise(ScalarOp::mul), .shape = matrix, .operands = {3, 4}}},
      .outputs = {{.node = 5}},
      .input_is_donated = {false, false},
      .symbols = {{.size = rows}}};
  const std::vector<uint64_t> scalars{static_cast<uint64_t>(rows_hint)};
  const std::vector<bool> varies{true};
  return compile(graph, {.scalars = scalars, .varies = varies}, options).plan;
}

Layout layout_at(const Plan& plan, int64_t rows) {
  std::vector<int64_t> symbols(plan.symbol_count);
  symbols[0] = rows;
  Layout layout;
  lay_out(plan, plan.phases.at(0), symbols, layout);
  return layout;
}

TEST(Layout, ThreadsAndBlocksFollowTheRowsOfEachRun) {
  for (const int64_t rows_hint : {1, 100'000}) {
    const Plan plan = plan_for_any_rows(rows_hint, 64);
    ASSERT_EQ(plan.launches.size(), 1);
    EXPECT_TRUE(layout_at(plan, 0).tasks.empty());
    EXPECT_EQ(layout_at(plan, 2).tasks.size(), 1);
    EXPECT_LE(layout_at(plan, 2).scratch_bytes, 1 << 10);

    const Layout large = layout_at(plan, 100'000);
    EXPECT_EQ(large.threads, kThreads);
    EXPECT_EQ(large.arena_bytes, 0);
    EXPECT_LE(large.scratch_bytes, 128 << 10);
  }
}

TEST(Layout, ASingleLongRowIsSharedAmongThreads) {
  const Layout layout = layout_at(plan_for_any_rows(100, 1 << 20), 1);
  for (const LaunchLayout& launch : layout.launches) EXPECT_EQ(launch.threads, kThreads);
}

TEST(Layout, RefusesSizesThatNoMachineCouldHold) {
  Options with_temporaries{.threads = kThreads};
  with_temporaries.disable(Pass::in_place);
  EXPECT_THROW(layout_at(plan_for_any_rows(100, 1 << 28, with_temporaries), 1 << 30), Error);
}

}  // namespace
}  // namespace weft::jit
