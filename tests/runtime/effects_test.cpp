// Writes, externally aliased memory and threads: the habits that laziness must not break.
#include <gmock/gmock.h>

#include <barrier>
#include <thread>

#include "tests/support/cost.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::cost_of;
using support::data;
using support::elements;
using support::error_of;
using support::leaf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Aliasing = support::FusedTest;
using AliasedMemory = support::FusedTest;
using Threads = support::FusedTest;

// Starts them together.
void on_four_threads(const std::function<void(int)>& work) {
  std::barrier start(4);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int id = 0; id < 4; ++id) {
    threads.emplace_back([&, id] {
      const ModeGuard fused(Mode::fused);
      start.arrive_and_wait();
      work(id);
    });
  }
}

TEST_F(Aliasing, AWriteShowsInEveryViewAndInNoEarlierOp) {
  const Tensor x = arange(6.0).view({2, 3});
  const Tensor column = x.t()[1];
  const Tensor before = x + 0;
  const Tensor copy = x.clone();
  x[1].mul_(10);
  column.add_(1);
  EXPECT_THAT(elements(x), ElementsAre(0, 2, 2, 30, 41, 50));
  EXPECT_THAT(elements(column), ElementsAre(2, 41));
  EXPECT_THAT(elements(before), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(elements(copy), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(Aliasing, TheRightHandSideIsWholeBeforeAnyElementChanges) {
  const Tensor m = data({203, 203});
  const Tensor expected = m + m.t() * 2;
  eval({expected});
  m.add_(m.t() * 2);
  EXPECT_TRUE(are_close(m, expected, 0));

  const Tensor x = tensor({0.0, 1.0, 2.0, 3.0});
  x.slice(0, 1).copy_(x.slice(0, 0, 3));
  EXPECT_THAT(elements(x), ElementsAre(0, 0, 1, 2));
}

TEST_F(Aliasing, WritesThroughViewsAreDifferentiable) {
  const Tensor x = tensor({1.0, 2.0, 3.0}, requires_grad());
  const Tensor y = zeros({2, 6});
  y[0].slice(0, 1, 6, 2) = x * x;
  y.t()[5].mul_(10);
  y.sum().backward();
  EXPECT_THAT(elements(y[0]), ElementsAre(0, 1, 0, 4, 0, 90));
  EXPECT_THAT(elements(x.grad()), ElementsAre(2, 4, 60));
}

TEST_F(Aliasing, OneCopyOfAnExpandedTensorMayBeWritten) {
  const Tensor x = tensor({1.0, 2.0});
  EXPECT_THAT(error_of([&] { x.expand({3, 2}).add_(1); }), HasSubstr("share one place"));
  x.expand({3, 2})[2].add_(1);
  EXPECT_THAT(elements(x), ElementsAre(2, 3));
}

TEST_F(Aliasing, ChangingASavedTensorLeavesItsGradientRight) {
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  const Tensor factor = tensor({3.0, 4.0});
  const Tensor loss = (x * factor).sum();
  factor.zero_();
  end_step();
  loss.backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(3, 4));
}

TEST_F(Aliasing, ALeafChangesOnlyUnderNoGradButItsCopyIsFree) {
  const Tensor x = tensor({1.0, 2.0}, requires_grad());
  EXPECT_THAT(error_of([&] { x[0].add_(1); }), HasSubstr("NoGradGuard"));
  const Tensor copy = x.clone();
  EXPECT_FALSE(copy.is_leaf());
  const std::vector<Tensor> gradients = autograd::grad({(copy * 2 + x * 3).sum()}, {copy, x});
  EXPECT_THAT(elements(gradients[0]), Each(2));
  EXPECT_THAT(elements(gradients[1]), Each(5));
  copy.mul_(2);
  x.data() = tensor({7.0, 8.0});
  EXPECT_THAT(elements(copy), ElementsAre(2, 4));
  EXPECT_THAT(elements(x), ElementsAre(7, 8));
}

TEST_F(AliasedMemory, OpsTakeBorrowedBytesAtTheirCallAndWritesLandAtOnce) {
  std::vector<float> buffer{1, 2, 3, 4, 5, 6};
  bool was_deleted = false;
  Tensor seen;
  {
    const Tensor columns = from_blob(buffer.data(), {3, 2}, {1, 3}, [&](void*) { was_deleted = true; });
    seen = columns * 2;
    buffer[0] = 100;
    columns[2].add_(1);
    EXPECT_THAT(buffer, ElementsAre(100, 2, 4, 4, 5, 7));
  }
  EXPECT_TRUE(was_deleted);
  EXPECT_THAT(elements(seen), ElementsAre(2, 8, 4, 10, 6, 12));
}

TEST_F(AliasedMemory, APointerStaysValidAndReachesNoCopy) {
  const Tensor x = ones({2, 2});
  const Tensor twin = x.clone();
  auto* const memory = x.data_ptr<float>();
  memory[3] = 5;
  x.mul_(2);
  EXPECT_EQ(memory[3], 10);
  EXPECT_EQ(x[1].data_ptr<float>(), memory + 2);
  EXPECT_THAT(elements(twin), Each(1));
}

TEST_F(AliasedMemory, ElementLoopsRecordNothing) {
  const Tensor table = zeros({30, 40}, kInt64);
  int64_t trace = 0;
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 30; ++i) {
      for (int j = 0; j < 40; ++j) table[i][j] = i * j;
    }
    table[0] = table[1];
    for (int i = 0; i < 30; ++i) trace += table[i][i].item<int64_t>();
  });
  EXPECT_EQ(cost.evaluations, 0);
  EXPECT_EQ(trace, 29 * 30 * 59 / 6);
  EXPECT_EQ(table[0][39].item<int>(), 39);
}

