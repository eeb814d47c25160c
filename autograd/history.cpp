#include "autograd/history.hpp"

#include "autograd/callbacks.hpp"

namespace weft::autograd {

History::History(const trace::Op& op, IntArrayRef shape) : op(op), shape(shape.begin(), shape.end()) {}

History::~History() = default;

}  // namespace weft::autograd
