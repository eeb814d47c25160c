// Logits, messages along a graph's edges and widened weights are computed a block at a time.
#include <future>
#include <map>

#include "kernels/memory.hpp"
#include "tests/support/memory_test.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::bytes;
using support::cost_of;
using support::data;
using support::leaf;
using support::Tensors;
using support::with_gradients;

using Blocking = support::MemoryTest;

TEST_F(Blocking, LogitsAreComputedABlockAtATime) {
  constexpr int64_t kWords = 8191;
  const Tensor states = leaf({3, 1001, 16});
  const Tensor head = leaf({kWords, 16});
  const Tensor labels = randint(-1, kWords, {3003});
  const int64_t peak = peak_with_pass([&] {
    const Tensor logits = linear(states.view({-1, 16}), head);
    return with_gradients(cross_entropy_loss(logits, labels, {}, Reduction::Mean, -1, 0.1), {states, head});
  });
  EXPECT_LT(peak, 3003 * kWords * 4 * 2 / 3);
}

TEST_F(Blocking, LogitsThatAreShiftedOrTransposedAreNotStoredEither) {
  constexpr int64_t kWords = 8191;
  const Tensor states = leaf({2, 2049, 16});
  const Tensor head = leaf({kWords, 16});
  const Tensor labels = randint(kWords, {2, 2049});
  const auto shifted = [&] {
    const Tensor logits = linear(states, head).slice(1, 0, -1).reshape({-1, kWords});
    return with_gradients(cross_entropy_loss(logits, labels.slice(1, 1).flatten()), {states, head});
  };
  const auto transposed = [&] {
    return with_gradients(cross_entropy_loss(linear(states, head).transpose(1, 2), labels), {states, head});
  };
  EXPECT_LT(peak_with_pass(shifted), labels.numel() * kWords * 4 * 2 / 3);
  EXPECT_LT(peak_with_pass(transposed), labels.numel() * kWords * 4 * 2 / 3);
}

TEST_F(Blocking, ALoopThatHoldsItsLogitsStoresThemOnlyIfItReadsThem) {
  constexpr int64_t kWords = 8191;
  const Tensor states = data({4096, 16});
  const Tensor labels = randint(kWords, {4096});
  nn::Linear head(16, kWords);
  end_step();
  // A new thread, since each learns from its earlier steps whether the loss is read first.
  std::async(std::launch::async, [&] {
    optim::SGD optimizer(head->parameters(), 0.1);
    const auto step = [&] {
      optimizer.zero_grad();
      const Tensor logits = head(states);
      const Tensor loss = cross_entropy_loss(logits, labels);
      loss.item<float>();
      loss.backward();
      optimizer.step();
    };
    for (int i = 0; i < 3; ++i) EXPECT_LT(cost_of(step).peak_bytes, 4096 * kWords * 4 * 2 / 3) << "step " << i;

    {
      optimizer.zero_grad();
      const Tensor logits = head(states);
      const Tensor loss = cross_entropy_loss(logits, labels);
      loss.backward();
      loss.item<float>();
      logits.argmax(1).eq(labels).sum().item<int64_t>();
    }
    EXPECT_GT(cost_of(step).peak_bytes, 4096 * kWords * 4);
    EXPECT_LT(cost_of(step).peak_bytes, 4096 * kWords * 4 * 2 / 3) << "the last step did not read them";
  }).get();
}

TEST_F(Blocking, ALoopThatReadsItsLogitsInEveryStepComputesThemOnce) {
  const Tensor states = data({4096, 16});
  const Tensor labels = randint(8191, {4096});
  const Tensor weight = leaf({8191, 16});
  std::async(std::launch::async, [&] {
    for (int i = 0; i < 4; ++i) {
      const Tensor logits = linear(states, weight);
      const Tensor loss = cross_entropy_loss(logits, labels);
      loss.backward();
      loss.item<float>();
      const Profiler profiler;
      logits.argmax(1).eq(labels).sum().item<int64_t>();
      EXPECT_EQ(profiler.profile().all_kernels.flops >= int64_t{2} * 4096 * 16 * 8191, i == 0) << "step " << i;
      end_step();
    }
  }).get();
}

TEST_F(Blocking, UnderABudgetLogitsThatAreReadAgainAreBlockedAgain) {
  const Tensor states = data({4096, 16});
  const Tensor labels = randint(8191, {4096});
  const Tensor weight = leaf({8191, 16});
  const Tensor expected = linear(states, weight).amax(1).detach();
  eval({expected, labels});
  set_memory_budget(kernels::bytes_in_use() + (4096 * 8191 * 4 * 2 / 3));
  // A new thread, since each learns whether it reads its logits again.
  std::async(std::launch::async, [&] {
    const Tensor logits = linear(states, weight);
    const Tensor loss = cross_entropy_loss(logits, labels);
    loss.backward();
    loss.item<float>();
    expect_close({logits.detach().amax(1)}, {expected});
  }).get();
}

