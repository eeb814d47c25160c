// Helpers for the factories, which make leaf tensors.
#pragma once

#include "runtime/tensor/tensor_impl.hpp"

namespace weft::runtime {

// A new leaf, which requires grad if `options` says so.
Tensor make_leaf(Variable elements, const TensorOptions& options, IntArrayRef order = {});

// The same, with the strides that PyTorch gives a tensor like `model`.
Tensor make_leaf_like(const Tensor& model, Variable elements, const TensorOptions& options);

}  // namespace weft::runtime
