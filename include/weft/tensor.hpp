// The tensor handle, with libtorch's methods. weft/ops/ has the same ops as functions and operators.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "weft/array_ref.hpp"
#include "weft/scalar.hpp"
#include "weft/tensor_options.hpp"

namespace weft {

using std::nullopt;
using std::optional;

namespace runtime {
class TensorImpl;
}

class Tensor;
using TensorList = ArrayRef<Tensor>;

/// A tensor or a number, for a parameter that may be either. It borrows the tensor.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(const Scalar& scalar) : scalar_(scalar) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : scalar_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  const Scalar& scalar() const { return scalar_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar scalar_;
};

/// A shared handle: copies name the same tensor, and `const` guards the handle, not the elements.
/// An op checks its arguments and records itself. Only the methods under "Reading" run anything.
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
  IntArrayRef sizes() const;
  IntArrayRef strides() const;
  int64_t size(int64_t dim) const;
  int64_t stride(int64_t dim) const;
  int64_t dim() const { return static_cast<int64_t>(sizes().size()); }
  int64_t numel() const;
  bool is_contiguous() const;
  ScalarType scalar_type() const;
  ScalarType dtype() const { return scalar_type(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return static_cast<size_t>(numel() * element_size()); }
  Device device() const;
  TensorOptions options() const { return TensorOptions(scalar_type()).device(device()); }

  // ---- Reading: each of these computes what the tensor needs ----

  Scalar item() const;
  template <class T>
  T item() const {
    return item().to<T>();
  }
  /// Copies the elements out, in row-major order. `bytes` must hold exactly `nbytes()`.
  void copy_to(std::span<std::byte> bytes) const;
  /// The address of the first element. From here on, ops on this memory read and write it at their call.
  void* data_ptr() const;
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(typed_data_ptr(dtype_of<std::remove_const_t<T>>()));
  }
  bool equal(const Tensor& other) const;
  bool allclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false) const;

  // ---- Autograd ----

  bool requires_grad() const;
  const Tensor& requires_grad_(bool requires_grad = true) const;
  const Tensor& set_requires_grad(bool requires_grad) const { return requires_grad_(requires_grad); }
  bool is_leaf() const;
  /// Records the gradient of this tensor, and adds it to the `grad()` of every leaf behind it.
  void backward(const Tensor& gradient = {}, optional<bool> retain_graph = nullopt, bool create_graph = false) const;
  const Tensor& grad() const { return mutable_grad(); }
  Tensor& mutable_grad() const;
  /// Shares the elements, but not the history.
  Tensor detach() const;
  Tensor data() const { return detach(); }
  /// Makes this tensor, under every handle, share the elements, shape and dtype of `source`.
  void set_data(const Tensor& source) const;

  // ---- Copies and casts ----

  Tensor clone() const;
  Tensor contiguous() const;
  Tensor to(const TensorOptions& options) const;
  Tensor to(Device device, ScalarType dtype) const { return to(TensorOptions(dtype).device(device)); }
  Tensor to(const Tensor& other) const { return to(other.options()); }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor cpu() const { return to(kCPU); }

  // ---- Views: they alias this tensor ----

  Tensor view(IntArrayRef shape) const;
  Tensor view_as(const Tensor& other) const { return view(other.sizes()); }
  /// A view where the strides allow one, and otherwise a copy.
  Tensor reshape(IntArrayRef shape) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, IntArrayRef sizes) const;
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const { return squeeze(IntArrayRef(dim)); }
  Tensor squeeze(IntArrayRef dims) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor permute(IntArrayRef dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor expand(IntArrayRef shape) const;
  Tensor expand_as(const Tensor& other) const { return expand(other.sizes()); }
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  Tensor slice(int64_t dim = 0, optional<int64_t> start = nullopt, optional<int64_t> end = nullopt,
               int64_t step = 1) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor operator[](int64_t index) const { return select(0, index); }

  // ---- Splits: every piece is a view ----

  std::vector<Tensor> split_with_sizes(IntArrayRef sizes, int64_t dim = 0) const;
  std::vector<Tensor> split(IntArrayRef sizes, int64_t dim = 0) const { return split_with_sizes(sizes, dim); }
  std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> unbind(int64_t dim = 0) const;

  // ---- Pointwise: operands broadcast and promote as in PyTorch ----

  Tensor neg() const;
  Tensor abs() const;
  Tensor sign() const;
  Tensor reciprocal() const;
  Tensor square() const;
  Tensor sqrt() const;
  Tensor rsqrt() const;
  Tensor exp() const;
  Tensor expm1() const;
  Tensor log() const;
  Tensor log1p() const;
  Tensor sin() const;
  Tensor cos() const;
  Tensor tanh() const;
  Tensor sigmoid() const;
  Tensor erf() const;
  Tensor relu() const;
  Tensor floor() const;
  Tensor ceil() const;
  Tensor round() const;
  Tensor trunc() const;
  Tensor isnan() const;
  Tensor isfinite() const;
  Tensor logical_not() const;

  Tensor add(const Operand& other, const Scalar& alpha = 1) const;
  Tensor sub(const Operand& other, const Scalar& alpha = 1) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  Tensor pow(const Operand& exponent) const;
  Tensor minimum(const Tensor& other) const;
  Tensor maximum(const Tensor& other) const;
  Tensor logical_and(const Tensor& other) const;
  Tensor logical_or(const Tensor& other) const;
  Tensor eq(const Operand& other) const;
  Tensor ne(const Operand& other) const;
  Tensor lt(const Operand& other) const;
  Tensor le(const Operand& other) const;
  Tensor gt(const Operand& other) const;
  Tensor ge(const Operand& other) const;
  Tensor clamp(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const;
  Tensor lerp(const Tensor& end, const Operand& weight) const;
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;

  // ---- Reductions: an empty list of dims means all of them ----

  Tensor sum(optional<ScalarType> dtype = nullopt) const { return sum(IntArrayRef(), false, dtype); }
  Tensor sum(IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) const;
  Tensor mean(optional<ScalarType> dtype = nullopt) const { return mean(IntArrayRef(), false, dtype); }
  Tensor mean(IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) const;
  Tensor amax(IntArrayRef dims = {}, bool keepdim = false) const;
  Tensor amin(IntArrayRef dims = {}, bool keepdim = false) const;
  Tensor max() const { return amax(); }
  Tensor min() const { return amin(); }
  /// The values, and their indices.
  std::tuple<Tensor, Tensor> max(int64_t dim, bool keepdim = false) const;
  std::tuple<Tensor, Tensor> min(int64_t dim, bool keepdim = false) const;
  Tensor argmax(optional<int64_t> dim = nullopt, bool keepdim = false) const;
  Tensor argmin(optional<int64_t> dim = nullopt, bool keepdim = false) const;
  Tensor any() const;
  Tensor any(IntArrayRef dims, bool keepdim = false) const;
  Tensor all() const;
  Tensor all(IntArrayRef dims, bool keepdim = false) const;
  Tensor softmax(int64_t dim, optional<ScalarType> dtype = nullopt) const;
  Tensor log_softmax(int64_t dim, optional<ScalarType> dtype = nullopt) const;

  // ---- Products and indexing ----

  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor gather(int64_t dim, const Tensor& index) const;

  // ---- In place: every alias sees the change, and ops recorded earlier do not ----

  const Tensor& copy_(const Tensor& source) const;
  const Tensor& fill_(const Operand& value) const;
  const Tensor& zero_() const { return fill_(0); }
  const Tensor& uniform_(double from = 0, double to = 1) const;
  const Tensor& normal_(double mean = 0, double std = 1) const;
  const Tensor& neg_() const { return update("neg_", neg()); }
  const Tensor& abs_() const { return update("abs_", abs()); }
  const Tensor& sign_() const { return update("sign_", sign()); }
  const Tensor& reciprocal_() const { return update("reciprocal_", reciprocal()); }
  const Tensor& square_() const { return update("square_", square()); }
  const Tensor& sqrt_() const { return update("sqrt_", sqrt()); }
  const Tensor& rsqrt_() const { return update("rsqrt_", rsqrt()); }
  const Tensor& exp_() const { return update("exp_", exp()); }
  const Tensor& expm1_() const { return update("expm1_", expm1()); }
  const Tensor& log_() const { return update("log_", log()); }
  const Tensor& log1p_() const { return update("log1p_", log1p()); }
  const Tensor& sin_() const { return update("sin_", sin()); }
  const Tensor& cos_() const { return update("cos_", cos()); }
  const Tensor& tanh_() const { return update("tanh_", tanh()); }
  const Tensor& sigmoid_() const { return update("sigmoid_", sigmoid()); }
  const Tensor& erf_() const { return update("erf_", erf()); }
  const Tensor& relu_() const { return update("relu_", relu()); }
  const Tensor& floor_() const { return update("floor_", floor()); }
  const Tensor& ceil_() const { return update("ceil_", ceil()); }
  const Tensor& round_() const { return update("round_", round()); }
  const Tensor& trunc_() const { return update("trunc_", trunc()); }
  const Tensor& add_(const Operand& other, const Scalar& alpha = 1) const { return update("add_", add(other, alpha)); }
  const Tensor& sub_(const Operand& other, const Scalar& alpha = 1) const { return update("sub_", sub(other, alpha)); }
  const Tensor& mul_(const Operand& other) const { return update("mul_", mul(other)); }
  const Tensor& div_(const Operand& other) const { return update("div_", div(other)); }
  const Tensor& pow_(const Operand& exponent) const { return update("pow_", pow(exponent)); }
  const Tensor& clamp_(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const {
    return update("clamp_", clamp(min, max));
  }
  const Tensor& lerp_(const Tensor& end, const Operand& weight) const { return update("lerp_", lerp(end, weight)); }
  const Tensor& addcmul_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const {
    return update("addcmul_", addcmul(tensor1, tensor2, value));
  }
  const Tensor& addcdiv_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const {
    return update("addcdiv_", addcdiv(tensor1, tensor2, value));
  }
  const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const {
    return update("masked_fill_", masked_fill(mask, value));
  }
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const { return div_(other); }

  /// For weft's own use. Throws if the tensor is undefined.
  const std::shared_ptr<runtime::TensorImpl>& impl() const {
    WEFT_CHECK(defined(), "an undefined tensor was used where a defined one is needed");
    return impl_;
  }

 private:
  void* typed_data_ptr(ScalarType expected) const;
  /// Ends the in-place op `name`, whose out-of-place form gave `result`.
  const Tensor& update(const char* name, const Tensor& result) const;

  std::shared_ptr<runtime::TensorImpl> impl_;
};

/// Prints the elements, then the dtype and shape.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
