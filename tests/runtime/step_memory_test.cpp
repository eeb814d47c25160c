// What a training step keeps in memory: accumulation, recomputation, blocking, checkpoints and the budget.
#include <gmock/gmock.h>

#include <future>

#include "kernels/memory.hpp"
#include "tests/support/fusion.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::are_close;
using support::bytes;
using support::cost_of;
using support::data;
using support::error_of;
using support::leaf;
using support::Tensors;
using support::with_gradients;
using testing::HasSubstr;

class StepMemory : public support::FusionTest {
 public:
  ~StepMemory() override { set_memory_budget(0); }

 protected:
  static constexpr int64_t kRows = 1024;
  static constexpr int64_t kHidden = 512;
  static constexpr int64_t kActivation = kRows * kHidden * 4;

  // Residual blocks, each of which has one wide activation.
  static nn::Sequential wide_block() {
    return nn::Sequential(nn::Linear(16, kHidden), nn::BatchNorm1d(kHidden), nn::GELU(), nn::Dropout(0.25),
                          nn::Linear(kHidden, 16));
  }

  static Stats evaluated(Tensors& results, const std::function<Tensors()>& program) {
    return cost_of([&] {
      results = program();
      eval(results);
    });
  }

  // The peak of the program, whose results must be those that it gives with the pass off.
  static int64_t peak_with_pass(const std::function<Tensors()>& program) {
    Tensors results;
    Tensors expected;
    const int64_t peak = evaluated(results, program).peak_bytes;
    jit::Options options = runtime::current_options();
    options.disable(jit::Pass::memory);
    const support::OptionsGuard guard(options);
    EXPECT_GT(evaluated(expected, program).peak_bytes, peak);
    expect_close(results, expected);
    return peak;
  }

  static void expect_close(const Tensors& results, const Tensors& expected) {
    for (size_t i = 0; i < results.size(); ++i) {
      const auto error = (results[i] - expected[i]).norm().item<double>();
      EXPECT_LE(error, (1e-4 * expected[i].norm().item<double>()) + 1e-4) << "result " << i;
    }
  }
};

TEST_F(StepMemory, AccumulationHoldsOneMicroBatch) {
  nn::Sequential model;
  for (int i = 0; i < 6; ++i) {
    model->push_back(nn::Linear(16, kHidden));
    model->push_back(nn::BatchNorm1d(kHidden));
    model->push_back(nn::Tanh());
    model->push_back(nn::Linear(kHidden, 16));
  }
  optim::SGD optimizer(model->parameters(), 0);
  const Tensor x = data({kRows, 16});
  const auto peak = [&](int micro_batches) {
    optimizer.zero_grad();
    return cost_of([&] {
             for (int i = 0; i < micro_batches; ++i) model->forward(x + i).square().mean().backward();
             optimizer.step();
           })
        .peak_bytes;
  };
  peak(1);
  const int64_t of_one = peak(1);
  EXPECT_LE(peak(12), of_one + (2 * kActivation));
}

TEST_F(StepMemory, TheFirstCheckpointedStepTakesNoMoreThanLaterOnes) {
  nn::Sequential blocks;
  for (int i = 0; i < 8; ++i) blocks->push_back(wide_block());
  optim::SGD optimizer(blocks->parameters(), 0.1);
  const auto peak = [&] {
    return cost_of([&] {
             optimizer.zero_grad();
             Tensor x = randn({kRows, 16});
             for (const auto& block : blocks->children())
               x = autograd::checkpoint([&](const Tensor& in) { return in + block->as<nn::Sequential>()->forward(in); },
                                        x);
             x.square().mean().backward();
             optimizer.step();
           })
        .peak_bytes;
  };
  const int64_t first = peak();
  EXPECT_LE(first, peak() + kActivation);
}

