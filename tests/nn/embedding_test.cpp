// Gradients that are lists of rows, and bags of embeddings.
#include <gmock/gmock.h>

#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::cost_of;
using support::error_of;
using testing::HasSubstr;

class RowGradients : public support::FusedTest {};

std::unique_ptr<optim::Optimizer> optimizer_for(const Tensor& table, int kind) {
  if (kind == 0) return std::make_unique<optim::Adagrad>(std::vector{table}, 0.1);
  return std::make_unique<optim::SGD>(std::vector{table}, optim::SGDOptions(0.1).momentum(kind == 1 ? 0 : 0.5));
}

TEST_F(RowGradients, TrainAsDenseOnesDoAndTouchOnlyTheirRows) {
  for (const bool is_sparse : {false, true}) {
    for (const int kind : {0, 1, 2}) {
      SCOPED_TRACE(str("sparse ", is_sparse, ", optimizer ", kind));
      const Tensor table = support::leaf({20'000, 16});
      const Tensor dense = table.detach().add(0).requires_grad_();
      const auto optimizer = optimizer_for(table, kind);
      const auto expected = optimizer_for(dense, kind);
      for (int step = 0; step < 4; ++step) {
        const Tensor words = randint(30, {2, 40}) * 600;
        const auto train = [&](optim::Optimizer& own, const std::function<Tensor(const Tensor&)>& look_up) {
          own.zero_grad();
          for (const int64_t batch : {0, 1}) {
            const Tensor loss = (look_up(words[batch]).sin() * look_up(words[0].flip(0))).sum();
            if (step > 1) loss.item<float>();
            loss.backward();
          }
          own.step();
        };
        const Stats cost = cost_of([&] {
          train(*optimizer, [&](const Tensor& index) { return embedding(table, index, -1, false, is_sparse); });
        });
        train(*expected, [&](const Tensor& index) { return dense.index_select(0, index); });
        if (kind < 2) {
          EXPECT_LT(cost.peak_bytes, bytes(table) / 4);
        }
        EXPECT_EQ(table.grad().is_sparse(), is_sparse);
        EXPECT_TRUE(are_close(table.grad().to_dense(), dense.grad()));
        EXPECT_TRUE(are_close(table, dense));
      }
    }
  }
}

TEST_F(RowGradients, AWriteToTheValuesChangesTheGradientAndTheStep) {
  const std::vector<std::function<void(const Tensor&)>> writes{
      [](const Tensor& values) { values.mul_(0.25); }, [](const Tensor& values) { values[1].fill_(0.25); },
      [](const Tensor& values) { values.data_ptr<float>()[16] = 0.25; }};
  for (const auto& write : writes) {
    for (const int64_t words : {10, 20'000}) {
      const Tensor table = zeros({words, 16}).requires_grad_();
      embedding(table, tensor({1, 3}), -1, false, /*sparse=*/true).sum().backward();
      eval({table.grad()._values()});
      write(table.grad()._values());
      ASSERT_TRUE(table.grad().is_sparse());
      optim::SGD({table}, 1).step();
      EXPECT_EQ(table[3][0].item<float>(), -0.25);
      EXPECT_EQ(table.grad()[3][0].item<float>(), 0.25);
    }
  }
}

TEST_F(RowGradients, OneStaysSparseWhenItIsZeroedOrHeld) {
  const Tensor table = zeros({20'000, 16}).requires_grad_();
  eval({table});
  optim::SGD optimizer({table}, 1);
  const auto pass = [&] { embedding(table, tensor({1, 3}), -1, false, /*sparse=*/true).sum().backward(); };
  pass();
  const Tensor held = table.grad().detach();
  const Stats cost = cost_of([&] {
    optimizer.zero_grad(/*set_to_none=*/false);
    pass();
    pass();
    optimizer.step();
  });
  EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
  EXPECT_EQ(held._nnz(), 4);
  optimizer.zero_grad(/*set_to_none=*/false);
  optimizer.step();
  EXPECT_EQ(held.coalesce()._nnz(), 0);
  EXPECT_EQ(held.sum().item<float>(), 0);
  EXPECT_EQ(table.sum().item<float>(), -64);
}

TEST_F(RowGradients, AStepOverBagsCostsItsRows) {
  const Tensor table = support::leaf({20'000, 16});
  optim::Adagrad optimizer({table}, 0.1);
  for (int64_t count = 10; count < 20; ++count) {
    const Stats cost = cost_of([&] {
      optimizer.zero_grad();
      std::get<0>(embedding_bag(table, arange(count) * 7, tensor({0, 5}), false, 1, /*sparse=*/true)).sum().backward();
      optimizer.step();
    });
    if (count > 10) {
      EXPECT_LT(cost.peak_bytes, bytes(table) / 8);
    }
  }
}

TEST_F(RowGradients, AHandleOnOneSeesLaterPassesAndWrites) {
  const Tensor table = support::leaf({20'000, 16});
  embedding(table, tensor({3, 3})).sum().backward();
  const Tensor held = table.grad();  // NOLINT(performance-unnecessary-copy-initialization)
  embedding(table, tensor({3})).sum().backward();
  EXPECT_EQ(held[3][0].item<float>(), 3);

  table.mutable_grad().reset();
  embedding(table, tensor({3})).sum().backward();
  table.grad()[4].fill_(2);
  const Tensor before = table.detach().add(0);
  optim::SGD({table}, 1).step();
  EXPECT_NEAR((before - table).sum().item<float>(), 3 * 16, 1e-3);
}

TEST_F(RowGradients, ASparseOneListsItsRows) {
  nn::Embedding table(nn::EmbeddingOptions(9, 2).sparse(true));
  (table(tensor({7, 2, 7})) * tensor({{1.0}, {2.0}, {4.0}})).sum().backward();
  const Tensor gradient = table->weight.grad();
  EXPECT_TRUE(gradient._indices().equal(tensor({{7, 2, 7}})));
  EXPECT_TRUE(gradient.coalesce().indices().equal(tensor({{2, 7}})));
  EXPECT_TRUE(gradient.coalesce().values().equal(tensor({{2.0, 2.0}, {5.0, 5.0}})));
  EXPECT_FALSE(gradient.to_dense().is_sparse());
  EXPECT_THAT(error_of([&] { gradient.to_dense().values(); }), HasSubstr("not a sparse gradient"));

  const Tensor before = table->weight.detach().clone();
  EXPECT_THAT(error_of([&] { optim::Adam(table->parameters()).step(); }), HasSubstr("sparse"));
  EXPECT_TRUE(table->weight.equal(before));
}

TEST(EmbeddingBag, CombinesTheRowsOfEachBag) {
  const Tensor rows = tensor({{1.0, 8.0}, {3.0, 4.0}, {5.0, 0.0}});
  const auto bag = [&](nn::EmbeddingBagMode mode) {
    return nn::EmbeddingBag::from_pretrained(rows, nn::EmbeddingBagFromPretrainedOptions().mode(mode));
  };
  const Tensor words = tensor({0, 1, 2});
  const Tensor offsets = tensor({0, 2, 2});
  EXPECT_TRUE(bag(kSum)(words, offsets).equal(tensor({{4.0, 12.0}, {0.0, 0.0}, {5.0, 0.0}})));
  EXPECT_TRUE(bag(kMax)(words, offsets).equal(tensor({{3.0, 8.0}, {0.0, 0.0}, {5.0, 0.0}})));
  EXPECT_TRUE(bag(kMean)(words.unsqueeze(0)).equal(tensor({{3.0, 4.0}})));
  EXPECT_TRUE(bag(kMax)(words.narrow(0, 0, 0), tensor({0})).equal(zeros({1, 2})));
  EXPECT_THAT(error_of([&] { bag(kSum)(words); }), HasSubstr("offsets"));
  EXPECT_THAT(error_of([&] { bag(kSum)(words, tensor({0, 2, 1})).sum().item<float>(); }), HasSubstr("never fall"));

  nn::EmbeddingBag learned(nn::EmbeddingBagOptions(3, 2).sparse(true));
  learned(words, offsets).sum().backward();
  EXPECT_TRUE(learned->weight.grad().is_sparse());
  EXPECT_TRUE(learned->weight.grad().to_dense().equal(tensor({{0.5, 0.5}, {0.5, 0.5}, {1.0, 1.0}})));
}

}  // namespace
}  // namespace weft
