#include "benchmarks/peers/published.hpp"

#include <ATen/autocast_mode.h>

#include <cmath>
#include <memory>

namespace peers {
namespace {

// Layers that take their parameters in turn from one list. The first pass through a model makes them.
class Layers {
 public:
  explicit Layers(Problem& problem) : problem_(problem) {}

  void rewind() { next_ = 0; }

  Tensor parameter(const Sizes& shape, Interval range) {
    if (next_ == problem_.parameters().size()) problem_.parameter(std::to_string(next_), shape, range);
    return problem_.parameters()[next_++];
  }

  Tensor table(int64_t rows, int64_t width) { return parameter({rows, width}, {-0.05F, 0.05F}); }
  Tensor gain(int64_t count) { return parameter({count}, {0.8F, 1.2F}); }
  Tensor bias(int64_t count) { return parameter({count}, {-0.05F, 0.05F}); }
  Tensor weight(const Sizes& shape) {
    float reach = 1;
    for (size_t dim = 1; dim < shape.size(); ++dim) reach /= std::sqrt(static_cast<float>(shape[dim]));
    return parameter(shape, {-reach, reach});
  }

  Tensor project(const Tensor& x, int64_t outputs) { return torch::linear(x, weight({outputs, x.size(-1)})); }
  Tensor affine(const Tensor& x, int64_t outputs) {
    const Tensor matrix = weight({outputs, x.size(-1)});
    return torch::linear(x, matrix, bias(outputs));
  }
  Tensor convolve(const Tensor& x, int64_t outputs, int64_t side, int64_t stride = 1, int64_t groups = 1) {
    return torch::conv2d(x, weight({outputs, x.size(1) / groups, side, side}), {}, stride, side / 2, 1, groups);
  }

  Tensor layer_norm(const Tensor& x) {
    const Tensor scale = gain(x.size(-1));
    return torch::layer_norm(x, {x.size(-1)}, scale, bias(x.size(-1)));
  }
  Tensor rms_norm(const Tensor& x) { return x * (x.square().mean(-1, true) + 1e-5).rsqrt() * gain(x.size(-1)); }
  Tensor batch_norm(const Tensor& x) {
    const Tensor scale = gain(x.size(1));
    return torch::batch_norm(x, scale, bias(x.size(1)), {}, {}, true, 0.1, 1e-5, false);
  }
  Tensor group_norm(const Tensor& x) {
    const Tensor scale = gain(x.size(1));
    return torch::group_norm(x, 32, scale, bias(x.size(1)));
  }

