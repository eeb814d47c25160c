// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Splits, whose pieces are views, and joins, which are stored only if something needs them whole ----

WEFT_OP(std::vector<Tensor>, split, (function, method), (const Tensor&, input), (int64_t, size), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split, (function, method), (const Tensor&, input), (IntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split_with_sizes, (function, method),
        (const Tensor&, input), (IntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, split_with_sizes_symint, (function, method),
        (const Tensor&, input), (SymIntArrayRef, sizes), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, chunk, (function, method), (const Tensor&, input), (int64_t, chunks), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (int64_t, sections), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (IntArrayRef, indices), (int64_t, dim, 0))
/// A vector of indices stays lazy. A number of sections, of rank 0, is read at the call.
WEFT_OP(std::vector<Tensor>, tensor_split, (function, method),
        (const Tensor&, input), (const Tensor&, indices_or_sections), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, tensor_split_symint, (method),
        (const Tensor&, input), (SymIntArrayRef, indices), (int64_t, dim, 0))
WEFT_OP(std::vector<Tensor>, unbind, (function, method), (const Tensor&, input), (int64_t, dim, 0))
WEFT_OP(Tensor, cat, (function, out), (TensorList, tensors), (int64_t, dim, 0))
WEFT_OP(Tensor, concat, (function, out), (TensorList, tensors), (int64_t, dim, 0))
WEFT_OP(Tensor, stack, (function, out), (TensorList, tensors), (int64_t, dim, 0))
/// Side by side: along dim 1, or along dim 0 for vectors.
WEFT_OP(Tensor, hstack, (function, out), (TensorList, tensors))
/// One above another: along dim 0, with each vector as a row.
WEFT_OP(Tensor, vstack, (function, out), (TensorList, tensors))

/// Along dim 2, with each vector as a row of a matrix.
WEFT_OP(Tensor, dstack, (function, out), (TensorList, tensors))
WEFT_OP(Tensor, column_stack, (function, out), (TensorList, tensors))
WEFT_OP(Tensor, block_diag, (function), (TensorList, tensors))
/// Every way to take one element of each vector, a row for each.
WEFT_OP(Tensor, cartesian_prod, (function), (TensorList, tensors))
WEFT_OP(std::vector<Tensor>, hsplit, (function, method), (const Tensor&, input), (int64_t, sections))
WEFT_OP(std::vector<Tensor>, hsplit, (function, method), (const Tensor&, input), (IntArrayRef, indices))
WEFT_OP(std::vector<Tensor>, vsplit, (function, method), (const Tensor&, input), (int64_t, sections))
WEFT_OP(std::vector<Tensor>, vsplit, (function, method), (const Tensor&, input), (IntArrayRef, indices))
WEFT_OP(std::vector<Tensor>, dsplit, (function, method), (const Tensor&, input), (int64_t, sections))
WEFT_OP(std::vector<Tensor>, dsplit, (function, method), (const Tensor&, input), (IntArrayRef, indices))
// clang-format on
#endif
