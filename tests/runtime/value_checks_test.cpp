// On the CPU, a bad index, label, probability or divisor throws at its call, and a good one costs no extra plan.
#include <gmock/gmock.h>

#include "tests/support/cost.hpp"
#include "tests/support/random.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

using support::cost_of;
using support::data;
using support::elements;
using support::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

using ValueChecks = support::FusedTest;

Tensor stored(Tensor tensor) {
  eval({tensor});
  return tensor;
}

TEST_F(ValueChecks, ABadIndexThrowsAtTheCallAndChangesNothing) {
  const Tensor x = zeros({3});
  const Tensor one = ones({2});
  const Tensor in_memory = tensor({1, 7});
  std::vector<int64_t> aliased{1, 7};
  for (const Tensor& index : {in_memory, in_memory + 0, tensor({{1, 0}, {7, 0}}).select(1, 0),
                              in_memory.to(kFloat32).to(kInt64), from_blob(aliased.data(), {2}, kInt64)}) {
    const std::vector<std::function<void()>> calls{[&] { x.index_select(0, index); },
                                                   [&] { x.gather(0, index); },
                                                   [&] { x.index({index}); },
                                                   [&] { x.index_put_({index}, one); },
                                                   [&] { x.index_add_(0, index, one); },
                                                   [&] { x.index_copy_(0, index, one); },
                                                   [&] { x.index_fill_(0, index, 1); },
                                                   [&] { x.scatter_(0, index, one); },
                                                   [&] { x.scatter_add_(0, index, one); },
                                                   [&] { embedding(ones({3, 2}), index); },
                                                   [&] { one_hot(index, 3); },
                                                   [&] { nll_loss(ones({2, 3}), index); },
                                                   [&] { cross_entropy_loss(ones({2, 3}), index); }};
    for (const auto& call : calls)
      EXPECT_THAT(error_of(call), HasSubstr("index 7 is out of range for a dim of size 3"));
  }
  EXPECT_THAT(elements(x), ElementsAre(0, 0, 0));
  EXPECT_EQ(error_of(end_step), "");
}

TEST_F(ValueChecks, ABadProbabilityOrDivisorThrowsAtTheCall) {
  const Tensor nan = full({2}, std::numeric_limits<double>::quiet_NaN());
  for (const Tensor& bad : {tensor({0.5, -0.25}), tensor({0.5, 0.25}) - 0.5, nan.sigmoid(), nan.clamp(0, 1)}) {
    EXPECT_THAT(error_of([&] { bad.bernoulli(); }), HasSubstr("not from 0 to 1"));
    EXPECT_THAT(error_of([&] { binary_cross_entropy(bad, ones({2})); }), HasSubstr("not from 0 to 1"));
    EXPECT_THAT(error_of([&] { binary_cross_entropy(ones({2}), bad); }), HasSubstr("not from 0 to 1"));
    EXPECT_THAT(error_of([&] { bad.multinomial(1); }), HasSubstr("none negative"));
    EXPECT_THAT(error_of([&] { normal(ones({2}), bad); }), HasSubstr("is negative"));
  }
  for (const Tensor& divisor : {tensor({1, 0}), tensor({-1, 1}) + 1}) {
    EXPECT_THAT(error_of([&] { tensor({4, 4}).div(divisor, "floor"); }), HasSubstr("division by zero"));
    EXPECT_THAT(error_of([&] { tensor({4, 4}).remainder(divisor); }), HasSubstr("division by zero"));
  }
  EXPECT_THAT(error_of([&] { ones({2}, kUInt8).fmod(tensor(256)); }), HasSubstr("division by zero"));
  EXPECT_THAT(error_of([] { nan_to_num(ones({2})).index_select(0, full({1}, NAN).clamp(0, 1).to(kInt64)); }),
              HasSubstr("out of range"));
}

