#include "jit/schedule/passes.hpp"

#include <utility>

#include "jit/ir/reduction.hpp"
#include "jit/schedule/access_maps.hpp"
#include "jit/schedule/primitive_kernels.hpp"

namespace weft::jit {
namespace {

using Writes = SmallVector<TermId, 1>;

// Makes one term for each access map, from the inputs to the outputs.
class Lowering {
 public:
  Lowering(const Graph& graph, const SizeFacts& facts, const Target& target)
      : graph_(graph),
        facts_(facts),
        target_(target),
        wanted_(find_access_maps(graph, facts, target)),
        term_of_(wanted_.access_maps.size(), kNone),
        piece_writes_(graph.size()) {}

  Program run() && {
    terms_.reserve(wanted_.access_maps.size() + graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) visit(id);
    return {.buffers = std::move(wanted_.buffers), .symbols = std::move(wanted_.symbols), .terms = std::move(terms_)};
  }

 private:
  TermId add(Term&& term) {
    if (term.kind != TermKind::load) term.node = node_;
    terms_.push_back(std::move(term));
    return static_cast<TermId>(terms_.size()) - 1;
  }

  void visit(NodeId id) {
    node_ = id;
    const NodeUse& use = wanted_.nodes[id];
    for (const AccessMapId each : use.access_maps) {
      if (wanted_.access_maps[each].is_computed) term_of_[each] = compute(id, wanted_.access_maps[each]);
    }
    if (use.storage) {
      const Writes writes = write_storage(id, use.storage->location);
      note_piece_writes(*use.storage, writes);
      for (const AccessMapId each : use.access_maps) {
        if (!wanted_.access_maps[each].is_computed)
          term_of_[each] = load(id, wanted_.access_maps[each].view, use.storage->location, writes);
      }
    }
    for (const Destination& destination : use.destinations)
      note_piece_writes(destination, {store(id, destination.location)});
  }

  void note_piece_writes(const Destination& destination, const Writes& writes) {
    if (destination.cat != kNone)
      piece_writes_[destination.cat].insert(piece_writes_[destination.cat].end(), writes.begin(), writes.end());
  }

  TermId compute(NodeId id, const AccessMap& access_map) {
    const trace::Op& op = graph_[id].op;
    Term term{.op = op.scalar_op,
              .dtype = op.dtype,
              .is_uniform = wanted_.nodes[id].is_uniform,
              .domain = access_map.view.extents};
    for (const AccessMapId operand : access_map.operands) term.operands.push_back(term_of_[operand]);
    switch (op.primitive) {
      case Primitive::constant:
        term.kind = TermKind::constant;
        term.bits = op.bits();
        break;
      case Primitive::scalar:
        term.kind = TermKind::load;
        term.location = {.buffer = kScalarBuffer, .access = access_map.view.access};
        term.location.access.offset = op.position() * (static_cast<int64_t>(sizeof(uint64_t)) / elementSize(op.dtype));
        break;
      case Primitive::size: return size(graph_[id].amount, term.domain);
      case Primitive::iota:
        term.kind = TermKind::index;
        term.location.access = access_map.view.access;
        break;
      case Primitive::pointwise: term.kind = TermKind::compute; break;
      case Primitive::gather: return gather(term.operands[0], term.operands[1]);
      case Primitive::barrier: return barrier(term.operands);
      default: return term.operands[0];  // A view: its access map has done the work.
    }
    return add(std::move(term));
  }

  TermId size(const Size& value, const Shape& domain) {
    Term term{.dtype = kInt64, .is_uniform = true, .domain = domain};
    if (value.is_constant()) {
      term.bits = static_cast<uint64_t>(value.constant());
    } else {
      term.kind = TermKind::load;
      term.location = {.buffer = add_size(wanted_.buffers, value), .access = broadcast_access({}, domain)};
    }
    return add(std::move(term));
  }

  // Lowers a barrier: a copy of the first load, which also depends on the writes that the other loads read.
  TermId barrier(const SmallVector<TermId, 3>& loads) {
    Term term = terms_[loads.front()];
    for (size_t i = 1; i < loads.size(); ++i) {
      const Writes& writes = terms_[loads[i]].dependencies;
      term.dependencies.insert(term.dependencies.end(), writes.begin(), writes.end());
    }
    return add(std::move(term));
  }

  TermId gather(TermId source, TermId index) {
    Term term = terms_[source];
    term.kind = TermKind::gather;
    term.indexed_extent = term.domain.back();
    term.indexed_stride = term.location.access.strides.back();
    term.domain.pop_back();
    term.location.access.strides.pop_back();
    term.operands = {offset_for(term, index)};
    return add(std::move(term));
  }