TEST_F(StepMemory, TheOrderOfTheParametersDoesNotChangeThePeak) {
  std::vector<nn::Sequential> blocks;
  Tensors parameters{leaf({kRows, 16})};
  for (int i = 0; i < 12; ++i)
    std::ranges::copy(blocks.emplace_back(wide_block())->parameters(), std::back_inserter(parameters));
  const Tensor input = parameters.front();
  end_step();
  const auto peak = [&] {
    optim::SGD optimizer(parameters, 1e-3);
    optimizer.zero_grad();
    return cost_of([&] {
             Tensor x = input;
             for (nn::Sequential& block : blocks)
               x = autograd::checkpoint([&](const Tensor& in) { return in + block->forward(in); }, x);
             x.square().mean().backward();
             optimizer.step();
           })
        .peak_bytes;
  };
  const int64_t in_order = peak();
  std::ranges::rotate(parameters, parameters.begin() + 1);
  EXPECT_LE(peak(), in_order + kActivation);
  std::ranges::reverse(parameters);
  EXPECT_LE(peak(), in_order + kActivation);
}

TEST_F(StepMemory, CheckpointsOfOneSharedBlockKeepOnlyTheirInputs) {
  nn::Sequential block = wide_block();
  optim::SGD optimizer(block->parameters(), 1e-3);
  const Tensor input = support::data({kRows, 16});
  end_step();
  const auto peak = [&](int repeats) {
    optimizer.zero_grad();
    return cost_of([&] {
             Tensor x = input;
             for (int i = 0; i < repeats; ++i)
               x = autograd::checkpoint([&](const Tensor& in) { return in + block->forward(in); }, x);
             x.square().mean().backward();
             optimizer.step();
           })
        .peak_bytes;
  };
  const int64_t of_few = peak(4);
  EXPECT_LE(peak(12), of_few + (8 * 3 * support::bytes(input)) + kActivation);
}

TEST_F(StepMemory, ABudgetHoldsAsTheBatchGrowsAndWhenTheLossIsReadFirst) {
  std::vector<nn::Sequential> blocks;
  blocks.reserve(12);
  for (int i = 0; i < 12; ++i) blocks.emplace_back(nn::Linear(16, kHidden), nn::GELU(), nn::Linear(kHidden, 16));
  end_step();
  const auto step = [&](int64_t rows) {
    Tensor x = randn({rows, 16});
    for (nn::Sequential& block : blocks) x = x + block->forward(x);
    const Tensor loss = x.square().mean();
    loss.item<float>();
    loss.backward();
    end_step();
  };
  // A new thread, since each learns from its earlier steps whether the loss is read first.
  std::async(std::launch::async, [&] {
    set_memory_budget(kernels::bytes_in_use() + (9 * kActivation));
    for (const int64_t rows : {1024, 30, 37, 41, 50, 59, 300, 1000, 999})
      EXPECT_LE(cost_of([&] { step(rows); }).peak_bytes, 9 * kActivation) << rows;
    EXPECT_THAT(error_of([&] { step(16 * kRows); }), HasSubstr("budget"));
  }).get();
}

TEST_F(StepMemory, AChunkedSearchKeepsOnlyItsAnswers) {
  const Tensor keys = data({8, 1024});
  const Tensor queries = data({4096, 8});
  const Tensor nearest = zeros({4096, 3}, kInt64);
  const Stats cost = cost_of([&] {
    for (int64_t at = 0; at < 4096; at += 128)
      nearest.narrow(0, at, 128).copy_(std::get<1>(queries.narrow(0, at, 128).mm(keys).topk(3, 1)));
    eval({nearest.sum()});
  });
  EXPECT_LT(cost.peak_bytes, 12 << 20);
  EXPECT_TRUE(nearest.select(1, 0).equal(queries.mm(keys).argmax(1)));
}

