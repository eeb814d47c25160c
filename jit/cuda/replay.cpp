#include "jit/cuda/replay.hpp"

#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {

Matrices matrices_of(const GemmCall& call, std::span<const int64_t> words) {
  Matrices matrices{};
  for (size_t i = 0; i < matrices.size(); ++i) matrices[i] = words[call.first_word + i] + call.offsets[i];
  return matrices;
}

bool Replay::stays_valid(GemmState& gemm, const Matrices& matrices) {
  const bool was_left_out = gemm.is_left_out;
  const bool has_moved = std::exchange(gemm.matrices, matrices) != matrices;
  if (has_moved) {
    gemm.is_left_out = was_left_out || gemm.steady_runs < tuning::kRunsBetweenRareMoves;
    gemm.steady_runs = 0;
  } else if (++gemm.steady_runs >= tuning::kRunsBeforeReturn) {
    gemm.is_left_out = false;
  }
  return was_left_out ? gemm.is_left_out : !has_moved;
}

bool Replay::prepare(std::span<const Command> commands, std::span<const int64_t> words, bool allows_tf32) {
  if (commands.size() < tuning::kFewestCommandsInGraph) return false;
  const bool is_first = gemms_.empty();
  gemms_.resize(commands.size());
  bool is_valid = std::exchange(allows_tf32_, allows_tf32) == allows_tf32;
  for (size_t i = 0; i < commands.size(); ++i) {
    const auto* const gemm = std::get_if<GemmCall>(&commands[i].call);
    if (gemm == nullptr) continue;
    const Matrices matrices = matrices_of(*gemm, words);
    if (is_first) gemms_[i] = {.matrices = matrices, .steady_runs = tuning::kRunsBetweenRareMoves};
    is_valid = stays_valid(gemms_[i], matrices) && is_valid;
  }
  if (!is_valid) {
    segments_.clear();
    valid_runs_ = 0;
  }
  return ++valid_runs_ >= tuning::kRunsBeforeCapture;
}

void Replay::capture(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue) {
  std::vector<Segment> segments;
  for (size_t first = 0, end = 0; first < commands.size(); first = end) {
    const bool is_left_out = gemms_[first].is_left_out;
    while (end < commands.size() && gemms_[end].is_left_out == is_left_out) ++end;
    Segment& segment = segments.emplace_back(Segment{.first = first, .end = end, .graph = nullptr});
    if (is_left_out || end - first < tuning::kFewestCommandsInGraph) continue;
    segment.graph = stream.capture([&] { std::ranges::for_each(commands.subspan(first, end - first), issue); });
  }
  segments_ = std::move(segments);
}

void Replay::run(kernels::cuda::Stream& stream, std::span<const Command> commands, const Issue& issue) {
  if (segments_.empty()) capture(stream, commands, issue);
  for (const Segment& segment : segments_) {
    if (segment.graph) {
      stream.launch(segment.graph);
    } else {
      std::ranges::for_each(commands.subspan(segment.first, segment.end - segment.first), issue);
    }
  }
}

}  // namespace weft::jit::cuda
