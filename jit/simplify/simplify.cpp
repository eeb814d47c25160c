#include "jit/simplify/simplify.hpp"

#include <unordered_map>
#include <utility>

#include "jit/simplify/complex.hpp"
#include "jit/simplify/patchwork.hpp"
#include "jit/simplify/products.hpp"
#include "jit/simplify/slices.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::numel;

int64_t cut_budget(const Graph& trace, const Options& options) {
  return options.uses(Pass::piecewise) ? (int64_t{16} * trace.size()) + 4096 : 0;
}

// A write's previous value matters only if the write is dropped, and then the graph is captured afresh.
std::vector<bool> find_live_nodes(const Graph& trace) {
  std::vector<bool> is_live(trace.size());
  for (const trace::Output& output : trace.outputs) is_live[output.node] = true;
  for (NodeId id = trace.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    for (const NodeId operand : trace[id].operands) {
      is_live[operand] = true;
      if (trace[id].op.primitive == Primitive::write) break;
    }
  }
  return is_live;
}

class Simplifier {
 public:
  Simplifier(const Graph& trace, const Arguments& arguments, const Options& options)
      : trace_(trace),
        out_(trace.size(), cut_budget(trace, options)),
        slices_(out_, arguments, result_.guards),
        is_live_(find_live_nodes(trace)),
        source_(trace.size()),
        piece_counts_(trace.size()),
        patch_dims_(trace.size(), kNoDim),
        rewritten_(trace.size(), kUnmade) {}

  Simplified run() && {
    find_uses();
    std::vector<NodeId> witnesses;
    for (NodeId id = 0; id < trace_.size(); ++id) {
      if (!is_live_[id]) continue;
      if (trace_[id].op.primitive == Primitive::guard) {
        result_.checked_nodes.push_back(id);
        witnesses.push_back(rewritten_operand(id, 1));
      }
      if (is_patch(id)) {
        patch(id);
      } else if (source_[id] == id && rewritten_[id] == kUnmade) {
        rewritten_[id] = rewrite(id);
      }
    }

    Graph interface{.nodes = {}, .outputs = trace_.outputs, .input_expires = trace_.input_expires};
    std::vector<NodeId> outputs;
    outputs.reserve(trace_.outputs.size() + witnesses.size());
    for (const trace::Output& output : trace_.outputs) outputs.push_back(rewritten_[source_[output.node]]);
    outputs.insert(outputs.end(), witnesses.begin(), witnesses.end());
    interface.outputs.resize(outputs.size(), {.role = trace::OutputRole::witness});
    result_.graph = out_.finish(std::move(interface), outputs);
    return std::move(result_);
  }

 private:
  static constexpr NodeId kUnmade = -1;
  static constexpr NodeId kOutput = -1;
  static constexpr int kNoDim = -1;

  NodeId operand(NodeId id, size_t position) const { return source_[trace_[id].operands[position]]; }
  NodeId rewritten_operand(NodeId id, size_t position) const { return rewritten_[operand(id, position)]; }

  void find_uses() {
    const auto note = [&](NodeId used, NodeId user) {
      if (is_patch(used)) patch_users_[used].push_back(user);
    };
    for (NodeId id = 0; id < trace_.size(); ++id) {
      const Primitive primitive = trace_[id].op.primitive;
      source_[id] = primitive == Primitive::guard || primitive == Primitive::write ? operand(id, 0) : id;
      if (!is_live_[id] || source_[id] != id) continue;
      patch_dims_[id] = find_patch_dim(id);
      if (primitive == Primitive::piece) ++piece_counts_[operand(id, 0)];
      for (size_t position = 0; position < trace_[id].operands.size(); ++position) note(operand(id, position), id);
    }
    for (const trace::Output& output : trace_.outputs) note(source_[output.node], kOutput);
  }

  NodeId rewrite(NodeId id) {
    GraphNode node = trace_[id];
    for (NodeId& each : node.operands) each = rewritten_[source_[each]];
    if (numel(node.shape) == 0) return out_.make(std::move(node));
    switch (node.op.primitive) {
      case Primitive::piece: return slices_.piece(std::move(node), piece_counts_[operand(id, 0)] > 1);
      case Primitive::slice: return slices_.slice(std::move(node), false);
      case Primitive::regions: return slices_.regions(node);
      case Primitive::overwrite: return slices_.selected_overwrite(node);
      default: return out_.make(std::move(node));
    }
  }

