// Copies, casts and in-place writes. A copy shares its source's value until one of them is written.
#include "ops/copies.hpp"

#include <array>

#include "ops/indexed_writes.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/gradient_rows.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/possible_view.hpp"
#include "trace/error_status.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

// Between devices, the narrower dtype is the one that travels.
Variable converted(const Tensor& source, ScalarType dtype, trace::DeviceId device) {
  if (elementSize(dtype) < source.element_size()) return runtime::moved_to(device, cast(read(source), dtype));
  return cast(runtime::moved_to(device, read(source)), dtype);
}

Tensor copy_as(const Tensor& source, ScalarType dtype, trace::DeviceId device) {
  const Ints order = runtime::memory_order(source);
  return runtime::TensorImpl::make(converted(source, dtype, device), order);
}

bool is_in_host_memory(const Tensor& tensor) {
  const trace::Value whole = runtime::storage_value(*tensor.impl());
  return (!whole || (is_ready(whole) && !may_be_poisoned(whole))) && tensor.is_cpu() &&
         tensor.impl()->has_known_layout();
}

void write(const char* op, const Tensor& target, const Tensor& source,
           runtime::Write kind = runtime::Write::replacement) {
  const ShapeRef shape = runtime::shape_to_assign(op, shape_of(source), shape_of(target));
  runtime::TensorImpl& impl = *target.impl();
  if (source.dtype() == target.dtype() && is_in_host_memory(source) && runtime::is_updated_at_call(impl) &&
      !impl.check_write(op, source.requires_grad()))
    return runtime::update_at_call(impl, *source.impl());
  const Variable elements = reshape(converted(source, target.dtype(), runtime::device_of(target)), shape);
  impl.write(op, runtime::broadcast_lazily(op, elements, shape_of(target)), kind);
}

void check_result(const char* form, const Tensor& target, const Tensor& result, bool may_resize = false) {
  WEFT_CHECK(may_resize || runtime::may_equal(shape_of(result), shape_of(target)), form, ": the result's shape ",
             result.sizes(), " differs from the tensor's ", target.sizes());
  WEFT_CHECK(can_cast(result.dtype(), target.dtype()), form, ": a ", dtype_name(result.dtype()),
             " result cannot be stored in a tensor of ", dtype_name(target.dtype()));
  runtime::check_same_device(form, target, result);
}

bool is_empty(const Tensor& tensor) { return trace::numel(shape_of(tensor)) == 0; }

}  // namespace

void runtime::update(const char* form, const Tensor& target, const Tensor& result) {
  check_result(form, target, result);
  if (shape_of(result) == shape_of(target) && is_in_host_memory(result)) {
    write(form, target, result, Write::update);
  } else {
    target.impl()->write(form, with_shape(form, cast(read(result), target.dtype()), shape_of(target)), Write::update);
  }
}

void runtime::update_some(const char* form, const Tensor& target, const TensorFunction& op) {
  write_by_index(form, target, [&](const Variable& old) {
    const Tensor result = op(!target.impl()->path() && storage_value(*target.impl()) ? target : wrap(old));
    check_result(form, target, result);
    return with_shape(form, read(result), shape_of(target));
  });
}

void runtime::become_view(const char* form, const Tensor& target, const TensorFunction& view_of) {
  if (target.is_leaf() && target.requires_grad() && !target.impl()->is_no_grad_view()) {
    WEFT_CHECK(!GradMode::is_enabled(), form,
               ": a leaf that requires grad can be changed in place only under NoGradGuard");
    target.impl()->become_leaf_view(*view_of(target).impl());
    return;
  }
  const AutoGradMode keep_autograd_graph(true);
  const Tensor former(std::make_shared<TensorImpl>(*target.impl()));
  target.impl()->become(*view_of(former).impl());
  if (former.retains_grad()) target.retain_grad();
}

