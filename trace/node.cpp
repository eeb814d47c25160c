#include "trace/node.hpp"

namespace weft::trace {
namespace {

thread_local constinit int64_t live_count = 0;

}  // namespace

Node::Node(const Op& op, ShapeRef shape) : op(op), shape(shape.begin(), shape.end()), provenance(current_provenance()) {
  ++live_count;
}

Node::~Node() { --live_count; }

void throw_mixed_devices(std::string_view op, DeviceId a, DeviceId b) {
  const auto name = [](DeviceId id) { return id < 0 ? "cpu" : str("cuda:", int{id}); };
  fail(op, ": the tensors are on different devices, ", name(a), " and ", name(b), "; move one with to()");
}

int64_t live_nodes() { return live_count; }

}  // namespace weft::trace
