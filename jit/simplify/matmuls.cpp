#include "jit/simplify/passes.hpp"

#include <algorithm>
#include <utility>

#include "jit/simplify/sparse_scatter.hpp"
#include "jit/tuning/simplify.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {
namespace {

constexpr int kDense = -1;

// The operands of a matmul, or of a scatter_add, which multiplies values `a` by a sparse matrix given by indices `b`.
struct MatmulOperands {
  NodeId a, b;
  int scattered_dim = kDense;
};

trace::Ints transposing_order(int rank) { return trace::order_swapping(rank, rank - 2, rank - 1); }

Shape without_ones(Shape shape) {
  shape.erase(std::ranges::remove(shape, Size(1)).begin(), shape.end());
  return shape;
}

Shape with_one_batch_dim(ShapeRef shape) {
  return {trace::numel(shape.slice(0, shape.size() - 2)), shape[shape.size() - 2], shape.back()};
}

bool is_transpose(const GraphNode& node) {
  return node.op.primitive == Primitive::permute &&
         node.op.payload == trace::Payload::order(transposing_order(rank(node.shape)));
}

// The chunk size for split-K of an m by n matmul with inner dim `all_rows`, or 0 for no split. The work that is fused
// with it can be cut only between chunks, so they must be short, and divide evenly among the threads.
int64_t choose_chunk_rows(int64_t m, int64_t n, int64_t all_rows, int64_t threads) {
  if (m * n > tuning::kMostChunkedSums) return 0;
  for (int64_t rows = std::max(tuning::kFewestRowsInChunk, tuning::kReadsForEachSum * (m * n / (m + n)));
       rows <= tuning::kMostRowsInChunk; ++rows) {
    const int64_t chunks = all_rows / rows;
    const bool is_even = chunks % threads == 0 || chunks >= tuning::kManyChunksPerThread * threads;
    if (all_rows % rows == 0 && chunks >= tuning::kFewestChunks && is_even) return rows;
  }
  return 0;
}

class MatmulMerger {
 public:
  MatmulMerger(const Graph& graph, const SizeFacts& facts, const Options& options)
      : graph_(graph),
        options_(options),
        out_(graph.size(), 0, facts),
        uses_(graph.size()),
        made_(graph.size()),
        sums_(graph.size()) {
    for (const GraphNode& node : graph.nodes) {
      for (const NodeId operand : node.operands) ++uses_[operand];
    }
    for (const trace::Output& output : graph.outputs) ++uses_[output.node];
  }

  Graph run() && {
    for (NodeId id = 0; id < graph_.size(); ++id) {
      visit(id);
      if (uses_[id] > 1) make(id);
    }
    return out_.finish(interface_of(graph_, [&](NodeId id) { return make(id); }));
  }

 private:
  // A sum of matmuls is held in `sums_`, not yet emitted, since its only user may transpose it, slice it or add to it.
  void visit(NodeId id) {
    const GraphNode& node = graph_[id];
    std::vector<MatmulOperands>& sum = sums_[id];
    if (node.op.primitive == Primitive::matmul) {
      sum = {{.a = make(node.operands[0]), .b = make(node.operands[1])}};
    } else if (node.op.primitive == Primitive::scatter_add) {
      sum = {{.a = make(node.operands[0]), .b = make(node.operands[1]), .scattered_dim = node.op.dim}};
    } else if (const std::optional<bool> transposes = view_of_unmade_matmul(node)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      if (!*transposes) return;
      for (MatmulOperands& pair : sum) pair = {.a = transpose(pair.b), .b = transpose(pair.a)};
    } else if (is_part_of_unmade_matmul(node)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      const trace::Range range{
          .dim = node.op.dim, .start = node.amount, .length = node.shape[node.op.dim], .step = node.op.step};
      for (MatmulOperands& pair : sum) {
        NodeId& operand = range.dim == 0 ? pair.a : pair.b;
        operand = out_.piece(operand, range);
      }
    } else if (is_sum_worth_merging(node)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      std::vector<MatmulOperands> rest = std::exchange(sums_[node.operands[1]], {});
      if (rest.size() > sum.size()) std::swap(sum, rest);
      sum.insert(sum.end(), rest.begin(), rest.end());
    } else {
      GraphNode copy = node;
      for (NodeId& operand : copy.operands) operand = make(operand);
      made_[id] = out_.make(std::move(copy));
    }
  }

  bool is_unmade(NodeId id, int scattered_dim) const {
    return !sums_[id].empty() && sums_[id].front().scattered_dim == scattered_dim;
  }

