#include "runtime/tensor/memory_access.hpp"

#include <cstring>

#include "jit/cuda/strided_copy.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "kernels/strided.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/region_update.hpp"
#include "trace/error_status.hpp"

namespace weft::runtime {
namespace {

kernels::Strided region(ScalarType dtype, std::byte* memory, const KnownLayout& layout) {
  return {.data = memory + (layout.offset * elementSize(dtype)), .strides = layout.strides};
}

void gather_region(ScalarType dtype, std::byte* memory, const KnownLayout& layout, std::byte* target) {
  const int64_t bytes = trace::numel(layout.sizes) * elementSize(dtype);
  if (bytes == 0) return;
  if (is_contiguous(layout)) {
    kernels::copy_bytes(region(dtype, memory, layout).data, target, bytes, current_options().threads);
  } else {
    kernels::copy(dtype, layout.sizes, region(dtype, memory, layout),
                  {.data = target, .strides = row_major_strides(layout.sizes)});
  }
}

void copy_on(trace::DeviceId device, ScalarType dtype, IntArrayRef sizes, const kernels::Strided& source,
             const kernels::Strided& target) {
  if (device == trace::kHost) return kernels::copy(dtype, sizes, source, target);
  jit::cuda::copy(device, dtype, sizes, source, target);
}

// Computes the whole storage first, since the plan that does so gives most sizes too.
KnownLayout layout_once_computed(const TensorImpl& tensor) {
  if (const Value whole = storage_value(tensor)) data_of(whole);
  return tensor.known_layout();
}

// For the ready node that a storage holds: whether anything else can read its buffer.
bool is_shared(const trace::Node& node) {
  return node.references() > 1 || node.data.use_count() > 1 || trace::is_read_only(node.data);
}

// Locks the storage for plain stores. On return it is externally aliased, or else the sole owner of a ready buffer of
// constant shape. A shared buffer is copied first (copy-on-write), so pending ops keep the old value.
std::unique_lock<trace::SpinLock> lock_for_stores(Storage& storage) {
  std::unique_lock lock(storage.lock);
  while (storage.value && !(is_ready(storage.value) && trace::is_constant(storage.value.shape()))) {
    const Value old = storage.value;
    lock.unlock();
    const trace::Data& data = data_of(old);
    const Ints sizes = resolve(old.shape());
    lock.lock();
    const bool is_current = storage.value && &storage.value.node() == &old.node();
    if (is_current && !trace::is_constant(old.shape()))
      storage.value = trace::input(old.dtype(), trace::to_shape(sizes), data, storage.device);
  }
  if (storage.value) {
    const trace::Node& node = storage.value.node();
    if (is_shared(node)) {
      storage.value =
          copy_of_region(storage.device, storage.value.dtype(), node.data.get(), row_major_layout(resolve(node.shape)));
    }
  }
  return lock;
}

void download(const TensorImpl& tensor, const Value& whole, std::byte* target) {
  const trace::DeviceId device = tensor.storage()->device;
  const KnownLayout layout = tensor.known_layout();
  std::byte* const memory = (whole ? whole.node().data : tensor.storage()->aliased->data).get();
  const Value packed = is_contiguous(layout) ? Value() : copy_of_region(device, tensor.dtype(), memory, layout);
  const std::byte* const source = packed ? packed.node().data.get() : region(tensor.dtype(), memory, layout).data;
  const auto bytes = static_cast<size_t>(trace::numel(layout.sizes) * elementSize(tensor.dtype()));
  kernels::cuda::download(device, kernels::cuda::address_of(source), {target, bytes});
}

std::span<const Value> one_or_none(const Value& value) { return {&value, value ? 1U : 0U}; }

}  // namespace

Value copy_of_region(trace::DeviceId device, ScalarType dtype, std::byte* memory, const KnownLayout& layout) {
  const int64_t bytes = trace::numel(layout.sizes) * elementSize(dtype);
  trace::Data data = device == trace::kHost ? kernels::allocate(bytes) : kernels::cuda::allocate(device, bytes);
  if (device == trace::kHost) {
    gather_region(dtype, memory, layout, data.get());
  } else {
    copy_on(device, dtype, layout.sizes, region(dtype, memory, layout),
            {.data = data.get(), .strides = row_major_strides(layout.sizes)});
  }
  return trace::input(dtype, trace::to_shape(layout.sizes), std::move(data), device);
}

void store_in_region(const Value& value, std::byte* memory, const KnownLayout& layout) {
  const Cause cause("a write into externally aliased memory");
  const ScalarType dtype = value.dtype();
  copy_on(value.node().device, dtype, layout.sizes,
          {.data = data_of(value).get(), .strides = row_major_strides(layout.sizes)}, region(dtype, memory, layout));
}

void store_changes_in_region(const Value& old, const Value& value, std::byte* memory, const KnownLayout& layout) {
  const Cause cause("a write into externally aliased memory");
  const int64_t size = elementSize(value.dtype());
  const std::byte* before = old.node().data.get();
  const std::byte* after = data_of(value).get();
  const kernels::Strided target = region(value.dtype(), memory, layout);
  kernels::for_each_line<1>(layout.sizes, {target}, [&](const std::array<int64_t, 1>& offsets, int64_t length) {
    if (std::memcmp(before, after, length * size) != 0) {
      for (int64_t i = 0; i < length; ++i) {
        std::byte* const address = target.data + ((offsets[0] + (i * target.inner_stride())) * size);
        if (std::memcmp(before + (i * size), after + (i * size), size) != 0)
          std::memcpy(address, after + (i * size), size);
      }
    }
    before += length * size;
    after += length * size;
  });
}

Value storage_value(const TensorImpl& tensor) {
  const std::scoped_lock lock(tensor.storage()->lock);
  return tensor.storage()->value;
}

Tensor whole_storage(const TensorImpl& tensor) {
  const std::shared_ptr<Storage>& storage = tensor.storage();
  const auto alias = [&](Layout&& layout, ScalarType dtype) {
    return Tensor(trace::make_pooled<TensorImpl>(storage, nullptr, std::move(layout), dtype, tensor.is_inference()));
  };
  if (const Value whole = storage_value(tensor))
    return alias({.sizes = whole.shape(), .strides = trace::contiguous_strides(whole.shape())}, whole.dtype());
  const AliasedMemory& memory = *storage->aliased;
  return alias({.sizes = trace::to_shape(memory.shape), .strides = trace::to_shape(memory.strides)}, memory.dtype);
}

void copy_out(const TensorImpl& tensor, std::byte* target) {
  const Value value = storage_value(tensor);
  const trace::DeviceId device = tensor.storage()->device;
  if (device != trace::kHost) return read_values(one_or_none(value), device, [&] { download(tensor, value, target); });
  read_values(one_or_none(value), device);
  const trace::Data& memory = value ? data_of(value) : tensor.storage()->aliased->data;
  gather_region(tensor.dtype(), memory.get(), tensor.known_layout(), target);
}

bool lives_in_memory(const TensorImpl& tensor) {
  const std::scoped_lock lock(tensor.storage()->lock);
  return tensor.storage()->aliased || is_persistent(*tensor.storage());
}

bool is_updated_at_call(const TensorImpl& tensor) {
  constexpr int64_t kSmallPart = 1024;
  Storage& storage = *tensor.storage();
  if (storage.device != trace::kHost || UndoLog::current() != nullptr || !tensor.has_known_layout()) return false;
  if (storage.has_possible_views || !storage.listed_in.expired()) return false;
  const std::scoped_lock lock(storage.lock);
  const Value& whole = storage.value;
  if (!whole) return true;
  if (may_be_poisoned(whole) || !is_known(trace::numel(whole.shape()))) return false;
  const int64_t count = resolve(trace::numel(tensor.layout().sizes));
  if (count == resolve(trace::numel(whole.shape()))) return false;
  if (is_ready(whole) && !is_shared(whole.node())) return true;
  return count <= kSmallPart && !suits_region_update(tensor);
}

void update_at_call(const TensorImpl& tensor, const kernels::Strided& part) {
  const Cause cause("a store into a small part of a tensor");
  const KnownLayout layout = layout_once_computed(tensor);
  Storage& storage = *tensor.storage();
  const WriterLock writer(storage);
  const auto lock = lock_for_stores(storage);
  if (storage.value && is_ready(storage.value)) storage.value.node().side.reset();
  const trace::Data& memory = storage.aliased ? storage.aliased->data : storage.value.node().data;
  kernels::copy(tensor.dtype(), layout.sizes, part, region(tensor.dtype(), memory.get(), layout));
  storage.note_change();
}

void update_at_call(const TensorImpl& tensor, const TensorImpl& source) {
  KnownLayout layout = source.known_layout();
  Value elements = storage_value(source);
  if (!elements || source.storage() == tensor.storage()) {
    const trace::Data& memory = elements ? data_of(elements) : source.storage()->aliased->data;
    elements = copy_of_region(trace::kHost, source.dtype(), memory.get(), layout);
    layout = row_major_layout(layout.sizes);
  }
  Ints strides(tensor.layout().sizes.size(), 0);
  for (size_t back = 1; back <= std::min(strides.size(), layout.sizes.size()); ++back) {
    const size_t dim = layout.sizes.size() - back;
    if (layout.sizes[dim] != 1) strides[strides.size() - back] = layout.strides[dim];
  }
  update_at_call(tensor, {.data = region(source.dtype(), data_of(elements).get(), layout).data, .strides = strides});
}

std::byte* make_aliased(const TensorImpl& tensor) {
  Storage& storage = *tensor.storage();
  // A pointer into a GPU's memory is no reason to wait for checks on other tensors.
  if (storage.device == trace::kHost) read_values(one_or_none(storage_value(tensor)), trace::kHost);
  const KnownLayout layout = layout_once_computed(tensor);
  const WriterLock writer(storage);
  const auto lock = lock_for_stores(storage);
  if (!storage.aliased) {
    const trace::Node& node = storage.value.node();
    const Ints shape = resolve(node.shape);
    storage.aliased = std::make_unique<const AliasedMemory>(
        AliasedMemory{.data = node.data, .dtype = node.op.dtype, .shape = shape, .strides = row_major_strides(shape)});
    storage.value = storage.spare_capacity = {};
    storage.rows = nullptr;
  }
  return region(tensor.dtype(), storage.aliased->data.get(), layout).data;
}

}  // namespace weft::runtime
