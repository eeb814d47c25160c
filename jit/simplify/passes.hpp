// The whole-graph rewrites that simplify() runs, in order.
#pragma once

#include "jit/simplify/rewriter.hpp"
#include "jit/simplify/simplify.hpp"
#include "jit/target.hpp"

namespace weft::jit {

// Rewrites each complex node as a real one with a last dim of 2, so that no later pass sees a complex number. The bytes
// of inputs and outputs are the same either way.
Graph without_complex(Graph trace);

// Gives each node of uint16, uint32 or uint64 the signed dtype of its size. A trace has no op on them that depends on
// the sign.
Graph without_unsigned(Graph trace);

// Each slice, and each slice's gradient, has its own scalar for its start. For huge values, this makes equal starts one
// node and adds up the gradients of one range, so that skip_unread_rows() sees one selection. Returns the guards.
std::vector<Guard> merge_huge_slices(Graph& graph, const Arguments& arguments);

// Leaves out the rows of matmuls, and of the norms and pointwise ops round them, that a later slice, gather or mask
// drops: logits[:, -1] multiplies one row for each sequence. The gradient is zero in the other rows, so the backward
// pass leaves them out too. A NaN in such a row then reaches no gradient, where zero times NaN would have spread it.
// It runs before simplification, which would cut those zeros up.
Graph skip_unread_rows(Graph graph, const Options& options);

// Predication: computes on every row under the mask, so that the selected rows need not be counted and compacted first.
// For example, x[mask].exp().sum() becomes select(mask, x.exp(), 0).sum().
//
// A value's "wide" form is the same computation on every row, selected or not. It exists if the value comes from exact
// compactions by one mask, through pointwise ops, views, cats and reductions within rows. A reduction over the rows
// then reads select(mask, wide, identity), and an exact spread becomes select(mask, wide, 0). So the results of
// unselected rows, NaN included, are dropped. A compaction stays only where something else needs it.
//
// `graph` must be simplified: equal masks are one node, and the consumers of a cat of selections have been cut.
Graph predicate_selections(Graph graph, int64_t cut_budget, const SizeFacts& facts);

// Rewrites matmuls that have a single user.
// - (a b)^T becomes b^T a^T, so that the result needs no transposing copy.
// - A sum of matmuls with short inner dims becomes one matmul of two cats. A weight that is used at every time step
//   thus gets its gradient from one matmul. Likewise, an embedding table gets its gradient from one scatter.
// - An outer product, such as a weight's gradient at batch 1, becomes a pointwise op, and so fuses with its readers.
// - On the CPU, a scatter of few rows into many becomes a gather: see sparse_scatter.hpp.
// - On the CPU, a small weight's gradient is split along the batch (split-K). Each thread then multiplies the rows that
//   it has just computed, while they are in cache.
Graph merge_matmuls(Graph graph, const SizeFacts& facts, const Options& options);

// Layout propagation. A convolution computes with channels last, and ends with a permute to the user's order. This
// sinks each permute that changes the last dim past the ops that follow, until it cancels against the next
// convolution's. So the values in between are stored channels last too.
Graph carry_layouts(const Graph& graph, const SizeFacts& facts);

// On the CPU, a large operand of a float32 matmul that is only a widened bfloat16, float16 or int8 array is replaced by
// that array, and the matmul kernel widens it. The scales of a quantized weight move out of the matmul: x (q s)^T
// becomes (x q^T) s^T. The same goes for an implicit GEMM, and for a library kernel that can widen its operands.
Graph narrow_matmuls(Graph graph, const SizeFacts& facts, const Target& target);

// On a GPU, a float32 matmul of widened bfloat16 or float16 arrays reads those arrays instead, and so runs on tensor
// cores. If its result is only ever rounded back, it stores that, and takes a bias as a third operand. A library kernel
// such as cuDNN's convolution does the same, but only for operands and result together. Gathers and
// cats move 16-bit elements too.
Graph use_tensor_cores(Graph graph, const SizeFacts& facts, const Target& target);

// The remaining passes save memory. They make copies of nodes, so no pass that merges equal nodes may follow.

// Computes a very large intermediate, such as the logits over a vocabulary or a widened weight, a
// block at a time. Everything that reads it, forward and backward, runs on one block before the next is computed.
Graph block_large_values(Graph graph, const Target& target);

// Checkpointing, for a memory budget. It cuts the forward pass into `target.memory.segments`, keeps only the values
// that cross a cut, and runs each segment again when the backward pass reaches it.
Graph recompute_segments(Graph graph, const Target& target);

// Gives each reader of a large widened value its own copy of the cast, so that only the narrow value is ever stored.
Graph widen_in_readers(Graph graph, const Target& target);

// Rematerialization. A large value that is needed again much later, as an activation is by the backward pass, is
// computed again there if it follows cheaply from other values that are kept anyway.
Graph recompute_cheap_values(Graph graph, const Target& target);

}  // namespace weft::jit
