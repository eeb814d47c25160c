#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "jit/schedule/update_kernel.hpp"
#include "jit/simplify/block_dims.hpp"
#include "jit/simplify/passes.hpp"
#include "jit/simplify/sorted_graph.hpp"

namespace weft::jit {
namespace {

// Zero for a symbolic shape, which is never blocked.
int64_t known_elements(const GraphNode& node) {
  return trace::is_constant(node.shape) ? trace::numel(node.shape).constant() : 0;
}
int64_t known_bytes(const GraphNode& node) { return known_elements(node) * elementSize(node.op.dtype); }

// Nodes that run together, a block at a time.
struct Region {
  std::map<NodeId, BlockDims> members{};  // Ids are in topological order.
  std::set<NodeId> exits{};               // The members that are needed whole.
  int64_t bytes = 0;                      // Of the value that it is for.
  int64_t block_bytes = 0;
};

// Unrolls a region: it adds a copy of the members for each block, and turns each exit into a cat or a sum of its
// copies.
class Unroller {
 public:
  Unroller(Graph& graph, const Region& region) : graph_(graph), region_(region) {
    for (const auto& [id, dims] : region.members) {
      const GraphNode& node = graph[id];
      if (dims.result != kUncut) units_ = std::gcd(units_, node.shape[dims.result].constant());
      for (size_t i = 0; i < node.operands.size(); ++i) {
        if (dims.operands[i] != kUncut)
          units_ = std::gcd(units_, graph[node.operands[i]].shape[dims.operands[i]].constant());
      }
    }
  }

  // Returns false, and changes nothing, if there would be only one block.
  bool run(int64_t most_blocks) {
    const int64_t blocks = std::min({region_.bytes / region_.block_bytes, most_blocks, units_});
    if (blocks < 2) return false;
    for (int64_t block = 0; block < blocks; ++block) add_block(units_ * block / blocks, units_ * (block + 1) / blocks);
    for (const NodeId exit : region_.exits) {
      const NodeIds& parts = parts_[exit];
      const int dim = region_.members.at(exit).result;
      GraphNode& node = graph_.nodes[exit];
      node.op = {.primitive = dim == kUncut ? Primitive::reshape : Primitive::cat,
                 .dtype = node.op.dtype,
                 .dim = static_cast<int8_t>(std::max(dim, 0))};
      node.operands = dim == kUncut ? NodeIds{parts.back()} : parts;
      node.amount = 0;
      node.callee = nullptr;
    }
    return true;
  }

 private:
  NodeId add(const trace::Op& op, Shape shape, NodeIds operands, const Size& amount = 0) {
    return graph_.append(
        {.op = op, .shape = std::move(shape), .operands = std::move(operands), .amount = amount, .origin = origin_});
  }

  void add_block(int64_t first, int64_t end) {
    first_ = first;
    end_ = end;
    copies_.clear();
    NodeIds results;
    for (const auto& [id, dims] : region_.members) {
      GraphNode copy = graph_[id];
      origin_ = copy.origin;
      for (size_t i = 0; i < copy.operands.size(); ++i) {
        if (dims.operands[i] != kUncut) copy.operands[i] = block_of(copy.operands[i], dims.operands[i]);
      }
      if (dims.result != kUncut) copy.shape[dims.result] = scaled(copy.shape[dims.result], end - first);
      const NodeId part =
          dims.result == kUncut ? add_term(std::move(copy), parts_[id]) : graph_.append(std::move(copy));
      copies_[{id, dims.result}] = part;
      if (!region_.exits.contains(id)) continue;
      parts_[id].push_back(part);
      if (!is_view(graph_[part].op.primitive)) results.push_back(part);
    }
    previous_results_ = std::move(results);
  }

  Size scaled(const Size& extent, int64_t units) const { return extent.constant() / units_ * units; }

  // What comes from outside the region is read through a barrier, so that a block begins when the last one has ended.
  NodeId block_of(NodeId id, int dim) {
    if (const auto known = copies_.find({id, dim}); known != copies_.end()) return known->second;
    const ScalarType dtype = graph_[id].op.dtype;
    const Size extent = graph_[id].shape[dim];
    const Shape shape = trace::with_extent(graph_[id].shape, dim, scaled(extent, end_ - first_));
    NodeIds operands{add({.primitive = Primitive::piece, .dtype = dtype, .dim = static_cast<int8_t>(dim)}, shape, {id},
                         scaled(extent, first_))};
    operands.insert(operands.end(), previous_results_.begin(), previous_results_.end());
    return copies_[{id, dim}] = add({.primitive = Primitive::barrier, .dtype = dtype}, shape, std::move(operands));
  }

