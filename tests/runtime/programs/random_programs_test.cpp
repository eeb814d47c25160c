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
uint64_t default_count(Isa isa) { return isa == Isa::avx2 ? 100 : 15; }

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
      const auto fails = [&](const Program& part) { return Oracle(part).find_fault(options).has_value(); };
      const Program reduced = shrink(program, fails);
      FAIL() << "seed " << seed << " with " << support::describe(options) << ": " << *fault << "\nreduced to:\n"
             << reduced << Oracle(reduced).find_fault(options).value_or("(the fault comes and goes)");
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isas, RandomPrograms, support::every_isa(), support::isa_name);

// Adds `error` to one element of each tensor read, in fused mode and the last round alone.
Program with_planted_fault(Program program, double error) {
  program.steps.push_back({.text = "plant()", .operands = {}, .run = [=](Frame& frame) {
                             if (current_mode() != Mode::fused || frame.round != kRounds - 1) return;
                             for (Observation& seen : frame.observations) {
                               if (!seen.values.elements.empty()) seen.values.elements.back() += error;
                             }
                           }});
  return program;
}

TEST(RandomProgramOracle, FindsAndReducesAPlantedFault) {
  const jit::Options options;
  const auto fails = [&](const Program& program) { return Oracle(program).find_fault(options).has_value(); };
  const Program sound = generate_program(4);
  ASSERT_FALSE(fails(sound));
  const Program faulty = with_planted_fault(sound, 1e-3);
  ASSERT_TRUE(fails(faulty));
  const Program reduced = shrink(faulty, fails);
  EXPECT_TRUE(fails(reduced));
  EXPECT_LT(reduced.steps.size(), sound.steps.size() / 2) << reduced;
}

}  // namespace
}  // namespace weft::programs
