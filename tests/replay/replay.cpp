// Runs printed programs in the setting that the environment gives, and between guard pages, against reference mode.
//   replay                 exits 1 if one has a fault
//   replay --as-generated  checks instead that each gives just what its seed's program does
#include "tests/replay/replay.hpp"

#include <iostream>

#include "runtime/settings/settings.hpp"
#include "tests/ops/outcome.hpp"
#include "tests/runtime/programs/generator.hpp"
#include "tests/runtime/programs/oracle.hpp"
#include "tests/runtime/programs/vocabulary.hpp"

namespace weft::replay {
namespace {

using programs::Program;

programs::Frame* frame = nullptr;
ScalarType running_dtype = kFloat32;

std::vector<Program>& known_programs() {
  static std::vector<Program> all;
  return all;
}

std::optional<std::string> find_mismatch(const Program& program) {
  programs::Oracle oracle(program);
  programs::Setting setting{.options = runtime::current_options(), .mode = current_mode()};
  std::optional<std::string> fault = oracle.find_mismatch(setting);
  for (const support::GuardedEnd end : support::kGuardedEnds) {
    setting.guarded_end = end;
    if (!fault) fault = oracle.find_mismatch(setting);
  }
  return fault;
}

std::optional<std::string> compare_with_seed(const Program& program) {
  const std::vector<programs::Observation> printed = run(program, Mode::reference);
  const std::vector<programs::Observation> generated = run(programs::generate_program(program.seed), Mode::reference);
  if (printed.size() != generated.size()) return "the counts of observations differ";
  for (size_t i = 0; i < printed.size(); ++i) {
    if (const auto fault = difference(printed[i].values, generated[i].values))
      return str(generated[i].label, ": ", *fault);
  }
  return std::nullopt;
}

}  // namespace

Replay::Replay(uint64_t seed, ScalarType dtype, int rounds, void (*round)()) {
  const auto run = [=](programs::Frame& own) {
    frame = &own;
    running_dtype = dtype;
    round();
  };
  known_programs().push_back(
      {.seed = seed, .dtype = dtype, .rounds = rounds, .steps = {{.text = "", .operands = {}, .run = run}}});
}

ScalarType program_dtype() { return running_dtype; }
int64_t by_round(const Sizes& values) { return values.at(frame->round); }
Scalar scalar_by_round(const std::vector<Scalar>& values) { return values.at(frame->round); }

Tensor input(const Sizes& shape, uint64_t seed) { return make_input(*frame, seed, shape, running_dtype); }
Tensor parameter(const Sizes& shape, uint64_t seed) { return input(shape, seed).requires_grad_(); }
Tensor indices(const Sizes& shape, int64_t bound, uint64_t seed) { return make_indices(*frame, seed, shape, bound); }

Tensor seeded_rand(const Sizes& shape, uint64_t seed) {
  manual_seed(seed + frame->round);
  return rand(shape, running_dtype);
}

std::vector<Tensor> sample_inputs(size_t sample) {
  return make_inputs(programs::table_samples().at(sample).sample->inputs, running_dtype);
}

Tensor sample_result(size_t sample, const std::vector<Tensor>& operands) {
  return programs::table_samples().at(sample).sample->call(operands).at(0);
}

Tensor bounded_gradient(const Tensor& loss, const Tensor& parameter) {
  return programs::bounded_gradient(loss, parameter);
}

void observe(const Tensor& tensor) {
  frame->observations.push_back(
      {str("read ", frame->observations.size(), " of round ", frame->round), support::read(tensor)});
}

void observe_count(int64_t count) { frame->observe_count(count); }
void observe_sample(size_t sample, ScalarType dtype) { programs::observe_sample(*frame, sample, dtype); }

}  // namespace weft::replay

int main(int argc, char** argv) try {
  const bool compares_with_seed = argc > 1 && argv[1] == std::string("--as-generated");
  int status = known_programs().empty() ? 1 : 0;
  for (const Program& program : known_programs()) {
    const std::optional<std::string> fault = compares_with_seed ? compare_with_seed(program) : find_mismatch(program);
    std::cout << "seed " << program.seed << ": " << fault.value_or("no fault") << '\n';
    if (fault) status = 1;
  }
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
