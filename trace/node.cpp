#include "trace/node.hpp"

namespace weft::trace {
namespace {

thread_local constinit int64_t live_count = 0;

struct Watch {
  uint16_t number = 0;  // Of the latest watch. 0 is none.
  int64_t survivors = 0;
};

thread_local constinit Watch latest_watch;

}  // namespace

Node::Node(const Op& op, ShapeRef shape) : op(op), shape(shape.begin(), shape.end()), provenance(current_provenance()) {
  ++live_count;
}

Node::~Node() {
  --live_count;
  const uint16_t number = watch.load(std::memory_order_relaxed);
  if (number != 0 && number == latest_watch.number) --latest_watch.survivors;
}

void make_ready(Node& node, Data data) {
  node.data = std::move(data);
  node.operands.clear();
  if (node.side && !node.op.is_tuple()) node.side.reset();
  node.state.store(State::ready, std::memory_order_release);
}

void throw_mixed_devices(std::string_view op, DeviceId a, DeviceId b) {
  const auto name = [](DeviceId id) { return id < 0 ? "cpu" : str("cuda:", int{id}); };
  fail(op, ": the tensors are on different devices, ", name(a), " and ", name(b), "; move one with to()");
}

int64_t live_nodes() { return live_count; }

void watch_nodes(std::span<const Value> values) {
  latest_watch = {.number = static_cast<uint16_t>((latest_watch.number % UINT16_MAX) + 1), .survivors = 0};
  for (const Value& value : values) {
    std::atomic<uint16_t>& watch = value.node().watch;
    if (watch.load(std::memory_order_relaxed) != latest_watch.number) ++latest_watch.survivors;
    watch.store(latest_watch.number, std::memory_order_relaxed);
  }
  if (values.empty()) latest_watch.survivors = -1;
}

bool are_watched_nodes_gone() { return latest_watch.number != 0 && latest_watch.survivors == 0; }

}  // namespace weft::trace
