// Ties packed weights to the nodes that they were packed from. A ready node's elements never change, so its packed
// forms cannot be stale: an update makes a new node, and so does each read of externally aliased memory. The one
// exception, a store at the call, drops the node's side record. The forms are freed with the node.
#pragma once

#include <vector>

#include "jit/plan/plan.hpp"
#include "trace/capture.hpp"

namespace weft::runtime {

// For each of the plan's weights, its packed form, or null if the plan must pack it. Takes the evaluation lock.
std::vector<trace::Data> kept_weights(const jit::Plan& plan, const trace::Capture& capture);

}  // namespace weft::runtime
