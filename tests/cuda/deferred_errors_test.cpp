// Errors that a device finds come back as the CPU's errors, though the host never waits for a check.
#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

using DeviceErrors = OnGpu;
using testing::HasSubstr;
using testing::StartsWith;

std::string error_at_end_of_step() {
  synchronize();
  return error_of(end_step);
}

TEST_F(DeviceErrors, HaveTheSameMessagesAsOnTheCpu) {
  const std::vector<std::function<Tensor()>> failing{
      [] { return arange(5).index_select(0, tensor({1, 70})); },
      [] { return ones({4, 10}).split_with_sizes(tensor({3, 8}), 1)[1]; },
      [] { return arange(9).masked_select(arange(9) > 4) + arange(9).masked_select(arange(9) > 1); },
      [] { return repeat_interleave(tensor({2, -1})); },
  };
  for (const auto& make : failing) {
    const std::string on_gpu = error_of([&] { support::read(make()); });
    const DefaultDeviceGuard host(kCPU);
    EXPECT_EQ(on_gpu, error_of([&] { support::read(make()); }));
    EXPECT_NE(on_gpu, "");
    EXPECT_EQ(error_at_end_of_step(), "");
  }
  EXPECT_EQ(ones({8}).sum().item<int>(), 8);
}

TEST_F(DeviceErrors, PoisonOnlyWhatDependsOnThemThroughLaterPlans) {
  const Tensor x = arange(6.0);
  const Tensor bad = x.index_select(0, tensor({9}));
  const Tensor good = x.index_select(0, tensor({4}));
  Tensor later;
  Tensor healthy;
  reset_stats();
  eval({bad, good});
  eval({later = bad * 2 + good, healthy = good * 2});
  EXPECT_EQ(stats().syncs, 0);
  EXPECT_THAT(error_of([&] { healthy.item(); }), StartsWith("index_select: "));
  EXPECT_EQ(healthy.item<float>(), 8);
  for (int read = 0; read < 2; ++read) EXPECT_THAT(error_of([&] { later.item(); }), StartsWith("index_select: "));
  EXPECT_THAT(error_of([&] { later.cpu().item(); }), StartsWith("index_select: "));
  EXPECT_THAT(error_of([&] { later.data_ptr(); }), StartsWith("index_select: "));
  EXPECT_EQ(error_at_end_of_step(), "");
}

// Errors that arrive together are thrown together.
int errors_in(const std::string& message) {
  const std::string others = "(and ";
  const size_t at = message.find(others);
  if (at == std::string::npos) return message.empty() ? 0 : 1;
  return 1 + std::stoi(message.substr(at + others.size()));
}

using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(const Tensor& weights)>;

// Returns the weights after each batch has been trained on, and how many errors came.
std::pair<Tensor, int> train_through(const std::vector<int64_t>& labels, const MakeOptimizer& make, bool in_two_plans) {
  manual_seed(2);
  const Tensor weights = leaf({6, 4});
  const Tensor x = input({1, 6});
  const std::unique_ptr<optim::Optimizer> optimizer = make(weights);
  int errors = 0;
  bool has_thrown = false;
  for (const int64_t label : labels) {
    reset_stats();
    const int earlier_errors = errors;
    optimizer->zero_grad();
    const Tensor loss = cross_entropy_loss(x.mm(weights), tensor({label}));
    if (in_two_plans) errors += errors_in(error_of([&] { eval({loss}); }));
    loss.backward();
    errors += errors_in(error_of([&] { optimizer->step(); }));
    // Only a throw needs anything from the device: its message, and then which gradients it has left poisoned.
    const bool follows_throw = std::exchange(has_thrown, errors > earlier_errors);
    EXPECT_TRUE(stats().syncs == 0 || has_thrown || follows_throw) << "label " << label;
  }
  errors += errors_in(error_at_end_of_step());
  if (const auto* const adam = dynamic_cast<const optim::AdamParamState*>(optimizer->state().begin()->second.get())) {
    EXPECT_EQ(adam->step(), std::ranges::count_if(labels, [](int64_t label) { return label >= 0 && label < 4; }));
  }
  return {weights.detach(), errors};
}

TEST_F(DeviceErrors, EachBadBatchIsCancelledAndReportedOnceWithNoSync) {
  const std::vector<MakeOptimizer> optimizers{
      [](const Tensor& weights) { return std::make_unique<optim::Adam>(Tensors{weights}, 0.1); },
      [](const Tensor& weights) {
        return std::make_unique<optim::SGD>(Tensors{weights}, optim::SGDOptions(0.1).momentum(0.9).dampening(0.5));
      }};
  for (const MakeOptimizer& make : optimizers) {
    Tensor expected;
    {
      const DefaultDeviceGuard host(kCPU);
      expected = train_through({0, 1, 2, 3, 0, 1, 2}, make, false).first;
    }
    // A real device may find an error before the host next asks, or after. The mock does as it is told.
    for (const char* const is_prompt : {"1", ""}) {
      setenv("MOCK_CUDA_PROMPT", is_prompt, 1);
      for (const bool in_two_plans : {false, true}) {
        const auto [weights, errors] = train_through({-5, 0, 1, 2, 3, 0, 77, 1, 9, 2}, make, in_two_plans);
        // If the loss has thrown already, the step that goes on with it throws again.
        const bool may_repeat = in_two_plans && (*is_prompt != '\0' || !is_mock());
        EXPECT_THAT(errors, testing::AllOf(testing::Ge(3), testing::Le(may_repeat ? 6 : 3)));
        EXPECT_TRUE(are_close(weights, expected));
      }
    }
  }
}

TEST_F(DeviceErrors, ACancelledWriteThrowsOnceAndLaterOnesApplyToTheOldValue) {
  const Tensor x = arange(4.0);
  eval({x});
  x.add_(x.index_select(0, tensor({0, 1, 2, 4})));
  x.mul_(3);
  EXPECT_THAT(error_of([&] { support::read(x.cpu()); }), StartsWith("index_select: "));
  EXPECT_TRUE(are_close(x, arange(4.0) * 3));
  EXPECT_EQ(error_at_end_of_step(), "");
}

TEST_F(DeviceErrors, AWriteHasNothingToFallBackOnIfTheOldValueIsPoisonedToo) {
  const Tensor x = arange(4.0);
  const Tensor poisoned = x.index_select(0, tensor({5}));
  const Tensor rescued = x.index_select(0, tensor({6}));
  eval({poisoned, rescued});
  poisoned.copy_(x.index_select(0, tensor({7})));
  rescued.copy_(x.index_select(0, tensor({2})));
  for (int read = 0; read < 2; ++read) EXPECT_THAT(error_of([&] { poisoned.item(); }), StartsWith("index_select: "));
  EXPECT_EQ(rescued.item<float>(), 2);
  EXPECT_EQ(error_at_end_of_step(), "");
}

TEST_F(DeviceErrors, APoisonedTensorThrowsWhenItIsCopiedToADevice) {
  const DefaultDeviceGuard host(kCPU);
  EXPECT_THAT(error_of([] { support::ones_unless(true).to(kCUDA); }), StartsWith("split_with_sizes: "));
}

TEST_F(DeviceErrors, RunningOutOfMemoryLosesNothing) {
  const Tensor x = arange(4.0);
  eval({x});
  x.add_(1);
  {
    const Tensor huge = x.sum().expand({int64_t{1} << 40}).clone();
    EXPECT_THAT(error_of([&] { eval({huge, x}); }), HasSubstr("out of memory"));
  }
  EXPECT_TRUE(are_close(x, arange(4.0) + 1));
}

}  // namespace
}  // namespace weft::cuda_test
