// GPT-2: learned positions, LayerNorm before each half of a block, and an MLP with GELU.
#include "examples/finetune/language_model.hpp"

namespace finetune {
namespace {

struct Gpt2Config {
  int64_t width, heads, inner;
  double eps;
};

// GPT-2's files hold each weight as [inputs, outputs].
Projection add_conv1d(nn::Module& parent, const Weights& weights, const std::string& name, int64_t inputs,
                      int64_t outputs) {
  return parent.register_module(
      name, Projection(weights / name, inputs, outputs, ProjectionImpl::Options{.is_transposed = true}));
}

struct LayerNormImpl : nn::Module {
  LayerNormImpl(const Gpt2Config& config, const Weights& weights)
      : weight(weights.add_to(*this, "weight", {config.width})),
        bias(weights.add_to(*this, "bias", {config.width})),
        eps(config.eps) {}

  Tensor forward(const Tensor& x) const { return weft::layer_norm(x, weight.sizes(), weight, bias, eps); }

  Tensor weight, bias;
  double eps;
};
WEFT_MODULE(LayerNorm);

struct Gpt2AttentionImpl : nn::Module {
  Gpt2AttentionImpl(const Gpt2Config& config, const Weights& weights)
      : c_attn(add_conv1d(*this, weights, "c_attn", config.width, 3 * config.width)),
        c_proj(add_conv1d(*this, weights, "c_proj", config.width, config.width)),
        heads(config.heads) {}

  Tensor forward(const Tensor& x, KeyValues* past) {
    const std::vector<Tensor> qkv = split_heads(c_attn(x), 3 * heads).chunk(3, 1);
    return c_proj(attend(qkv[0], qkv[1], qkv[2], past));
  }

  Projection c_attn, c_proj;
  int64_t heads;
};
WEFT_MODULE(Gpt2Attention);

struct Gpt2MlpImpl : nn::Module {
  Gpt2MlpImpl(const Gpt2Config& config, const Weights& weights)
      : c_fc(add_conv1d(*this, weights, "c_fc", config.width, config.inner)),
        c_proj(add_conv1d(*this, weights, "c_proj", config.inner, config.width)) {}

  Tensor forward(const Tensor& x) { return c_proj(weft::gelu(c_fc(x), "tanh")); }

  Projection c_fc, c_proj;
};
WEFT_MODULE(Gpt2Mlp);

struct Gpt2Block : nn::Module {
  Gpt2Block(const Gpt2Config& config, const Weights& weights)
      : ln_1(register_module("ln_1", LayerNorm(config, weights / "ln_1"))),
        attn(register_module("attn", Gpt2Attention(config, weights / "attn"))),
        ln_2(register_module("ln_2", LayerNorm(config, weights / "ln_2"))),
        mlp(register_module("mlp", Gpt2Mlp(config, weights / "mlp"))) {}

  Tensor forward(Tensor x, KeyValues* past) {
    const auto scope = forward_scope();
    x = x + attn(ln_1(x), past);
    return x + mlp(ln_2(x));
  }

  LayerNorm ln_1;
  Gpt2Attention attn;
  LayerNorm ln_2;
  Gpt2Mlp mlp;
};

class Gpt2 : public LanguageModel {
 public:
  Gpt2(const Json& json, const Weights& all) {
    WEFT_CHECK(field_or<std::string>(json, "activation_function", "gelu_new") == "gelu_new" &&
                   field_or(json, "scale_attn_weights", true) &&
                   !field_or(json, "scale_attn_by_inverse_layer_idx", false),
               "config.json: only a GPT-2 with gelu_new and the usual scale of attention is supported");
    const int64_t width = json.at("n_embd");
    const Gpt2Config config{.width = width,
                            .heads = json.at("n_head"),
                            .inner = field_or(json, "n_inner", 4 * width),
                            .eps = field_or(json, "layer_norm_epsilon", 1e-5)};
    vocabulary = json.at("vocab_size");
    longest_text = json.at("n_positions");

    // OpenAI's own files have no prefix.
    const Weights weights = all.has("wte.weight") ? all : all / "transformer";
    const auto body = register_module("transformer", std::make_shared<nn::Module>("Gpt2Model"));
    const ProjectionImpl::Options table{.has_adapter = false};
    tokens = body->register_module("wte", Projection(weights / "wte", width, vocabulary, table));
    positions_ = body->register_module("wpe", Projection(weights / "wpe", width, longest_text, table));
    for (int64_t i = 0; i < json.at("n_layer"); ++i)
      blocks->push_back(std::make_shared<Gpt2Block>(config, weights / "h" / std::to_string(i)));
    body->register_module("h", blocks);
    ln_f_ = body->register_module("ln_f", LayerNorm(config, weights / "ln_f"));
    add_head(json, all, /*is_tied_by_default=*/true, width);
  }

 private:
  Tensor transform(const Tensor& ids, const Tensor& positions, KeyValues* past) override {
    Tensor x = tokens->embed(ids) + positions_->embed(positions);
    for (size_t i = 0; i < blocks->size(); ++i)
      x = blocks->at<Gpt2Block>(i).forward(x, past != nullptr ? past + i : nullptr);
    return ln_f_(x);
  }

  Projection positions_{nullptr};
  LayerNorm ln_f_{nullptr};
};

}  // namespace

std::shared_ptr<LanguageModel> make_gpt2(const Json& config, const Weights& weights) {
  return std::make_shared<Gpt2>(config, weights);
}

}  // namespace finetune
