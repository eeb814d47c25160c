#include "tests/runtime/programs/program.hpp"

#include <set>

#include "tests/runtime/ops/outcome.hpp"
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

std::vector<Observation> run_rounds(const Program& program, Mode mode, double jitter, std::vector<bool>& was_skipped) {
  const ModeGuard guard(mode);
  std::vector<Observation> observations;
  for (int round = 0; round < program.rounds; ++round) {
    Frame frame{.round = round, .jitter = jitter, .tensors = std::vector<Tensor>(program.slots), .observations = {}};
    for (size_t i = 0; i < program.steps.size(); ++i) {
      if (std::ranges::all_of(program.steps[i].operands, [&](Slot slot) { return frame[slot].defined(); })) {
        program.steps[i].run(frame);
      } else {
        was_skipped[i] = true;
      }
    }
    std::ranges::move(frame.observations, std::back_inserter(observations));
  }
  return observations;
}

// Only a step that is sometimes skipped tests its operands.
std::vector<std::string> statements_of(const Program& program) {
  std::vector<bool> may_be_skipped(program.steps.size());
  try {
    run_rounds(program, Mode::reference, 0, may_be_skipped);
  } catch (const std::exception&) {
    may_be_skipped.assign(program.steps.size(), true);
  }
  std::vector<std::string> lines;
  for (const Step& step : program.steps) {
    const bool is_tested = may_be_skipped[lines.size()];
    std::string& line =
        lines.emplace_back(is_tested ? str("if (are_defined(", ArrayRef<Slot>(step.operands), ")) ") : "");
    line += step.text;
    std::ranges::replace(line, '[', '{');
    std::ranges::replace(line, ']', '}');
  }
  return lines;
}

std::set<std::string> tensor_names_in(const std::vector<std::string>& lines) {
  std::set<std::string> names;
  for (std::string line : lines) {
    std::ranges::replace_if(line, [](unsigned char symbol) { return std::isalnum(symbol) == 0; }, ' ');
    std::istringstream words(line);
    for (std::string word; words >> word;) {
      if (word.size() > 1 && word[0] == 't' && std::isdigit(word[1]) != 0) names.insert(word);
    }
  }
  return names;
}

}  // namespace

support::Sizes Frame::operator[](const Extents& shape) const {
  support::Sizes sizes;
  for (const Extent& extent : shape) sizes.push_back(extent.by_round[round]);
  return sizes;
}

void Frame::observe_count(int64_t count) {
  observations.push_back({"a size", {.dtype = kInt64, .sizes = {}, .elements = {static_cast<double>(count)}}});
}

std::vector<Observation> run(const Program& program, Mode mode, double jitter) {
  std::vector<bool> was_skipped(program.steps.size());
  return run_rounds(program, mode, jitter, was_skipped);
}

std::string_view constant_name(ScalarType dtype) {
  switch (dtype) {
    case kBool: return "kBool";
    case kUInt8: return "kUInt8";
    case kInt8: return "kInt8";
    case kInt16: return "kInt16";
    case kInt32: return "kInt32";
    case kInt64: return "kInt64";
    case kFloat16: return "kFloat16";
    case kBFloat16: return "kBFloat16";
    case kFloat32: return "kFloat32";
    case kFloat64: return "kFloat64";
    case kComplexFloat: return "kComplexFloat";
    case kComplexDouble: break;
  }
  return "kComplexDouble";
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  out << "#include \"tests/replay/replay.hpp\"\n\nconst Replay kSeed" << program.seed << "(" << program.seed << ", "
      << constant_name(program.dtype) << ", /*rounds=*/" << program.rounds << ", [] {\n";
  const std::vector<std::string> lines = statements_of(program);
  const std::set<std::string> names = tensor_names_in(lines);
  for (const std::string& each : names) out << (each == *names.begin() ? "  Tensor " : ", ") << each;
  out << (names.empty() ? "" : ";\n");
  for (const std::string& line : lines) out << "  " << line << ";\n";
  return out << "});\n";
}

std::ostream& operator<<(std::ostream& out, const Setting& setting) {
  out << support::describe(setting.options) << (setting.mode == Mode::eager ? " WEFT_MODE=eager" : "");
  return out << (setting.guarded_end ? ", between guard pages" : "");
}

std::optional<std::string> Oracle::find_fault(const Setting& setting) {
  const jit::Options& options = setting.options;
  std::vector<Observation> actual;
  try {
    if (!expected_) expected_ = run(program_, Mode::reference);
    const support::OptionsGuard guard(
        {.isa = options.isa, .disabled_passes = options.disabled_passes, .threads = options.threads});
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
      if (const auto fault = op_table::difference({actual[i].values}, {expected}, *dtype))
        return str(actual[i].label, " on ", *dtype, ": ", *fault);
      continue;
    }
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
