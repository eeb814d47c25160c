#include "examples/finetune/layers.hpp"

#include <cmath>

namespace finetune {
namespace {

// LoRA's alpha divided by its rank.
constexpr double kAdapterScale = 2;

}  // namespace

Weights Weights::operator/(const std::string& name) const {
  Weights nested = *this;
  nested.prefix_ += name + '.';
  return nested;
}

Tensor Weights::take(const std::string& name, weft::IntArrayRef shape) const {
  const Tensor* const tensor = tensors_->find(prefix_ + name);
  WEFT_CHECK(tensor != nullptr, "the model's weights have no '", prefix_, name, '\'');
  WEFT_CHECK(tensor->sizes() == shape && tensor->is_floating_point(), "the model's '", prefix_, name, "' is ",
             tensor->scalar_type(), tensor->sizes(), ", but its config.json needs floats of shape ", shape);
  return tensor->detach().to(method_.device);
}

Tensor Weights::add_to(nn::Module& module, const std::string& name, weft::IntArrayRef shape) const {
  const Tensor tensor = take(name, shape).to(weft::kFloat32);
  weft::eval({tensor});
  return module.register_parameter(name, tensor, method_.is_full());
}

ProjectionImpl::ProjectionImpl(const Weights& weights, int64_t inputs, int64_t outputs, Options options)
    : is_transposed_(options.is_transposed) {
  const Method& method = weights.method();
  Tensor weight = weights.take("weight", is_transposed_ ? std::vector{inputs, outputs} : std::vector{outputs, inputs});
  if (method.base == weft::kInt8) {
    const Tensor wide = weight.to(weft::kFloat32);
    scales_ = register_buffer("scales", wide.abs().amax(is_transposed_ ? 0 : 1, true).clamp_min(1e-12) / 127);
    weight = (wide / scales_).round();
  }
  weight_ = register_parameter("weight", weight.to(method.base), method.is_full());
  weft::eval({weight_, scales_});
  if (weights.has("bias")) bias_ = weights.add_to(*this, "bias", {outputs});
  if (method.is_full() || !options.has_adapter) return;
  // The adapter starts as zero, so the model starts as published.
  const double bound = 1 / std::sqrt(inputs);
  down_ = register_parameter("lora_down", weft::empty({method.rank, inputs}, method.device).uniform_(-bound, bound));
  up_ = register_parameter("lora_up", weft::zeros({outputs, method.rank}, method.device));
}

// weft never stores this. A matmul reads the narrow weight, and applies the scales to its result.
Tensor ProjectionImpl::wide_weight() const {
  return scales_.defined() ? weight_ * scales_ : weight_.to(weft::kFloat32);
}

Tensor ProjectionImpl::forward(const Tensor& x) const {
  const Tensor y = weft::linear(x, is_transposed_ ? wide_weight().t() : wide_weight(), bias_);
  return down_.defined() ? y + weft::linear(weft::linear(x, down_) * kAdapterScale, up_) : y;
}

Tensor ProjectionImpl::embed(const Tensor& ids) const {
  const auto scope = forward_scope();
  const Tensor rows = weft::embedding(weight_, ids).to(weft::kFloat32);
  return scales_.defined() ? rows * weft::embedding(scales_, ids) : rows;
}

Tensor ProjectionImpl::merged_weight() const {
  if (!down_.defined()) return wide_weight();
  const Tensor change = up_.mm(down_ * kAdapterScale);
  return wide_weight() + (is_transposed_ ? change.t() : change);
}

Tensor attend(const Tensor& queries, Tensor keys, Tensor values, KeyValues* past) {
  const bool continues = past != nullptr && past->keys.defined();
  if (continues) {
    keys = weft::cat({past->keys, keys}, 2);
    values = weft::cat({past->values, values}, 2);
  }
  if (past != nullptr) *past = {.keys = keys, .values = values};
  const Tensor heads = weft::scaled_dot_product_attention(queries, keys, values, /*attn_mask=*/{}, /*dropout_p=*/0,
                                                          /*is_causal=*/!continues, /*scale=*/{}, /*enable_gqa=*/true);
  return heads.transpose(1, 2).flatten(2);
}

Tensor split_heads(const Tensor& x, int64_t heads) { return x.unflatten(2, {heads, -1}).transpose(1, 2); }

}  // namespace finetune
