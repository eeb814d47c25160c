// Elements in and out of tensors, by plain loads, stores and copies: no node is recorded.
#pragma once

#include <cstddef>

#include "kernels/strided.hpp"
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

// An alias of all the elements of the tensor's storage, with no gradient.
Tensor whole_storage(const TensorImpl& tensor);

// A read by the program: it evaluates the tensor's storage, and copies the tensor's elements out in row-major order.
void copy_out(const TensorImpl& tensor, std::byte* target);

// Whether the tensor's storage is externally aliased, or is_persistent().
bool lives_in_memory(const TensorImpl& tensor);

// A region update whose part is in memory already has nothing to fuse with, so it runs at the call, as a plain store.
// A base that is still pending is computed first only for a part so small that it is probably one of many, as in
// `batch[i].narrow(0, 0, length).copy_(row)`. Recorded, such writes would need a new plan for each set of lengths.
bool is_updated_at_call(const TensorImpl& tensor);

// Evaluates the tensor's storage and stores into it, bypassing autograd. `part` must not overlap the storage.
void update_at_call(const TensorImpl& tensor, const kernels::Strided& part);

// The same from a tensor whose elements are in host memory, and which broadcasts to the target. They may overlap.
void update_at_call(const TensorImpl& tensor, const TensorImpl& source);

// Evaluates the storage and makes it externally aliased for good. Returns the address of the tensor's first element.
std::byte* make_aliased(const TensorImpl& tensor);

}  // namespace weft::runtime
