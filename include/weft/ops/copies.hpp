// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Copies ----

WEFT_OP(Tensor, clone, (function, method), (const Tensor&, input), (optional<MemoryFormat>, format, nullopt))
WEFT_OP(Tensor, contiguous, (method), (const Tensor&, input), (MemoryFormat, format, MemoryFormat::Contiguous))
WEFT_OP(Tensor, to, (method), (const Tensor&, input), (const TensorOptions&, options))
WEFT_OP(Tensor, repeat, (method), (const Tensor&, input), (IntArrayRef, repeats))
WEFT_OP(Tensor, repeat_symint, (method), (const Tensor&, input), (SymIntArrayRef, repeats))
WEFT_OP(Tensor, tile, (function, method), (const Tensor&, input), (IntArrayRef, repeats))
WEFT_OP(Tensor, flip, (function, method), (const Tensor&, input), (IntArrayRef, dims))
WEFT_OP(Tensor, fliplr, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, flipud, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, rot90, (function, method), (const Tensor&, input), (int64_t, k, 1),
        (IntArrayRef, dims, detail::kFirstTwoDims))
WEFT_OP(Tensor, roll, (function, method), (const Tensor&, input), (IntArrayRef, shifts), (IntArrayRef, dims, {}))
WEFT_OP(Tensor, tril, (function, method, method_, out), (const Tensor&, input), (int64_t, diagonal, 0))
WEFT_OP(Tensor, triu, (function, method, method_, out), (const Tensor&, input), (int64_t, diagonal, 0))
/// A matrix's diagonal, or the matrix that has a vector for its diagonal.
WEFT_OP(Tensor, diag, (function, method, out), (const Tensor&, input), (int64_t, diagonal, 0))
/// Matrices in `dim1` and `dim2`, whose diagonals are the last dim of the input.
WEFT_OP(Tensor, diag_embed, (function, method), (const Tensor&, input), (int64_t, offset, 0), (int64_t, dim1, -2),
        (int64_t, dim2, -1))
WEFT_OP(Tensor, diagflat, (function, method), (const Tensor&, input), (int64_t, offset, 0))
/// `pad` holds the widths before and after the last dim, then those of the dim before it, and so on. A negative width
/// cuts.
WEFT_OP(Tensor, constant_pad_nd, (function), (const Tensor&, input), (IntArrayRef, pad), (const Scalar&, value, 0))
/// `widths` is as above. `mode` is "constant", "reflect", "replicate" or "circular".
WEFT_OP(Tensor, pad, (function), (const Tensor&, input), (IntArrayRef, widths), (std::string_view, mode, "constant"),
        (optional<double>, value, nullopt))

WEFT_OP(Tensor, reflection_pad1d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
WEFT_OP(Tensor, reflection_pad2d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
WEFT_OP(Tensor, reflection_pad3d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
WEFT_OP(Tensor, replication_pad1d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
WEFT_OP(Tensor, replication_pad2d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
WEFT_OP(Tensor, replication_pad3d, (function, out), (const Tensor&, input), (IntArrayRef, widths))
/// Copies of `input`, with `source` in place of what the view of that name shows.
WEFT_OP(Tensor, select_scatter, (function, method),
        (const Tensor&, input), (const Tensor&, source), (int64_t, dim), (int64_t, index))
WEFT_OP(Tensor, slice_scatter, (function, method), (const Tensor&, input), (const Tensor&, source), (int64_t, dim, 0),
        (optional<int64_t>, start, nullopt), (optional<int64_t>, end, nullopt), (int64_t, step, 1))
WEFT_OP(Tensor, diagonal_scatter, (function, method), (const Tensor&, input), (const Tensor&, source),
        (int64_t, offset, 0), (int64_t, dim1, 0), (int64_t, dim2, 1))
WEFT_OP(Tensor, as_strided_scatter, (function, method), (const Tensor&, input), (const Tensor&, source),
        (IntArrayRef, shape), (IntArrayRef, strides), (optional<int64_t>, storage_offset, nullopt))
/// With `wrap`, the diagonal of a tall matrix starts again below each square, after a gap of one row.
WEFT_OP(const Tensor&, fill_diagonal_, (method), (const Tensor&, input), (const Scalar&, value), (bool, wrap, false))
// clang-format on
#endif
