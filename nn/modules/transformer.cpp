#include "weft/nn/transformer.hpp"

#include <limits>

#include "weft/core.hpp"
#include "weft/nn/init.hpp"

namespace weft::nn {
namespace {

Tensor attend(const MultiheadAttention& attention, const Tensor& queries, const Tensor& source, const Tensor& mask,
              const Tensor& padding) {
  return std::get<0>(attention->forward(queries, source, source, padding, /*need_weights=*/false, mask));
}

}  // namespace

namespace detail {

MultiheadAttention TransformerLayer::add_attention(const char* name) {
  return register_module(
      name,
      MultiheadAttention(MultiheadAttentionOptions(options.d_model(), options.nhead()).dropout(options.dropout())));
}

LayerNorm TransformerLayer::add_norm(const char* name) {
  return register_module(name, LayerNorm(LayerNormOptions({options.d_model()})));
}

Dropout TransformerLayer::add_dropout(const char* name) { return register_module(name, Dropout(options.dropout())); }

void TransformerLayer::add_feed_forward() {
  linear1 = register_module("linear1", Linear(options.d_model(), options.dim_feedforward()));
  dropout = add_dropout("dropout");
  linear2 = register_module("linear2", Linear(options.dim_feedforward(), options.d_model()));
}

void TransformerLayer::reset_parameters() {
  for (const std::shared_ptr<Module>& child : children()) {
    if (auto* const attention = child->as<MultiheadAttention>()) attention->_reset_parameters();
    if (auto* const linear = child->as<Linear>()) linear->reset_parameters();
    if (auto* const norm = child->as<LayerNorm>()) norm->reset_parameters();
  }
}

Tensor TransformerLayer::feed_forward(const Tensor& input) const {
  Tensor hidden = linear1->forward(input);
  if (const auto* const own = std::get_if<std::function<Tensor(const Tensor&)>>(&options.activation())) {
    hidden = (*own)(hidden);
  } else {
    hidden = std::holds_alternative<enumtype::kGELU>(options.activation()) ? gelu(hidden) : relu(hidden);
  }
  return linear2->forward(dropout->forward(hidden));
}

void LayerStack::add_clones(const Module& layer, int64_t count, const AnyModule& last_norm) {
  layers = register_module("layers", ModuleList());
  for (int64_t i = 0; i < count; ++i) layers->push_back(layer.clone());
  norm = AnyModule();
  reset_norm(last_norm);
}

void LayerStack::reset_norm(const AnyModule& last_norm) {
  if (!norm.is_empty()) unregister_module("norm");
  norm = last_norm.clone();
  if (!norm.is_empty()) register_module("norm", norm.ptr());
}

Tensor LayerStack::normalized(const Tensor& output) const { return norm.is_empty() ? output : norm.forward(output); }

}  // namespace detail

TransformerEncoderLayerImpl::TransformerEncoderLayerImpl(TransformerEncoderLayerOptions layer_options)
    : Cloning(std::move(layer_options)) {
  reset();
}

TransformerEncoderLayerImpl::TransformerEncoderLayerImpl(int64_t d_model, int64_t nhead)
    : TransformerEncoderLayerImpl(TransformerEncoderLayerOptions(d_model, nhead)) {}

// Here and in the decoder, the order is libtorch's, since an optimizer's saved state goes by position.
void TransformerEncoderLayerImpl::reset() {
  self_attn = add_attention("self_attn");
  add_feed_forward();
  norm1 = add_norm("norm1");
  norm2 = add_norm("norm2");
  dropout1 = add_dropout("dropout1");
  dropout2 = add_dropout("dropout2");
}

Tensor TransformerEncoderLayerImpl::forward(const Tensor& src, const Tensor& src_mask,
                                            const Tensor& src_key_padding_mask) const {
  const auto scope = forward_scope();
  const Tensor mixed =
      norm1->forward(src + dropout1->forward(attend(self_attn, src, src, src_mask, src_key_padding_mask)));
  return norm2->forward(mixed + dropout2->forward(feed_forward(mixed)));
}

TransformerDecoderLayerImpl::TransformerDecoderLayerImpl(TransformerDecoderLayerOptions layer_options)
    : Cloning(std::move(layer_options)) {
  reset();
}

TransformerDecoderLayerImpl::TransformerDecoderLayerImpl(int64_t d_model, int64_t nhead)
    : TransformerDecoderLayerImpl(TransformerDecoderLayerOptions(d_model, nhead)) {}

void TransformerDecoderLayerImpl::reset() {
  self_attn = add_attention("self_attn");
  multihead_attn = add_attention("multihead_attn");
  add_feed_forward();
  norm1 = add_norm("norm1");
  norm2 = add_norm("norm2");
  norm3 = add_norm("norm3");
  dropout1 = add_dropout("dropout1");
  dropout2 = add_dropout("dropout2");
  dropout3 = add_dropout("dropout3");
}

Tensor TransformerDecoderLayerImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                            const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                            const Tensor& memory_key_padding_mask) const {
  const auto scope = forward_scope();
  const Tensor own =
      norm1->forward(tgt + dropout1->forward(attend(self_attn, tgt, tgt, tgt_mask, tgt_key_padding_mask)));
  const Tensor mixed = norm2->forward(
      own + dropout2->forward(attend(multihead_attn, own, memory, memory_mask, memory_key_padding_mask)));
  return norm3->forward(mixed + dropout3->forward(feed_forward(mixed)));
}

