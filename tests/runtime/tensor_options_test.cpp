// The default dtype, memory formats, and the C++ types of elements.
#include <gmock/gmock.h>

#include <complex>

#include "weft/weft.hpp"

namespace weft {
namespace {

TEST(DefaultDtype, ReachesFactoriesPromotionAndModules) {
  set_default_dtype(kFloat64);
  const std::vector<Tensor> made{zeros({1}), full({1}, 0.5),  tensor({0.1}),    arange(0.5),
                                 rand({1}),  arange(2) * 0.5, arange(2).sqrt(), nn::Linear(1, 1)->weight};
  set_default_dtype(kFloat32);
  for (const Tensor& each : made) EXPECT_EQ(each.scalar_type(), kFloat64);
  EXPECT_EQ(made[2].item<double>(), 0.1);
  EXPECT_THROW(set_default_dtype(kInt64), Error);
}

TEST(TypeMeta, NamesTheElementType) {
  EXPECT_EQ(str(arange(1).dtype(), ' ', ones({1}).dtype().name(), ' ', ones({1}).dtype().toScalarType()),
            "long int float Float");
  EXPECT_EQ(TypeMeta::Make<std::complex<float>>().itemsize(), 8);
}

TEST(ShortFloats, AreElementsOfTheirDtypes) {
  const Tensor x = tensor({1.5, 0.1}).to(kBFloat16);
  x.data_ptr<BFloat16>()[0] = 3.25F;
  EXPECT_EQ(x[0].item<float>(), 3.25);
  EXPECT_EQ(x.to(kFloat16)[1].item<Half>().x, Half(BFloat16(0.1F) + 0.0F).x);
  EXPECT_THROW(x.const_data_ptr<Half>(), Error);
}

TEST(MemoryFormatOption, OrdersFactoriesAndCopies) {
  constexpr MemoryFormat kLast = MemoryFormat::ChannelsLast;
  const Tensor x = randn({2, 3, 4, 5});
  for (const Tensor& copy : {x.to(kLast), x.clone(kLast), x.to(kFloat64, false, false, kLast)}) {
    EXPECT_TRUE(copy.is_contiguous(kLast) && copy.to(kFloat32).equal(x));
    EXPECT_TRUE(copy.clone(MemoryFormat::Preserve).is_contiguous(kLast));
    EXPECT_TRUE(zeros_like(copy, {}, MemoryFormat::Contiguous).is_contiguous());
  }
  EXPECT_TRUE(empty({2, 3, 4, 5}, kLast).is_contiguous(kLast));
  EXPECT_THROW(ones({2}).to(kLast), Error);
  EXPECT_THROW(ones({2}, kSparse), Error);
  EXPECT_THROW(ones({2}, kMPS), Error);
}

TEST(StridedViews, WritesReachTheBaseAndItsGradient) {
  const Tensor leaf = arange(7.0, requires_grad());
  const Tensor x = leaf.clone();
  x.unfold(0, 2, 3).mul_(10);
  x.unfold(0, 3, 1)[4][2].fill_(-1);
  EXPECT_TRUE(x.equal(tensor({0.0, 10.0, 2.0, 30.0, 40.0, 5.0, -1.0})));
  x.sum().backward();
  EXPECT_TRUE(leaf.grad().equal(tensor({10.0, 10.0, 1.0, 10.0, 10.0, 1.0, 0.0})));
  const Tensor plain = arange(4);
  plain.as_strided({2, 2}, {1, 1}).fill_(9);
  EXPECT_TRUE(plain.equal(tensor({9, 9, 9, 3})));
}

TEST(StridedViews, ResizeKeepsTheFirstElements) {
  const Tensor x = arange(6);
  const Tensor alias = x.view({6});
  x.resize_({2, 2}).add_(1);
  EXPECT_TRUE(alias.equal(tensor({1, 2, 3, 4, 4, 5})));
  EXPECT_TRUE(arange(2).resize_({3}).equal(tensor({0, 1, 0})));
  EXPECT_THROW(ones({2}, requires_grad()).resize_({1}), Error);
}

TEST(BackwardInputs, OnlyTheyGetGradients) {
  const Tensor a = tensor(2.0, requires_grad());
  const Tensor b = tensor(3.0, requires_grad());
  const Tensor product = a * b;
  for (int pass = 0; pass < 2; ++pass) autograd::backward({product * 5}, {}, true, false, {a, a, product});
  EXPECT_EQ(a.grad().item<float>(), 30);
  EXPECT_EQ(product.grad().item<float>(), 10);
  EXPECT_FALSE(b.grad().defined());
}

}  // namespace
}  // namespace weft
