#include "jit/size_facts.hpp"

#include <gtest/gtest.h>

#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::Primitive;
using trace::Size;

Size add_argument(Graph& graph, int64_t hint) {
  const auto index = std::ssize(graph.symbols);
  graph.symbols.push_back({.size = trace::graph_symbol(index, trace::kMaxElements, hint), .element = index});
  return graph.symbols.back().size;
}

void add_piece(Graph& graph, const Size& start, const Size& end) {
  graph.nodes.push_back(
      {.op = {.primitive = Primitive::piece}, .shape = {end - start}, .operands = {0}, .amount = start});
}

TEST(SizeFacts, PiecesOrderTheirBoundaries) {
  Graph graph;
  const Size extent = add_argument(graph, 100);
  const Size first = add_argument(graph, 10);
  const Size second = add_argument(graph, 30);
  const Size third = add_argument(graph, 60);
  const Size rows = add_argument(graph, 7);
  graph.nodes.push_back({.op = {}, .shape = {extent}, .operands = {}});
  add_piece(graph, first, second);
  add_piece(graph, second, third);
  const SizeFacts facts(graph);

  ASSERT_FALSE(trace::is_at_most(first, third));
  EXPECT_TRUE(facts.is_at_most(first, third));
  EXPECT_TRUE(facts.is_at_most(second - first, extent));
  EXPECT_TRUE(facts.is_at_most(4 * rows * third, 4 * rows * extent + 1));
  EXPECT_FALSE(facts.is_below(first, second));
  EXPECT_FALSE(facts.is_at_most(rows, extent));
  EXPECT_FALSE(facts.is_at_most(first + second, extent));
}

TEST(SizeFacts, ManyFailedSearchesLeaveOnlyShortProofsAndKnownAnswers) {
  Graph graph;
  std::vector<Size> offsets;
  for (int64_t i = 1; i <= 30; ++i) offsets.push_back(add_argument(graph, 1000 * i));
  graph.nodes.push_back({.op = {}, .shape = {offsets.back()}, .operands = {}});
  for (size_t i = 0; i + 2 < offsets.size(); ++i) add_piece(graph, offsets[i], offsets[i + 1]);
  const SizeFacts facts(graph);
  ASSERT_TRUE(facts.is_at_most(offsets[0], offsets[20]));

  for (int64_t gap = 1; gap < 1000; ++gap) ASSERT_FALSE(facts.is_at_most(offsets[0] + gap, offsets[20]));
  EXPECT_TRUE(facts.is_at_most(offsets[0], offsets[20]));
  EXPECT_TRUE(facts.is_at_most(offsets[3], offsets[5]));
  EXPECT_FALSE(facts.is_at_most(offsets[1], offsets[21]));
}

TEST(SizeFacts, AQuotientTimesItsDivisorIsWithinTheDividend) {
  Graph graph;
  const Size extent = add_argument(graph, 101);
  const Size third = floor_div(extent, 3);
  graph.nodes.push_back({.op = {}, .shape = {extent, third}, .operands = {}});
  const SizeFacts facts(graph);

  EXPECT_TRUE(facts.is_at_most(2 * third, extent));
  EXPECT_TRUE(facts.is_below(extent, 3 * third + 3));
  EXPECT_FALSE(facts.is_below(3 * third, extent));
}

}  // namespace
}  // namespace weft::jit
