// Converts a trace::Graph to a report's Trace.
#pragma once

#include <cstdint>
#include <span>

#include "inspect/dump/report.hpp"
#include "trace/graph.hpp"

namespace weft::inspection {

// Nodes keep their positions. Names, sources, phases and launches are left for the caller, since a graph has none. With
// the plan's `scalars`, numbers get their values, and slices their ranges.
Trace describe(const trace::Graph& graph, std::span<const uint64_t> scalars = {});

}  // namespace weft::inspection
