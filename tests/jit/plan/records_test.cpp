#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <vector>

#include "jit/compiler.hpp"
#include "jit/plan/executor.hpp"
#include "kernels/memory.hpp"
#include "trace/builders.hpp"
#include "trace/capture.hpp"

namespace weft::jit {
namespace {

using testing::HasSubstr;
using testing::Not;
using trace::Value;
using enum ScalarOp;

constexpr int64_t kPoints = 1003;

// Small whole numbers, whose sums are the same in any order.
Value numbers(const Shape& shape) {
  std::vector<float> values(trace::numel(shape).constant());
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * i % 31) - 15;
  const Data data = kernels::allocate(std::ssize(values) * elementSize(kFloat32));
  std::memcpy(data.get(), values.data(), values.size() * sizeof(float));
  return trace::input(kFloat32, shape, data);
}

Value column(const Value& source, int64_t index) {
  return trace::piece(source, {.dim = source.rank() - 1, .start = index, .length = 1});
}

trace::DimSet only(int dim) { return trace::DimSet{1} << dim; }

struct Outcome {
  std::string code;
  std::vector<float> values;
};

std::string loops_of(const Plan& plan) {
  std::string text;
  for (const LaunchProgram& launch : plan.launches) {
    for (const FusionGroupProgram& group : launch.groups) {
      for (const Call& call : group.calls) {
        const auto* const found = std::get_if<LoopCall>(&call);
        if (found == nullptr) continue;
        const RunnableLoop& loop = *found->loop;
        text += to_text(loop.loop());
        if (loop.isa() != kernels::Isa::portable) text += x86::loop_assembly(loop.loop(), loop.isa());
      }
    }
  }
  return text;
}

Outcome run(const trace::Capture& capture, const Options& options) {
  const std::vector<bool> varies(capture.scalars.size());
  const CompiledTrace compiled =
      compile(capture.key.decode(capture.scalars), {.scalars = capture.scalars, .varies = varies}, options);
  std::vector<Data> outputs;
  execute(compiled.plan, capture.inputs, capture.scalars, outputs);
  const auto* const values = reinterpret_cast<const float*>(outputs.back().get());
  return {.code = loops_of(compiled.plan),
          .values = {values, values + trace::numel(capture.outputs.back().shape()).constant()}};
}

// Returns the loops' text, having checked their results against a plan that has no records.
std::string checked_code(const Value& root) {
  trace::Capture capture;
  capture.collect({&root, 1});
  capture.choose_outputs(trace::Keep::worthwhile);
  Options options{.isa = kernels::host_isa(), .threads = 2};
  const Outcome shuffled = run(capture, options);
  options.disable(Pass::shuffle);
  const Outcome plain = run(capture, options);
  capture.clear();
  EXPECT_THAT(plain.code, Not(HasSubstr("field")));
  EXPECT_EQ(shuffled.values, plain.values);
  return shuffled.code;
}

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++found;
  return found;
}

TEST(Records, JoinTheColumnsThatAreSplitAndStacked) {
  const Value points = numbers({kPoints, 3});
  const Value x = column(points, 0);
  const Value y = column(points, 1);
  const Value z = column(points, 2);
  const std::vector<Value> pieces{pointwise(mul, x, y), pointwise(add, y, z), pointwise(sub, z, x)};
  const std::string code = checked_code(trace::cat(pieces, 1));
  for (const char* field : {"field 0 of 3", "field 1 of 3", "field 2 of 3"}) EXPECT_EQ(count(code, field), 2) << code;
  EXPECT_EQ(count(code, "vshufps") > 0, kernels::host_isa() != kernels::Isa::portable);
}

TEST(Records, KeepDifferentArraysApart) {
  const std::string code =
      checked_code(pointwise(mul, column(numbers({kPoints, 4}), 1), column(numbers({kPoints, 4}), 2)));
  EXPECT_EQ(count(code, "field 0 of 4"), 2) << code;
}

TEST(Records, LeaveStoresThatSkipAField) {
  const Value x = numbers({kPoints, 1});
  const std::vector<Value> pieces{pointwise(mul, x, x), numbers({kPoints, 8})};
  EXPECT_THAT(checked_code(trace::cat(pieces, 1)), Not(HasSubstr("of 9")));
}

TEST(Records, LeaveWideRows) {
  const Value x = column(numbers({kPoints, kLargestRecord + 1}), 2);
  EXPECT_THAT(checked_code(pointwise(mul, x, x)), Not(HasSubstr("field")));
}

TEST(Records, ReduceEachInOnePass) {
  for (const ScalarOp op : {add, max}) {
    const Value points = numbers({kPoints, 3});
    EXPECT_THAT(checked_code(trace::reduce(op, pointwise(mul, points, points), only(1), false)),
                HasSubstr("field 2 of 3"));
  }
}

TEST(Records, UnrollUnderOuterLoops) {
  const Shape shape{3, 5, kPoints, 2};
  const Value scale = trace::expand(numbers({3, 1, kPoints, 1}), shape);
  const Value shift = trace::expand(numbers({1, 5, 1, 2}), shape);
  const Value scaled = pointwise(add, pointwise(mul, numbers(shape), scale), shift);
  EXPECT_THAT(checked_code(trace::reduce(add, scaled, only(3), false)), HasSubstr("field 1 of 2"));
}

}  // namespace
}  // namespace weft::jit