TEST_F(AliasedMemory, ARowOfALargeTensorIsWrittenWithoutCopyingTheRest) {
  const Tensor buffer = data({2000, 64});
  const Tensor row = data({64});
  const Stats cost = cost_of([&] {
    for (int64_t i = 0; i < 100; ++i) buffer[i * 7] = row * i;
    eval({buffer});
  });
  EXPECT_LE(cost.peak_bytes, 32 * support::kKiB);
  EXPECT_TRUE(are_close(buffer[693], row * 99));
}

TEST_F(Threads, WritesToDifferentRowsByIndexAllSurvive) {
  using Write = void (*)(const Tensor& table, const Tensor& row);
  const std::vector<Write> writes{
      [](const Tensor& table, const Tensor& row) { table.index_put_({row}, ones({1, 2})); },
      [](const Tensor& table, const Tensor& row) { table.index_add_(0, row, ones({1, 2})); },
      [](const Tensor& table, const Tensor& row) { table.index_copy_(0, row, ones({1, 2})); },
      [](const Tensor& table, const Tensor& row) { table.index_fill_(0, row, 1); },
      [](const Tensor& table, const Tensor& row) { table.scatter_(0, row.expand({1, 2}), 1); },
      [](const Tensor& table, const Tensor& row) { table.scatter_add_(0, row.expand({1, 2}), ones({1, 2})); },
      [](const Tensor& table, const Tensor& row) {
        table.masked_fill_((arange(table.size(0)) == row).unsqueeze(1), 1);
      },
      [](const Tensor& table, const Tensor& row) { table[row[0]].fill_(1); }};
  constexpr int64_t kRows = 160;
  std::vector<float> memory(2 * kRows);
  for (const Tensor& table : {zeros({kRows, 2}), from_blob(memory.data(), {kRows, 2})}) {
    std::barrier start(2);
    const auto fill = [&](int64_t first) {
      start.arrive_and_wait();
      for (int64_t row = first; row < kRows; row += 2) writes[(row / 2) % writes.size()](table, tensor({row}));
    };
    std::thread other(fill, 1);
    fill(0);
    other.join();
    EXPECT_THAT(elements(table), Each(1));
  }
}

TEST_F(Threads, FourThreadsShareAPendingTensor) {
  const Tensor x = data({64, 64});
  const Tensor expected = x.matmul(x).tanh();
  eval({expected});
  for (int round = 0; round < 50; ++round) {
    const Tensor shared = x.matmul(x).tanh();
    on_four_threads([&](int id) {
      const Tensor result = id == 0 ? shared : (shared * id) / id;
      EXPECT_TRUE(are_close(result, expected));
    });
  }
}

TEST_F(Threads, WritesToDisjointViewsAllSurvive) {
  const Tensor rows = zeros({4, 100, 8});
  const Tensor one = ones({8});
  on_four_threads([&](int id) {
    for (int t = 0; t < 100; ++t) {
      rows[id][t] = one * (id + 1);
      if (t % 7 == id) rows[id][t][0] = id + 1;
      if (t % 30 == 0) end_step();
    }
  });
  for (int id = 0; id < 4; ++id) EXPECT_THAT(elements(rows[id]), Each(id + 1));
}

TEST_F(Threads, GradientsFromEveryThreadAddUpAndGradModeIsPerThread) {
  const Tensor weight = leaf({16});
  const NoGradGuard no_grad;
  on_four_threads([&](int id) {
    for (int step = 0; step < 50; ++step) {
      (weight * (id + 1)).sum().backward();
      if (step % 10 == id) end_step();
    }
  });
  EXPECT_THAT(elements(weight.grad()), Each(50 * (1 + 2 + 3 + 4)));
}

TEST_F(Threads, SynchronizeComputesWhatOtherThreadsLeft) {
  const Tensor x = data({8});
  std::vector<Tensor> left(4);
  on_four_threads([&](int id) { left[id] = x * id; });
  synchronize();
  reset_stats();
  eval(left);
  EXPECT_EQ(stats().evaluations, 0);
  EXPECT_TRUE(are_close(left[3], x * 3));
}

}  // namespace
}  // namespace weft
