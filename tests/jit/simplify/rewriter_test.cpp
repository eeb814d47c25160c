#include "jit/simplify/rewriter.hpp"

#include <gtest/gtest.h>

#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

// The scheduler relies on this: it makes no loop whose extent is the number 0.
TEST(Rewriter, ACatHasNoPieceThatIsSureToBeEmpty) {
  const SizeFacts facts;
  Rewriter out(16, 100, facts);
  const auto input = [&](int64_t position, int64_t length) {
    return out.make({.op = {.primitive = Primitive::input, .payload = trace::Payload::position(position)},
                     .shape = {length},
                     .operands = {}});
  };
  const NodeId whole = input(0, 3);
  const NodeId source = input(1, 4);
  const Size offset = trace::graph_symbol(0, 4, 2);
  const NodeId left = out.piece(source, {.dim = 0, .start = 2, .length = offset - 2});
  const NodeId right = out.piece(source, {.dim = 0, .start = offset, .length = 2 - offset});

  EXPECT_EQ(out.cat({whole, left, right}, 0), whole);
  EXPECT_EQ(out[out.cat({left, right}, 0)].shape, Shape{0});
}

}  // namespace
}  // namespace weft::jit
