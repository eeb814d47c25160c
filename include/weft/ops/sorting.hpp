// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Sorting: always stable, with NaN as the largest. A tuple holds the values, and their indices ----

WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (optional<bool>, stable), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(Tensor, argsort, (function, method, out), (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(Tensor, argsort, (function, method, out),
        (const Tensor&, input), (bool, stable), (int64_t, dim), (bool, descending))
WEFT_OP(detail::TwoTensors, topk, (function, method, two_outs),
        (const Tensor&, input), (int64_t, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))
WEFT_OP(detail::TwoTensors, topk_symint, (function, method),
        (const Tensor&, input), (const SymInt&, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))

WEFT_OP(Tensor, msort, (function, method, out), (const Tensor&, input))
/// `k` counts from 1.
WEFT_OP(detail::TwoTensors, kthvalue, (function, method, two_outs), (const Tensor&, input), (int64_t, k),
        (int64_t, dim, -1), (bool, keepdim, false))
/// Of an even count, the lower of the middle two. Here and in `quantile`, any NaN gives NaN.
WEFT_OP(Tensor, median, (function, method, out), (const Tensor&, input))
WEFT_OP(detail::TwoTensors, median, (function, method, two_outs), (const Tensor&, input), (int64_t, dim),
        (bool, keepdim, false))
/// `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest". A vector `q` gives the result's first dim.
WEFT_OP(Tensor, quantile, (function, method, out), (const Tensor&, input), (const Tensor&, q),
        (optional<int64_t>, dim, nullopt), (bool, keepdim, false), (std::string_view, interpolation, "linear"))
WEFT_OP(Tensor, quantile, (function, method, out), (const Tensor&, input), (double, q),
        (optional<int64_t>, dim, nullopt), (bool, keepdim, false), (std::string_view, interpolation, "linear"))
/// These pass over NaN.
WEFT_OP(Tensor, nanmedian, (function, method, out), (const Tensor&, input))
WEFT_OP(detail::TwoTensors, nanmedian, (function, method, two_outs), (const Tensor&, input), (int64_t, dim),
        (bool, keepdim, false))
WEFT_OP(Tensor, nanquantile, (function, method, out), (const Tensor&, input), (const Tensor&, q),
        (optional<int64_t>, dim, nullopt), (bool, keepdim, false), (std::string_view, interpolation, "linear"))
WEFT_OP(Tensor, nanquantile, (function, method, out), (const Tensor&, input), (double, q),
        (optional<int64_t>, dim, nullopt), (bool, keepdim, false), (std::string_view, interpolation, "linear"))
/// The smallest of the commonest elements, at its last place.
WEFT_OP(detail::TwoTensors, mode, (function, method, two_outs), (const Tensor&, input), (int64_t, dim, -1),
        (bool, keepdim, false))

// ---- Searching ----

/// Where each value would go in the last dim of the sorted `sequence`: before any equal elements, or with `right`,
/// after.
WEFT_OP(Tensor, searchsorted, (function, out), (const Tensor&, sequence), (const Operand&, values),
        (bool, out_int32, false), (bool, right, false), (optional<std::string_view>, side, nullopt),
        (const optional<Tensor>&, sorter, nullopt))
WEFT_OP(Tensor, bucketize, (function, out), (const Operand&, input), (const Tensor&, boundaries),
        (bool, out_int32, false), (bool, right, false))
WEFT_OP(Tensor, isin, (function, out), (const Tensor&, elements), (const Operand&, candidates),
        (bool, assume_unique, false), (bool, invert, false))
WEFT_OP(Tensor, isin, (function, out), (const Scalar&, element), (const Tensor&, candidates),
        (bool, assume_unique, false), (bool, invert, false))
/// Counts in equal bins. If `min` equals `max`, the range is the input's own, which is computed at the call.
WEFT_OP(Tensor, histc, (function, method, out), (const Tensor&, input), (int64_t, bins, 100), (const Scalar&, min, 0),
        (const Scalar&, max, 0))
/// The counts, or the sums of `weight`, and the bins' edges. With no range, the input's own is computed at the call.
WEFT_OP(detail::TwoTensors, histogram, (function, method, two_outs), (const Tensor&, input), (const Tensor&, edges),
        (const optional<Tensor>&, weight, nullopt), (bool, density, false))
WEFT_OP(detail::TwoTensors, histogram, (function, method, two_outs), (const Tensor&, input), (int64_t, bins, 100),
        (optional<ArrayRef<double>>, range, nullopt), (const optional<Tensor>&, weight, nullopt), (bool, density, false))

// clang-format on
#endif
