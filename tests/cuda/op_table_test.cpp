// The op table and the random programs on a GPU, against the CPU's reference mode.
//   WEFT_TEST_CUDA_EVERY=N   tries one case in N; 1 tries them all
//   WEFT_TEST_SEED=N         chooses which; scripts/test takes it from the commit
#include "tests/cuda/fixture.hpp"
#include "tests/ops/checks.hpp"
#include "tests/ops/outcome.hpp"
#include "tests/runtime/programs/generator.hpp"
#include "tests/runtime/programs/oracle.hpp"
#include "tests/support/random.hpp"

namespace weft::cuda_test {
namespace {

using op_table::Row;

int64_t one_in() { return setting("WEFT_TEST_CUDA_EVERY", 80); }
uint64_t sample_seed() { return setting("WEFT_TEST_SEED", 1); }

class GpuOpTable : public testing::TestWithParam<op_table::Family> {
 protected:
  // The first case is always tried.
  bool is_chosen() { return cases_++ == 0 || random_.below(one_in()) == 0; }

  static void check_sample(const op_table::Sample& sample, ScalarType dtype) {
    const auto outcome = [&](Device device, Mode mode) {
      const DefaultDeviceGuard on_device(device);
      const ModeGuard in_mode(mode);
      const auto call = [&](const Tensors& inputs) {
        Tensors results = sample.call(inputs);
        for (const Tensor& result : results) EXPECT_EQ(result.device().type(), device.type());
        return results;
      };
      return op_table::outcome_of(call, op_table::make_inputs(sample.inputs, dtype));
    };
    const op_table::Outcome expected = outcome(kCPU, Mode::reference);
    const auto check = [&](Mode mode) {
      EXPECT_EQ(op_table::difference(outcome(kCUDA, mode), expected, dtype), std::nullopt);
    };
    const OptionsChange exact(forbid_tf32);
    in_both_thread_orders([&] { check(Mode::fused); });
    if (dtype == kFloat32) check(Mode::eager);
    const OptionsChange other_paths([](jit::Options& options) {
      treat_all_as_large(options);
      options.uses_cudnn = false;
    });
    check(Mode::fused);
  }

  const op_table::Table table = GetParam().rows();

 private:
  support::Random random_{sample_seed()};
  int64_t cases_ = 0;
};

TEST_P(GpuOpTable, AgreesWithTheCpu) {
  for (const Row& row : table.rows()) {
    for (const op_table::Sample& sample : row.samples) {
      for (const ScalarType dtype : row.dtypes) {
        if (!is_chosen()) continue;
        SCOPED_TRACE(str(row.name, ": ", sample.call.text, " (", dtype_name(dtype), ')'));
        EXPECT_NO_THROW(check_sample(sample, dtype));
      }
    }
  }
}

TEST_P(GpuOpTable, FusesAndRejectsAsOnTheCpu) {
  const DefaultDeviceGuard device(kCUDA);
  const ModeGuard fused(Mode::fused);
  for (const Row& row : table.rows()) {
    if (!is_chosen()) continue;
    EXPECT_THAT(check_rejections(row), testing::IsEmpty());
    if (!row.fusion) continue;
    const Stats work = work_between_neighbours(row, Mode::fused);
    EXPECT_LE(work.kernels_launched, row.fusion->gpu_launches) << row.name;
  }
}

INSTANTIATE_TEST_SUITE_P(Families, GpuOpTable, testing::ValuesIn(op_table::kFamilies),
                         testing::PrintToStringParamName());

class GpuRandomPrograms : public testing::TestWithParam<uint64_t> {};

// Each program runs with every pass on, and then as if its tensors were large. One in four runs with some pass off too.
TEST_P(GpuRandomPrograms, AgreeWithTheCpu) {
  constexpr int64_t kPrograms = 60;
  const int64_t count = setting("WEFT_TEST_PROGRAMS", std::max<int64_t>(kPrograms / one_in(), 2));
  const uint64_t first =
      GetParam() + support::Random(sample_seed()).between(0, std::max<int64_t>(kPrograms - count, 0));
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const programs::Program program = programs::generate_program(seed);
    programs::Oracle oracle(program);
    jit::Options options{.device = 0, .convolves_in_tf32 = false};
    in_both_thread_orders([&] { EXPECT_EQ(oracle.find_mismatch({options}), std::nullopt) << program; });
    jit::Options as_large = options;
    treat_all_as_large(as_large);
    as_large.uses_cudnn = false;
    EXPECT_EQ(oracle.find_mismatch({as_large}), std::nullopt) << "as if large\n" << program;
    if (seed % 8 > 1) continue;
    options.disable(static_cast<jit::Pass>(seed / 8 % jit::kPassNames.size()));
    EXPECT_EQ(oracle.find_mismatch({options}), std::nullopt) << support::describe(options) << '\n' << program;
  }
}

INSTANTIATE_TEST_SUITE_P(FirstSeeds, GpuRandomPrograms, testing::Values(10'000, 20'000),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::cuda_test