TEST_F(Blocking, ALossThatIsReadAndThenDividedStoresNoLogits) {
  constexpr int64_t kWords = 8191;
  const Tensor words = randint(kWords, {4096});
  const Tensor table = leaf({kWords, 64});
  const Tensor weight = leaf({kWords, 64});
  const auto loss_of = [&] { return cross_entropy_loss(linear(embedding(table, words), weight) / 64, words); };
  const Tensors expected = autograd::grad({loss_of()}, {table, weight});
  eval(expected);
  std::async(std::launch::async, [&] {
    const optim::SGD optimizer({table, weight}, 0.1);
    const Stats cost = cost_of([&] {
      for (int i = 0; i < 24; ++i) {
        const Tensor loss = loss_of();
        loss.item<float>();
        (loss / 24).backward();
      }
      end_step();
    });
    EXPECT_LT(cost.peak_bytes, 4096 * kWords * 4 * 2 / 3);
  }).get();
  expect_close({table.grad(), weight.grad()}, expected);
}

TEST_F(Blocking, AFactorOnALossThatWasReadStillKeepsHalfGradientsFromUnderflowing) {
  const Tensor weight = ones({4}, requires_grad());
  std::async(std::launch::async, [&] {
    const optim::SGD optimizer({weight}, 0.1);
    const Tensor loss = weight.to(kFloat16).to(kFloat32).sum() * std::ldexp(1, -30);
    loss.item<float>();
    (loss * std::ldexp(1, 20)).backward();
  }).get();
  EXPECT_TRUE(weight.grad().equal(full({4}, std::ldexp(1, -10))));
}

TEST_F(Blocking, ReadingEachMicroBatchsLossStoresNoLogits) {
  constexpr int64_t kWords = 8191;
  const Tensor states = data({4096, 256});
  const Tensor labels = randint(kWords, {4096});
  const Tensor weight = leaf({kWords, 256});
  eval({labels});
  const auto run_micro_batch = [&] {
    const Tensor loss = cross_entropy_loss(linear(states, weight) / 64, labels);
    loss.backward();
    loss.item<float>();
  };
  run_micro_batch();
  const Tensor first = weight.grad().clone();
  eval({first});
  for (int i = 0; i < 3; ++i) EXPECT_LT(cost_of(run_micro_batch).peak_bytes, 4096 * kWords * 4 * 2 / 3) << "pass " << i;
  expect_close({weight.grad()}, {first * 4});
}

TEST_F(Blocking, MessagesAreNotStoredWhateverReducesThem) {
  constexpr int64_t kEdges = 100'003;
  const Tensor x = data({500, 64});
  const Tensor weight = data({kEdges, 1});
  const Tensor from = randint(500, {kEdges});
  const Tensor to = randint(499, {kEdges});
  eval({from, to});
  for (const char* reduction : {"amax", "amin", "prod", "mean"}) {
    for (const bool includes_self : {false, true}) {
      const auto pass_messages = [&] {
        const Tensor messages = (x.index_select(0, from) * weight / 64) + 1;
        return x.scatter_reduce(0, to.unsqueeze(1).expand({-1, 64}), messages, reduction, includes_self);
      };
      Tensors results;
      EXPECT_LT(evaluated(results, [&] { return Tensors{pass_messages()}; }).peak_bytes, kEdges * 64 * 4 / 4)
          << reduction;
      const ModeGuard eager(Mode::eager);
      expect_close(results, {pass_messages()});
    }
  }
}

TEST_F(Blocking, MessagesAndWidenedWeightsAreNeverStoredWhole) {
  constexpr int64_t kEdges = 100'003;
  const Tensor x = leaf({500, 64});
  const Tensor weight = leaf({kEdges, 1});
  const Tensor from = randint(500, {kEdges});
  const Tensor to = randint(500, {kEdges});
  eval({from, to});
  const auto pass_messages = [&] {
    const Tensor sums = zeros({500, 64}).index_add_(0, to, x.index_select(0, from) * weight);
    return with_gradients((sums / 20).sin().sum(), {x, weight});
  };
  EXPECT_LT(peak_with_pass(pass_messages), kEdges * 64 * 4 / 4);

  const Tensor narrow = data({2048, 2048}).to(kBFloat16);
  const Tensor rows = leaf({4, 2048});
  eval({narrow});
  const auto project = [&] { return with_gradients(linear(rows, narrow.to(kFloat32).sign()).square().mean(), {rows}); };
  EXPECT_LT(peak_with_pass(project), bytes(narrow) / 2);
}

