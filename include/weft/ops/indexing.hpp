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
/// Its gradient is dense, whatever `sparse_grad` asks for.
WEFT_OP(Tensor, gather, (function, method, out), (const Tensor&, input), (int64_t, dim), (const Tensor&, index),
        (bool, sparse_grad, false))
WEFT_OP(Tensor, scatter, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, source))
/// `reduce` is "add" or "multiply".
WEFT_OP(Tensor, scatter, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Operand&, source), (std::string_view, reduce))
WEFT_OP(Tensor, scatter_add, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
/// `reduce` is "sum", "prod", "mean", "amax" or "amin". Without `include_self`, an element that is named starts afresh.
WEFT_OP(Tensor, scatter_reduce, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Tensor&, source), (std::string_view, reduce), (bool, include_self, true))
WEFT_OP(Tensor, index_add, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Tensor&, source), (const Scalar&, alpha, 1))
WEFT_OP(Tensor, index_copy, (function, method, partial_method_, out),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Tensor&, source))
WEFT_OP(Tensor, index_fill, (function, method, partial_method_),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, index), (const Operand&, value))
/// The rows of `weight` that `indices` names. Row `padding_idx` gets no gradient. `sparse` makes the gradient sparse.
WEFT_OP(Tensor, embedding, (function), (const Tensor&, weight), (const Tensor&, indices), (int64_t, padding_idx, -1),
        (bool, scale_grad_by_freq, false), (bool, sparse, false))
/// The sum, mean or maximum, for a `mode` of 0, 1 or 2, of each run of rows that begins at one of `offsets`. It also
/// returns the bag of each index, the size of each bag and, for a maximum, the row that each element came from.
WEFT_OP(detail::FourTensors, embedding_bag, (function), (const Tensor&, weight), (const Tensor&, indices),
        (const Tensor&, offsets), (bool, scale_grad_by_freq, false), (int64_t, mode, 0), (bool, sparse, false),
        (const optional<Tensor>&, per_sample_weights, nullopt), (bool, include_last_offset, false),
        (optional<int64_t>, padding_idx, nullopt))
/// With `num_classes` left at -1, it is one more than the largest element, so `input` is computed at the call.
WEFT_OP(Tensor, one_hot, (function), (const Tensor&, input), (int64_t, num_classes, -1))

/// Indexes the input as if it were flat.
WEFT_OP(Tensor, take, (function, method, out), (const Tensor&, input), (const Tensor&, index))
/// As `gather`, but the other dims broadcast.
WEFT_OP(Tensor, take_along_dim, (function, method, out), (const Tensor&, input), (const Tensor&, index),
        (optional<int64_t>, dim, nullopt))
/// The inverse of `take`.
WEFT_OP(Tensor, put, (function, method, partial_method_), (const Tensor&, input), (const Tensor&, index),
        (const Tensor&, source), (bool, accumulate, false))
/// As `scatter_reduce`, for whole slices.
WEFT_OP(Tensor, index_reduce, (function, method, partial_method_, out), (const Tensor&, input), (int64_t, dim),
        (const Tensor&, index), (const Tensor&, source), (std::string_view, reduce), (bool, include_self, true))
/// Reduces runs along dim 0, which have these `lengths` or begin at these `offsets`. `reduce` is "sum", "mean", "prod",
/// "max" or "min".
WEFT_OP(Tensor, segment_reduce, (function), (const Tensor&, data), (std::string_view, reduce),
        (const optional<Tensor>&, lengths, nullopt), (const optional<Tensor>&, indices, nullopt),
        (const optional<Tensor>&, offsets, nullopt), (int64_t, axis, 0), (bool, unsafe, false),
        (const optional<Scalar>&, initial, nullopt))
/// Scales down the rows that `indices` names, if their norm exceeds `max_norm`. Autograd does not see it.
WEFT_OP(const Tensor&, embedding_renorm_, (function), (const Tensor&, weight), (const Tensor&, indices),
        (double, max_norm), (double, norm_type))
/// The first `size` rows of `nonzero()`, and `fill_value` beyond its last.
WEFT_OP(Tensor, nonzero_static, (function, method, out), (const Tensor&, input), (int64_t, size),
        (int64_t, fill_value, -1))
/// Every choice of `count` elements of a vector, a row for each.
WEFT_OP(Tensor, combinations, (function), (const Tensor&, input), (int64_t, count, 2), (bool, with_replacement, false))

// clang-format on
#endif
