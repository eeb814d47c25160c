// Collectives on CUDA tensors, which are staged through the host unless MPI is CUDA-aware.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "weft/cuda.hpp"
#include "weft/distributed.hpp"

namespace weft::distributed {
namespace {

using support::are_close;

class OnAGpu : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::is_available()) GTEST_SKIP() << "there is no GPU";
  }
};

TEST_F(OnAGpu, EveryCollectiveGivesTheHostsGradient) {
  const Tensor x = randn({world_size() + 1, 3}) + rank();
  const auto gradient_on = [&](Device device) {
    const Tensor weight = full({3}, 0.5 + rank(), device).requires_grad_();
    const DataParallel parallel({weight});
    // Rank 0 gets two rows from each.
    const Tensor counts = (arange(world_size(), device) == 0).to(kInt64) + 1;
    const Tensor moved = all_to_all(x.to(device) * weight, counts).rows;
    const Tensor whole = all_gather(moved);
    reduce_scatter(halo_exchange(whole * (rank() + 1), 1, 1).square()).sum().backward();
    parallel.average_gradients();
    EXPECT_EQ(weight.grad().is_cuda(), device.is_cuda());
    return weight.grad().cpu();
  };
  const Tensor on_gpu = gradient_on(kCUDA);
  EXPECT_TRUE(are_close(on_gpu, gradient_on(kCPU)));
}

TEST_F(OnAGpu, RowsMayBeSelectedByValuesAndBeNone) {
  const Tensor values = arange(4, dtype(kFloat32).device(kCUDA));
  const Tensor whole = all_gather(values.masked_select(values < rank()));
  EXPECT_TRUE(whole.is_cuda());
  const Tensor on_host = values.cpu();
  EXPECT_TRUE(whole.cpu().equal(all_gather(on_host.masked_select(on_host < rank()))));
}

TEST_F(OnAGpu, OneRanksErrorReachesAll) {
  const Tensor values = ones({4}, kCUDA);
  const Tensor picked = values.index_select(0, full({2}, rank() == 0 ? 9 : 1, dtype(kInt64).device(kCUDA)));
  EXPECT_THAT(support::error_of([&] { support::read(all_reduce(picked)); }),
              testing::HasSubstr(rank() == 0 ? "index_select" : "rank 0 has given up"));
  EXPECT_EQ(all_reduce(values).sum().item<float>(), 4 * world_size());
}

TEST_F(OnAGpu, RanksRecoverFromAnErrorInASize) {
  const Tensor values = ones({4}, kCUDA);
  const Tensor picked = values.index_select(0, full({2}, rank() == 0 ? 9 : 1, dtype(kInt64).device(kCUDA)));
  EXPECT_THROW(support::read(all_gather(picked.masked_select(picked > 0))), Error);
  recover();
  EXPECT_EQ(all_reduce(values).sum().item<float>(), 4 * world_size());
}

}  // namespace
}  // namespace weft::distributed
