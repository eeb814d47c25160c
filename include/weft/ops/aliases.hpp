// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- NumPy's names for other ops ----

WEFT_OP(Tensor, absolute, (function, method, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, negative, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, fix, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arcsin, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arccos, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arctan, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arcsinh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arccosh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, arctanh, (function, method, function_, method_, out), (const Tensor&, input))
WEFT_OP(Tensor, multiply, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, divide, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, divide, (function, method, method_, out), (const Tensor&, input), (const Operand&, other),
        (optional<std::string_view>, rounding_mode))
WEFT_OP(Tensor, true_divide, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, greater, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, greater_equal, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, less, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, less_equal, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, not_equal, (function, method, method_, out), (const Tensor&, input), (const Operand&, other))
WEFT_OP(Tensor, subtract, (function, method, method_, out), (const Tensor&, input), (const Operand&, other),
        (const Scalar&, alpha, 1))
WEFT_OP(Tensor, arctan2, (function, method, method_, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, swapaxes, (function, method, view_method_),
        (const Tensor&, input), (int64_t, dim0), (int64_t, dim1))
WEFT_OP(Tensor, swapdims, (function, method, view_method_),
        (const Tensor&, input), (int64_t, dim0), (int64_t, dim1))
WEFT_OP(Tensor, moveaxis, (function, method), (const Tensor&, input), (int64_t, source), (int64_t, destination))
WEFT_OP(Tensor, moveaxis, (function, method), (const Tensor&, input), (IntArrayRef, sources), (IntArrayRef, destinations))
WEFT_OP(Tensor, broadcast_to, (function, method), (const Tensor&, input), (IntArrayRef, shape))
WEFT_OP(Tensor, concatenate, (function, out), (TensorList, tensors), (int64_t, dim, 0))
WEFT_OP(Tensor, row_stack, (function, out), (TensorList, tensors))
WEFT_OP(Tensor, ger, (function, method, out), (const Tensor&, input), (const Tensor&, other))
WEFT_OP(Tensor, positive, (function, method), (const Tensor&, input))
WEFT_OP(Tensor, alias, (function, method), (const Tensor&, input))

// clang-format on
#endif
