// Which tensors share elements, grad_fn and strides, as in libtorch.
#include <gmock/gmock.h>

#include "tests/support/elements.hpp"
#include "weft/core.hpp"

namespace weft {
namespace {

using support::elements;
using testing::Each;
using testing::ElementsAre;

// The first `count` of three rows of ones, a number that only the plan knows.
Tensor first_rows(int64_t count) { return ones({3, 4}).index({arange(3) < tensor(count)}); }

TEST(SharedElements, AReshapeOfASelectionIsAViewIfItsSizesMakeItOne) {
  for (const int64_t count : {1, 2}) {
    const bool is_view = count == 1;
    for (const bool by_reshape : {true, false}) {
      const Tensor rows = first_rows(count);
      const Tensor result = by_reshape ? rows.narrow(1, 0, 2).reshape({-1}) : rows.narrow(1, 0, 2).contiguous();
      result.select(0, 0).zero_();
      EXPECT_EQ(rows[0][0].item<int>(), is_view ? 0 : 1);
      rows.add_(5);
      EXPECT_EQ(result.min().item<int>(), is_view ? 5 : 0);
    }
  }
}

TEST(SharedElements, AWriteThroughSuchAViewReachesGradientsAndOtherViews) {
  const Tensor x = ones({3, 4}).requires_grad_();
  const Tensor rows = x.index({arange(3) < tensor(1)});
  const Tensor first = rows.narrow(1, 0, 2).flatten();
  const Tensor second = rows.narrow(1, 1, 2).contiguous();
  first.mul_(3);
  EXPECT_THAT(elements(second), ElementsAre(3, 1));
  rows.sum().backward();
  EXPECT_THAT(elements(x.grad()[0]), ElementsAre(3, 3, 1, 1));
}

TEST(SharedElements, SuchAViewComputesNoSizeUntilItIsWritten) {
  const Tensor rows = first_rows(2);
  reset_stats();
  const Tensor total = rows.narrow(1, 0, 2).reshape({-1}).sum() + rows.t().contiguous().sum();
  EXPECT_EQ(stats().evaluations, 0);
  EXPECT_EQ(total.item<int>(), 12);
}

TEST(SharedElements, FillReachesThroughAnExpand) {
  const Tensor row = zeros({1, 3});
  row.expand({2, 4, 3}).fill_(2);
  EXPECT_THAT(elements(row), Each(2));
  EXPECT_THROW(row.expand({4, 3}).add_(1), Error);
}

TEST(SharedElements, SetDataKeepsTheGradFnOfAResult) {
  const Tensor x = tensor({-2.0, 0.5}).requires_grad_();
  const Tensor y = x * 3;
  y.set_data(y.detach().sign());
  const Tensor loss = (y * tensor({5.0, 7.0})).sum();
  loss.backward();
  EXPECT_EQ(loss.item<double>(), 2);
  EXPECT_THAT(elements(x.grad()), ElementsAre(15, 21));
  EXPECT_THROW(y.set_data(ones({3})), Error);
}

TEST(SharedElements, AViewMadeWithoutGradModeRequiresGradButPassesNone) {
  const Tensor parameter = ones({2}).requires_grad_();
  const auto view_of_it = [&] {
    const NoGradGuard no_grad;
    return parameter.view({2, 1});
  };
  const Tensor view = view_of_it();
  EXPECT_TRUE(view.requires_grad() && view.is_leaf());
  (view * 2).sum().backward();
  EXPECT_FALSE(parameter.grad().defined() || view.grad().defined());
  (view.requires_grad_() * 2).sum().backward();
  EXPECT_THAT(elements(view.grad()), ElementsAre(2, 2));
}

TEST(SharedElements, SuchAViewFollowsItsBase) {
  const Tensor parameter = ones({2});
  const Tensor view = (NoGradGuard(), parameter.view({2, 1}));
  parameter.requires_grad_();
  EXPECT_TRUE((view * 2).requires_grad());
  parameter.requires_grad_(false);
  EXPECT_FALSE(view.requires_grad() || (view * 2).requires_grad());
  view.add_(1);
  EXPECT_THAT(elements(parameter), Each(2));
}

TEST(Strides, AGradientHasThoseOfItsDenseLeaf) {
  const Tensor dense = ones({2, 3}).t().detach().requires_grad_();
  const Tensor gapped = ones({2, 6}).slice(1, 0, 6, 2).t().detach().requires_grad_();
  for (int pass = 0; pass < 2; ++pass) ((dense + gapped) * arange(6).view({3, 2})).sum().backward();
  EXPECT_THAT(dense.grad().strides(), ElementsAre(1, 3));
  EXPECT_THAT(elements(dense.grad()), ElementsAre(0, 2, 4, 6, 8, 10));
  EXPECT_THAT(gapped.grad().strides(), ElementsAre(2, 1));
  dense.register_hook([](const Tensor& gradient) { EXPECT_THAT(gradient.strides(), ElementsAre(1, 3)); });
  EXPECT_THAT(autograd::grad({dense.square().sum()}, {dense})[0].strides(), ElementsAre(1, 3));
}

TEST(Strides, PixelsAreReadInTheOrderThatTheyCameIn) {
  const Tensor image = arange(12.0).view({1, 2, 2, 3}).permute({0, 3, 1, 2});
  EXPECT_EQ(image.suggest_memory_format(), MemoryFormat::ChannelsLast);
  const Tensor features = conv2d(image, eye(3).view({3, 3, 1, 1}));
  const auto* const pixels = features.data_ptr<float>();
  EXPECT_THAT(std::vector(pixels, pixels + 4), ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(image.contiguous(MemoryFormat::ChannelsLast).is_same(image));
  EXPECT_THAT(image.contiguous().contiguous(MemoryFormat::ChannelsLast).strides(), ElementsAre(12, 1, 6, 3));
  EXPECT_THROW(ones({2}).contiguous(MemoryFormat::ChannelsLast), Error);
}

TEST(Strides, AttentionsHeadsMergeByAView) {
  const Tensor heads = randn({2, 5, 3, 4}).transpose(1, 2);
  EXPECT_TRUE(scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).is_contiguous());
}

TEST(TensorStorage, IsTheWholeOfWhatAViewLiesIn) {
  const Tensor whole = arange(6, kInt32);
  const Storage storage = whole.slice(0, 2, 4).storage();
  EXPECT_EQ(storage.nbytes(), 24);
  EXPECT_TRUE(storage.is_alias_of(whole.storage()) && !storage.is_alias_of(whole.clone().storage()));
  EXPECT_EQ(static_cast<const int32_t*>(storage.data())[5], 5);
  EXPECT_EQ(storage.nbytes(), 24);
  const InferenceMode inference;
  EXPECT_TRUE((whole + 1).is_inference() && !whole.t().is_inference());
}

}  // namespace
}  // namespace weft
