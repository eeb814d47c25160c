// Elements in and out of tensors, by plain loads, stores and copies: no node is recorded.
#pragma once

#include <cstddef>

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// A ready value that holds a copy of the elements that `layout` finds in `memory`.
Value copy_of_region(trace::DeviceId device, ScalarType dtype, std::byte* memory, const KnownLayout& layout);

// Evaluates `value`, and stores its elements where `layout` says, on its own device.
void store_in_region(const Value& value, std::byte* memory, const KnownLayout& layout);

// The same on the host, but it stores only the elements whose bits differ from those of `old`, which is ready.
void store_changes_in_region(const Value& old, const Value& value, std::byte* memory, const KnownLayout& layout);

// The value of the tensor's whole storage, or null if the storage is externally aliased.
Value storage_value(const TensorImpl& tensor);

// A read by the program: it evaluates the tensor's storage, and copies the tensor's elements out in row-major order.
void copy_out(const TensorImpl& tensor, std::byte* target);

// The same for internal reads, on the host. The thread's deferred checks stay pending.
void copy_elements(const TensorImpl& tensor, std::byte* target);

// Whether to write ready elements with store_directly() instead of recording the write. True for externally aliased
// memory, for part of a ready storage that no pending op reads, and for a part so small that it is probably one of
// many, as in `x[i] = 1`.
bool prefers_direct_store(const TensorImpl& tensor);

// Evaluates the tensor's storage and stores into it, bypassing autograd. `strides` are those of `elements`.
void store_directly(const TensorImpl& tensor, std::byte* elements, IntArrayRef strides);

// Evaluates the storage and makes it externally aliased for good. Returns the address of the tensor's first element.
std::byte* make_aliased(const TensorImpl& tensor);

}  // namespace weft::runtime
