#include "jit/schedule/access_maps.hpp"

#include <boost/container_hash/hash.hpp>
#include <cstdlib>
#include <limits>

#include "jit/id_table.hpp"
#include "jit/schedule/free_symbols.hpp"
#include "jit/schedule/update_kernel.hpp"

namespace weft::jit {
namespace {

using trace::numel;

constexpr BufferId kFirstOutputBuffer = kScalarBuffer + 1;

using Views = SmallVector<View, 3>;

View view_of_all(ShapeRef shape) { return {.extents = trace::to_shape(shape), .access = dense_access(shape)}; }

Size bytes_of(const GraphNode& node) { return numel(node.shape) * elementSize(node.op.dtype); }

// Whether the node is a matmul, a reduction or a library kernel.
bool makes_whole_array(Primitive primitive) { return info(primitive).cost == trace::Cost::costly; }

bool has_contiguous_rows(ShapeRef shape, const Access& access) {
  for (int dim = rank(shape) - 1; dim >= 0; --dim) {
    if (may_exceed_one(shape[dim])) return access.strides[dim] == 1;
  }
  return true;
}

class AccessMapFinder {
 public:
  AccessMapFinder(const Graph& graph, const SizeFacts& facts, const Target& target)
      : graph_(graph), facts_(facts), target_(target), by_hash_(graph.size()) {
    result_.nodes.resize(graph.size());
    result_.buffers.push_back({.kind = BufferKind::scalars});
  }

  AccessMaps run() && {
    mark_uniform_nodes();
    find_owners();
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const auto [id, role] = graph_.outputs[i];
      const BufferId buffer =
          add_buffer(BufferKind::output, static_cast<int64_t>(i), id, role == trace::OutputRole::update);
      if (numel(graph_[id].shape) != 0)
        add_destination(id, {.location = {.buffer = buffer, .access = dense_access(graph_[id].shape)}});
    }
    if (!graph_.symbols.empty()) find_symbols();
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      if (use(id).access_maps.empty() && use(id).destinations.empty()) continue;
      const Primitive primitive = graph_[id].op.primitive;
      const bool is_stored = is_any_of(primitive, Primitive::input, Primitive::cat) || makes_whole_array(primitive);
      is_stored ? visit_stored(id) : visit_computed(id);
    }
    return std::move(result_);
  }

 private:
  NodeUse& use(NodeId id) { return result_.nodes[id]; }
  void add_destination(NodeId id, Destination destination) { use(id).destinations.push_back(std::move(destination)); }

  BufferId add_buffer(BufferKind kind, int64_t index, NodeId node, bool is_reusable) {
    result_.buffers.push_back({.kind = kind,
                               .index = static_cast<int32_t>(index),
                               .bytes = bytes_of(graph_[node]),
                               .is_reusable = is_reusable,
                               .node = node});
    return static_cast<BufferId>(result_.buffers.size()) - 1;
  }

  void find_symbols() {
    first_source_.resize(graph_.size(), std::numeric_limits<NodeId>::max());
    for (const trace::GraphSymbol& symbol : graph_.symbols) {
      const BufferId buffer = buffer_of_source(symbol.source);
      result_.symbols.push_back({.buffer = buffer, .element = symbol.element, .hint = size_hint(symbol.size)});
      if (result_.buffers[buffer].kind != BufferKind::output) continue;
      result_.buffers[buffer].is_source = true;
      first_source_[symbol.source] = symbol.source;
    }
    for (NodeId id = graph_.size() - 1; id >= 0; --id) {
      for (const NodeId operand : graph_[id].operands)
        first_source_[operand] = std::min(first_source_[operand], first_source_[id]);
    }
  }

