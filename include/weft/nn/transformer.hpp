// The transformer of Vaswani and others, with a norm after each residual sum. Sequences are [length, batch, features],
// and the masks are those of `MultiheadAttention`.
#pragma once

#include "weft/nn/attention.hpp"
#include "weft/nn/containers.hpp"
#include "weft/nn/dropout.hpp"
#include "weft/nn/normalization.hpp"

namespace weft::nn {

using activation_t = std::variant<enumtype::kReLU, enumtype::kGELU, std::function<Tensor(const Tensor&)>>;

struct TransformerEncoderLayerOptions {
  TransformerEncoderLayerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}

  WEFT_ARG(int64_t, d_model);
  WEFT_ARG(int64_t, nhead);
  WEFT_ARG(int64_t, dim_feedforward) = 2048;
  WEFT_ARG(double, dropout) = 0.1;
  WEFT_ARG(activation_t, activation) = kReLU;
};
using TransformerDecoderLayerOptions = TransformerEncoderLayerOptions;

namespace detail {

/// The parts that an encoder's layer and a decoder's both have.
class TransformerLayer : public Module {
 public:
  explicit TransformerLayer(TransformerEncoderLayerOptions layer_options) : options(std::move(layer_options)) {}

  void reset_parameters();

  TransformerEncoderLayerOptions options;
  MultiheadAttention self_attn{nullptr};
  Linear linear1{nullptr};
  Dropout dropout{nullptr};
  Linear linear2{nullptr};
  LayerNorm norm1{nullptr};
  LayerNorm norm2{nullptr};
  Dropout dropout1{nullptr};
  Dropout dropout2{nullptr};

 protected:
  MultiheadAttention add_attention(const char* name);
  LayerNorm add_norm(const char* name);
  Dropout add_dropout(const char* name);
  void add_feed_forward();
  Tensor feed_forward(const Tensor& input) const;
};

class LayerStack : public Module {
 public:
  ModuleList layers{nullptr};
  AnyModule norm;

 protected:
  void add_clones(const Module& layer, int64_t count, const AnyModule& last_norm);
  void reset_norm(const AnyModule& last_norm);
  Tensor normalized(const Tensor& output) const;
};

}  // namespace detail

class TransformerEncoderLayerImpl : public detail::Cloning<TransformerEncoderLayerImpl, detail::TransformerLayer> {
 public:
  TransformerEncoderLayerImpl(int64_t d_model, int64_t nhead);
  explicit TransformerEncoderLayerImpl(TransformerEncoderLayerOptions layer_options);

  void reset();
  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {}) const;
};
WEFT_MODULE(TransformerEncoderLayer);

class TransformerDecoderLayerImpl : public detail::Cloning<TransformerDecoderLayerImpl, detail::TransformerLayer> {
 public:
  TransformerDecoderLayerImpl(int64_t d_model, int64_t nhead);
  explicit TransformerDecoderLayerImpl(TransformerDecoderLayerOptions layer_options);

  void reset();
  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {}) const;

  MultiheadAttention multihead_attn{nullptr};
  LayerNorm norm3{nullptr};
  Dropout dropout3{nullptr};
};
WEFT_MODULE(TransformerDecoderLayer);

struct TransformerEncoderOptions {
  TransformerEncoderOptions(TransformerEncoderLayer encoder_layer, int64_t num_layers)
      : encoder_layer_(std::move(encoder_layer)), num_layers_(num_layers) {}
  TransformerEncoderOptions(const TransformerEncoderLayerOptions& layer_options, int64_t num_layers);

  /// Each layer starts as a clone of it.
  WEFT_ARG(TransformerEncoderLayer, encoder_layer);
  WEFT_ARG(int64_t, num_layers);
  /// If given, a clone of it follows the last layer.
  WEFT_ARG(AnyModule, norm);
};

class TransformerEncoderImpl : public detail::Cloning<TransformerEncoderImpl, detail::LayerStack> {
 public:
  TransformerEncoderImpl(TransformerEncoderLayer encoder_layer, int64_t num_layers);
  explicit TransformerEncoderImpl(TransformerEncoderOptions stack_options);

  void reset();
  void reset_parameters();
  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {}) const;

  TransformerEncoderOptions options;
};
WEFT_MODULE(TransformerEncoder);

struct TransformerDecoderOptions {
  TransformerDecoderOptions(TransformerDecoderLayer decoder_layer, int64_t num_layers)
      : decoder_layer_(std::move(decoder_layer)), num_layers_(num_layers) {}
  TransformerDecoderOptions(const TransformerDecoderLayerOptions& layer_options, int64_t num_layers);

  /// Each layer starts as a clone of it.
  WEFT_ARG(TransformerDecoderLayer, decoder_layer);
  WEFT_ARG(int64_t, num_layers);
  /// If given, a clone of it follows the last layer.
  WEFT_ARG(AnyModule, norm);
};

class TransformerDecoderImpl : public detail::Cloning<TransformerDecoderImpl, detail::LayerStack> {
 public:
  TransformerDecoderImpl(TransformerDecoderLayer decoder_layer, int64_t num_layers);
  explicit TransformerDecoderImpl(TransformerDecoderOptions stack_options);

  void reset();
  void reset_parameters();
  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {}) const;

  TransformerDecoderOptions options;
};
WEFT_MODULE(TransformerDecoder);

struct TransformerOptions {
  TransformerOptions() = default;
  TransformerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}
  TransformerOptions(int64_t d_model, int64_t nhead, int64_t num_encoder_layers, int64_t num_decoder_layers)
      : d_model_(d_model),
        nhead_(nhead),
        num_encoder_layers_(num_encoder_layers),
        num_decoder_layers_(num_decoder_layers) {}

  WEFT_ARG(int64_t, d_model) = 512;
  WEFT_ARG(int64_t, nhead) = 8;
  WEFT_ARG(int64_t, num_encoder_layers) = 6;
  WEFT_ARG(int64_t, num_decoder_layers) = 6;
  WEFT_ARG(int64_t, dim_feedforward) = 2048;
  WEFT_ARG(double, dropout) = 0.1;
  WEFT_ARG(activation_t, activation) = kReLU;
  WEFT_ARG(AnyModule, custom_encoder);
  WEFT_ARG(AnyModule, custom_decoder);
};

class TransformerImpl : public detail::Cloning<TransformerImpl, Module> {
 public:
  explicit TransformerImpl(TransformerOptions transformer_options = {});

  void reset();
  /// Draws every matrix by `xavier_uniform_`.
  void reset_parameters();
  Tensor forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask = {}, const Tensor& tgt_mask = {},
                 const Tensor& memory_mask = {}, const Tensor& src_key_padding_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {}) const;

  /// A causal mask: zeros, with minus infinity above the diagonal.
  static Tensor generate_square_subsequent_mask(int64_t size);

  TransformerOptions options;
  AnyModule encoder;
  AnyModule decoder;
};
WEFT_MODULE(Transformer);

}  // namespace weft::nn
