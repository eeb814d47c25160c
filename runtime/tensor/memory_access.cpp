#include "runtime/tensor/memory_access.hpp"

#include <cstring>

#include "kernels/memory.hpp"
#include "kernels/strided.hpp"
#include "runtime/evaluation/evaluate.hpp"

namespace weft::runtime {
namespace {

kernels::Strided region(ScalarType dtype, std::byte* memory, const Layout& layout) {
  return {.data = memory + (layout.offset * elementSize(dtype)), .strides = layout.strides};
}

void gather_region(ScalarType dtype, std::byte* memory, const Layout& layout, std::byte* target) {
  const int64_t bytes = trace::numel(layout.sizes) * elementSize(dtype);
  if (bytes == 0) return;
  if (is_contiguous(layout)) {
    std::memcpy(target, region(dtype, memory, layout).data, bytes);
  } else {
    kernels::copy(dtype, layout.sizes, region(dtype, memory, layout),
                  {.data = target, .strides = trace::contiguous_strides(layout.sizes)});
  }
}

// Returns with the storage locked, and either reachable, or the only owner of a ready value and of its memory.
// Pending ops that read the old value keep it.
std::unique_lock<trace::SpinLock> lock_for_stores(Storage& storage) {
  std::unique_lock lock(storage.lock);
  while (storage.value && !is_ready(storage.value)) {
    const Value pending = storage.value;
    lock.unlock();
    data_of(pending);
    lock.lock();
  }
  if (storage.value) {
    const trace::Node& node = storage.value.node();
    if (node.references() > 1 || node.data.use_count() > 1) {
      storage.value = copy_of_region(storage.value.dtype(), node.data.get(), contiguous_layout(node.shape));
    }
  }
  return lock;
}

}  // namespace

Value copy_of_region(ScalarType dtype, std::byte* memory, const Layout& layout) {
  trace::Data data = kernels::allocate(trace::numel(layout.sizes) * elementSize(dtype));
  gather_region(dtype, memory, layout, data.get());
  return trace::input(dtype, layout.sizes, std::move(data));
}

void store_in_region(const Value& value, std::byte* memory, const Layout& layout) {
  const ScalarType dtype = value.dtype();
  kernels::copy(dtype, layout.sizes, {.data = data_of(value).get(), .strides = trace::contiguous_strides(layout.sizes)},
                region(dtype, memory, layout));
}

Value storage_value(const TensorImpl& tensor) {
  const std::scoped_lock lock(tensor.storage()->lock);
  return tensor.storage()->value;
}

void copy_out(const TensorImpl& tensor, std::byte* target) {
  const Value value = storage_value(tensor);
  const trace::Data& memory = value ? data_of(value) : tensor.storage()->reachable->data;
  gather_region(tensor.dtype(), memory.get(), tensor.layout(), target);
}

bool prefers_direct_store(const TensorImpl& tensor) {
  constexpr int64_t kSmallPart = 1024;
  const Value whole = storage_value(tensor);
  if (!whole) return true;
  const int64_t count = trace::numel(tensor.layout().sizes);
  return count < trace::numel(whole.shape()) && (is_ready(whole) || count <= kSmallPart);
}

void store_directly(const TensorImpl& tensor, std::byte* elements, IntArrayRef strides) {
  Storage& storage = *tensor.storage();
  const auto lock = lock_for_stores(storage);
  const trace::Data& memory = storage.reachable ? storage.reachable->data : storage.value.node().data;
  kernels::copy(tensor.dtype(), tensor.layout().sizes, {.data = elements, .strides = strides},
                region(tensor.dtype(), memory.get(), tensor.layout()));
  ++storage.version;
}

std::byte* make_reachable(const TensorImpl& tensor) {
  Storage& storage = *tensor.storage();
  const auto lock = lock_for_stores(storage);
  if (!storage.reachable) {
    const trace::Node& node = storage.value.node();
    storage.reachable =
        std::make_unique<const ReachableMemory>(ReachableMemory{.data = node.data,
                                                                .dtype = node.op.dtype,
                                                                .shape = node.shape,
                                                                .strides = trace::contiguous_strides(node.shape)});
    storage.value = {};
  }
  return region(tensor.dtype(), storage.reachable->data.get(), tensor.layout()).data;
}

}  // namespace weft::runtime