  BufferId buffer_of_source(NodeId source) {
    if (source == trace::GraphSymbol::kArgument) return kScalarBuffer;
    const GraphNode& node = graph_[source];
    if (node.op.primitive == Primitive::input) return add_buffer(BufferKind::input, node.op.position(), source, false);
    const auto output = std::ranges::find(graph_.outputs, source, &trace::Output::node);
    WEFT_CHECK(output != graph_.outputs.end(), "compile: the source of a size is neither an input nor an output");
    return kFirstOutputBuffer + static_cast<BufferId>(output - graph_.outputs.begin());
  }

  void mark_uniform_nodes() {
    std::vector<int> ops(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      const Primitive primitive = graph_[id].op.primitive;
      if (primitive == Primitive::scalar || primitive == Primitive::constant || primitive == Primitive::size) {
        use(id).is_uniform = true;
      } else if (is_view(primitive) && primitive != Primitive::barrier) {
        use(id).is_uniform = use(graph_[id].operands[0]).is_uniform;
        ops[id] = ops[graph_[id].operands[0]];
      } else if (primitive == Primitive::pointwise && target_.uses(Pass::fuse)) {
        ops[id] = 1;
        for (const NodeId operand : graph_[id].operands)
          ops[id] += use(operand).is_uniform ? ops[operand] : target_.fusion.most_uniform_ops;
        use(id).is_uniform = ops[id] <= target_.fusion.most_uniform_ops;
      }
    }
  }

  void find_owners() {
    owner_.reserve(graph_.size());
    for (const GraphNode& node : graph_.nodes) {
      const bool shares_memory = is_view(node.op.primitive) || as_update(node.callee.get()) != nullptr;
      owner_.push_back(shares_memory ? owner_[node.operands[0]] : static_cast<NodeId>(owner_.size()));
    }
  }

  AccessMapId access_map(NodeId id, const View& view, Need need) {
    size_t hash = hash_value(view);
    boost::hash_combine(hash, id);
    const auto fresh = static_cast<AccessMapId>(result_.access_maps.size());
    const AccessMapId found = by_hash_.find_or_add(hash, fresh, [&](AccessMapId known) {
      const AccessMap& other = result_.access_maps[known];
      return other.node == id && other.need == need && other.view == view;
    });
    return found == fresh ? add_access_map({.node = id, .view = view, .need = need}) : found;
  }

  AccessMapId add_access_map(AccessMap&& access_map) {
    const auto added = static_cast<AccessMapId>(result_.access_maps.size());
    use(access_map.node).access_maps.push_back(added);
    result_.access_maps.push_back(std::move(access_map));
    return added;
  }

  AccessMapId read_each_element(NodeId id) {
    return access_map(id, squeezed(view_of_all(graph_[id].shape)), Need::values);
  }
  AccessMapId read_array(NodeId id, Need need) { return access_map(id, view_of_all(graph_[id].shape), need); }

  // ---- Nodes whose results exist only in memory ----

  void visit_stored(NodeId id) {
    const GraphNode& node = graph_[id];
    if (node.op.primitive == Primitive::input) {
      const BufferId buffer =
          add_buffer(BufferKind::input, node.op.position(), id, graph_.input_is_donated[node.op.position()]);
      result_.buffers[buffer].is_invariant = !graph_.is_invariant.empty() && graph_.is_invariant[node.op.position()];
      store_in(id, buffer);
    } else {
      choose_storage(id);
    }
    if (!use(id).destinations.empty()) use(id).whole = read_each_element(id);

    if (node.op.primitive == Primitive::cat) {
      add_piece_destinations(id, use(id).storage->location);
    } else if (node.op.primitive == Primitive::reduce) {
      use(id).operands = {read_each_element(node.operands[0])};
    } else if (trace::is_scatter(node.op.primitive)) {
      use(id).operands = {read_each_element(node.operands[0]), read_each_element(node.operands[1])};
    } else if (node.op.primitive == Primitive::matmul && node.operands.size() > 2) {
      use(id).operands = {read_array(node.operands[0], Need::array), read_array(node.operands[1], Need::array),
                          read_array(node.operands[2], Need::dense_array)};
    } else if (as_update(node.callee.get()) != nullptr) {
      use(id).operands = {read_array(node.operands[0], Need::dense_array)};
      for (const NodeId part : std::span(node.operands).subspan(1))
        use(id).operands.push_back(read_array(part, owner_[part] == owner_[id] ? Need::copy : Need::array));
    } else {
      const bool needs_dense = node.callee && !callee_of<LibraryKernel>(node).takes_strides();
      for (const NodeId operand : node.operands)
        use(id).operands.push_back(read_array(operand, needs_dense ? Need::dense_array : Need::array));
    }
  }

