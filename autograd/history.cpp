#include "autograd/history.hpp"

#include "autograd/callbacks.hpp"

namespace weft::autograd {

History::History(const trace::Op& op, ShapeRef shape) : op(op), shape(shape.begin(), shape.end()) {}

History::~History() = default;

}  // namespace weft::autograd
