// Copies pending work, so that it can be computed a second time.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "trace/node.hpp"

namespace weft::trace {

// Returns a copy of each value. The pending nodes that `is_copied` accepts are copied, and `source` gives what the
// copies read in place of any other. It is called once for each. Needs the evaluation lock.
std::vector<Value> clone_pending(std::span<const Value> values, const std::function<bool(const Node&)>& is_copied,
                                 const std::function<Value(const Value&)>& source);

}  // namespace weft::trace
