// Tensors from a program's own data. The ops that make tensors, such as `zeros` and `randn`, are in schema.hpp.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

#include "weft/ops/functions.hpp"

namespace weft {

/// A number, a list of numbers, or nested braces of them: the argument of `tensor()`.
class TensorData {
 public:
  TensorData() : sizes_{0} {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(T number) : values_{number}, dtype_(dtype_for<T>()) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(const std::vector<T>& list) : TensorData(ArrayRef<T>(list)) {}
  TensorData(const std::vector<bool>& list)
      : sizes_{std::ssize(list)}, values_(list.begin(), list.end()), dtype_(kBool) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorData(ArrayRef<T> list) : sizes_{std::ssize(list)}, dtype_(dtype_for<T>()) {
    if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, int64_t> ||
                  std::is_same_v<T, int32_t> || std::is_same_v<T, uint8_t>) {
      copy_in(std::as_bytes(std::span(list.data(), list.size())), dtype_of<T>());
    } else {
      values_.assign(list.begin(), list.end());
    }
  }
  TensorData(std::initializer_list<TensorData> rows);

  IntArrayRef sizes() const { return sizes_; }
  std::vector<Scalar> values() const;
  ScalarType dtype() const { return dtype_; }

 private:
  template <class T>
  static ScalarType dtype_for() {
    if constexpr (std::is_floating_point_v<T>) return get_default_dtype();
    if constexpr (std::is_same_v<T, bool>) return kBool;
    if constexpr (sizeof(T) == 1) return std::is_unsigned_v<T> ? kUInt8 : kInt8;
    return std::is_same_v<T, int16_t> ? kInt16 : kInt64;
  }

  friend Tensor tensor(const TensorData& data, const TensorOptions& options);
  void copy_in(std::span<const std::byte> bytes, ScalarType dtype);

