// In-place ops that take an index, such as scatter_() and index_put_().
#pragma once

#include <functional>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// Replaces the target's elements by `change` of them, as TensorImpl::write_some() does. If that is a scatter of a few
// elements, it costs only those, even through a view or in externally aliased memory. `change` may be called twice.
void write_by_index(const char* form, const Tensor& target, const std::function<Variable(const Variable& old)>& change);

}  // namespace weft::runtime
