#include <algorithm>

#include "jit/schedule/library_kernel.hpp"
#include "jit/simplify/narrow_forms.hpp"
#include "jit/simplify/passes.hpp"
#include "jit/tuning/cuda.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

bool is_short_float(ScalarType dtype) { return trace::is_any_of(dtype, kBFloat16, kFloat16); }

class TensorCoreRewriter {
 public:
  TensorCoreRewriter(const Graph& graph, const SizeFacts& facts, const Target& target)
      : graph_(graph), target_(target), out_(graph.size(), 0, facts), uses_(graph.size()), read_as_(graph.size()) {}

  Graph run() && {
    find_roundings();
    made_.reserve(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      GraphNode node = graph_[id];
      for (NodeId& operand : node.operands) operand = made_[operand];
      out_.set_origin(node.origin);
      const std::optional<NodeId> narrow = is_empty(node.shape) ? std::nullopt : narrowed(id, node);
      made_.push_back(narrow ? out_.cast(*narrow, node.op.dtype) : out_.make(std::move(node)));
    }
    return out_.finish(interface_of(graph_, [&](NodeId id) { return made_[id]; }));
  }

 private:
  void find_roundings() {
    const auto note_read = [&](NodeId id, ScalarType dtype) {
      read_as_[id] = uses_[id]++ == 0 || read_as_[id] == dtype ? dtype : kFloat32;
    };
    for (const trace::Output& output : graph_.outputs) note_read(output.node, kFloat32);
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      const GraphNode& node = graph_[id];
      const bool only_moves = node.op.primitive == Primitive::cat ||
                              (is_view(node.op.primitive) && node.op.primitive != Primitive::barrier);
      const ScalarType passed_on = only_moves ? read_as_[id] : kFloat32;
      for (const NodeId operand : node.operands)
        note_read(operand, is_op(node, ScalarOp::cast) ? node.op.dtype : passed_on);
    }
  }

  // A node of 16 bits, or a matmul of such operands, that may stand for this one.
  std::optional<NodeId> narrowed(NodeId id, const GraphNode& node) {
    if (is_op(node, ScalarOp::cast) && is_short_float(node.op.dtype)) {
      const std::optional<NodeId> source = short_form(node.operands[0]);
      return source && out_[*source].op.dtype == node.op.dtype ? source : std::nullopt;
    }
    if (node.op.dtype != kFloat32) return std::nullopt;
    if (is_op(node, ScalarOp::add)) return with_bias(id);
    // A cat's result and a gather's source are in memory, where they had better have 16 bits.
    if (node.op.primitive == Primitive::cat) return short_form(out_.make(node));
    if (node.op.primitive == Primitive::gather) return narrow_gather(node);
    const bool is_kernel =
        node.op.primitive == Primitive::library && callee_of<LibraryKernel>(node).takes_short_floats();
    if (!is_kernel && node.op.primitive != Primitive::matmul) return std::nullopt;
    const std::optional<NodeIds> operands = short_forms(node.operands);
    if (!operands) return std::nullopt;
    GraphNode narrow = node;
    narrow.operands = *operands;
    if (read_as_[id] == out_[operands->front()].op.dtype) narrow.op.dtype = read_as_[id];
    if (!is_kernel) return padded_matmul(std::move(narrow));
    return narrow.op.dtype != kFloat32 ? std::optional(out_.make(std::move(narrow))) : std::nullopt;
  }

  // The 16-bit array that the value was widened from.
  std::optional<NodeId> short_form(NodeId value) {
    const std::optional<NodeId> form = narrow_.form_of(value);
    return form && is_short_float(out_[*form].op.dtype) ? form : std::nullopt;
  }

  // The same for each, if they all have one dtype.
  std::optional<NodeIds> short_forms(NodeIds values) {
    for (NodeId& value : values) {
      const std::optional<NodeId> form = short_form(value);
      if (!form) return std::nullopt;
      value = *form;
      if (out_[value].op.dtype != out_[values.front()].op.dtype) return std::nullopt;
    }
    return values;
  }

  std::optional<NodeId> narrow_gather(GraphNode gather) {
    const std::optional<NodeId> source = short_form(gather.operands[0]);
    if (!source) return std::nullopt;
    gather.operands[0] = *source;
    gather.op.dtype = out_[*source].op.dtype;
    return out_.make(std::move(gather));
  }

  // A linear layer rounds once, after its bias. So the matmul must add that, if it is to store 16 bits.
  std::optional<NodeId> with_bias(NodeId sum) {
    const Shape& shape = graph_[sum].shape;
    for (const int side : {0, 1}) {
      NodeId product = graph_[sum].operands[side];
      if (graph_[product].shape != shape) continue;
      if (graph_[product].op.primitive == Primitive::reshape && uses_[product] == 1)
        product = graph_[product].operands[0];
      GraphNode matmul = graph_[product];
      if (matmul.op.primitive != Primitive::matmul || uses_[product] != 1 || rank(matmul.shape) != 2 || shape.empty() ||
          shape.back() != matmul.shape.back())
        continue;
      // cuBLASLt has no epilogue for these.
      if (shape.back() == 1 || graph_[matmul.operands[0]].shape.back() == 1) continue;
      NodeId bias = graph_[sum].operands[1 - side];
      if (graph_[bias].op.primitive == Primitive::expand) bias = graph_[bias].operands[0];
      const Shape& row = graph_[bias].shape;
      if (row.empty() || row.back() != shape.back() || trace::numel(row) != shape.back()) continue;
      const std::optional<NodeIds> operands = short_forms(
          {made_[matmul.operands[0]], made_[matmul.operands[1]], out_.reshape(made_[bias], {shape.back()})});
      if (!operands || read_as_[sum] != out_[operands->front()].op.dtype) continue;
      matmul.operands = *operands;
      matmul.op.dtype = read_as_[sum];
      return out_.reshape(padded_matmul(std::move(matmul)), shape);
    }
    return std::nullopt;
  }

  bool is_transpose(NodeId id) const { return out_[id].op.primitive == Primitive::permute; }

  // A transpose is padded where it lies, so that the forward and backward passes share one copy.
  NodeId padded(NodeId id, int dim, int64_t extent) {
    const GraphNode& node = out_[id];
    if (node.shape[dim] == extent) return id;
    if (is_transpose(id)) return out_.permute(padded(node.operands[0], 1 - dim, extent), {1, 0});
    const Shape margin = trace::with_extent(node.shape, dim, extent - node.shape[dim]);
    return out_.cat({id, out_.filled(node.op.dtype, margin, 0)}, dim);
  }

  // The fast kernels need each row of each matrix to begin on 16 bytes. Without that, a matmul with GPT-2's 50,257
  // words is several times slower. So a large one's operands get margins of zeros, and its result is cut back.
  NodeId padded_matmul(GraphNode matmul) {
    if (rank(matmul.shape) != 2) return out_.make(std::move(matmul));
    const Shape shape = matmul.shape;
    NodeIds& operands = matmul.operands;
    const Size inner = out_[operands[0]].shape[1];
    const auto is_long = [&](const Size& extent) { return size_hint(extent) >= tuning::kShortestPaddedDim; };
    const bool is_large = is_long(shape[0]) && is_long(shape[1]) && is_long(inner) &&
                          numel_hint(shape) >= tuning::kFewestTermsInPaddedMatmul / size_hint(inner);
    if (!is_large && !target_.options.saves_any_memory) return out_.make(std::move(matmul));

    const auto aligned = [](const Size& extent) {
      return kernels::round_up(extent.constant(), tuning::kPaddedMultiple);
    };
    if (shape[0].is_constant() && is_transpose(operands[0])) {
      matmul.shape[0] = aligned(shape[0]);
      operands[0] = padded(operands[0], 0, aligned(shape[0]));
    }
    if (shape[1].is_constant()) {
      matmul.shape[1] = aligned(shape[1]);
      operands[1] = padded(operands[1], 1, aligned(shape[1]));
      if (operands.size() > 2) operands[2] = padded(operands[2], 0, aligned(shape[1]));
    }
    if (inner.is_constant() && (!is_transpose(operands[0]) || is_transpose(operands[1]))) {
      operands[0] = padded(operands[0], 1, aligned(inner));
      operands[1] = padded(operands[1], 0, aligned(inner));
    }
    NodeId result = out_.make(std::move(matmul));
    for (const int dim : {0, 1}) result = out_.piece(result, {.dim = dim, .start = 0, .length = shape[dim]});
    return result;
  }

  const Graph& graph_;
  const Target& target_;
  Rewriter out_;
  NarrowForms narrow_{out_};
  std::vector<int> uses_;
  std::vector<ScalarType> read_as_;  // By node: the dtype that every reader casts it to, or else float32.
  std::vector<NodeId> made_;
};

}  // namespace

Graph use_tensor_cores(Graph graph, const SizeFacts& facts, const Target& target) {
  if (std::ranges::none_of(graph.nodes, [](const GraphNode& node) { return is_short_float(node.op.dtype); }))
    return graph;
  return TensorCoreRewriter(graph, facts, target).run();
}

}  // namespace weft::jit
