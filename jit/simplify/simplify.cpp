#include "jit/simplify/simplify.hpp"

#include <unordered_map>
#include <utility>

#include "jit/simplify/interval_map.hpp"
#include "jit/simplify/passes.hpp"
#include "jit/simplify/slices.hpp"
#include "jit/tuning/simplify.hpp"
#include "jit/verify.hpp"

namespace weft::jit {
namespace {

int64_t cut_budget(const Graph& trace, const Options& options) {
  return options.uses(Pass::piecewise) ? (tuning::kCutsPerNode * trace.size()) + tuning::kSpareCuts : 0;
}

std::vector<bool> find_live_nodes(const Graph& trace) {
  std::vector<bool> is_live(trace.size());
  for (const trace::Output& output : trace.outputs) is_live[output.node] = true;
  for (const trace::GraphSymbol& symbol : trace.symbols) {
    if (symbol.source != trace::GraphSymbol::kArgument) is_live[symbol.source] = true;
  }
  for (NodeId id = trace.size() - 1; id >= 0; --id) {
    if (!is_live[id]) continue;
    for (const NodeId operand : trace[id].operands) is_live[operand] = true;
  }
  return is_live;
}

class Simplifier {
 public:
  Simplifier(const Graph& trace, const Arguments& arguments, const Options& options, const SizeFacts& facts)
      : trace_(trace),
        out_(trace.size(), cut_budget(trace, options), facts),
        slices_(out_, arguments, result_.guards),
        is_live_(find_live_nodes(trace)),
        source_(trace.size()),
        piece_counts_(trace.size()),
        patch_dims_(trace.size(), kNoDim),
        rewritten_(trace.size(), kUnmade) {
    if (options.uses(Pass::algebra)) out_.apply_algebra();
  }

  Simplified run() && {
    find_uses();
    for (NodeId id = 0; id < trace_.size(); ++id) {
      if (!is_live_[id]) continue;
      out_.set_origin(trace_[id].origin);
      if (is_patch(id)) {
        patch(id);
      } else if (source_[id] == id && rewritten_[id] == kUnmade) {
        rewritten_[id] = rewrite(id);
      }
    }

    result_.graph = out_.finish(interface_of(trace_, [&](NodeId id) { return rewritten_[source_[id]]; }));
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
      const bool is_identity = primitive == Primitive::reshape && trace_[operand(id, 0)].shape == trace_[id].shape &&
                               trace_[operand(id, 0)].op.dtype == trace_[id].op.dtype;
      source_[id] = is_identity ? operand(id, 0) : id;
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
    if (is_empty(node.shape)) return out_.make(std::move(node));
    switch (node.op.primitive) {
      case Primitive::piece: return slices_.piece(std::move(node), piece_counts_[operand(id, 0)] > 1);
      case Primitive::slice: return slices_.slice(std::move(node), false);
      case Primitive::regions: return slices_.regions(node);
      case Primitive::overwrite: return slices_.overwrite(node);
      default: return out_.make(std::move(node));
    }
  }

  bool is_assumable(NodeId start) const {
    return trace_[start].op.primitive == Primitive::scalar && slices_.can_assume(trace_[start].op.position());
  }

  // The scalar that holds the start of a piece, slice or overwrite, if its range is plain numbers and may be assumed.
  std::optional<int64_t> known_start(NodeId id) const {
    const GraphNode& node = trace_[id];
    const bool is_overwrite = node.op.primitive == Primitive::overwrite;
    int64_t scalar = node.start_argument;
    if (is_overwrite || node.op.primitive == Primitive::slice) {
      if (!is_assumable(node.operands.back())) return std::nullopt;
      scalar = trace_[node.operands.back()].op.position();
    }
    if (scalar < 0 || node.op.step != 1 || !slices_.can_assume(scalar)) return std::nullopt;
    const Shape& part = is_overwrite ? trace_[node.operands[1]].shape : node.shape;
    return part[node.op.dim].is_constant() && !is_empty(part) ? std::optional(scalar) : std::nullopt;
  }

  // A patch changes some slices of its first operand: an overwrite, or regions of a gradient added to another patch.
  int find_patch_dim(NodeId id) const {
    const GraphNode& node = trace_[id];
    if (node.op.primitive == Primitive::overwrite) return known_start(id) ? node.op.dim : kNoDim;
    if (!is_op(node, ScalarOp::add)) return kNoDim;
    const GraphNode& addend = trace_[operand(id, 1)];
    bool is_known = addend.op.primitive == Primitive::regions && addend.op.step == 1 &&
                    addend.op.dim == patch_dims_[operand(id, 0)] && addend.shape == trace_[operand(id, 0)].shape;
    for (size_t i = 1; is_known && i < addend.operands.size(); i += 2)
      is_known = is_assumable(addend.operands[i]) && trace_[addend.operands[i - 1]].shape[addend.op.dim].is_constant();
    return is_known ? addend.op.dim : kNoDim;
  }

