#include <bit>
#include <sstream>

#include "trace/graph.hpp"
#include "trace/symbol.hpp"

namespace weft::trace {
namespace {

void print_name(std::ostream& out, const Op& op) {
  if (op.primitive == Primitive::pointwise) {
    out << info(op.scalar_op).name;
    return;
  }
  out << info(op.primitive).name;
  if (op.primitive == Primitive::reduce) out << '_' << info(op.scalar_op).name;
}

void print_constant(std::ostream& out, const Op& op) {
  const ScalarType real = toRealValueType(op.dtype);
  if (real == kFloat64) {
    out << std::bit_cast<double>(op.detail);
  } else if (real == kFloat32) {
    out << std::bit_cast<float>(static_cast<int32_t>(op.detail));
  } else if (isFloatingType(op.dtype)) {
    out << "0x" << std::hex << op.detail << std::dec;
  } else {
    const int64_t unused_bits = op.dtype == kUInt8 ? 0 : 64 - (8 * elementSize(op.dtype));
    out << ((op.detail << unused_bits) >> unused_bits);
  }
}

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
    case Primitive::external_result: out << ' ' << op.detail; break;
    case Primitive::constant: print_constant(out << ' ', op); break;
    case Primitive::permute: out << " order=" << IntArrayRef(unpack_order(op.detail, rank(node.shape))); break;
    case Primitive::piece: out << " dim=" << int{op.dim} << " start=" << node.amount; break;
    case Primitive::size: out << ' ' << node.amount; break;
    case Primitive::slice:
    case Primitive::cat:
    case Primitive::regions:
    case Primitive::overwrite:
    case Primitive::gather:
    case Primitive::scatter_add:
    case Primitive::scatter_max:
    case Primitive::cumsum: out << " dim=" << int{op.dim}; break;
    case Primitive::reduce: out << " dims=" << IntArrayRef(listed(static_cast<DimSet>(op.detail))); break;
    case Primitive::argsort: out << " dim=" << int{op.dim} << (op.detail != 0 ? " descending" : ""); break;
    case Primitive::compact:
    case Primitive::spread: out << (op.detail != 0 ? "" : " padded"); break;
    case Primitive::guard:
    case Primitive::iota:
    case Primitive::pointwise:
    case Primitive::reshape:
    case Primitive::expand:
    case Primitive::matmul:
    case Primitive::write:
    case Primitive::external: break;
  }
  if (op.step != 1) out << " step=" << op.step;
}

void print_symbol(std::ostream& out, const GraphSymbol& symbol) {
  out << symbol.size << " = ";
  if (symbol.source == GraphSymbol::kArgument) {
    out << "scalar " << symbol.element;
  } else {
    out << '%' << symbol.source << '[' << symbol.element << ']';
  }
  for_each_leaf(symbol.size, [&](const Symbol& leaf) {
    if (leaf.bound != Size::kLargest) out << ", at most " << leaf.bound;
  });
  out << '\n';
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::ostringstream out;
  for (const GraphSymbol& symbol : graph.symbols) print_symbol(out, symbol);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const GraphNode& node = graph[id];
    out << '%' << id << ": " << dtype_name(node.op.dtype) << ShapeRef(node.shape) << " = ";
    print_name(out, node.op);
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
