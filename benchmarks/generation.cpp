// Greedy generation by a Llama of SmolLM2-135M's sizes, with random weights in float32, bfloat16 or int8. Each token
// reads every weight once, so its time is set beside that of only reading so many bytes.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <string_view>
#include <vector>

#include "kernels/memory.hpp"
#include "kernels/threads.hpp"
#include "weft/weft.hpp"

namespace weft {
namespace {

constexpr int64_t kBlocks = 30, kWidth = 576, kInner = 1536, kVocabulary = 49152;
constexpr int64_t kHeadWidth = 64, kSharedHeads = 3;
constexpr int64_t kPrompt = 32, kTokens = 96;

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// int8 has a scale for each row.
class Weight {
 public:
  Weight(int64_t outputs, int64_t inputs, ScalarType dtype) {
    const Tensor wide = randn({outputs, inputs}) / std::sqrt(inputs);
    if (dtype == kInt8) scales_ = wide.abs().amax({1}, true) / 127;
    values_ = (dtype == kInt8 ? (wide / scales_).round() : wide).to(dtype);
    eval({values_, scales_});
  }

  Tensor operator()(const Tensor& x) const { return linear(x, scales_.defined() ? values_ * scales_ : values_); }
  Tensor rows(const Tensor& ids) const {
    const Tensor found = embedding(values_, ids);
    return scales_.defined() ? found * embedding(scales_, ids) : found;
  }
  int64_t bytes() const { return static_cast<int64_t>(values_.nbytes()); }

 private:
  Tensor values_, scales_;
};

Tensor normalized(const Tensor& x, const Tensor& gain) { return x * (x.square().mean(-1, true) + 1e-5).rsqrt() * gain; }

struct Block {
  explicit Block(ScalarType dtype, const Tensor& gain)
      : query(kWidth, kWidth, dtype),
        key(kSharedHeads * kHeadWidth, kWidth, dtype),
        value(kSharedHeads * kHeadWidth, kWidth, dtype),
        mix(kWidth, kWidth, dtype),
        gate(kInner, kWidth, dtype),
        up(kInner, kWidth, dtype),
        down(kWidth, kInner, dtype),
        attention_gain(gain.clone()),
        mlp_gain(gain.clone()) {}

  Tensor operator()(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
    const Tensor input = normalized(x, attention_gain);
    const auto heads = [&](const Weight& weight) {
      return weight(input).unflatten(-1, {-1, kHeadWidth}).transpose(1, 2);
    };
    const auto turned = [&](const Tensor& each) {
      const std::vector<Tensor> halves = each.chunk(2, -1);
      return cat({(halves[0] * cosines) - (halves[1] * sines), (halves[1] * cosines) + (halves[0] * sines)}, -1);
    };
    const bool is_prompt = !keys.defined();
    keys = is_prompt ? turned(heads(key)) : cat({keys, turned(heads(key))}, 2);
    values = is_prompt ? heads(value) : cat({values, heads(value)}, 2);
    const Tensor attended =
        scaled_dot_product_attention(turned(heads(query)), keys, values, {}, 0, is_prompt, {}, true);
    const Tensor middle = x + mix(attended.transpose(1, 2).flatten(2));
    const Tensor hidden = normalized(middle, mlp_gain);
    return middle + down(silu(gate(hidden)) * up(hidden));
  }

  int64_t bytes() const {
    return query.bytes() + key.bytes() + value.bytes() + mix.bytes() + gate.bytes() + up.bytes() + down.bytes();
  }

  Weight query, key, value, mix, gate, up, down;
  Tensor attention_gain, mlp_gain;
  Tensor keys, values;
};

// The best of several passes over a buffer, on weft's threads, in several streams that are prefetched.
double seconds_to_read(int64_t bytes) {
  constexpr int64_t kStreams = 4;
  constexpr int64_t kLine = kernels::kCacheLine / sizeof(float);
  constexpr int64_t kAhead = 64 * kLine;
  const Tensor buffer = ones({bytes / int64_t{sizeof(float)}});
  const float* const data = buffer.data_ptr<float>();
  const int threads = get_num_threads();
  const int64_t length = buffer.numel() / threads / kStreams / kLine * kLine;
  std::vector<float> totals(threads);
  const auto read = [&](int64_t task, int /*worker*/) {
    float total = 0;
    for (int64_t at = 0; at < length; at += kLine) {
      const float* const first = data + (task * kStreams * length) + at;
      for (int64_t stream = 0; stream < kStreams; ++stream)
        __builtin_prefetch(first + (stream * length) + kAhead, 0, 2);
      total += (first[0] + first[length]) + (first[2 * length] + first[3 * length]);
    }
    totals[task] = total;
  };
  double best = INFINITY;
  for (int pass = 0; pass < 8; ++pass)
    best = std::min(best, seconds_for([&] { kernels::parallel_for(threads, threads, read); }));
  WEFT_CHECK(totals.front() > 0, "the buffer was not read");
  return best;
}

void time_generation(const char* name, ScalarType dtype, int64_t batch) {
  const ScalarType activations = dtype == kInt8 ? kFloat32 : dtype;
  const Tensor gain = ones({kWidth}, activations);
  const Weight words(kVocabulary, kWidth, dtype);
  std::vector<Block> blocks;
  int64_t bytes = words.bytes();
  for (int64_t i = 0; i < kBlocks; ++i) bytes += blocks.emplace_back(dtype, gain + (randn_like(gain) / 10)).bytes();
  const Tensor angles = outer(arange(kPrompt + kTokens, kFloat32), exp(arange(kHeadWidth / 2, kFloat32) * -0.36));
  const Tensor cosines = angles.cos().to(activations);
  const Tensor sines = angles.sin().to(activations);
  synchronize();

  Tensor next = randint(kVocabulary, {batch, kPrompt}, kInt64);
  std::vector<double> seconds;
  for (int64_t seen = 0; seen < kPrompt + kTokens;) {
    seconds.push_back(seconds_for([&] {
      const int64_t count = next.size(1);
      Tensor x = words.rows(next);
      for (Block& block : blocks) x = block(x, cosines.narrow(0, seen, count), sines.narrow(0, seen, count));
      next = words(normalized(x.select(1, -1), gain)).argmax(1, true);
      next[0].item<int64_t>();
      seen += count;
    }));
  }
  const double step = median(seconds);
  const double reading = seconds_to_read(bytes);
  std::printf("| %s | %ld | %.1f | %.1f | %.1f | %.0f%% |\n", name, batch, step * 1e3,
              static_cast<double>(bytes) / step / 1e9, static_cast<double>(bytes) / reading / 1e9,
              100 * reading / step);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  const weft::NoGradGuard no_grad;
  std::puts("| Weights | Batch | Step, ms | GB/s | Only reading, GB/s | Share |\n|---|---|---|---|---|---|");
  for (const auto& [name, dtype] :
       {std::pair{"float32", weft::kFloat32}, {"bfloat16", weft::kBFloat16}, {"int8", weft::kInt8}}) {
    if (argc > 1 && std::string_view(argv[1]) != name) continue;
    for (const int64_t batch : {1, 4}) weft::time_generation(name, dtype, batch);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