  std::vector<int64_t> sizes_;
  std::vector<Scalar> values_;
  Tensor list_;  // In place of `values_`, for a list whose elements need no boxing.
  ScalarType dtype_ = get_default_dtype();
};

/// Unless `options` names a dtype, `bool`, `uint8_t`, `int8_t` and `int16_t` keep theirs. Other integers give int64,
/// and floats the default dtype.
Tensor tensor(const TensorData& data, const TensorOptions& options = {});

/// Copies row-major elements in. The result does not alias `bytes`, which must be exactly its size.
Tensor from_bytes(std::span<const std::byte> bytes, IntArrayRef shape, const TensorOptions& options = {});

namespace detail {
// A tensor on the CPU, whose row-major elements `fill` writes straight into its memory.
Tensor filled_by(IntArrayRef shape, ScalarType dtype, const std::function<void(std::span<std::byte>)>& fill);
}  // namespace detail

/// Aliases `data`, which must outlive the tensor. Ops see and write it as it is at their call, so they run then or copy
/// what they read. `deleter` is called when the last alias goes.
using Deleter = std::function<void(void*)>;
Tensor from_blob(void* data, IntArrayRef shape, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef shape, IntArrayRef strides, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef shape, Deleter deleter, const TensorOptions& options = {});
Tensor from_blob(void* data, IntArrayRef shape, IntArrayRef strides, Deleter deleter,
                 const TensorOptions& options = {});

/// Reads row-major elements in the CPU's memory with no copy, and stays fully lazy, as suits a mapped file of weights.
/// They must not change until weft drops `data`, which it keeps while any pending op needs it. A write to the tensor
/// goes to a copy.
Tensor from_const_blob(std::shared_ptr<const void> data, IntArrayRef shape, const TensorOptions& options = {});

/// Seeds the stream of every random op that is given no `Generator`.
void manual_seed(uint64_t seed);

// ---- Shorthands for the ops of schema.hpp that make tensors ----

inline Tensor empty(IntArrayRef shape, const TensorOptions& options = {}) { return zeros(shape, options); }
inline Tensor empty_symint(SymIntArrayRef shape, const TensorOptions& options = {}) {
  return zeros_symint(shape, options);
}
inline Tensor zeros_like(const Tensor& input, const TensorOptions& options = {}) {
  return full_like(input, 0, options);
}
inline Tensor ones_like(const Tensor& input, const TensorOptions& options = {}) { return full_like(input, 1, options); }
inline Tensor empty_like(const Tensor& input, const TensorOptions& options = {}) { return zeros_like(input, options); }
/// `format` is that of the result.
inline Tensor empty(IntArrayRef shape, const TensorOptions& options, optional<MemoryFormat> format) {
  return empty(shape, options.memory_format(format));
}
inline Tensor full_like(const Tensor& input, const Scalar& value, const TensorOptions& options,
                        optional<MemoryFormat> format) {
  return full_like(input, value, options.memory_format(format));
}
inline Tensor zeros_like(const Tensor& input, const TensorOptions& options, optional<MemoryFormat> format) {
  return zeros_like(input, options.memory_format(format));
}
inline Tensor ones_like(const Tensor& input, const TensorOptions& options, optional<MemoryFormat> format) {
  return ones_like(input, options.memory_format(format));
}
inline Tensor empty_like(const Tensor& input, const TensorOptions& options, optional<MemoryFormat> format) {
  return empty_like(input, options.memory_format(format));
}
inline Tensor rand_like(const Tensor& input, const TensorOptions& options, optional<MemoryFormat> format) {
  return rand_like(input, options.memory_format(format));
}
inline Tensor randn_like(const Tensor& input, const TensorOptions& options, optional<MemoryFormat> format) {
  return randn_like(input, options.memory_format(format));
}

inline Tensor arange(const Scalar& start, const Scalar& end, const TensorOptions& options = {}) {
  return arange(start, end, 1, options);
}
inline Tensor arange(const Scalar& end, const TensorOptions& options = {}) { return arange(0, end, 1, options); }
inline Tensor eye(int64_t size, const TensorOptions& options = {}) { return eye(size, size, options); }
inline Tensor randint(int64_t high, IntArrayRef shape, const TensorOptions& options = {}) {
  return randint(0, high, shape, options);
}
inline Tensor randint_symint(int64_t high, SymIntArrayRef shape, const TensorOptions& options = {}) {
  return randint_symint(0, high, shape, options);
}
inline Tensor randint_like(const Tensor& input, int64_t high, const TensorOptions& options = {}) {
  return randint_like(input, 0, high, options);
}

inline Tensor randint_like(const Tensor& input, int64_t low, int64_t high, const TensorOptions& options,
                           optional<MemoryFormat> format) {
  return randint_like(input, low, high, options.memory_format(format));
}
inline Tensor randint_like(const Tensor& input, int64_t high, const TensorOptions& options,
                           optional<MemoryFormat> format) {
  return randint_like(input, 0, high, options, format);
}

/// Where a number is given as a tensor of one element, it is read at the call.
Tensor randint_like(const Tensor& input, const std::same_as<Tensor> auto& high, const auto&... rest) {
  return randint_like(input, high.template item<int64_t>(), rest...);
}

namespace detail {
inline Scalar number_in(const Operand& end) { return end.tensor() != nullptr ? end.tensor()->item() : end.scalar(); }
template <class Start, class End>
concept HasTensor = std::same_as<Start, Tensor> || std::same_as<End, Tensor>;
}  // namespace detail

template <class Start, detail::HasTensor<Start> End>
Tensor linspace(const Start& start, const End& end, int64_t steps, const TensorOptions& options = {}) {
  return linspace(detail::number_in(start), detail::number_in(end), steps, options);
}
template <class Start, detail::HasTensor<Start> End>
Tensor logspace(const Start& start, const End& end, int64_t steps, double base = 10,
                const TensorOptions& options = {}) {
  return logspace(detail::number_in(start), detail::number_in(end), steps, base, options);
}

/// A generator's type is deduced, so that `{}` in its place means the default options.
template <class T>
concept GeneratorArgument = std::convertible_to<const T&, optional<Generator>>;

namespace detail {
Tensor drawn_from(const optional<Generator>& generator, const auto& draw) {
  const GeneratorScope scope(generator);
  return draw();
}
}  // namespace detail

Tensor rand(IntArrayRef shape, const GeneratorArgument auto& generator, const TensorOptions& options = {}) {
  return detail::drawn_from(generator, [&] { return rand(shape, options); });
}
Tensor randn(IntArrayRef shape, const GeneratorArgument auto& generator, const TensorOptions& options = {}) {
  return detail::drawn_from(generator, [&] { return randn(shape, options); });
}
Tensor randint(int64_t low, int64_t high, IntArrayRef shape, const GeneratorArgument auto& generator,
               const TensorOptions& options = {}) {
  return detail::drawn_from(generator, [&] { return randint(low, high, shape, options); });
}
Tensor randint(int64_t high, IntArrayRef shape, const GeneratorArgument auto& generator,
               const TensorOptions& options = {}) {
  return randint(0, high, shape, generator, options);
}
Tensor randperm(int64_t n, const GeneratorArgument auto& generator, const TensorOptions& options = {}) {
  return detail::drawn_from(generator, [&] { return randperm(n, options); });
}
Tensor rand_like(const Tensor& input, const GeneratorArgument auto& generator, const TensorOptions& options = {},
                 optional<MemoryFormat> format = nullopt) {
  return detail::drawn_from(generator, [&] { return rand_like(input, options, format); });
}
Tensor randn_like(const Tensor& input, const GeneratorArgument auto& generator, const TensorOptions& options = {},
                  optional<MemoryFormat> format = nullopt) {
  return detail::drawn_from(generator, [&] { return randn_like(input, options, format); });
}
Tensor randint_like(const Tensor& input, int64_t high, const GeneratorArgument auto& generator,
                    const TensorOptions& options = {}, optional<MemoryFormat> format = nullopt) {
  return detail::drawn_from(generator, [&] { return randint_like(input, high, options, format); });
}
Tensor randint_like(const Tensor& input, int64_t low, int64_t high, const GeneratorArgument auto& generator,
                    const TensorOptions& options = {}, optional<MemoryFormat> format = nullopt) {
  return detail::drawn_from(generator, [&] { return randint_like(input, low, high, options, format); });
}

}  // namespace weft
