#include <algorithm>
#include <map>

#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"
#include "jit/simplify/timeline.hpp"

namespace weft::jit {
namespace {

bool is_cheap(const GraphNode& node) { return is_any_of(node.op.primitive, Primitive::pointwise, Primitive::gather); }

class Recomputer {
 public:
  Recomputer(Graph graph, const MemoryTuning& tuning)
      : graph_(std::move(graph)), tuning_(tuning), timeline_(graph_), facts_(graph_.size()) {}

  Graph run() && {
    find_late_uses();
    int64_t kept_bytes = 0;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (facts_[id].is_used_late && !facts_[id].is_kept) kept_bytes += std::min(bytes_of(id), int64_t{1} << 40);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) decide(id, kept_bytes);
    std::erase_if(late_uses_, [&](const Use& use) {
      return facts_[owner_of(use)].is_kept &&
             !(is_stored_view(use) && kept_bytes >= tuning_.fewest_bytes_for_extra_pass);
    });
    if (late_uses_.empty()) return std::move(graph_);

    std::ranges::stable_sort(late_uses_, {}, [&](const Use& use) { return timeline_[use.user].level; });
    std::vector<size_t> batch_of_use;
    batch_of_use.reserve(late_uses_.size());
    for (const Use& use : late_uses_) batch_of_use.push_back(batch_for(use));
    std::vector<NodeId> copies;
    copies.reserve(late_uses_.size());
    for (const auto& [user, position] : late_uses_)
      copies.push_back(copy_of(graph_[user].operands[position], batches_[batch_of_use[copies.size()]]));
    for (size_t i = 0; i < copies.size(); ++i)
      graph_.nodes[late_uses_[i].user].operands[late_uses_[i].position] = copies[i];
    return sorted_graph(graph_.nodes, graph_);
  }

 private:
  struct Facts {
    bool is_used_late = false;
    bool is_late_array = false;    // A late user needs it in memory, as a matmul does.
    bool is_kept = false;          // It is in memory at the time of its late uses.
    NodeId main_source = kNoNode;  // If it is recomputed: a large array that it is recomputed from, if any.
  };

  struct Use {
    NodeId user;
    size_t position;
  };

  // Late uses that are close in time and have one main source. They share their copies.
  struct Batch {
    Moment moment;
    bool stores = false;
    std::map<NodeId, NodeId> copies{};
  };

  struct Recipe {
    bool takes_short_floats = false;  // It may read 16-bit values that would not otherwise be kept.
    int ops = 0;
    trace::SmallVector<NodeId, 2> arrays{};
    trace::SmallVector<NodeId, 16> seen{};
  };

  int64_t bytes_of(NodeId id) const { return numel_hint(graph_[id].shape) * elementSize(graph_[id].op.dtype); }
  NodeId owner_of(const Use& use) const { return timeline_.owner(graph_[use.user].operands[use.position]); }
  bool needs_array(const Use& use) const {
    // A long scatter is fused with what computes its values.
    const Primitive user = graph_[use.user].op.primitive;
    return !is_any_of(user, Primitive::pointwise, Primitive::reduce) && !trace::is_scatter(user);
  }

  // Whether the use reads a reshape of a transpose, such as attention's merged heads, which is a second copy in memory.
  bool is_stored_view(const Use& use) const {
    bool is_reshaped = false;
    for (NodeId id = graph_[use.user].operands[use.position]; id != timeline_.owner(id); id = graph_[id].operands[0]) {
      const Primitive primitive = graph_[id].op.primitive;
      if (is_reshaped && primitive == Primitive::permute)
        return needs_array(use) && numel_hint(graph_[id].shape) >= tuning_.fewest_elements;
      is_reshaped = primitive == Primitive::reshape;
    }
    return false;
  }

  void find_late_uses() {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const GraphNode& node = graph_[id];
      facts_[id].is_kept = node.op.primitive == Primitive::input;
      for (size_t position = 0; position < value_operands(node) && timeline_.owner(id) == id; ++position) {
        const Use use{.user = id, .position = position};
        const NodeId owner = owner_of(use);
        if (timeline_[id].level - timeline_[owner].level <= Timeline::kShortWait) continue;
        late_uses_.push_back(use);
        facts_[owner].is_used_late = true;
        facts_[owner].is_late_array = facts_[owner].is_late_array || needs_array(use);
      }
    }
    for (const trace::Output& output : graph_.outputs) {
      // An update is written last, over its input, unless something reads it.
      if (output.role != trace::OutputRole::update) facts_[timeline_.owner(output.node)].is_kept = true;
    }
  }

