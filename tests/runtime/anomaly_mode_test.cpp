#include <gmock/gmock.h>

#include "weft/core.hpp"

namespace weft {
namespace {

TEST(AnomalyMode, NamesTheFunctionThatMadeANanAndLeavesNoGradient) {
  const Tensor x = tensor({0.0, 1.0}, requires_grad());
  const auto step = [&] { ((x * 2).sqrt() * x).sum().backward(); };
  {
    const autograd::DetectAnomalyGuard guard;
    EXPECT_THAT(step, testing::ThrowsMessage<Error>(testing::HasSubstr("'SqrtBackward0' returned nan")));
    EXPECT_FALSE(x.grad().defined());
  }
  step();
  EXPECT_TRUE(x.grad().isnan().any().item<bool>());
}

TEST(AnomalyMode, PassesOverANanThatIsMasked) {
  const autograd::DetectAnomalyGuard guard;
  const Tensor x = tensor({-1.0, 4.0}, requires_grad());
  EXPECT_TRUE(
      autograd::grad({where(x > 0, x.masked_fill(x < 0, -1).sqrt(), 0).sum()}, {x})[0].equal(tensor({0.0, 0.25})));
}

}  // namespace
}  // namespace weft
