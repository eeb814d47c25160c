// Random programs give the same values fused as in reference mode.
//   WEFT_TEST_PROGRAMS=N     how many to run under each instruction set
//   WEFT_TEST_FIRST_SEED=N   where to start; a failure prints its seed
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/runtime/programs/generator.hpp"
#include "tests/support/isa_test.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

using kernels::Isa;

uint64_t setting(const char* variable, uint64_t fallback) {
  const char* const value = std::getenv(variable);
  return value != nullptr ? std::stoull(value) : fallback;
}

// The interpreter is slow, and so is the emulator that AVX-512 may need.
uint64_t default_count(Isa isa) { return isa == Isa::avx2 ? 60 : 15; }

using RandomPrograms = support::IsaTest;

TEST_P(RandomPrograms, AgreeWithReferenceMode) {
  const uint64_t first = setting("WEFT_TEST_FIRST_SEED", 1000 * static_cast<uint64_t>(GetParam()));
  const uint64_t count = setting("WEFT_TEST_PROGRAMS", default_count(GetParam()));
  for (uint64_t seed = first; seed < first + count; ++seed) {
    std::cout << "seed " << seed << '\r' << std::flush;  // All that a crash leaves behind.
    const Program program = generate_program(seed);
    Oracle oracle(program);
    for (const jit::Options& options : options_to_try(GetParam(), seed)) {
      const std::optional<std::string> fault = oracle.find_fault(options);
      if (!fault) continue;
      std::cout << "seed " << seed << " fails, and is being reduced\n" << std::flush;
      // Without some write, a mask may select other rows, and then later steps are not valid in any mode.
      const auto fails = [&](const Program& part) {
        Oracle judge(part);
        return judge.find_fault(options).has_value() && judge.is_valid() == oracle.is_valid();
      };
      const Program reduced = shrink(program, fails);
      FAIL() << "seed " << seed << " with " << support::describe(options) << ": " << *fault << "\nreduced to:\n"
             << reduced << Oracle(reduced).find_fault(options).value_or("(the fault comes and goes)");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isas, RandomPrograms, support::every_isa(), support::isa_name);

// Its product is slightly wrong in fused mode, in the last round alone. Two of its steps have no part in that.
Program with_planted_fault(double error) {
  const auto step = [](const char* text, std::vector<Slot> operands, std::function<void(Frame&)> run) {
    return Step{.text = text, .operands = std::move(operands), .run = std::move(run)};
  };
  const auto multiply = [=](Frame& frame) {
    const bool is_wrong = current_mode() == Mode::fused && frame.round == kRounds - 1;
    frame.tensors[1] = frame.tensors[0] * (is_wrong ? 2 + error : 2);
  };
  const auto read = [](Frame& frame) { frame.observations.push_back({"t1", support::read(frame.tensors[1])}); };
  return {.slots = 3,
          .steps = {step("t0 = ones", {}, [](Frame& frame) { frame.tensors[0] = ones({5}); }),
                    step("t2 = zeros", {}, [](Frame& frame) { frame.tensors[2] = zeros({5}); }),
                    step("t1 = t0 * 2", {{0}}, multiply),
                    step("t1 += t2", {{1}, {2}}, [](Frame& frame) { frame.tensors[1] += frame.tensors[2]; }),
                    step("read(t1)", {{1}}, read)}};
}

TEST(RandomProgramOracle, FindsAndReducesAPlantedFault) {
  const auto fails = [](const Program& program) { return Oracle(program).find_fault({}).has_value(); };
  EXPECT_FALSE(fails(with_planted_fault(1e-6)));
  ASSERT_TRUE(fails(with_planted_fault(1e-4)));
  EXPECT_EQ(str(shrink(with_planted_fault(1e-4), fails)), "# seed 0, float32\nt0 = ones\nt1 = t0 * 2\nread(t1)\n");
}

}  // namespace
}  // namespace weft::programs
