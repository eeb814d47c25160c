#include "autograd/grad_node.hpp"

#include "autograd/callbacks.hpp"

namespace weft::ad {

namespace {
thread_local constinit uint32_t made_count = 0;
}  // namespace

GradNode::GradNode(const trace::Op& op, ShapeRef shape)
    : sequence_number(++made_count), op(op), shape(shape.begin(), shape.end()) {}

GradNode::~GradNode() = default;

uint32_t grad_nodes_made() { return made_count; }

}  // namespace weft::ad
