#include "jit/schedule/primitive_kernels.hpp"

#include <cmath>
#include <cstring>
#include <unordered_map>

#include "jit/ir/reduction.hpp"
#include "jit/schedule/loop_order.hpp"
#include "kernels/compaction.hpp"
#include "kernels/routines.hpp"

namespace weft::jit {
namespace {

void index_result(Operand& result, ShapeRef shape, int dim) {
  result.indexed_extent = shape[dim];
  result.indexed_stride = std::exchange(result.access.strides[dim], 0);
}

kernels::Scatter scatter_of(const KernelBlock& block, const trace::Op& op, IntArrayRef result, int threads) {
  return {.combiner = kernel_combiner(combiner_of(op)),
          .dtype = op.dtype,
          .shape = block.extents,
          .arrays = {block.arrays[0], block.arrays[1], block.arrays[2]},
          .indexed_stride = trace::numel(result.slice(op.dim + 1)),
          .isa = block.options.isa,
          .threads = threads};
}

// (values, index, result). Indices may collide, so it is one block, and shares out its own work among threads.
class Scatter final : public PrimitiveKernel {
 public:
  Scatter(const GraphNode& node, Shape values)
      : PrimitiveKernel(node.op), values_(std::move(values)), result_(node.shape) {}

  bool takes_strides() const override { return true; }
  FusionBlocker blocker() const override { return FusionBlocker::is_scatter; }
  Shape sizes() const override { return result_; }
  double cycles_per_point(int64_t /*lanes*/) const override { return 3; }
  int64_t flops_per_point() const override { return isFloatingType(op().dtype) ? 1 : 0; }

  void tile(Kernel& kernel) const override {
    kernel.extents = values_;
    index_result(kernel.operands.back(), result_, op().dim);
    add_unit_dim(kernel);
  }

  void run_if_empty(const KernelBlock& block) const override {
    const int64_t count = trace::numel(trace::values_at(result_, block.symbols));
    clear_totals(combiner_of(op()), op().dtype, count, block.arrays.back().data);
  }

  void run(const KernelBlock& block) const override {
    const Ints result = trace::values_at(result_, block.symbols);
    if (trace::numel(result) == 0) return;
    run_if_empty(block);
    kernels::scatter(scatter_of(block, op(), result, block.options.threads));
  }

 private:
  Shape values_;
  Shape result_;
};

// The same by blocks of rows, so that it fuses with what computes its values. Along any dim but the
// first, each row has a row of the result to itself.
class FusedScatter final : public PrimitiveKernel {
 public:
  FusedScatter(const GraphNode& node, Shape values)
      : PrimitiveKernel(node.op), values_(std::move(values)), result_(node.shape) {}

  static bool suits(const GraphNode& node, ShapeRef values, const Target& target) {
    if (!may_exceed_one(values[0])) return false;
    return node.op.dim > 0 || is_long_scatter(values, node.shape, target);
  }

  bool takes_strides() const override { return true; }
  std::optional<Size> summed_elements() const override {
    return op().dim == 0 ? std::optional(trace::numel(result_)) : std::nullopt;
  }
  ScalarOp summing_op() const override { return combiner_of(op()); }
  Shape sizes() const override { return result_; }
  double cycles_per_point(int64_t /*lanes*/) const override { return 1; }
  int64_t flops_per_point() const override { return isFloatingType(op().dtype) ? 1 : 0; }
  Size cleared_elements() const override { return op().dim == 0 ? 0 : trace::numel(result_); }

  void tile(Kernel& kernel) const override {
    kernel.extents = values_;
    index_result(kernel.operands.back(), result_, op().dim);
    merge_dims(kernel, rank(kernel.extents), 1);
  }

  void run_if_empty(const KernelBlock& block) const override {
    if (op().dim == 0) return;
    const int64_t row = value_at(trace::numel(ShapeRef(result_).slice(1)), block.symbols);
    clear_totals(summing_op(), op().dtype, block.extents[0] * row, block.arrays.back().data);
  }

  void run(const KernelBlock& block) const override {
    const Ints result = trace::values_at(result_, block.symbols);
    if (trace::numel(result) == 0) return;
    run_if_empty(block);
    kernels::scatter(scatter_of(block, op(), result, 1));
  }

