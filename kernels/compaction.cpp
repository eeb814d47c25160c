#include "kernels/compaction.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "kernels/compaction_vector.hpp"
#include "kernels/threads.hpp"
#include "kernels/tuning.hpp"

namespace weft::kernels {
namespace {

int64_t count_selected(const uint8_t* mask, int64_t rows) {
  // A block's count fits in a byte, and its fixed length lets the compiler vectorise it.
  constexpr int64_t kBlock = 128;
  int64_t count = 0;
  for (; rows >= kBlock; rows -= kBlock, mask += kBlock) {
    uint8_t in_block = 0;
    for (int64_t i = 0; i < kBlock; ++i) in_block += mask[i];
    count += in_block;
  }
  return std::accumulate(mask, mask + rows, count);
}

// The first row in [row, end) where the mask is `value`, or else `end`.
int64_t find(const uint8_t* mask, int64_t row, int64_t end, uint8_t value) {
  const void* const found = row < end ? std::memchr(mask + row, value, end - row) : nullptr;
  return found == nullptr ? end : static_cast<const uint8_t*>(found) - mask;
}

class Mover {
 public:
  Mover(Movement movement, const Selection& selection)
      : movement_(movement),
        selection_(selection),
        row_bytes_(movement == Movement::positions ? int64_t{sizeof(int64_t)} : selection.row_bytes) {}

  void run(const std::byte* from, std::byte* to) const {
    if (row_bytes_ == 0) return;
    const RowRange whole{.mask = selection_.mask,
                         .from = from,
                         .to = to,
                         .end_row = selection_.wide_rows,
                         .end_packed_row = selection_.packed_rows};
    const int64_t tasks = std::min({whole.end_row * row_bytes_ / tuning::kLeastCompactedBytesPerTask, whole.end_row,
                                    tuning::kCompactionTasksPerThread * selection_.threads});
    if (selection_.threads > 1 && tasks > 1) {
      move_in_parallel(whole, tasks);
    } else {
      move(whole);
    }
  }

 private:
  // Counting first tells each task where its packed rows begin and end.
  void move_in_parallel(const RowRange& whole, int64_t tasks) const {
    const auto first_row = [&](int64_t task) { return whole.end_row * task / tasks; };
    const auto workers = static_cast<int>(std::min<int64_t>(selection_.threads, tasks));
    std::vector<int64_t> starts(tasks + 1);
    parallel_for(tasks - 1, workers, [&](int64_t task, int /*worker*/) {
      starts[task + 1] = count_selected(whole.mask + first_row(task), first_row(task + 1) - first_row(task));
    });
    for (int64_t task = 1; task < tasks; ++task)
      starts[task] = std::min(starts[task - 1] + starts[task], whole.end_packed_row);
    starts.back() = whole.end_packed_row;

    parallel_for(tasks, workers, [&](int64_t task, int /*worker*/) {
      RowRange part = whole;
      part.row = first_row(task);
      part.end_row = first_row(task + 1);
      part.packed_row = starts[task];
      part.end_packed_row = starts[task + 1];
      move(part);
    });
  }

  // The vector loop goes first. The rest is copied one run of consecutive selected rows at a time.
  void move(const RowRange& range) const {
    auto [mask, from, to, row, end_row, packed_row, end_packed_row] =
        move_vectors(movement_, selection_.isa, row_bytes_, range);
    while (row < end_row && packed_row < end_packed_row) {
      const int64_t first = find(mask, row, end_row, 1);
      const int64_t count = find(mask, first, std::min(end_row, first + end_packed_row - packed_row), 0) - first;
      switch (movement_) {
        case Movement::compact:
          std::memcpy(to + (packed_row * row_bytes_), from + (first * row_bytes_), count * row_bytes_);
          break;
        case Movement::positions: {
          int64_t* const numbers = reinterpret_cast<int64_t*>(to) + packed_row;
          std::iota(numbers, numbers + count, first);
          break;
        }
        case Movement::spread:
          clear(to, row, first);
          std::memcpy(to + (first * row_bytes_), from + (packed_row * row_bytes_), count * row_bytes_);
          break;
      }
      row = first + count;
      packed_row += count;
    }
    if (movement_ == Movement::spread) {
      clear(to, row, end_row);
    } else {
      clear(to, packed_row, end_packed_row);
    }
  }

  void clear(std::byte* rows, int64_t first, int64_t end) const {
    if (first < end) std::memset(rows + (first * row_bytes_), 0, (end - first) * row_bytes_);
  }

  Movement movement_;
  const Selection& selection_;
  int64_t row_bytes_;
};

}  // namespace

void compact(const Selection& selection, const std::byte* wide, std::byte* packed) {
  Mover(Movement::compact, selection).run(wide, packed);
}

void selected_positions(const Selection& selection, int64_t* packed) {
  Mover(Movement::positions, selection).run(nullptr, reinterpret_cast<std::byte*>(packed));
}

void spread(const Selection& selection, const std::byte* packed, std::byte* wide) {
  Mover(Movement::spread, selection).run(packed, wide);
}

}  // namespace weft::kernels
