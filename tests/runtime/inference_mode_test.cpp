// What a program may do with a tensor that was made under InferenceMode.
#include <gmock/gmock.h>

#include "tests/support/elements.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::elements;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class InferenceTensor : public testing::TestWithParam<Mode> {
 protected:
  static Tensor inferred() {
    const InferenceMode inference;
    return tensor({1.0, 2.0}).mul_(2).view({1, 2});
  }

  static auto is_refused() { return ThrowsMessage<Error>(HasSubstr("made under InferenceMode")); }

 private:
  ModeGuard mode_{GetParam()};
};

TEST_P(InferenceTensor, IsWrittenOnlyUnderTheMode) {
  const Tensor x = inferred();
  EXPECT_THAT([&] { x.add_(1); }, is_refused());
  EXPECT_THAT([&] { x[0][1] = 5; }, is_refused());
  EXPECT_THAT([&] { x.index_add_(1, tensor({0}), ones({1, 1})); }, is_refused());
  EXPECT_THAT([&] { x.requires_grad_(); }, is_refused());
  EXPECT_THAT(elements(x.clone().add_(1)), ElementsAre(3, 5));
  const InferenceMode inference;
  EXPECT_THAT(elements(x.sub_(1)), ElementsAre(1, 3));
}

TEST_P(InferenceTensor, IsNotSavedForBackward) {
  const Tensor x = inferred();
  const Tensor w = ones({1, 2}, requires_grad());
  EXPECT_THAT([&] { return x * w; }, is_refused());
  EXPECT_THAT([&] { return linear(x, w); }, is_refused());
  EXPECT_THAT([&] { return conv1d(x.unsqueeze(0), w.unsqueeze(0)); }, is_refused());
  EXPECT_THAT([&] { return mse_loss(w, x); }, is_refused());
  const Tensor copy = zeros({1, 2}).copy_(x);
  ((w + x) + (w * x.clone()) + (w * copy) + (w * (x + 0))).sum().backward();
  EXPECT_THAT(elements(w.grad()), ElementsAre(7, 13));
}

TEST_P(InferenceTensor, ServesAsAMaskInTraining) {
  Tensor mask;
  {
    const InferenceMode inference;
    mask = ones({2, 2}, kBool).tril();
  }
  const Tensor x = ones({1, 2, 1}, requires_grad());
  scaled_dot_product_attention(x, x, x, mask).sum().backward();
  EXPECT_THAT(elements(x.grad()), ElementsAre(1.5, 0.5));
}

TEST_P(InferenceTensor, IsNotMadeOfANormalOneThatChangesUnderTheMode) {
  const Tensor w = ones({2}, requires_grad());
  {
    const InferenceMode inference;
    w.mul_(3);
    w.set_data(w + 1);
    const AutoGradMode grad_mode(true);
    EXPECT_FALSE((w * w).requires_grad());
  }
  EXPECT_FALSE(w.is_inference());
  (w * w).sum().backward();
  EXPECT_THAT(elements(w.grad()), ElementsAre(8, 8));
}

INSTANTIATE_TEST_SUITE_P(Modes, InferenceTensor, testing::Values(Mode::fused, Mode::eager));

}  // namespace
}  // namespace weft