  // Returns the total so far. A scatter adds to that in place.
  NodeId add_term(GraphNode term, const NodeIds& totals) {
    const trace::Op op = term.op;
    const Shape shape = term.shape;
    if (op.primitive == Primitive::scatter_add && !totals.empty()) {
      term.callee = std::make_shared<ScatterKernel>(trace::ValueType{.dtype = op.dtype, .shape = shape},
                                                    graph_[term.operands[0]].shape, op.dim, kernels::Combiner::add);
      term.operands.insert(term.operands.begin(), totals.back());
      term.op = {.primitive = Primitive::library, .dtype = op.dtype};
      return graph_.append(std::move(term));
    }
    const NodeId part = graph_.append(std::move(term));
    if (totals.empty()) return part;
    const ScalarOp combiner = op.primitive == Primitive::reduce ? op.scalar_op : ScalarOp::add;
    return add({.primitive = Primitive::pointwise, .scalar_op = combiner, .dtype = op.dtype}, shape,
               {totals.back(), part});
  }

  Graph& graph_;
  const Region& region_;
  int64_t units_ = 0;                // Every dim that is cut divides into this many equal parts.
  std::map<NodeId, NodeIds> parts_;  // By exit.
  NodeIds previous_results_;
  // These describe the block that is being added.
  int64_t first_ = 0;
  int64_t end_ = 0;
  NodeId origin_ = -1;
  std::map<std::pair<NodeId, int>, NodeId> copies_;
};

class Blocker {
 public:
  Blocker(Graph graph, const Target& target) : graph_(std::move(graph)), target_(target), tuning_(target.memory) {}

  Graph run() && {
    // Unrolling a region adds nodes out of order, and the search for the next needs them sorted.
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const std::optional<Region> region = region_after_matmul(id);
      if (!region || !Unroller(graph_, *region).run(tuning_.most_blocks)) continue;
      graph_ = sorted_graph(graph_.nodes, graph_);
      id = -1;
    }
    std::vector<Region> regions;
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (std::optional<Region> region = region_before(id)) regions.push_back(std::move(*region));
    }
    for (const Region& region : regions) Unroller(graph_, region).run(tuning_.most_blocks);
    return regions.empty() ? std::move(graph_) : sorted_graph(graph_.nodes, graph_);
  }

 private:
  bool is_large(NodeId id, int64_t elements) const { return known_elements(graph_[id]) > elements / 8; }

  // A large matmul's result, cut by rows, with all the work that reads it. Fails if some of that needs every row first.
  std::optional<Region> region_after_matmul(NodeId seed) {
    const GraphNode& matmul = graph_[seed];
    if (matmul.op.primitive != Primitive::matmul || rank(matmul.shape) != 2) return std::nullopt;
    const auto earlier = block_bytes_by_origin_.find(matmul.origin);
    const bool is_block = earlier != block_bytes_by_origin_.end();
    if (known_bytes(matmul) < (is_block ? 2 * earlier->second : tuning_.fewest_blocked_result_bytes))
      return std::nullopt;
    const int64_t elements = known_elements(matmul);
    const std::optional<BlockDims> rows = dims_for_result(graph_, matmul, 0);
    const auto is_operand_large = [&](NodeId id) { return known_elements(graph_[id]) > elements / 2; };
    if (!rows || std::ranges::any_of(matmul.operands, is_operand_large)) return std::nullopt;

    Region region{.members = {{seed, *rows}},
                  .bytes = known_bytes(matmul),
                  .block_bytes = is_block ? earlier->second : tuning_.result_block_bytes};
    if (!add_readers(seed, elements, region)) return std::nullopt;
    drop_small_tails(elements, region);
    bool is_stored = target_.options.saves_any_memory ||
                     known_bytes(graph_[matmul.operands[1]]) > target_.matmul.most_fused_weight_bytes;
    for (const auto& [id, dims] : region.members) {
      if (dims.result != kUncut || graph_[id].op.primitive == Primitive::reduce) continue;
      is_stored = true;
      // Each block reads and writes the whole of a total.
      region.block_bytes = std::max(region.block_bytes, known_bytes(graph_[id]) / 2);
    }
    // If all that leaves the region is as large, blocks save nothing.
    const bool shrinks = std::ranges::any_of(region.exits, [&](NodeId id) { return !is_large(id, elements); });
    if (!is_stored || !shrinks || !add_cheap_sources(elements, region)) return std::nullopt;
    block_bytes_by_origin_.emplace(matmul.origin, std::max(region.block_bytes, region.bytes / tuning_.most_blocks));
    return region;
  }

  bool add_readers(NodeId seed, int64_t elements, Region& region) const {
    std::vector<bool> needs_all_blocks(graph_.size());
    for (NodeId id = seed + 1; id < graph_.size(); ++id) {
      const GraphNode& node = graph_[id];
      std::optional<BlockDims> dims;
      bool reads_member = false;
      bool reads_large = false;
      bool fits = trace::is_constant(node.shape) && node.amount.is_constant();
      for (size_t i = 0; i < node.operands.size(); ++i) {
        const NodeId operand = node.operands[i];
        fits = fits && !needs_all_blocks[operand] && trace::is_constant(graph_[operand].shape);
        needs_all_blocks[id] = needs_all_blocks[id] || needs_all_blocks[operand];
        const auto member = region.members.find(operand);
        if (member == region.members.end() || member->second.result == kUncut) continue;
        if (!std::exchange(reads_member, true)) dims = dims_for_operand(graph_, node, i, member->second.result);
        fits = fits && dims && dims->operands[i] == member->second.result;
        reads_large = reads_large || is_large(operand, elements);
      }
      if (!reads_member) continue;
      if (reads_large && !fits) return false;
      // A matmul of something small is the next layer.
      const bool joins = fits && (reads_large || node.op.primitive != Primitive::matmul);
      if (joins) region.members.emplace(id, *dims);
      needs_all_blocks[id] = !joins || dims->result == kUncut;
    }
    return true;
  }

