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

// The value of the tensor's whole storage, or nothing if the user can reach its memory.
Value storage_value(const TensorImpl& tensor);

// A read by the program: it evaluates the tensor's storage, and copies the tensor's elements out in row-major order.
void copy_out(const TensorImpl& tensor, std::byte* target);

// The same for weft's own needs, on the host. It leaves the thread's deferred checks for later.
void copy_elements(const TensorImpl& tensor, std::byte* target);

// Whether a write of elements that exist already is best done by store_directly(): the tensor is a part of a storage
// on the host that is ready, or so small a part that it is surely one of many.
bool prefers_direct_store(const TensorImpl& tensor);

// Evaluates the tensor's storage, and stores into it. `strides` are those of `elements`, over the tensor's sizes.
// It records no history.
void store_directly(const TensorImpl& tensor, std::byte* elements, IntArrayRef strides);

// Evaluates the tensor's storage, and pins it in memory for good. Returns the address of the tensor's first element.
std::byte* make_aliased(const TensorImpl& tensor);

}  // namespace weft::runtime
