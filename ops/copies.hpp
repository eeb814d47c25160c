// How the in-place and `_out` forms of an op store its result. `form` is the name that an error begins with.
#pragma once

#include <functional>

#include "weft/tensor.hpp"

namespace weft::runtime {

using TensorFunction = std::function<Tensor(const Tensor&)>;

// `result` must have the shape of `target`, and a dtype of no higher category.
void update(const char* form, const Tensor& target, const Tensor& result);

// For an op that leaves most elements alone, so that other threads may write those. `op` is given the old elements.
void update_some(const char* form, const Tensor& target, const TensorFunction& op);

// For squeeze_() and the like: `target`, through every handle to it, becomes `view_of(target)`.
void become_view(const char* form, const Tensor& target, const TensorFunction& view_of);

}  // namespace weft::runtime
