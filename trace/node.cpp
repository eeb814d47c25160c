#include "trace/node.hpp"

namespace weft::trace {
namespace {

thread_local constinit int64_t live_count = 0;
thread_local constinit uint32_t made_count = 0;

}  // namespace

Node::Node(const Op& op, ShapeRef shape)
    : op(op), shape(shape.begin(), shape.end()), provenance(current_provenance()), serial(made_count++) {
  ++live_count;
}

Node::~Node() {
  --live_count;
  if (WeakAnchor* const shared = anchor.load(std::memory_order_relaxed)) {
    shared->is_expired.store(true, std::memory_order_relaxed);
    intrusive_ptr_release(shared);
  }
}

void make_ready(Node& node, Data data) {
  node.data = std::move(data);
  node.operands.clear();
  if (node.side && !node.op.is_tuple()) node.side.reset();
  node.state.store(State::ready, std::memory_order_release);
}

WeakValue::WeakValue(const Value& value) {
  std::atomic<WeakAnchor*>& slot = value.node().anchor;
  WeakAnchor* anchor = slot.load(std::memory_order_acquire);
  if (anchor == nullptr) {
    Ref<WeakAnchor> made = WeakAnchor::make();
    if (slot.compare_exchange_strong(anchor, made.get())) anchor = made.detach();
  }
  anchor_ = anchor;
}

bool WeakValue::refers_to(const Node& node) const { return node.anchor.load(std::memory_order_relaxed) == anchor_; }

void throw_mixed_devices(std::string_view op, DeviceId a, DeviceId b) {
  const auto name = [](DeviceId id) { return id < 0 ? "cpu" : str("cuda:", int{id}); };
  fail(op, ": the tensors are on different devices, ", name(a), " and ", name(b), "; move one with to()");
}

int64_t live_nodes() { return live_count; }
uint32_t next_serial() { return made_count; }

}  // namespace weft::trace
