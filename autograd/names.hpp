// What a history is called, for people who print it.
#pragma once

#include <string>

#include "autograd/history.hpp"

namespace weft::autograd {

// libtorch's name for the gradient of the op that corresponds to the primitive.
std::string name_of(const History& history);

}  // namespace weft::autograd