TEST_F(Blocking, WhateverTheLossDoesWithItsLogitsTheyAreNotStored) {
  constexpr int64_t kWords = 8191;
  const Tensor head = leaf({kWords, 16});
  const Tensor teacher = data({kWords, 16}) * 0.5;
  for (const int64_t sequences : {1, 4}) {
    const Tensor states = leaf({sequences, 4100 / sequences, 16});
    const Tensor labels = randint(kWords, {sequences, 4100 / sequences});
    const Tensor is_answer = rand(labels.sizes()) < 0.9;
    eval({teacher, labels, is_answer});
    const auto shifted = [](const Tensor& rows) { return rows.slice(1, 0, -1); };
    const auto of_next_words = [&](const Tensor& logits) {
      return cross_entropy_loss(shifted(logits).flatten(0, 1), labels.slice(1, 1).flatten());
    };
    const auto likelihoods = [&](const Tensor& logits) {
      return shifted(logits.log_softmax(2)).gather(2, labels.slice(1, 1).unsqueeze(2));
    };
    const std::map<std::string, std::function<Tensor(const Tensor&)>> losses{
        {"z-loss",
         [&](const Tensor& logits) { return of_next_words(logits) + shifted(logits).logsumexp(2).square().mean(); }},
        {"gather", [&](const Tensor& logits) { return -likelihoods(logits).mean(); }},
        {"dropout", [&](const Tensor& logits) { return of_next_words(dropout(logits, 0.25, true)); }},
        {"soft cap", [&](const Tensor& logits) { return of_next_words((logits / 3).tanh() * 3); }},
        {"perplexity", [&](const Tensor& logits) { return (of_next_words(logits) / 8).exp(); }},
        {"preference",
         [&](const Tensor& logits) {
           const std::vector<Tensor> halves = likelihoods(logits).flatten().chunk(2);
           return -log_sigmoid(halves[0].mean() - halves[1].mean());
         }},
        {"distillation",
         [&](const Tensor& logits) {
           return kl_div(logits.log_softmax(2), linear(states.detach(), teacher).softmax(2), Reduction::Sum);
         }},
        {"mask", [&](const Tensor& logits) {
           return cross_entropy_loss(logits.index({is_answer}), labels.index({is_answer}));
         }}};
    for (const auto& [name, loss] : losses) {
      SCOPED_TRACE(str(name, " of ", sequences, " sequences"));
      const auto step = [&] {
        manual_seed(1);
        return with_gradients(loss(linear(states, head)), {states, head});
      };
      EXPECT_LT(peak_with_pass(step), labels.numel() * kWords * 4 * 3 / 4);
    }
  }
}

TEST_F(Blocking, GoesOnWhenTheLengthKeepsChanging) {
  constexpr int64_t kWords = 8191;
  const Tensor head = leaf({kWords, 16});
  int64_t plans = 0;
  for (const int64_t length : {2100, 2077, 2150, 2061, 2133, 2200, 2049, 3, 2}) {
    const Tensor states = leaf({2, length, 16});
    const Tensor labels = randint(kWords, {2, length - 1});
    eval({labels});
    const auto step = [&] {
      const Tensor logits = linear(states, head).slice(1, 0, -1);
      return with_gradients(cross_entropy_loss(logits.flatten(0, 1), labels.flatten()), {states, head});
    };
    Tensors results;
    const Stats cost = evaluated(results, step);
    plans += cost.plans_built;
    EXPECT_LT(cost.peak_bytes, 4096 * kWords * 4 * 2 / 3) << length;
    const ModeGuard eager(Mode::eager);
    expect_close(results, step());
  }
  EXPECT_LE(plans, 6);
}

TEST_F(Blocking, ABackwardPassInAPlanOfItsOwnComputesTheLogitsAgain) {
  constexpr int64_t kWords = 8191;
  const Tensor states = data({4096, 16});
  const Tensor labels = randint(kWords, {4096});
  const Tensor weight = leaf({kWords, 16});
  const auto z_loss = [](const Tensor& logits) { return logits.logsumexp(1).square().mean(); };
  const auto total = [&](const Tensor& logits) { return cross_entropy_loss(logits, labels) + z_loss(logits); };
  const Tensors expected = autograd::grad({total(linear(states, weight))}, {weight});
  eval(expected);
  std::async(std::launch::async, [&] {
    optim::SGD optimizer({weight}, 0);
    const auto step = [&] {
      optimizer.zero_grad();
      const Tensor logits = linear(states, weight);
      const Tensor loss = cross_entropy_loss(logits, labels);
      loss.item<float>();
      (loss + z_loss(logits)).backward();
      optimizer.step();
    };
    for (int i = 0; i < 4; ++i) EXPECT_LT(cost_of(step).peak_bytes, 4096 * kWords * 4 * 2 / 3) << "step " << i;
  }).get();
  expect_close({weight.grad()}, expected);
}

