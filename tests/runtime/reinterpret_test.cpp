// view(dtype) and set_() give other views of the same bytes.
#include <gmock/gmock.h>

#include <cstring>

#include "tests/support/fusion.hpp"

namespace weft {
namespace {

using support::error_of;
using testing::HasSubstr;

constexpr std::array kDtypes{kUInt8,   kInt8,    kInt16,   kUInt16,   kInt32,       kInt64,
                             kFloat16, kFloat32, kFloat64, kBFloat16, kComplexFloat};

// No pair of these is the top of a NaN, whose bits a processor may change.
Tensor random_bytes() { return (randint(256, {3, 48}) & 0xbf).to(kUInt8); }

TEST(ViewAsDtype, KeepsEveryByteBetweenAnyTwoDtypes) {
  const Tensor bytes = random_bytes();
  const Tensor expected = bytes.clone();
  for (const ScalarType from : kDtypes) {
    for (const ScalarType to : kDtypes) {
      const Tensor copy = bytes.view(from).clone().view(to).clone();
      EXPECT_EQ(copy.sizes(), IntArrayRef({3, 48 / static_cast<int64_t>(elementSize(to))}));
      EXPECT_EQ(std::memcmp(copy.data_ptr(), expected.data_ptr(), 3 * 48), 0) << from << " as " << to;
    }
  }
}

TEST(ViewAsDtype, WritesShowBothWays) {
  for (const bool is_aliased : {false, true}) {
    const Tensor floats = ones({2, 2});
    if (is_aliased) floats.data_ptr();
    const Tensor halves = floats.view(kInt16);
    halves[0][1].fill_(0x4000);
    floats[1].neg_();
    EXPECT_TRUE(floats.equal(tensor({{2.0, 1.0}, {-1.0, -1.0}})));
    EXPECT_EQ(halves[1][3].item<int16_t>(), static_cast<int16_t>(0xbf80));
  }
}

TEST(ViewAsDtype, NeedsWholeAdjacentElements) {
  EXPECT_THAT(error_of([] { ones({2, 3}).view(kFloat64); }), HasSubstr("view: "));
  EXPECT_THAT(error_of([] { ones({2, 4}).t().view(kInt16); }), HasSubstr("view: "));
  EXPECT_THAT(error_of([] { ones({5}).slice(0, 1).view(kFloat64); }), HasSubstr("view: "));
  EXPECT_FALSE(ones({2}, requires_grad()).view(kInt32).requires_grad());
}

TEST(ViewAsDtype, IsNotWhatEmptyBracesMean) {
  EXPECT_TRUE(ones({1}).view({}).equal(ones({})));
  EXPECT_EQ(ones({4}).norm(2, {}).item<float>(), 2);
  EXPECT_EQ(ones({1}).view(zeros({}, kInt32).dtype()).dtype(), kInt32);
}

TEST(Set, ViewsAStorageAtAnyOffsetAndStrides) {
  const Tensor source = arange(6, kFloat32);
  const Tensor view = empty({0});
  view.set_(source.storage(), 1, {2, 2}, {1, 2});
  EXPECT_TRUE(view.equal(tensor({{1.0, 3.0}, {2.0, 4.0}})));
  view.zero_();
  EXPECT_TRUE(source.equal(tensor({0.0, 0.0, 0.0, 0.0, 0.0, 5.0})));
  EXPECT_EQ(view.set_(source.slice(0, 4).storage()).numel(), 6);
  EXPECT_EQ(view.set_().numel(), 0);
  EXPECT_THROW(view.set_(source.storage(), 3, {4}), Error);
}

TEST(Set, WritesAtAnyStridesIntoAStorageOfAnotherDtype) {
  const Tensor bytes = zeros({21}, kUInt8);
  const Tensor view = empty({0});
  view.set_(bytes.storage(), 1, {2, 2}, {1, 2}).add_(tensor({{1.0, 2.0}, {3.0, 4.0}}));
  EXPECT_TRUE(bytes.slice(0, 0, 20).view(kFloat32).equal(tensor({0.0, 1.0, 3.0, 2.0, 4.0})));

  const Tensor floats = arange(6, kFloat32);
  floats.view(kInt32).unfold(0, 2, 3).mul_(0);
  EXPECT_TRUE(floats.equal(tensor({0.0, 0.0, 2.0, 0.0, 0.0, 5.0})));
  EXPECT_THAT(error_of([&] { floats.expand({2, 6}).view(kInt32)[0].add_(1); }), HasSubstr("view(dtype) first"));
}

TEST(Set, RefusesWhatItCannotDo) {
  const Tensor source = ones({4});
  const Tensor result = ones({4}, requires_grad()) * 2;
  EXPECT_THAT(error_of([&] { result.set_(source.storage(), 0, {4}); }), HasSubstr("set_: the tensor requires grad"));
  EXPECT_THAT(error_of([&] { empty({0}, kBool).set_(source.storage()); }), HasSubstr("set_: a storage of"));
}

}  // namespace
}  // namespace weft
