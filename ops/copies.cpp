// Copies, casts and in-place writes. A copy shares its source's value until one of them is written.
#include <array>

#include "runtime/settings/cause.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/possible_view.hpp"
#include "trace/error_status.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using runtime::Ints;
using runtime::read;
using runtime::shape_of;
using runtime::ShapeRef;
using runtime::Size;
using runtime::Variable;

// Between devices, the narrower dtype is the one that travels.
Variable converted(const Tensor& source, ScalarType dtype, trace::DeviceId device) {
  if (elementSize(dtype) < source.element_size()) return runtime::moved_to(device, cast(read(source), dtype));
  return cast(runtime::moved_to(device, read(source)), dtype);
}

Tensor copy_as(const Tensor& source, ScalarType dtype, trace::DeviceId device) {
  const Ints order = runtime::memory_order(source);
  return runtime::TensorImpl::make(converted(source, dtype, device), order);
}

bool has_elements_ready(const Tensor& tensor) {
  const trace::Value whole = runtime::storage_value(*tensor.impl());
  return !whole || (is_ready(whole) && !may_be_poisoned(whole));
}

// Computing a small part now is cheaper than a plan that copies the rest of a large tensor round it.
bool is_better_computed_now(const Tensor& target, const Tensor& source) {
  constexpr int64_t kLargeTensor = 1 << 16;
  constexpr int64_t kSmallShare = 16;
  const trace::Value whole = runtime::storage_value(*target.impl());
  const trace::Value elements = runtime::storage_value(*source.impl());
  if (!whole || !elements || !is_ready(whole) || may_be_poisoned(elements)) return false;
  const Size count = trace::numel(whole.shape());
  if (!is_at_most(kLargeTensor, count)) return false;
  const Size small = floor_div(count, kSmallShare);
  return is_at_most(trace::numel(elements.shape()), small) && is_at_most(trace::numel(shape_of(target)), small);
}

void write(const char* op, const Tensor& target, const Tensor& source,
           runtime::Write kind = runtime::Write::replacement) {
  const ShapeRef shape = runtime::shape_to_assign(op, shape_of(source), shape_of(target));
  runtime::TensorImpl& impl = *target.impl();
  if (source.dtype() == target.dtype() && (has_elements_ready(source) || is_better_computed_now(target, source)) &&
      runtime::prefers_direct_store(impl) && source.impl()->has_known_layout() && impl.has_known_layout() &&
      !impl.check_write(op, source.requires_grad())) {
    const runtime::Cause cause("a store into a small part of a tensor");
    // By way of a copy, since the two may overlap.
    std::vector<std::byte> elements(source.nbytes());
    source.is_cpu() ? runtime::copy_elements(*source.impl(), elements.data()) : source.copy_to(elements);
    Ints strides = runtime::resolve(trace::contiguous_strides(shape));
    for (size_t dim = 0; dim < shape.size(); ++dim) strides[dim] = shape[dim] == 1 ? 0 : strides[dim];
    strides.insert(strides.begin(), target.dim() - shape.size(), 0);
    runtime::store_directly(impl, elements.data(), strides);
    return;
  }
  const Variable elements = reshape(converted(source, target.dtype(), runtime::device_of(target)), shape);
  impl.write(op, runtime::broadcast_lazily(op, elements, shape_of(target)), kind);
}

}  // namespace

Tensor Tensor::clone() const { return copy_as(*this, dtype(), runtime::device_of(*this)); }

Tensor Tensor::contiguous(MemoryFormat format) const {
  const Ints order = runtime::order_of(format);
  WEFT_CHECK(order.empty() || std::ssize(order) == dim(), "contiguous: this memory format is for ", order.size(),
             " dims, but the shape is ", sizes());
  const runtime::Layout layout = runtime::in_order(impl()->layout(), order);
  if (runtime::is_contiguous(layout)) return *this;
  Tensor copy = runtime::TensorImpl::make(read(*this), order);
  if (!trace::is_constant(layout.sizes) || !trace::is_constant(layout.strides)) {
    runtime::note_possible_view(*this, copy, [order](const runtime::Layout& own) {
      const runtime::KnownLayout known = runtime::resolve(runtime::in_order(own, order));
      return trace::numel(known.sizes) != 0 && runtime::is_contiguous(known);
    });
  }
  return copy;
}