 private:
  Shape values_;
  Shape result_;
};

// (source, result), line by line along the op's dim, which becomes the last extent.
class LineKernel : public PrimitiveKernel {
 public:
  explicit LineKernel(const GraphNode& node) : PrimitiveKernel(node.op), shape_(node.shape) {}

  bool takes_strides() const override { return true; }

  void tile(Kernel& kernel) const override {
    kernel.extents = shape_;
    move_dim(kernel, op().dim, rank(kernel.extents) - 1);
    merge_dims(kernel, rank(kernel.extents) - 1);
    if (rank(kernel.extents) == 1) add_unit_dim(kernel);
  }

 private:
  Shape shape_;
};

class Scan final : public LineKernel {
 public:
  using LineKernel::LineKernel;

  double cycles_per_point(int64_t /*lanes*/) const override { return 3; }
  int64_t flops_per_point() const override { return isFloatingType(op().dtype) ? 1 : 0; }
  void run(const KernelBlock& block) const override {
    kernels::scan(kernel_combiner(combiner_of(op())), op().dtype, block.extents, block.arrays[0], block.arrays[1]);
  }
};

class Argsort final : public LineKernel {
 public:
  Argsort(const GraphNode& node, ScalarType source, Size prefix)
      : LineKernel(node),
        source_(source),
        prefix_(std::move(prefix)),
        length_hint_(size_hint(node.shape[node.op.dim])) {}

  std::string attributes_text() const override {
    return str("first ", prefix_, " positions", op().is_descending() ? ", descending" : "");
  }
  Shape sizes() const override { return {prefix_}; }
  double cycles_per_point(int64_t /*lanes*/) const override {
    return 5 * std::log2(static_cast<double>(std::max<int64_t>(length_hint_, 2)));
  }
  void run(const KernelBlock& block) const override {
    const int64_t prefix = value_at(prefix_, block.symbols);
    if (prefix > 0)
      kernels::argsort(source_, block.extents, block.arrays[0], block.arrays[1], op().is_descending(), prefix,
                       block.options.isa);
  }

 private:
  ScalarType source_;
  Size prefix_;  // Only this prefix of each line is read. For topk, it is short.
  int64_t length_hint_;
};

// (source, mask, result), or (mask, result) to list the indices of the selected rows. Its extents are 1, all the (wide)
// rows, the selected (packed) rows, and the elements of a row. It shares out its own work among threads.
class Selection final : public PrimitiveKernel {
 public:
  Selection(const GraphNode& node, const Size& wide_rows, ShapeRef packed, bool gives_positions)
      : PrimitiveKernel(node.op),
        extents_{wide_rows, packed[0], trace::numel(packed.slice(1))},
        gives_positions_(gives_positions) {}

  std::string name() const override { return gives_positions_ ? "selected_positions" : PrimitiveKernel::name(); }
  FusionBlocker blocker() const override { return FusionBlocker::is_selection; }

  void tile(Kernel& kernel) const override {
    kernel.extents = extents_;
    const Shape wide{extents_[2], 0, 1};
    const Shape packed{0, extents_[2], 1};
    kernel.operands.front().access.strides = spreads() ? packed : wide;
    kernel.operands.end()[-2].access.strides = {1, 0, 0};
    kernel.operands.back().access.strides = spreads() ? wide : packed;
    add_unit_dim(kernel);
  }

  void run_if_empty(const KernelBlock& block) const override {
    const int64_t bytes = value_at(extents_[spreads() ? 0 : 1] * extents_[2], block.symbols) * elementSize(op().dtype);
    if (bytes > 0) std::memset(block.arrays.back().data, 0, bytes);
  }

  void run(const KernelBlock& block) const override {
    const kernels::Selection selection{.mask = reinterpret_cast<const uint8_t*>(block.arrays.end()[-2].data),
                                       .wide_rows = block.extents[1],
                                       .packed_rows = block.extents[2],
                                       .row_bytes = block.extents[3] * elementSize(op().dtype),
                                       .isa = block.options.isa,
                                       .threads = block.options.threads};
    std::byte* const result = block.arrays.back().data;
    if (gives_positions_) return kernels::selected_positions(selection, reinterpret_cast<int64_t*>(result));
    (spreads() ? kernels::spread : kernels::compact)(selection, block.arrays.front().data, result);
  }

 private:
  bool spreads() const { return op().primitive == Primitive::spread; }

