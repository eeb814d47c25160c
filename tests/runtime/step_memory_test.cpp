// What a training step keeps in memory: accumulation, recomputation, checkpoints and the budget.
#include <gmock/gmock.h>

#include <future>

#include "kernels/memory.hpp"
#include "tests/support/memory_test.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::cost_of;
using support::data;
using support::error_of;
using support::leaf;
using support::Tensors;
using support::with_gradients;
using testing::HasSubstr;

class StepMemory : public support::MemoryTest {
 protected:
  static constexpr int64_t kRows = 1024;
  static constexpr int64_t kHidden = 512;
  static constexpr int64_t kActivation = kRows * kHidden * 4;

  // Residual blocks, each of which has one wide activation.
  static nn::Sequential wide_block() {
    return nn::Sequential(nn::Linear(16, kHidden), nn::BatchNorm1d(kHidden), nn::GELU(), nn::Dropout(0.25),
                          nn::Linear(kHidden, 16));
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
