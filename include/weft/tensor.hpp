// The tensor handle, with libtorch's methods. weft/ops/ has the same ops as functions and operators.
#pragma once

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
#include "weft/memory_format.hpp"
#include "weft/operand.hpp"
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

class Tensor;
using TensorList = ArrayRef<Tensor>;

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
  ScalarType dtype() const { return scalar_type(); }
  bool is_floating_point() const { return isFloatingType(scalar_type()); }
  bool is_complex() const;
  int64_t element_size() const { return elementSize(scalar_type()); }
  size_t nbytes() const { return static_cast<size_t>(numel() * element_size()); }
  Device device() const;
  bool is_cpu() const { return defined() && device().is_cpu(); }
  bool is_cuda() const { return defined() && device().is_cuda(); }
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
  /// Records the gradient of this tensor, and adds it to the `grad()` of every leaf behind it.
  void backward(const Tensor& gradient = {}, optional<bool> retain_graph = nullopt, bool create_graph = false) const;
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
  /// Shares the elements, but not the history.
  Tensor detach() const;
  const Tensor& detach_() const;
  Tensor data() const { return detach(); }
  /// Makes this tensor, under every handle, share the elements, shape and dtype of `source`.
  void set_data(const Tensor& source) const;

  // ---- Copies and casts ----

  Tensor clone() const;
  Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous) const;
  Tensor to(const TensorOptions& options) const;
  Tensor to(const std::string& device) const { return to(Device(device)); }
  /// `copy` asks for a new tensor even if nothing changes. `non_blocking` is ignored: only a copy to the CPU waits.
  Tensor to(const TensorOptions& options, bool /*non_blocking*/, bool copy = false) const {
    return copy ? to(options).clone() : to(options);
  }
  Tensor to(Device device, ScalarType dtype, bool non_blocking = false, bool copy = false) const {
    return to(TensorOptions(dtype).device(device), non_blocking, copy);
  }
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false) const {
    return to(other.options(), non_blocking, copy);
  }
  Tensor type_as(const Tensor& other) const { return to(other); }
  Tensor toType(ScalarType dtype) const { return to(dtype); }
  Tensor cpu() const { return to(kCPU); }
  Tensor cuda() const { return to(kCUDA); }

  // ---- New tensors: the dtype and device are this tensor's, unless `options` names others ----

  Tensor new_full(IntArrayRef shape, const Scalar& value, const TensorOptions& options = {}) const;
  Tensor new_zeros(IntArrayRef shape, const TensorOptions& options = {}) const { return new_full(shape, 0, options); }
  Tensor new_ones(IntArrayRef shape, const TensorOptions& options = {}) const { return new_full(shape, 1, options); }
  Tensor new_empty(IntArrayRef shape, const TensorOptions& options = {}) const { return new_zeros(shape, options); }
  Tensor new_full_symint(SymIntArrayRef shape, const Scalar& value, const TensorOptions& options = {}) const;
  Tensor new_zeros_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_full_symint(shape, 0, options);
  }
  Tensor new_ones_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_full_symint(shape, 1, options);
  }
  Tensor new_empty_symint(SymIntArrayRef shape, const TensorOptions& options = {}) const {
    return new_zeros_symint(shape, options);
  }
  /// Ones with the probabilities that this tensor holds, or with probability `p`.
  Tensor bernoulli() const;
  Tensor bernoulli(double p) const;
  /// Draws int64 places in the last dim, in proportion to its weights.
  Tensor multinomial(int64_t num_samples, bool replacement = false) const;

  // ---- Views: they alias this tensor ----

  Tensor view(IntArrayRef shape) const;
  Tensor view_symint(SymIntArrayRef shape) const;
  Tensor view_as(const Tensor& other) const;
  /// A view where the strides allow one, and otherwise a copy.
  Tensor reshape(IntArrayRef shape) const;
  Tensor reshape_symint(SymIntArrayRef shape) const;
  Tensor reshape_as(const Tensor& other) const;
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const;
  Tensor unflatten(int64_t dim, IntArrayRef sizes) const;
  Tensor unflatten_symint(int64_t dim, SymIntArrayRef sizes) const;
  Tensor squeeze() const;
  Tensor squeeze(int64_t dim) const { return squeeze(IntArrayRef(dim)); }
  Tensor squeeze(IntArrayRef dims) const;
  Tensor unsqueeze(int64_t dim) const;
  Tensor permute(IntArrayRef dims) const;
  Tensor transpose(int64_t dim0, int64_t dim1) const;
  Tensor t() const;
  Tensor mT() const;
  Tensor movedim(int64_t source, int64_t destination) const;
  Tensor diagonal(int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const;
  Tensor expand(IntArrayRef shape) const;
  Tensor expand_symint(SymIntArrayRef shape) const;
  Tensor expand_as(const Tensor& other) const;
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const;
  /// `start` is an integer of rank 0, which stays lazy.
  Tensor narrow(int64_t dim, const Tensor& start, int64_t length) const;
  Tensor narrow_symint(int64_t dim, const SymInt& start, const SymInt& length) const;
  Tensor slice(int64_t dim = 0, optional<int64_t> start = nullopt, optional<int64_t> end = nullopt,
               int64_t step = 1) const;
  Tensor slice_symint(int64_t dim = 0, const optional<SymInt>& start = nullopt, const optional<SymInt>& end = nullopt,
                      const SymInt& step = 1) const;
  Tensor select(int64_t dim, int64_t index) const;
  Tensor select_symint(int64_t dim, const SymInt& index) const;
  Tensor operator[](int64_t index) const { return select(0, index); }
  /// `index` is an integer of rank 0, which is read at the call.
  Tensor operator[](const Tensor& index) const;

  // ---- Rearranged copies ----

  Tensor repeat(IntArrayRef repeats) const;
  Tensor repeat_symint(SymIntArrayRef repeats) const;
  Tensor tile(IntArrayRef repeats) const;
  Tensor flip(IntArrayRef dims) const;
  Tensor roll(IntArrayRef shifts, IntArrayRef dims = {}) const;
  Tensor tril(int64_t diagonal = 0) const;
  Tensor triu(int64_t diagonal = 0) const;
  /// A matrix's diagonal, or the matrix that has a vector for its diagonal.
  Tensor diag(int64_t diagonal = 0) const;

  // ---- Splits: every piece is a view ----

  std::vector<Tensor> split_with_sizes(IntArrayRef sizes, int64_t dim = 0) const;
  std::vector<Tensor> split_with_sizes_symint(SymIntArrayRef sizes, int64_t dim = 0) const;
  /// By a vector of integers, which stays lazy. It is a template so that braces always mean plain sizes.
  template <std::same_as<Tensor> Sizes>
  std::vector<Tensor> split_with_sizes(const Sizes& sizes, int64_t dim = 0) const {
    return split_by_tensor(sizes, dim);
  }
  std::vector<Tensor> split(IntArrayRef sizes, int64_t dim = 0) const { return split_with_sizes(sizes, dim); }
  std::vector<Tensor> split_symint(SymIntArrayRef sizes, int64_t dim = 0) const {
    return split_with_sizes_symint(sizes, dim);
  }
  std::vector<Tensor> split(int64_t size, int64_t dim = 0) const;
  /// The number of pieces hangs on `size`, so it is computed.
  std::vector<Tensor> split_symint(const SymInt& size, int64_t dim = 0) const { return split(size.guard_int(), dim); }
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const;
  std::vector<Tensor> tensor_split(int64_t sections, int64_t dim = 0) const;
  std::vector<Tensor> tensor_split(IntArrayRef indices, int64_t dim = 0) const;
  /// A vector of indices stays lazy. A number of sections, of rank 0, is read at the call.
  std::vector<Tensor> tensor_split(const Tensor& indices_or_sections, int64_t dim = 0) const;
  std::vector<Tensor> tensor_split_symint(SymIntArrayRef indices, int64_t dim = 0) const;
  /// The number of pieces is computed.
  std::vector<Tensor> tensor_split_symint(const SymInt& sections, int64_t dim = 0) const {
    return tensor_split(sections.guard_int(), dim);
  }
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
  Tensor exp2() const;
  Tensor expm1() const;
  Tensor log() const;
  Tensor log1p() const;
  Tensor log2() const;
  Tensor log10() const;
  Tensor sin() const;
  Tensor cos() const;
  Tensor tan() const;
  Tensor asin() const;
  Tensor acos() const;
  Tensor atan() const;
  Tensor sinh() const;
  Tensor cosh() const;
  Tensor tanh() const;
  Tensor sigmoid() const;
  Tensor erf() const;
  Tensor relu() const;
  Tensor floor() const;
  Tensor ceil() const;
  Tensor round() const;
  Tensor trunc() const;
  Tensor frac() const;
  Tensor isnan() const;
  Tensor isinf() const;
  Tensor isfinite() const;
  Tensor logical_not() const;
  Tensor bitwise_not() const;
  /// By default NaN becomes 0, and each infinity the nearest finite number.
  Tensor nan_to_num(optional<double> nan = nullopt, optional<double> posinf = nullopt,
                    optional<double> neginf = nullopt) const;

  Tensor add(const Operand& other, const Scalar& alpha = 1) const;
  Tensor sub(const Operand& other, const Scalar& alpha = 1) const;
  Tensor mul(const Operand& other) const;
  Tensor div(const Operand& other) const;
  /// `rounding_mode` is "trunc", "floor" or nothing.
  Tensor div(const Operand& other, optional<std::string_view> rounding_mode) const;
  Tensor floor_divide(const Operand& other) const { return div(other, "floor"); }
  /// The result of `remainder` has the divisor's sign, and that of `fmod` the dividend's.
  Tensor remainder(const Operand& other) const;
  Tensor fmod(const Operand& other) const;
  Tensor atan2(const Tensor& other) const;
  Tensor pow(const Operand& exponent) const;
  Tensor minimum(const Tensor& other) const;
  Tensor maximum(const Tensor& other) const;
  Tensor min(const Tensor& other) const { return minimum(other); }
  Tensor max(const Tensor& other) const { return maximum(other); }
  Tensor logical_and(const Tensor& other) const;
  Tensor logical_or(const Tensor& other) const;
  Tensor logical_xor(const Tensor& other) const;
  Tensor bitwise_and(const Operand& other) const;
  Tensor bitwise_or(const Operand& other) const;
  Tensor bitwise_xor(const Operand& other) const;
  Tensor eq(const Operand& other) const;
  Tensor ne(const Operand& other) const;
  Tensor lt(const Operand& other) const;
  Tensor le(const Operand& other) const;
  Tensor gt(const Operand& other) const;
  Tensor ge(const Operand& other) const;
  Tensor isclose(const Tensor& other, double rtol = 1e-5, double atol = 1e-8, bool equal_nan = false) const;
  Tensor clamp(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const;
  Tensor clamp(const optional<Tensor>& min, const optional<Tensor>& max = nullopt) const;
  Tensor clamp_min(const Operand& min) const;
  Tensor clamp_max(const Operand& max) const;
  Tensor clip(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const { return clamp(min, max); }
  Tensor lerp(const Tensor& end, const Operand& weight) const;
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const;
  Tensor masked_fill(const Tensor& mask, const Operand& value) const;
  /// This tensor's elements where `condition` holds, and `other`'s elsewhere.
  Tensor where(const Tensor& condition, const Operand& other) const;

  // ---- Reductions: an empty list of dims means all of them ----

  Tensor sum(optional<ScalarType> dtype = nullopt) const { return sum(IntArrayRef(), false, dtype); }
  Tensor sum(IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) const;
  Tensor mean(optional<ScalarType> dtype = nullopt) const { return mean(IntArrayRef(), false, dtype); }
  Tensor mean(IntArrayRef dims, bool keepdim = false, optional<ScalarType> dtype = nullopt) const;
  Tensor prod(optional<ScalarType> dtype = nullopt) const;
  Tensor prod(int64_t dim, bool keepdim = false, optional<ScalarType> dtype = nullopt) const;
  /// The divisor is the count less `correction`, which is 1 by default.
  Tensor var(bool unbiased = true) const { return var(IntArrayRef(), unbiased); }
  Tensor var(int dim) const { return var(int64_t{dim}); }
  Tensor var(int64_t dim) const { return var(dim, true); }
  Tensor var(IntArrayRef dims, bool unbiased, bool keepdim = false) const {
    return var(dims, Scalar(unbiased), keepdim);
  }
  Tensor var(IntArrayRef dims, const optional<Scalar>& correction = nullopt, bool keepdim = false) const;
  Tensor std(bool unbiased = true) const { return std(IntArrayRef(), unbiased); }
  Tensor std(int dim) const { return std(int64_t{dim}); }
  Tensor std(int64_t dim) const { return std(dim, true); }
  Tensor std(IntArrayRef dims, bool unbiased, bool keepdim = false) const {
    return std(dims, Scalar(unbiased), keepdim);
  }
  Tensor std(IntArrayRef dims, const optional<Scalar>& correction = nullopt, bool keepdim = false) const;
  Tensor norm(const Scalar& p = 2) const { return norm(p, IntArrayRef()); }
  Tensor norm(const optional<Scalar>& p, IntArrayRef dims, bool keepdim = false,
              optional<ScalarType> dtype = nullopt) const;
  Tensor logsumexp(IntArrayRef dims, bool keepdim = false) const;
  Tensor trace() const;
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
  Tensor cumsum(int64_t dim, optional<ScalarType> dtype = nullopt) const;
  Tensor softmax(int64_t dim, optional<ScalarType> dtype = nullopt) const;
  Tensor log_softmax(int64_t dim, optional<ScalarType> dtype = nullopt) const;

  // ---- Sorting: always stable, with NaN as the largest. A tuple holds the values, and their indices ----

  std::tuple<Tensor, Tensor> sort(int64_t dim = -1, bool descending = false) const;
  std::tuple<Tensor, Tensor> sort(optional<bool> /*stable*/, int64_t dim, bool descending) const {
    return sort(dim, descending);
  }
  Tensor argsort(int64_t dim = -1, bool descending = false) const;
  Tensor argsort(bool /*stable*/, int64_t dim, bool descending) const { return argsort(dim, descending); }
  std::tuple<Tensor, Tensor> topk(int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true) const {
    return topk_symint(k, dim, largest, sorted);
  }
  std::tuple<Tensor, Tensor> topk_symint(const SymInt& k, int64_t dim = -1, bool largest = true,
                                         bool sorted = true) const;

  // ---- Products ----

  Tensor matmul(const Tensor& other) const;
  Tensor mm(const Tensor& other) const;
  Tensor bmm(const Tensor& other) const;
  Tensor mv(const Tensor& vector) const;
  Tensor dot(const Tensor& other) const;
  Tensor outer(const Tensor& other) const;
  /// `beta` times this tensor, plus `alpha` times the product.
  Tensor addmm(const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1, const Scalar& alpha = 1) const;
  Tensor baddbmm(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1, const Scalar& alpha = 1) const;

  // ---- Indexing: of several writes to one place, the last stays ----

  /// Python's `x[...]`. It is a view, unless an index is a tensor with dims, or a bool.
  Tensor index(ArrayRef<indexing::TensorIndex> indices) const;
  Tensor index_put(ArrayRef<indexing::TensorIndex> indices, const Operand& value, bool accumulate = false) const;
  Tensor index_select(int64_t dim, const Tensor& index) const;
  Tensor gather(int64_t dim, const Tensor& index) const;
  Tensor scatter(int64_t dim, const Tensor& index, const Operand& source) const;
  Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const;
  Tensor index_copy(int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor index_fill(int64_t dim, const Tensor& index, const Operand& value) const;

  // ---- Selections: their sizes depend on values, and stay lazy ----

  Tensor masked_select(const Tensor& mask) const;
  Tensor masked_scatter(const Tensor& mask, const Tensor& source) const;
  Tensor nonzero() const;
  Tensor argwhere() const { return nonzero(); }
  /// The columns of `nonzero()`.
  std::vector<Tensor> nonzero_numpy() const;
  Tensor bincount(const optional<Tensor>& weights = {}, int64_t minlength = 0) const;
  Tensor repeat_interleave(const Tensor& repeats, optional<int64_t> dim = nullopt,
                           optional<int64_t> output_size = nullopt) const {
    return repeat_interleave_symint(repeats, dim, output_size);
  }
  Tensor repeat_interleave(int64_t repeats, optional<int64_t> dim = nullopt,
                           optional<int64_t> output_size = nullopt) const {
    return repeat_interleave_symint(repeats, dim, output_size);
  }
  Tensor repeat_interleave_symint(const Tensor& repeats, optional<int64_t> dim = nullopt,
                                  const optional<SymInt>& output_size = nullopt) const;
  Tensor repeat_interleave_symint(const SymInt& repeats, optional<int64_t> dim = nullopt,
                                  const optional<SymInt>& output_size = nullopt) const;

  // ---- In place: every alias sees the change, and ops recorded earlier do not ----

  const Tensor& copy_(const Tensor& source) const;
  const Tensor& copy_(const Tensor& source, bool /*non_blocking*/) const { return copy_(source); }
  const Tensor& fill_(const Operand& value) const;
  const Tensor& zero_() const { return fill_(0); }
  const Tensor& uniform_(double from = 0, double to = 1) const;
  const Tensor& normal_(double mean = 0, double std = 1) const;
  const Tensor& bernoulli_(const Operand& p = 0.5) const;
  const Tensor& exponential_(double lambda = 1) const;
  const Tensor& random_(int64_t from, int64_t to) const;
  const Tensor& random_(int64_t to) const { return random_(0, to); }
  const Tensor& neg_() const { return update("neg_", neg()); }
  const Tensor& abs_() const { return update("abs_", abs()); }
  const Tensor& sign_() const { return update("sign_", sign()); }
  const Tensor& reciprocal_() const { return update("reciprocal_", reciprocal()); }
  const Tensor& square_() const { return update("square_", square()); }
  const Tensor& sqrt_() const { return update("sqrt_", sqrt()); }
  const Tensor& rsqrt_() const { return update("rsqrt_", rsqrt()); }
  const Tensor& exp_() const { return update("exp_", exp()); }
  const Tensor& exp2_() const { return update("exp2_", exp2()); }
  const Tensor& expm1_() const { return update("expm1_", expm1()); }
  const Tensor& log_() const { return update("log_", log()); }
  const Tensor& log1p_() const { return update("log1p_", log1p()); }
  const Tensor& log2_() const { return update("log2_", log2()); }
  const Tensor& log10_() const { return update("log10_", log10()); }
  const Tensor& sin_() const { return update("sin_", sin()); }
  const Tensor& cos_() const { return update("cos_", cos()); }
  const Tensor& tan_() const { return update("tan_", tan()); }
  const Tensor& asin_() const { return update("asin_", asin()); }
  const Tensor& acos_() const { return update("acos_", acos()); }
  const Tensor& atan_() const { return update("atan_", atan()); }
  const Tensor& sinh_() const { return update("sinh_", sinh()); }
  const Tensor& cosh_() const { return update("cosh_", cosh()); }
  const Tensor& tanh_() const { return update("tanh_", tanh()); }
  const Tensor& sigmoid_() const { return update("sigmoid_", sigmoid()); }
  const Tensor& erf_() const { return update("erf_", erf()); }
  const Tensor& relu_() const { return update("relu_", relu()); }
  const Tensor& floor_() const { return update("floor_", floor()); }
  const Tensor& ceil_() const { return update("ceil_", ceil()); }
  const Tensor& round_() const { return update("round_", round()); }
  const Tensor& trunc_() const { return update("trunc_", trunc()); }
  const Tensor& frac_() const { return update("frac_", frac()); }
  const Tensor& logical_not_() const { return update("logical_not_", logical_not()); }
  const Tensor& bitwise_not_() const { return update("bitwise_not_", bitwise_not()); }
  const Tensor& nan_to_num_(optional<double> nan = nullopt, optional<double> posinf = nullopt,
                            optional<double> neginf = nullopt) const {
    return update("nan_to_num_", nan_to_num(nan, posinf, neginf));
  }
  const Tensor& add_(const Operand& other, const Scalar& alpha = 1) const { return update("add_", add(other, alpha)); }
  const Tensor& sub_(const Operand& other, const Scalar& alpha = 1) const { return update("sub_", sub(other, alpha)); }
  const Tensor& mul_(const Operand& other) const { return update("mul_", mul(other)); }
  const Tensor& div_(const Operand& other) const { return update("div_", div(other)); }
  const Tensor& div_(const Operand& other, optional<std::string_view> rounding_mode) const {
    return update("div_", div(other, rounding_mode));
  }
  const Tensor& floor_divide_(const Operand& other) const { return update("floor_divide_", floor_divide(other)); }
  const Tensor& remainder_(const Operand& other) const { return update("remainder_", remainder(other)); }
  const Tensor& fmod_(const Operand& other) const { return update("fmod_", fmod(other)); }
  const Tensor& bitwise_and_(const Operand& other) const { return update("bitwise_and_", bitwise_and(other)); }
  const Tensor& bitwise_or_(const Operand& other) const { return update("bitwise_or_", bitwise_or(other)); }
  const Tensor& bitwise_xor_(const Operand& other) const { return update("bitwise_xor_", bitwise_xor(other)); }
  const Tensor& eq_(const Operand& other) const { return update("eq_", eq(other)); }
  const Tensor& ne_(const Operand& other) const { return update("ne_", ne(other)); }
  const Tensor& lt_(const Operand& other) const { return update("lt_", lt(other)); }
  const Tensor& le_(const Operand& other) const { return update("le_", le(other)); }
  const Tensor& gt_(const Operand& other) const { return update("gt_", gt(other)); }
  const Tensor& ge_(const Operand& other) const { return update("ge_", ge(other)); }
  const Tensor& atan2_(const Tensor& other) const { return update("atan2_", atan2(other)); }
  const Tensor& logical_and_(const Tensor& other) const { return update("logical_and_", logical_and(other)); }
  const Tensor& logical_or_(const Tensor& other) const { return update("logical_or_", logical_or(other)); }
  const Tensor& logical_xor_(const Tensor& other) const { return update("logical_xor_", logical_xor(other)); }
  const Tensor& pow_(const Operand& exponent) const { return update("pow_", pow(exponent)); }
  const Tensor& clamp_(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const {
    return update("clamp_", clamp(min, max));
  }
  const Tensor& clamp_(const optional<Tensor>& min, const optional<Tensor>& max = nullopt) const {
    return update("clamp_", clamp(min, max));
  }
  const Tensor& clamp_min_(const Operand& min) const { return update("clamp_min_", clamp_min(min)); }
  const Tensor& clamp_max_(const Operand& max) const { return update("clamp_max_", clamp_max(max)); }
  const Tensor& clip_(const optional<Scalar>& min, const optional<Scalar>& max = nullopt) const {
    return update("clip_", clip(min, max));
  }
  const Tensor& lerp_(const Tensor& end, const Operand& weight) const { return update("lerp_", lerp(end, weight)); }
  const Tensor& addcmul_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const {
    return update("addcmul_", addcmul(tensor1, tensor2, value));
  }
  const Tensor& addcdiv_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const {
    return update("addcdiv_", addcdiv(tensor1, tensor2, value));
  }
  const Tensor& masked_scatter_(const Tensor& mask, const Tensor& source) const {
    return update_some("masked_scatter_", [&](const Tensor& old) { return old.masked_scatter(mask, source); });
  }
  const Tensor& masked_fill_(const Tensor& mask, const Operand& value) const {
    return update_some("masked_fill_", [&](const Tensor& old) { return old.masked_fill(mask, value); });
  }
  const Tensor& tril_(int64_t diagonal = 0) const { return update("tril_", tril(diagonal)); }
  const Tensor& triu_(int64_t diagonal = 0) const { return update("triu_", triu(diagonal)); }
  const Tensor& cumsum_(int64_t dim) const { return update("cumsum_", cumsum(dim, dtype())); }
  const Tensor& addmm_(const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1, const Scalar& alpha = 1) const {
    return update("addmm_", addmm(mat1, mat2, beta, alpha));
  }
  const Tensor& baddbmm_(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1,
                         const Scalar& alpha = 1) const {
    return update("baddbmm_", baddbmm(batch1, batch2, beta, alpha));
  }
  const Tensor& index_put_(ArrayRef<indexing::TensorIndex> indices, const Operand& value,
                           bool accumulate = false) const;
  const Tensor& scatter_(int64_t dim, const Tensor& index, const Operand& source) const {
    return update_some("scatter_", [&](const Tensor& old) { return old.scatter(dim, index, source); });
  }
  const Tensor& scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
    return update_some("scatter_add_", [&](const Tensor& old) { return old.scatter_add(dim, index, source); });
  }
  const Tensor& index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const {
    return update_some("index_copy_", [&](const Tensor& old) { return old.index_copy(dim, index, source); });
  }
  const Tensor& index_add_(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const {
    return update_some("index_add_", [&](const Tensor& old) { return old.index_add(dim, index, source, alpha); });
  }
  const Tensor& index_fill_(int64_t dim, const Tensor& index, const Operand& value) const {
    return update_some("index_fill_", [&](const Tensor& old) { return old.index_fill(dim, index, value); });
  }
  const Tensor& operator+=(const Operand& other) const { return add_(other); }
  const Tensor& operator-=(const Operand& other) const { return sub_(other); }
  const Tensor& operator*=(const Operand& other) const { return mul_(other); }
  const Tensor& operator/=(const Operand& other) const { return div_(other); }
  const Tensor& operator%=(const Operand& other) const { return remainder_(other); }
  const Tensor& operator&=(const Operand& other) const { return bitwise_and_(other); }
  const Tensor& operator|=(const Operand& other) const { return bitwise_or_(other); }
  const Tensor& operator^=(const Operand& other) const { return bitwise_xor_(other); }

  // ---- Views in place: every handle of this tensor takes the new shape ----

  const Tensor& squeeze_() const;
  const Tensor& squeeze_(IntArrayRef dims) const;
  const Tensor& unsqueeze_(int64_t dim) const;
  const Tensor& transpose_(int64_t dim0, int64_t dim1) const;
  const Tensor& t_() const;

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
  /// Ends the in-place op `name`, whose out-of-place form gave `result`.
  const Tensor& update(const char* name, const Tensor& result) const;
  /// An in-place op that leaves most elements alone, so that other threads may write those.
  const Tensor& update_some(const char* name, const std::function<Tensor(const Tensor& old)>& op) const;

  std::shared_ptr<runtime::TensorImpl> impl_;
};

/// Prints the elements, then the dtype and shape.
std::ostream& operator<<(std::ostream& out, const Tensor& tensor);

}  // namespace weft
