// Bounds peak memory. Running every kernel as early as possible would keep all the temporaries of a long program alive
// at once. So the program is split into segments, and no kernel moves to a launch before its own segment. A segment
// ends once enough of its temporaries have died.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "jit/schedule/schedule.hpp"
#include "jit/schedule/size_math.hpp"

namespace weft::jit {

inline bool is_matmul_or_library(const Kernel& kernel) {
  return kernel.kind == KernelKind::matmul || kernel.kind == KernelKind::library;
}

// Whether it is a short loop that waits for nothing, such as the one for a batch norm's scales. It can run at any time.
inline bool is_small_prelude(const Kernel& kernel, const Target& target) {
  return kernel.kind == KernelKind::loop && kernel.size_sources.empty() && kernel.earlier_readers.empty() &&
         planning_size(trace::numel(kernel.extents)) <= target.fusion.most_prelude_points &&
         std::ranges::all_of(kernel.operands, [](const Operand& operand) { return operand.writers.empty(); });
}

class Segments {
 public:
  explicit Segments(const Schedule& schedule)
      : schedule_(schedule), last_user_(schedule.buffers.size()), first_launch_(schedule.buffers.size(), kNone) {
    for (KernelId id = 0; id < std::ssize(schedule.kernels); ++id) {
      for (const Operand& operand : schedule.kernels[id].operands) {
        if (is_temporary(operand)) last_user_[operand.buffer] = id;
      }
    }
  }

  int32_t first_launch() const { return start_; }
  int32_t end_launch() const { return end_; }

  // Whether the kernel is the last to read more bytes of temporaries than it writes. Running it early costs no memory.
  bool shrinks_memory(KernelId id) const {
    int64_t freed = 0;
    int64_t written = 0;
    for (const Operand& operand : schedule_.kernels[id].operands) {
      if (operand.buffer == kNone) continue;
      const int64_t bytes = std::min(planning_size(schedule_.buffers[operand.buffer].bytes), int64_t{1} << 40);
      if (operand.writes()) {
        written += bytes;
      } else if (is_temporary(operand) && last_user_[operand.buffer] == id) {
        freed = std::max(freed, bytes);
      }
    }
    return freed > written;
  }

  void note(KernelId id, int32_t launch) {
    end_ = std::max(end_, launch + 1);
    for (const Operand& operand : schedule_.kernels[id].operands) {
      if (!is_temporary(operand)) continue;
      int32_t& born = first_launch_[operand.buffer];
      if (born == kNone) born = launch;
      if (last_user_[operand.buffer] != id) continue;
      last_user_[operand.buffer] = kNone;
      // A temporary that lives within one launch is taken to need only scratch.
      if (born >= start_ && born != launch)
        spent_bytes_ += std::min(planning_size(schedule_.buffers[operand.buffer].bytes),
                                 schedule_.target.fusion.most_bytes_side_by_side + 1);
      ++spent_buffers_;
    }
    if (spent_bytes_ <= schedule_.target.fusion.most_bytes_side_by_side ||
        spent_buffers_ < schedule_.target.fusion.few_buffers_in_segment || awaits_epilogue(schedule_.kernels[id]))
      return;
    is_overdue_ = false;
    start_ = end_;
    spent_bytes_ = spent_buffers_ = 0;
  }

 private:
  // A segment that is due to end at a matmul or a library kernel takes one more kernel, which may be its epilogue.
  // Small preludes do not count.
  bool awaits_epilogue(const Kernel& kernel) {
    if (schedule_.target.is_cuda()) return false;
    if (!std::exchange(is_overdue_, true)) return is_matmul_or_library(kernel);
    return is_small_prelude(kernel, schedule_.target);
  }

  bool is_temporary(const Operand& operand) const {
    return operand.buffer != kNone && schedule_.buffers[operand.buffer].kind == BufferKind::temporary;
  }

  const Schedule& schedule_;
  std::vector<KernelId> last_user_;  // By buffer, as is the next.
  std::vector<int32_t> first_launch_;
  int32_t start_ = 0, end_ = 0;
  int64_t spent_bytes_ = 0, spent_buffers_ = 0;
  bool is_overdue_ = false;
};

}  // namespace weft::jit
