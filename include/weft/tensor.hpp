// The tensor handle, with libtorch's methods. weft/ops/ has the same ops as functions and operators.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "weft/accessor.hpp"
#include "weft/array_ref.hpp"
#include "weft/generator.hpp"
#include "weft/memory_format.hpp"
#include "weft/operand.hpp"
#include "weft/ops/schema_macros.hpp"
#include "weft/scalar.hpp"
#include "weft/sym_int.hpp"
#include "weft/tensor_options.hpp"

namespace weft {

using std::nullopt;
using std::optional;

namespace autograd {
class Node;
}
namespace indexing {
class TensorIndex;
}
namespace runtime {
class TensorImpl;
}

class Storage;
class Tensor;
using TensorList = ArrayRef<Tensor>;

namespace detail {
// For schema.hpp, since a macro's argument can hold no comma.
using TwoTensors = std::tuple<Tensor, Tensor>;
using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;
using FourTensors = std::tuple<Tensor, Tensor, Tensor, Tensor>;
inline constexpr std::array<int64_t, 2> kFirstTwoDims{0, 1};
inline constexpr std::array<int64_t, 2> kLastTwoDims{-2, -1};

template <class T>
concept IndexList = std::same_as<typename T::value_type, optional<Tensor>>;
// A dim that has no index is taken whole.
std::vector<indexing::TensorIndex> subscripts_of(ArrayRef<optional<Tensor>> indices);
}  // namespace detail

/// A shared handle: copies name the same tensor, and `const` guards the handle, not the elements.
/// An op checks its arguments and records itself. Work runs only for the methods under "Reading", for a copy to
/// another device, and where a size or a subscript that depends on values is needed as a number.
class Tensor {
 public:
  /// An undefined tensor.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;
  explicit Tensor(std::shared_ptr<runtime::TensorImpl> impl) : impl_(std::move(impl)) {}

  /// Assigning to a named tensor rebinds the name.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  /// Assigning to a temporary, as in `x[0] = y`, writes its elements.
  Tensor& operator=(const Tensor& source) &&;
  Tensor& operator=(const Scalar& value) &&;

  // ---- Properties ----

