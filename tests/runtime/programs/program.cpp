#include "tests/runtime/programs/program.hpp"

#include <set>

#include "weft/execution.hpp"

namespace weft::programs {
namespace {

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
    case kUInt16: return "kUInt16";
    case kUInt32: return "kUInt32";
    case kUInt64: return "kUInt64";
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

}  // namespace weft::programs
