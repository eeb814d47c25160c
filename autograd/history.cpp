#include "autograd/history.hpp"

#include "autograd/callbacks.hpp"

namespace weft::autograd {

namespace {
thread_local constinit uint32_t histories_made = 0;
}  // namespace

History::History(const trace::Op& op, ShapeRef shape)
    : sequence_number(++histories_made), op(op), shape(shape.begin(), shape.end()) {}

History::~History() = default;

}  // namespace weft::autograd
