// Attention with several heads, as a function and as a module. Sequences are [length, batch, features].
#pragma once

#include "weft/nn/layer.hpp"
#include "weft/nn/linear.hpp"
#include "weft/ops/attention.hpp"

namespace weft::nn {

struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(int64_t embed_dim, int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads), kdim_(embed_dim), vdim_(embed_dim) {}

  WEFT_ARG(int64_t, embed_dim);
  WEFT_ARG(int64_t, num_heads);
  WEFT_ARG(double, dropout) = 0;
  WEFT_ARG(bool, bias) = true;
  /// Whether to append a learned key and value.
  WEFT_ARG(bool, add_bias_kv) = false;
  /// Whether to append a key and a value of zeros.
  WEFT_ARG(bool, add_zero_attn) = false;
  /// The features of the keys and of the values.
  WEFT_ARG(int64_t, kdim);
  WEFT_ARG(int64_t, vdim);
};

std::string describe(const MultiheadAttentionOptions& options);

namespace functional {

struct MultiheadAttentionForwardFuncOptions {
  MultiheadAttentionForwardFuncOptions(int64_t embed_dim_to_check, int64_t num_heads, Tensor in_proj_weight,
                                       Tensor in_proj_bias, Tensor bias_k, Tensor bias_v, bool add_zero_attn,
                                       double dropout_p, Tensor out_proj_weight, Tensor out_proj_bias);

  WEFT_ARG(int64_t, embed_dim_to_check);
  WEFT_ARG(int64_t, num_heads);
  WEFT_ARG(Tensor, in_proj_weight);
  WEFT_ARG(Tensor, in_proj_bias);
  WEFT_ARG(Tensor, bias_k);
  WEFT_ARG(Tensor, bias_v);
  WEFT_ARG(bool, add_zero_attn);
  WEFT_ARG(double, dropout_p);
  WEFT_ARG(Tensor, out_proj_weight);
  WEFT_ARG(Tensor, out_proj_bias);
  WEFT_ARG(bool, training) = true;
  WEFT_ARG(Tensor, key_padding_mask);
  WEFT_ARG(bool, need_weights) = true;
  WEFT_ARG(Tensor, attn_mask);
  WEFT_ARG(bool, use_separate_proj_weight) = false;
  WEFT_ARG(Tensor, q_proj_weight);
  WEFT_ARG(Tensor, k_proj_weight);
  WEFT_ARG(Tensor, v_proj_weight);
  WEFT_ARG(bool, average_attn_weights) = true;
};

std::tuple<Tensor, Tensor> multi_head_attention_forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                        const MultiheadAttentionForwardFuncOptions& options);
using weft::scaled_dot_product_attention;

}  // namespace functional

class MultiheadAttentionImpl
    : public detail::Cloning<MultiheadAttentionImpl, detail::Layer<MultiheadAttentionOptions>> {
 public:
  MultiheadAttentionImpl(int64_t embed_dim, int64_t num_heads)
      : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}
  explicit MultiheadAttentionImpl(const MultiheadAttentionOptions& attention_options);

  void reset() override;
  /// Draws the input projections and the learned key and value afresh, and clears the biases.
  void _reset_parameters();  // NOLINT(readability-identifier-naming): libtorch's name.

  /// The output, and the weights as [batch, queries, keys], or with a dim of heads unless they are averaged. Weights
  /// that nothing reads are not computed, unless dropout is at work.
  ///
  /// `key_padding_mask` is [batch, keys], and `attn_mask` is [queries, keys] or [batch × heads, queries, keys].
  /// A floating mask is added to the scores, and any other marks what is left out.
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {}, bool average_attn_weights = true) const;

  /// The three projections in one, if keys and values have `embed_dim` features. Otherwise they are the next three.
  Tensor in_proj_weight;
  Tensor q_proj_weight;
  Tensor k_proj_weight;
  Tensor v_proj_weight;
  Tensor in_proj_bias;
  Tensor bias_k;
  Tensor bias_v;
  Linear out_proj{nullptr};
  int64_t head_dim = 0;
};
WEFT_MODULE(MultiheadAttention);

}  // namespace weft::nn
