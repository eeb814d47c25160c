// The small models, in eager style. torch_models.py and jax_models.py have the same ones.
#include <stdexcept>

#include "benchmarks/peers/published.hpp"

namespace peers {
namespace {

using Tensors = std::vector<Tensor>;

constexpr Interval kNearOne{0.5, 1.5};
constexpr Interval kNearZero{-0.1F, 0.1F};

std::string nth(const char* name, int64_t number) { return name + std::to_string(number); }

Tensor classification_loss(const Tensor& scores, const Tensor& labels) {
  return torch::nll_loss(scores.log_softmax(1), labels);
}

struct GatedLayer {
  GatedLayer(Problem& problem, int64_t number, int64_t width)
      : widen(problem.affine(nth("widen", number), width, 4 * width)),
        narrow(problem.affine(nth("narrow", number), 2 * width, width)) {}

  Tensor operator()(Problem& problem, const Tensor& x) const {
    const Tensors halves = problem.named(widen(x)).chunk(2, -1);
    return narrow(problem.named(torch::silu(halves[0]) * halves[1]));
  }

  Affine widen;
  Affine narrow;
};

Loss mlp(Problem& problem) {
  const int64_t batch = problem.size("batch", 128);
  const int64_t hidden = problem.size("hidden", 256);
  const Tensors images = problem.batches("images", {batch, 784});
  const Tensors labels = problem.labels("labels", {batch}, 10);
  const Affine first = problem.affine("first", 784, hidden);
  const Affine second = problem.affine("second", hidden, hidden);
  const Affine head = problem.affine("head", hidden, 10);
  return [=, &problem](int at) {
    const Tensor lower = problem.named(first(images[at]).relu());
    const Tensor upper = problem.named(second(lower).relu());
    return classification_loss(problem.named(head(upper)), labels[at]);
  };
}

Loss lstm(Problem& problem) {
  const int64_t batch = problem.size("batch", 32);
  const int64_t hidden = problem.size("hidden", 128);
  const Tensors rows = problem.batches("rows", {batch, problem.size("steps", 28), 28});
  const Tensors labels = problem.labels("labels", {batch}, 10);
  const Affine cell = problem.affine("cell", 28 + hidden, 4 * hidden);
  const Affine head = problem.affine("head", hidden, 10);
  return [=, &problem](int at) {
    Tensor output = torch::zeros({batch, hidden});
    Tensor memory = torch::zeros({batch, hidden});
    Tensors outputs;
    for (const Tensor& row : rows[at].unbind(1)) {
      const Tensors gates = problem.named(cell(torch::cat({row, output}, 1))).chunk(4, 1);
      memory = problem.named(gates[1].sigmoid() * memory + gates[0].sigmoid() * gates[2].tanh());
      output = problem.named(gates[3].sigmoid() * memory.tanh());
      outputs.push_back(output);
    }
    return classification_loss(head(torch::stack(outputs).mean(0)), labels[at]);
  };
}

// A recommender: each narrow feature is normalised on its own, and then all pairs of them meet.
Loss towers(Problem& problem) {
  const int64_t batch = problem.size("batch", 256);
  const int64_t count = problem.size("count", 26);
  const int64_t width = problem.size("width", 16);
  const Tensors inputs = problem.batches("inputs", {batch, 64});
  const Tensors labels = problem.labels("labels", {batch}, 2);
  const Affine embed = problem.affine("embed", 64, count * width);
  Tensors gains(count);
  Tensors shifts(count);
  for (int64_t i = 0; i < count; ++i) {
    gains[i] = problem.parameter(nth("gain", i), {width}, kNearOne);
    shifts[i] = problem.parameter(nth("shift", i), {width}, kNearZero);
  }
  const Affine head = problem.affine("head", 64 + (count * count), 2);
  return [=, &problem](int at) {
    Tensors features;
    for (const Tensor& piece : problem.named(embed(inputs[at])).split(width, 1)) {
      const size_t i = features.size();
      const Tensor deviation = problem.named(piece - piece.mean(1, true));
      const Tensor scale = (deviation.square().mean(1, true) + 1e-5).rsqrt();
      features.push_back(problem.named((deviation * scale * gains[i] + shifts[i]).tanh()));
    }
    const Tensor stacked = problem.named(torch::stack(features, 1));
    const Tensor dots = stacked.matmul(stacked.transpose(1, 2)).flatten(1) / static_cast<double>(width);
    return classification_loss(head(torch::cat({inputs[at], problem.named(dots)}, 1)), labels[at]);
  };
}

// A normalizing flow of affine couplings.
Loss flow(Problem& problem) {
  const int64_t batch = problem.size("batch", 256);
  const int64_t half = problem.size("half", 8);
  const int64_t hidden = problem.size("hidden", 32);
  const Tensors points = problem.batches("points", {batch, 2 * half});
  std::vector<std::pair<Affine, Affine>> couplings(problem.size("depth", 8));
  for (int64_t i = 0; auto& [widen, narrow] : couplings) {
    widen = problem.affine(nth("widen", i), half, hidden);
    narrow = problem.affine(nth("narrow", i++), hidden, 2 * half);
  }
  return [=, &problem](int at) {
    Tensor point = points[at];
    Tensor log_volume = torch::zeros({batch});
    for (const auto& [widen, narrow] : couplings) {
      const Tensors halves = point.chunk(2, 1);
      const Tensors terms = narrow(problem.named(widen(halves[0]).tanh())).chunk(2, 1);
      const Tensor log_stretch = problem.named(terms[0].tanh());
      point = problem.named(torch::cat({halves[1] * log_stretch.exp() + terms[1], halves[0]}, 1));
      log_volume = log_volume + log_stretch.sum(1);
    }
    return (point.square().sum(1) * 0.5 - log_volume).mean();
  };
}

// Bodies fall round a mass. Each state is x, y and their velocities.
Loss orbits(Problem& problem) {
  constexpr double kTick = 0.05;
  const int64_t bodies = problem.size("bodies", 2048);
  const int64_t steps = problem.size("steps", 16);
  const Tensors starts = problem.batches("starts", {bodies, 4});
  const Tensors goals = problem.batches("goals", {bodies, 4});
  const Tensor nudge = problem.parameter("nudge", {bodies, 4}, kNearZero);
  const Tensor mass = problem.parameter("mass", {1}, {0.9F, 1.1F});
  return [=, &problem](int at) {
    Tensor state = starts[at] + nudge;
    for (int64_t step = 0; step < steps; ++step) {
      const Tensors fields = state.unbind(1);
      const Tensor& x = fields[0];
      const Tensor& y = fields[1];
      const Tensor nearness = problem.named((x * x + y * y + 0.5).rsqrt());
      const Tensor impulse = problem.named(mass * nearness * nearness * nearness * kTick);
      const Tensor speed_x = fields[2] - impulse * x;
      const Tensor speed_y = fields[3] - impulse * y;
      state = problem.named(torch::stack({x + speed_x * kTick, y + speed_y * kTick, speed_x, speed_y}, 1));
    }
    return (state - goals[at]).square().mean();
  };
}

// One split and cat, far larger than the cache.
Loss gates(Problem& problem) {
  const int64_t width = problem.size("width", 1024);
  const Tensors inputs = problem.batches("inputs", {problem.size("rows", 2048), 3 * width});
  const Tensor bias = problem.parameter("bias", {3 * width}, {-0.5, 0.5});
  const Tensor gain = problem.parameter("gain", {2 * width}, kNearOne);
  return [=, &problem](int at) {
    const Tensors thirds = problem.named(inputs[at] + bias).split(width, 1);
    const Tensor gated = problem.named(thirds[0] * thirds[1].sigmoid());
    return (problem.named(torch::cat({gated, thirds[2].relu() - thirds[0]}, 1)) * gain).square().mean();
  };
}

// weft leaves the counts where they are, and libtorch must read them.
Tensors split_by_counts(const Tensor& rows, const Tensor& counts) {
#ifdef BUILT_ON_LIBTORCH
  return rows.split_with_sizes(torch::IntArrayRef(counts.data_ptr<int64_t>(), counts.numel()), 0);
#else
  return rows.split_with_sizes(counts, 0);
#endif
}

// A mixture of experts, each of which gets however many tokens the router sends it.
Loss moe(Problem& problem) {
  const int64_t count = problem.size("tokens", 512);
  const int64_t width = problem.size("width", 64);
  const int64_t expert_count = problem.size("experts", 8);
  const Tensors tokens = problem.batches("tokens", {count, width});
  const Tensors goals = problem.batches("goals", {count, width});
  const Affine router = problem.affine("router", width, expert_count);
  std::vector<GatedLayer> experts;
  experts.reserve(expert_count);
  for (int64_t i = 0; i < expert_count; ++i) experts.emplace_back(problem, i, width);
  return [=, &problem](int at) {
    const Tensor odds = problem.named(router(tokens[at]).softmax(1));
    const Tensor expert = odds.argmax(1);
    const Tensor by_expert = expert.argsort();
    Tensors loads = split_by_counts(tokens[at].index_select(0, by_expert), torch::bincount(expert, {}, expert_count));
    for (size_t i = 0; i < loads.size(); ++i) loads[i] = experts[i](problem, loads[i]);
    const Tensor answers = problem.named(torch::cat(loads).index_select(0, by_expert.argsort()));
    return (answers * odds.gather(1, expert.unsqueeze(1)) - goals[at]).square().mean();
  };
}

// A detector's loss, over the anchors that masks select.
Loss masked(Problem& problem) {
  const int64_t images = problem.size("images", 32);
  const int64_t anchors = problem.size("anchors", 2048);
  const Tensors raw = problem.batches("raw", {images, anchors, 5});
  const Tensors boxes = problem.batches("boxes", {images, anchors, 4});
  const Tensors overlaps = problem.batches("overlaps", {images, anchors, 1}, {0, 1});
  const Tensor gain = problem.parameter("gain", {anchors, 5}, kNearOne);
  const Tensor shift = problem.parameter("shift", {5}, kNearZero);
  return [=, &problem](int at) {
    const Tensors guesses = problem.named(raw[at] * gain + shift).split_with_sizes({4, 1}, 2);
    const Tensor misses = problem.named((guesses[0] - boxes[at]).masked_select(overlaps[at] > 0.7));
    const Tensor is_false_alarm = torch::logical_and(overlaps[at] < 0.3, guesses[1] > 0);
    const Tensor alarms = problem.named(guesses[1].masked_select(is_false_alarm));
    return (misses.square() + 1).sqrt().mean() + alarms.exp().log1p().mean();
  };
}

// A causal transformer, with rotary positions and gated layers.
Loss gpt(Problem& problem) {
  constexpr int64_t kLetters = 256;
  const int64_t batch = problem.size("batch", 8);
  const int64_t length = problem.size("length", 128);
  const int64_t width = problem.size("width", 128);
  const int64_t heads = problem.size("heads", 4);
  const int64_t depth = problem.size("depth", 2);
  const Tensors text = problem.labels("text", {batch, length}, kLetters);
  const Tensors labels = problem.labels("labels", {batch * length}, kLetters);
  const Tensor cosines = problem.constant("cosines", {length, width / heads / 2});
  const Tensor sines = problem.constant("sines", {length, width / heads / 2});
  const Tensor letters = problem.parameter("letters", {kLetters, width}, {});
  struct Block {
    Affine attend;
    Affine mix;
    GatedLayer gated;
  };
  std::vector<Block> blocks;
  blocks.reserve(depth);
  for (int64_t i = 0; i < depth; ++i) {
    blocks.push_back({.attend = problem.affine(nth("attend", i), width, 3 * width),
                      .mix = problem.affine(nth("mix", i), width, width),
                      .gated = GatedLayer(problem, i, width)});
  }
  const Affine head = problem.affine("head", width, kLetters);
  const auto by_head = [=](const Tensor& x) { return x.view({batch, length, heads, -1}).transpose(1, 2); };
  const auto turned = [=](const Tensor& x) {
    const Tensors halves = by_head(x).chunk(2, -1);
    return torch::cat({halves[0] * cosines - halves[1] * sines, halves[0] * sines + halves[1] * cosines}, -1);
  };
  return [=, &problem](int at) {
    Tensor x = torch::embedding(letters, text[at]);
    const auto normalised = [&] { return problem.named(torch::layer_norm(x, {width})); };
    for (const Block& block : blocks) {
      const Tensors thirds = problem.named(block.attend(normalised())).split(width, 2);
      const Tensor read = problem.named(
          torch::scaled_dot_product_attention(turned(thirds[0]), turned(thirds[1]), by_head(thirds[2]), {}, 0.0, true));
      x = problem.named(x + block.mix(read.transpose(1, 2).reshape({batch, length, width})));
      x = problem.named(x + block.gated(problem, normalised()));
    }
    return classification_loss(head(normalised()).flatten(0, 1), labels[at]);
  };
}

// Each layer of convolution reads the maps of all those before it.
Loss densenet(Problem& problem) {
  const int64_t batch = problem.size("batch", 32);
  const int64_t growth = problem.size("growth", 16);
  const int64_t side = problem.size("side", 28);
  const Tensors images = problem.batches("images", {batch, 1, side, side});
  const Tensors labels = problem.labels("labels", {batch}, 10);
  const Tensor stem = problem.parameter("stem", {growth, 1, 3, 3}, {-0.3F, 0.3F});
  struct Layer {
    Tensor gain;
    Tensor shift;
    Tensor filters;
  };
  std::vector<Layer> layers(problem.size("depth", 4));
  for (int64_t i = 0; i < std::ssize(layers); ++i) {
    const int64_t channels = (i + 1) * growth;
    layers[i] = {.gain = problem.parameter(nth("gain", i), {channels}, kNearOne),
                 .shift = problem.parameter(nth("shift", i), {channels}, kNearZero),
                 .filters = problem.parameter(nth("filters", i), {growth, channels, 3, 3}, {-0.05F, 0.05F})};
  }
  const Affine head = problem.affine("head", (std::ssize(layers) + 1) * growth, 10);
  const auto convolved = [](const Tensor& x, const Tensor& filters) { return torch::conv2d(x, filters, {}, 1, 1); };
  return [=, &problem](int at) {
    Tensors maps{problem.named(torch::max_pool2d(convolved(images[at], stem), 2))};
    for (const auto& [gain, shift, filters] : layers) {
      const Tensor all = problem.named(torch::cat(maps, 1));
      const Tensor active = torch::batch_norm(all, gain, shift, {}, {}, true, 0.1, 1e-5, false).relu();
      maps.push_back(problem.named(convolved(problem.named(active), filters)));
    }
    return classification_loss(head(torch::cat(maps, 1).mean({2, 3})), labels[at]);
  };
}

// Pointwise calls on one element, which time little but the calls themselves. It has no Python twin.
Loss calls(Problem& problem) {
  const int64_t count = problem.size("count", 1000);
  const Tensors starts = problem.batches("starts", {1});
  const Tensor gain = problem.parameter("gain", {1}, {0.5, 0.9F});
  return [=](int at) {
    Tensor x = starts[at];
    for (int64_t call = 0; call < count; call += 4) x = (x * gain + 0.25).tanh() - starts[at];
    return x.sum();
  };
}

}  // namespace

Loss make_model(Problem& problem) {
  const std::map<std::string, Loss (*)(Problem&)> makers{{"mlp", mlp},           {"lstm", lstm},     {"towers", towers},
                                                         {"flow", flow},         {"orbits", orbits}, {"gates", gates},
                                                         {"moe", moe},           {"masked", masked}, {"gpt", gpt},
                                                         {"densenet", densenet}, {"calls", calls}};
  const auto maker = makers.find(problem.model());
  Loss loss = maker == makers.end() ? make_published_model(problem) : maker->second(problem);
  if (!loss) throw std::invalid_argument("there is no model called '" + problem.model() + "'");
  problem.check_sizes_are_used();
  return loss;
}

}  // namespace peers