  bool defined() const { return impl_ != nullptr; }
  void reset() { impl_.reset(); }
  bool is_same(const Tensor& other) const { return impl_ == other.impl_; }
  int64_t dim() const;
  int64_t ndimension() const { return dim(); }
  /// These compute a size that depends on values.
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t storage_offset() const;
  int64_t numel() const;
  bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  /// Channels last if the strides are in that order, even with gaps. Ops on images give their results this format.
  MemoryFormat suggest_memory_format() const;
  /// These compute nothing.
  SymIntArrayRef sym_sizes() const;
  SymInt sym_size(int64_t dim) const;
  SymInt sym_stride(int64_t dim) const;
  SymInt sym_storage_offset() const;
  SymInt sym_numel() const;
  ScalarType scalar_type() const;
  TypeMeta dtype() const { return TypeMeta(scalar_type()); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const;
  bool is_signed() const { return isSignedType(scalar_type()); }
  bool is_same_size(const Tensor& other) const { return sizes() == other.sizes(); }
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t itemsize() const { return dtype().itemsize(); }
  size_t nbytes() const { return static_cast<size_t>(numel() * element_size()); }
  Device device() const;
  bool is_cpu() const { return defined() && device().is_cpu(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
  bool is_mps() const { return false; }  // NOLINT(readability-convert-member-functions-to-static)
  /// The GPU's number, or -1 on the CPU.
  DeviceIndex get_device() const { return device().index(); }
  Layout layout() const { return is_sparse() ? kSparse : kStrided; }
  /// Whether the two share their storage.
  bool is_alias_of(const Tensor& other) const;
  /// Whether they also show the same elements of it, in the same way.
  bool is_set_to(const Tensor& other) const {
    return is_alias_of(other) && is_same_size(other) && strides() == other.strides() &&
           storage_offset() == other.storage_offset();
  }
  bool has_storage() const { return defined(); }
  Storage storage() const;
  /// Whether it, or the tensor that it is a view of, was made under `InferenceMode`.
  bool is_inference() const;
  // NOLINTBEGIN(readability-convert-member-functions-to-static): weft has no tensors of these kinds.
  bool is_conj() const { return false; }
  bool is_neg() const { return false; }
  bool is_quantized() const { return false; }
  bool is_nested() const { return false; }
  // NOLINTEND(readability-convert-member-functions-to-static)
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }
  DeprecatedTypeProperties type() const { return {options()}; }

  // ---- Reading: each of these computes what the tensor needs ----

  Scalar item() const;
  template <class T>
  T item() const {
    if constexpr (detail::ComplexNumber<T>) {
      WEFT_CHECK(numel() == 1, "item: the tensor must have one element, but its shape is ", sizes());
      T number;
      to(dtype_of<T>()).copy_to(std::as_writable_bytes(std::span(&number, 1)));
      return number;
    } else {
      return item().to<T>();
    }
  }
  /// Copies the elements out, in row-major order. `bytes` must hold exactly `nbytes()`.
  void copy_to(std::span<std::byte> bytes) const;
  /// The address of the first element. From here on, ops on this memory read and write it at their call.
  void* data_ptr() const;
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(typed_data_ptr(dtype_of<std::remove_const_t<T>>()));
  }
  template <class T = void>
  T* mutable_data_ptr() const {
    if constexpr (std::is_void_v<T>) {
      return data_ptr();
    } else {
      return data_ptr<T>();
    }
  }
  template <class T = void>
  const T* const_data_ptr() const {
    return mutable_data_ptr<T>();
  }
  /// Indexes the elements as `a[i][j]`, on the terms of `data_ptr()`. It borrows this tensor.
  template <class T, size_t kRank>
  TensorAccessor<T, kRank> accessor() const& {
    WEFT_CHECK(is_cpu(), "accessor: the tensor is on ", device(), "; move it with cpu()");
    WEFT_CHECK(dim() == kRank, "accessor: asked for ", kRank, " dims, but the shape is ", sizes());
    return {data_ptr<T>(), sizes().data(), strides().data()};
  }
  template <class T, size_t kRank>
  TensorAccessor<T, kRank> accessor() && = delete;
  /// It changes when an op writes to the tensor's storage.
  int64_t _version() const;  // NOLINT(readability-identifier-naming)
  bool is_nonzero() const { return item<bool>(); }
  bool equal(const Tensor& other) const;
  bool allclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false) const;

  // ---- Autograd ----

  bool requires_grad() const;
  const Tensor& requires_grad_(bool requires_grad = true) const;
  const Tensor& set_requires_grad(bool requires_grad) const { return requires_grad_(requires_grad); }
  bool is_leaf() const;
  /// Records the gradient of this tensor, and adds it to the `grad()` of every leaf behind it, or of `inputs` alone.
  void backward(const Tensor& gradient = {}, optional<bool> retain_graph = nullopt, bool create_graph = false,
                optional<TensorList> inputs = nullopt) const;
  const Tensor& grad() const { return mutable_grad(); }
  Tensor& mutable_grad() const;
  /// Null for a leaf.
  std::shared_ptr<autograd::Node> grad_fn() const;
  /// Makes `backward()` fill `grad()`, though this tensor is not a leaf.
  void retain_grad() const;
  bool retains_grad() const;
  /// Calls `hook` with each gradient of this tensor. If it returns a defined tensor, that replaces the gradient.
  /// The result is the hook's position, for `remove_hook`.
  template <class Hook>
  unsigned register_hook(Hook&& hook) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Hook&, const Tensor&>>) {
      return add_hook([observe = std::forward<Hook>(hook)](const Tensor& gradient) mutable {
        observe(gradient);
        return Tensor();
      });
    } else {
      return add_hook(std::forward<Hook>(hook));
    }
  }
  void remove_hook(unsigned position) const;
  /// Shares the elements, but is cut off from the autograd graph.
  Tensor detach() const;
  const Tensor& detach_() const;
  Tensor data() const { return detach(); }
  Tensor variable_data() const { return detach(); }
  Tensor tensor_data() const { return detach(); }
  /// Makes this tensor, under every handle, share the elements, shape and dtype of `source`.
  void set_data(const Tensor& source) const;

  // ---- Sparse gradients: only an embedding makes one. Any op can read it, and one that writes makes it dense ----

  bool is_sparse() const;
  Tensor to_dense(optional<ScalarType> dtype = nullopt, optional<bool> /*masked_grad*/ = nullopt) const {
    return (is_sparse() ? clone() : *this).to(dtype.value_or(scalar_type()));
  }
  /// The numbers of its rows, in the shape [1, n], and their values. A row may be listed several times.
  Tensor _indices() const;  // NOLINT(readability-identifier-naming)
  Tensor _values() const;   // NOLINT(readability-identifier-naming)
  Tensor indices() const { return _indices(); }
  Tensor values() const { return _values(); }
  int64_t _nnz() const { return _values().size(0); }  // NOLINT(readability-identifier-naming)
  /// The same gradient, with each row listed once, in order.
  Tensor coalesce() const;

  // ---- The ops: weft/ops/schema.hpp lists them, with their parameters ----

