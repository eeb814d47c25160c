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
WEFT_OP(Tensor, nll_loss2d, (function, out), (const Tensor&, input), (const Tensor&, target),
        (const optional<Tensor>&, weight, nullopt), (int64_t, reduction, Reduction::Mean),
        (int64_t, ignore_index, -100))
WEFT_OP(Tensor, nll_loss_nd, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100))
/// `input` holds logits. `target` holds classes, as for `nll_loss`, or probabilities in the shape of `input`.
WEFT_OP(Tensor, cross_entropy_loss, (function),
        (const Tensor&, input), (const Tensor&, target), (const optional<Tensor>&, weight, nullopt),
        (int64_t, reduction, Reduction::Mean), (int64_t, ignore_index, -100), (double, label_smoothing, 0))

/// `full` adds Stirling's approximation of log(target!).
WEFT_OP(Tensor, poisson_nll_loss, (function), (const Tensor&, input), (const Tensor&, target), (bool, log_input),
        (bool, full), (double, eps), (int64_t, reduction))
/// Connectionist temporal classification. `log_probs` is [T, N, C] or [T, C], and `targets` are rows of [N, S] or are
/// joined in one vector. As in PyTorch, the gradient assumes that `log_probs` come from a `log_softmax`.
WEFT_OP(Tensor, ctc_loss, (function), (const Tensor&, log_probs), (const Tensor&, targets),
        (IntArrayRef, input_lengths), (IntArrayRef, target_lengths), (int64_t, blank, 0),
        (int64_t, reduction, Reduction::Mean), (bool, zero_infinity, false))
/// The lengths are read at the call.
WEFT_OP(Tensor, ctc_loss, (function), (const Tensor&, log_probs), (const Tensor&, targets),
        (const Tensor&, input_lengths), (const Tensor&, target_lengths), (int64_t, blank, 0),
        (int64_t, reduction, Reduction::Mean), (bool, zero_infinity, false))

// ---- Margin losses. In the first four, each target is 1 or -1 ----

WEFT_OP(Tensor, soft_margin_loss, (function, out), (const Tensor&, input), (const Tensor&, target),
        (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, hinge_embedding_loss, (function), (const Tensor&, input), (const Tensor&, target), (double, margin, 1),
        (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, margin_ranking_loss, (function), (const Tensor&, input1), (const Tensor&, input2),
        (const Tensor&, target), (double, margin, 0), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, cosine_embedding_loss, (function), (const Tensor&, input1), (const Tensor&, input2),
        (const Tensor&, target), (double, margin, 0), (int64_t, reduction, Reduction::Mean))
WEFT_OP(Tensor, triplet_margin_loss, (function), (const Tensor&, anchor), (const Tensor&, positive),
        (const Tensor&, negative), (double, margin, 1), (double, p, 2), (double, eps, 1e-6), (bool, swap, false),
        (int64_t, reduction, Reduction::Mean))
/// `input` is [N, C] or [C], and `target` has a class for each row. `p` is 1 or 2.
WEFT_OP(Tensor, multi_margin_loss, (function, out), (const Tensor&, input), (const Tensor&, target),
        (const Scalar&, p, 1),
        (const Scalar&, margin, 1), (const optional<Tensor>&, weight, nullopt), (int64_t, reduction, Reduction::Mean))
/// Each row of `target` lists classes, up to its first -1.
WEFT_OP(Tensor, multilabel_margin_loss, (function, out), (const Tensor&, input), (const Tensor&, target),
        (int64_t, reduction, Reduction::Mean))
// clang-format on
#endif
