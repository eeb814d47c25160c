#include "jit/simplify/block_rounds.hpp"

#include <algorithm>

#include "trace/sparsity.hpp"
#include "trace/symbol.hpp"

namespace weft::jit {
namespace {

// A member is a node that can be computed by blocks of the matmul's rows. It is a source, which each block computes for
// itself, or it follows from a large matmul that is one. A sink is a member where the large values end.
class RoundFinder {
 public:
  RoundFinder(const Graph& graph, NodeId matmul, const MemoryTuning& tuning)
      : graph_(graph), tuning_(tuning), elements_(numel_hint(graph[matmul].shape)), is_output_(graph.size()) {
    for (const trace::Output& output : graph.outputs) is_output_[output.node] = true;
    for (const trace::GraphSymbol& symbol : graph.symbols) {
      if (symbol.source != trace::GraphSymbol::kArgument) is_output_[symbol.source] = true;
    }
    for (NodeId id = 0; id < graph.size(); ++id) {
      is_large_.push_back(is_large_beside(graph[id], elements_));
      follows_from_small_.push_back(follows_from_small(id));
      is_summary_.push_back(is_summary(id));
    }
    const std::optional<BlockDims> rows = dims_for_result(graph, graph[matmul], 0);
    if (rows && has_small_operands(graph[matmul])) sources_.emplace(matmul, *rows);
  }

  std::vector<Region> run() && {
    if (sources_.empty()) return {};
    // A new source has readers of its own, such as the row maxima of a teacher's logits.
    bool has_new_source = true;
    while (has_new_source) {
      if (sources_.size() > tuning_.most_blocked_nodes || !place_nodes()) return {};
      has_new_source = add_sources();
    }
    std::set<int> numbers;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (is_sink(id)) numbers.insert(places_[id].round);
    }
    std::vector<Region> rounds;
    for (const int number : numbers) {
      Region& region = rounds.emplace_back(region_for(number));
      if (region.members.size() > tuning_.most_blocked_nodes) return {};
      if (rounds.size() > 1) region.after = latest_costly_input(region);
    }
    return is_worth_repeating(rounds) ? rounds : std::vector<Region>();
  }

 private:
  struct Place {
    std::optional<BlockDims> dims;  // Of a member.
    int round = 0;                  // The first in which a member's blocks can be computed.
    int round_when_whole = 0;       // The first that can read all of it.
    bool leads_on = false;          // Its readers are members too. Those of other sources may belong to another layer.
    bool follows_matmul = false;    // It is large, and cannot be computed without a large matmul.
  };

  bool is_large(NodeId id) const { return is_large_[id]; }
  int cut_of(NodeId id) const { return places_[id].dims ? places_[id].dims->result : kUncut; }
  bool is_large_member(NodeId id) const { return cut_of(id) != kUncut && is_large(id); }
  bool is_large_matmul(NodeId id) const { return is_large_member(id) && graph_[id].op.primitive == Primitive::matmul; }

  bool reads_blocks(const BlockDims& dims, NodeId id, size_t position) const {
    return dims.operands[position] != kUncut && dims.operands[position] == cut_of(graph_[id].operands[position]);
  }

  // The left operand may also be gathered from something small, as the two ends of a graph's edges are.
  bool has_small_operands(const GraphNode& matmul) const {
    const auto is_small = [&](NodeId id) { return numel_hint(graph_[id].shape) <= numel_hint(matmul.shape) / 2; };
    const NodeId left = matmul.operands[0];
    return rank(matmul.shape) == 2 && is_small(matmul.operands[1]) && (is_small(left) || follows_from_small_[left]);
  }

  bool follows_from_small(NodeId id) const {
    const GraphNode& node = graph_[id];
    if (!is_large(id) || node.op.primitive == Primitive::iota) return true;
    if (node.op.primitive == Primitive::matmul) return has_small_operands(node);
    if (node.operands.empty() || node.op.primitive == Primitive::barrier) return false;
    return std::ranges::all_of(node.operands, [&](NodeId operand) { return follows_from_small_[operand]; });
  }

