// Random programs give the same values in every setting as in reference mode.
//   WEFT_TEST_PROGRAMS=N     how many to run under each instruction set
//   WEFT_TEST_FIRST_SEED=N   where to start; a failure prints its seed
//   WEFT_TEST_SETTINGS=N     in how many of the settings to run each; the default is all
#include <gtest/gtest.h>

#include "tests/runtime/programs/generator.hpp"
#include "tests/runtime/programs/oracle.hpp"
#include "tests/support/isa_test.hpp"
#include "tests/support/random.hpp"
#include "tests/support/setting.hpp"
#include "weft/core.hpp"

namespace weft::programs {
namespace {

using kernels::Isa;
using support::setting;

// The interpreter is slow, and so is the emulator that AVX-512 may need.
int64_t default_count(Isa isa) { return isa == Isa::avx2 ? 60 : 15; }

void report_reduced(const Program& program, const Setting& way, const std::string& mismatch, bool is_valid) {
  std::cout << "seed " << program.seed << " fails, and is being reduced\n" << std::flush;
  // Without some write, a mask may select other rows, and then later steps are not valid in any mode.
  const Program reduced = shrink(program, [&](const Program& part) {
    Oracle judge(part);
    return judge.find_mismatch(way).has_value() && judge.is_valid() == is_valid;
  });
  ADD_FAILURE() << "seed " << program.seed << " with " << way << ": " << mismatch << "\nreduced to:\n"
                << reduced << "// " << Oracle(reduced).find_mismatch(way).value_or("The fault comes and goes.");
}

using RandomPrograms = support::IsaTest;

TEST_P(RandomPrograms, AgreeWithReferenceMode) {
  const int64_t first = setting("WEFT_TEST_FIRST_SEED", 1000 * static_cast<int64_t>(GetParam()));
  const int64_t count = setting("WEFT_TEST_PROGRAMS", default_count(GetParam()));
  for (int64_t seed = first; seed < first + count; ++seed) {
    std::cout << "seed " << seed << '\r' << std::flush;  // All that a crash leaves behind.
    const Program program = generate_program(seed);
    Oracle oracle(program);
    std::vector<Setting> ways = settings_to_try(GetParam(), seed);
    support::Random(seed).shuffle(ways);
    ways.resize(std::min(std::ssize(ways), setting("WEFT_TEST_SETTINGS", INT64_MAX)));
    for (const Setting& way : ways) {
      if (const std::optional<std::string> mismatch = oracle.find_mismatch(way)) {
        report_reduced(program, way, *mismatch, oracle.is_valid());
        break;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Isas, RandomPrograms, support::every_isa(), support::isa_name);

// Its matmul is slightly wrong in fused mode, in the last round alone. Two of its steps have no part in that.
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
          .steps = {step("t0 = ones([5])", {}, [](Frame& frame) { frame.tensors[0] = ones({5}); }),
                    step("t2 = zeros([5])", {}, [](Frame& frame) { frame.tensors[2] = zeros({5}); }),
                    step("t1 = t0 * 2", {{0}}, multiply),
                    step("t1 += t2", {{1}, {2}}, [](Frame& frame) { frame.tensors[1] += frame.tensors[2]; }),
                    step("observe(t1)", {{1}}, read)}};
}

TEST(RandomProgramOracle, FindsAndReducesAPlantedFault) {
  const auto fails = [](const Program& program) { return Oracle(program).find_mismatch({}).has_value(); };
  EXPECT_FALSE(fails(with_planted_fault(1e-6)));
  ASSERT_TRUE(fails(with_planted_fault(1e-4)));
  EXPECT_EQ(str(shrink(with_planted_fault(1e-4), fails)), R"(#include "tests/replay/replay.hpp"

const Replay kSeed0(0, kFloat32, /*rounds=*/3, [] {
  Tensor t0, t1;
  t0 = ones({5});
  t1 = t0 * 2;
  observe(t1);
});
)");
}

}  // namespace
}  // namespace weft::programs