  // The scalar that holds the start of a piece, slice or overwrite, if its range is plain and may be assumed.
  std::optional<int64_t> known_start(NodeId id) const {
    const GraphNode& node = trace_[id];
    const bool is_overwrite = node.op.primitive == Primitive::overwrite;
    const int64_t scalar = is_overwrite || node.op.primitive == Primitive::slice
                               ? trace_[node.operands.back()].op.detail
                               : node.start_argument;
    if (scalar < 0 || node.op.step != 1 || !slices_.can_assume(scalar)) return std::nullopt;
    return numel(is_overwrite ? trace_[node.operands[1]].shape : node.shape) > 0 ? std::optional(scalar) : std::nullopt;
  }

  // A patch changes some slices of its first operand: an overwrite, or regions of a gradient added to another patch.
  int find_patch_dim(NodeId id) const {
    const GraphNode& node = trace_[id];
    if (node.op.primitive == Primitive::overwrite) return known_start(id) ? node.op.dim : kNoDim;
    if (node.op.primitive != Primitive::pointwise || node.op.scalar_op != ScalarOp::add) return kNoDim;
    const GraphNode& addend = trace_[operand(id, 1)];
    bool is_known = addend.op.primitive == Primitive::regions && addend.op.step == 1 &&
                    addend.op.dim == patch_dims_[operand(id, 0)] && addend.shape == trace_[operand(id, 0)].shape;
    for (size_t i = 1; is_known && i < addend.operands.size(); i += 2)
      is_known = slices_.can_assume(trace_[addend.operands[i]].op.detail);
    return is_known ? addend.op.dim : kNoDim;
  }

  bool is_patch(NodeId id) const { return patch_dims_[id] != kNoDim; }

  void apply_patch(NodeId id, Patchwork& patchwork) {
    const int dim = patch_dims_[id];
    const NodeId change = operand(id, 1);
    if (const std::optional<int64_t> start = known_start(id)) {
      return patchwork.write(slices_.assume(*start), trace_[change].shape[dim], rewritten_[change]);
    }
    for (size_t i = 0; i < trace_[change].operands.size(); i += 2) {
      const NodeId value = rewritten_operand(change, i);
      const int64_t start = slices_.assume(trace_[operand(change, i + 1)].op.detail);
      const int64_t length = out_[value].shape[dim];
      if (length > 0)
        patchwork.write(start, length, out_.combine(ScalarOp::add, {patchwork.read(out_, start, length), value}));
    }
  }

  // Serves the slices of this version now, ahead of their turn, and hands the patchwork on to the next patch.
  // The version is made whole only if something else needs it.
  void patch(NodeId id) {
    const int dim = patch_dims_[id];
    const int64_t extent = trace_[id].shape[dim];
    auto handed_on = patchworks_.extract(id);
    Patchwork patchwork = handed_on ? std::move(handed_on.mapped()) : Patchwork(rewritten_operand(id, 0), dim, extent);
    apply_patch(id, patchwork);

    NodeId next = kUnmade;
    for (const NodeId user : patch_users_[id]) {
      const bool is_read = user != kOutput && !is_patch(user) && trace_[user].op.dim == dim;
      if (const std::optional<int64_t> start = is_read ? known_start(user) : std::nullopt) {
        rewritten_[user] = patchwork.read(out_, slices_.assume(*start), trace_[user].shape[dim]);
      } else if (user != kOutput && next == kUnmade && patch_dims_[user] == dim && operand(user, 1) != id) {
        next = user;
      } else if (rewritten_[id] == kUnmade) {
        rewritten_[id] = patchwork.read(out_, 0, extent);
      }
    }
    if (next != kUnmade) patchworks_.emplace(next, std::move(patchwork));
  }

  const Graph& trace_;
  Simplified result_;
  Rewriter out_;
  SliceRewriter slices_;
  std::vector<bool> is_live_;
  std::vector<NodeId> source_;  // The node itself, or the value that a guard or write passes on.
  std::vector<int32_t> piece_counts_;
  std::vector<int> patch_dims_;
  std::vector<NodeId> rewritten_;
  std::unordered_map<NodeId, NodeIds> patch_users_;
  std::unordered_map<NodeId, Patchwork> patchworks_;  // By the patch that will take it.
};

}  // namespace

Simplified simplify(const Graph& trace, const Arguments& arguments, const Options& options) {
  const std::optional<RealGraph> real = without_complex(trace);
  Simplified simplified = Simplifier(real ? real->graph : trace, arguments, options).run();
  if (real) {
    for (NodeId& checked : simplified.checked_nodes) checked = real->origins[checked];
  }
  if (options.uses(Pass::products)) simplified.graph = merge_products(std::move(simplified.graph));
  return simplified;
}

}  // namespace weft::jit