  // How many elements past its location a gather or a scatter goes.
  TermId offset_for(const Term& indexed, TermId index) {
    if (indexed.indexed_stride == 1) return index;
    const TermId stride = size(indexed.indexed_stride, indexed.domain);
    return add({.kind = TermKind::compute,
                .op = trace::ScalarOp::mul,
                .dtype = kInt64,
                .domain = indexed.domain,
                .operands = {index, stride}});
  }

  // Only a GPU's scatters come here, since the CPU has a library kernel. One loop fills the result with the op's
  // identity. The loop that computes the values then combines them into it, so they are never stored.
  TermId scatter(const GraphNode& node, Term term) {
    term.kind = TermKind::scatter;
    term.op = combiner_of(node.op);
    const View result = squeezed({.extents = node.shape, .access = term.location.access});
    const TermId identity = add({.dtype = term.dtype,
                                 .is_uniform = true,
                                 .bits = identity_bits(term.op, term.dtype),
                                 .domain = result.extents});
    term.dependencies = {add({.kind = TermKind::store,
                              .dtype = term.dtype,
                              .domain = result.extents,
                              .operands = {identity},
                              .location = {.buffer = term.location.buffer, .access = result.access}})};
    term.indexed_extent = node.shape[node.op.dim];
    term.indexed_stride = std::exchange(term.location.access.strides[node.op.dim], 0);
    const View values = squeezed({.extents = graph_[node.operands[0]].shape, .access = term.location.access});
    term.domain = values.extents;
    term.location.access = values.access;
    term.operands[1] = offset_for(term, term.operands[1]);
    return add(std::move(term));
  }

  TermId load(NodeId id, const View& view, const Location& storage, const Writes& writes) {
    return add({.kind = TermKind::load,
                .dtype = graph_[id].op.dtype,
                .domain = view.extents,
                .dependencies = writes,
                .location = {.buffer = storage.buffer,
                             .access = compose(view, graph_[id].shape, storage.access, facts_).value()}});
  }

  TermId store(NodeId id, const Location& location) {
    const View view = squeezed({.extents = graph_[id].shape, .access = location.access});
    return add({.kind = TermKind::store,
                .dtype = graph_[id].op.dtype,
                .domain = view.extents,
                .operands = {term_of_[wanted_.nodes[id].whole]},
                .location = {.buffer = location.buffer, .access = view.access}});
  }

  Writes write_storage(NodeId id, const Location& storage) {
    const GraphNode& node = graph_[id];
    Term term{.op = node.op.scalar_op, .dtype = node.op.dtype, .location = storage};
    for (const AccessMapId operand : wanted_.nodes[id].operands) term.operands.push_back(term_of_[operand]);
    Access& access = term.location.access;
    switch (node.op.primitive) {
      case Primitive::input: return {};
      case Primitive::cat:
        if (piece_writes_[id].size() <= target_.fusion.most_direct_dependencies) return piece_writes_[id];
        term.kind = TermKind::join;
        term.dependencies = piece_writes_[id];
        break;
      case Primitive::reduce: {
        const Shape& source = graph_[node.operands[0]].shape;
        const View view = squeezed({.extents = source, .access = broadcast_access(node.shape, source)});
        term.kind = TermKind::reduce;
        term.domain = view.extents;
        access.strides = view.access.strides;
        break;
      }
      case Primitive::scatter_add:
      case Primitive::scatter_reduce: return {scatter(node, std::move(term))};
      case Primitive::indirect_matmul:
        term.indirection = {.row_dims = node.op.dim, .is_transposed = node.op.is_transposed()};
        [[fallthrough]];
      case Primitive::matmul:
        term.kind = TermKind::matmul;
        term.domain = node.shape;
        break;
      case Primitive::library:
        term.kind = TermKind::library;
        term.library = std::static_pointer_cast<const LibraryKernel>(node.callee);
        term.domain = node.shape;
        break;
      default: return {store(id, storage)};
    }
    return {add(std::move(term))};
  }

  const Graph& graph_;
  const SizeFacts& facts_;
  const Target& target_;
  AccessMaps wanted_;
  NodeId node_ = kNone;  // The node that is being lowered.
  std::vector<Term> terms_;
  std::vector<TermId> term_of_;       // By access map.
  std::vector<Writes> piece_writes_;  // By cat.
};

}  // namespace

Program lower(const Graph& graph, const SizeFacts& facts, const Target& target) {
  Program program = Lowering(graph, facts, target).run();
  wait_for_sizes(program);
  return program;
}

}  // namespace weft::jit
