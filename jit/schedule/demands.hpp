// Decides what is stored, and where. It walks from the outputs to the inputs, telling each node which of its
// elements are wanted, in what order (its demands), and where its value must be written (its placements).
// A view passes both on to its source. So does a pointwise op, unless that would compute an element twice.
#pragma once

#include <memory>
#include <vector>

#include "jit/schedule/terms.hpp"
#include "jit/stable_vector.hpp"
#include "jit/target.hpp"
#include "trace/graph.hpp"

namespace weft::jit {

using DemandId = int32_t;

// What a consumer can take.
enum class Need : uint8_t {
  values,  // In registers.
  array,
  array_in_order,  // Its dims lie in memory in their own order, so that an im2col view of it has long runs.
  dense_array,
};

struct Demand {
  trace::NodeId node = 0;
  View view;
  Need need = Need::values;
  bool is_computed = false;  // From `operands`. Otherwise it is loaded from the node's home.
  SmallVector<DemandId, 3> operands{};
};

struct Placement {
  Location location;
  trace::NodeId cat = kNone;  // The cat that this is a piece of, if any.
};

struct NodeUse {
  SmallVector<DemandId, 2> demands;
  std::vector<Placement> placements;  // Besides the home.
  std::unique_ptr<Placement> home;    // Where the value is stored, if anything loads it.
  DemandId whole = kNone;             // The demand for each element in order, which placements are written from.
  SmallVector<DemandId, 2> operands;  // What a reduction, matmul or library kernel asks of its operands.
  bool is_uniform = false;
};

struct Demands {
  std::vector<Buffer> buffers;  // The scalars come first.
  std::vector<SymbolSource> symbols;
  StableVector<Demand> demands;
  std::vector<NodeUse> nodes;
};

constexpr BufferId kScalarBuffer = 0;

Demands find_demands(const trace::Graph& graph, const SizeFacts& facts, const Target& target);

}  // namespace weft::jit