Tensor Tensor::to(const TensorOptions& options) const {
  WEFT_CHECK(!options.requires_grad(), "to: the options must not set requires_grad");
  const trace::DeviceId own = runtime::device_of(*this);
  // As in libtorch, a bare kCUDA leaves a tensor on the GPU that it is on.
  const bool stays = !options.device_opt() || (is_cuda() && options.device() == kCUDA);
  const trace::DeviceId device = stays ? own : runtime::checked_device("to", options.device());
  const ScalarType wanted = options.dtype_opt().value_or(dtype());
  return wanted == dtype() && device == own ? *this : copy_as(*this, wanted, device);
}

Tensor& Tensor::operator=(const Tensor& source) && {
  if (this != &source) copy_(source);
  return *this;
}

Tensor& Tensor::operator=(const Scalar& value) && {
  fill_(value);
  return *this;
}

const Tensor& Tensor::copy_(const Tensor& source) const {
  write("copy_", *this, source);
  return *this;
}

const Tensor& Tensor::fill_(const Operand& value) const {
  // Elements that share a place all get the same number, so one of them stands for the rest.
  for (int64_t at = 0; at < dim(); ++at) {
    if (impl()->layout().strides[at] != 0 || size(at) <= 1) continue;
    narrow(at, 0, 1).fill_(value);
    return *this;
  }
  if (const Tensor* const tensor = value.tensor()) {
    WEFT_CHECK(tensor->dim() == 0, "fill_: the value must have rank 0, but its shape is ", tensor->sizes());
    write("fill_", *this, *tensor);
    return *this;
  }
  runtime::check_fits("fill_", value.scalar(), dtype());
  if (runtime::prefers_direct_store(*impl()) && !impl()->check_write("fill_", false)) {
    // The second word is the imaginary part of a complex128.
    std::array<uint64_t, 2> bits{runtime::bits_of(value.scalar(), dtype()), 0};
    runtime::store_directly(*impl(), reinterpret_cast<std::byte*>(bits.data()), Ints(dim(), 0));
  } else {
    impl()->write("fill_", ad::expand(runtime::argument(value.scalar(), dtype()), shape_of(*this)));
  }
  return *this;
}

const Tensor& Tensor::update(const char* name, const Tensor& result) const {
  WEFT_CHECK(runtime::may_equal(shape_of(result), shape_of(*this)), name, ": the result's shape ", result.sizes(),
             " differs from the tensor's ", sizes());
  WEFT_CHECK(runtime::can_cast(result.dtype(), dtype()), name, ": a ", dtype_name(result.dtype()),
             " result cannot be stored in a tensor of ", dtype_name(dtype()));
  runtime::check_same_device(name, *this, result);
  if (shape_of(result) == shape_of(*this)) {
    write(name, *this, result, runtime::Write::update);
  } else {
    impl()->write(name, runtime::with_shape(name, cast(read(result), dtype()), shape_of(*this)),
                  runtime::Write::update);
  }
  return *this;
}

const Tensor& Tensor::update_some(const char* name, const std::function<Tensor(const Tensor& old)>& op) const {
  impl()->write_some(name, [&](const Variable& old) {
    const Tensor result = op(runtime::storage_value(*impl()) ? *this : runtime::wrap(old));
    WEFT_CHECK(runtime::may_equal(shape_of(result), shape_of(*this)), name, ": the result's shape ", result.sizes(),
               " differs from the tensor's ", sizes());
    runtime::check_same_device(name, *this, result);
    return runtime::with_shape(name, read(result), shape_of(*this));
  });
  return *this;
}

}  // namespace weft
