// Runs pending work. One lock covers the short steps that walk or change shared nodes: capturing a graph, and
// handing nodes their results. Plans are built and run outside it, so threads compute side by side.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "trace/capture.hpp"
#include "trace/graph.hpp"
#include "trace/node.hpp"
#include "trace/symbol.hpp"

namespace weft::runtime {

// Leaves each root ready or faulted. A bystander is computed too if that is cheaper than keeping what it reads.
void evaluate(std::span<const trace::Value> roots, std::span<const trace::Value> bystanders = {});

// The same, while references are about to be dropped. `fleeting` has a copy of each.
void evaluate_despite(std::span<const trace::Value> roots, std::span<const trace::Value> fleeting);

// Evaluates `value`, or if that is a view, its source. So an eager backward pass copies no view, as in libtorch.
void evaluate_beneath_views(const trace::Value& value);

// The elements of `value`, which is evaluated if need be. Throws its fault, if it has one, and so waits for a
// GPU's checks.
const trace::Data& data_of(const trace::Value& value);

// Gives a symbol its value, between captures. Its source must be ready, and if that is on a GPU this waits.
void pin(trace::Symbol& leaf);

// The checks of sizes that `value` depends on, other than those that are known to have passed.
std::vector<trace::Value> size_checks_behind(const trace::Value& value);

// Searches `values` and all that they are computed from, nearest first, but not behind a node that `is_wanted`. That is
// called under the lock.
std::vector<trace::Value> find_sources(std::span<const trace::Value> values,
                                       const std::function<bool(const trace::Node&)>& is_wanted,
                                       size_t most = SIZE_MAX);

// trace::range_of_elements(), under the lock.
std::optional<trace::Interval> known_range(const trace::Value& value);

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

// Changes nothing.
Snapshot snapshot(std::span<const trace::Value> roots);

}  // namespace weft::runtime
