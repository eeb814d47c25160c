// SymInt, the methods that need a size's number, and the errors of sizes that disagree.
#include <gmock/gmock.h>

#include <thread>

#include "tests/runtime/sizes/selection.hpp"
#include "weft/optim/sgd.hpp"

namespace weft {
namespace {

using support::cost_of;
using support::error_of;
using testing::ElementsAre;
using testing::StartsWith;

class UnknownSize : public support::FusedTest {
 public:
  ~UnknownSize() override { support::forget_errors(); }

  // `count` rows of ten, each of them {1, 2, 3}.
  static Tensor rows(int64_t count) {
    return support::Selection(count, 10).of(tensor({1.0, 2.0, 3.0}).repeat({10, 1}));
  }
};

TEST_F(UnknownSize, WhatNeedsNoNumberComputesNothing) {
  const Stats cost = cost_of([] {
    const Tensor x = rows(4);
    const SymInt n = x.sym_size(0);
    EXPECT_EQ(x.dim(), 2);
    EXPECT_EQ(x.size(1), 3);
    EXPECT_THAT(x.strides(), ElementsAre(3, 1));
    EXPECT_EQ(x.storage_offset(), 0);
    EXPECT_TRUE(x.is_contiguous());
    EXPECT_TRUE(n.is_symbolic());
    EXPECT_TRUE(x.flatten().view({3, -1}).sym_stride(0) == n && x.slice_symint(0, n).sym_storage_offset() == 3 * n);
    EXPECT_EQ(x.sym_sizes()[1].maybe_as_int(), 3);
    EXPECT_EQ(n.upper_bound(), 10);
    EXPECT_EQ(x.sym_numel().upper_bound(), 30);
    EXPECT_EQ((n % 4).upper_bound(), 3);
    EXPECT_EQ(n.min(INT64_MAX).max(12).expect_int(), 12);
    EXPECT_TRUE(x.sym_numel() / 3 == n && n + n == 2 * n && n != 11 && n >= 0 && n < INT64_MAX && n.min(2) <= n);
    EXPECT_THAT(str(2 * n + 1), testing::MatchesRegex(R"(2\*s[0-9]+ \+ 1)"));
    EXPECT_THAT(error_of([&] { n.expect_int(); }), StartsWith("expect_int: "));
  });
  EXPECT_EQ(cost.evaluations, 0);
}

TEST_F(UnknownSize, IsComputedOnceAndThenKnown) {
  const Stats cost = cost_of([] {
    const Tensor x = rows(4).t().slice(1, 1);
    const SymInt n = x.sym_size(1);
    EXPECT_TRUE(n > 2);
    EXPECT_EQ(n.maybe_as_int(), 3);
    EXPECT_EQ(n.upper_bound(), 3);
    EXPECT_EQ(str(n), "3");
    EXPECT_THAT(x.sizes(), ElementsAre(3, 3));
    EXPECT_EQ(x.storage_offset(), 3);
    EXPECT_EQ(x.numel(), 9);
  });
  EXPECT_EQ(cost.evaluations, 1);
}

TEST_F(UnknownSize, ArithmeticRoundsDown) {
  const SymInt n = rows(7).sym_size(0);
  const SymInt m = rows(2).sym_size(0);
  const std::vector<SymInt> sizes{n / 2, -n / 2, -n % 3, n % -3, n.min(m), n.max(m), (n - m) * m, n / m, n % m};
  std::vector<int64_t> numbers;
  numbers.reserve(sizes.size());
  for (const SymInt& size : sizes) numbers.push_back(size.guard_int(__FILE__, __LINE__));
  EXPECT_THAT(numbers, ElementsAre(3, -4, 2, -2, 2, 7, 10, 3, 1));
  EXPECT_THAT(error_of([&] { n / rows(0).sym_size(0); }), StartsWith("SymInt: cannot divide 7 by 0"));
}

TEST_F(UnknownSize, ContiguityMayHangOnIt) {
  EXPECT_TRUE(rows(1).t().is_contiguous());
  EXPECT_FALSE(rows(2).t().is_contiguous());
}

TEST_F(UnknownSize, ListsOfSizesLastAsLongAsTheTensorAndFollowIt) {
  const Tensor x = rows(4);
  std::vector<IntArrayRef> seen(4);
  std::vector<std::thread> threads;
  threads.reserve(seen.size());
  for (IntArrayRef& sizes : seen) threads.emplace_back([&] { sizes = x.sizes(); });
  for (std::thread& thread : threads) thread.join();
  for (const IntArrayRef sizes : seen) {
    EXPECT_EQ(sizes.data(), x.sizes().data());
    EXPECT_THAT(sizes, ElementsAre(4, 3));
  }
  EXPECT_EQ(x.sym_sizes().size(), 2);
  x.unsqueeze_(0);
  EXPECT_THAT(x.sizes(), ElementsAre(1, 4, 3));
  EXPECT_EQ(x.sym_sizes().size(), 3);
  x.set_data(rows(2));
  EXPECT_THAT(x.sizes(), ElementsAre(2, 3));
}

TEST_F(UnknownSize, MemoryCanBeReached) {
  const Tensor x = rows(3);
  const Tensor last = x[-1];
  x.accessor<float, 2>()[2][1] = 9;
  EXPECT_EQ(last.sum().item<float>(), 13);
  last.add_(1);
  EXPECT_EQ(x.data_ptr<float>()[8], 4);
  EXPECT_EQ(str(rows(1)), " 1  2  3\n[ CPUFloatType{1,3} ]");

  std::vector<float> memory{1, 2, 3, 4};
  const Tensor blob = from_blob(memory.data(), {4});
  blob.slice_symint(0, rows(3).sym_size(0)).fill_(0);
  EXPECT_THAT(memory, ElementsAre(1, 2, 3, 0));
  EXPECT_THAT(error_of([&] { blob.select_symint(0, rows(4).sym_size(0)).fill_(0); }), StartsWith("select: "));
}

TEST_F(UnknownSize, ErrorsNameTheOpAndTheNumbers) {
  const auto error = [](const Tensor& result) { return error_of([&] { eval({result}); }); };
  EXPECT_EQ(error(rows(4) + rows(7)), "add: sizes 4 and 7 do not broadcast");
  EXPECT_EQ(error(rows(4).t().mm(rows(7))), "mm: the inner dims have sizes 4 and 7, which differ");
  EXPECT_EQ(error(stack({rows(4), rows(1)})), "stack: a dim has size 1, but must have size 4");
  EXPECT_EQ(error(rows(3).view({-1, 2})), "view: the tensor has 9 elements, but the new shape has 8");
  EXPECT_EQ(error(rows(2)[2]), "select: needs a dim of size 3 or more, but its size is 2");
  EXPECT_EQ(error(rows(0).index_select(0, tensor({0}))), "index_select: index 0 is out of range for a dim of size 0");
  EXPECT_EQ(error(rows(0).amax(0)), "amax: cannot reduce an empty dim");
}

TEST_F(UnknownSize, AViewThatDoesNotFitIsNeverRead) {
  const Tensor x = rows(2);
  EXPECT_THAT(error_of([&] { x[5][0].item<float>(); }), StartsWith("select: "));
  EXPECT_THAT(error_of([&] { rows(0)[-1].data_ptr(); }), StartsWith("select: "));
  EXPECT_EQ(x.sum().item<float>(), 12);
}

TEST_F(UnknownSize, AReshapeOfStridedColumnsIsAViewOnceItsSizesAreChecked) {
  const auto columns_of = [](const Tensor& matrix) { return matrix.tensor_split(tensor({4}) + 0, 1)[0]; };
  const Tensor matrix = zeros({2, 6});
  const Stats cost = cost_of([&] {
    columns_of(matrix).reshape({2, 2, 2}).select(2, 0).fill_(1);
    columns_of(matrix).t().reshape({4, 1, 2}).select(2, 1).add_(2);
    matrix.narrow(1, 3, 3).reshape_symint({2, 1, rows(3).sym_size(0)}).add_(10);
  });
  EXPECT_EQ(cost.evaluations, 0);
  EXPECT_THAT(support::read(matrix).elements, ElementsAre(1, 0, 1, 10, 10, 10, 3, 2, 3, 12, 10, 10));
  EXPECT_EQ(error_of([&] { columns_of(matrix).reshape({2, 5, 1}).sum().item<float>(); }),
            "reshape: the tensor has 8 elements, but the new shape has 10");
}

TEST_F(UnknownSize, WhatCannotAgreeThrowsAtTheCall) {
  EXPECT_THAT(error_of([] { rows(4)[10]; }), StartsWith("select: index 10 "));
  EXPECT_THAT(error_of([] { cat({rows(4), zeros({11, 1})}, 1); }), StartsWith("cat: "));
  const Tensor a = rows(4);
  const Tensor b = rows(7);
  eval({a, b});
  EXPECT_EQ(error_of([&] { a + b; }), "add: shapes [4, 3] and [7, 3] do not broadcast");
}

TEST_F(UnknownSize, ParametersSurviveSizesThatDisagree) {
  const Tensor weight = ones({10, 3}).requires_grad_();
  optim::SGD optimizer({weight}, 0.5);
  // The gradient of a sum reads none of the poisoned values.
  (support::Selection(4, 10).of(weight) + rows(7)).sum().backward();
  EXPECT_THAT(error_of([&] { optimizer.step(); }), StartsWith("add: "));
  EXPECT_EQ(weight.sum().item<float>(), 30);
}

TEST_F(UnknownSize, BackwardNeedsAGradientUnlessThereIsOneElement) {
  const auto gradient_of = [](int64_t count) {
    const Tensor x = ones({10}).requires_grad_();
    (support::Selection(count, 10).of(x) * 3).backward();
    return x.grad().sum().item<float>();
  };
  EXPECT_EQ(gradient_of(1), 3);
  EXPECT_EQ(error_of([&] { gradient_of(2); }), "backward: a tensor of 2 elements needs an explicit gradient");
}

TEST_F(UnknownSize, AChainOfBroadcastsHasOneSize) {
  const Tensor a = rows(1);
  const Tensor b = rows(5);
  Tensor sum = a + b;
  reset_stats();
  for (int i = 0; i < 20; ++i) sum = sum + a + b;
  EXPECT_TRUE(sum.sym_size(0) == (b * a).sym_size(0));
  EXPECT_EQ(stats().evaluations, 0);
  EXPECT_EQ(sum.sum().item<float>(), 42 * 5 * 6);
}

TEST(HugeSize, IsRefusedByName) {
  const Tensor x = zeros({2, 3});
  for (const int64_t size : {INT64_MAX, INT64_MIN}) {
    EXPECT_THAT(error_of([&] { zeros({size}); }), StartsWith("zeros: "));
    EXPECT_THAT(error_of([&] { rand({size}); }), StartsWith("rand: "));
    EXPECT_THAT(error_of([&] { x.view({size, 0}); }), StartsWith("view: "));
    EXPECT_THAT(error_of([&] { x.expand({size, 2, 3}); }), StartsWith("expand: "));
    EXPECT_THAT(error_of([&] { x.narrow(0, size, size); }), StartsWith("narrow: "));
    EXPECT_THAT(error_of([&] { x.select(0, size); }), StartsWith("select: "));
    EXPECT_THAT(error_of([&] { x.topk(size); }), StartsWith("topk: "));
    EXPECT_THAT(error_of([&] { x.split_with_sizes({size, size, 2}); }), StartsWith("split_with_sizes: "));
    EXPECT_THAT(error_of([&] { constant_pad_nd(x, {size, size}); }), StartsWith("constant_pad_nd: "));
  }
  EXPECT_THAT(x.slice(1, INT64_MIN, INT64_MAX, INT64_MAX).sizes(), ElementsAre(2, 1));
  EXPECT_THAT(x.slice_symint(1, SymInt(1), SymInt(INT64_MAX)).sizes(), ElementsAre(2, 2));
}

}  // namespace
}  // namespace weft
