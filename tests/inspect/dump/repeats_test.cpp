#include "inspect/dump/repeats.hpp"

#include <gmock/gmock.h>

#include <set>

namespace weft::inspection {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Repeats : public testing::Test {
 protected:
  int32_t input() { return add({.op = "input", .kind = Kind::input}); }

  int32_t op(const std::string& name, const std::vector<int32_t>& operands, int32_t launch = 0) {
    Node node{.op = name, .launches = {launch}};
    for (const int32_t operand : operands) node.operands.push_back({.node = operand});
    return add(node);
  }

  // The ops of each part, which must agree. No node may be in two parts.
  std::multiset<std::string> ops_of(const Repeat& repeat) const {
    std::multiset<std::string> ops;
    std::set<int32_t> seen;
    for (const Twins& twins : repeat.parts) {
      const std::string& name = *ops.insert(trace.nodes[twins.front()].op);
      for (const int32_t id : twins) EXPECT_TRUE(trace.nodes[id].op == name && seen.insert(id).second) << id;
    }
    return ops;
  }

  Trace trace;

 private:
  int32_t add(const Node& node) {
    trace.nodes.push_back(node);
    return static_cast<int32_t>(trace.nodes.size()) - 1;
  }
};

TEST_F(Repeats, EveryStepOfALoopFoldsButWhatTheStepsShareDoesNot) {
  const int32_t weight = input();
  int32_t state = input();
  for (int step = 0; step < 20; ++step) state = op("tanh", {op("add", {op("matmul", {state, weight}), input()})});
  op("sum", {state});

  const std::vector<Repeat> repeats = find_repeats(trace);
  ASSERT_THAT(repeats, SizeIs(1));
  EXPECT_EQ(repeats[0].copies, 20);
  EXPECT_THAT(repeats[0].parts, Each(SizeIs(20)));
  EXPECT_THAT(ops_of(repeats[0]), ElementsAre("add", "input", "matmul", "tanh"));
}

TEST_F(Repeats, LikeOpsWithinAStepStayApart) {
  int32_t state = input();
  for (int step = 0; step < 10; ++step) {
    const int32_t gates = op("matmul", {state});
    const int32_t keep = op("sigmoid", {op("split", {gates})});
    state = op("sub", {op("mul", {keep, state}), op("sigmoid", {op("split", {gates})})});
  }
  const std::vector<Repeat> repeats = find_repeats(trace);
  ASSERT_THAT(repeats, SizeIs(1));
  EXPECT_THAT(repeats[0].parts, Each(SizeIs(10)));
  EXPECT_EQ(ops_of(repeats[0]).count("sigmoid"), 2);
}

TEST_F(Repeats, BlocksSideBySideFoldWhateverTheirShapes) {
  const int32_t tokens = input();
  std::vector<int32_t> answers;
  for (int expert = 0; expert < 4; ++expert) {
    answers.push_back(op("relu", {op("matmul", {op("split", {tokens}), input()})}));
    trace.nodes.back().shape = {"s" + std::to_string(expert)};
  }
  op("cat", answers);
  const std::vector<Repeat> repeats = find_repeats(trace);
  ASSERT_THAT(repeats, SizeIs(1));
  EXPECT_THAT(ops_of(repeats[0]), ElementsAre("input", "matmul", "relu", "split"));
}

TEST_F(Repeats, NoPartHidesABoundaryUnlessTheLaunchesRepeatToo) {
  int32_t value = input();
  for (int step = 0; step < 30; ++step) value = op("exp", {value}, step < 20 ? 0 : 1);
  EXPECT_THAT(find_repeats(trace).at(0).parts, ElementsAre(SizeIs(20), SizeIs(10)));

  for (int32_t id = 1; id <= 30; ++id) trace.nodes[id].launches = {id};
  EXPECT_THAT(find_repeats(trace).at(0).parts, ElementsAre(SizeIs(30)));
}

TEST_F(Repeats, AFewLikeOpsAreLeftAlone) {
  op("cat", {op("exp", {input()}), op("exp", {input()}), op("exp", {input()})});
  EXPECT_THAT(find_repeats(trace), IsEmpty());
}

TEST_F(Repeats, ALongChainIsOnePart) {
  int32_t value = input();
  for (int step = 0; step < 200'000; ++step) value = op("exp", {value});
  EXPECT_THAT(find_repeats(trace).at(0).parts, ElementsAre(SizeIs(200'000)));
}

}  // namespace
}  // namespace weft::inspection
