#include "runtime/evaluation/bystanders.hpp"

#include <algorithm>

namespace weft::runtime {
namespace {

using trace::Node;

// The search is this short so that a step costs O(1) for each handle that it leaves.
constexpr size_t kMostNodesSearched = 32;

int64_t bytes_of(const Node& node) {
  return std::min(typical(trace::numel(node.shape)), trace::kMaxElements / 2) * elementSize(node.op.dtype);
}

bool is_cheaper_to_compute(const trace::Capture& capture, const Node& bystander) {
  trace::SmallVector<const Node*, kMostNodesSearched> found{&bystander};
  for (size_t next = 0; next < found.size(); ++next) {
    const Node& node = *found[next];
    if (node.state.load(std::memory_order_relaxed) == trace::State::ready || capture.would_keep(node)) {
      // A tie goes to computing only if that lets a buffer go: a running average would hold one for each step.
      const int64_t excess = bytes_of(node) - bytes_of(bystander);
      if (excess > 0 || (excess == 0 && node.is_replaced.load(std::memory_order_relaxed))) return true;
    } else {
      for (const trace::Value& operand : node.operands) {
        if (found.size() == kMostNodesSearched) break;
        if (std::ranges::find(found, &operand.node()) == found.end()) found.push_back(&operand.node());
      }
    }
  }
  return false;
}

}  // namespace

bool add_costly_bystanders(const trace::Capture& capture, std::span<const trace::Value> bystanders,
                           std::vector<trace::Value>& roots) {
  const size_t before = roots.size();
  for (const trace::Value& bystander : bystanders) {
    const Node& node = bystander.node();
    if (node.device == capture.device() && is_cheaper_to_compute(capture, node)) roots.push_back(bystander);
  }
  return roots.size() > before;
}

}  // namespace weft::runtime
