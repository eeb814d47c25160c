#include "tests/runtime/programs/oracle.hpp"

#include "tests/ops/outcome.hpp"
#include "tests/support/options_guard.hpp"

namespace weft::programs {
namespace {

constexpr std::array<int16_t, 4> kThreadCounts{1, 2, 3, 8};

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

std::vector<Setting> settings_to_try(kernels::Isa isa, uint64_t seed) {
  std::vector<Setting> list;
  const auto add = [&]() -> Setting& {
    const int16_t threads = kThreadCounts[(seed + list.size()) % kThreadCounts.size()];
    return list.emplace_back(Setting{.options = {.isa = isa, .threads = threads}});
  };
  while (list.size() < kThreadCounts.size()) add();
  add().mode = Mode::eager;
  add().options.saves_any_memory = true;
  for (const support::GuardedEnd end : support::kGuardedEnds) add().guarded_end = end;
  for (size_t pass = 0; pass < jit::kPassNames.size(); ++pass) {
    // That one is a GPU's alone.
    if (static_cast<jit::Pass>(pass) != jit::Pass::replay) add().options.disable(static_cast<jit::Pass>(pass));
  }
  return list;
}

std::ostream& operator<<(std::ostream& out, const Setting& setting) {
  out << support::describe(setting.options) << (setting.mode == Mode::eager ? " WEFT_MODE=eager" : "");
  return out << (setting.guarded_end ? ", between guard pages" : "");
}

std::optional<std::string> Oracle::find_mismatch(const Setting& setting) {
  const jit::Options& options = setting.options;
  std::vector<Observation> actual;
  try {
    if (!expected_) expected_ = run(program_, Mode::reference);
    jit::Options of_process = options;
    of_process.device = -1;
    of_process.verifies = true;
    const support::OptionsGuard guard(of_process);
    const DefaultDeviceGuard device(options.is_cuda() ? Device(kCUDA, options.device) : Device(kCPU));
    std::optional<support::GuardPageAllocator> allocator;
    if (setting.guarded_end) allocator.emplace(*setting.guarded_end);
    actual = run(program_, setting.mode);
  } catch (const std::exception& error) {
    return str(expected_ ? "it" : "reference mode", " threw: ", error.what());
  }
  if (actual.size() != expected_->size()) return "the modes disagree on which gradients exist";

  for (size_t i = 0; i < actual.size(); ++i) {
    const support::Values& expected = (*expected_)[i].values;
    if (const std::optional<ScalarType> dtype = actual[i].table_dtype) {
      if (const auto mismatch = op_table::difference({actual[i].values}, {expected}, *dtype))
        return str(actual[i].label, " on ", *dtype, ": ", *mismatch);
      continue;
    }
    support::Tolerance tolerance;
    if (rounds_freely(program_.dtype)) {
      const double scale = std::max(kSmallestScale, support::largest_finite(expected));
      tolerance.absolute = (program_.dtype == kFloat32 ? kFloat32Tolerance : kFloat64Tolerance) * scale;
      if (!difference(actual[i].values, expected, tolerance)) continue;
      tolerance.absolute += 4 * sensitivity(i);
    }
    if (const auto mismatch = difference(actual[i].values, expected, tolerance))
      return str(actual[i].label, ": ", *mismatch);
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
