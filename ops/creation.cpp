// Factories: tensors from the program's data, constants, ranges and grids.
#include "ops/creation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "kernels/cuda/context.hpp"
#include "kernels/element.hpp"
#include "kernels/memory.hpp"
#include "ops/native.hpp"
#include "ops/views.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/value_checks.hpp"
#include "weft/ops/creation.hpp"

namespace weft {
namespace {

TensorOptions on_device_of(const Tensor& model, const TensorOptions& options) {
  return options.device_opt() ? options : options.device(model.device());
}

}  // namespace

namespace runtime {

Tensor make_leaf(Variable elements, const TensorOptions& options, IntArrayRef order) {
  const DeviceId device = checked_device("TensorOptions", options.device_opt().value_or(default_device()));
  const Ints asked = order_for("TensorOptions", options.memory_format_opt(), elements.shape(), order);
  Tensor tensor = TensorImpl::make(moved_to(device, std::move(elements)), asked);
  if (options.requires_grad()) tensor.requires_grad_();
  return tensor;
}

Tensor make_leaf_like(const Tensor& model, Variable elements, const TensorOptions& options) {
  // The model's symbolic sizes are valid only if its pending checks pass, so the new tensor inherits those.
  if (!trace::is_constant(shape_of(model)))
    elements = depending_on(std::move(elements), model.impl()->read(false).value.node().status);
  return make_leaf(std::move(elements), on_device_of(model, options), memory_order(model));
}

}  // namespace runtime

namespace {

using runtime::make_leaf;
using runtime::requested_shape;

ScalarType natural_dtype(const Scalar& number) {
  return number.isFloatingPoint() ? get_default_dtype() : number.type();
}

Variable filled(const char* op, ShapeRef shape, const Scalar& value, ScalarType dtype) {
  trace::check_shape(op, shape);
  runtime::check_fits(op, value, dtype);
  return expand(argument(value, dtype), shape);
}

// Any byte but 0 is true.
template <class Fill>
Variable input_filled_by(IntArrayRef shape, ScalarType dtype, const Fill& fill) {
  const int64_t size = trace::numel(shape) * elementSize(dtype);
  trace::Data elements = kernels::allocate(size);
  const std::span bytes(elements.get(), size);
  fill(bytes);
  if (dtype == kBool)
    std::ranges::transform(bytes, bytes.begin(),
                           [](std::byte byte) { return static_cast<std::byte>(byte != std::byte{0}); });
  return Variable(trace::input(dtype, trace::to_shape(shape), std::move(elements)));
}

// With no index, a CUDA pointer is on whichever device holds it.
trace::DeviceId device_of_blob(const void* data, Device named) {
  const trace::DeviceId device = runtime::checked_device("from_blob", named);
  if (named.is_cpu() || data == nullptr) return device;
  const int holder = kernels::cuda::device_of(kernels::cuda::address_of(data));
  WEFT_CHECK(holder >= 0 && (holder == device || !named.has_index()), "from_blob: the pointer is not in the memory of ",
             named);
  return static_cast<trace::DeviceId>(holder);
}

}  // namespace

TensorData::TensorData(std::initializer_list<TensorData> rows) : sizes_{static_cast<int64_t>(rows.size())} {
  if (rows.size() == 0) return;
  const TensorData& first = *rows.begin();
  sizes_.insert(sizes_.end(), first.sizes_.begin(), first.sizes_.end());
  dtype_ = first.dtype_;
  for (const TensorData& row : rows) {
    dtype_ = promoteTypes(dtype_, row.dtype_);
    WEFT_CHECK(row.sizes_ == first.sizes_, "tensor: one row has shape ", first.sizes(), ", and another has ",
               row.sizes());
    std::ranges::copy(row.values(), std::back_inserter(values_));
  }
}

void TensorData::copy_in(std::span<const std::byte> bytes, ScalarType dtype) {
  list_ = from_bytes(bytes, sizes_, TensorOptions(dtype).device(kCPU));
}

std::vector<Scalar> TensorData::values() const {
  if (!list_.defined()) return values_;
  const std::byte* const elements = runtime::storage_value(*list_.impl()).node().data.get();
  std::vector<Scalar> boxed;
  for (int64_t i = 0; i < sizes_.front(); ++i) {
    const std::byte* const element = elements + (i * list_.element_size());
    boxed.push_back(list_.is_floating_point() ? Scalar(kernels::read_element<double>(list_.dtype(), element))
                                              : Scalar(kernels::read_element<int64_t>(list_.dtype(), element)));
  }
  return boxed;
}

Tensor tensor(const TensorData& data, const TensorOptions& options) {
  trace::check_shape("tensor", data.sizes());
  const ScalarType dtype = options.dtype_opt().value_or(data.dtype());
  if (data.list_.defined() && data.list_.dtype() == dtype) return make_leaf(read(data.list_), options);
  const int64_t size = elementSize(dtype);
  const auto convert = [&](std::span<std::byte> target) {
    if (data.list_.defined() && !isComplexType(dtype)) {
      const std::byte* const source = runtime::storage_value(*data.list_.impl()).node().data.get();
      return kernels::convert_elements(data.list_.dtype(), source, dtype, target);
    }
    for (int64_t i = 0; const Scalar& value : data.values()) {
      // The second word is the imaginary part of a complex128.
      const std::array<uint64_t, 2> bits{runtime::bits_of(value, dtype), 0};
      std::memcpy(&target[i++ * size], bits.data(), size);
    }
  };
  return make_leaf(input_filled_by(data.sizes(), dtype, convert), options);
}

Tensor detail::filled_by(IntArrayRef shape, ScalarType dtype, const std::function<void(std::span<std::byte>)>& fill) {
  return runtime::wrap(input_filled_by(shape, dtype, fill));
}

Tensor from_bytes(std::span<const std::byte> bytes, IntArrayRef shape, const TensorOptions& options) {
  trace::check_shape("from_bytes", shape);
  const ScalarType dtype = options.dtype();
  const int64_t size = trace::numel(shape) * elementSize(dtype);
  WEFT_CHECK(std::ssize(bytes) == size, "from_bytes: ", dtype_name(dtype), shape, " takes ", size, " bytes, but got ",
             bytes.size());
  const auto copy = [&](std::span<std::byte> target) { std::copy_n(bytes.data(), size, target.data()); };
  return make_leaf(input_filled_by(shape, dtype, copy), options);
}

Tensor from_blob(void* data, IntArrayRef shape, IntArrayRef strides, Deleter deleter, const TensorOptions& options) {
  trace::check_shape("from_blob", shape);
  WEFT_CHECK(strides.size() == shape.size() && std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }),
             "from_blob: shape ", shape, " needs as many strides, none negative, but got ", strides);
  WEFT_CHECK(data != nullptr || trace::numel(shape) == 0, "from_blob: the pointer is null");
  const trace::DeviceId device = device_of_blob(trace::numel(shape) > 0 ? data : nullptr, options.device());

  runtime::Layout layout{.sizes = trace::to_shape(shape), .strides = requested_shape("from_blob", strides)};
  trace::Data memory(static_cast<std::byte*>(data), [deleter = std::move(deleter)](std::byte* pointer) {
    if (deleter) deleter(pointer);
  });
  auto storage = std::make_shared<runtime::Storage>();
  storage->device = device;
  storage->aliased =
      std::make_unique<const runtime::AliasedMemory>(runtime::AliasedMemory{.data = std::move(memory),
                                                                            .dtype = options.dtype(),
                                                                            .shape = trace::to_ints(shape),
                                                                            .strides = trace::to_ints(strides)});
  Tensor tensor(std::make_shared<runtime::TensorImpl>(std::move(storage), nullptr, std::move(layout), options.dtype(),
                                                      runtime::in_inference_mode));
  if (options.requires_grad()) tensor.requires_grad_();
  return tensor;
}