  void add_piece_destinations(NodeId id, Location location) {
    const int dim = graph_[id].op.dim;
    for (const NodeId piece : graph_[id].operands) {
      add_destination(piece, {.location = location, .cat = id});
      location.access.offset += graph_[piece].shape[dim] * location.access.strides[dim];
    }
  }

  // ---- Nodes that can be computed element by element ----

  void visit_computed(NodeId id) {
    if (is_view(graph_[id].op.primitive)) pass_destinations_on(id);
    if (is_free(id) || is_worth_inlining(id)) {
      for (const AccessMapId each : use(id).access_maps) try_to_compute(id, each);
    }
    const auto is_loaded = [&](AccessMapId each) { return !result_.access_maps[each].is_computed; };
    if (use(id).destinations.empty() && std::ranges::none_of(use(id).access_maps, is_loaded)) return;

    // Consumers that read the elements in this same order share the term, unless fusion is off.
    const bool shares = target_.uses(Pass::fuse) || is_free(id);
    use(id).whole =
        shares ? read_each_element(id) : add_access_map({.node = id, .view = squeezed(view_of_all(graph_[id].shape))});
    try_to_compute(id, use(id).whole);
    if (std::ranges::any_of(use(id).access_maps, is_loaded)) choose_storage(id);
  }

  bool is_free(NodeId id) { return use(id).is_uniform || info(graph_[id].op.primitive).cost == trace::Cost::free; }

  // True if the access maps, between them, ask for no more work than computing each element once.
  bool is_worth_inlining(NodeId id) {
    if (!target_.uses(Pass::fuse) || !use(id).destinations.empty() ||
        use(id).access_maps.size() > target_.fusion.most_inlined_parts)
      return false;
    Size points = 0;
    for (const AccessMapId each : use(id).access_maps) {
      const AccessMap& wanted = result_.access_maps[each];
      if (wanted.need != Need::values) return false;
      points += numel(wanted.view.extents);
    }
    const Size elements = numel(graph_[id].shape);
    if (size_hint(points) >= size_hint(elements) && !facts_.is_at_most(points, elements)) return false;
    if (is_elementwise(id)) return true;
    return std::ranges::all_of(use(id).access_maps, [&](AccessMapId each) {
      return operand_views(id, result_.access_maps[each].view).has_value();
    });
  }

  void try_to_compute(NodeId id, AccessMapId which) {
    const GraphNode& node = graph_[id];
    AccessMap& wanted = result_.access_maps[which];
    if (wanted.is_computed || (wanted.need != Need::values && !is_view(node.op.primitive))) return;
    if (wanted.need == Need::copy) return;
    if (wanted.need == Need::array_in_order && node.op.primitive == Primitive::permute) return;
    if (is_elementwise(id) && wanted.view.access.shifts.empty()) return compute_elementwise(node, wanted);
    const std::optional<Views> views = operand_views(id, wanted.view);
    if (!views) return;
    if (wanted.need == Need::dense_array && !is_dense(views->front().extents, views->front().access)) return;
    wanted.is_computed = true;
    Need need = wanted.need;
    if (node.op.primitive == Primitive::unfold && need == Need::array) need = Need::array_in_order;
    if (node.op.primitive == Primitive::barrier && need == Need::values) need = Need::array;
    for (size_t i = 0; i < views->size(); ++i) {
      const bool is_gathered = node.op.primitive == Primitive::gather && i == 0;
      wanted.operands.push_back(access_map(node.operands[i], (*views)[i], is_gathered ? Need::array : need));
    }
    for (size_t i = 1; node.op.primitive == Primitive::barrier && i < node.operands.size(); ++i)
      wanted.operands.push_back(read_array(node.operands[i], Need::array));
  }

