#include "jit/cuda/replay.hpp"

#include "jit/tuning/cuda.hpp"

namespace weft::jit::cuda {

Arrays arrays_of(const LibraryLaunch& call, std::span<const int64_t> words) {
  Arrays arrays;
  for (size_t i = 0; i < call.offsets.size(); ++i) arrays.push_back(words[call.first_word + i] + call.offsets[i]);
  return arrays;
}

bool Replay::stays_valid(CallState& call, const Arrays& arrays) {
  const bool was_left_out = call.is_left_out;
  const bool has_moved = std::exchange(call.arrays, arrays) != arrays;
  if (has_moved) {
    call.is_left_out = was_left_out || call.steady_runs < tuning::kRunsBetweenRareMoves;
    call.steady_runs = 0;
  } else if (++call.steady_runs >= tuning::kRunsBeforeReturn) {
    call.is_left_out = false;
  }
  return was_left_out ? call.is_left_out : !has_moved;
}

bool Replay::prepare(std::span<const Command> commands, std::span<const int64_t> words, bool allows_tf32) {
  if (commands.size() < tuning::kFewestCommandsInGraph) return false;
  const bool is_first = calls_.empty();
  calls_.resize(commands.size());
  bool is_valid = std::exchange(allows_tf32_, allows_tf32) == allows_tf32;
  for (size_t i = 0; i < commands.size(); ++i) {
    const auto* const call = std::get_if<LibraryLaunch>(&commands[i].call);
    if (call == nullptr) continue;
    const Arrays arrays = arrays_of(*call, words);
    if (is_first) calls_[i] = {.arrays = arrays, .steady_runs = tuning::kRunsBetweenRareMoves};
    is_valid = stays_valid(calls_[i], arrays) && is_valid;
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
    const bool is_left_out = calls_[first].is_left_out;
    while (end < commands.size() && calls_[end].is_left_out == is_left_out) ++end;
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
