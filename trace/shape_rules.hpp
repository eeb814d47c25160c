// What each primitive asks of its own shape and its operands'.
#pragma once

#include <functional>

#include "trace/graph.hpp"

namespace weft::trace {

// Two sizes that must be equal, unless the first may broadcast and is the constant 1.
struct Agreement {
  const Size& given;
  const Size& needed;
  bool may_broadcast = false;

  bool holds() const { return given == needed || (may_broadcast && given == 1); }
};

// Graphs that differ only in their numbers have the same agreements, in the same order.
void for_each_agreement(const Graph& graph, const std::function<void(const Agreement&)>& visit);

// Whether every agreement holds, whatever the symbols are. It does not ask whether pieces lie within their sources.
bool is_well_formed(const Graph& graph);

}  // namespace weft::trace
