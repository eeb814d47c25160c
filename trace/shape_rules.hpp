// The shape rules of the primitives, as constraints between each node's shape and its operands' shapes.
#pragma once

#include "trace/graph.hpp"

namespace weft::trace {

// Graphs that differ only in their numbers have the same agreements, in the same order.
void for_each_agreement(const Graph& graph, const AgreementVisitor& visit);

// Whether every agreement holds, whatever the symbols are. It does not ask whether pieces lie within their sources.
bool is_well_formed(const Graph& graph);

}  // namespace weft::trace
