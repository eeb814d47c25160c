// Runs the cases, and writes a record of each to standard output. scripts/oracle builds it on libtorch.
#include <iostream>

#include "tests/oracle/cases.hpp"
#include "tests/runtime/programs/generator.hpp"

namespace weft::oracle {
namespace {

// Calls `visit` on each tensor that both records have, in one shape.
template <class Visit>
void for_each_pair(SampleRecord& record, const SampleRecord& other, const Visit& visit) {
  for (size_t i = 0; i < std::min(record.tensors.size(), other.tensors.size()); ++i) {
    std::optional<TensorRecord>& own = record.tensors[i];
    const std::optional<TensorRecord>& twin = other.tensors[i];
    if (own && twin && own->values.sizes == twin->values.sizes) visit(*own, twin->values.elements);
  }
}

void add_exact_values(const SampleCase& sample_case, SampleRecord& record) {
  for_each_pair(record, run_case(sample_case, kFloat64), [](TensorRecord& own, const std::vector<double>& exact) {
    own.exact = exact;
    own.sensitivity.resize(exact.size());
  });
  if (sample_case.extreme != nullptr && sample_case.extreme->is_at_kinks) return;
  constexpr uint64_t kJitters = 4;  // One draw can miss a cancellation by luck.
  for (uint64_t seed = 1; seed <= kJitters; ++seed) {
    for_each_pair(record, run_case(sample_case, kFloat64, seed),
                  [](TensorRecord& own, const std::vector<double>& moved) {
                    for (size_t i = 0; i < own.exact.size(); ++i)
                      own.sensitivity[i] = std::max(own.sensitivity[i], support::distance(own.exact[i], moved[i]));
                  });
  }
}

// libtorch refuses some steps that weft allows, such as a write to a tensor that was saved for a gradient. The program
// is then drawn again with fewer moves.
ProgramRecord record_program(uint64_t seed) {
  for (const int64_t moves : {40, 28, 20, 14, 10, 7, 5, 3, 2, 1}) {
    try {
      const programs::Program program = programs::generate_program(seed, {.is_portable = true, .most_moves = moves});
      ProgramRecord record{.moves = moves, .steps = {}, .observations = run(program, Mode::fused)};
      for (const programs::Step& step : program.steps) record.steps.push_back(step.text);
      return record;
    } catch (const std::exception&) {
      continue;
    }
  }
  return {};
}

void record_all(const Selection& selection) {
#ifdef BUILT_ON_LIBTORCH
  struct : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  } silence;
  const c10::WarningUtils::WarningHandlerGuard guard(&silence);
#endif
  for (const SampleCase& sample_case : selection.samples) {
    SampleRecord record = run_case(sample_case, sample_case.dtype);
    if (isFloatingType(sample_case.dtype) && !sample_case.is_random) add_exact_values(sample_case, record);
    write_record(std::cout, record);
  }
  for (const uint64_t seed : selection.program_seeds) write_record(std::cout, record_program(seed));
}

}  // namespace
}  // namespace weft::oracle

int main(int argc, char** argv) { weft::oracle::record_all({argc, argv}); }