  // Nodes are decided in order, so the first of a chain of cheap ops is kept, and the rest follow from it.
  void decide(NodeId id, int64_t kept_bytes) {
    Facts& facts = facts_[id];
    if (!facts.is_used_late || facts.is_kept) return;
    const bool is_cached = kept_bytes <= tuning_.most_cached_bytes;
    const int64_t elements = numel_hint(graph_[id].shape);
    facts.is_kept = elements < (is_cached ? tuning_.fewest_cached_elements : tuning_.fewest_elements) ||
                    (facts.is_late_array && kept_bytes < tuning_.fewest_bytes_for_extra_pass) || !is_cheap(graph_[id]);
    if (facts.is_kept) return;
    const int most_ops = is_cached ? tuning_.most_cached_ops : tuning_.most_ops;
    Recipe recipe;
    if (!add_to_recipe(id, elements, most_ops, recipe)) {
      // A float32 value that follows from 16-bit ones, as a norm's deviations may, is better kept in their form.
      recipe = {.takes_short_floats = true};
      facts.is_kept = graph_[id].op.dtype != kFloat32 || !add_to_recipe(id, elements, most_ops, recipe);
      if (facts.is_kept) return;
      for (const NodeId array : recipe.arrays) facts_[array].is_kept = true;
    }
    if (!recipe.arrays.empty()) facts.main_source = recipe.arrays.front();
  }

  // Whether a copy reads this node, rather than copy it too. A value that is broadcast is small, and is simply kept.
  bool is_source(NodeId owner, int64_t elements) const {
    return facts_[owner].is_kept || graph_[owner].operands.empty() || numel_hint(graph_[owner].shape) <= elements / 4;
  }

  // Long rows are loaded as vectors. Anything else takes a load for each lane, and some ops to put them together.
  int cost_of_gather(const GraphNode& gather) const {
    const GraphNode& index = graph_[timeline_.owner(gather.operands[1])];
    const bool has_long_rows = numel_hint(index.shape) <= numel_hint(gather.shape) / tuning_.shortest_gathered_row;
    return has_long_rows ? 1 : tuning_.ops_to_gather_lanes;
  }

  // The limit on ops bounds the recursion.
  bool add_to_recipe(NodeId id, int64_t elements, int most_ops, Recipe& recipe) const {
    if (std::ranges::count(recipe.seen, id) > 0) return true;
    recipe.seen.push_back(id);
    if (is_source(id, elements) ||
        (recipe.takes_short_floats && trace::is_any_of(graph_[id].op.dtype, kBFloat16, kFloat16))) {
      if (graph_[id].op.primitive != Primitive::iota && numel_hint(graph_[id].shape) > elements / 4)
        recipe.arrays.push_back(id);
      return recipe.arrays.size() <= tuning_.most_arrays_read;
    }
    const GraphNode& node = graph_[id];
    if (!is_cheap(node)) return false;
    // A gather reads its source from memory.
    if (node.op.primitive == Primitive::gather && !is_source(timeline_.owner(node.operands[0]), elements)) return false;
    recipe.ops +=
        node.op.primitive == Primitive::gather ? cost_of_gather(node) : std::max(info(node.op.scalar_op).cost, 1);
    return recipe.ops <= most_ops && std::ranges::all_of(graph_[id].operands, [&](NodeId operand) {
             return add_to_recipe(timeline_.owner(operand), elements, most_ops, recipe);
           });
  }

  size_t batch_for(const Use& use) {
    const NodeId owner = owner_of(use);
    const Moment& moment = timeline_[use.user];
    const NodeId source = facts_[owner].main_source;
    const auto [latest, is_first] = latest_batch_.try_emplace(source == kNoNode ? owner : source);
    if (is_first || moment.level - batches_[latest->second].moment.level > Timeline::kShortWait) {
      latest->second = batches_.size();
      batches_.push_back({.moment = moment});
    }
    batches_[latest->second].stores = batches_[latest->second].stores || needs_array(use);
    return latest->second;
  }

  NodeId copy_of(NodeId id, Batch& batch) { return copy_of(id, numel_hint(graph_[timeline_.owner(id)].shape), batch); }

  NodeId copy_of(NodeId id, int64_t elements, Batch& batch) {
    if (const auto known = batch.copies.find(id); known != batch.copies.end()) return known->second;
    GraphNode copy = graph_[id];
    if (timeline_.owner(id) != id) {
      copy.operands[0] = copy_of(copy.operands[0], elements, batch);
    } else if (!is_source(id, elements)) {
      for (NodeId& operand : copy.operands) operand = copy_of(operand, elements, batch);
    } else {
      return batch.copies[id] = batch.stores ? delayed(graph_, id, batch.moment) : id;
    }
    return batch.copies[id] = graph_.append(std::move(copy));
  }

  Graph graph_;
  const MemoryTuning& tuning_;
  Timeline timeline_;
  std::vector<Facts> facts_;  // By node, not counting the copies.
  std::vector<Use> late_uses_;
  std::vector<Batch> batches_;
  std::map<NodeId, size_t> latest_batch_;  // By main source.
};

}  // namespace

Graph recompute_cheap_values(Graph graph, const Target& target) {
  const auto is_large = [&](const GraphNode& node) {
    return is_cheap(node) && numel_hint(node.shape) >= target.memory.fewest_elements;
  };
  if (std::ranges::none_of(graph.nodes, is_large)) return graph;
  return Recomputer(std::move(graph), target.memory).run();
}

}  // namespace weft::jit
