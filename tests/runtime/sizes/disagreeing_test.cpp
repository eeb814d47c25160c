// Where sizes disagree, an op goes on as if they did not. Nothing that follows from that may pass for a result.
#include <gmock/gmock.h>

#include "tests/runtime/sizes/selection.hpp"

namespace weft {
namespace {

using support::are_close;
using support::error_of;
using testing::StartsWith;

class DisagreeingSizes : public support::FusedTest {
 protected:
  void TearDown() override { support::forget_errors(); }

  Tensor above(double limit) const { return x.index({x > limit}); }

  const Tensor x = arange(10.0);
};

TEST_F(DisagreeingSizes, GiveNoSize) {
  const Tensor sum = (above(5) + above(2)).exp();
  for (int call = 0; call < 2; ++call) EXPECT_THAT(error_of([&] { sum.size(0); }), StartsWith("add: sizes 4 and 7"));
  EXPECT_THAT(error_of([&] { (above(5) * above(2)).numel(); }), StartsWith("mul: "));
  EXPECT_THAT(error_of([&] { above(6).view({2, -1}).sizes(); }), StartsWith("view: "));
  EXPECT_EQ((above(5) + above(8)).size(0), 4);
}

TEST_F(DisagreeingSizes, PoisonATensorThatIsMadeLikeTheResult) {
  EXPECT_THAT(error_of([&] { ones_like(above(5) + above(2)).sum().item(); }), StartsWith("add: "));
  EXPECT_EQ(ones_like(above(5) + above(8)).sum().item<int>(), 4);
}

TEST_F(DisagreeingSizes, AreReportedByAWriteToAnEmptyTensor) {
  const Tensor empty = zeros({0});
  empty.copy_(above(2));
  EXPECT_THAT(error_of(end_step), StartsWith("copy_: "));
}

TEST_F(DisagreeingSizes, CancelAStepWhoseGradientReadsNoPoisonedValue) {
  const std::vector<std::function<Tensor()>> batches{[&] { return above(5) + above(2); },
                                                     [&] { return cat(x.split_with_sizes(tensor({5, 6}))); },
                                                     [&] { return above(5).index_select(0, tensor({4})); }};
  for (const auto& bad_batch : batches) {
    const Tensor weight = support::leaf({1});
    const Tensor before = support::to_tensor(support::read(weight));
    (bad_batch() + weight).sum().backward();
    {
      const NoGradGuard no_grad;
      weight.sub_(weight.grad());
    }
    EXPECT_NE(error_of(end_step), "");
    EXPECT_TRUE(are_close(weight, before, 0));
  }
}

TEST(CountsOfLabels, AreTrustedOnlyWhileTheyAreWholeAndUnchanged) {
  const Tensor labels = tensor({0, 1, 1, 2});
  const auto last_piece = [](const Tensor& counts, int64_t length) {
    return ones({length}).split_with_sizes(counts).back().sum().item<int>();
  };
  EXPECT_EQ(last_piece(bincount(labels, {}, 3), 4), 1);
  EXPECT_THROW(last_piece(bincount(labels, {}, 3), 5), Error);
  EXPECT_THROW(last_piece(bincount(labels, {}, 3).narrow(0, 0, 2), 4), Error);
  EXPECT_THROW(last_piece(bincount(labels, {}, 3).add_(1), 4), Error);
}

}  // namespace
}  // namespace weft