  // Keeps only the members that read something large, and what they need. Then finds the exits.
  void drop_small_tails(int64_t elements, Region& region) const {
    std::set<NodeId> needed;
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const NodeIds& operands = graph_[id].operands;
      const auto is_large_member = [&](NodeId each) {
        return region.members.contains(each) && region.members.at(each).result != kUncut && is_large(each, elements);
      };
      if (!needed.contains(id) && !std::ranges::any_of(operands, is_large_member) &&
          id != region.members.begin()->first)
        region.members.erase(id);
      (region.members.contains(id) ? needed : region.exits).insert(operands.begin(), operands.end());
    }
    for (const trace::Output& output : graph_.outputs) region.exits.insert(output.node);
    std::erase_if(region.exits, [&](NodeId id) { return !region.members.contains(id); });
  }

  // Adds the large operands that each block can compute for itself, such as a one-hot mask, a gather or a cast.
  bool add_cheap_sources(int64_t elements, Region& region) const {
    for (auto member = region.members.end(); member != region.members.begin();) {
      --member;
      const NodeIds& operands = graph_[member->first].operands;
      for (size_t i = 0; i < operands.size(); ++i) {
        const int dim = member->second.operands[i];
        int ops = 0;
        if (dim == kUncut || !is_large(operands[i], elements) || !is_cheap_source(operands[i], elements, ops)) continue;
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
    if (!trace::is_constant(node.shape) || !node.amount.is_constant()) return false;
    if (node.operands.empty() || !is_large(id, elements)) return true;
    ops += node.op.primitive == Primitive::pointwise ? std::max(info(node.op.scalar_op).cost, 1) : 1;
    if (ops > tuning_.most_ops || node.op.primitive == Primitive::barrier) return false;
    const bool is_gather = node.op.primitive == Primitive::gather;
    if (!is_view(node.op.primitive) && node.op.primitive != Primitive::pointwise && !is_gather) return false;
    // A gather's source is in memory anyway.
    return std::ranges::all_of(std::span(node.operands).subspan(is_gather ? 1 : 0),
                               [&](NodeId operand) { return is_cheap_source(operand, elements, ops); });
  }

  // A matmul whose right operand is large only because it must be stored for it. Fusion by rows serves the left one.
  std::optional<Region> region_before(NodeId id) const {
    const GraphNode& node = graph_[id];
    if (node.op.primitive != Primitive::matmul || rank(node.shape) != 2) return std::nullopt;
    const auto is_known = [&](NodeId each) { return trace::is_constant(graph_[each].shape); };
    if (!is_known(id) || !std::ranges::all_of(node.operands, is_known)) return std::nullopt;

    const NodeId operand = node.operands[1];
    const int64_t elements = known_elements(graph_[operand]);
    const bool is_transposed = graph_[operand].op.primitive == Primitive::permute;
    NodeId computed = operand;
    while (is_view(graph_[computed].op.primitive)) computed = graph_[computed].operands[0];
    int ops = 0;
    if (known_bytes(graph_[operand]) < tuning_.fewest_blocked_operand_bytes || graph_[computed].operands.empty() ||
        !is_large(computed, elements) || !is_cheap_source(operand, elements, ops))
      return std::nullopt;
    // The blocks each read all of the left operand, or else write all of the result.
    const int64_t repeated_bytes = known_bytes(is_transposed ? graph_[node.operands[0]] : node);
    const std::optional<BlockDims> dims = dims_for_operand(graph_, node, 1, int{is_transposed});
    if (!dims) return std::nullopt;
    Region region{.members = {{id, *dims}},
                  .exits = {id},
                  .bytes = known_bytes(graph_[operand]),
                  .block_bytes =
                      std::max(tuning_.operand_block_bytes, target_.options.saves_any_memory ? 0 : 8 * repeated_bytes)};
    return add_cheap_sources(elements, region) && region.members.contains(computed) ? std::optional(region)
                                                                                    : std::nullopt;
  }

  Graph graph_;
  const Target& target_;
  const MemoryTuning& tuning_;
  // The size that a matmul's blocks should have. A larger block is cut again: logits that are transposed to
  // [batch, classes, length] are first cut between sequences, and then within each.
  std::map<NodeId, int64_t> block_bytes_by_origin_;
};

}  // namespace

Graph block_large_values(Graph graph, const Target& target) {
  const auto is_large = [&](const GraphNode& node) {
    return known_bytes(node) >= target.memory.fewest_blocked_operand_bytes;
  };
  if (std::ranges::none_of(graph.nodes, is_large)) return graph;
  return Blocker(std::move(graph), target).run();
}

}  // namespace weft::jit
