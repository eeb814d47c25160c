// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Dropout ----

/// If `train` holds, zeroes each element with probability `p`, and scales the others by 1 / (1 - p). The mask is a
/// function of each element's position, so it fuses, forward and backward.
WEFT_OP(Tensor, dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))
/// The same, for each whole channel of an input of shape [N, C, ...].
WEFT_OP(Tensor, feature_dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))

/// For SELU networks: these two keep the mean at 0 and the variance at 1.
WEFT_OP(Tensor, alpha_dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))
WEFT_OP(Tensor, feature_alpha_dropout, (function, function_), (const Tensor&, input), (double, p), (bool, train))
// clang-format on
#endif
