#include "trace/capture.hpp"

#include <gmock/gmock.h>

#include "trace/builders.hpp"

namespace weft::trace {
namespace {

using testing::ElementsAre;

Value float_input(ShapeRef shape) { return input(kFloat32, shape, std::make_shared<std::byte>()); }

Capture captured(const Value& root, Keep keep = Keep::worthwhile) {
  Capture capture;
  capture.collect({&root, 1});
  capture.choose_outputs(keep);
  return capture;
}

Value scaled_piece(int64_t length, int64_t start, uint64_t factor) {
  return pointwise(ScalarOp::mul, piece(float_input({8}), {.start = start, .length = length}),
                   scalar(kFloat32, factor));
}

TEST(Capture, ScalarsAndStartsAreArgumentsButSizesAreInTheKey) {
  const Capture first = captured(scaled_piece(2, 0, 10));
  const Capture moved = captured(scaled_piece(2, 6, 11));
  EXPECT_TRUE(first.key == moved.key);
  EXPECT_EQ(first.key.hashes().of_whole, moved.key.hashes().of_whole);
  EXPECT_THAT(moved.scalars, ElementsAre(6, 11));
  EXPECT_FALSE(first.key == captured(scaled_piece(3, 0, 10)).key);
}

TEST(Capture, AnInputIsDonatedOnlyIfNothingElseCanReachIt) {
  Value x = float_input({4});
  Value middle = pointwise(ScalarOp::exp, x);
  const Value root = pointwise(ScalarOp::neg, middle);
  const auto is_donated = [&] {
    if (middle) middle.node().was_computed = false;
    return static_cast<bool>(captured(root).key.decode({}).input_is_donated.front());
  };
  EXPECT_FALSE(is_donated());
  x = {};
  EXPECT_FALSE(is_donated()) << "the middle node could still be asked for";
  middle = {};
  EXPECT_TRUE(is_donated());
}

TEST(Capture, AWantedNodeIsKeptIfItIsCostlyOrComputedTwice) {
  const Value cheap = pointwise(ScalarOp::exp, float_input({4, 4}));
  const Value costly = reduce(ScalarOp::add, cheap, only_dim(0), false);
  const Value root = pointwise(ScalarOp::neg, costly);
  EXPECT_EQ(captured(root).outputs.size(), 2);
  EXPECT_EQ(captured(root).outputs.size(), 3);
}

// `count` rows of a buffer of 8, where the count is computed.
Value first_rows(const Size& count) { return piece(float_input({8, 2}), {.start = 8 - count, .length = count}); }

Size computed_count() {
  return computed_size(cast(reduce(ScalarOp::add, float_input({8}), 1, false), kInt64), 0, 8, 4);
}

TEST(Capture, ASymbolsSourceIsAnOutputAndEverySymbolMakesTheSameKey) {
  const Capture capture = captured(first_rows(computed_count()));
  EXPECT_TRUE(capture.key == captured(first_rows(computed_count())).key);
  EXPECT_EQ(to_text(capture.key.decode(capture.scalars)),
            "s0 = %3[0], at most 8\n"
            "%0: float32[8, 2] = input 0\n"
            "%1: float32[8] = input 1\n"
            "%2: float32[] = reduce_add(%1) dims=[0]\n"
            "%3: int64[] = cast(%2)\n"
            "%4: float32[s0, 2] = split_with_sizes(%0) dim=0 start=8 - s0\n"
            "return %4, %3\n");
}

TEST(Capture, APinnedSymbolIsItsNumber) {
  const Size count = computed_count();
  const Value rows = first_rows(count);
  for_each_leaf(count, [](Symbol& leaf) { leaf.specialization = 3; });
  const Capture capture = captured(rows);
  EXPECT_TRUE(capture.key == captured(first_rows(3)).key);
  EXPECT_THAT(capture.scalars, ElementsAre(5));
}

TEST(Capture, ABoundStaysSymbolicOnlyIfTheGraphHasItsSymbols) {
  const Size outer = computed_count();
  const Size inner = computed_size(scalar(kInt64, 1), 0, outer, 2);
  const auto text_of = [](const Value& root) { return to_text(captured(root).key.decode({})); };
  EXPECT_THAT(text_of(iota(kInt64, {inner, min(outer, 5)})), testing::HasSubstr("s0 = %3[0], at most s1\n"));
  EXPECT_THAT(text_of(iota(kInt64, inner)), testing::HasSubstr("s0 = %0[0], at most 8\n"));
}

TEST(Node, ALongChainIsCapturedAndDroppedWithoutRecursion) {
  const int64_t before = live_nodes();
  {
    Value chain = float_input({1});
    for (int link = 0; link < 1'000'000; ++link) chain = pointwise(ScalarOp::neg, chain);
    EXPECT_EQ(captured(chain).entries().size(), 1'000'001);
  }
  EXPECT_EQ(live_nodes(), before);
}

TEST(Range, OverlappingRangesGoIntoSeparateLayersWithGapsBetween) {
  const std::vector<Range> ranges{{.start = 6, .length = 2}, {.start = 1, .length = 3}, {.start = 2, .length = 8}};
  std::vector<std::vector<std::pair<int, int64_t>>> layers;
  for (const Layer& layer : disjoint_layers(ranges, {10})) {
    layers.emplace_back();
    for (const auto& [range, length] : layer.segments) layers.back().emplace_back(range, length.constant());
  }
  using testing::Pair;
  constexpr int kGap = Layer::kGap;
  EXPECT_THAT(layers, ElementsAre(ElementsAre(Pair(kGap, 1), Pair(1, 3), Pair(kGap, 2), Pair(0, 2), Pair(kGap, 2)),
                                  ElementsAre(Pair(kGap, 2), Pair(2, 8))));
}

}  // namespace
}  // namespace weft::trace
