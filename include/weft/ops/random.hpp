// Part of the list of ops: see schema.hpp. Included by itself, it declares the ops.
#ifndef WEFT_OP
#include "weft/ops/operators.hpp"
#else
// clang-format off

// ---- Random tensors. Each call takes its own stream, so its draws do not depend on when or how they are computed ----

WEFT_OP(Tensor, rand, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn, (function), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, rand_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn_symint, (function), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, rand_like, (function), (const Tensor&, input), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randn_like, (function), (const Tensor&, input), (const TensorOptions&, options, {}))
/// Uniform integers in [low, high); int64 unless `options` names a dtype.
WEFT_OP(Tensor, randint, (function),
        (int64_t, low), (int64_t, high), (IntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randint_symint, (function),
        (int64_t, low), (int64_t, high), (SymIntArrayRef, shape), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randint_like, (function),
        (const Tensor&, input), (int64_t, low), (int64_t, high), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, randperm, (function), (int64_t, n), (const TensorOptions&, options, {}))
WEFT_OP(Tensor, normal, (function), (double, mean), (double, std), (IntArrayRef, shape),
        (const optional<Generator>&, generator, nullopt), (const TensorOptions&, options, {}))
/// One draw for each element of `mean` and `std`, which broadcast.
WEFT_OP(Tensor, normal, (function, out), (const Operand&, mean), (const Operand&, std, 1),
        (const optional<Generator>&, generator, nullopt))
/// Ones with the probabilities that `input` holds, or with probability `p`.
WEFT_OP(Tensor, bernoulli, (function, method, out), (const Tensor&, input),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(Tensor, bernoulli, (function, method, out), (const Tensor&, input), (double, p),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(Tensor, bernoulli, (function, out), (const Tensor&, input), (const Tensor&, p),
        (const optional<Generator>&, generator, nullopt))
/// Draws int64 indices into the last dim, in proportion to its weights.
WEFT_OP(Tensor, multinomial, (function, method, out),
        (const Tensor&, input), (int64_t, num_samples), (bool, replacement, false),
        (const optional<Generator>&, generator, nullopt))
/// The host draws these two, so they do not fuse, and a bad parameter throws at the next read.
WEFT_OP(Tensor, poisson, (function), (const Tensor&, rates), (const optional<Generator>&, generator, nullopt))
WEFT_OP(Tensor, binomial, (function), (const Tensor&, counts), (const Tensor&, probabilities),
        (const optional<Generator>&, generator, nullopt))

// ---- Ops that exist only in place ----

WEFT_OP(const Tensor&, copy_, (method), (const Tensor&, input), (const Tensor&, source))
WEFT_OP(const Tensor&, fill_, (function, method), (const Tensor&, input), (const Operand&, value))
WEFT_OP(const Tensor&, zero_, (function, method), (const Tensor&, input))
WEFT_OP(const Tensor&, index_put_, (method), (const Tensor&, input), (ArrayRef<indexing::TensorIndex>, indices),
        (const Operand&, value), (bool, accumulate, false))
WEFT_OP(const Tensor&, uniform_, (method), (const Tensor&, input), (double, from, 0), (double, to, 1),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(const Tensor&, normal_, (method), (const Tensor&, input), (double, mean, 0), (double, std, 1),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(const Tensor&, bernoulli_, (method), (const Tensor&, input), (const Operand&, p, 0.5),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(const Tensor&, exponential_, (method), (const Tensor&, input), (double, lambda, 1),
        (const optional<Generator>&, generator, nullopt))
/// With no end, it draws up to the largest whole number that the dtype counts to.
WEFT_OP(const Tensor&, random_, (method), (const Tensor&, input), (int64_t, from), (optional<int64_t>, to),
        (const optional<Generator>&, generator, nullopt))

/// The exponential of a normal draw with this mean and deviation.
WEFT_OP(const Tensor&, log_normal_, (method), (const Tensor&, input), (double, mean, 1), (double, std, 2),
        (const optional<Generator>&, generator, nullopt))
WEFT_OP(const Tensor&, cauchy_, (method), (const Tensor&, input), (double, median, 0), (double, sigma, 1),
        (const optional<Generator>&, generator, nullopt))
/// The number of trials up to the first success.
WEFT_OP(const Tensor&, geometric_, (method), (const Tensor&, input), (double, p),
        (const optional<Generator>&, generator, nullopt))
// clang-format on
#endif
