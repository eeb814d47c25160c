// Whole programs on several threads at once. They share the caches, the pools and the helpers of their kernels.
#include <gtest/gtest.h>

#include <latch>
#include <thread>

#include "tests/limits/trainee.hpp"

namespace weft::limits {
namespace {

constexpr int kThreads = 4;

class ManyThreads : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(before_); }

  // They start together, so that each finds the caches empty.
  static void on_each_thread(const std::function<void(int)>& work) {
    std::latch start(kThreads);
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        start.arrive_and_wait();
        work(thread);
      });
    }
  }

 private:
  int before_ = get_num_threads();
};

TEST_F(ManyThreads, EachTrainsItsModelAsItWouldAlone) {
  const auto trained = [](int thread) {
    Trainee trainee(/*selects=*/thread % 2 == 1);
    for (int64_t step = 0; step < 16; ++step) trainee.step(step < 8 ? Trainee::kRows : Trainee::kRows - (7 * step));
    return trainee.state()[0];
  };
  std::vector<support::Values> weights(kThreads);
  on_each_thread([&](int thread) { weights[thread] = trained(thread); });
  for (int thread = 0; thread < kThreads; ++thread) EXPECT_TRUE(are_alike(weights[thread], trained(thread))) << thread;
}

TEST_F(ManyThreads, AllDifferentiateOneComputedModel) {
  nn::Sequential model(nn::Linear(64, 256), nn::Tanh(), nn::Linear(256, 4));
  const Tensor inputs = randn({kThreads, 128, 64});
  eval(model->parameters());
  eval({inputs});
  const auto gradient = [&](int thread) {
    return support::read(autograd::grad({model->forward(inputs[thread]).square().mean()}, model->parameters())[0]);
  };
  std::vector<support::Values> gradients(kThreads);
  on_each_thread([&](int thread) {
    for (int round = 0; round < 8; ++round) gradients[thread] = gradient(thread);
  });
  for (int thread = 0; thread < kThreads; ++thread) EXPECT_TRUE(are_alike(gradients[thread], gradient(thread)));
}

TEST_F(ManyThreads, HelpersShareReductionsSortsAndSelections) {
  constexpr int64_t kCount = 300'000;
  on_each_thread([&](int thread) {
    const Tensor numbers = arange(kCount) + thread;
    const Tensor even = numbers.masked_select(numbers % 2 == 0);
    EXPECT_EQ(even.numel(), kCount / 2);
    EXPECT_EQ(numbers.sum().item<int64_t>(), (kCount * (kCount - 1) / 2) + (kCount * thread));
    EXPECT_TRUE(std::get<0>(numbers.flip(0).sort()).equal(numbers));
  });
}

}  // namespace
}  // namespace weft::limits
