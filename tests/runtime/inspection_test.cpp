// The trace as text, and the environment variables. Each variable is read once, so those cases run in a fresh process.
#include <gmock/gmock.h>

#include <cstdlib>

#include "tests/support/cost.hpp"

namespace weft {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;
using Inspection = support::FusedTest;

// Ends the process, with what `report` returns or throws on stderr.
[[noreturn]] void report_with(const char* variable, const std::string& value,
                              const std::function<std::string()>& report) {
  for (const char* other : {"WEFT_MODE", "WEFT_ISA", "WEFT_DISABLE", "WEFT_NUM_THREADS", "WEFT_DUMP"}) unsetenv(other);
  setenv(variable, value.c_str(), 1);
  std::string text;
  const std::string error = support::error_of([&] { text = report(); });
  std::cerr << text << error << '\n';
  std::_Exit(error.empty() ? 0 : 1);
}

std::string add_ones() { return str("sum ", (ones({3}) + 1).sum().item<int>()); }

TEST_F(Inspection, TheTraceShowsEverySplitAsSplitWithSizes) {
  const Tensor x = support::data({2, 6});
  const std::vector<Tensor> half = x.chunk(2, 1);
  const Tensor y = cat({half[1].tanh() * 2, half[0]}, 1).sum(0);
  reset_stats();
  EXPECT_EQ(graph({y}).text(),
            "%0: float32[2, 6] = input 0\n"
            "%1: float32[2, 3] = split_with_sizes(%0) dim=1 start=3\n"
            "%2: float32[2, 3] = tanh(%1)\n"
            "%3: float32[] = scalar 1\n"
            "%4: float32[2, 3] = mul(%2, %3)\n"
            "%5: float32[2, 3] = split_with_sizes(%0) dim=1 start=0\n"
            "%6: float32[2, 6] = cat(%4, %5) dim=1\n"
            "%7: float32[6] = reduce_add(%6) dims=[0]\n"
            "return %7\n");
  EXPECT_THAT(graph({x.unbind(0)[1]}).text(), HasSubstr("split_with_sizes(%0) dim=0 start=1"));
  EXPECT_EQ(stats().evaluations, 0);
}

TEST_F(Inspection, TheGradientOfASplitIsACat) {
  const Tensor x = support::leaf({9});
  x.split(3)[1].exp().sum().backward();
  const std::string text = graph({x.grad()}).text();
  EXPECT_EQ(support::occurrences(text, " = cat("), 1);
  EXPECT_EQ(support::occurrences(text, " = add("), 0);
}

class Environment : public testing::Test {
 protected:
  Environment() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(Environment, ValuesTakeEffect) {
  const auto launches = [] {
    return str("launched ", support::cost_of([] { eval({ones({3}).exp().sin()}); }).kernels_launched);
  };
  EXPECT_EXIT(report_with("WEFT_MODE", "eager", launches), ExitedWithCode(0), "launched 3");
  EXPECT_EXIT(report_with("WEFT_MODE", "fused", launches), ExitedWithCode(0), "launched 1");
  EXPECT_EXIT(report_with("WEFT_DISABLE", "fuse,chain", launches), ExitedWithCode(0), "launched 2");
  EXPECT_EXIT(
      report_with("WEFT_ISA", "portable", [] { return str(add_ones(), ", compiled ", stats().kernels_compiled); }),
      ExitedWithCode(0), "sum 6, compiled 0");
  EXPECT_EXIT(report_with("WEFT_NUM_THREADS", "5", [] { return str(get_num_threads(), " threads"); }),
              ExitedWithCode(0), "5 threads");
}

TEST_F(Environment, AnUnknownValueIsAnErrorThatListsTheValidOnes) {
  EXPECT_EXIT(report_with("WEFT_MODE", "lazy", add_ones), ExitedWithCode(1),
              "WEFT_MODE: .*'lazy'.*fused, eager, reference");
  EXPECT_EXIT(report_with("WEFT_ISA", "sse", add_ones), ExitedWithCode(1), "WEFT_ISA: .*'sse'.*portable, avx2, avx512");
  EXPECT_EXIT(report_with("WEFT_DISABLE", "fuse,all", add_ones), ExitedWithCode(1), "WEFT_DISABLE: .*'all'.*piecewise");
  EXPECT_EXIT(report_with("WEFT_NUM_THREADS", "2x", add_ones), ExitedWithCode(1), "WEFT_NUM_THREADS: '2x'");
  EXPECT_EXIT(report_with("WEFT_DUMP", "/dev/null/dump", add_ones), ExitedWithCode(1),
              "WEFT_DUMP: cannot create.*/dev/null/dump");
}

}  // namespace
}  // namespace weft