TEST_F(ValueChecks, AnIndexThatIsInMemoryOrProvedComputesNothing) {
  const Tensor scores = data({8, 5});
  const Tensor labels = stored(arange(40) % 5);
  const Tensor padded = stored(where(arange(40) % 3 == 0, -100, labels));
  const Tensor order = randperm(40).narrow(0, 8, 8);
  const Stats cost = cost_of([&] {
    const Tensor wild = (scores * 100).select(1, 0).to(kInt64);
    for (const Tensor& index : {labels.narrow(0, 8, 8), scores.argmax(1), scores.argsort(1).select(1, 0),
                                std::get<1>(scores.topk(1)).squeeze(1), wild.clamp(0, 4), labels.index_select(0, order),
                                labels.index({order}), randint(5, {8}), arange(8) % 5, arange(8).div(2, "floor"),
                                labels.view({8, 5}).t().reshape({-1}).narrow(0, 0, 8), (wild > 0).to(kInt64) * 4,
                                labels.to(kUInt8).narrow(0, 0, 8).to(kInt64)}) {
      scores.gather(1, index.unsqueeze(1));
      cross_entropy_loss(scores, index);
    }
    cross_entropy_loss(scores, padded.index_select(0, order));
    cross_entropy_loss(scores, scores.argmax(1).masked_fill(wild > 0, -100));
  });
  EXPECT_EQ(cost.evaluations, 0);
}

TEST_F(ValueChecks, ALargeDataSetIsScannedOnceAndAgainAfterAStore) {
  const Tensor labels = stored(arange(1 << 17) % 5);
  const auto use = [&] { one_hot(labels.index_select(0, arange(4)), 5); };
  use();
  EXPECT_EQ(cost_of(use).evaluations, 0);
  labels[2] = 5;
  for (int call = 0; call < 3; ++call) EXPECT_THAT(error_of(use), HasSubstr("index 5"));
}

// A wrong proof would let an index out of bounds. Each random expression must be rejected by a dim that is too short.
TEST_F(ValueChecks, NoProofAcceptsABadIndex) {
  support::Random random(1);
  const auto pick = [&](int count) { return static_cast<int>(random.uniform(0, count)); };
  const std::vector<std::function<Tensor(const Tensor&, const Tensor&)>> ops{
      [](const Tensor& a, const Tensor& b) { return a + b; },
      [](const Tensor& a, const Tensor& b) { return a - b; },
      [](const Tensor& a, const Tensor& b) { return a * b; },
      [](const Tensor& a, const Tensor& b) { return a.div(b.abs() + 1, "floor"); },
      [](const Tensor& a, const Tensor& b) { return a.remainder(b.abs() + 1); },
      [](const Tensor& a, const Tensor& b) { return a.fmod(b.abs() + 1); },
      [](const Tensor& a, const Tensor& b) { return a & b; },
      [](const Tensor& a, const Tensor& b) { return a | b; },
      [](const Tensor& a, const Tensor& b) { return a ^ b; },
      [](const Tensor& a, const Tensor& b) { return where(a < b, -a, b); },
      [](const Tensor& a, const Tensor& b) { return a.maximum(b.flip(0)); },
      [](const Tensor& a, const Tensor& b) { return a.amin().minimum(b); },
      [](const Tensor& a, const Tensor& /*b*/) { return (a * 37).to(kInt8).to(kInt64); },
      [](const Tensor& a, const Tensor& /*b*/) { return a.to(kBFloat16).to(kInt64); }};
  for (int program = 0; program < 400; ++program) {
    const auto leaf = [&] { return tensor({pick(9), pick(9), pick(9)}) - pick(2) * pick(9); };
    Tensor index = leaf();
    for (int depth = pick(4); depth >= 0; --depth) index = ops[pick(static_cast<int>(ops.size()))](index, leaf());
    const std::vector<double> values = elements(index + 0);
    const auto [lowest, highest] = std::ranges::minmax(values);
    const auto too_short = static_cast<int64_t>(lowest < 0 ? 1 << 20 : highest);
    EXPECT_NE(error_of([&] { zeros({too_short}).index_select(0, index); }), "") << "program " << program;
  }
}

}  // namespace
}  // namespace weft
