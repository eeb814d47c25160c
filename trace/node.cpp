#include "trace/node.hpp"

namespace weft::trace {
namespace {

thread_local constinit int64_t live_count = 0;

}  // namespace

Node::Node(const Op& op, ShapeRef shape) : op(op), shape(shape.begin(), shape.end()), provenance(current_provenance()) {
  ++live_count;
}

Node::~Node() { --live_count; }

int64_t live_nodes() { return live_count; }

}  // namespace weft::trace