TEST_F(Blocking, AValidationLoopStoresTheLogitsThatItHoldsOnlyIfItReadsThem) {
  constexpr int64_t kWords = 8191;
  const Tensor states = data({4096, 32});
  const Tensor labels = randint(kWords, {4096});
  const Tensor weight = data({kWords, 32});
  eval({labels});
  std::async(std::launch::async, [&] {
    const auto validate = [&](bool has_accuracy) {
      return cost_of([&] {
               const Tensor logits = linear(states, weight);
               cross_entropy_loss(logits, labels).item<float>();
               if (has_accuracy) logits.argmax(1).eq(labels).sum().item<int64_t>();
             })
          .peak_bytes;
    };
    EXPECT_LT(validate(false), 4096 * kWords * 4 / 2);
    validate(true);
    EXPECT_GT(validate(false), 4096 * kWords * 4);
    EXPECT_LT(validate(false), 4096 * kWords * 4 / 2);
  }).get();
}

TEST_F(Blocking, TheHiddenLayerOfAnMlpIsNotComputedTwice) {
  const Tensor x = leaf({65536, 64});
  const Tensor up = leaf({256, 64});
  const Tensor down = leaf({64, 256});
  const Profiler profiler;
  eval(with_gradients(linear(linear(x, up).relu(), down).square().mean().sqrt(), {x, up, down}));
  EXPECT_LT(profiler.profile().all_kernels.flops, 13 * x.numel() * 256);
}

TEST_F(Blocking, MessagesAreNotStoredForTheGradientOfAnExtremeOrAsIntegers) {
  constexpr int64_t kEdges = 300'007;
  const Tensor x = leaf({500, 64});
  const Tensor weight = leaf({kEdges, 1});
  const Tensor from = randint(500, {kEdges});
  const Tensor to = randint(499, {kEdges, 1}).expand({-1, 64});
  const Tensor counts = randint(-100, 100, {500, 64}, kInt32);
  eval({from, to, counts});
  for (const char* reduction : {"amax", "amin"}) {
    const auto of_floats = [&] {
      const Tensor extremes = x.detach().scatter_reduce(0, to, x.index_select(0, from) * weight, reduction, false);
      return with_gradients(extremes.sin().sum(), {x, weight});
    };
    EXPECT_LT(peak_with_pass(of_floats), kEdges * 64 * 4 / 4) << reduction;
    const auto of_integers = [&] {
      return Tensors{counts.scatter_reduce(0, to, counts.index_select(0, from) + 1, reduction, false)};
    };
    Tensors results;
    EXPECT_LT(evaluated(results, of_integers).peak_bytes, kEdges * 64 * 4 / 4) << reduction;
    const ModeGuard eager(Mode::eager);
    EXPECT_TRUE(results[0].equal(of_integers()[0]));
  }
}

TEST_F(Blocking, EachLayerOfADeepGraphNetworkIsBlockedByItself) {
  constexpr int64_t kEdges = 270'001;
  const Tensor x = leaf({500, 64});
  const Tensor weight = leaf({128, 64});
  const Tensor from = randint(500, {kEdges});
  const Tensor to = randint(500, {kEdges});
  eval({from, to});
  const auto step = [&] {
    Tensor h = x;
    for (int layer = 0; layer < 5; ++layer) {
      const Tensor ends = cat({h.index_select(0, from), h.index_select(0, to)}, 1);
      h = h + (zeros({500, 64}).index_add(0, to, (ends.mm(weight) / 8).tanh()) / 1024);
    }
    return with_gradients(h.square().sum(), {x, weight});
  };
  EXPECT_LT(peak_with_pass(step), 2 * kEdges * 64 * 4);
}

TEST_F(Blocking, MessagesFromAnMlpAreNotStored) {
  constexpr int64_t kEdges = 600'011;
  const Tensor x = leaf({500, 64});
  const Tensor first = leaf({64, 128});
  const Tensor second = leaf({64, 64});
  const Tensor from = randint(500, {kEdges});
  const Tensor to = randint(500, {kEdges});
  eval({from, to});
  const auto pass_messages = [&] {
    const Tensor ends = cat({x.index_select(0, from), x.index_select(0, to)}, 1);
    const Tensor messages = linear((linear(ends, first) / 8).tanh(), second);
    const Tensors results =
        with_gradients((zeros({500, 64}).index_add(0, to, messages) / 4096).sin().sum(), {x, first, second});
    eval(results);
    return results;
  };
  EXPECT_LT(peak_with_pass(pass_messages), kEdges * 64 * 4);
}

}  // namespace
}  // namespace weft