  // Nothing, unless the node is a matmul's transpose, or only adds and moves dims of 1, as for a 1×1 filter's gradient.
  // Otherwise it says whether the node transposes the matmul.
  std::optional<bool> view_of_unmade_matmul(const GraphNode& node) const {
    if (!is_any_of(node.op.primitive, Primitive::permute, Primitive::reshape) || !is_unmade(node.operands[0], kDense))
      return std::nullopt;
    const Shape& source = graph_[node.operands[0]].shape;
    const MatmulOperands& pair = sums_[node.operands[0]].front();
    if (is_transpose(node) && rank(source) == rank(out_[pair.a].shape)) return true;
    const Shape matrix = without_ones(source);
    if (rank(out_[pair.a].shape) != 2 || rank(matrix) != 2) return std::nullopt;
    if (node.op.primitive == Primitive::reshape)
      return without_ones(node.shape) == matrix ? std::optional(false) : std::nullopt;
    trace::Ints order = node.op.order(rank(source));
    order.erase(std::ranges::remove_if(order, [&](int64_t dim) { return source[dim] == 1; }).begin(), order.end());
    return order[0] > order[1];
  }

  // The rest of such a matmul is never read, as when one piece of a cat that a layer reads needs no gradient.
  bool is_part_of_unmade_matmul(const GraphNode& node) const {
    return node.op.primitive == Primitive::piece && rank(node.shape) == 2 && node.op.step == 1 &&
           is_unmade(node.operands[0], kDense);
  }

  // At worst, merging copies each matmul's operands into a cat. It saves writing and reading the result.
  bool is_sum_worth_merging(const GraphNode& node) const {
    if (!is_op(node, ScalarOp::add) || sums_[node.operands[0]].empty()) return false;
    const int scattered_dim = sums_[node.operands[0]].front().scattered_dim;
    return std::ranges::all_of(node.operands, [&](NodeId operand) {
      if (!is_unmade(operand, scattered_dim) || graph_[operand].shape != node.shape) return false;
      const MatmulOperands& pair = sums_[operand].front();
      const bool is_mergeable = scattered_dim != kDense || rank(node.shape) == 2;
      return is_mergeable &&
             numel_hint(out_[pair.a].shape) + numel_hint(out_[pair.b].shape) <= 2 * numel_hint(node.shape);
    });
  }

  // A sum starts from +0, so it is never -0.
  NodeId outer_product(NodeId column, NodeId row, ScalarType dtype) {
    const NodeId zero =
        out_.make({.op = {.primitive = Primitive::constant, .dtype = dtype}, .shape = {}, .operands = {}});
    return out_.pointwise(ScalarOp::add, dtype, {out_.pointwise(ScalarOp::mul, dtype, {column, row}), zero});
  }

  NodeId make(NodeId id) {
    const std::vector<MatmulOperands> sum = std::exchange(sums_[id], {});
    if (sum.empty()) return made_[id];

    GraphNode node = graph_[id];
    if (sum.front().scattered_dim == kDense && rank(node.shape) != rank(out_[sum.front().a].shape))
      node.shape = without_ones(node.shape);
    out_.set_origin(node.origin);
    const auto multiply = [&](NodeId a, NodeId b) {
      if (out_[a].shape.back() == 1) return out_.expand(outer_product(a, b, node.op.dtype), node.shape);
      GraphNode matmul{
          .op = {.primitive = Primitive::matmul, .dtype = node.op.dtype}, .shape = node.shape, .operands = {a, b}};
      if (needs_one_batch_dim(matmul)) {
        matmul.shape = with_one_batch_dim(node.shape);
        for (NodeId& operand : matmul.operands) operand = merge_batch(operand);
      }
      return out_.reshape(out_.make(std::move(matmul)), node.shape);
    };
    NodeIds lefts;
    NodeIds rights;
    for (const MatmulOperands& pair : sum) {
      lefts.push_back(pair.a);
      rights.push_back(pair.b);
    }
    if (const int dim = sum.front().scattered_dim; dim != kDense) {
      const trace::Op op{.primitive = Primitive::scatter_add, .dtype = node.op.dtype, .dim = static_cast<int8_t>(dim)};
      const GraphNode scatter{.op = op, .shape = node.shape, .operands = {out_.cat(lefts, dim), out_.cat(rights, dim)}};
      const bool is_stored = std::ranges::count(graph_.outputs, id, &trace::Output::node) > 0;
      const std::optional<NodeId> gather = options_.is_cuda() || is_stored
                                               ? std::nullopt
                                               : as_gather_if_sparse(out_, scatter, options_.saves_any_memory);
      made_[id] = gather ? *gather : out_.make(scatter);
    } else if (sum.size() >= tuning::kFewestMergedMatmuls) {
      made_[id] = multiply(join(lefts, 1), join(rights, 0));
    } else if (const int64_t rows = sum.size() == 1 ? rows_in_chunk(sum.front()) : 0; rows > 0) {
      made_[id] = sum_over_chunks(node, sum.front(), rows);
    } else {
      NodeIds matmuls;
      for (const MatmulOperands& pair : sum) matmuls.push_back(multiply(pair.a, pair.b));
      made_[id] = out_.combine(ScalarOp::add, matmuls);
    }
    return made_[id] = out_.reshape(made_[id], graph_[id].shape);
  }

