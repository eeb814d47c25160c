// A write to a small part of a tensor in memory costs that part.
#include <gmock/gmock.h>

#include <numeric>

#include "tests/support/fusion.hpp"
#include "tests/support/random.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::cost_of;
using support::data;
using support::Tensors;

class PartialUpdates : public support::FusionTest {};

TEST_F(PartialUpdates, NoKindOfWriteCopiesTheRest) {
  const Tensor index = tensor({7, 900, 7, 31});
  const Tensor rows = data({4, 64});
  const std::vector<std::function<void(const Tensor&)>> writes{
      [&](const Tensor& table) { table.index_add_(0, index, rows); },
      [&](const Tensor& table) { table.index_copy_(0, index, rows * 2); },
      [&](const Tensor& table) { table.index_fill_(0, index, 3); },
      [&](const Tensor& table) { table.index_put_({index}, rows, true); },
      [&](const Tensor& table) { table.index_put_({index, index % 64}, 5); },
      [&](const Tensor& table) { table.scatter_(0, index.unsqueeze(1).expand({4, 64}), rows); },
      [&](const Tensor& table) { table[5] = rows[0].to(kFloat64); },
      [&](const Tensor& table) { table[5] = table[6].clone() + table[5]; },
      [&](const Tensor& table) { table.view({2, 1000, 64})[1].narrow(0, 3, 4).mul_(rows); },
      [&](const Tensor& table) { table.select(1, 3).add_(1); }};
  for (size_t i = 0; i < writes.size(); ++i) {
    SCOPED_TRACE(i);
    const Tensor table = data({2000, 64});
    const Tensor expected = table + 0;
    eval({expected});
    Tensor before;
    Tensor after;
    const Stats cost = cost_of([&] {
      before = table.index_select(0, index);
      writes[i](table);
      after = table.index_select(0, index);
      eval({after});
      eval({table});
    });
    EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
    EXPECT_TRUE(before.equal(expected.index_select(0, index)));
    const ModeGuard reference(Mode::reference);
    writes[i](expected);
    EXPECT_TRUE(are_close(table, expected));
  }
}

TEST_F(PartialUpdates, AMaskThatPicksFewRowsWritesOnlyThose) {
  const Tensor scores = data({4, 2000});
  for (const double threshold : {2.5, -1.0, 99.0}) {
    for (const bool accumulates : {false, true}) {
      const Tensor table = data({4, 2000, 64});
      const Tensor expected = table + 0;
      const Tensor rows = data({(scores > threshold).sum().item<int64_t>(), 64});
      const auto write = [&](const Tensor& target) {
        target.index_put_({scores > threshold}, rows, accumulates);
        target.index_put_({indexing::Slice(), scores[0] > threshold}, 7);
      };
      eval({expected});
      const Stats cost = cost_of([&] {
        write(table);
        eval({table});
      });
      if (threshold == 2.5) {
        EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
      }
      const ModeGuard reference(Mode::reference);
      const Tensor positions = (scores > threshold).flatten().nonzero().flatten();
      expected.view({-1, 64}).index_put_({positions}, rows, accumulates);
      expected.masked_fill_((scores[0] > threshold).unsqueeze(1), 7);
      EXPECT_TRUE(table.equal(expected));
    }
  }
}

TEST_F(PartialUpdates, PaddingABatchOfChangingLengthsBuildsFewPlans) {
  const Tensor tokens = data({64});
  int64_t late_plans = 0;
  for (int64_t step = 0; step < 20; ++step) {
    const Stats cost = cost_of([&] {
      const Tensor batch = zeros({4, 20 + step});
      for (int64_t row = 0; row < 4; ++row) batch[row].narrow(0, 0, row + step).copy_(tokens.narrow(0, 1, row + step));
      EXPECT_EQ(batch[3][2 + step].item<float>(), tokens[3 + step].item<float>());
    });
    if (step >= 10) late_plans += cost.plans_built;
  }
  EXPECT_EQ(late_plans, 0);
}

