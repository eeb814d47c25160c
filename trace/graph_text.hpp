// The pieces of to_text(), for dumps that lay a graph out differently.
#pragma once

#include <cstdint>
#include <string>

#include "trace/graph.hpp"

namespace weft::trace {

std::string op_name(const GraphNode& node);               // "reduce_add"
std::string attributes_text(const GraphNode& node);       // "dim=1 start=3"
std::string number_text(ScalarType dtype, int64_t bits);  // Of a scalar or a constant.
std::string source_text(const GraphSymbol& symbol);       // "scalar 2" or "%4[0]"
std::string bound_text(const GraphSymbol& symbol);        // Empty if it has no bound.

}  // namespace weft::trace