  // The fast path, which most nodes take: each operand has the node's shape or rank 0, so the view passes through.
  bool is_elementwise(NodeId id) const {
    const GraphNode& node = graph_[id];
    return node.op.primitive == Primitive::pointwise && !result_.nodes[id].is_uniform &&
           std::ranges::all_of(node.operands, [&](NodeId operand) {
             return graph_[operand].shape.empty() || graph_[operand].shape == node.shape;
           });
  }

  void compute_elementwise(const GraphNode& node, AccessMap& wanted) {
    const View& view = wanted.view;
    wanted.is_computed = true;
    for (const NodeId operand : node.operands) {
      wanted.operands.push_back(
          graph_[operand].shape.empty()
              ? access_map(operand, {.extents = view.extents, .access = broadcast_access({}, view.extents)},
                           Need::values)
              : access_map(operand, view, Need::values));
    }
  }

  // Translates a view of this node into views of its operands. Returns nothing if one of them is not affine.
  std::optional<Views> operand_views(NodeId id, const View& view) const {
    const GraphNode& node = graph_[id];
    const size_t count = is_view(node.op.primitive) ? 1 : node.operands.size();
    Views views;
    for (size_t i = 0; i < count; ++i) {
      // Any element of a uniform value will do.
      const bool is_uniform = result_.nodes[id].is_uniform;
      std::optional<Access> access =
          is_uniform ? broadcast_access({}, view.extents) : compose(view, node.shape, operand_layout(node, i), facts_);
      if (!access) return std::nullopt;
      views.push_back({.extents = view.extents, .access = std::move(*access)});
    }
    if (node.op.primitive == Primitive::gather) {
      // An extra dim covers every position that the index may select.
      const Shape& source = graph_[node.operands[0]].shape;
      views[0].extents.push_back(source[node.op.dim]);
      views[0].access.strides.push_back(dense_access(source).strides[node.op.dim]);
    }
    return views;
  }

  // For each element of `node`, the row-major position that it reads in one of its operands.
  Access operand_layout(const GraphNode& node, size_t operand) const {
    const Shape& source = graph_[node.operands[operand]].shape;
    if (is_any_of(node.op.primitive, Primitive::reshape, Primitive::barrier)) return dense_access(node.shape);
    if (node.op.primitive == Primitive::pointwise || node.op.primitive == Primitive::expand)
      return broadcast_access(source, node.shape);

    Access layout = dense_access(source);
    if (node.op.primitive == Primitive::permute) {
      layout.strides = trace::permuted(layout.strides, node.op.order(rank(source)));
    } else if (node.op.primitive == Primitive::gather) {
      if (operand == 0) layout.strides[node.op.dim] = 0;
    } else if (node.op.primitive == Primitive::unfold) {
      const Size stride = layout.strides[node.op.dim];
      layout.strides[node.op.dim] = stride * node.op.step;
      layout.strides.insert(layout.strides.begin() + node.op.dim + 1, stride * node.op.dilation());
    } else {
      narrow(layout, node, source[node.op.dim]);
    }
    return layout;
  }

  void narrow(Access& layout, const GraphNode& node, const Size& extent) const {
    Size& stride = layout.strides[node.op.dim];
    const Size span = (node.shape[node.op.dim] - 1) * std::abs(node.op.step);
    if (node.op.primitive == Primitive::piece) {
      layout.offset = node.amount * stride;
    } else {
      const auto scalar = static_cast<int32_t>(graph_[node.operands[1]].op.position());
      layout.shifts.push_back({.scalar = scalar, .stride = stride, .count = extent - span});
    }
    if (node.op.step < 0) layout.offset += span * stride;
    stride *= node.op.step;
  }

