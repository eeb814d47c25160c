// How much work a thread may leave pending before it must run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>

#include "autograd/grad_node.hpp"
#include "kernels/memory.hpp"
#include "trace/node.hpp"

namespace weft::runtime {

// Measures the growth of this thread's live nodes and of the process's tensor memory above their low-water marks.
class Budget {
 public:
  // Call at each op, with its node. The limits are for loops that have no backward pass.
  bool is_spent(const trace::Node& latest) {
    // The first is far above any usual training step. Work with no gradient gains little from a plan of over the
    // second.
    constexpr Level kLimit{.nodes = 256'000, .bytes = int64_t{512} << 20};
    constexpr int64_t kNodesWithoutGradient = 8'000;
    const Level now = Level::now();
    if (now.nodes <= nodes_at_evaluation_) note_evaluation();
    floor_.lower_to(now);
    low_since_backward_.lower_to(now);
    const int64_t growth = now.nodes - nodes_at_evaluation_;
    if (growth <= kNodesWithoutGradient || grad_nodes_at_evaluation_ != ad::grad_nodes_made()) [[likely]]
      return now.exceeds(floor_, kLimit);
    // Stopping a loop at the same op each time gives the same graph each time, which is compiled once.
    const Site site{.primitive = latest.op.primitive,
                    .scalar_op = latest.op.scalar_op,
                    .is_update = latest.is_update.load(std::memory_order_relaxed)};
    if (last_stop_ && site != *last_stop_ && growth <= 2 * kNodesWithoutGradient) return false;
    last_stop_ = site;
    return true;
  }

  // Call after each backward pass. Returns whether the pending passes have saved so much that no other should share
  // their plan, which would hold all their activations at once.
  bool add_saved_bytes(int64_t bytes) {
    const int64_t nodes = trace::live_nodes();
    nodes_if_run_ = std::midpoint(std::min(low_since_backward_.nodes, nodes), nodes);
    return (saved_bytes_ += bytes) > kMostSavedBytes;
  }

  // Call before each backward pass. If it returns true, the caller runs the earlier ones.
  bool must_run_earlier_passes() {
    if (low_since_backward_.nodes <= nodes_if_run_) saved_bytes_ = 0;
    if (saved_bytes_ <= kMostSavedBytes) return false;
    saved_bytes_ = 0;
    return is_accumulating_ = true;
  }

  // Whether this step has had several large passes. Each later one then runs as soon as it is recorded.
  bool is_accumulating() const { return is_accumulating_; }

  // Call after each backward pass. Only what earlier passes left behind counts, so one large step stays whole.
  bool is_spent_by_earlier_steps() {
    constexpr Level kLimit{.nodes = 16'000, .bytes = int64_t{128} << 20};
    const Level left_behind = std::exchange(low_since_backward_, Level::now());
    step_floor_.lower_to(left_behind);
    return left_behind.exceeds(step_floor_, kLimit);
  }

  void note_step_finished() {
    step_floor_ = low_since_backward_ = Level::now();
    saved_bytes_ = 0;
    note_evaluation();
  }
  void note_end_of_step() { is_accumulating_ = false; }
  void note_everything_computed() {
    floor_ = Level::now();
    note_evaluation();
  }
  void note_evaluation() {
    nodes_at_evaluation_ = trace::live_nodes();
    grad_nodes_at_evaluation_ = ad::grad_nodes_made();
  }

 private:
  // A pass that saves this much takes about a millisecond, so a plan of its own costs it little.
  static constexpr int64_t kMostSavedBytes = int64_t{2} << 20;

  struct Site {
    trace::Primitive primitive;
    trace::ScalarOp scalar_op;
    bool is_update;

    bool operator==(const Site&) const = default;
  };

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
  int64_t nodes_at_evaluation_ = INT64_MAX;  // Or the fewest since then.
  uint32_t grad_nodes_at_evaluation_ = 0;
  std::optional<Site> last_stop_;
  int64_t saved_bytes_ = 0;
  int64_t nodes_if_run_ = 0;  // With no more live nodes than this, a read has computed the last backward pass.
  bool is_accumulating_ = false;
};

}  // namespace weft::runtime
