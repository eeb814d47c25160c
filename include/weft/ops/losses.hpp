// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Losses ----

WEFT_OP(Tensor, mse_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, l1_loss, (function),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean))
/// Quadratic for errors below `beta`, and beyond it linear with a slope of 1.
WEFT_OP(Tensor, smooth_l1_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean), (double, beta, 1))
/// Half the squared error below `delta`, and beyond it linear.
WEFT_OP(Tensor, huber_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (int64_t, reduction, Reduction::Mean), (double, delta, 1))
/// `input` and `target` hold probabilities, in one shape. Each logarithm is at least -100.
WEFT_OP(Tensor, binary_cross_entropy, (function, out), (const Tensor&, input), (const Tensor&, target),
        (const optional<Tensor>&, weight, {}), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, binary_cross_entropy_with_logits, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, {}),
        (const optional<Tensor>&, pos_weight, {}), (int64_t, reduction, Reduction::Mean))
/// `input` holds log-probabilities, and `target` probabilities, or their logarithms if `log_target` holds.
WEFT_OP(Tensor, kl_div, (function), (const Tensor&, input), (const Tensor&, target),
        (int64_t, reduction, Reduction::Mean), (bool, log_target, false))
/// `input` holds log-probabilities, as [C] or [N, C, ...]; `target` holds int64 classes, as [] or [N, ...].
WEFT_OP(Tensor, nll_loss, (function, out),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100))
WEFT_OP(Tensor, nll_loss_nd, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100))
/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
WEFT_OP(Tensor, cross_entropy_loss, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100), (double, label_smoothing, 0))

// clang-format on
#endif
