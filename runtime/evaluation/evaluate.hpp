// Runs pending work. One lock covers the short steps that walk or change shared nodes: capturing a graph, and
// handing nodes their results. Plans are built and run outside it, so threads compute side by side.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "trace/capture.hpp"
#include "trace/graph.hpp"
#include "trace/node.hpp"
#include "trace/symbol.hpp"

namespace weft::runtime {

// What the caller knows about handles other than the roots.
struct OtherHandles {
  // Each is also computed, if that frees memory. See live_outs.hpp.
  std::span<const trace::Value> live_outs{};
  // A copy of each reference that is about to be dropped, and so is no reason to store a result.
  std::span<const trace::Value> transient{};
  // Old values that are held only to undo writes if the evaluation fails. Their buffers may be written over.
  std::span<const trace::Value> undo_log{};
};

// Leaves each root ready, along with its error code. A root may be poisoned: see data_of().
void evaluate(std::span<const trace::Value> roots, const OtherHandles& others = {});

// The evaluation lock. It protects the operands of shared nodes, and their other fields that are not atomic.
std::unique_lock<std::mutex> lock_nodes();

// Evaluates `value`, or if that is a view, its source. So an eager backward pass copies no view, as in libtorch.
void evaluate_beneath_views(const trace::Value& value);

// A breadth-first search of `values` and their dependencies, which does not descend past a match. `is_wanted` is called
// under the evaluation lock.
std::vector<trace::Value> find_sources(std::span<const trace::Value> values,
                                       const std::function<bool(const trace::Node&)>& is_wanted,
                                       size_t most = SIZE_MAX);

// The pending work behind some values, as evaluating them would capture it.
struct Snapshot {
  trace::Graph graph;
  std::vector<trace::Output> roots;
  std::vector<trace::NodeNote> notes;
  std::vector<trace::Data> inputs;
  std::vector<uint64_t> scalars;
  trace::DeviceId device = trace::kHost;
  const char* why_no_plan = nullptr;  // Set unless one plan would run it.
};

Snapshot snapshot(std::span<const trace::Value> roots);

}  // namespace weft::runtime
