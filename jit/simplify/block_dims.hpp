// How cutting a node's result along one dim cuts its operands, for blocking.cpp.
#pragma once

#include <optional>

#include "jit/simplify/rewriter.hpp"

namespace weft::jit {

// For an operand that every block reads whole.
constexpr int kUncut = -1;

struct BlockDims {
  // The dim of the result that is cut. If it is kUncut, each block gives a term of the result instead, as when a
  // matmul's inner dim is cut.
  int result = kUncut;
  trace::SmallVector<int, 4> operands{};
};

// Nothing, if a block of the result along `dim` depends on more than blocks of the operands.
std::optional<BlockDims> dims_for_result(const Graph& graph, const GraphNode& node, int dim);

// For a node whose operand at `position` is cut along `dim`.
std::optional<BlockDims> dims_for_operand(const Graph& graph, const GraphNode& node, size_t position, int dim);

}  // namespace weft::jit