Tensor from_blob(void* data, IntArrayRef shape, Deleter deleter, const TensorOptions& options) {
  trace::check_shape("from_blob", shape);
  return from_blob(data, shape, runtime::row_major_strides(shape), std::move(deleter), options);
}

Tensor from_blob(void* data, IntArrayRef shape, IntArrayRef strides, const TensorOptions& options) {
  return from_blob(data, shape, strides, Deleter(), options);
}

Tensor from_blob(void* data, IntArrayRef shape, const TensorOptions& options) {
  return from_blob(data, shape, Deleter(), options);
}

Tensor from_const_blob(std::shared_ptr<const void> data, IntArrayRef shape, const TensorOptions& options) {
  trace::check_shape("from_const_blob", shape);
  const ScalarType dtype = options.dtype();
  WEFT_CHECK(data != nullptr || trace::numel(shape) == 0, "from_const_blob: the pointer is null");
  WEFT_CHECK(reinterpret_cast<uintptr_t>(data.get()) % elementSize(toRealValueType(dtype)) == 0,
             "from_const_blob: the pointer is not aligned for ", dtype);
  auto* const elements =
      static_cast<std::byte*>(const_cast<void*>(data.get()));  // NOLINT(*-const-cast): see ReadOnlyOwner.
  trace::Data memory(elements, trace::ReadOnlyOwner{std::move(data)});
  return make_leaf(Variable(trace::input(dtype, trace::to_shape(shape), std::move(memory))), options);
}

