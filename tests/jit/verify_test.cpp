#include "jit/verify.hpp"

#include <gmock/gmock.h>

#include "tests/support/cost.hpp"

namespace weft::jit {
namespace {

using testing::HasSubstr;
using trace::Primitive;

std::string verdict_on(trace::GraphNode last, Level level = Level::simplified) {
  const trace::Graph graph{
      .nodes = {{.op = {}, .shape = {3}, .operands = {}},
                {.op = {.dtype = kInt64, .payload = trace::Payload::position(1)}, .shape = {4}, .operands = {}},
                std::move(last)},
      .outputs = {{.node = 2}},
      .input_is_donated = {false, false}};
  return support::error_of([&] { verify(graph, level, "a pass"); });
}

TEST(Verifier, NamesWhatIsWrongWithAGraph) {
  const trace::Op add{.primitive = Primitive::pointwise, .scalar_op = ScalarOp::add};
  EXPECT_EQ(verdict_on({.op = add, .shape = {3}, .operands = {0, 0}}), "");
  EXPECT_EQ(verdict_on({.op = add, .shape = {3}, .operands = {0, 2}}),
            "compile: after a pass, %2 (add) comes before one of its operands");
  EXPECT_THAT(verdict_on({.op = add, .shape = {3}, .operands = {0}}), HasSubstr("number of operands"));
  EXPECT_THAT(verdict_on({.op = add, .shape = {3}, .operands = {0, 1}}), HasSubstr("wrong dtype"));
  EXPECT_THAT(verdict_on({.op = add, .shape = {4}, .operands = {0, 0}}), HasSubstr("a size of 3 should be 4"));

  const trace::GraphNode regions{.op = {.primitive = Primitive::regions}, .shape = {5}, .operands = {0, 1}};
  EXPECT_EQ(verdict_on(regions, Level::expanded), "");
  EXPECT_THAT(verdict_on(regions), HasSubstr("should be gone"));
}

TEST(Verifier, FindsAKernelThatMayRunBeforeItsWriter) {
  const auto verdict = [](std::vector<Launch> launches) {
    Schedule schedule;
    schedule.kernels = {Kernel(), Kernel{.operands = {{.writers = {0}}}}};
    schedule.launches = std::move(launches);
    return support::error_of([&] { verify(schedule); });
  };
  EXPECT_EQ(verdict({{.groups = {{.kernels = {0, 1}}}}}), "");
  EXPECT_THAT(verdict({{.groups = {{.kernels = {1, 0}}}}}), HasSubstr("may run before"));
  EXPECT_THAT(verdict({{.groups = {{.kernels = {0}}, {.kernels = {1}}}}}), HasSubstr("may run before"));
  EXPECT_THAT(verdict({{.groups = {{.kernels = {0}}}}}), HasSubstr("never runs"));
}

}  // namespace
}  // namespace weft::jit
