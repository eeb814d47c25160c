// Moving tensors, mixing devices, and externally aliased memory.
#include <thread>

#include "tests/cuda/fixture.hpp"

namespace weft::cuda_test {
namespace {

using Devices = support::FusedTest;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST_F(Devices, ACopyKeepsValuesAndStridesAndWaitsOnlyOnTheWayBack) {
  // It is larger than one staged piece.
  const Tensor x = input({1100, 1000}).t();
  Tensor moved;
  EXPECT_EQ(cost_of([&] { moved = x.to(kCUDA); }).syncs, 0);
  EXPECT_EQ(moved.device(), Device(kCUDA, 0));
  EXPECT_EQ(moved.strides(), x.strides());
  EXPECT_TRUE(moved.cuda().is_same(moved));
  EXPECT_TRUE(moved.cpu().equal(x));
}

TEST_F(Devices, NewTensorsTakeTheDeviceOfTheirSource) {
  const Tensor x = ones({2}, kCUDA);
  for (const Tensor& made : {x.to(kFloat64), zeros_like(x), rand_like(x, kFloat64), x.new_zeros({3}), x.pow(0),
                             zeros({1}, x.options()), x.bernoulli(0.5), ones({1}).to(x)}) {
    EXPECT_TRUE(made.is_cuda());
  }
  EXPECT_TRUE(zeros_like(x, kCPU).is_cpu());
  EXPECT_THAT(str(x), testing::EndsWith("[ CUDAFloatType{2} ]"));
}

TEST_F(Devices, ANumberOnTheHostIsAnArgument) {
  const Tensor x = input({100}).to(kCUDA);
  eval({x * tensor(1.0)});
  const Tensor scale = tensor(3.0, requires_grad());
  Tensor y;
  const Stats cost = cost_of([&] { eval({y = x * scale}); });
  EXPECT_EQ(cost.kernels_launched, 1);
  EXPECT_EQ(cost.plans_built, 0);
  EXPECT_TRUE(are_close(y, x.cpu() * 3));
  y.sum().backward();
  EXPECT_TRUE(scale.grad().is_cpu());
  EXPECT_TRUE(are_close(scale.grad(), x.cpu().sum()));
  EXPECT_TRUE(are_close(where(x > 0, scale, x), x.masked_fill(x > 0, scale)));
  EXPECT_TRUE(are_close(x.masked_select(tensor(true)), x));
}

TEST_F(Devices, AnyOtherMixThrowsAtTheCallAndNamesTheOp) {
  const Tensor gpu = ones({2, 2}, kCUDA);
  const Tensor host = ones({2, 2});
  const std::vector<std::pair<const char*, std::function<void()>>> mixes{
      {"add", [&] { gpu + host; }},
      {"mul", [&] { host* gpu.sum(); }},
      {"add", [&] { host.sum().add_(gpu.sum()); }},
      {"mm", [&] { host.mm(gpu); }},
      {"cat", [&] { cat({gpu, host}); }},
      {"stack", [&] { stack({gpu, host}); }},
      {"index", [&] { gpu.index({host > 0}); }},
      {"gather", [&] { gpu.gather(0, host.to(kInt64)); }},
      {"masked_select", [&] { gpu.masked_select(host > 0); }},
      {"cross_entropy", [&] { cross_entropy_loss(gpu, zeros({2}, kInt64)); }},
      {"graph", [&] { graph({gpu, host}); }},
  };
  for (const auto& [op, mix] : mixes) {
    EXPECT_THAT(error_of(mix),
                AllOf(StartsWith(op), HasSubstr("different devices"), HasSubstr("cuda:0"), HasSubstr("cpu")));
  }
  EXPECT_THAT(error_of([&] { gpu.accessor<float, 2>(); }), StartsWith("accessor: the tensor is on cuda:0"));
  EXPECT_THAT(error_of([&] { ones({1}, Device(kCUDA, 99)); }), HasSubstr("there is no cuda:99"));
}

TEST_F(Devices, GradientsOfAnyOrderFlowThroughCopies) {
  const Tensor x = leaf({5});
  const Tensor y = (x.to(kCUDA, kFloat64).pow(3).cpu() * 2).sum();
  const Tensor first = autograd::grad({y}, {x}, {}, true, true)[0];
  const Tensor second = autograd::grad({first.sum()}, {x})[0];
  EXPECT_TRUE(first.is_cpu() && second.is_cpu());
  EXPECT_TRUE(are_close(first, 6 * x * x));
  EXPECT_TRUE(are_close(second, 12 * x));

  const Tensor flat = ones({3}, device(kCUDA).requires_grad(true));
  flat.floor().sum().backward();
  EXPECT_TRUE(flat.grad().is_cuda());
}

TEST_F(Devices, CopyWritesAcrossThem) {
  const Tensor gpu = zeros({3, 2}, kCUDA);
  gpu[1].copy_(tensor({4, 5}));
  gpu[2][0] = 7;
  const Tensor host = zeros({2, 3});
  host.t().copy_(gpu);
  EXPECT_TRUE(are_close(host, tensor({{0.0, 4.0, 7.0}, {0.0, 5.0, 0.0}})));
}

TEST_F(Devices, AModuleMovesWithItsGradients) {
  nn::Linear layer(3, 2);
  const Tensor x = input({4, 3});
  layer(x).sum().backward();
  const Tensor once = layer->weight.grad().clone();
  layer->to(kCUDA);
  layer(x.cuda()).sum().backward();
  EXPECT_TRUE(layer->weight.is_cuda() && layer->weight.grad().is_cuda());
  EXPECT_TRUE(are_close(layer->weight.grad(), 2 * once));
}

TEST_F(Devices, OneStepMayEndWorkOnSeveral) {
  if (cuda::device_count() < 2) GTEST_SKIP() << "there is one device";
  const Tensor x = leaf({40, 40});
  const Tensor first = x.to(Device(kCUDA, 0));
  const Tensor second = first.mm(first).to(Device(kCUDA, 1));
  EXPECT_THAT(error_of([&] { first + second; }), HasSubstr("cuda:1 and cuda:0"));
  const Tensors losses{second.mm(second).sum(), first.sum(), x.sum()};
  end_step();
  losses[0].backward();
  const Tensor square = x.mm(x);
  EXPECT_TRUE(are_close(x.grad(), autograd::grad({square.mm(square).sum()}, {x})[0]));
  EXPECT_TRUE(are_close(losses[1], losses[2]));
}

TEST_F(Devices, APointerStaysAliased) {
  const Tensor x = arange(12.0, kCUDA).view({3, 4});
  const Tensor columns = from_blob(x.data_ptr(), {2, 3}, {2, 4}, kCUDA);
  const Tensor before = columns * 1;
  columns.neg_();
  EXPECT_TRUE(are_close(before, tensor({{0.0, 4.0, 8.0}, {2.0, 6.0, 10.0}})));
  EXPECT_TRUE(are_close(x[1], tensor({-4.0, 5.0, -6.0, 7.0})));
  float on_host = 0;
  EXPECT_THAT(error_of([&] { from_blob(&on_host, {1}, kCUDA); }), StartsWith("from_blob: the pointer is not in"));
}

TEST_F(Devices, AnExternalOpRunsOnTheHostBetweenCopies) {
  ExternalOp twice;
  twice.name = "twice";
  twice.shapes = [](TensorList inputs) { return std::vector<TensorSpec>{{inputs[0].sizes().vec(), kUInt8}}; };
  twice.run = [](auto inputs, auto outputs) {
    std::ranges::transform(inputs[0].bytes, outputs[0].bytes.begin(), [](std::byte each) { return each << 1; });
  };
  const Tensor result = twice({arange(4, dtype(kUInt8).device(kCUDA)) + 1})[0];
  EXPECT_TRUE(result.is_cuda());
  EXPECT_TRUE(are_close(result, tensor({2, 4, 6, 8}, kUInt8)));
}

TEST_F(Devices, ThreadsShareADeviceAndItsPlans) {
  std::array<float, 4> totals{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(totals.size());
    for (size_t id = 0; id < totals.size(); ++id) {
      threads.emplace_back([&totals, id] {
        const Tensor x = full({8, 8}, static_cast<double>(id), kCUDA);
        for (int step = 0; step < 10; ++step) totals[id] += (x.mm(x) + step).mm(x).mean().item<float>();
      });
    }
  }
  EXPECT_THAT(totals, testing::ElementsAre(0, 1000, 5840, 18360));
}

}  // namespace
}  // namespace weft::cuda_test
