#include "trace/capture.hpp"

#include <gmock/gmock.h>

#include "trace/builders.hpp"

namespace weft::trace {
namespace {

using testing::ElementsAre;

Value data(IntArrayRef shape) { return input(kFloat32, shape, std::make_shared<std::byte>()); }

Capture captured(const Value& root, Keep keep = Keep::worthwhile) {
  Capture capture;
  capture.collect({&root, 1});
  capture.choose_outputs(keep);
  return capture;
}

Value scaled_piece(int64_t length, int64_t start, uint64_t factor) {
  return pointwise(ScalarOp::mul, piece(data({8}), {.start = start, .length = length}), scalar(kFloat32, factor));
}

TEST(Capture, ScalarsAndStartsAreArgumentsButSizesAreInTheKey) {
  const Capture first = captured(scaled_piece(2, 0, 10));
  const Capture moved = captured(scaled_piece(2, 6, 11));
  EXPECT_TRUE(first.key == moved.key);
  EXPECT_EQ(first.key.hash(), moved.key.hash());
  EXPECT_THAT(moved.scalars, ElementsAre(6, 11));
  EXPECT_FALSE(first.key == captured(scaled_piece(3, 0, 10)).key);
}

TEST(Capture, AnInputExpiresOnlyIfNothingElseCanReachIt) {
  Value x = data({4});
  Value middle = pointwise(ScalarOp::exp, x);
  const Value root = pointwise(ScalarOp::neg, middle);
  const auto expires = [&] {
    if (middle) middle.node().was_computed = false;
    return static_cast<bool>(captured(root).key.decode({}).input_expires.front());
  };
  EXPECT_FALSE(expires());
  x = {};
  EXPECT_FALSE(expires()) << "the middle node could still be asked for";
  middle = {};
  EXPECT_TRUE(expires());
}

TEST(Capture, AWantedNodeIsKeptIfItIsCostlyOrComputedTwice) {
  const Value cheap = pointwise(ScalarOp::exp, data({4, 4}));
  const Value costly = reduce(ScalarOp::add, cheap, only_dim(0), false);
  const Value root = pointwise(ScalarOp::neg, costly);
  EXPECT_EQ(captured(root).outputs.size(), 2);
  EXPECT_EQ(captured(root).outputs.size(), 3);
}

TEST(Node, ALongChainIsCapturedAndDroppedWithoutRecursion) {
  const int64_t before = live_nodes();
  {
    Value chain = data({1});
    for (int link = 0; link < 1'000'000; ++link) chain = pointwise(ScalarOp::neg, chain);
    EXPECT_EQ(captured(chain).entries().size(), 1'000'001);
  }
  EXPECT_EQ(live_nodes(), before);
}

TEST(Range, OverlappingRangesGoIntoSeparateLayersWithGapsBetween) {
  const std::vector<Range> ranges{{.start = 6, .length = 2}, {.start = 1, .length = 3}, {.start = 2, .length = 8}};
  std::vector<std::vector<std::pair<int, int64_t>>> layers;
  for (const Layer& layer : deal_into_layers(ranges, {10})) {
    layers.emplace_back();
    for (const auto& [range, length] : layer.segments) layers.back().emplace_back(range, length);
  }
  using testing::Pair;
  constexpr int kGap = Layer::kGap;
  EXPECT_THAT(layers, ElementsAre(ElementsAre(Pair(kGap, 1), Pair(1, 3), Pair(kGap, 2), Pair(0, 2), Pair(kGap, 2)),
                                  ElementsAre(Pair(kGap, 2), Pair(2, 8))));
}

}  // namespace
}  // namespace weft::trace
