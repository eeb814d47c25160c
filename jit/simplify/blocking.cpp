#include <algorithm>
#include <map>
#include <set>

#include "jit/schedule/primitive_kernels.hpp"
#include "jit/simplify/block_rounds.hpp"
#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"

namespace weft::jit {
namespace {

constexpr int64_t kMostCounted = int64_t{1} << 56;

// An estimate, if the shape is symbolic.
int64_t bytes_of(const GraphNode& node) {
  return std::min(numel_hint(node.shape), kMostCounted) * elementSize(node.op.dtype);
}

// A mask's rows are estimated at half of all, but may as well be nearly all.
int64_t most_likely_bytes(const GraphNode& node) {
  const int64_t most = upper_bound(trace::numel(node.shape));
  return most / 4 <= numel_hint(node.shape) ? std::min(most, kMostCounted) * elementSize(node.op.dtype)
                                            : bytes_of(node);
}

int64_t nearest_count(int64_t bytes, int64_t block_bytes) { return (bytes + (block_bytes / 2)) / block_bytes; }

class Blocker {
 public:
  Blocker(Graph graph, const Target& target) : graph_(std::move(graph)), target_(target), tuning_(target.memory) {}

  Graph run() && {
    // Unrolling adds nodes out of order, and the search for the next regions needs them sorted.
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!block_result(id)) continue;
      graph_ = sorted_graph(graph_.nodes, graph_);
      id = -1;
    }
    std::vector<std::pair<Region, int64_t>> regions;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (auto region = region_before(id)) regions.push_back(std::move(*region));
    }
    for (const auto& [region, blocks] : regions) unroll_blocks(graph_, region, blocks, target_);
    return regions.empty() ? std::move(graph_) : sorted_graph(graph_.nodes, graph_);
  }

 private:
  int64_t count_blocks(const Region& region, int64_t bytes, int64_t block_bytes) const {
    return std::min({nearest_count(bytes, block_bytes), tuning_.most_blocks, size_hint(units_of(graph_, region))});
  }

  // Whether the scheduler will run the region as one fusion group, whose blocks stay in cache.
  bool is_fused_by_rows(const Region& region) const {
    const auto fuses = [&](const auto& member) {
      const GraphNode& node = graph_[member.first];
      const bool is_total = member.second.result == kUncut;
      if (node.op.primitive == Primitive::matmul)
        return !is_total && bytes_of(graph_[node.operands[1]]) <= target_.matmul.most_fused_weight_bytes;
      return !is_total || !trace::is_scatter(node.op.primitive) ||
             is_long_scatter(graph_[node.operands[0]].shape, node.shape, target_);
    };
    return !target_.options.saves_any_memory && std::ranges::all_of(region.members, fuses);
  }

  // Cuts a large matmul's result by rows, with all the work that reads it. Returns whether it did.
  bool block_result(NodeId seed) {
    if (graph_[seed].op.primitive != Primitive::matmul) return false;
    const auto earlier = block_bytes_by_origin_.find(graph_[seed].origin);
    const bool is_block = earlier != block_bytes_by_origin_.end();
    const int64_t bytes = is_block ? bytes_of(graph_[seed]) : most_likely_bytes(graph_[seed]);
    if (is_block ? nearest_count(bytes, earlier->second) < 2 : bytes < tuning_.fewest_blocked_result_bytes)
      return false;
    if (left_whole_.contains({graph_[seed].origin, bytes})) return false;
    std::vector<Region> rounds = rounds_of_blocks(graph_, seed, tuning_);
    // The later rounds compute their own copies, so they need nothing of this one but its exits.
    if (!rounds.empty() && is_fused_by_rows(rounds.front())) rounds.erase(rounds.begin());

    const int64_t elements = numel_hint(graph_[seed].shape);
    bool shrinks = false;
    int64_t block_bytes = is_block ? earlier->second : tuning_.result_block_bytes;
    for (const Region& region : rounds) {
      for (const NodeId id : region.exits) {
        // If all that leaves the regions is as large, blocks save nothing.
        shrinks = shrinks || !is_large_beside(graph_[id], elements);
        // Each block reads and writes the whole of a total.
        if (region.members.at(id).result == kUncut) block_bytes = std::max(block_bytes, bytes_of(graph_[id]) / 2);
      }
    }
    const auto is_one_block = [&](const Region& region) { return count_blocks(region, bytes, block_bytes) < 2; };
    if (!shrinks || std::ranges::any_of(rounds, is_one_block)) {
      left_whole_.emplace(graph_[seed].origin, bytes);
      return false;
    }
    for (const Region& region : rounds) {
      for (const auto& [id, dims] : region.members) {
        if (graph_[id].op.primitive != Primitive::matmul) continue;
        int64_t& wanted = block_bytes_by_origin_[graph_[id].origin];
        wanted = std::max({wanted, block_bytes, bytes_of(graph_[id]) / tuning_.most_blocks});
      }
    }
    for (const Region& region : rounds)
      unroll_blocks(graph_, region, count_blocks(region, bytes, block_bytes), target_);
    return true;
  }

  // Adds the large operands that each block can compute for itself, such as a gather or a cast.
  bool add_cheap_sources(int64_t elements, Region& region) const {
    for (auto member = region.members.end(); member != region.members.begin();) {
      --member;
      const NodeIds& operands = graph_[member->first].operands;
      for (size_t i = 0; i < operands.size(); ++i) {
        const int dim = member->second.operands[i];
        int ops = 0;
        if (dim == kUncut || !is_large_beside(graph_[operands[i]], elements) ||
            !is_cheap_source(operands[i], elements, ops))
          continue;
        if (const std::optional<BlockDims> dims = dims_for_result(graph_, graph_[operands[i]], dim))
          region.members.emplace(operands[i], *dims);
      }
      if (region.members.size() > tuning_.most_blocked_nodes) return false;
    }
    return true;
  }

  // Whether it follows from inputs and small values by a few ops. The limit on those bounds the recursion.
  bool is_cheap_source(NodeId id, int64_t elements, int& ops) const {
    const GraphNode& node = graph_[id];
    if (node.operands.empty() || !is_large_beside(node, elements)) return true;
    ops += node.op.primitive == Primitive::pointwise ? std::max(info(node.op.scalar_op).cost, 1) : 1;
    if (ops > tuning_.most_ops || node.op.primitive == Primitive::barrier) return false;
    const bool is_gather = node.op.primitive == Primitive::gather;
    if (!is_view(node.op.primitive) && node.op.primitive != Primitive::pointwise && !is_gather) return false;
    // A gather's source is in memory anyway.
    return std::ranges::all_of(std::span(node.operands).subspan(is_gather ? 1 : 0),
                               [&](NodeId operand) { return is_cheap_source(operand, elements, ops); });
  }

  // For a matmul whose right operand is large only because it must be stored for it: the region, and its number of
  // blocks. Fusion by rows serves the left operand.
  std::optional<std::pair<Region, int64_t>> region_before(NodeId id) const {
    const GraphNode& node = graph_[id];
    if (node.op.primitive != Primitive::matmul || rank(node.shape) != 2) return std::nullopt;
    const NodeId operand = node.operands[1];
    const int64_t elements = numel_hint(graph_[operand].shape);
    const bool is_transposed = graph_[operand].op.primitive == Primitive::permute;
    NodeId computed = operand;
    while (is_view(graph_[computed].op.primitive)) computed = graph_[computed].operands[0];
    int ops = 0;
    if (bytes_of(graph_[operand]) < tuning_.fewest_blocked_operand_bytes || graph_[computed].operands.empty() ||
        !is_large_beside(graph_[computed], elements) || !is_cheap_source(operand, elements, ops))
      return std::nullopt;
    const std::optional<BlockDims> dims = dims_for_operand(graph_, node, 1, int{is_transposed});
    if (!dims) return std::nullopt;
    Region region{.members = {{id, *dims}}, .exits = {id}};
    if (!add_cheap_sources(elements, region) || !region.members.contains(computed)) return std::nullopt;
    // The blocks each read all of the left operand, or else write all of the result.
    const int64_t repeated_bytes = bytes_of(is_transposed ? graph_[node.operands[0]] : node);
    const int64_t blocks =
        count_blocks(region, bytes_of(graph_[operand]),
                     std::max(tuning_.operand_block_bytes, target_.options.saves_any_memory ? 0 : 8 * repeated_bytes));
    return blocks < 2 ? std::nullopt : std::optional(std::pair(std::move(region), blocks));
  }

  Graph graph_;
  const Target& target_;
  const MemoryTuning& tuning_;
  // The size that a matmul's blocks should have. A larger block is cut again: logits that are transposed to
  // [batch, classes, length] are first cut between sequences, and then within each.
  std::map<NodeId, int64_t> block_bytes_by_origin_;
  // The origins and sizes of the matmuls that a search has failed for. Each search is a pass over the whole graph.
  std::set<std::pair<NodeId, int64_t>> left_whole_;
};

}  // namespace

Graph block_large_values(Graph graph, const Target& target) {
  const auto is_large = [&](const GraphNode& node) {
    return bytes_of(node) >= target.memory.fewest_blocked_operand_bytes;
  };
  if (std::ranges::none_of(graph.nodes, is_large)) return graph;
  return Blocker(std::move(graph), target).run();
}

}  // namespace weft::jit