 private:
  Problem& problem_;
  size_t next_ = 0;
};

using Tensors = std::vector<Tensor>;
using Model = std::function<Tensor(Layers& layers, int batch)>;

constexpr int64_t kHead = 64;

Tensor as_heads(const Tensor& x) { return x.unflatten(2, {-1, kHead}).transpose(1, 2); }
Tensor as_tokens(const Tensor& heads) { return heads.transpose(1, 2).flatten(2); }

Tensor self_attention(Layers& layers, const Tensor& x, bool is_causal) {
  const Tensors thirds = layers.affine(x, 3 * x.size(2)).chunk(3, 2);
  const Tensor read = torch::scaled_dot_product_attention(as_heads(thirds[0]), as_heads(thirds[1]), as_heads(thirds[2]),
                                                          {}, 0, is_causal);
  return layers.affine(as_tokens(read), x.size(2));
}

Model gpt2(Problem& problem) {
  constexpr int64_t kWidth = 768;
  constexpr int64_t kWords = 50257;
  const int64_t batch = problem.size("batch", 4);
  const int64_t length = problem.size("length", 64);
  const int64_t depth = problem.size("depth", 4);
  const Tensors text = problem.labels("text", {batch, length}, kWords);
  const Tensors labels = problem.labels("labels", {batch * length}, kWords);
  return [=](Layers& layers, int at) {
    const Tensor words = layers.table(kWords, kWidth);
    Tensor x = torch::embedding(words, text[at]) + layers.table(1024, kWidth).narrow(0, 0, length);
    for (int64_t block = 0; block < depth; ++block) {
      x = x + self_attention(layers, layers.layer_norm(x), true);
      x = x + layers.affine(torch::gelu(layers.affine(layers.layer_norm(x), 4 * kWidth), "tanh"), kWidth);
    }
    return torch::cross_entropy_loss(torch::linear(layers.layer_norm(x), words).flatten(0, 1), labels[at]);
  };
}

// SmolLM2-135M's blocks. `cache` has the keys and the values of each block, for the `seen` tokens before these.
Tensor llama_states(Layers& layers, const Tensor& text, int64_t words, int64_t seen, Tensors& cache) {
  constexpr int64_t kWidth = 576;
  const torch::TensorOptions floats = text.options().dtype(torch::kFloat32);
  const Tensor angles =
      torch::outer(torch::arange(text.size(1), floats) + seen, (torch::arange(kHead / 2, floats) * -0.36).exp());
  const auto turned = [cosines = angles.cos(), sines = angles.sin()](const Tensor& heads) {
    const Tensors halves = heads.chunk(2, -1);
    return torch::cat({(halves[0] * cosines) - (halves[1] * sines), (halves[1] * cosines) + (halves[0] * sines)}, -1);
  };
  Tensor x = torch::embedding(layers.parameter({words, kWidth}, {}), text);
  for (size_t slot = 0; slot < cache.size(); slot += 2) {
    const Tensor input = layers.rms_norm(x);
    const Tensor queries = turned(as_heads(layers.project(input, kWidth)));
    const Tensor keys = turned(as_heads(layers.project(input, 3 * kHead)));
    const Tensor values = as_heads(layers.project(input, 3 * kHead));
    cache[slot] = seen == 0 ? keys : torch::cat({cache[slot], keys}, 2);
    cache[slot + 1] = seen == 0 ? values : torch::cat({cache[slot + 1], values}, 2);
    const Tensor read =
        torch::scaled_dot_product_attention(queries, cache[slot], cache[slot + 1], {}, 0, seen == 0, {}, true);
    x = x + layers.project(as_tokens(read), kWidth);
    const Tensor hidden = layers.rms_norm(x);
    const Tensor gate = torch::silu(layers.project(hidden, 1536));
    x = x + layers.project(gate * layers.project(hidden, 1536), kWidth);
  }
  return layers.rms_norm(x);
}

Model llama(Problem& problem) {
  const int64_t batch = problem.size("batch", 1);
  const int64_t length = problem.size("length", 512);
  const int64_t depth = problem.size("depth", 4);
  const int64_t words = problem.size("vocabulary", 8192);
  const Tensors text = problem.labels("text", {batch, length}, words);
  const Tensors labels = problem.labels("labels", {batch * length}, words);
  return [=](Layers& layers, int at) {
    Tensors cache(2 * depth);
    return torch::cross_entropy_loss(
        layers.project(llama_states(layers, text[at], words, 0, cache), words).flatten(0, 1), labels[at]);
  };
}

// Greedy generation, which reads each token as it comes. It returns the last one's logit, which has no gradient.
Model decode(Problem& problem) {
  const int64_t depth = problem.size("depth", 4);
  const int64_t words = problem.size("vocabulary", 8192);
  const int64_t tokens = problem.size("tokens", 100);
  const Tensors prompts = problem.labels("text", {1, problem.size("prompt", 32)}, words);
  return [=](Layers& layers, int at) {
    const torch::NoGradGuard no_grad;
    Tensors cache(2 * depth);
    Tensor text = prompts[at];
    Tensor logits;
    for (int64_t count = 0, seen = 0; count < tokens; ++count) {
      layers.rewind();
      logits = layers.project(llama_states(layers, text, words, seen, cache).select(1, -1), words);
      seen += text.size(1);
      text = logits.argmax(1, true);
      text.item<int64_t>();
    }
    return logits.max();
  };
}

Model image_classifier(Problem& problem, int64_t usual_side, Tensor (*features)(Layers&, const Tensor&)) {
  const int64_t batch = problem.size("batch", 8);
  const int64_t side = problem.size("side", usual_side);
  const Tensors images = problem.batches("images", {batch, 3, side, side});
  const Tensors labels = problem.labels("labels", {batch}, 1000);
  return [=](Layers& layers, int at) {
    return torch::cross_entropy_loss(layers.affine(features(layers, images[at]).mean({2, 3}), 1000), labels[at]);
  };
}

Tensor resnet18_features(Layers& layers, const Tensor& images) {
  Tensor x = torch::max_pool2d(layers.batch_norm(layers.convolve(images, 64, 7, 2)).relu_(), 3, 2, 1);
  for (int64_t block = 0; block < 8; ++block) {
    const int64_t width = int64_t{64} << (block / 2);
    const int64_t stride = width / x.size(1);
    const Tensor inner = layers.batch_norm(layers.convolve(x, width, 3, stride)).relu_();
    const Tensor residual = layers.batch_norm(layers.convolve(inner, width, 3));
    x = (residual + (stride == 1 ? x : layers.batch_norm(layers.convolve(x, width, 1, stride)))).relu_();
  }
  return x;
}

Tensor mobilenet_v2_features(Layers& layers, const Tensor& images) {
  const auto clipped = [&](const Tensor& x) { return torch::hardtanh(layers.batch_norm(x), 0, 6); };
  Tensor x = clipped(layers.convolve(images, 32, 3, 2));
  for (const int64_t width : {16, 24, 24, 32, 32, 32, 64, 64, 64, 64, 96, 96, 96, 160, 160, 160, 320}) {
    const bool is_same = width == x.size(1);
    const int64_t stride = is_same || width == 16 || width == 96 || width == 320 ? 1 : 2;
    const Tensor wide = width == 16 ? x : clipped(layers.convolve(x, 6 * x.size(1), 1));
    const Tensor filtered = clipped(layers.convolve(wide, wide.size(1), 3, stride, wide.size(1)));
    const Tensor narrow = layers.batch_norm(layers.convolve(filtered, width, 1));
    x = is_same ? x + narrow : narrow;
  }
  return clipped(layers.convolve(x, 1280, 1));
}

Model resnet(Problem& problem) { return image_classifier(problem, 112, resnet18_features); }
Model mobilenet(Problem& problem) { return image_classifier(problem, 96, mobilenet_v2_features); }

// DDPM's U-Net, with three levels, which predicts the noise in an image.
Model unet(Problem& problem) {
  const int64_t batch = problem.size("batch", 4);
  const int64_t side = problem.size("side", 32);
  const Tensors images = problem.batches("images", {batch, 3, side, side});
  const Tensors noise = problem.batches("noise", {batch, 3, side, side});
  const Tensors times = problem.batches("times", {batch, 64});
  return [=](Layers& layers, int at) {
    const Tensor time = torch::silu(layers.affine(torch::silu(layers.affine(times[at], 256)), 256));
    const auto refined = [&](const Tensor& x, int64_t width) {
      return layers.convolve(torch::silu(layers.group_norm(x)), width, 3);
    };
    const auto block = [&](const Tensor& x, int64_t width) {
      const Tensor first = refined(x, width);
      const Tensor second = refined(first + layers.affine(time, width).view({batch, width, 1, 1}), width);
      return second + (width == x.size(1) ? x : layers.convolve(x, width, 1));
    };
    Tensor x = layers.convolve(images[at] + noise[at], 64, 3);
    Tensors skips;
    for (const int64_t width : {64, 128, 128}) {
      x = skips.emplace_back(block(x, width));
      if (skips.size() < 3) x = layers.convolve(x, width, 3, 2);
    }
    x = block(x, 128);
    x = block(x + self_attention(layers, layers.group_norm(x).flatten(2).transpose(1, 2), false)
                      .transpose(1, 2)
                      .reshape(x.sizes()),
              128);
    for (; !skips.empty(); skips.pop_back()) {
      x = block(torch::cat({x, skips.back()}, 1), skips.back().size(1));
      namespace functional = torch::nn::functional;
      const auto twice = functional::InterpolateFuncOptions().size(Sizes(2, 2 * x.size(2))).mode(torch::kNearest);
      if (skips.size() > 1) x = layers.convolve(functional::interpolate(x, twice), x.size(1), 3);
    }
    return torch::mse_loss(refined(x, 3), noise[at]);
  };
}

// Its tables have dense gradients, so Adam updates every row.
Model dlrm(Problem& problem) {
  const int64_t batch = problem.size("batch", 512);
  const int64_t tables = problem.size("tables", 26);
  const int64_t rows = problem.size("rows", 100000);
  const Tensors counts = problem.batches("counts", {batch, 13});
  const Tensors ids = problem.labels("ids", {tables, batch}, rows);
  const Tensors clicks = problem.batches("clicks", {batch, 1}, {0, 1});
  const Tensor pairs =
      torch::ones({tables + 1, tables + 1}, counts[0].options()).tril(-1).flatten().nonzero().flatten();
  return [=, count = pairs.size(0)](Layers& layers, int at) {
    Tensors vectors{counts[at]};
    for (const int64_t width : {512, 256, 32}) vectors[0] = layers.affine(vectors[0], width).relu();
    for (const Tensor& each : ids[at].unbind(0)) vectors.push_back(torch::embedding(layers.table(rows, 32), each));
    const Tensor all = torch::stack(vectors, 1);
    Tensor x = torch::cat(
        {vectors[0], all.bmm(all.transpose(1, 2)).flatten(1).index_select(1, pairs).view({batch, count})}, 1);
    for (const int64_t width : {512, 256}) x = layers.affine(x, width).relu();
    return torch::binary_cross_entropy_with_logits(layers.affine(x, 1), clicks[at]);
  };
}

// A graph attention network with four heads, over a list of edges.
Model gnn(Problem& problem) {
  const int64_t nodes = problem.size("nodes", 20000);
  const int64_t edges = problem.size("edges", 200000);
  const Tensors features = problem.batches("features", {nodes, 64});
  const Tensors senders = problem.labels("senders", {edges}, nodes);
  const Tensors receivers = problem.labels("receivers", {edges}, nodes);
  const Tensors labels = problem.labels("labels", {nodes}, 40);
  return [=](Layers& layers, int at) {
    const auto gathered = [&](const Tensor& values) {
      Sizes shape = values.sizes().vec();
      shape[0] = nodes;
      return values.new_zeros(shape).index_add_(0, receivers[at], values);
    };
    Tensor x = features[at];
    for (int layer = 0; layer < 3; ++layer) {
      const Tensor heads = layers.project(x, 64).view({nodes, 4, 16});
      const Tensor sent = (heads * layers.weight({4, 16})).sum(2).index_select(0, senders[at]);
      const Tensor strengths =
          torch::leaky_relu(sent + (heads * layers.weight({4, 16})).sum(2).index_select(0, receivers[at]), 0.2).exp();
      const Tensor shares = strengths / gathered(strengths).index_select(0, receivers[at]);
      x = x + torch::elu(gathered(heads.index_select(0, senders[at]) * shares.unsqueeze(2)).flatten(1));
    }
    return torch::cross_entropy_loss(layers.affine(x, 40), labels[at]);
  };
}

}  // namespace

Loss make_published_model(Problem& problem) {
  const std::map<std::string, Model (*)(Problem&)> makers{
      {"gpt2", gpt2},           {"llama", llama}, {"decode", decode}, {"resnet", resnet},
      {"mobilenet", mobilenet}, {"unet", unet},   {"dlrm", dlrm},     {"gnn", gnn}};
  const auto maker = makers.find(problem.model());
  if (maker == makers.end()) return nullptr;
  const bool is_autocast = problem.size("autocast", 0) != 0;
  const torch::DeviceType device = problem.device().type();
  at::autocast::set_autocast_dtype(device, torch::kBFloat16);
  Loss loss = [=, model = maker->second(problem), layers = std::make_shared<Layers>(problem)](int at) {
    layers->rewind();
    at::autocast::set_autocast_enabled(device, is_autocast);
    Tensor result = model(*layers, at);
    at::autocast::set_autocast_enabled(device, false);
    at::autocast::clear_cache();
    return result;
  };
  const torch::NoGradGuard no_grad;
  loss(0);
  return loss;
}

}  // namespace peers
