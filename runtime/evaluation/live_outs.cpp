#include "runtime/evaluation/live_outs.hpp"

#include <algorithm>

namespace weft::runtime {
namespace {

using trace::Node;

// The search is this short so that a step costs O(1) for each handle that it leaves.
constexpr size_t kMostNodesSearched = 32;

int64_t bytes_of(const Node& node) {
  return std::min(size_hint(trace::numel(node.shape)), trace::kMaxElements / 2) * elementSize(node.op.dtype);
}

bool is_cheaper_to_compute(const trace::Capture& capture, const Node& live_out) {
  trace::SmallVector<const Node*, kMostNodesSearched> found{&live_out};
  for (size_t next = 0; next < found.size(); ++next) {
    const Node& node = *found[next];
    if (node.state.load(std::memory_order_relaxed) == trace::State::ready || capture.would_keep(node)) {
      // A buffer of the same size counts only if an in-place op has replaced it. A running average of a weight would
      // otherwise keep every old version of that weight.
      const int64_t excess = bytes_of(node) - bytes_of(live_out);
      if (excess > 0 || (excess == 0 && is_replaced(node))) return true;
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

bool add_costly_live_outs(const trace::Capture& capture, std::span<const trace::Value> live_outs, Roots& roots) {
  const size_t before = roots.size();
  for (const trace::Value& live_out : live_outs) {
    const Node& node = live_out.node();
    if (node.device == capture.device() && is_cheaper_to_compute(capture, node)) roots.push_back(live_out);
  }
  return roots.size() > before;
}

}  // namespace weft::runtime
