// How much work a thread may leave pending before it must run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "kernels/memory.hpp"
#include "trace/node.hpp"

namespace weft::runtime {

// Measures the growth of this thread's live nodes and of the process's tensor memory above their low-water marks.
class Budget {
 public:
  // Call at each op. This limit is for loops that have no backward pass, so it is far above any usual step.
  bool is_spent() {
    constexpr Level kLimit{.nodes = 256'000, .bytes = int64_t{512} << 20};
    const Level now = Level::now();
    floor_.lower_to(now);
    low_since_backward_.lower_to(now);
    return now.exceeds(floor_, kLimit);
  }

  // Call after each backward pass. Only what earlier passes left behind counts, so one large step stays whole.
  bool is_spent_by_earlier_steps() {
    constexpr Level kLimit{.nodes = 16'000, .bytes = int64_t{128} << 20};
    const Level left_behind = std::exchange(low_since_backward_, Level::now());
    step_floor_.lower_to(left_behind);
    return left_behind.exceeds(step_floor_, kLimit);
  }

  void note_step_finished() { step_floor_ = low_since_backward_ = Level::now(); }
  void note_everything_computed() { floor_ = Level::now(); }

 private:
  struct Level {
    int64_t nodes = INT64_MAX;
    int64_t bytes = INT64_MAX;

    static Level now() { return {.nodes = trace::live_nodes(), .bytes = kernels::bytes_in_use()}; }
    void lower_to(Level other) {
      *this = {.nodes = std::min(nodes, other.nodes), .bytes = std::min(bytes, other.bytes)};
    }
    bool exceeds(Level floor, Level limit) const {
      return nodes - floor.nodes > limit.nodes || bytes - floor.bytes > limit.bytes;
    }
  };

  Level floor_;
  Level step_floor_;
  Level low_since_backward_;
};

}  // namespace weft::runtime