  // A reshape or permute only renames elements, so its source can be written straight to its destinations.
  void pass_destinations_on(NodeId id) {
    const GraphNode& node = graph_[id];
    const NodeId source = node.operands[0];
    std::erase_if(use(id).destinations, [&](Destination destination) {
      Access& access = destination.location.access;
      if (node.op.primitive == Primitive::permute) {
        const Ints order = node.op.order(rank(node.shape));
        access.strides = trace::permuted(access.strides, trace::inverse_order(order));
      } else if (node.op.primitive == Primitive::reshape) {
        std::optional<Access> reshaped = compose(view_of_all(graph_[source].shape), node.shape, access, facts_);
        if (!reshaped) return false;
        access = std::move(*reshaped);
      } else {
        return false;
      }
      add_destination(source, std::move(destination));
      return true;
    });
  }

  // ---- Storage ----

  void store_in(NodeId id, BufferId buffer) {
    use(id).storage = std::make_unique<Destination>(
        Destination{.location = {.buffer = buffer, .access = dense_access(graph_[id].shape)}});
  }

  // Stores the value at one of its destinations if its readers can use that, which saves a copy, or else in a
  // temporary.
  void choose_storage(NodeId id) {
    std::vector<Destination>& destinations = use(id).destinations;
    const auto chosen = std::ranges::find_if(destinations, [&](const Destination& each) {
      return is_known_in_time(id, each.location) && can_be_storage(id, each.location.access);
    });
    if (chosen != destinations.end()) {
      use(id).storage = std::make_unique<Destination>(std::move(*chosen));
      destinations.erase(chosen);
    } else {
      store_in(id, add_temporary(result_.buffers, bytes_of(graph_[id]), id));
    }
  }

  // If a size is computed from this value, the address of the value must not depend on that size.
  bool is_known_in_time(NodeId id, const Location& location) const {
    if (graph_.symbols.empty()) return true;
    FreeSymbols symbols(result_.buffers, result_.symbols);
    symbols.add(location.buffer, location.access);
    return std::ranges::all_of(symbols.sources(), [&](BufferId source) {
      return graph_.outputs[result_.buffers[source].index].node < first_source_[id];
    });
  }

  bool can_be_storage(NodeId id, const Access& access) {
    const GraphNode& node = graph_[id];
    const bool is_matmul = is_any_of(node.op.primitive, Primitive::matmul, Primitive::indirect_matmul);
    if (makes_whole_array(node.op.primitive) && !is_matmul) return is_dense(node.shape, access);
    const bool is_only_written = node.op.primitive == Primitive::cat && use(id).access_maps.empty();
    if (!is_only_written && !has_contiguous_rows(node.shape, access)) return false;
    return std::ranges::all_of(use(id).access_maps, [&](AccessMapId each) {
      const AccessMap& wanted = result_.access_maps[each];
      if (wanted.is_computed) return true;
      const std::optional<Access> found = compose(wanted.view, node.shape, access, facts_);
      return found && (wanted.need != Need::dense_array || is_dense(wanted.view.extents, *found));
    });
  }

  const Graph& graph_;
  const SizeFacts& facts_;
  const Target& target_;
  AccessMaps result_;
  IdTable by_hash_;
  std::vector<NodeId> owner_;         // By node: the one whose memory it would lie in, if every update were in place.
  std::vector<NodeId> first_source_;  // By node: the earliest source of a size that is computed from it.
};

}  // namespace

AccessMaps find_access_maps(const Graph& graph, const SizeFacts& facts, const Target& target) {
  return AccessMapFinder(graph, facts, target).run();
}

}  // namespace weft::jit
