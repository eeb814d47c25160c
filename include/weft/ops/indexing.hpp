// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Indexing: an index out of range throws, and of several writes to one place, the last stays ----

/// Python's `x[...]`. It is a view, unless an index is a tensor with dims, or a bool.
WEFT_OP(Tensor, index, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices))
WEFT_OP(Tensor, index_put, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices),
        (const Operand&, value), (bool, accumulate, false))
WEFT_OP(Tensor, index_select, (function, method, out), (const Tensor&, input), (int64_t, dim), (const Tensor&, index))
WEFT_OP(Tensor, gather, (function, method, out), (const Tensor&, input), (int64_t, dim), (const Tensor&, index))
WEFT_OP(Tensor, scatter, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, source))
WEFT_OP(Tensor, scatter_add, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
WEFT_OP(Tensor, index_add, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Tensor&, source), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, index_copy, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
WEFT_OP(Tensor, index_fill, (function, method, partial_method_),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, value))
/// The rows of `weight` that `indices` names. Row `padding_idx` gets no gradient. `sparse` must be false.
WEFT_OP(Tensor, embedding, (function), (const Tensor&, weight), (const Tensor&, indices), (int64_t, padding_idx, -1),
        (bool, scale_grad_by_freq, false), (bool, sparse, false))
/// With `num_classes` left at -1, it is one more than the largest element, so `input` is computed at the call.
WEFT_OP(Tensor, one_hot, (function), (const Tensor&, input), (int64_t, num_classes, -1))

// clang-format on
#endif
