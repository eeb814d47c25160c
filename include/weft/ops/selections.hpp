// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Selections: their sizes depend on values, and stay lazy. See docs/sizes.md ----

WEFT_OP(Tensor, masked_select, (function, method, out), (const Tensor&, input), (const Tensor&, mask))
WEFT_OP(Tensor, masked_scatter, (function, method, partial_method_),
        (const Tensor&, input), (const Tensor&, mask), (const Tensor&, source))
WEFT_OP(Tensor, nonzero, (function, method, out), (const Tensor&, input))
WEFT_OP(Tensor, argwhere, (function, method), (const Tensor&, input))
/// Both give the columns of `nonzero()`.
WEFT_OP(std::vector<Tensor>, nonzero_numpy, (function, method), (const Tensor&, input))
WEFT_OP(std::vector<Tensor>, where, (function), (const Tensor&, condition))
WEFT_OP(Tensor, bincount, (function, method),
        (const Tensor&, input), (const optional<Tensor>&, weights, {}), (int64_t, minlength, 0))
WEFT_OP(Tensor, repeat_interleave, (function, method), (const Tensor&, input), (const Tensor&, repeats),
        (optional<int64_t>, dim, nullopt), (optional<int64_t>, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave, (function, method), (const Tensor&, input), (int64_t, repeats),
        (optional<int64_t>, dim, nullopt), (optional<int64_t>, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave_symint, (method), (const Tensor&, input), (const Tensor&, repeats),
        (optional<int64_t>, dim, nullopt), (const optional<SymInt>&, output_size, nullopt))
WEFT_OP(Tensor, repeat_interleave_symint, (method), (const Tensor&, input), (const SymInt&, repeats),
        (optional<int64_t>, dim, nullopt), (const optional<SymInt>&, output_size, nullopt))
/// Each position i of the vector `repeats`, `repeats[i]` times.
WEFT_OP(Tensor, repeat_interleave, (function), (const Tensor&, repeats), (optional<int64_t>, output_size, nullopt))
/// Always sorted. Here and below, every NaN is distinct, and there is no gradient.
WEFT_OP(Tensor, unique, (function), (const Tensor&, input))
/// The tuples hold the distinct elements, the position among those of each of the input's, and how often each occurs.
/// A part that is not asked for is empty.
// NOLINTBEGIN(readability-identifier-naming): libtorch's names.
WEFT_OP(detail::TwoTensors, _unique, (function),
        (const Tensor&, input), (bool, sorted, true), (bool, return_inverse, false))
WEFT_OP(detail::ThreeTensors, _unique2, (function),
        (const Tensor&, input), (bool, sorted, true), (bool, return_inverse, false), (bool, return_counts, false))
// NOLINTEND(readability-identifier-naming)
/// The distinct slices along `dim`, in dictionary order.
WEFT_OP(detail::ThreeTensors, unique_dim, (function), (const Tensor&, input), (int64_t, dim), (bool, sorted, true),
        (bool, return_inverse, false), (bool, return_counts, false))
/// One of each run of equal elements, or of equal slices along `dim`.
WEFT_OP(detail::ThreeTensors, unique_consecutive, (function), (const Tensor&, input), (bool, return_inverse, false),
        (bool, return_counts, false), (optional<int64_t>, dim, nullopt))

// clang-format on
#endif