  Shape extents_;
  bool gives_positions_;
};

// For each argsort, the length of the prefix of each line that is read. Only that much needs sorting.
std::unordered_map<NodeId, Size> find_sorted_prefixes(const Graph& graph) {
  std::unordered_map<NodeId, Size> prefix;
  const auto note_read = [&](NodeId id, const GraphNode* user) {
    const GraphNode& order = graph[id];
    if (order.op.primitive != Primitive::argsort) return;
    const int dim = order.op.dim;
    const bool is_cut = user != nullptr && user->op.primitive == Primitive::piece && user->op.dim == dim &&
                        user->op.step == 1 && user->amount.is_constant() && user->shape[dim].is_constant();
    const Size end = is_cut ? user->amount + user->shape[dim] : order.shape[dim];
    Size& most = prefix.try_emplace(id, end).first->second;
    most = most.is_constant() && end.is_constant() ? max(most, end) : order.shape[dim];
  };
  for (const GraphNode& node : graph.nodes) {
    for (const NodeId operand : node.operands) note_read(operand, &node);
  }
  for (const trace::Output& output : graph.outputs) note_read(output.node, nullptr);
  return prefix;
}

// Whether it compacts an iota, as nonzero() does. The kernel then needs no source array.
bool compacts_positions(const Graph& graph, const GraphNode& node) {
  NodeId source = node.operands[0];
  if (node.op.dtype != kInt64 || trace::numel(graph[source].shape) != trace::numel(graph[node.operands[1]].shape))
    return false;
  while (graph[source].op.primitive == Primitive::reshape) source = graph[source].operands[0];
  return graph[source].op.primitive == Primitive::iota;
}

}  // namespace

kernels::Combiner kernel_combiner(ScalarOp op) {
  switch (op) {
    case ScalarOp::mul: return kernels::Combiner::mul;
    case ScalarOp::min: return kernels::Combiner::min;
    case ScalarOp::max: return kernels::Combiner::max;
    default: return kernels::Combiner::add;
  }
}

void clear_totals(ScalarOp op, ScalarType dtype, int64_t count, std::byte* totals) {
  if (op == ScalarOp::add) {
    std::fill_n(totals, count * elementSize(dtype), std::byte{0});
  } else {
    Partials{.op = op, .dtype = dtype, .count = count}.clear(totals);
  }
}

bool is_long_scatter(ShapeRef values, ShapeRef result, const Target& target) {
  const int64_t copies = std::min<int64_t>(target.options.threads, 2);
  return target.options.saves_any_memory ||
         planning_size(trace::numel(values)) / (copies * target.blocks.terms_per_copy) >=
             planning_size(trace::numel(result));
}

void assign_primitive_kernels(Graph& graph, const Target& target) {
  const std::unordered_map<NodeId, Size> sorted_prefixes = find_sorted_prefixes(graph);
  for (NodeId id = 0; id < graph.size(); ++id) {
    GraphNode& node = graph.nodes[id];
    const auto operand = [&](size_t position) -> const GraphNode& { return graph[node.operands[position]]; };
    switch (node.op.primitive) {
      case Primitive::scatter_add:
      case Primitive::scatter_reduce:
        if (target.is_cuda()) continue;
        if (FusedScatter::suits(node, operand(0).shape, target)) {
          node.callee = std::make_shared<FusedScatter>(node, operand(0).shape);
        } else {
          node.callee = std::make_shared<Scatter>(node, operand(0).shape);
        }
        break;
      case Primitive::scan:
      case Primitive::cumsum: node.callee = std::make_shared<Scan>(node); break;
      case Primitive::argsort:
        node.callee = std::make_shared<Argsort>(node, operand(0).op.dtype, sorted_prefixes.at(id));
        break;
      case Primitive::spread:
        node.callee = std::make_shared<Selection>(node, trace::numel(operand(1).shape), operand(0).shape, false);
        break;
      case Primitive::compact: {
        const bool gives_positions = compacts_positions(graph, node);
        node.callee = std::make_shared<Selection>(node, trace::numel(operand(1).shape), node.shape, gives_positions);
        if (gives_positions) node.operands.erase(node.operands.begin());
        break;
      }
      default: continue;
    }
    node.op = {.primitive = Primitive::library, .dtype = node.op.dtype};
  }
}

}  // namespace weft::jit
