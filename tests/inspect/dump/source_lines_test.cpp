// This file is always compiled with debug information.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/cost.hpp"
#include "tests/support/reports.hpp"
#include "weft/nn/linear.hpp"

namespace weft {
namespace {

using support::line_with;
using support::saved_text;
using testing::EndsWith;
using SourceLines = support::FusedTest;

std::string here(int line) { return str("source_lines_test.cpp:", line); }

TEST_F(SourceLines, NameTheUsersCallThroughMethodsFunctionsAndModules) {
  nn::Linear layer(4, 3);
  const Tensor x = support::data({2, 4});
  const int first = __LINE__ + 1;
  const Tensor wave = x.sin();
  const Tensor hidden = layer(wave);
  const Tensor result = weft::tanh(hidden);
  const std::string text = saved_text(graph({result}));
  EXPECT_THAT(line_with(text, "= sin("), EndsWith(here(first)));
  EXPECT_THAT(line_with(text, "= matmul("), EndsWith(here(first + 1)));
  EXPECT_THAT(line_with(text, "= tanh("), EndsWith(here(first + 2)));
}

TEST_F(SourceLines, AGradientHasTheLineOfItsOp) {
  const Tensor x = support::leaf({5});
  const int line = __LINE__ + 1;
  const Tensor wave = x.sin();
  wave.sum().backward();
  EXPECT_THAT(line_with(saved_text(graph({x.grad()})), "= cos("), EndsWith(here(line)));
}

TEST_F(SourceLines, AreFoundOnAnyThread) {
  const Tensor x = support::data({5});
  Tensor wave;
  const int line = __LINE__ + 3;
  std::thread([&] {
    const ModeGuard fused(Mode::fused);
    wave = x.sin();
  }).join();
  EXPECT_THAT(line_with(saved_text(graph({wave})), "= sin("), EndsWith(here(line)));
}

}  // namespace
}  // namespace weft
