// Matrix products.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

inline Tensor matmul(const Tensor& input, const Tensor& other) { return input.matmul(other); }
inline Tensor mm(const Tensor& input, const Tensor& other) { return input.mm(other); }
inline Tensor bmm(const Tensor& input, const Tensor& other) { return input.bmm(other); }

/// `input` times the transpose of `weight`, plus `bias` if it is defined.
Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = nullopt);

}  // namespace weft
