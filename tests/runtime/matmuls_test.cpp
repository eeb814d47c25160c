// Matmuls that are cut down, and copies that are transposes.
#include "tests/support/fusion.hpp"
#include "weft/profiler.hpp"

namespace weft {
namespace {

using support::data;
using support::leaf;
using support::Tensors;

class Matmuls : public support::FusionTest {};

TEST_F(Matmuls, OnlyThePieceThatIsReadIsComputed) {
  constexpr int64_t kSide = 64;
  const Tensor a = data({kSide, kSide});
  const Tensor b = data({kSide, kSide});
  for (const int64_t dim : {0, 1}) {
    const auto program = [&] { return Tensors{a.mm(b).split(16, dim)[2].tanh()}; };
    EXPECT_EQ(run(program).kernels_launched, 2);
    const Profiler profiler;
    eval(program());
    EXPECT_LT(profiler.profile().all_kernels.flops, 2 * kSide * kSide * kSide / 3);
  }
}

TEST_F(Matmuls, APieceOfACatThatNeedsNoGradientGetsNone) {
  const Tensor x = data({32, 200});
  const Tensor state = leaf({32, 8});
  const Tensor weight = data({48, 208});
  const auto program = [&] {
    return support::with_gradients(linear(cat({x, state}, 1), weight).tanh().sum(), {state});
  };
  run(program);
  const Profiler profiler;
  eval(program());
  constexpr int64_t kForward = int64_t{2} * 32 * 48 * 208;
  EXPECT_LT(profiler.profile().all_kernels.flops, kForward * 5 / 4);
}

TEST_F(Matmuls, APermutedCopyIsExactAtAnySize) {
  for (const std::vector<int64_t>& shape :
       {std::vector<int64_t>{9, 130, 70}, {67, 8, 131}, {3, 257, 101}, {40, 7, 9}}) {
    const Tensor x = support::data(shape);
    std::vector<int64_t> order{0, 1, 2};
    while (std::ranges::next_permutation(order).found) {
      const Tensor copy = x.permute(order).contiguous();
      eval({copy});
      const ModeGuard reference(Mode::reference);
      EXPECT_TRUE(copy.equal(x.permute(order))) << IntArrayRef(shape) << " by " << IntArrayRef(order);
    }
  }
}

TEST_F(Matmuls, AnOuterProductHasNoNegativeZero) {
  const Tensor product = tensor({-1.0F, 0.0F}).view({2, 1}).mm(tensor({0.0F, -2.0F}).view({1, 2}));
  EXPECT_TRUE((product.reciprocal() > 0).all().item<bool>());
}

TEST_F(Matmuls, AnOuterProductFusesWithItsReader) {
  const Tensor column = support::data({3, 500, 1});
  const Tensor row = support::data({1, 1, 400});
  const Stats cost = run([&] { return support::Tensors{column.matmul(row).tanh().sum(2)}; });
  EXPECT_LT(cost.peak_bytes, 400 * 500);
  EXPECT_EQ(cost.kernels_launched, 1);
}

}  // namespace
}  // namespace weft
