// Runs the cases on weft, and compares each with its record on standard input. Prints the faults, and fails if any.
#include <iostream>

#include "tests/oracle/judge.hpp"
#include "tests/runtime/programs/generator.hpp"
#include "tests/runtime/programs/oracle.hpp"
#include "tests/support/options_guard.hpp"

namespace weft::oracle {
namespace {

// The same on most machines, as libtorch's is, so that the roundings are.
kernels::Isa isa() { return std::min(kernels::host_isa(), kernels::Isa::avx2); }

std::optional<std::string> find_program_fault(uint64_t seed, ProgramRecord record) {
  const programs::Program program = programs::generate_program(seed, {.is_portable = true, .most_moves = record.moves});
  // Each library prints numbers and lists in its own way, so the steps are only counted.
  if (program.steps.size() != record.steps.size()) return str("the libraries drew different programs\n", program);
  const std::optional<std::string> fault =
      programs::Oracle(program, std::move(record.observations)).find_mismatch({.options = {.isa = isa()}});
  return fault ? std::optional(str(*fault, '\n', program)) : std::nullopt;
}

int compare(const Selection& selection) {
  const support::OptionsGuard options({.isa = isa()});
  int faults = 0;
  const auto note = [&](const std::string& name, const std::optional<std::string>& fault) {
    if (!fault) return;
    std::cout << name << ": " << *fault << '\n';
    ++faults;
  };
  int refused_samples = 0;
  for (const SampleCase& sample_case : selection.samples) {
    const SampleRecord expected = read_sample_record(std::cin);
    WEFT_CHECK(expected.name == sample_case.name, "the record of ", expected.name, " came for ", sample_case.name);
    refused_samples += expected.error ? 1 : 0;
    note(sample_case.name, find_mismatch(sample_case, run_case(sample_case, sample_case.dtype), expected));
  }
  int refused_programs = 0;
  for (const uint64_t seed : selection.program_seeds) {
    ProgramRecord record = read_program_record(std::cin);
    refused_programs += record.moves == 0 ? 1 : 0;
    if (record.moves > 0) note(str("program ", seed), find_program_fault(seed, std::move(record)));
  }
  std::cout << faults << " faults in " << selection.samples.size() << " cases of the op table and "
            << selection.program_seeds.size() << " programs; libtorch refused " << refused_samples << " and "
            << refused_programs << '\n';
  return faults == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weft::oracle

int main(int argc, char** argv) try {
  return weft::oracle::compare({argc, argv});
} catch (const std::exception& error) {
  std::cerr << "compare_cases: " << error.what() << '\n';
  return 2;
}