TEST_F(PartialUpdates, ADenseUpdateFromFewRowsStoresNoDenseGradient) {
  const Tensor table = support::leaf({20000, 32});
  const Tensor average = data({20000, 32});
  const Tensor ids = tensor({7, 19999, 7, 0, 31});
  const Tensor seed = data({5, 32});
  const Stats cost =
      run([&] { return Tensors{(average * 0.9) + autograd::grad({embedding(table, ids)}, {table}, {seed})[0]}; });
  EXPECT_LT(cost.peak_bytes, bytes(table) * 3 / 2);
}

TEST_F(PartialUpdates, ABufferOfZerosIsStoredOnce) {
  const Tensor frames = zeros({500, 40, 40}, kUInt8);
  const Tensor frame = (data({40, 40}).abs() * 9).to(kUInt8);
  const auto step = [&](int64_t at) {
    frames[at] = frame;
    EXPECT_TRUE(frames.index_select(0, tensor({at}))[0].equal(frame));
  };
  for (int64_t at = 0; at < 3; ++at) step(at);
  EXPECT_LT(cost_of([&] { step(3); }).peak_bytes, bytes(frames) / 8);
}

// Every read is kept pending, so each version of the table has readers that must run before the next write.
TEST_F(PartialUpdates, RandomReadsAndWritesMatchReferenceMode) {
  const Tensor start = data({128, 64});
  for (uint64_t seed = 0; seed < 30; ++seed) {
    const auto program = [&] {
      support::Random random(seed);
      const Tensor table = start + 0;
      eval({table});
      Tensors results{table[0] * 1};
      for (int step = 0; step < 90; ++step) {
        const Tensor row = table[random.below(6)];
        const Tensor index = tensor({random.below(6), random.below(6)});
        const Tensor earlier = results[random.below(std::ssize(results))];
        switch (random.below(8)) {
          case 0: row.copy_(table[random.below(6)]); break;
          case 1: row.mul_(0.5).add_(earlier.sin()); break;
          case 2: table.index_add_(0, index, stack({earlier, row}).cos()); break;
          case 3: table.index_copy_(0, index, table.narrow(0, 1, 2).clone()); break;
          case 4: results.push_back(row.clone()); break;
          case 5: results.push_back(row - earlier); break;
          case 6: results.push_back(table.index_select(0, index).mean(0)); break;
          default: eval({random.chance(0.5) ? earlier : table});
        }
      }
      results.push_back(table);
      eval(results);
      return results;
    };
    const Tensors results = program();
    const ModeGuard reference(Mode::reference);
    const Tensors expected = program();
    for (size_t i = 0; i < results.size(); ++i) ASSERT_TRUE(are_close(results[i], expected[i])) << seed << ", " << i;
  }
}

TEST_F(PartialUpdates, APlanThatFailsAfterOneLeavesTheOldContents) {
  const Tensor counts = zeros({8192});
  eval({counts});
  counts.index_add_(0, tensor({5, 5, 9}), ones({3}));
  counts[100] += counts[5];
  // The plan counts the mask in one phase, and cannot allocate the next.
  const auto too_large = [&] {
    return counts.masked_select(counts > 0).unsqueeze(1).expand({-1, int64_t{1} << 45}).contiguous();
  };
  EXPECT_THROW(eval({too_large().exp()}), Error);
  EXPECT_EQ(counts.sum().item<float>(), 5);
  EXPECT_EQ(counts[100].item<float>(), 2);
}

TEST_F(PartialUpdates, ALongLoopOfThemBuildsFewPlans) {
  const Tensor table = data({100, 100});
  const auto before = table.sum().item<double>();
  support::Random random(1);
  const Stats cost = cost_of([&] {
    for (int i = 0; i < 3000; ++i) table[random.below(100)][random.below(100)] += 1;
    eval({table});
  });
  EXPECT_LE(cost.plans_built, 4);
  EXPECT_NEAR(table.sum().item<double>(), before + 3000, 0.1);
}

