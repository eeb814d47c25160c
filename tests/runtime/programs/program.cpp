#include "tests/runtime/programs/program.hpp"

#include "tests/support/options_guard.hpp"
#include "weft/execution.hpp"

namespace weft::programs {
namespace {

// One draw can miss a cancellation by luck.
constexpr std::array kJitters{9, -10, 11, -12, 13, -14, 15, -16};
// As shares of a tensor's largest element. float64 can spare room for long sums taken in another order.
constexpr double kFloat32Tolerance = 2.5e-5;
constexpr double kFloat64Tolerance = 1e-11;
// Inputs are near 1, so a result much smaller than this is what cancellation left.
constexpr double kSmallestScale = 0.05;

// Programs in the other dtypes use only ops that round alike in any mode.
bool rounds_freely(ScalarType dtype) { return dtype == kFloat32 || dtype == kFloat64; }

}  // namespace

support::Sizes Frame::operator[](const Extents& shape) const {
  support::Sizes sizes;
  for (const Extent& extent : shape) sizes.push_back(extent.by_round[round]);
  return sizes;
}

std::vector<Observation> run(const Program& program, Mode mode, double jitter) {
  const ModeGuard guard(mode);
  std::vector<Observation> observations;
  for (int round = 0; round < program.rounds; ++round) {
    Frame frame{.round = round, .jitter = jitter, .tensors = std::vector<Tensor>(program.slots), .observations = {}};
    for (const Step& step : program.steps) {
      if (std::ranges::all_of(step.operands, [&](Slot slot) { return frame[slot].defined(); })) step.run(frame);
    }
    std::ranges::move(frame.observations, std::back_inserter(observations));
  }
  return observations;
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  out << "# seed " << program.seed << ", " << dtype_name(program.dtype) << '\n';
  for (const Step& step : program.steps) out << step.text << '\n';
  return out;
}

std::optional<std::string> Oracle::find_fault(const jit::Options& options) {
  std::vector<Observation> actual;
  try {
    if (!expected_) expected_ = run(program_, Mode::reference);
    const support::OptionsGuard guard(
        {.isa = options.isa, .disabled_passes = options.disabled_passes, .threads = options.threads});
    const DefaultDeviceGuard device(options.is_cuda() ? Device(kCUDA, options.device) : Device(kCPU));
    actual = run(program_, Mode::fused);
  } catch (const std::exception& error) {
    return str(expected_ ? "fused" : "reference", " mode threw: ", error.what());
  }
  if (actual.size() != expected_->size()) return "the modes disagree on which gradients exist";

  for (size_t i = 0; i < actual.size(); ++i) {
    const support::Values& expected = (*expected_)[i].values;
    support::Tolerance tolerance;
    if (rounds_freely(program_.dtype)) {
      const double scale = std::max(kSmallestScale, support::largest_finite(expected));
      tolerance.absolute = (program_.dtype == kFloat32 ? kFloat32Tolerance : kFloat64Tolerance) * scale;
      if (!difference(actual[i].values, expected, tolerance)) continue;
      tolerance.absolute += 4 * sensitivity(i);
    }
    if (const auto fault = difference(actual[i].values, expected, tolerance)) return str(actual[i].label, ": ", *fault);
  }
  return std::nullopt;
}

double Oracle::sensitivity(size_t observation) {
  while (disturbed_.size() < kJitters.size())
    disturbed_.push_back(run(program_, Mode::reference, kJitters[disturbed_.size()]));
  const std::vector<double>& before = (*expected_)[observation].values.elements;
  double most = 0;
  for (const std::vector<Observation>& disturbed : disturbed_) {
    const std::vector<double>& after = disturbed[observation].values.elements;
    for (size_t i = 0; i < before.size(); ++i) most = std::max(most, support::distance(before[i], after[i]));
  }
  return most;
}

Program shrink(Program program, const std::function<bool(const Program&)>& fails) {
  for (size_t known = SIZE_MAX; program.steps.size() < known;) {
    known = program.steps.size();
    for (int64_t step = std::ssize(program.steps) - 1; step >= 0; --step) {
      Program shorter = program;
      shorter.steps.erase(shorter.steps.begin() + step);
      if (fails(shorter)) program = std::move(shorter);
    }
  }
  return program;
}

}  // namespace weft::programs
