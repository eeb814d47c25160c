#include <algorithm>
#include <array>

#include "jit/schedule/library_kernel.hpp"
#include "jit/schedule/size_math.hpp"
#include "jit/simplify/narrow_forms.hpp"
#include "jit/simplify/passes.hpp"
#include "jit/tuning/simplify.hpp"
#include "kernels/matmul_narrow.hpp"
#include "kernels/tuning.hpp"

namespace weft::jit {
namespace {

bool is_wide_matmul(const GraphNode& node) {
  return node.op.primitive == Primitive::matmul && node.op.dtype == kFloat32;
}

// An implicit GEMM, or a library kernel such as a convolution's.
bool is_wide_kernel(const GraphNode& node) {
  return is_any_of(node.op.primitive, Primitive::indirect_matmul, Primitive::library) && node.op.dtype == kFloat32;
}

// The one dim along which scales vary, or the first if there is none. Nothing if there are more.
std::optional<int> scaled_dim(ShapeRef scales) {
  const auto varies = [](const Size& extent) { return extent != 1; };
  if (scales.empty() || std::ranges::count_if(scales, varies) > 1) return std::nullopt;
  return (std::ranges::find_if(scales, varies) - scales.begin()) % rank(scales);
}

class MatmulNarrower {
 public:
  MatmulNarrower(const Graph& graph, const SizeFacts& facts, const Target& target)
      : graph_(graph), target_(target), out_(graph.size(), 0, facts), matmul_uses_(graph.size()) {
    for (const GraphNode& node : graph.nodes) {
      if (!is_wide_matmul(node)) continue;
      for (const NodeId operand : node.operands) ++matmul_uses_[operand];
    }
  }

  Graph run() && {
    made_.reserve(graph_.size());
    for (const GraphNode& node : graph_.nodes) {
      GraphNode copy = node;
      for (NodeId& operand : copy.operands) operand = made_[operand];
      out_.set_origin(node.origin);
      if (is_wide_kernel(node)) {
        made_.push_back(node.callee ? narrowed_library(std::move(copy)) : narrowed_indirect(std::move(copy)));
        continue;
      }
      made_.push_back(is_wide_matmul(node) ? narrowed(std::move(copy), node.operands) : out_.make(std::move(copy)));
    }
    return out_.finish(interface_of(graph_, [&](NodeId id) { return made_[id]; }));
  }

 private:
  // An array of int8, and float32 scales of the same rank, which vary along one of its dims at most.
  struct Quantized {
    NodeId values;
    NodeId scales;
  };

  // Nothing, if the reshape splits or merges the dim of the scales.
  std::optional<Quantized> reshaped(const Quantized& source, ShapeRef shape) {
    const ShapeRef from = out_[source.values].shape;
    const int dim = scaled_dim(out_[source.scales].shape).value_or(0);
    const Size& count = out_[source.scales].shape[dim];
    for (int to = 0; to < rank(shape); ++to) {
      if (count == 1 || (shape[to] == count && trace::numel(shape.slice(0, to)) == trace::numel(from.slice(0, dim))))
        return Quantized{.values = out_.reshape(source.values, shape),
                         .scales = out_.reshape(source.scales, trace::with_extent(Shape(shape.size(), 1), to, count))};
    }
    return std::nullopt;
  }

  bool is_bfloat16(NodeId id) {
    const std::optional<NodeId> narrow = narrow_.form_of(id);
    return narrow && out_[*narrow].op.dtype == kBFloat16;
  }

