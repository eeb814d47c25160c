// Llama: rotary positions, RMSNorm, grouped-query attention and a gated MLP.
#include <cmath>
#include <numbers>

#include "examples/finetune/language_model.hpp"

namespace finetune {
namespace {

struct LlamaConfig {
  int64_t width, heads, shared_heads, head_width, inner;
  double eps;
};

Projection add_linear(nn::Module& parent, const Weights& weights, const std::string& name, int64_t inputs,
                      int64_t outputs) {
  return parent.register_module(name, Projection(weights / name, inputs, outputs, ProjectionImpl::Options{}));
}

// The angle by which each pair of a head's numbers turns from one position to the next.
Tensor rotary_frequencies(const Json& json, int64_t head_width) {
  const Json rope = field_or(json, "rope_parameters", field_or(json, "rope_scaling", Json::object()));
  const double base = field_or(rope, "rope_theta", field_or(json, "rope_theta", 1e4));
  const auto kind = field_or(rope, "rope_type", field_or<std::string>(rope, "type", "default"));
  Tensor frequencies = weft::pow(base, weft::arange(0, head_width, 2, weft::kFloat32) / -head_width);
  if (kind == "default") return frequencies;
  WEFT_CHECK(kind == "linear" || kind == "llama3", "config.json: rotary positions of type '", kind,
             "' are not supported");
  Tensor slowed = frequencies / rope.at("factor").get<double>();
  if (kind == "linear") return slowed;
  // Llama 3 slows only the pairs that turn few times within the length that it was first trained on.
  const double low = rope.at("low_freq_factor");
  const double high = rope.at("high_freq_factor");
  const Tensor turns = frequencies * rope.at("original_max_position_embeddings").get<double>() / (2 * std::numbers::pi);
  return slowed.lerp(frequencies, ((turns - low) / (high - low)).clamp(0, 1));
}

struct Rotation {
  Tensor operator()(const Tensor& x) const {
    const std::vector<Tensor> halves = x.chunk(2, -1);
    return weft::cat({(halves[0] * cosines) - (halves[1] * sines), (halves[1] * cosines) + (halves[0] * sines)}, -1);
  }

  Tensor cosines, sines;
};

struct RmsNormImpl : nn::Module {
  RmsNormImpl(const LlamaConfig& config, const Weights& weights)
      : weight(weights.add_to(*this, "weight", {config.width})), eps(config.eps) {}

  Tensor forward(const Tensor& x) const { return weft::rms_norm(x, weight.sizes(), weight, eps); }

  Tensor weight;
  double eps;
};
WEFT_MODULE(RmsNorm);

struct LlamaAttentionImpl : nn::Module {
  LlamaAttentionImpl(const LlamaConfig& config, const Weights& weights)
      : q_proj(add_linear(*this, weights, "q_proj", config.width, config.heads * config.head_width)),
        k_proj(add_linear(*this, weights, "k_proj", config.width, config.shared_heads * config.head_width)),
        v_proj(add_linear(*this, weights, "v_proj", config.width, config.shared_heads * config.head_width)),
        o_proj(add_linear(*this, weights, "o_proj", config.heads * config.head_width, config.width)),
        heads(config.heads),
        shared_heads(config.shared_heads) {}

  Tensor forward(const Tensor& x, const Rotation& rotate, KeyValues* past) {
    const Tensor queries = rotate(split_heads(q_proj(x), heads));
    const Tensor keys = rotate(split_heads(k_proj(x), shared_heads));
    return o_proj(attend(queries, keys, split_heads(v_proj(x), shared_heads), past));
  }

  Projection q_proj, k_proj, v_proj, o_proj;
  int64_t heads, shared_heads;
};
WEFT_MODULE(LlamaAttention);

struct LlamaMlpImpl : nn::Module {
  LlamaMlpImpl(const LlamaConfig& config, const Weights& weights)
      : gate_proj(add_linear(*this, weights, "gate_proj", config.width, config.inner)),
        up_proj(add_linear(*this, weights, "up_proj", config.width, config.inner)),
        down_proj(add_linear(*this, weights, "down_proj", config.inner, config.width)) {}

  Tensor forward(const Tensor& x) { return down_proj(weft::silu(gate_proj(x)) * up_proj(x)); }

  Projection gate_proj, up_proj, down_proj;
};
WEFT_MODULE(LlamaMlp);

struct LlamaBlock : nn::Module {
  LlamaBlock(const LlamaConfig& config, const Weights& weights)
      : attention_norm(register_module("input_layernorm", RmsNorm(config, weights / "input_layernorm"))),
        attention(register_module("self_attn", LlamaAttention(config, weights / "self_attn"))),
        mlp_norm(register_module("post_attention_layernorm", RmsNorm(config, weights / "post_attention_layernorm"))),
        mlp(register_module("mlp", LlamaMlp(config, weights / "mlp"))) {}

  Tensor forward(Tensor x, const Rotation& rotate, KeyValues* past) {
    const auto scope = forward_scope();
    x = x + attention(attention_norm(x), rotate, past);
    return x + mlp(mlp_norm(x));
  }

  RmsNorm attention_norm;
  LlamaAttention attention;
  RmsNorm mlp_norm;
  LlamaMlp mlp;
};

class Llama : public LanguageModel {
 public:
  Llama(const Json& json, const Weights& all) {
    const int64_t width = json.at("hidden_size");
    const int64_t heads = json.at("num_attention_heads");
    WEFT_CHECK(heads > 0 && field_or<std::string>(json, "hidden_act", "silu") == "silu",
               "config.json: a Llama needs at least one head, and silu as its activation");
    const LlamaConfig config{.width = width,
                             .heads = heads,
                             .shared_heads = field_or(json, "num_key_value_heads", heads),
                             .head_width = field_or(json, "head_dim", width / heads),
                             .inner = json.at("intermediate_size"),
                             .eps = field_or(json, "rms_norm_eps", 1e-6)};
    vocabulary = json.at("vocab_size");
    longest_text = json.at("max_position_embeddings");
    frequencies_ = rotary_frequencies(json, config.head_width).to(all.method().device);
    weft::eval({frequencies_});

    const Weights weights = all / "model";
    const auto body = register_module("model", std::make_shared<nn::Module>("LlamaModel"));
    tokens = body->register_module("embed_tokens", Projection(weights / "embed_tokens", width, vocabulary,
                                                              ProjectionImpl::Options{.has_adapter = false}));
    for (int64_t i = 0; i < json.at("num_hidden_layers"); ++i)
      blocks->push_back(std::make_shared<LlamaBlock>(config, weights / "layers" / std::to_string(i)));
    body->register_module("layers", blocks);
    norm_ = body->register_module("norm", RmsNorm(config, weights / "norm"));
    add_head(json, all, /*is_tied_by_default=*/false, width);
  }

 private:
  Tensor transform(const Tensor& ids, const Tensor& positions, KeyValues* past) override {
    const Tensor angles = positions.unsqueeze(1) * frequencies_;
    const Rotation rotate{.cosines = angles.cos(), .sines = angles.sin()};
    Tensor x = tokens->embed(ids);
    for (size_t i = 0; i < blocks->size(); ++i)
      x = blocks->at<LlamaBlock>(i).forward(x, rotate, past != nullptr ? past + i : nullptr);
    return norm_(x);
  }

  Tensor frequencies_;
  RmsNorm norm_{nullptr};
};

}  // namespace

std::shared_ptr<LanguageModel> make_llama(const Json& config, const Weights& weights) {
  return std::make_shared<Llama>(config, weights);
}

}  // namespace finetune
