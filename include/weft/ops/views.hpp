// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Views: they alias `input` ----

WEFT_OP(Tensor, view, (method), (const Tensor&, input), (IntArrayRef, shape))
/// The same bytes as another dtype, with no gradient. If its size differs, so does that of the last dim.
WEFT_OP(Tensor, view, (method), (const Tensor&, input), (detail::NamedDtype, dtype))
WEFT_OP(Tensor, view_symint, (method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, view_as, (method), (const Tensor&, input), (const Tensor&, other))
/// A view where the strides allow one, and otherwise a copy.
WEFT_OP(Tensor, reshape, (function, method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, reshape_symint, (function, method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, reshape_as, (method), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, flatten, (function, method), (const Tensor&, input), (int64_t, start_dim, 0), (int64_t, end_dim, -1))
WEFT_OP(Tensor, unflatten, (function, method), (const Tensor&, input), (int64_t, dim), (IntArrayRef, sizes))
WEFT_OP(Tensor, unflatten_symint, (method), (const Tensor&, input), (int64_t, dim), (SymIntArrayRef, sizes))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, squeeze, (function, method, view_method_), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, unsqueeze, (function, method, view_method_), (const Tensor&, input), (int64_t, dim))
WEFT_OP(Tensor, permute, (function, method), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, transpose, (function, method, view_method_), (const Tensor&, input), (int64_t, dim0), (int64_t, dim1))
WEFT_OP(Tensor, t, (function, method, view_method_), (const Tensor&, input))
WEFT_OP(Tensor, mT, (method), (const Tensor&, input))
WEFT_OP(Tensor, movedim, (function, method), (const Tensor&, input), (int64_t, source), (int64_t, destination))
WEFT_OP(Tensor, movedim, (function, method), (const Tensor&, input), (IntArrayRef, sources), (IntArrayRef, destinations))
WEFT_OP(Tensor, diagonal, (function, method),
        (const Tensor&, input), (int64_t, offset, 0), (int64_t, dim1, 0), (int64_t, dim2, 1))
WEFT_OP(Tensor, expand, (method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, expand_symint, (method), (const Tensor&, input), (SymIntArrayRef, shape))
WEFT_OP(Tensor, expand_as, (method), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, narrow, (function, method), (const Tensor&, input), (int64_t, dim), (int64_t, start), (int64_t, length))
/// `start` is an integer of rank 0, which stays lazy.
WEFT_OP(Tensor, narrow, (function, method),
        (const Tensor&, input), (int64_t, dim), (const Tensor&, start), (int64_t, length))
WEFT_OP(Tensor, narrow_symint, (function, method),
        (const Tensor&, input), (int64_t, dim), (const SymInt&, start), (const SymInt&, length))
WEFT_OP(Tensor, slice, (function, method), (const Tensor&, input), (int64_t, dim, 0),
        (optional<int64_t>, start, nullopt), (optional<int64_t>, end, nullopt), (int64_t, step, 1))
WEFT_OP(Tensor, slice_symint, (function, method), (const Tensor&, input), (int64_t, dim, 0),
        (const optional<SymInt>&, start, nullopt), (const optional<SymInt>&, end, nullopt), (const SymInt&, step, 1))
WEFT_OP(Tensor, select, (function, method), (const Tensor&, input), (int64_t, dim), (int64_t, index))
WEFT_OP(Tensor, select_symint, (function, method), (const Tensor&, input), (int64_t, dim), (const SymInt&, index))

/// The windows of `size` indices along `dim`, `step` apart. A new last dim runs through each.
WEFT_OP(Tensor, unfold, (method), (const Tensor&, input), (int64_t, dim), (int64_t, size), (int64_t, step))
/// The elements must lie within `input` or the tensor that it is a view of, and that one must have no gaps.
WEFT_OP(Tensor, as_strided, (function, method, view_method_), (const Tensor&, input), (IntArrayRef, shape),
        (IntArrayRef, strides), (optional<int64_t>, storage_offset, nullopt))
/// Keeps the first elements in memory. A tensor that grows gets zeros, and new memory that its aliases do not share.
WEFT_OP(const Tensor&, resize_, (method), (const Tensor&, input), (IntArrayRef, shape),
        (optional<MemoryFormat>, format, nullopt))
WEFT_OP(Tensor, ravel, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, numpy_T, (method), (const Tensor&, input))
WEFT_OP(Tensor, atleast_1d, (function), (const Tensor&, input))
WEFT_OP(Tensor, atleast_2d, (function), (const Tensor&, input))
WEFT_OP(Tensor, atleast_3d, (function), (const Tensor&, input))
WEFT_OP(std::vector<Tensor>, atleast_1d, (function), (TensorList, tensors))
WEFT_OP(std::vector<Tensor>, atleast_2d, (function), (TensorList, tensors))
WEFT_OP(std::vector<Tensor>, atleast_3d, (function), (TensorList, tensors))
WEFT_OP(std::vector<Tensor>, broadcast_tensors, (function), (TensorList, tensors))
// clang-format on
#endif