  // In a layer that is all bfloat16, the product with bfloat16 scales is not rounded. That is within the rounding of
  // the layer's result. Any other cast is one that the program asked for, so it stays.
  std::optional<Quantized> quantized_form(NodeId id, bool meets_bfloat16) {
    const GraphNode& node = out_[id];
    if (is_op(node, ScalarOp::cast)) {
      const bool is_rounding = node.op.dtype == kBFloat16;
      if (!meets_bfloat16 || (!is_rounding && node.op.dtype != kFloat32)) return std::nullopt;
      const std::optional<Quantized> source = quantized_form(node.operands[0], true);
      return source && (!is_rounding || is_bfloat16(source->scales)) ? source : std::nullopt;
    }
    if (is_any_of(node.op.primitive, Primitive::permute, Primitive::reshape)) {
      const std::optional<Quantized> source = quantized_form(node.operands[0], meets_bfloat16);
      if (!source) return std::nullopt;
      if (node.op.primitive == Primitive::reshape) return reshaped(*source, node.shape);
      const trace::Ints order = node.op.order(rank(node.shape));
      return Quantized{.values = out_.permute(source->values, order), .scales = out_.permute(source->scales, order)};
    }
    if (!is_op(node, ScalarOp::mul) || node.op.dtype != kFloat32) return std::nullopt;
    for (const int side : {0, 1}) {
      const std::optional<NodeId> values = narrow_.form_of(node.operands[side]);
      NodeId scales = node.operands[1 - side];
      if (out_[scales].op.primitive == Primitive::expand) scales = out_[scales].operands[0];
      scales = out_.with_rank(scales, rank(node.shape));
      const bool is_by_line = scaled_dim(out_[scales].shape).has_value();
      if (values && out_[*values].op.dtype == kInt8 && out_[*values].shape == node.shape && is_by_line)
        return Quantized{.values = *values, .scales = scales};
    }
    return std::nullopt;
  }

  static int64_t matrix_elements(ShapeRef shape) { return planning_size(trace::numel(shape.slice(shape.size() - 2))); }

  // A wide copy of a small operand stays in cache, and lets the matmul fuse with its neighbours by rows.
  bool is_worth_narrowing(const GraphNode& matmul, int side, NodeId recorded) const {
    if (target_.options.saves_any_memory) return true;
    const Shape& shape = out_[matmul.operands[side]].shape;
    const int64_t wide_bytes = numel_hint(shape) * elementSize(kFloat32);
    const bool is_read_once = size_hint(matmul.shape[matmul.shape.size() - 1 - side]) <= kernels::tuning::kMostDotRows;
    const bool is_shared = matmul_uses_[recorded] > tuning::kMostNarrowUses && !is_read_once &&
                           wide_bytes <= target_.matmul.most_packed_weight_bytes;
    // The chunks of a weight's gradient are small, but each is read many times, and a wide copy would be kept for long.
    const int64_t reads = size_hint(matmul.shape[matmul.shape.size() - 1 - side]);
    const int64_t elements = matrix_elements(shape) * std::max<int64_t>(reads / tuning::kReadsWorthAWidening, 1);
    return elements >= tuning::kFewestNarrowElements && !is_shared &&
           ((is_read_once && side == 1) || wide_bytes > target_.matmul.most_fused_weight_bytes);
  }

  // Sets both operands to bfloat16, if they are that or may be rounded to it, and the dot product of pairs pays.
  bool pair_operands(GraphNode& matmul) {
    const Options& options = target_.options;
    const Shape& a = out_[matmul.operands[0]].shape;
    const auto is_long = [&](const Size& extent) {
      return size_hint(extent) > kernels::tuning::kMostDotRows || options.saves_any_memory;
    };
    if (!options.has_bfloat16_dot || !is_long(a.back()) || !is_long(a.end()[-2]) || !is_long(matmul.shape.back()))
      return false;
    NodeIds pairs;
    for (const NodeId operand : matmul.operands) {
      const bool is_exact = is_bfloat16(operand);
      if (!is_exact && !options.rounds_matmuls) return false;
      pairs.push_back(is_exact ? narrow_.form_of(operand).value_or(operand) : rounded(operand));
    }
    matmul.operands = pairs;
    return true;
  }

  // A transpose is rounded where it lies, so that the forward and backward passes share one copy.
  NodeId rounded(NodeId id) {
    const GraphNode& node = out_[id];
    if (node.op.primitive != Primitive::permute) return out_.cast(id, kBFloat16);
    return out_.permute(rounded(node.operands[0]), node.op.order(rank(node.shape)));
  }

