#include "jit/simplify/matmuls.hpp"

#include <algorithm>
#include <utility>

#include "jit/simplify/rewriter.hpp"
#include "jit/tuning/simplify.hpp"

namespace weft::jit {
namespace {

using trace::Graph;
using trace::rank;

constexpr int kDense = -1;

// A scatter is a product too: of its values, and a sparse matrix that its index describes.
struct Factors {
  NodeId a, b;
  int scattered_dim = kDense;
};

trace::Ints transposing_order(int rank) { return trace::order_swapping(rank, rank - 2, rank - 1); }

bool is_transpose(const GraphNode& node) {
  return node.op.primitive == Primitive::permute &&
         node.op.payload == trace::Payload::order(transposing_order(rank(node.shape)));
}

// How many of an m by n product's `all_rows` terms to sum at a time, or 0. The work that is chained to it can be cut
// only between groups, so they must be short, and share out evenly.
int64_t choose_group(int64_t m, int64_t n, int64_t all_rows, int64_t threads) {
  if (m * n > tuning::kMostGroupedSums) return 0;
  for (int64_t rows = std::max(tuning::kFewestRowsInGroup, tuning::kReadsForEachSum * (m * n / (m + n)));
       rows <= tuning::kMostRowsInGroup; ++rows) {
    const int64_t groups = all_rows / rows;
    const bool is_even = groups % threads == 0 || groups >= tuning::kManyGroupsPerThread * threads;
    if (all_rows % rows == 0 && groups >= tuning::kFewestGroups && is_even) return rows;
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
  // A node that is a sum of products is left unmade, in `sums_`, until its one user shows what it wants.
  void visit(NodeId id) {
    const GraphNode& node = graph_[id];
    std::vector<Factors>& sum = sums_[id];
    if (node.op.primitive == Primitive::matmul) {
      sum = {{.a = make(node.operands[0]), .b = make(node.operands[1])}};
    } else if (node.op.primitive == Primitive::scatter_add) {
      sum = {{.a = make(node.operands[0]), .b = make(node.operands[1]), .scattered_dim = node.op.dim}};
    } else if (is_transpose(node) && is_unmade(node.operands[0], kDense)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      for (Factors& factors : sum) factors = {.a = transpose(factors.b), .b = transpose(factors.a)};
    } else if (is_part_of_unmade_matmul(node)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      const trace::Range range{
          .dim = node.op.dim, .start = node.amount, .length = node.shape[node.op.dim], .step = node.op.step};
      for (Factors& factors : sum) {
        NodeId& factor = range.dim == 0 ? factors.a : factors.b;
        factor = out_.piece(factor, range);
      }
    } else if (is_sum_worth_merging(node)) {
      sum = std::exchange(sums_[node.operands[0]], {});
      std::vector<Factors> rest = std::exchange(sums_[node.operands[1]], {});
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

  // The rest of such a product is never read, as when one piece of a cat that a layer reads needs no gradient.
  bool is_part_of_unmade_matmul(const GraphNode& node) const {
    return node.op.primitive == Primitive::piece && rank(node.shape) == 2 && node.op.step == 1 &&
           is_unmade(node.operands[0], kDense);
  }

  // Merging moves each product's factors at worst, and saves writing and reading its result.
  bool is_sum_worth_merging(const GraphNode& node) const {
    if (node.op.primitive != Primitive::pointwise || node.op.scalar_op != ScalarOp::add ||
        sums_[node.operands[0]].empty())
      return false;
    const int scattered_dim = sums_[node.operands[0]].front().scattered_dim;
    return std::ranges::all_of(node.operands, [&](NodeId operand) {
      if (!is_unmade(operand, scattered_dim) || graph_[operand].shape != node.shape) return false;
      const Factors& factors = sums_[operand].front();
      const bool is_mergeable = scattered_dim != kDense || rank(node.shape) == 2;
      return is_mergeable &&
             numel_hint(out_[factors.a].shape) + numel_hint(out_[factors.b].shape) <= 2 * numel_hint(node.shape);
    });
  }

  NodeId make(NodeId id) {
    const std::vector<Factors> sum = std::exchange(sums_[id], {});
    if (sum.empty()) return made_[id];

    const GraphNode& node = graph_[id];
    out_.work_for(node.origin);
    const auto multiply = [&](NodeId a, NodeId b) {
      return out_.make(
          {.op = {.primitive = Primitive::matmul, .dtype = node.op.dtype}, .shape = node.shape, .operands = {a, b}});
    };
    NodeIds lefts;
    NodeIds rights;
    for (const Factors& factors : sum) {
      lefts.push_back(factors.a);
      rights.push_back(factors.b);
    }
    if (const int dim = sum.front().scattered_dim; dim != kDense) {
      const trace::Op op{.primitive = Primitive::scatter_add, .dtype = node.op.dtype, .dim = static_cast<int8_t>(dim)};
      made_[id] = out_.make({.op = op, .shape = node.shape, .operands = {out_.cat(lefts, dim), out_.cat(rights, dim)}});
    } else if (sum.size() >= tuning::kFewestMergedMatmuls) {
      made_[id] = multiply(join(lefts, 1), join(rights, 0));
    } else if (const int64_t rows = sum.size() == 1 ? rows_in_group(sum.front()) : 0; rows > 0) {
      made_[id] = sum_over_groups(node, sum.front(), rows);
    } else {
      NodeIds products;
      for (const Factors& factors : sum) products.push_back(multiply(factors.a, factors.b));
      made_[id] = out_.combine(ScalarOp::add, products);
    }
    return made_[id];
  }

  // Zero unless the product sums over rows, and is better done group by group.
  int64_t rows_in_group(const Factors& factors) const {
    if (options_.is_cuda() || !options_.uses(Pass::chain)) return 0;
    const GraphNode& a = out_[factors.a];
    const Shape& b = out_[factors.b].shape;
    const auto is_plain = [](const Shape& shape) {
      return rank(shape) == 2 && trace::is_constant(shape) && !is_empty(shape);
    };
    if (!is_plain(a.shape) || !is_plain(b) || !is_transpose(a) || !isFloatingType(a.op.dtype)) return 0;
    // A matmul of two inputs has no chain to join.
    if (out_.is_view_of_leaf(factors.a) && out_.is_view_of_leaf(factors.b)) return 0;
    return choose_group(a.shape[0].constant(), b[1].constant(), b[0].constant(), options_.threads);
  }

  NodeId sum_over_groups(const GraphNode& matmul, const Factors& factors, int64_t rows) {
    const Size groups = out_[factors.b].shape[0].constant() / rows;
    const Size& m = matmul.shape[0];
    const Size& n = matmul.shape[1];
    const NodeId a = transpose(out_.reshape(transpose(factors.a), Shape{groups, rows, m}));
    const NodeId b = out_.reshape(factors.b, Shape{groups, rows, n});
    const NodeId shares = out_.make({.op = {.primitive = Primitive::matmul, .dtype = matmul.op.dtype},
                                     .shape = {groups, m, n},
                                     .operands = {a, b}});
    return out_.reshape(out_.reduce(ScalarOp::add, shares, trace::only_dim(0)), matmul.shape);
  }

  // Transposed pieces are joined as they lie, so that their producers still write whole rows.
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
  std::vector<std::vector<Factors>> sums_;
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
