#include <algorithm>
#include <map>
#include <numeric>

#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "jit/simplify/timeline.hpp"

namespace weft::jit {
namespace {

// The turn is the level after which most bytes are alive: in a training step, the end of the forward pass.
class SegmentRecomputer {
 public:
  SegmentRecomputer(Graph graph, const MemoryTuning& tuning)
      : graph_(std::move(graph)), tuning_(tuning), timeline_(graph_) {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      levels_ = std::max(levels_, level(id) + 1);
      for (size_t position = 0; position < value_operands(graph_[id]) && timeline_.owner(id) == id; ++position)
        uses_.push_back({.user = id, .position = position, .owner = timeline_.owner(graph_[id].operands[position])});
    }
  }

  Graph run() && {
    const std::vector<int32_t> last_use = last_uses(levels_);
    const std::vector<int64_t> alive = bytes_alive(last_use);
    const auto turn = static_cast<int32_t>(std::ranges::max_element(alive) - alive.begin());
    last_early_use_ = last_uses(turn);
    choose_cuts(turn, last_use);

    std::vector<std::vector<Use>> late_uses(cuts_.size());
    for (const Use& use : uses_) {
      if (level(use.user) > turn && !is_kept(use.owner)) late_uses[segment_of(use.owner)].push_back(use);
    }
    for (const std::vector<Use>& uses : late_uses) recompute(uses);
    return sorted_graph(graph_.nodes, graph_);
  }

 private:
  struct Use {
    NodeId user = 0;
    size_t position = 0;
    NodeId owner = 0;
  };

  int32_t level(NodeId id) const { return timeline_[id].level; }
  size_t segment_of(NodeId id) const { return std::ranges::lower_bound(cuts_, level(id)) - cuts_.begin(); }

  int64_t bytes_of(NodeId id) const {
    const GraphNode& node = graph_[id];
    if (node.operands.empty() || is_view(node.op.primitive)) return 0;
    return std::min(numel_hint(node.shape), int64_t{1} << 40) * elementSize(node.op.dtype);
  }

  // By node: the level of its last use up to `end`.
  std::vector<int32_t> last_uses(int32_t end) const {
    std::vector<int32_t> last(graph_.size());
    for (const Use& use : uses_) {
      if (level(use.user) <= end) last[use.owner] = std::max(last[use.owner], level(use.user));
    }
    return last;
  }

  // By level: the bytes that are computed by then, and used after it.
  std::vector<int64_t> bytes_alive(const std::vector<int32_t>& last_use) const {
    std::vector<int64_t> bytes(levels_);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (last_use[id] <= level(id)) continue;
      bytes[level(id)] += bytes_of(id);
      bytes[last_use[id]] -= bytes_of(id);
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
  }

  // The segments save about equally much. Near each boundary, the cut goes where the fewest bytes cross it.
  void choose_cuts(int32_t turn, const std::vector<int32_t>& last_use) {
    std::vector<int64_t> saved(turn + 1);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (level(id) <= turn && last_use[id] > turn) saved[level(id)] += bytes_of(id);
    }
    std::partial_sum(saved.begin(), saved.end(), saved.begin());
    const std::vector<int64_t> crossing = bytes_alive(last_early_use_);
    const int64_t share = saved.back() / tuning_.segments;
    for (int64_t boundary = 1; boundary < tuning_.segments; ++boundary) {
      const auto level_at = [&](int64_t bytes) { return std::ranges::lower_bound(saved, bytes) - saved.begin(); };
      const auto first = crossing.begin() + level_at((boundary * share) - (share / 2));
      const auto end = crossing.begin() + level_at((boundary * share) + (share / 2));
      const auto cut = static_cast<int32_t>(std::min_element(first, end) - crossing.begin());
      if (first < end && cut < turn) cuts_.push_back(cut);
    }
  }

  // The last segment is kept whole, since it is needed at once.
  bool is_kept(NodeId owner) const {
    const size_t segment = segment_of(owner);
    const GraphNode& node = graph_[owner];
    // Keeping a barrier would keep the whole of its source.
    const bool is_small = node.op.primitive != Primitive::barrier && numel_hint(node.shape) < tuning_.fewest_elements;
    return segment == cuts_.size() || last_early_use_[owner] > cuts_[segment] || node.operands.empty() || is_small;
  }

  void recompute(const std::vector<Use>& uses) {
    if (uses.empty()) return;
    const Moment moment = timeline_[std::ranges::min(uses, {}, [&](const Use& use) { return level(use.user); }).user];
    const auto is_source = [&](NodeId id) { return timeline_.owner(id) == id && is_kept(id); };
    std::map<NodeId, NodeId> copies;
    std::vector<NodeId> stack;
    stack.reserve(uses.size());
    for (const Use& use : uses) stack.push_back(graph_[use.user].operands[use.position]);
    while (!stack.empty()) {
      const NodeId id = stack.back();
      stack.pop_back();
      if (copies.emplace(id, kNoNode).second && !is_source(id))
        stack.insert(stack.end(), graph_[id].operands.begin(), graph_[id].operands.end());
    }
    for (auto& [id, copy] : copies) {
      if (is_source(id)) {
        copy = delayed(graph_, id, moment);
        continue;
      }
      GraphNode node = graph_[id];
      for (NodeId& operand : node.operands) operand = copies.at(operand);
      copy = graph_.append(std::move(node));
    }
    for (const Use& use : uses) {
      NodeId& operand = graph_.nodes[use.user].operands[use.position];
      operand = copies.at(operand);
    }
  }

  Graph graph_;
  const MemoryTuning& tuning_;
  Timeline timeline_;
  int32_t levels_ = 1;
  std::vector<Use> uses_;
  std::vector<int32_t> last_early_use_;  // By node: its last use up to the turn.
  std::vector<int32_t> cuts_;            // The last level of each segment but the last.
};

}  // namespace

Graph recompute_segments(Graph graph, const Target& target) {
  if (target.memory.segments < 2) return graph;
  return SegmentRecomputer(std::move(graph), target.memory).run();
}

}  // namespace weft::jit
