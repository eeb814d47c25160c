// Tensor's properties, and the methods that read it.
#include "weft/tensor.hpp"

#include "kernels/element.hpp"
#include "runtime/ops/arguments.hpp"
#include "runtime/tensor/memory_access.hpp"

namespace weft {

IntArrayRef Tensor::sizes() const { return impl()->layout().sizes; }

IntArrayRef Tensor::strides() const { return impl()->layout().strides; }

int64_t Tensor::size(int64_t dim) const { return sizes()[runtime::existing_dim("size", dim, *this)]; }

int64_t Tensor::stride(int64_t dim) const { return strides()[runtime::existing_dim("stride", dim, *this)]; }

int64_t Tensor::numel() const { return trace::numel(sizes()); }

bool Tensor::is_contiguous() const { return runtime::is_contiguous(impl()->layout()); }

ScalarType Tensor::scalar_type() const { return impl()->dtype(); }

bool Tensor::is_complex() const { return isComplexType(scalar_type()); }

Device Tensor::device() const {
  impl();
  return kCPU;
}

Scalar Tensor::item() const {
  WEFT_CHECK(numel() == 1, "item: the tensor must have one element, but its shape is ", sizes());
  WEFT_CHECK(!is_complex(), "item: a Scalar is never complex; read real() and imag()");
  std::array<std::byte, sizeof(double)> element{};
  runtime::copy_out(*impl(), element.data());
  if (is_floating_point()) return kernels::read_element<double>(dtype(), element.data());
  if (dtype() == kBool) return kernels::read_element<bool>(dtype(), element.data());
  return kernels::read_element<int64_t>(dtype(), element.data());
}

void Tensor::copy_to(std::span<std::byte> bytes) const {
  WEFT_CHECK(bytes.size() == nbytes(), "copy_to: the tensor has ", nbytes(), " bytes, but the target has ",
             bytes.size());
  runtime::copy_out(*impl(), bytes.data());
}

void* Tensor::data_ptr() const { return runtime::make_reachable(*impl()); }

void* Tensor::typed_data_ptr(ScalarType expected) const {
  WEFT_CHECK(expected == dtype(), "data_ptr: asked for ", dtype_name(expected), ", but the tensor is ",
             dtype_name(dtype()));
  return data_ptr();
}

}  // namespace weft
