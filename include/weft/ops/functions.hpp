// The ops as functions. schema.hpp lists them, with their parameters.
#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "weft/tensor.hpp"

namespace weft {

/// How a loss combines its elements.
namespace Reduction {
enum Reduction : uint8_t { None, Mean, Sum };
}

#define WEFT_OP(Result, name, forms, ...) WEFT_EACH_FORM(WEFT_FREE_, forms, Result, name, __VA_ARGS__)
#include "weft/ops/schema.hpp"

namespace detail {
// Ends an `_out` form. An empty out takes its result's shape and strides, and in grad mode nothing may require grad.
// Every out is checked before any is written.
void store_outs(const char* form, TensorList outs, TensorList results);
}  // namespace detail

inline Tensor detach(const Tensor& input) { return input.detach(); }
inline bool equal(const Tensor& input, const Tensor& other) { return input.equal(other); }
inline bool allclose(const Tensor& input, const Tensor& other, double rtol = 1e-5, double atol = 1e-8,
                     bool equal_nan = false) {
  return input.allclose(other, rtol, atol, equal_nan);
}

template <std::same_as<Tensor> Sizes>
std::vector<Tensor> split_with_sizes(const Tensor& input, const Sizes& sizes, int64_t dim = 0) {
  return input.split_with_sizes(sizes, dim);
}

/// These are templates so that a number always means a dim, and a bool never does.
Tensor argsort(const Tensor& input, std::same_as<bool> auto stable, int64_t dim = -1) {
  return input.argsort(stable, dim, false);
}
Tensor& argsort_out(Tensor& out, const Tensor& input, std::same_as<bool> auto stable, int64_t dim = -1) {
  return argsort_out(out, input, stable, dim, false);
}

/// These are templates so that braces always mean spacings.
std::vector<Tensor> gradient(const Tensor& y, const std::same_as<Scalar> auto& spacing,
                             OptionalIntArrayRef dims = nullopt, int64_t edge_order = 1) {
  return gradient(y, optional(spacing), dims, edge_order);
}
template <class Dims>
  requires std::same_as<typename Dims::value_type, int64_t> && std::convertible_to<const Dims&, IntArrayRef>
std::vector<Tensor> gradient(const Tensor& y, const Dims& dims, int64_t edge_order = 1) {
  return gradient(y, nullopt, IntArrayRef(dims), edge_order);
}

/// The first `first_size` indices of `dim`, and the rest: `auto [head, tail] = split_along(x, 1, 3)`.
std::pair<Tensor, Tensor> split_along(const Tensor& input, int64_t dim, int64_t first_size);

}  // namespace weft