  // Threads share out only the first batch dim. If that would leave many idle, as attention's batch does, merging it
  // with the heads is worth a copy of any operand whose strides do not allow that.
  bool needs_one_batch_dim(const GraphNode& matmul) const {
    const ShapeRef batch = ShapeRef(matmul.shape).slice(0, matmul.shape.size() - 2);
    const auto* const first = std::ranges::find_if(batch, [](const Size& extent) { return extent != 1; });
    const auto has_whole_batch = [&](NodeId operand) {
      return ShapeRef(out_[operand].shape).slice(0, batch.size()) == batch;
    };
    if (options_.is_cuda() || first == batch.end() || !std::ranges::all_of(matmul.operands, has_whole_batch))
      return false;
    const auto busy_share = [&](int64_t units) {
      return static_cast<double>(units) /
             static_cast<double>(kernels::round_up(std::max<int64_t>(units, 1), options_.threads));
    };
    return busy_share(numel_hint(batch)) > tuning::kLeastGainToMergeBatch * busy_share(size_hint(*first));
  }

  // A transposed operand stays so, since a copy that transposes is slower.
  NodeId merge_batch(NodeId matrices) {
    const GraphNode& node = out_[matrices];
    const int last = rank(node.shape) - 1;
    const bool is_transposed = node.op.primitive == Primitive::permute && node.op.order(last + 1)[last - 1] == last;
    const NodeId source = is_transposed ? transpose(matrices) : matrices;
    const NodeId merged = out_.reshape(source, with_one_batch_dim(out_[source].shape));
    return is_transposed ? transpose(merged) : merged;
  }

  // Zero unless the matmul sums over the batch, as x^T dy does, and split-K pays.
  int64_t rows_in_chunk(const MatmulOperands& pair) const {
    if (options_.is_cuda() || !options_.uses(Pass::chain)) return 0;
    const GraphNode& a = out_[pair.a];
    const Shape& b = out_[pair.b].shape;
    const auto is_plain = [](const Shape& shape) {
      return rank(shape) == 2 && trace::is_constant(shape) && !is_empty(shape);
    };
    if (!is_plain(a.shape) || !is_plain(b) || !is_transpose(a) || !isFloatingType(a.op.dtype)) return 0;
    // A matmul of two inputs has no producer to fuse with.
    if (out_.is_view_of_leaf(pair.a) && out_.is_view_of_leaf(pair.b)) return 0;
    return choose_chunk_rows(a.shape[0].constant(), b[1].constant(), b[0].constant(), options_.threads);
  }

  NodeId sum_over_chunks(const GraphNode& matmul, const MatmulOperands& pair, int64_t rows) {
    const Size chunks = out_[pair.b].shape[0].constant() / rows;
    const Size& m = matmul.shape[0];
    const Size& n = matmul.shape[1];
    const NodeId a = transpose(out_.reshape(transpose(pair.a), Shape{chunks, rows, m}));
    const NodeId b = out_.reshape(pair.b, Shape{chunks, rows, n});
    const NodeId partial_sums = out_.make({.op = {.primitive = Primitive::matmul, .dtype = matmul.op.dtype},
                                           .shape = {chunks, m, n},
                                           .operands = {a, b}});
    return out_.reshape(out_.reduce(ScalarOp::add, partial_sums, trace::only_dim(0)), matmul.shape);
  }

  // A cat of transposes becomes the transpose of a cat, so that the producers still write whole rows.
  NodeId join(NodeIds pieces, int dim) {
    if (!std::ranges::all_of(pieces, [&](NodeId piece) { return is_transpose(out_[piece]); }))
      return out_.cat(pieces, dim);
    for (NodeId& piece : pieces) piece = transpose(piece);
    return transpose(out_.cat(pieces, 1 - dim));
  }

  NodeId transpose(NodeId matrices) { return out_.permute(matrices, transposing_order(rank(out_[matrices].shape))); }

  const Graph& graph_;
  const Options& options_;
  Rewriter out_;
  std::vector<int32_t> uses_;
  std::vector<NodeId> made_;
  std::vector<std::vector<MatmulOperands>> sums_;
};

}  // namespace

Graph merge_matmuls(Graph graph, const SizeFacts& facts, const Options& options) {
  const auto is_matmul = [](const GraphNode& node) {
    return node.op.primitive == Primitive::matmul || node.op.primitive == Primitive::scatter_add;
  };
  if (std::ranges::none_of(graph.nodes, is_matmul)) return graph;
  return MatmulMerger(graph, facts, options).run();
}

}  // namespace weft::jit