Tensor native::full(IntArrayRef shape, const Scalar& value, const TensorOptions& options) {
  return make_leaf(
      filled("full", requested_shape("full", shape), value, options.dtype_opt().value_or(natural_dtype(value))),
      options);
}

Tensor native::full_symint(SymIntArrayRef shape, const Scalar& value, const TensorOptions& options) {
  return make_leaf(
      filled("full", requested_shape("full", shape), value, options.dtype_opt().value_or(natural_dtype(value))),
      options);
}

Tensor native::zeros(IntArrayRef shape, const TensorOptions& options) {
  return make_leaf(filled("zeros", requested_shape("zeros", shape), 0, options.dtype()), options);
}

Tensor native::zeros_symint(SymIntArrayRef shape, const TensorOptions& options) {
  return make_leaf(filled("zeros", requested_shape("zeros", shape), 0, options.dtype()), options);
}

Tensor native::ones(IntArrayRef shape, const TensorOptions& options) {
  return make_leaf(filled("ones", requested_shape("ones", shape), 1, options.dtype()), options);
}

Tensor native::ones_symint(SymIntArrayRef shape, const TensorOptions& options) {
  return make_leaf(filled("ones", requested_shape("ones", shape), 1, options.dtype()), options);
}

Tensor native::scalar_tensor(const Operand& number, const TensorOptions& options) {
  WEFT_CHECK(number.tensor() == nullptr, "scalar_tensor: needs a number, but got a tensor");
  if (number.size() == nullptr) runtime::check_fits("scalar_tensor", number.scalar(), options.dtype());
  return make_leaf(runtime::number_argument(number, options.dtype()), options);
}

Tensor native::full_like(const Tensor& input, const Scalar& value, const TensorOptions& options) {
  return runtime::make_leaf_like(
      input, filled("full_like", shape_of(input), value, options.dtype_opt().value_or(input.dtype())), options);
}

Tensor native::new_full(const Tensor& input, IntArrayRef shape, const Scalar& value, const TensorOptions& options) {
  return make_leaf(
      filled("new_full", requested_shape("new_full", shape), value, options.dtype_opt().value_or(input.dtype())),
      on_device_of(input, options));
}

Tensor native::new_full_symint(const Tensor& input, SymIntArrayRef shape, const Scalar& value,
                               const TensorOptions& options) {
  return make_leaf(
      filled("new_full", requested_shape("new_full", shape), value, options.dtype_opt().value_or(input.dtype())),
      on_device_of(input, options));
}