  bool is_summary(NodeId id) const {
    const GraphNode& node = graph_[id];
    if (is_large(id) || node.op.primitive == Primitive::barrier) return false;
    if (node.op.primitive == Primitive::reduce && is_large(node.operands[0]))
      return follows_from_small_[node.operands[0]];
    return (node.op.primitive == Primitive::pointwise || is_view(node.op.primitive)) &&
           std::ranges::any_of(node.operands, [&](NodeId operand) { return is_summary_[operand]; });
  }

  // A large operand decides how the node is cut. It gets nothing if it cannot read that operand by blocks.
  std::optional<BlockDims> dims_as_reader(NodeId id) const {
    const GraphNode& node = graph_[id];
    const auto* operand =
        std::ranges::find_if(node.operands, [&](NodeId each) { return places_[each].follows_matmul; });
    if (operand == node.operands.end()) {
      // A matmul of something small is the next layer.
      if (node.op.primitive == Primitive::matmul) return std::nullopt;
      operand = std::ranges::find_if(node.operands, [&](NodeId each) { return places_[each].leads_on; });
    }
    if (operand == node.operands.end()) return std::nullopt;
    return dims_for_operand(graph_, node, operand - node.operands.begin(), cut_of(*operand));
  }

  int round_when_sized(const GraphNode& node) const {
    int round = 0;
    const auto wait_for = [&](const trace::Symbol& leaf) {
      const NodeId source = graph_.symbols[leaf.id].source;
      if (source != trace::GraphSymbol::kArgument) round = std::max(round, places_[source].round_when_whole);
    };
    for (const Size& extent : node.shape) trace::for_each_leaf(extent, wait_for);
    trace::for_each_leaf(node.amount, wait_for);
    return round;
  }

  // Returns false if something needs the whole of a large matmul.
  bool place_nodes() {
    places_.assign(graph_.size(), {});
    for (NodeId id = sources_.begin()->first; id < graph_.size(); ++id) {
      const GraphNode& node = graph_[id];
      Place& place = places_[id];
      const auto source = sources_.find(id);
      place.dims = source != sources_.end() ? source->second : dims_as_reader(id);
      place.round = round_when_sized(node);
      place.round_when_whole = place.round;
      place.follows_matmul = is_large_matmul(id);
      place.leads_on = place.follows_matmul;
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const Place& operand = places_[node.operands[i]];
        const bool is_by_blocks = place.dims && reads_blocks(*place.dims, id, i);
        if (operand.follows_matmul && !is_by_blocks) return false;
        place.round = std::max(place.round, is_by_blocks ? operand.round : operand.round_when_whole);
        place.round_when_whole = std::max(place.round_when_whole, operand.round_when_whole);
        place.leads_on = place.leads_on || (operand.leads_on && cut_of(id) != kUncut);
        place.follows_matmul = place.follows_matmul || (operand.follows_matmul && is_large_member(id));
      }
      // Any other large member stays in the graph for those that need it whole, and so waits for no block.
      if (place.dims && (!is_large_member(id) || is_output_[id])) place.round_when_whole = place.round + 1;
    }
    return true;
  }