#define WEFT_OP(Result, name, forms, ...) WEFT_EACH_FORM(WEFT_MEMBER_, forms, Result, name, __VA_ARGS__)
#include "weft/ops/schema.hpp"

  // ---- Shorthands for those ----

  Tensor to(const std::string& device) const { return to(Device(device)); }
  /// `copy` asks for a new tensor even if nothing changes. `non_blocking` is ignored: only a copy to the CPU waits.
  Tensor to(const TensorOptions& options, bool /*non_blocking*/, bool copy = false,
            optional<MemoryFormat> format = nullopt) const {
    const TensorOptions wanted = format ? options.memory_format(format) : options;
    return copy ? to(wanted).clone(wanted.memory_format_opt()) : to(wanted);
  }
  Tensor to(Device device, ScalarType dtype, bool non_blocking = false, bool copy = false,
            optional<MemoryFormat> format = nullopt) const {
    return to(TensorOptions(dtype).device(device), non_blocking, copy, format);
  }
  Tensor to() const { return *this; }
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false,
            optional<MemoryFormat> format = nullopt) const {
    return to(other.options(), non_blocking, copy, format);
  }
  Tensor type_as(const Tensor& other) const { return to(other); }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }
  /// A copy. Pinning is a hint, which weft has no use for: copies to a GPU pass through pinned memory of its own.
  Tensor pin_memory(optional<Device> /*device*/ = nullopt) const { return clone(); }
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static)
  bool is_pinned(optional<Device> /*device*/ = nullopt) const { return false; }
  const Tensor& set_(const Tensor& source) const {
    WEFT_CHECK(source.dtype() == dtype(), "set_: the tensor is ", dtype(), ", but the source is ", source.dtype());
    set_data(source);
    return *this;
  }
  const Tensor& set_() const { return set_(new_empty({0})); }
  /// These make it a view of the storage's elements, read as its own dtype. No strides means row-major ones.
  const Tensor& set_(const Storage& source) const;
  const Tensor& set_(const Storage& source, int64_t offset, IntArrayRef shape, IntArrayRef strides = {}) const;
  const Tensor& set_(const Tensor& source, int64_t offset, IntArrayRef shape, IntArrayRef strides = {}) const;
  Tensor expand(IntArrayRef shape, bool /*implicit*/) const { return expand(shape); }
  /// It is a template so that a number always means a dim, and a bool never does.
  Tensor argsort(std::same_as<bool> auto stable, int64_t dim = -1) const { return argsort(stable, dim, false); }
  /// With one index tensor for each dim, or none to take it whole. They are templates so that braces mean subscripts.
  Tensor index(const detail::IndexList auto& indices) const { return index(detail::subscripts_of(indices)); }
  Tensor index_put(const detail::IndexList auto& indices, const Tensor& values, bool accumulate = false) const {
    return index_put(detail::subscripts_of(indices), values, accumulate);
  }
  const Tensor& index_put_(const detail::IndexList auto& indices, const Tensor& values, bool accumulate = false) const {
    return index_put_(detail::subscripts_of(indices), values, accumulate);
  }
  const Tensor& float_power_(const Operand& exponent) const {
    WEFT_CHECK(dtype() == kFloat64, "float_power_: the result is float64, but the tensor is ", dtype_name(dtype()));
    return pow_(exponent);
  }
  Tensor polygamma(int64_t order) const;
  const Tensor& polygamma_(int64_t order) const;
  const Tensor& resize_as_(const Tensor& other, optional<MemoryFormat> format = nullopt) const {
    return resize_(other.sizes(), format == MemoryFormat::Preserve ? other.suggest_memory_format() : format);
  }

  Tensor new_zeros(IntArrayRef shape, const TensorOptions& options = {}) const { return new_full(shape, 0, options); }
  Tensor new_ones(IntArrayRef shape, const TensorOptions& options = {}) const { return new_full(shape, 1, options); }
  Tensor new_empty(IntArrayRef shape, const TensorOptions& options = {}) const { return new_zeros(shape, options); }
  Tensor new_zeros_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_full_symint(shape, 0, options);
  }
  Tensor new_ones_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_full_symint(shape, 1, options);
  }
  Tensor new_empty_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_zeros_symint(shape, options);
  }
  Tensor operator[](int64_t index) const { return select(0, index); }
  /// `index` is an integer of rank 0, which is read at the call.
  Tensor operator[](const Tensor& index) const;
  /// By a vector of integers, which stays lazy. It is a template so that braces always mean plain sizes.
  template <std::same_as<Tensor> Sizes>
  std::vector<Tensor> split_with_sizes(const Sizes& sizes, int64_t dim = 0) const {
    return split_by_tensor(sizes, dim);
  }
  std::vector<Tensor> split_symint(SymIntArrayRef sizes, int64_t dim = 0) const {
    return split_with_sizes_symint(sizes, dim);
  }
  /// In these two, the number of pieces depends on the `SymInt`, so it is computed.
  std::vector<Tensor> split_symint(const SymInt& size, int64_t dim = 0) const { return split(size.guard_int(), dim); }
  std::vector<Tensor> tensor_split_symint(const SymInt& sections, int64_t dim = 0) const {
    return tensor_split(sections.guard_int(), dim);
  }
  /// This tensor's elements where `condition` holds, and `other`'s elsewhere.
  Tensor where(const Tensor& condition, const Operand& other) const;
  const Tensor& copy_(const Tensor& source, bool /*non_blocking*/) const { return copy_(source); }
  const Tensor& random_(const optional<Generator>& generator = nullopt) const { return random_(0, nullopt, generator); }
  const Tensor& random_(int64_t to, const optional<Generator>& generator = nullopt) const {
    return random_(0, to, generator);
  }
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const { return div_(other); }
  const Tensor& operator%=(const Operand& other) const { return remainder_(other); }
  const Tensor& operator&=(const Operand& other) const { return bitwise_and_(other); }
  const Tensor& operator|=(const Operand& other) const { return bitwise_or_(other); }
  const Tensor& operator^=(const Operand& other) const { return bitwise_xor_(other); }

  /// The tensor's identity, by which optimizers keep its state. Null if it is undefined.
  runtime::TensorImpl* unsafeGetTensorImpl() const { return impl_.get(); }  // NOLINT(readability-identifier-naming)
  /// For weft's own use. Throws if the tensor is undefined.
  const std::shared_ptr<runtime::TensorImpl>& impl() const {
    WEFT_CHECK(defined(), "an undefined tensor was used where a defined one is needed");
    return impl_;
  }

 private:
  std::vector<Tensor> split_by_tensor(const Tensor& sizes, int64_t dim) const;
  void* typed_data_ptr(ScalarType expected) const;
  /// A hook whose result is undefined leaves the gradient unchanged.
  unsigned add_hook(std::function<Tensor(const Tensor&)> hook) const;

  std::shared_ptr<runtime::TensorImpl> impl_;
};

/// The memory that a tensor and its aliases share.
class Storage {
 public:
  explicit Storage(const Tensor& tensor) : tensor_(tensor.detach()) {}

  /// The address of its first byte, on the terms of `Tensor::data_ptr()`.
  void* mutable_data() const;
  const void* data() const { return mutable_data(); }
  size_t nbytes() const;
  Device device() const { return tensor_.device(); }
  bool is_alias_of(const Storage& other) const { return tensor_.is_alias_of(other.tensor_); }

 private:
  friend class Tensor;

  Tensor tensor_;
};

/// Prints the elements, then the dtype and shape.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
