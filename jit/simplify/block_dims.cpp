#include "jit/simplify/block_dims.hpp"

namespace weft::jit {
namespace {

int first_long_dim(ShapeRef shape) {
  return static_cast<int>(std::ranges::find_if(shape, [](const Size& extent) { return extent != 1; }) - shape.begin());
}

std::optional<BlockDims> dims_for_terms(const GraphNode& node, size_t position, int dim) {
  const int last = rank(node.shape) - 1;
  switch (node.op.primitive) {
    case Primitive::reduce: return BlockDims{.operands = {dim}};
    case Primitive::matmul:
      if (dim != (position == 0 ? last : last - 1)) break;
      return BlockDims{.operands = {last, last - 1}};
    case Primitive::scatter_add:
    case Primitive::scatter_reduce:
      if (dim != node.op.dim) break;
      return BlockDims{.operands = {dim, dim}};
    default: break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<BlockDims> dims_for_result(const Graph& graph, const GraphNode& node, int dim) {
  if (node.shape[dim] == 1) return std::nullopt;
  BlockDims dims{.result = dim};
  for (const NodeId operand : node.operands) {
    const Shape& shape = graph[operand].shape;
    const int own = dim - (rank(node.shape) - rank(shape));
    dims.operands.push_back(own < 0 || shape[own] == 1 ? kUncut : own);
  }
  switch (node.op.primitive) {
    case Primitive::pointwise:
    case Primitive::expand:
    case Primitive::reduce: return dims;
    case Primitive::permute: dims.operands = {static_cast<int>(node.op.order(rank(node.shape))[dim])}; return dims;
    case Primitive::reshape:
      dims.operands = {first_long_dim(graph[node.operands[0]].shape)};
      return dim == first_long_dim(node.shape) ? std::optional(dims) : std::nullopt;
    case Primitive::matmul:
      if (dim >= rank(node.shape) - 2) dims.operands[dim == rank(node.shape) - 1 ? 0 : 1] = kUncut;
      return dims;
    case Primitive::gather:
      if (dim == node.op.dim) dims.operands[0] = kUncut;
      return dims;
    case Primitive::piece:
    case Primitive::slice:
    case Primitive::cat:
    case Primitive::argsort:
    case Primitive::scan:
    case Primitive::cumsum:
    case Primitive::scatter_add:
    case Primitive::scatter_reduce: return dim != node.op.dim ? std::optional(dims) : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<BlockDims> dims_for_operand(const Graph& graph, const GraphNode& node, size_t position, int dim) {
  for (int own = 0; own < rank(node.shape); ++own) {
    std::optional<BlockDims> dims = dims_for_result(graph, node, own);
    if (dims && dims->operands[position] == dim) return dims;
  }
  return dims_for_terms(node, position, dim);
}

}  // namespace weft::jit