  bool is_patch(NodeId id) const { return patch_dims_[id] != kNoDim; }

  void apply_patch(NodeId id, IntervalMap& interval_map) {
    const int dim = patch_dims_[id];
    const NodeId change = operand(id, 1);
    if (const std::optional<int64_t> start = known_start(id)) {
      return interval_map.write(slices_.assume(*start), trace_[change].shape[dim].constant(), rewritten_[change]);
    }
    for (size_t i = 0; i < trace_[change].operands.size(); i += 2) {
      const NodeId value = rewritten_operand(change, i);
      const int64_t start = slices_.assume(trace_[operand(change, i + 1)].op.position());
      const int64_t length = out_[value].shape[dim].constant();
      if (length > 0)
        interval_map.write(start, length, out_.combine(ScalarOp::add, {interval_map.read(out_, start, length), value}));
    }
  }

  // Applies a patch, rewrites the slices that read this version ahead of their turn, and moves the interval map on to
  // the next patch. The version becomes a cat only if something else needs it whole.
  void patch(NodeId id) {
    const int dim = patch_dims_[id];
    const Size& extent = trace_[id].shape[dim];
    auto handed_on = interval_maps_.extract(id);
    IntervalMap interval_map =
        handed_on ? std::move(handed_on.mapped()) : IntervalMap(rewritten_operand(id, 0), dim, extent);
    apply_patch(id, interval_map);

    NodeId next = kUnmade;
    for (const NodeId user : patch_users_[id]) {
      const bool is_read = user != kOutput && !is_patch(user) && trace_[user].op.dim == dim;
      if (const std::optional<int64_t> start = is_read ? known_start(user) : std::nullopt) {
        rewritten_[user] = interval_map.read(out_, slices_.assume(*start), trace_[user].shape[dim].constant());
      } else if (user != kOutput && next == kUnmade && patch_dims_[user] == dim && operand(user, 1) != id) {
        next = user;
      } else if (rewritten_[id] == kUnmade) {
        rewritten_[id] = interval_map.read_all(out_);
      }
    }
    if (next != kUnmade) interval_maps_.emplace(next, std::move(interval_map));
  }

  const Graph& trace_;
  Simplified result_;
  Rewriter out_;
  SliceRewriter slices_;
  std::vector<bool> is_live_;
  std::vector<NodeId> source_;  // The node itself, or the operand of a reshape that changes nothing.
  std::vector<int32_t> piece_counts_;
  std::vector<int> patch_dims_;
  std::vector<NodeId> rewritten_;
  std::unordered_map<NodeId, NodeIds> patch_users_;
  std::unordered_map<NodeId, IntervalMap> interval_maps_;  // By the patch that will take it.
};

}  // namespace

Simplified simplify(Expanded expanded, const Arguments& arguments, const Target& target) {
  const Options& options = target.options;
  if (options.verifies) verify(expanded.graph, Level::expanded, "expanding calls");
  Graph trace = without_unsigned(without_complex(std::move(expanded.graph)));
  std::vector<Guard> guards;
  if (options.uses(Pass::products)) {
    guards = merge_huge_slices(trace, arguments);
    trace = skip_unread_rows(std::move(trace), options);
  }
  if (options.verifies) verify(trace, Level::expanded, "skipping unread rows");
  const SizeFacts facts(trace);
  Simplified simplified = Simplifier(trace, arguments, options, facts).run();
  simplified.guards.insert(simplified.guards.end(), guards.begin(), guards.end());
  Graph& graph = simplified.graph;
  const auto verify_after = [&](const char* pass) {
    if (options.verifies) verify(graph, Level::simplified, pass);
  };
  verify_after("simplifying");
  if (options.uses(Pass::predicate)) graph = predicate_selections(std::move(graph), cut_budget(trace, options), facts);
  verify_after("predicating selections");
  if (options.uses(Pass::products)) graph = merge_matmuls(std::move(graph), facts, options);
  verify_after("merging matmuls");
  if (expanded.prefers_channels_last && options.uses(Pass::layout)) graph = carry_layouts(graph, facts);
  verify_after("carrying layouts");
  if (options.uses(Pass::products))
    graph = (options.is_cuda() ? use_tensor_cores : narrow_matmuls)(std::move(graph), facts, target);
  verify_after("narrowing matmuls");
  if (options.uses(Pass::memory) && !options.is_cuda()) graph = block_large_values(std::move(graph), target);
  verify_after("blocking large values");
  graph = recompute_segments(std::move(graph), target);
  verify_after("recomputing segments");
  if (options.uses(Pass::memory) && options.uses(Pass::fuse))
    graph = recompute_cheap_values(widen_in_readers(std::move(graph), target), target);
  verify_after("recomputing cheap values");
  return simplified;
}

}  // namespace weft::jit
