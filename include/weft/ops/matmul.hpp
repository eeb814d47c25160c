// Matrix products.
#pragma once

#include <string_view>

#include "weft/tensor.hpp"

namespace weft {

inline Tensor matmul(const Tensor& input, const Tensor& other) { return input.matmul(other); }
inline Tensor mm(const Tensor& input, const Tensor& other) { return input.mm(other); }
inline Tensor bmm(const Tensor& input, const Tensor& other) { return input.bmm(other); }
inline Tensor mv(const Tensor& input, const Tensor& vector) { return input.mv(vector); }
inline Tensor dot(const Tensor& input, const Tensor& other) { return input.dot(other); }
inline Tensor outer(const Tensor& input, const Tensor& other) { return input.outer(other); }
inline Tensor addmm(const Tensor& input, const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1,
                    const Scalar& alpha = 1) {
  return input.addmm(mat1, mat2, beta, alpha);
}
inline Tensor baddbmm(const Tensor& input, const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1,
                      const Scalar& alpha = 1) {
  return input.baddbmm(batch1, batch2, beta, alpha);
}

/// `input` times the transpose of `weight`, plus `bias` if it is defined.
Tensor linear(const Tensor& input, const Tensor& weight, const optional<Tensor>& bias = nullopt);

/// A sum of products in Einstein's notation, such as "bij,bjk->bik". The operands are multiplied from left to right.
Tensor einsum(std::string_view equation, TensorList tensors);

}  // namespace weft