TransformerEncoderOptions::TransformerEncoderOptions(const TransformerEncoderLayerOptions& layer_options,
                                                     int64_t num_layers)
    : encoder_layer_(layer_options), num_layers_(num_layers) {}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderOptions stack_options)
    : options(std::move(stack_options)) {
  reset();
}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderLayer encoder_layer, int64_t num_layers)
    : TransformerEncoderImpl(TransformerEncoderOptions(std::move(encoder_layer), num_layers)) {}

void TransformerEncoderImpl::reset() { add_clones(*options.encoder_layer(), options.num_layers(), options.norm()); }

void TransformerEncoderImpl::reset_parameters() {
  for (const auto& layer : *layers) layer->as<TransformerEncoderLayerImpl>()->reset_parameters();
  reset_norm(options.norm());
}

Tensor TransformerEncoderImpl::forward(const Tensor& src, const Tensor& src_mask,
                                       const Tensor& src_key_padding_mask) const {
  const auto scope = forward_scope();
  Tensor output = src;
  for (const auto& layer : *layers)
    output = layer->as<TransformerEncoderLayerImpl>()->forward(output, src_mask, src_key_padding_mask);
  return normalized(output);
}

TransformerDecoderOptions::TransformerDecoderOptions(const TransformerDecoderLayerOptions& layer_options,
                                                     int64_t num_layers)
    : decoder_layer_(layer_options), num_layers_(num_layers) {}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderOptions stack_options)
    : options(std::move(stack_options)) {
  reset();
}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderLayer decoder_layer, int64_t num_layers)
    : TransformerDecoderImpl(TransformerDecoderOptions(std::move(decoder_layer), num_layers)) {}

void TransformerDecoderImpl::reset() { add_clones(*options.decoder_layer(), options.num_layers(), options.norm()); }

void TransformerDecoderImpl::reset_parameters() {
  for (const auto& layer : *layers) layer->as<TransformerDecoderLayerImpl>()->reset_parameters();
  reset_norm(options.norm());
}

Tensor TransformerDecoderImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                       const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                       const Tensor& memory_key_padding_mask) const {
  const auto scope = forward_scope();
  Tensor output = tgt;
  for (const auto& layer : *layers)
    output = layer->as<TransformerDecoderLayerImpl>()->forward(output, memory, tgt_mask, memory_mask,
                                                               tgt_key_padding_mask, memory_key_padding_mask);
  return normalized(output);
}

TransformerImpl::TransformerImpl(TransformerOptions transformer_options) : options(std::move(transformer_options)) {
  reset();
}

void TransformerImpl::reset() {
  TransformerEncoderLayerOptions layer(options.d_model(), options.nhead());
  layer.dim_feedforward(options.dim_feedforward()).dropout(options.dropout()).activation(options.activation());
  const AnyModule norm(LayerNorm(LayerNormOptions({options.d_model()})));
  encoder = options.custom_encoder().clone();
  decoder = options.custom_decoder().clone();
  if (encoder.is_empty())
    encoder = TransformerEncoder(TransformerEncoderOptions(layer, options.num_encoder_layers()).norm(norm)).ptr();
  if (decoder.is_empty())
    decoder = TransformerDecoder(TransformerDecoderOptions(layer, options.num_decoder_layers()).norm(norm)).ptr();
  register_module("encoder", encoder.ptr());
  register_module("decoder", decoder.ptr());
  reset_parameters();
}

void TransformerImpl::reset_parameters() {
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() > 1) init::xavier_uniform_(parameter);
  }
}

Tensor TransformerImpl::forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask, const Tensor& tgt_mask,
                                const Tensor& memory_mask, const Tensor& src_key_padding_mask,
                                const Tensor& tgt_key_padding_mask, const Tensor& memory_key_padding_mask) const {
  const auto scope = forward_scope();
  WEFT_CHECK(src.dim() == 3 && tgt.dim() == 3 && src.size(1) == tgt.size(1) && src.size(2) == options.d_model() &&
                 tgt.size(2) == options.d_model(),
             "Transformer: needs shapes [S, N, ", options.d_model(), "] and [T, N, ", options.d_model(), "], but got ",
             src.sizes(), " and ", tgt.sizes());
  const Tensor memory = encoder.forward(src, src_mask, src_key_padding_mask);
  return decoder.forward(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask);
}

Tensor TransformerImpl::generate_square_subsequent_mask(int64_t size) {
  return full({size, size}, -std::numeric_limits<double>::infinity()).triu(1);
}

}  // namespace weft::nn
