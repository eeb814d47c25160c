// Tensors to and from plain numbers. Both ways go through bytes, so they add no op to the trace under test.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <iomanip>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "weft/core.hpp"

#ifndef BUILT_ON_LIBTORCH
#include "kernels/element.hpp"
#endif

namespace weft::support {

using Sizes = std::vector<int64_t>;

inline int64_t count_of(IntArrayRef sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies<>());
}

// What a tensor held when it was read.
struct Values {
  ScalarType dtype = kFloat32;
  Sizes sizes;
  std::vector<double> elements;  // Row-major. A complex element takes two places.
};

#ifdef BUILT_ON_LIBTORCH

inline Values read(const Tensor& tensor) {
  const Tensor plain = tensor.detach().resolve_conj().clone();  // Some of its gradients of zeros have no memory.
  const Tensor parts = (plain.is_complex() ? view_as_real(plain) : plain).to(kFloat64).contiguous();
  const double* const first = parts.const_data_ptr<double>();
  return {.dtype = tensor.scalar_type(), .sizes = tensor.sizes().vec(), .elements = {first, first + parts.numel()}};
}

inline Tensor to_tensor(const Values& values) {
  const Tensor doubles = torch::tensor(values.elements, kFloat64);
  // weft's casts to narrow integers go through int64.
  const Tensor parts =
      (isIntegralType(values.dtype, false) ? doubles.to(kInt64) : doubles).to(toRealValueType(values.dtype));
  return (isComplexType(values.dtype) ? view_as_complex(parts.view({-1, 2})) : parts).view(values.sizes).clone();
}

#else

inline Values read(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.nbytes());
  tensor.copy_to(bytes);
  Values values{.dtype = tensor.dtype(), .sizes = tensor.sizes().vec(), .elements = {}};
  const ScalarType part = toRealValueType(values.dtype);
  for (size_t offset = 0; offset < bytes.size(); offset += elementSize(part))
    values.elements.push_back(kernels::read_element<double>(part, &bytes[offset]));
  return values;
}

// The tensor is already in memory, so nothing is folded into its readers.
inline Tensor to_tensor(const Values& values) {
  const ScalarType part = toRealValueType(values.dtype);
  const size_t width = elementSize(part);
  std::vector<std::byte> bytes(values.elements.size() * width);
  for (size_t i = 0; i < values.elements.size(); ++i)
    kernels::write_element(part, &bytes[i * width], values.elements[i]);
  return from_bytes(bytes, values.sizes, values.dtype);
}

#endif

// The gap between 1 and the next number of this dtype. Zero for integers, which must match exactly.
inline double epsilon(ScalarType dtype) {
  if (toRealValueType(dtype) == kFloat64) return 0x1p-52;
  if (toRealValueType(dtype) == kFloat32) return 0x1p-23;
  if (dtype == kFloat16) return 0x1p-10;
  return dtype == kBFloat16 ? 0x1p-7 : 0;
}

// Two NaNs, or two like infinities, are no distance apart.
inline double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : std::numeric_limits<double>::infinity();
}

inline double largest_finite(const Values& values) {
  double largest = 0;
  for (const double element : values.elements) {
    if (std::isfinite(element)) largest = std::max(largest, std::abs(element));
  }
  return largest;
}

// An element may be off by `absolute + relative * |expected|`.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

// Says how the two differ, or nothing if they agree in dtype, shape and elements.
inline std::optional<std::string> difference(const Values& actual, const Values& expected, Tolerance tolerance = {}) {
  if (actual.dtype != expected.dtype || actual.sizes != expected.sizes) {
    return str("got ", dtype_name(actual.dtype), IntArrayRef(actual.sizes), ", expected ", dtype_name(expected.dtype),
               IntArrayRef(expected.sizes));
  }
  size_t wrong = 0;
  size_t first = 0;
  for (size_t i = 0; i < expected.elements.size(); ++i) {
    const double magnitude = std::isfinite(expected.elements[i]) ? std::abs(expected.elements[i]) : 0;
    if (distance(actual.elements[i], expected.elements[i]) <= tolerance.absolute + tolerance.relative * magnitude)
      continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return std::nullopt;
  return str(wrong, " elements of ", dtype_name(actual.dtype), IntArrayRef(actual.sizes), " differ; element ", first,
             " is ", std::setprecision(17), actual.elements[first], ", expected ", expected.elements[first]);
}

}  // namespace weft::support
