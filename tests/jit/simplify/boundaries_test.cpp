#include "jit/simplify/boundaries.hpp"

#include <gtest/gtest.h>

#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

using trace::Size;

Boundaries cut_at(const std::vector<Size>& offsets) {
  Boundaries boundaries;
  for (const Size& offset : offsets) boundaries.add_piece(offset - boundaries.extent());
  return boundaries;
}

std::string run_between(const Boundaries& boundaries, const Size& from, const Size& to) {
  const std::optional<Boundaries::Run> run = boundaries.run_between(from, to, SizeFacts());
  return run ? str(run->first, " to ", run->last) : "unknown";
}

TEST(Boundaries, FindThePiecesThatARangeOfNumbersMeets) {
  const Boundaries boundaries = cut_at({3, 4, 10});
  EXPECT_EQ(run_between(boundaries, 0, 3), "0 to 1");
  EXPECT_EQ(run_between(boundaries, 2, 5), "0 to 3");
  EXPECT_EQ(run_between(boundaries, 3, 4), "1 to 2");
  EXPECT_EQ(run_between(boundaries, 5, 10), "2 to 3");
}

TEST(Boundaries, FindSymbolicOffsetsOnlyWithAProof) {
  const Size second = trace::graph_symbol(0, 100, 60);
  const Size first = trace::graph_symbol(1, second, 30);
  const Boundaries boundaries = cut_at({first, second, 100, 120});
  EXPECT_EQ(run_between(boundaries, first, second), "1 to 2");
  EXPECT_EQ(run_between(boundaries, first, 110), "1 to 4");
  EXPECT_EQ(run_between(boundaries, 105, 110), "3 to 4");
  EXPECT_EQ(run_between(boundaries, 0, 10), "unknown");
  EXPECT_EQ(run_between(boundaries, 70, 100), "unknown");
}

TEST(Boundaries, MergeOnlyInAProvedOrder) {
  const Size second = trace::graph_symbol(0, 100, 60);
  const Size first = trace::graph_symbol(1, second, 30);
  const std::optional<Boundaries> merged = cut_at({second, 100}).merged_with(cut_at({first, 100}), SizeFacts());
  ASSERT_TRUE(merged);
  EXPECT_EQ(merged->pieces(), 3);
  EXPECT_EQ(merged->length(1), second - first);
  EXPECT_FALSE(cut_at({second, 100}).merged_with(cut_at({50, 100}), SizeFacts()));
}

}  // namespace
}  // namespace weft::jit