TEST_F(PartialUpdates, ASliceOfASliceCostsTheSameHoweverManyCameBefore) {
  const Tensor all = arange(600.0).view({300, 2}).repeat({1, 150}).requires_grad_();
  for (const bool has_gradient : {false, true}) {
    const AutoGradMode mode(has_gradient);
    Tensor rest = all;
    for (int i = 0; i < 200; ++i) rest = rest.slice(0, 1).split({1, rest.size(1) - 1}, 1)[1];
    EXPECT_LE(cost_of([&] { eval({rest * 2}); }).ops_recorded, 20);
    EXPECT_TRUE(rest.equal(all.slice(0, 200).slice(1, 200)));
    if (!has_gradient) continue;
    EXPECT_EQ(autograd::grad({rest.sum()}, {all})[0].slice(0, 200).slice(1, 200).sum().item<int>(), 10'000);
  }
}

TEST_F(PartialUpdates, AnOpOnAliasedMemoryCostsWhatItReadsAndSeesTheBytesAtItsCall) {
  std::vector<float> memory(size_t{512} * 4096, 1);
  const Tensor table = from_blob(memory.data(), {512, 4096});
  const Tensor x = ones({1, 512});
  Tensors small;
  const Stats cost =
      cost_of([&] { small = {table.index_select(0, tensor({3})), table.sum(0), x.mm(table), linear(x, table.t())}; });
  EXPECT_LT(cost.peak_bytes, bytes(table) / 2);
  const Tensors large{table * 2, table.clone(), table.t().contiguous()};
  std::ranges::fill(memory, 7);
  EXPECT_EQ(small[0].max().item<float>(), 1);
  for (size_t i = 1; i < small.size(); ++i) EXPECT_EQ(small[i].max().item<float>(), 512);
  EXPECT_EQ(large[0].max().item<float>(), 2);
  EXPECT_EQ(large[1].max().item<float>() + large[2].max().item<float>(), 2);
}

TEST_F(PartialUpdates, ALargeCopyOfAliasedMemoryIsWhole) {
  std::vector<int32_t> memory(1'000'003);
  std::iota(memory.begin(), memory.end(), 0);
  EXPECT_TRUE(from_blob(memory.data(), {std::ssize(memory)}, kInt32).clone().equal(arange(std::ssize(memory), kInt32)));
}

TEST_F(PartialUpdates, AGatherFromAliasedMemoryCopiesNeitherAViewWithGapsNorAParameter) {
  std::vector<float> memory(size_t{4096} * 65, 1);
  const Tensor table = from_blob(memory.data(), {4096, 65});
  const Tensor features = table.narrow(1, 1, 64);
  const Tensor parameter = table.detach().requires_grad_();
  Tensors results;
  const Stats cost =
      cost_of([&] { results = {features.index_select(0, tensor({3})), embedding(parameter, tensor({3}))}; });
  EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
  results.insert(results.end(), {features * 1, features.t().clone(), parameter.narrow(1, 0, 8).mm(eye(8))});
  std::ranges::fill(memory, 7);
  for (const Tensor& result : results) EXPECT_EQ(result.max().item<float>(), 1);
}

TEST_F(PartialUpdates, AnIndexedWriteThroughAViewOrIntoAliasedMemoryCostsItsPart) {
  const Tensor index = tensor({7, 30, 7});
  const std::vector<std::function<void(const Tensor&)>> writes{
      [&](const Tensor& view) { view.index_add_(0, index, view.narrow(0, 6, 3).clone() * 2); },
      [&](const Tensor& view) { view.index_fill_(1, tensor({5}), 3); },
      [&](const Tensor& view) { view.index_put_({index}, 4); },
      [&](const Tensor& view) {
        view.scatter_reduce_(0, index.view({3, 1}).expand({3, view.size(1)}), ones({3, view.size(1)}), "amax");
      }};
  const std::vector<std::function<Tensor(const Tensor&)>> views{[](const Tensor& table) { return table[1]; },
                                                                [](const Tensor& table) { return table[0].t(); }};
  for (const bool is_aliased : {false, true}) {
    for (size_t i = 0; i < writes.size() * views.size(); ++i) {
      SCOPED_TRACE(str("aliased ", is_aliased, ", case ", i));
      const Tensor table = data({2, 500, 400});
      const Tensor expected = table + 0;
      if (is_aliased) table.data_ptr();
      const auto write = [&](const Tensor& target) { writes[i / views.size()](views[i % views.size()](target)); };
      const Stats cost = cost_of([&] {
        write(table);
        eval({table});
      });
      EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
      const ModeGuard reference(Mode::reference);
      write(expected);
      EXPECT_TRUE(are_close(table, expected));
    }
  }
}

TEST_F(PartialUpdates, ACacheThatGrowsByCatIsSeldomCopied) {
  constexpr int64_t kFirst = 400;
  constexpr int64_t kLast = 700;
  const Tensor all = data({2, 4, kLast, 16});
  Tensor cache = all.narrow(2, 0, kFirst).contiguous();
  Tensor earlier;
  int copies = 0;
  int64_t plans = 0;
  for (int64_t length = kFirst + 1; length <= kLast; ++length) {
    Tensor total;
    const Stats cost = cost_of([&] {
      cache = cat({cache, all.narrow(2, length - 1, 1)}, 2);
      total = cache.square().sum();
      eval({total});
    });
    copies += cost.peak_bytes > bytes(cache) / 2 ? 1 : 0;
    plans += cost.plans_built;
    ASSERT_TRUE(are_close(total, all.narrow(2, 0, length).square().sum()));
    if (length == 450) earlier = cache;
  }
  EXPECT_LE(copies, 8);
  EXPECT_LE(plans, 20);

  // Two continuations of one cache, as in a beam search, and a write, leave each other alone.
  const Tensor left = cat({cache, zeros({2, 4, 1, 16})}, 2);
  const Tensor right = cat({cache, ones({2, 4, 1, 16})}, 2);
  cache.select(2, 0).fill_(9);
  eval({left, right, cache});
  EXPECT_TRUE(left.is_contiguous());
  EXPECT_TRUE(left.equal(cat({all, zeros({2, 4, 1, 16})}, 2)));
  EXPECT_EQ(right.data_ptr<float>()[kLast * 16], 1);
  EXPECT_EQ(cat({cache, ones({2, 4, 1, 16})}, 2)[1][3][0][5].item<float>(), 9);
  EXPECT_TRUE(earlier.equal(all.narrow(2, 0, 450)));
}

TEST_F(PartialUpdates, AConstBlobStaysLazyAndIsNeverWritten) {
  auto numbers = std::make_shared<std::vector<float>>(1 << 16, 2.0F);
  const auto blob = [&] { return from_const_blob({numbers, numbers->data()}, {256, 256}); };
  Tensor sum;
  const Stats cost = cost_of([&] { sum = blob().mm(blob()).sum(); });
  EXPECT_EQ(cost.evaluations, 0);
  EXPECT_EQ(cost.peak_bytes, 0);
  EXPECT_EQ(sum.item<float>(), 4 << 24);

  EXPECT_EQ(blob().add_(1)[3][3].item<float>(), 3);
  EXPECT_EQ(blob().index_fill_(0, tensor({3}), 5)[3][3].item<float>(), 5);
  EXPECT_EQ(blob()[3].fill_(6)[3].item<float>(), 6);
  *blob().data_ptr<float>() = 7;
  EXPECT_THAT(*numbers, testing::Each(2.0F));
  EXPECT_EQ(numbers.use_count(), 1);
  EXPECT_THROW(from_const_blob(nullptr, {1}), Error);
}

}  // namespace
}  // namespace weft