TEST_F(StepMemory, ALongLoopWithNoGradientRunsInPiecesThatShareAPlan) {
  const Tensor u = data({16, 16});
  const auto at = [&](int64_t row, int64_t column) { return u.narrow(0, row, 14).narrow(1, column, 14); };
  const Stats cost = cost_of([&] {
    for (int step = 0; step < 4000; ++step) at(1, 1).copy_((at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.25);
  });
  EXPECT_GE(cost.evaluations, 8);
  EXPECT_LE(cost.plans_built, 3);
}

TEST_F(StepMemory, AChainOfCheapOpsKeepsOneArray) {
  constexpr int64_t kLayers = 8;
  const Tensor x = leaf({kRows, kHidden});
  const Tensor w = leaf({kHidden, kHidden});
  const int64_t peak = peak_with_pass([&] {
    Tensor y = x;
    for (int64_t i = 0; i < kLayers; ++i) {
      const Tensor h = y.mm(w.detach()) / 16;
      y = h * (h * h + 1).tanh() * h.sigmoid();
    }
    return with_gradients(y.square().sum(), {x});
  });
  EXPECT_LE(peak, (kLayers + 6) * kActivation);
}

TEST_F(StepMemory, LogitsAreComputedABlockAtATime) {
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

TEST_F(StepMemory, LogitsThatAreShiftedOrTransposedAreNotStoredEither) {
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

TEST_F(StepMemory, ALoopThatHoldsItsLogitsStoresThemOnlyIfItReadsThem) {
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

TEST_F(StepMemory, ALoopThatReadsItsLogitsInEveryStepComputesThemOnce) {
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

TEST_F(StepMemory, UnderABudgetLogitsThatAreReadAgainAreBlockedAgain) {
  const Tensor states = data({4096, 16});
  const Tensor labels = randint(8191, {4096});
  const Tensor weight = leaf({8191, 16});
  const Tensor expected = linear(states, weight).amax(1).detach();
  eval({expected, labels});
  set_memory_budget(kernels::bytes_in_use() + (4096 * 8191 * 4 * 2 / 3));
  const Tensor logits = linear(states, weight);
  const Tensor loss = cross_entropy_loss(logits, labels);
  loss.backward();
  loss.item<float>();
  expect_close({logits.detach().amax(1)}, {expected});
}

TEST_F(StepMemory, ALossThatIsReadAndThenDividedStoresNoLogits) {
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

TEST_F(StepMemory, AFactorOnALossThatWasReadStillKeepsHalfGradientsFromUnderflowing) {
  const Tensor weight = ones({4}, requires_grad());
  std::async(std::launch::async, [&] {
    const optim::SGD optimizer({weight}, 0.1);
    const Tensor loss = weight.to(kFloat16).to(kFloat32).sum() * std::ldexp(1, -30);
    loss.item<float>();
    (loss * std::ldexp(1, 20)).backward();
  }).get();
  EXPECT_TRUE(weight.grad().equal(full({4}, std::ldexp(1, -10))));
}

TEST_F(StepMemory, ReadingEachMicroBatchsLossStoresNoLogits) {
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

TEST_F(StepMemory, MessagesAreNotStoredWhateverReducesThem) {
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

TEST_F(StepMemory, MessagesAndWidenedWeightsAreNeverStoredWhole) {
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

TEST_F(StepMemory, ACheckpointKeepsNoActivationAndIsExactWithDropoutAndBatchNorm) {
  constexpr int kBlocks = 12;
  for (const bool reads_loss_first : {false, true}) {
    const auto train = [&](bool has_checkpoints, Tensors& results) {
      manual_seed(1);
      std::vector<nn::Sequential> blocks;
      Tensors parameters;
      for (int i = 0; i < kBlocks; ++i)
        std::ranges::copy(blocks.emplace_back(wide_block())->parameters(), std::back_inserter(parameters));
      const Tensor start = randn({kRows, 16});
      eval(parameters);
      eval({start});
      const auto step = [&] {
        Tensor x = start;
        for (nn::Sequential& block : blocks) {
          const auto residual = [&](const Tensor& input) { return input + block->forward(input); };
          x = has_checkpoints ? autograd::checkpoint(residual, x) : residual(x);
        }
        const Tensor loss = x.square().mean();
        if (reads_loss_first) eval({loss});
        Tensors all = with_gradients(loss, parameters);
        std::ranges::copy(blocks[3]->buffers(), std::back_inserter(all));
        all.back() = all.back().to(kFloat32);
        return all;
      };
      return evaluated(results, step).peak_bytes;
    };
    Tensors expected;
    Tensors results;
    EXPECT_GT(train(false, expected), kBlocks * kActivation);
    EXPECT_LT(train(true, results), 9 * kActivation);
    expect_close(results, expected);
  }
}

TEST_F(StepMemory, ACheckpointTakesCapturedTensorsSeveralOutputsAndHigherDerivatives) {
  const Tensor x = leaf({5, 4});
  const Tensor w = leaf({4, 4});
  const auto derivatives = [&](bool has_checkpoints) {
    const Tensor captured = w.tanh();
    const auto inner = [&](const Tensor& h) { return h.mm(captured).sin(); };
    const auto outer = [&](const Tensor& h, int power) {
      const Tensor y = (has_checkpoints ? autograd::checkpoint(inner, h.exp()) : inner(h.exp())).pow(power);
      return std::tuple(y, y.argmax(1), y.cos() * h);
    };
    const auto [a, index, b] = has_checkpoints ? autograd::checkpoint(outer, x, 3) : outer(x, 3);
    Tensors all = autograd::grad({(a * b).sum() + captured.sum()}, {x, w}, {}, true, true);
    std::ranges::copy(autograd::grad({all[0].square().sum()}, {x, w}), std::back_inserter(all));
    return all;
  };
  expect_close(derivatives(true), derivatives(false));
}

TEST_F(StepMemory, AnUnchangedStepFitsABudgetOrSaysWhatWouldDo) {
  nn::Sequential model;
  for (int i = 0; i < 16; ++i) model->push_back(str("block", i), wide_block());
  const Tensor x = data({kRows, 16});
  eval(model->parameters());
  const auto step = [&] {
    manual_seed(1);
    return with_gradients(model->forward(x).square().mean(), model->parameters());
  };
  Tensors expected;
  Tensors results;
  const int64_t usual = evaluated(expected, step).peak_bytes;
  synchronize();
  set_memory_budget(kernels::bytes_in_use() + (usual / 3));
  EXPECT_LE(evaluated(results, step).peak_bytes, usual / 3);
  expect_close(results, expected);

  results.clear();
  synchronize();
  set_memory_budget(kernels::bytes_in_use() + kActivation);
  std::string message;
  try {
    eval(step());
  } catch (const Error& error) {
    message = error.what();
  }
  ASSERT_THAT(message, HasSubstr("Its largest buffers are those of block"));
  const std::string name = "WEFT_MEMORY_MB=";
  set_memory_budget(int64_t{std::stoi(message.substr(message.find(name) + name.size())) + 1} << 20);
  evaluated(results, step);
  expect_close(results, expected);
  EXPECT_THROW(set_memory_budget(-1), Error);
}

TEST_F(StepMemory, AStepThatFailsIsNotCountedInACumulativeAverage) {
  const nn::BatchNorm1d norm(nn::BatchNormOptions(512).momentum(nullopt));
  nn::Sequential model(nn::Linear(64, 512), norm, nn::Tanh(), nn::Linear(512, 4));
  optim::SGD optimizer(model->parameters(), 0.1);
  const Tensor x = data({2048, 64});
  synchronize();
  set_memory_budget(kernels::bytes_in_use() + 4096);
  const auto step = [&] {
    model->forward(x).square().mean().backward();
    optimizer.step();
  };
  EXPECT_THAT(error_of(step), HasSubstr("budget"));
  set_memory_budget(0);
  EXPECT_EQ(norm->num_batches_tracked.item<int64_t>(), 0);
}

}  // namespace
}  // namespace weft
