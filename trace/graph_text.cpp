#include "trace/graph_text.hpp"

#include <bit>
#include <sstream>

#include "trace/symbol.hpp"
#include "weft/error.hpp"

namespace weft::trace {
namespace {

Ints listed(DimSet dims) {
  Ints list;
  for (int dim = 0; dim < kMaxRank; ++dim) {
    if (contains(dims, dim)) list.push_back(dim);
  }
  return list;
}

void print_attributes(std::ostream& out, const GraphNode& node) {
  const Op& op = node.op;
  switch (op.primitive) {
    case Primitive::input:
    case Primitive::scalar:
    case Primitive::result: out << ' ' << op.position(); break;
    case Primitive::constant: out << ' ' << number_text(op.dtype, static_cast<int64_t>(op.bits())); break;
    case Primitive::permute: out << " order=" << IntArrayRef(op.order(rank(node.shape))); break;
    case Primitive::piece: out << " dim=" << int{op.dim} << " start=" << node.amount; break;
    case Primitive::size: out << ' ' << node.amount; break;
    case Primitive::slice:
    case Primitive::cat:
    case Primitive::regions:
    case Primitive::overwrite:
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::cumsum: out << " dim=" << int{op.dim}; break;
    case Primitive::scan:
    case Primitive::scatter_reduce: out << " dim=" << int{op.dim} << ' ' << info(op.scalar_op).name; break;
    case Primitive::unfold: out << " dim=" << int{op.dim} << " dilation=" << op.dilation(); break;
    case Primitive::indirect_matmul: out << " dim=" << int{op.dim} << (op.is_transposed() ? " transposed" : ""); break;
    case Primitive::library:
    case Primitive::call:
      if (const std::string text = node.callee->attributes_text(); !text.empty()) out << ' ' << text;
      break;
    case Primitive::reduce: out << " dims=" << IntArrayRef(listed(op.dims())); break;
    case Primitive::argsort: out << " dim=" << int{op.dim} << (op.is_descending() ? " descending" : ""); break;
    case Primitive::compact:
    case Primitive::spread: out << (op.is_exact() ? "" : " padded"); break;
    case Primitive::iota:
    case Primitive::pointwise:
    case Primitive::reshape:
    case Primitive::expand:
    case Primitive::matmul:
    case Primitive::barrier:
    case Primitive::subgraph:
    case Primitive::external: break;
  }
  if (op.step != 1) out << " step=" << op.step;
}

}  // namespace

std::string op_name(const GraphNode& node) {
  const Op& op = node.op;
  if (node.callee) return node.callee->name();
  if (op.primitive == Primitive::pointwise) return std::string(info(op.scalar_op).name);
  if (op.primitive == Primitive::reduce) return str(info(op.primitive).name, '_', info(op.scalar_op).name);
  return std::string(info(op.primitive).name);
}

std::string attributes_text(const GraphNode& node) {
  std::ostringstream out = plain_stream();
  print_attributes(out, node);
  return out.view().empty() ? "" : std::string(out.view().substr(1));
}

std::string number_text(ScalarType dtype, int64_t bits) {
  const ScalarType real = toRealValueType(dtype);
  if (real == kFloat64) return str(std::bit_cast<double>(bits));
  if (real == kFloat32) return str(std::bit_cast<float>(static_cast<int32_t>(bits)));
  if (isFloatingType(dtype)) return str("0x", std::hex, bits);
  const int64_t unused_bits = !isSignedType(dtype) ? 0 : 64 - (8 * elementSize(dtype));
  return str((bits << unused_bits) >> unused_bits);
}

std::string source_text(const GraphSymbol& symbol) {
  if (symbol.source == GraphSymbol::kArgument) return str("scalar ", symbol.element);
  return str('%', symbol.source, '[', symbol.element, ']');
}

std::string bound_text(const GraphSymbol& symbol) {
  std::string text;
  for_each_leaf(symbol.size, [&](const Symbol& leaf) {
    if (leaf.bound != Size::kLargest) text = str(leaf.bound);
  });
  return text;
}

std::string to_text(const Graph& graph) {
  std::ostringstream out = plain_stream();
  for (const GraphSymbol& symbol : graph.symbols) {
    const std::string bound = bound_text(symbol);
    out << symbol.size << " = " << source_text(symbol) << (bound.empty() ? "" : ", at most ") << bound << '\n';
  }
  for (NodeId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    out << '%' << id;
    if (!node.op.is_tuple()) out << ": " << dtype_name(node.op.dtype) << ShapeRef(node.shape);
    out << " = " << op_name(node);
    for (size_t i = 0; i < node.operands.size(); ++i) out << (i == 0 ? "(%" : ", %") << node.operands[i];
    if (!node.operands.empty()) out << ')';
    print_attributes(out, node);
    out << '\n';
  }
  out << "return";
  for (size_t i = 0; i < graph.outputs.size(); ++i) out << (i == 0 ? " %" : ", %") << graph.outputs[i].node;
  out << '\n';
  return out.str();
}

}  // namespace weft::trace