void detail::store_outs(const char* form, TensorList outs, TensorList results) {
  for (size_t i = 0; i < outs.size(); ++i) {
    WEFT_CHECK(!GradMode::is_enabled() || (!outs[i].requires_grad() && !results[i].requires_grad()), form,
               ": an _out form has no gradient, but an argument requires grad; use NoGradGuard or detach()");
    const bool holds_indices = i > 0 && !isDifferentiableType(results[i].dtype());
    WEFT_CHECK(!holds_indices || outs[i].dtype() == results[i].dtype(), form, ": the indices must be ",
               dtype_name(results[i].dtype()), ", but they are ", dtype_name(outs[i].dtype()));
    WEFT_CHECK(std::ranges::none_of(outs.slice(0, i), [&](const Tensor& other) { return other.is_same(outs[i]); }),
               form, ": the outs must be different tensors");
    check_result(form, outs[i], results[i], /*may_resize=*/is_empty(outs[i]));
    outs[i].impl()->check_write(form, false);
  }
  for (size_t i = 0; i < outs.size(); ++i) {
    if (is_empty(outs[i])) {
      outs[i].set_data(copy_as(results[i], outs[i].dtype(), runtime::device_of(outs[i])));
    } else {
      runtime::update(form, outs[i], results[i]);
    }
  }
}

Tensor native::clone(const Tensor& input, optional<MemoryFormat> format) {
  return runtime::TensorImpl::make(read(input),
                                   runtime::order_for("clone", format, shape_of(input), runtime::memory_order(input)));
}

Tensor native::contiguous(const Tensor& input, MemoryFormat format) {
  const Ints order = runtime::order_for("contiguous", format, shape_of(input), {});
  const runtime::Layout layout = runtime::in_order(input.impl()->layout(), order);
  if (runtime::is_contiguous(layout)) return input;
  Tensor copy = runtime::TensorImpl::make(read(input), order);
  if (!trace::is_constant(layout.sizes) || !trace::is_constant(layout.strides)) {
    runtime::note_possible_view(input, copy, [order](const runtime::Layout& own) {
      const runtime::KnownLayout known = runtime::resolve(runtime::in_order(own, order));
      return trace::numel(known.sizes) != 0 && runtime::is_contiguous(known);
    });
  }
  return copy;
}

Tensor native::to(const Tensor& input, const TensorOptions& options) {
  WEFT_CHECK(!options.requires_grad(), "to: the options must not set requires_grad");
  const trace::DeviceId own = runtime::device_of(input);
  // As in libtorch, a bare kCUDA leaves a tensor on the GPU that it is on.
  const bool stays = !options.device_opt() || (input.is_cuda() && options.device() == kCUDA);
  const trace::DeviceId device = stays ? own : runtime::checked_device("to", options.device());
  const ScalarType wanted = options.dtype_opt().value_or(input.dtype());
  const MemoryFormat format = options.memory_format_opt().value_or(MemoryFormat::Preserve);
  const bool keeps_format = format == MemoryFormat::Preserve || format == input.suggest_memory_format();
  if (wanted == input.dtype() && device == own && keeps_format) return input;
  return runtime::TensorImpl::make(converted(input, wanted, device),
                                   runtime::order_for("to", format, shape_of(input), runtime::memory_order(input)));
}

Tensor& Tensor::operator=(const Tensor& source) && {
  if (this != &source) copy_(source);
  return *this;
}

Tensor& Tensor::operator=(const Scalar& value) && {
  fill_(value);
  return *this;
}

const Tensor& native::copy_(const Tensor& input, const Tensor& source) {
  write("copy_", input, source);
  return input;
}

const Tensor& native::fill_(const Tensor& input, const Operand& value) {
  // Along an expanded dim all indices share one address, so it is enough to fill the first.
  for (int64_t at = 0; at < input.dim(); ++at) {
    if (input.impl()->layout().strides[at] != 0 || input.size(at) <= 1) continue;
    input.narrow(at, 0, 1).fill_(value);
    return input;
  }
  if (const Tensor* const tensor = value.tensor()) {
    WEFT_CHECK(tensor->dim() == 0, "fill_: the value must have rank 0, but its shape is ", tensor->sizes());
    write("fill_", input, *tensor);
    return input;
  }
  runtime::check_fits("fill_", value.scalar(), input.dtype());
  if (runtime::is_updated_at_call(*input.impl()) && !input.impl()->check_write("fill_", false)) {
    // The second word is the imaginary part of a complex128.
    std::array<uint64_t, 2> bits{runtime::bits_of(value.scalar(), input.dtype()), 0};
    runtime::update_at_call(*input.impl(),
                            {.data = reinterpret_cast<std::byte*>(bits.data()), .strides = Ints(input.dim(), 0)});
  } else {
    input.impl()->write("fill_", ad::expand(argument(value.scalar(), input.dtype()), shape_of(input)));
  }
  return input;
}

const Tensor& native::zero_(const Tensor& input) { return runtime::clear_rows(input) ? input : input.fill_(0); }

}  // namespace weft
