// Attention.
#pragma once

#include "weft/tensor.hpp"

namespace weft {

/// softmax(query × keyᵀ × scale + mask) × value, for a query of [..., L, E], keys of [..., S, E] and values of
/// [..., S, V]. `scale` is 1 / sqrt(E) by default. A bool `attn_mask` marks the pairs that take part, and any other is
/// added. A query that sees no key gives zeros. With `enable_gqa`, keys and values may have fewer heads, in dim -3.
///
/// Long sequences go a block of rows at a time, forward and backward, so their L×S scores are never stored. The
/// exception is a mask that requires grad.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const optional<Tensor>& attn_mask = {}, double dropout_p = 0,
                                    bool is_causal = false, optional<double> scale = nullopt, bool enable_gqa = false);

}  // namespace weft