  // Adds the operands that each block can compute for itself, such as a one-hot mask or a teacher's logits.
  bool add_sources() {
    const size_t count = sources_.size();
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const std::optional<BlockDims> dims = places_[id].dims;
      for (size_t i = 0; dims && i < dims->operands.size(); ++i) {
        const NodeId operand = graph_[id].operands[i];
        if (dims->operands[i] == kUncut || places_[operand].dims || !is_source(operand)) continue;
        places_[operand].dims = dims_for_result(graph_, graph_[operand], dims->operands[i]);
        if (const std::optional<BlockDims>& found = places_[operand].dims) sources_.emplace(operand, *found);
      }
    }
    return sources_.size() > count;
  }

  // A pointwise op or a view of something that is in memory anyway, such as a cast of an input, is one too.
  bool is_source(NodeId id) const {
    if (!is_large(id)) return is_summary_[id];
    const Primitive primitive = graph_[id].op.primitive;
    return follows_from_small_[id] || is_view(primitive) ||
           is_any_of(primitive, Primitive::pointwise, Primitive::gather);
  }

  bool is_sink(NodeId id) const {
    const std::optional<BlockDims>& dims = places_[id].dims;
    if (!dims) return false;
    if (is_large_member(id)) return is_output_[id];
    for (size_t i = 0; i < dims->operands.size(); ++i) {
      if (reads_blocks(*dims, id, i) && is_large(graph_[id].operands[i])) return true;
    }
    return false;
  }

  // The round's sinks, and the members that they need. Of an earlier round, it takes those that were not stored.
  Region region_for(int round) const {
    Region region;
    std::vector<bool> is_needed(graph_.size());
    std::vector<bool> is_read_outside = is_output_;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const std::optional<BlockDims>& dims = places_[id].dims;
      const NodeIds& operands = graph_[id].operands;
      const bool is_unstored = is_large_member(id) && !is_output_[id];
      const bool joins =
          dims && (places_[id].round == round ? is_needed[id] || is_sink(id) : is_needed[id] && is_unstored);
      if (joins) region.members.emplace(id, *dims);
      if (joins && is_read_outside[id] && !is_unstored) region.exits.insert(id);
      for (size_t i = 0; i < operands.size(); ++i) {
        const bool is_by_blocks = joins && reads_blocks(*dims, id, i);
        if (is_by_blocks) is_needed[operands[i]] = true;
        if (!is_by_blocks || (is_read_outside[id] && is_unstored)) is_read_outside[operands[i]] = true;
      }
    }
    return region;
  }

  // A round that recomputes must not begin before it is needed, or a block of each layer would wait in memory.
  NodeId latest_costly_input(const Region& region) const {
    std::vector<bool> is_needed(graph_.size());
    for (NodeId id = region.members.rbegin()->first; id >= 0; --id) {
      const bool is_member = region.members.contains(id);
      if (!is_member && !is_needed[id]) continue;
      if (!is_member && info(graph_[id].op.primitive).cost == trace::Cost::costly) return id;
      for (const NodeId operand : graph_[id].operands) is_needed[operand] = true;
    }
    return kNoNode;
  }

  // A few matmuls may be computed again, if they follow from far smaller values.
  bool is_worth_repeating(const std::vector<Region>& rounds) const {
    std::map<NodeId, int> counts;
    for (const Region& region : rounds) {
      for (const auto& [id, dims] : region.members) ++counts[id];
    }
    int64_t repeated_matmuls = 0;
    bool reads_little = true;
    for (const auto& [id, count] : counts) {
      if (count == 1) continue;
      if (is_large_matmul(id) && count > tuning_.most_rounds) return false;
      repeated_matmuls += is_large_matmul(id) ? 1 : 0;
      const BlockDims& dims = places_[id].dims.value();
      for (size_t i = 0; i < dims.operands.size(); ++i) {
        const NodeId operand = graph_[id].operands[i];
        if (dims.operands[i] == kUncut || counts.contains(operand) || is_view_of_iota(graph_, operand)) continue;
        reads_little = reads_little && trace::is_worth_recomputing(elements_, numel_hint(graph_[operand].shape));
      }
    }
    return repeated_matmuls == 0 || (repeated_matmuls <= tuning_.most_repeated_matmuls && reads_little);
  }

  const Graph& graph_;
  const MemoryTuning& tuning_;
  int64_t elements_;
  std::vector<bool> is_output_;
  std::vector<bool> is_large_;
  std::vector<bool> follows_from_small_;  // It is small, or no large array need be in memory to compute it.
  std::vector<bool> is_summary_;          // It is small, and comes from a reduction of such a large value.
  std::map<NodeId, BlockDims> sources_;
  std::vector<Place> places_;
};

}  // namespace

std::vector<Region> rounds_of_blocks(const Graph& graph, NodeId matmul, const MemoryTuning& tuning) {
  return RoundFinder(graph, matmul, tuning).run();
}

}  // namespace weft::jit
