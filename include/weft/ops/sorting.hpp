// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Sorting: always stable, with NaN as the largest. A tuple holds the values, and their indices ----

WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(detail::TwoTensors, sort, (function, method, two_outs),
        (const Tensor&, input), (optional<bool>, stable), (int64_t, dim), (bool, descending))
WEFT_OP(Tensor, argsort, (function, method), (const Tensor&, input), (int64_t, dim, -1), (bool, descending, false))
WEFT_OP(Tensor, argsort, (function, method, out),
        (const Tensor&, input), (bool, stable), (int64_t, dim), (bool, descending))
WEFT_OP(detail::TwoTensors, topk, (function, method, two_outs),
        (const Tensor&, input), (int64_t, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))
WEFT_OP(detail::TwoTensors, topk_symint, (function, method),
        (const Tensor&, input), (const SymInt&, k), (int64_t, dim, -1), (bool, largest, true), (bool, sorted, true))

// clang-format on
#endif
