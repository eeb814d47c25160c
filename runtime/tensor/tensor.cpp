// Tensor's properties, and the methods that read it.
#include "weft/tensor.hpp"

#include "kernels/element.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/early_reads.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/sym_int.hpp"

namespace weft {

using runtime::existing_dim;
using runtime::resolve;
using runtime::shape_of;

namespace {

// After a failed deferred size check, downstream sizes are meaningless, so throw instead of returning one.
void check_sizes(const Tensor& tensor, trace::ShapeRef sizes) {
  if (!trace::is_constant(sizes)) runtime::resolve_and_check(sizes, tensor.impl()->read(false).value);
}

}  // namespace

int64_t Tensor::dim() const { return trace::rank(shape_of(*this)); }

IntArrayRef Tensor::sizes() const {
  const runtime::Cause cause("sizes(), or an op that needs it");
  check_sizes(*this, shape_of(*this));
  return impl()->list_cache().sizes(impl_->layout());
}

IntArrayRef Tensor::strides() const {
  const runtime::Cause cause("strides(), or an op that needs it");
  return impl()->list_cache().strides(impl_->layout());
}

int64_t Tensor::size(int64_t dim) const {
  const runtime::Cause cause("size(), or an op that needs it");
  const trace::Size& size = shape_of(*this)[existing_dim("size", dim, *this)];
  check_sizes(*this, size);
  return resolve(size);
}

int64_t Tensor::stride(int64_t dim) const {
  const runtime::Cause cause("stride(), or an op that needs it");
  return resolve(impl()->layout().strides[existing_dim("stride", dim, *this)]);
}

int64_t Tensor::storage_offset() const { return resolve(impl()->layout().offset); }

int64_t Tensor::numel() const {
  if (!defined()) return 0;
  const runtime::Cause cause("numel(), or an op that needs it");
  const trace::Size count = trace::numel(shape_of(*this));
  check_sizes(*this, count);
  return resolve(count);
}

bool Tensor::is_contiguous(MemoryFormat format) const {
  const runtime::Ints order = runtime::order_of(format);
  if (!order.empty() && std::ssize(order) != dim()) return false;
  const runtime::Layout layout = runtime::in_order(impl()->layout(), order);
  return runtime::is_contiguous(layout) || runtime::is_contiguous(resolve(layout));
}

MemoryFormat Tensor::suggest_memory_format() const { return runtime::suggested_format(impl()->layout()); }

SymIntArrayRef Tensor::sym_sizes() const { return impl()->list_cache().sym_sizes(impl_->layout()); }

SymInt Tensor::sym_size(int64_t dim) const {
  return runtime::to_sym_int(shape_of(*this)[existing_dim("sym_size", dim, *this)]);
}

SymInt Tensor::sym_stride(int64_t dim) const {
  return runtime::to_sym_int(impl()->layout().strides[existing_dim("sym_stride", dim, *this)]);
}

SymInt Tensor::sym_storage_offset() const { return runtime::to_sym_int(impl()->layout().offset); }

SymInt Tensor::sym_numel() const { return runtime::to_sym_int(trace::numel(shape_of(*this))); }

ScalarType Tensor::scalar_type() const { return impl()->dtype(); }

bool Tensor::is_complex() const { return isComplexType(scalar_type()); }

Device Tensor::device() const { return trace::to_device(impl()->storage()->device); }

bool Tensor::is_alias_of(const Tensor& other) const { return impl()->storage() == other.impl()->storage(); }

int64_t Tensor::_version() const {
  const std::scoped_lock lock(impl()->storage()->lock);
  return static_cast<int64_t>(impl_->storage()->version);
}

Scalar Tensor::item() const {
  const runtime::Cause cause("item()");
  WEFT_CHECK(numel() == 1, "item: the tensor must have one element, but its shape is ", sizes());
  WEFT_CHECK(!is_complex(), "item: a Scalar is never complex; read real() and imag()");
  runtime::evaluate_with_gradients_if_loss(*this);
  std::array<std::byte, sizeof(double)> element{};
  runtime::copy_out(*impl(), element.data());
  if (is_floating_point()) return kernels::read_element<double>(dtype(), element.data());
  if (dtype() == kBool) return kernels::read_element<bool>(dtype(), element.data());
  if (dtype() == kUInt64) return kernels::read_element<uint64_t>(dtype(), element.data());
  return kernels::read_element<int64_t>(dtype(), element.data());
}

void Tensor::copy_to(std::span<std::byte> bytes) const {
  const runtime::Cause cause("copy_to()");
  WEFT_CHECK(bytes.size() == nbytes(), "copy_to: the tensor has ", nbytes(), " bytes, but the target has ",
             bytes.size());
  runtime::copy_out(*impl(), bytes.data());
}

void* Tensor::data_ptr() const {
  const runtime::Cause cause("data_ptr() or accessor()");
  return runtime::make_aliased(*impl());
}

Storage Tensor::storage() const { return Storage(*this); }

void* Storage::mutable_data() const {
  return static_cast<std::byte*>(tensor_.data_ptr()) - (tensor_.storage_offset() * tensor_.element_size());
}

size_t Storage::nbytes() const {
  const Tensor whole = runtime::whole_storage(*tensor_.impl());
  if (whole.numel() == 0) return 0;
  int64_t last = 0;
  for (int64_t dim = 0; dim < whole.dim(); ++dim) last += (whole.size(dim) - 1) * whole.stride(dim);
  return (last + 1) * whole.element_size();
}

bool Tensor::is_inference() const { return impl()->is_inference(); }

void* Tensor::typed_data_ptr(ScalarType expected) const {
  WEFT_CHECK(expected == dtype(), "data_ptr: asked for ", dtype_name(expected), ", but the tensor is ",
             dtype_name(dtype()));
  return data_ptr();
}

}  // namespace weft
