// The ops that make sizes from values: what they cost, and what comes of bad values.
#include <gmock/gmock.h>

#include "tests/runtime/sizes/selection.hpp"
#include "weft/optim/sgd.hpp"

namespace weft {
namespace {

using indexing::Slice;
using support::cost_of;
using support::error_of;
using support::Values;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;
using Tensors = std::vector<Tensor>;

constexpr int64_t kRows = 12;

// `x` is float32[12, 5]. `keep` is bool[12], and `sizes` is three int64s that add up to 12.
struct Source {
  const char* name;
  Tensors (*function)(const Tensor& x, const Tensor& keep, const Tensor& sizes);

  friend std::ostream& operator<<(std::ostream& out, const Source& source) { return out << source.name; }
};

#define SOURCE(name, ...)                                                                    \
  Source {                                                                                   \
    #name, []([[maybe_unused]] const Tensor& x, [[maybe_unused]] const Tensor& keep,         \
              [[maybe_unused]] const Tensor& sizes) { return support::listed(__VA_ARGS__); } \
  }

Tensor with_pieces_changed(const Tensor& x, const Tensor& sizes) {
  Tensor copy = x.clone();
  const Tensors pieces = copy.split_with_sizes(sizes);
  pieces[0].mul_(2);
  pieces[2].copy_(pieces[1].sum(0));
  return copy;
}

Tensor with_rows_assigned(const Tensor& x, const Tensor& keep) {
  Tensor copy = x.clone();
  copy.index_put_({keep}, x.index({keep}).cumsum(0));
  copy.index_put_({~keep, 1}, 7);
  return copy;
}

// Each piece has a weight of its own.
Tensor routed(const Tensor& x, const Tensor& sizes) {
  Tensors pieces = x.split_with_sizes(sizes);
  for (int64_t i = 0; i < std::ssize(pieces); ++i) pieces[i] = pieces[i].matmul(x.narrow(0, 3 * i, 5)).tanh();
  return cat(pieces);
}

Tensor selected_twice(const Tensor& x, const Tensor& keep) {
  const Tensor some = x.index({keep});
  return some.masked_select(some > 0);
}

Tensors split_twice(const Tensor& x, const Tensor& sizes) {
  const Tensor middle = x.split_with_sizes(sizes)[1];
  return middle.split_with_sizes(stack({sizes[1].floor_divide(2), sizes[1] - sizes[1].floor_divide(2)}));
}

Tensors split_of_selection(const Tensor& x, const Tensor& keep) {
  const Tensor some = x.index({keep});
  return some.split_with_sizes(bincount(some.argmax(1), {}, 5));
}

Tensor differentiable_gradient(const Tensor& result, const Tensor& x) {
  return autograd::grad({result.sin().sum()}, {x}, {}, true, true)[0];
}

const std::vector<Source> kSources{
    SOURCE(masked_select, x.masked_select(keep.unsqueeze(1))),
    SOURCE(masked_select_of_transpose, x.t().masked_select(keep)),
    SOURCE(masked_select_twice, selected_twice(x, keep)),
    SOURCE(masked_scatter, x.masked_scatter(keep.unsqueeze(1), x.flip(0) * 2)),
    SOURCE(masked_scatter_of_selection, x.masked_scatter(keep.unsqueeze(1), x.index({keep}).exp())),
    SOURCE(masked_scatter_into_selection, x.index({keep}).masked_scatter(x[0] > 0, x)),
    SOURCE(nonzero, Tensors{keep.nonzero(), (x.relu() * keep.unsqueeze(1)).nonzero()}),
    SOURCE(nonzero_of_selection, x.t().index({Slice(), keep}).relu().nonzero()),
    SOURCE(where, x.index({where(keep)[0]})),
    SOURCE(mask_read, Tensors{x.index({keep}), x.t().index({Slice(1), keep}), x.index({keep, 2})}),
    SOURCE(mask_and_index_read, x.index({keep, tensor({3})})),
    SOURCE(mask_write, with_rows_assigned(x, keep)),
    SOURCE(partition, cat({x.index({keep}), x.index({~keep})}) * x),
    SOURCE(bincount, Tensors{bincount(sizes), bincount(keep.nonzero().squeeze(1), x.index({keep, 0}), 2).to(kFloat32)}),
    SOURCE(repeat_interleave, x.narrow(0, 0, 3).repeat_interleave(sizes, 0)),
    SOURCE(repeat_interleave_of_known_size, x.narrow(0, 0, 3).repeat_interleave(sizes, 0, kRows) * x),
    SOURCE(repeat_interleave_evenly, x.repeat_interleave(sizes[0], 1)),
    SOURCE(repeat_interleave_of_selection, x.index({keep}).repeat_interleave(keep.nonzero().squeeze(1), 0)),
    SOURCE(unique, _unique2((x * keep.unsqueeze(1)).round(), true, true, true)),
    SOURCE(unique_of_selection, _unique2(x.index({keep}).round(), true, true, true)),
    SOURCE(unique_rows, unique_dim(x.index({keep}).narrow(1, 0, 2).sign(), 0, true, true, true)),
    SOURCE(unique_consecutive, unique_consecutive(keep, true, true)),
    SOURCE(split_with_sizes, x.split_with_sizes(sizes)),
    SOURCE(split_of_last_dim, x.t().contiguous().split_with_sizes(sizes, 1)),
    SOURCE(split_twice, split_twice(x, sizes)),
    SOURCE(split_of_selection, split_of_selection(x, keep)),
    SOURCE(split_and_write, with_pieces_changed(x, sizes)),
    SOURCE(split_and_multiply, routed(x, sizes)),
    SOURCE(tensor_split, x.tensor_split(sizes - 2)),
    SOURCE(narrow, x.narrow(0, sizes[0].floor_divide(2), 5)),
    SOURCE(narrow_of_whole_dim, x.narrow(0, sizes[0] * 0, kRows)),
    SOURCE(narrow_of_selection, cat({x.index({keep}), x.narrow(0, 0, 2)}).narrow(0, sizes[0], 2)),
    SOURCE(split_into_one, x.split_with_sizes(sizes.sum(0, true))),
    SOURCE(two_splits, x.split_with_sizes(sizes)[1] * x.exp().split_with_sizes(sizes)[1]),
    SOURCE(two_repeats, x[0].narrow(0, 0, 3).repeat_interleave(sizes) * repeat_interleave(sizes)),
    SOURCE(second_derivative_of_selection, differentiable_gradient(selected_twice(x, keep), x)),
    SOURCE(second_derivative_of_split, differentiable_gradient(routed(x, sizes), x)),
};

struct SourceOutcome {
  std::vector<Values> values;  // The results, and then the gradient.
  int64_t early_evaluations = 0;
  Stats cost;
};

SourceOutcome run(const Source& source, Mode mode, const std::vector<int64_t>& sizes) {
  const ModeGuard guard(mode);
  manual_seed(1);
  const Tensor x = support::leaf({kRows, 5});
  const Tensor keep = support::mask_with(sizes[0], kRows);
  SourceOutcome outcome;
  Tensors results;
  outcome.cost = cost_of([&] {
    Tensor loss = x.sum();
    for (const Tensor& result : source.function(x, keep, tensor(sizes))) {
      if (result.requires_grad()) loss = loss + result.sin().sum();
      results.push_back(result.detach() * 2);
    }
    loss.backward();
    results.push_back(x.grad());
    outcome.early_evaluations = stats().evaluations;
    eval(results);
  });
  std::ranges::transform(results, std::back_inserter(outcome.values), support::read);
  return outcome;
}

class LazySource : public support::FusedTest, public testing::WithParamInterface<Source> {};

TEST_P(LazySource, MatchesPlainSizesOnOnePlan) {
  bool is_first = true;
  for (const std::vector<int64_t>& sizes :
       {std::vector<int64_t>{5, 3, 4}, {0, 0, kRows}, {kRows, 0, 0}, {0, kRows, 0}, {1, 1, 10}, {11, 0, 1}}) {
    SCOPED_TRACE(str(IntArrayRef(sizes)));
    const SourceOutcome actual = run(GetParam(), Mode::fused, sizes);
    const SourceOutcome expected = run(GetParam(), Mode::reference, sizes);
    ASSERT_EQ(actual.values.size(), expected.values.size());
    for (size_t i = 0; i < actual.values.size(); ++i) {
      const auto problem = support::difference(actual.values[i], expected.values[i], {2e-4, 2e-4});
      EXPECT_FALSE(problem) << "tensor " << i << ": " << *problem;
    }
    EXPECT_EQ(actual.early_evaluations, 0);
    EXPECT_EQ(actual.cost.evaluations, 1);
    if (!std::exchange(is_first, false)) {
      EXPECT_EQ(actual.cost.plans_built + actual.cost.kernels_compiled, 0);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(UnknownSizes, LazySource, testing::ValuesIn(kSources), testing::PrintToStringParamName());

class Sources : public support::FusedTest {
 public:
  ~Sources() override { support::forget_errors(); }

  static std::string error_in(const std::function<Tensor()>& work) {
    return error_of([&] { work().sum().item(); });
  }
};

TEST_F(Sources, BoundsAndTotalsAreKnownAtTheCall) {
  const Tensor x = support::data({6, 5});
  const Stats cost = cost_of([&] {
    const Tensor mask = x[0] > 0;
    EXPECT_EQ(x.masked_select(mask).sym_size(0).upper_bound(), 30);
    EXPECT_TRUE(x.masked_select(mask).sym_size(0) == 6 * mask.nonzero().sym_size(0));
    const Tensors pieces = x.split_with_sizes(tensor({1, 2, 3}));
    EXPECT_EQ(pieces[1].sym_size(0).upper_bound(), 6);
    EXPECT_EQ(cat({pieces[2], pieces[0], pieces[1]}).size(0), 6);
    EXPECT_EQ(bincount(x.argmax(1), {}, 5).size(0), 5);
    EXPECT_EQ(unique(x).sym_size(0).upper_bound(), 30);
  });
  EXPECT_EQ(cost.evaluations, 0);
}

TEST_F(Sources, OneTensorGivesTheSameSymbolsEachTime) {
  const Tensor x = support::data({6, 3});
  const Tensor y = support::data({3, 6});
  const Tensor sizes = tensor({1, 2, 3});
  const Stats cost = cost_of([&] {
    const Tensor piece = x.split_with_sizes(sizes)[1];
    EXPECT_TRUE(piece.sym_size(0) == y.split_with_sizes(sizes, 1)[1].sym_size(1));
    const Tensor between = x.tensor_split(sizes)[1];
    EXPECT_TRUE(between.sym_size(0) == y.tensor_split(sizes, 1)[1].sym_size(1));
    const Tensor repeated = x.repeat_interleave(sizes, 1);
    EXPECT_TRUE(repeated.sym_size(1) == y.repeat_interleave(sizes, 0).sym_size(0));
  });
  EXPECT_EQ(cost.evaluations, 0);
}

TEST_F(Sources, OtherElementsOrAnotherDimGiveOtherSymbols) {
  const Tensor x = arange(6);
  const Tensor sizes = tensor({{1, 5}, {4, 2}});
  const Tensor first = x.split_with_sizes(sizes[0])[0];
  const Tensor second = x.split_with_sizes(sizes[1])[0];
  const Tensor of_longer = arange(7).split_with_sizes(sizes[1])[0];
  EXPECT_EQ(first.size(0), 1);
  EXPECT_EQ(second.size(0), 4);
  EXPECT_THAT(error_of([&] { of_longer.size(0); }), StartsWith("split_with_sizes: the sizes add up to 6"));
}

TEST_F(Sources, AMaskThatChangesIsCountedAgain) {
  const Tensor x = arange(4);
  const Tensor mask = x < 3;
  const Tensor before = x.masked_select(mask);
  mask.narrow(0, 0, 1).fill_(false);
  const Tensor between = x.masked_select(mask);
  mask.data_ptr<bool>()[1] = false;
  const Tensor after = x.masked_select(mask);
  EXPECT_THAT(support::read(cat({before, between, after})).elements, ElementsAre(0, 1, 2, 1, 2, 2));
}

TEST_F(Sources, AnUnselectedNanReachesNeitherResultNorGradient) {
  const Tensor x = tensor({4.0, -1.0, std::nan(""), 0.0, 16.0}).requires_grad_();
  const Tensor mean = x.masked_select(x > 0).sqrt().mean();
  mean.backward();
  eval({mean, x.grad()});
  EXPECT_EQ(mean.item<float>(), 3);
  EXPECT_THAT(support::read(x.grad()).elements, ElementsAre(0.125, 0, 0, 0, 0.0625));
}

TEST_F(Sources, NothingLargeIsKeptWhileAGradientWaitsForTheCount) {
  constexpr int64_t kElements = 1 << 20;
  const Tensor x = support::leaf({kElements});
  Tensor mean;
  const Stats cost = cost_of([&] {
    mean = (x * 2).masked_select(x > 0).sqrt().mean();
    mean.backward();
    eval({mean, x.grad()});
  });
  EXPECT_LT(cost.peak_bytes, (kElements * 4) + (support::kMiB / 2));
  EXPECT_LE(cost.kernels_launched, 3);
  const Tensor roots = (x.detach().relu() * 2).sqrt();
  const Tensor count = (x > 0).sum();
  EXPECT_TRUE(support::are_close(mean, roots.sum() / count));
  EXPECT_TRUE(support::are_close(x.grad(), where(x > 0, 1 / (roots * count), 0)));
}

TEST_F(Sources, ErrorsNameTheOpAndTheNumbersInEveryMode) {
  constexpr int64_t kHuge = int64_t{1} << 62;
  for (const Mode mode : {Mode::fused, Mode::eager, Mode::reference}) {
    const ModeGuard guard(mode);
    const Tensor x = arange(10);
    const auto split_by = [&](const Tensor& sizes) { return error_in([&] { return x.split_with_sizes(sizes)[0]; }); };
    EXPECT_EQ(split_by(tensor({3, 8})), "split_with_sizes: the sizes add up to 11, but the dim has size 10");
    EXPECT_EQ(split_by(tensor({3, 6})), "split_with_sizes: the sizes add up to 9, but the dim has size 10");
    EXPECT_EQ(split_by(tensor({6, -2, 6})), "split_with_sizes: a size of -2 does not fit a dim of size 10");
    EXPECT_EQ(split_by(tensor({kHuge, kHuge, kHuge, kHuge, int64_t{10}})),
              str("split_with_sizes: a size of ", kHuge, " does not fit a dim of size 10"));
    EXPECT_EQ(split_by(tensor({9})), "split_with_sizes: the sizes add up to 9, but the dim has size 10");
    EXPECT_EQ(error_in([&] { return x.narrow(0, tensor(1), 10); }),
              "narrow: start 1 and length 10 do not fit a dim of size 10");
    EXPECT_EQ(error_in([&] { return x.narrow(0, tensor(8), 3); }),
              "narrow: start 8 and length 3 do not fit a dim of size 10");
    EXPECT_THAT(error_in([&] { return x.narrow(0, tensor(INT64_MIN), 3); }), StartsWith("narrow: start -9223372"));
    EXPECT_EQ(error_in([&] { return x.masked_scatter(x < 4, arange(3)); }),
              "masked_scatter: the mask selects 4 elements, but the source has only 3");
    EXPECT_THAT(error_in([&] { return x.index_put({x < 4}, arange(3)); }),
                testing::MatchesRegex("index_put_: .*3.*4.*"));
    EXPECT_THAT(error_in([&] { return bincount(x - 1); }), StartsWith("bincount: the input holds -1,"));
    EXPECT_THAT(error_in([&] { return bincount(x + kHuge); }),
                StartsWith(str("bincount: the input holds ", kHuge + 9)));
    EXPECT_THAT(error_in([&] { return x.repeat_interleave(x - 2); }), StartsWith("repeat_interleave: a repeat is -1,"));
    EXPECT_THAT(error_in([&] { return x.repeat_interleave(full({10}, int64_t{1} << 39)); }),
                StartsWith("repeat_interleave: the repeats add up to 5497558138880"));
    EXPECT_EQ(error_in([&] { return x.repeat_interleave(x, 0, 44); }),
              "repeat_interleave: the result has size 45, but output_size is 44");
  }
}

TEST_F(Sources, AResultTooLargeToHoldHarmsNothingElse) {
  const Tensor x = support::data({1000});
  const Tensor unrelated = x * 2;
  {
    const Tensor count = tensor(int64_t{1} << 39);
    const Tensor vast = x.repeat_interleave(count);
    EXPECT_THAT(error_of([&] { eval({vast, unrelated}); }), HasSubstr("2199023255552000"));
    const Tensor line = x[0].repeat_interleave(count);
    EXPECT_NE(error_of([&] { eval({line.outer(line), unrelated}); }), "");
  }
  EXPECT_TRUE(support::are_close(unrelated, x + x));
}

TEST_F(Sources, AWriteThroughWrongPiecesIsCancelled) {
  const Tensor x = ones({10});
  for (const Tensor& piece : x.split_with_sizes(tensor({3, 4, 4}))) piece.mul_(5);
  x.narrow(0, tensor(-11), 2).zero_();
  x.masked_scatter_(x > 0, zeros({9}));
  EXPECT_THAT(error_of(end_step), StartsWith("split_with_sizes: "));
  support::forget_errors();
  EXPECT_EQ(x.sum().item<float>(), 10);
}

TEST_F(Sources, TrainingGoesOnAfterABatchWithBadSizes) {
  const Tensor weight = ones({4, 2}).requires_grad_();
  optim::SGD optimizer({weight}, 0.5);
  const auto step = [&](const Tensor& sizes) {
    optimizer.zero_grad();
    weight.split_with_sizes(sizes)[0].sum().backward();
    optimizer.step();
  };
  step(tensor({1, 3}));
  EXPECT_THAT(error_of([&] { step(tensor({2, 3})); }), StartsWith("split_with_sizes: the sizes add up to 5"));
  EXPECT_EQ(cost_of([&] { step(tensor({2, 2})); }).plans_built, 0);
  EXPECT_THAT(support::read(weight.select(1, 0)).elements, ElementsAre(0, 0.5, 1, 1));
}

TEST_F(Sources, ASelectionOutlivesItsStep) {
  const Tensor x = arange(6, kFloat32);
  Tensor kept = x.masked_select(x > 3);
  for (int step = 0; step < 100; ++step) {
    x.add_(1);
    kept = cat({kept, x.masked_select(x < 3)}) + 1;
    end_step();
  }
  EXPECT_THAT(support::read(kept).elements, ElementsAre(104, 105, 101, 102, 101));
}

TEST_F(Sources, ALongChainOfSelectionsNeedsNoDeepStack) {
  Tensor x = arange(3000);
  for (int64_t step = 0; step < 2998; ++step) x = x.masked_select(x > step);
  EXPECT_THAT(support::read(x).elements, ElementsAre(2998, 2999));
}

TEST_F(Sources, ManyPiecesAddUp) {
  constexpr int64_t kPieces = 1000;
  const Tensor x = support::leaf({kPieces});
  const Tensor sizes = arange(kPieces) % 2 * 2;
  Tensors pieces = x.split_with_sizes(sizes);
  std::ranges::reverse(pieces);
  const Tensor y = cat(pieces);
  (y * arange(kPieces)).sum().backward();
  eval({y, x.grad()});
  EXPECT_TRUE(support::are_close(y, x.view({-1, 2}).flip(0).flatten()));
  EXPECT_TRUE(support::are_close(x.grad(), arange(kPieces, kFloat32).view({-1, 2}).flip(0).flatten()));
}

}  // namespace
}  // namespace weft