  NodeId narrowed(GraphNode matmul, const NodeIds& recorded) {
    if (pair_operands(matmul)) return out_.make(std::move(matmul));
    const std::array is_wanted{is_worth_narrowing(matmul, 0, recorded[0]), is_worth_narrowing(matmul, 1, recorded[1])};
    NodeIds result_scales;
    for (const int side : {1, 0}) {
      if (!is_wanted[side] || rank(matmul.shape) != 2) continue;
      const std::optional<Quantized> quantized =
          quantized_form(matmul.operands[side], is_bfloat16(matmul.operands[1 - side]));
      if (!quantized) continue;
      matmul.operands[side] = quantized->values;
      // The dim that is summed over is a's second, and b's first.
      if (out_[quantized->scales].shape[1 - side] == 1) {
        result_scales.push_back(quantized->scales);
      } else {
        NodeId& other = matmul.operands[1 - side];
        other = out_.pointwise(ScalarOp::mul, kFloat32,
                               {out_.cast(other, kFloat32), out_.permute(quantized->scales, {1, 0})});
      }
    }
    for (const int side : {0, 1}) {
      NodeId& operand = matmul.operands[side];
      if (is_wanted[side]) operand = narrow_.form_of(operand).value_or(operand);
    }
    NodeId result = out_.make(std::move(matmul));
    for (const NodeId scales : result_scales) result = out_.pointwise(ScalarOp::mul, kFloat32, {result, scales});
    return result;
  }

  // The images are always read narrow. Small filters are better widened once, as they are packed.
  NodeId narrowed_indirect(GraphNode matmul) {
    NodeId& a = matmul.operands[0];
    NodeId& b = matmul.operands[1];
    const bool is_large = numel_hint(out_[b].shape) * elementSize(kFloat32) > target_.matmul.most_fused_weight_bytes;
    std::optional<Quantized> quantized;
    if (is_large || matmul.op.is_transposed() || target_.options.saves_any_memory) {
      quantized = quantized_form(b, is_bfloat16(a));
      if (quantized && out_[quantized->scales].shape[0] != 1) quantized.reset();
      b = quantized ? quantized->values : narrow_.form_of(b).value_or(b);
    }
    a = narrow_.form_of(a).value_or(a);
    const NodeId result = out_.make(std::move(matmul));
    return quantized ? out_.pointwise(ScalarOp::mul, kFloat32, {result, quantized->scales}) : result;
  }

  NodeId narrowed_library(GraphNode call) {
    const auto kernel = [&]() -> const LibraryKernel& { return callee_of<LibraryKernel>(call); };
    std::optional<NodeId> result_scales;
    if (const auto dims = kernel().weight_dims()) {
      if (const std::optional<Quantized> quantized = quantized_form(call.operands[1], is_bfloat16(call.operands[0]))) {
        const Shape& shape = out_[quantized->scales].shape;
        const NodeId scales = out_.reshape(quantized->scales, {trace::numel(shape)});
        if (trace::numel(shape) == shape[dims->outputs]) {
          result_scales = scales;
        } else if (trace::numel(shape) == shape[dims->inputs]) {
          call.operands[0] = out_.pointwise(ScalarOp::mul, kFloat32, {call.operands[0], scales});
        }
        if (trace::numel(shape) == shape[dims->outputs] * shape[dims->inputs])
          call.operands[1] = out_.cast(quantized->values, kFloat32);
      }
    }
    for (size_t position = 0; position < call.operands.size(); ++position) {
      NodeId& operand = call.operands[position];
      const std::optional<NodeId> narrow = out_[operand].op.dtype == kFloat32 ? narrow_.form_of(operand) : std::nullopt;
      if (auto narrower = narrow ? kernel().reading(position, out_[*narrow].op.dtype) : nullptr) {
        call.callee = std::move(narrower);
        operand = *narrow;
      }
    }
    const NodeId result = out_.make(std::move(call));
    return result_scales ? out_.pointwise(ScalarOp::mul, kFloat32, {result, *result_scales}) : result;
  }

  const Graph& graph_;
  const Target& target_;
  Rewriter out_;
  NarrowForms narrow_{out_};
  std::vector<int> matmul_uses_;
  std::vector<NodeId> made_;
};

}  // namespace

Graph narrow_matmuls(Graph graph, const SizeFacts& facts, const Target& target) {
  const auto is_narrow = [](const GraphNode& node) { return kernels::is_narrow_operand(node.op.dtype); };
  const bool rounds = target.options.rounds_matmuls && target.options.has_bfloat16_dot;
  const auto may_narrow = [](const GraphNode& node) { return is_wide_matmul(node) || is_wide_kernel(node); };
  if (std::ranges::none_of(graph.nodes, may_narrow) || (!rounds && std::ranges::none_of(graph.nodes, is_narrow)))
    return graph;
  return MatmulNarrower(graph, facts, target).run();
}

}  // namespace weft::jit