Tensor native::arange(const Scalar& start, const Scalar& end, const Scalar& step, const TensorOptions& options) {
  const bool has_floats = start.isFloatingPoint() || end.isFloatingPoint() || step.isFloatingPoint();
  const ScalarType dtype = options.dtype_opt().value_or(has_floats ? get_default_dtype() : kInt64);
  WEFT_CHECK(dtype != kBool, "arange: bool is not supported");
  // long double holds any int64, and any difference of two, exactly.
  const long double steps = has_floats ? (end.toDouble() - start.toDouble()) / step.toDouble()
                                       : (end.to<long double>() - start.to<long double>()) / step.to<long double>();
  WEFT_CHECK(step.toDouble() != 0 && steps >= 0 && steps < 0x1p59L, "arange: steps of ", step, " do not lead from ",
             start, " to ", end);

  const ScalarType wide = has_floats ? kFloat64 : kInt64;
  const Variable counts = cast(Variable(trace::iota(kInt64, Size(static_cast<int64_t>(std::ceil(steps))))), wide);
  return make_leaf(cast(argument(start, wide) + (argument(step, wide) * counts), dtype), options);
}

Tensor native::arange_symint(const SymInt& end, const TensorOptions& options) {
  const ScalarType dtype = options.dtype_opt().value_or(kInt64);
  WEFT_CHECK(dtype != kBool, "arange: bool is not supported");
  const Shape shape = requested_shape("arange", SymIntArrayRef(end));
  trace::check_shape("arange", shape);
  return make_leaf(cast(Variable(trace::iota(kInt64, shape)), dtype), options);
}

// Each element is computed from the nearer end, so that both ends are exact.
Tensor native::linspace(const Scalar& start, const Scalar& end, int64_t steps, const TensorOptions& options) {
  trace::check_shape("linspace", steps);
  const auto number = [](const Scalar& value) { return argument(value, kFloat64); };
  const int64_t gaps = std::max<int64_t>(steps - 1, 1);
  const Variable step = number((end.toDouble() - start.toDouble()) / static_cast<double>(gaps));
  const Variable counts = cast(Variable(trace::iota(kInt64, {steps})), kFloat64);
  const Variable values = select(counts < number((gaps + 1) / 2), number(start) + (step * counts),
                                 number(end) - (step * (number(gaps) - counts)));
  return make_leaf(cast(values, options.dtype()), options);
}

Tensor native::eye(int64_t rows, int64_t columns, const TensorOptions& options) {
  trace::check_shape("eye", Ints{rows, columns});
  const Variable is_diagonal = Variable(trace::iota(kInt64, {rows, 1})) == Variable(trace::iota(kInt64, {columns}));
  return make_leaf(cast(is_diagonal, options.dtype()), options);
}

std::vector<Tensor> native::meshgrid(TensorList tensors, std::string_view indexing) {
  WEFT_CHECK(!tensors.empty(), "meshgrid: the list of tensors is empty");
  WEFT_CHECK(indexing == "ij" || indexing == "xy", "meshgrid: indexing must be ij or xy, but it is ", indexing);
  Shape shape;
  for (const Tensor& tensor : tensors) {
    WEFT_CHECK(tensor.dim() <= 1 && tensor.dtype() == tensors.front().dtype(),
               "meshgrid: needs vectors of one dtype, but tensor ", shape.size(), " is ", dtype_name(tensor.dtype()),
               tensor.sizes());
    shape.push_back(trace::numel(shape_of(tensor)));
  }
  trace::check_shape("meshgrid", shape);
  std::vector<Tensor> grids;
  for (int dim = 0; dim < trace::rank(shape); ++dim) {
    const Tensor line =
        runtime::viewed("meshgrid", tensors[dim], trace::reduced_shape(shape, ~trace::only_dim(dim), true));
    const Tensor grid = runtime::expanded("meshgrid", line, shape);
    grids.push_back(indexing == "xy" && shape.size() > 1 ? grid.transpose(0, 1) : grid);
  }
  return grids;
}

}  // namespace weft
