// Decides which nodes are stored, and in which buffers. A walk from the outputs to the inputs tells each node which of
// its elements are read and in what order (its access maps), and where it must be written (its destinations). A view
// forwards both to its source. A pointwise op forwards its access maps, and so is inlined into its consumers, unless
// that would compute an element twice.
#pragma once

#include <memory>
#include <vector>

#include "jit/schedule/terms.hpp"
#include "jit/stable_vector.hpp"
#include "jit/target.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

using AccessMapId = int32_t;

// The form in which a consumer needs its operand.
enum class Need : uint8_t {
  values,  // In registers.
  array,
  array_in_order,  // Its dims lie in memory in their own order, so that an im2col view of it has long runs.
  dense_array,
  copy,  // In a buffer of its own, even if it is a view.
};

struct AccessMap {
  trace::NodeId node = 0;
  View view;
  Need need = Need::values;
  bool is_computed = false;  // From `operands`. Otherwise it is loaded from the node's storage.
  SmallVector<AccessMapId, 3> operands{};
};

struct Destination {
  Location location;
  trace::NodeId cat = kNone;  // The cat that this is a piece of, if any.
};

struct NodeUse {
  SmallVector<AccessMapId, 2> access_maps;
  std::vector<Destination> destinations;  // Other than `storage`.
  std::unique_ptr<Destination> storage;   // Where the value is stored, if anything loads it.
  AccessMapId whole = kNone;  // The access map for each element in order, which destinations are written from.
  SmallVector<AccessMapId, 2> operands;  // How a reduction, matmul or library kernel reads its operands.
  bool is_uniform = false;
};

struct AccessMaps {
  std::vector<Buffer> buffers;  // The scalars come first.
  std::vector<SymbolSource> symbols;
  StableVector<AccessMap> access_maps;
  std::vector<NodeUse> nodes;
};

constexpr BufferId kScalarBuffer = 0;

AccessMaps find_access_maps(const trace::Graph& graph, const SizeFacts& facts, const Target& target);

}  // namespace weft::jit
