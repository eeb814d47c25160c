#include "autograd/grad_node.hpp"

#include "autograd/callbacks.hpp"

namespace weft::ad {

namespace {
thread_local constinit uint32_t grad_nodes_made = 0;
}  // namespace

GradNode::GradNode(const trace::Op& op, ShapeRef shape)
    : sequence_number(++grad_nodes_made), op(op), shape(shape.begin(), shape.end()) {}

GradNode::~GradNode() = default;

}  // namespace weft::ad
