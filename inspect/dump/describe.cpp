#include "inspect/dump/describe.hpp"

#include <optional>
#include <utility>

#include "trace/graph_text.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

using trace::GraphNode;
using trace::NodeId;
using trace::Primitive;
using trace::Size;

Kind kind_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::input: return Kind::input;
    case Primitive::scalar:
    case Primitive::constant:
    case Primitive::size: return Kind::number;
    case Primitive::iota:
    case Primitive::pointwise: return Kind::pointwise;
    case Primitive::reshape:
    case Primitive::permute:
    case Primitive::unfold:
    case Primitive::barrier:
    case Primitive::result:
    case Primitive::expand: return Kind::view;
    case Primitive::piece:
    case Primitive::slice: return Kind::split;
    case Primitive::cat:
    case Primitive::regions:
    case Primitive::overwrite: return Kind::join;
    case Primitive::reduce: return Kind::reduction;
    case Primitive::library:
    case Primitive::call:
    case Primitive::indirect_matmul:
    case Primitive::matmul: return Kind::matmul;
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::scatter_reduce:
    case Primitive::argsort:
    case Primitive::cumsum:
    case Primitive::scan:
    case Primitive::compact:
    case Primitive::spread: return Kind::indexing;
    case Primitive::subgraph:
    case Primitive::external: break;
  }
  return Kind::external;
}

// In Python's notation: "[:, 0:128]".
std::string subscript(const trace::Op& op, const std::string& start, const std::string& end) {
  std::string text = "[";
  for (int dim = 0; dim < op.dim; ++dim) text += ":, ";
  return str(text, start, ':', end, op.step == 1 ? "" : str(':', op.step), ']');
}

Size span_of(const trace::Op& op, const Size& extent) { return extent == 0 ? extent : (extent - 1) * op.step + 1; }

std::string range_from(const trace::Op& op, const Size& start, const Size& extent) {
  return subscript(op, str(start), str(start + span_of(op, extent)));
}

class Describer {
 public:
  Describer(const trace::Graph& graph, std::span<const uint64_t> scalars) : graph_(graph), scalars_(scalars) {}

  Node describe(const GraphNode& node) const {
    Node described{.op = op_name(node),
                   .attributes = attributes_text(node),
                   .value = value_of(node),
                   .kind = kind_of(node.op.primitive),
                   .dtype = std::string(node.op.is_tuple() ? kTuple : dtype_name(node.op.dtype))};
    for (const Size& extent : node.shape) described.shape.push_back(str(extent));
    for (const NodeId operand : node.operands) described.operands.push_back({.node = operand});
    add_ranges(node, described.operands);
    return described;
  }

 private:
  std::optional<int64_t> bits_of(const trace::Op& op) const {
    if (op.primitive == Primitive::constant) return static_cast<int64_t>(op.bits());
    if (op.primitive != Primitive::scalar || std::cmp_greater_equal(op.position(), scalars_.size()))
      return std::nullopt;
    return static_cast<int64_t>(scalars_[op.position()]);
  }

  std::string value_of(const GraphNode& node) const {
    if (node.op.primitive == Primitive::size) return str(node.amount);
    const std::optional<int64_t> bits = bits_of(node.op);
    return bits ? trace::number_text(node.op.dtype, *bits) : "";
  }

  std::string range_from_node(const trace::Op& op, NodeId start, const Size& extent) const {
    if (graph_[start].op.primitive == Primitive::size) return range_from(op, graph_[start].amount, extent);
    if (const std::optional<int64_t> bits = bits_of(graph_[start].op)) return range_from(op, *bits, extent);
    return subscript(op, str('%', start), str('%', start, " + ", span_of(op, extent)));
  }

  void add_ranges(const GraphNode& node, std::vector<Operand>& operands) const {
    const trace::Op& op = node.op;
    const auto extent_of = [&](const Operand& operand) { return graph_[operand.node].shape[op.dim]; };
    if (op.primitive == Primitive::piece) {
      operands[0].range = range_from(op, node.amount, node.shape[op.dim]);
    } else if (op.primitive == Primitive::slice) {
      operands[0].range = range_from_node(op, operands[1].node, node.shape[op.dim]);
    } else if (op.primitive == Primitive::cat) {
      Size start;
      for (Operand& operand : operands) {
        operand.range = range_from(op, start, extent_of(operand));
        start += extent_of(operand);
      }
    } else if (op.primitive == Primitive::regions || op.primitive == Primitive::overwrite) {
      for (size_t i = op.primitive == Primitive::regions ? 0 : 1; i + 1 < operands.size(); i += 2) {
        operands[i].range = range_from_node(op, operands[i + 1].node, extent_of(operands[i]));
      }
    }
  }

  const trace::Graph& graph_;
  std::span<const uint64_t> scalars_;
};

}  // namespace

Trace describe(const trace::Graph& graph, std::span<const uint64_t> scalars) {
  Trace described;
  for (const trace::GraphSymbol& symbol : graph.symbols) {
    described.symbols.push_back({.name = str(symbol.size), .source = source_text(symbol), .bound = bound_text(symbol)});
  }
  const Describer describer(graph, scalars);
  for (const GraphNode& node : graph.nodes) described.nodes.push_back(describer.describe(node));
  for (const trace::Output& output : graph.outputs) {
    described.outputs.push_back(output.node);
    described.nodes[output.node].role = output.role == trace::OutputRole::update ? Role::update : Role::result;
  }
  return described;
}

}  // namespace weft::inspection
