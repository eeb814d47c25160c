#include "examples/finetune/generate.hpp"

#include <algorithm>

namespace finetune {

Tensor sample(const Tensor& logits, const Sampling& sampling) {
  if (sampling.temperature == 0) return logits.argmax(0, true);
  const auto [likeliest, ids] =
      logits.topk(sampling.top_k > 0 ? std::min(sampling.top_k, logits.size(0)) : logits.size(0));
  const Tensor probabilities = (likeliest / sampling.temperature).softmax(0);
  const Tensor before = probabilities.cumsum(0) - probabilities;
  return ids.gather(0, probabilities.masked_fill((before >= sampling.top_p) & (before > 0), 0).multinomial(1));
}

void generate(LanguageModel& model, const Tensor& prompt, int64_t count, const Sampling& sampling,
              const std::function<void(int64_t)>& emit) {
  const weft::NoGradGuard no_grad;
  KvCache cache;
  Tensor ids = prompt;
  for (int64_t i = 0; i < count && cache.length + ids.size(0) <= model.longest_text; ++i) {
    const Tensor logits = model.forward(ids.unsqueeze(0), &cache)[0][-1];
    // One plan computes the logits and the longer cache.
    std::vector<Tensor> results{logits};
    for (const auto& [keys, values] : cache.layers) results.insert(results.end(), {keys, values});
    weft::eval(results);
    ids = sample(logits, sampling);
    const auto id = ids.item<int64_t>();
    if (std::ranges::count(model.end_tokens, id) > 0) return;
    emit(id);
  }
}

}  // namespace finetune
