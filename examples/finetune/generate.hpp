// Samples text from a language model, a token at a time.
#pragma once

#include <functional>

#include "examples/finetune/language_model.hpp"

namespace finetune {

struct Sampling {
  double temperature = 0.8;  // With 0, it takes the likeliest token.
  int64_t top_k = 50;        // With 0, there is no limit.
  double top_p = 0.95;
};

/// Draws an id from logits of [vocabulary]: among the `top_k` likeliest, and then the fewest whose probabilities add up
/// to `top_p`.
Tensor sample(const Tensor& logits, const Sampling& sampling);

/// Hands `emit` up to `count` tokens that follow `prompt`. It stops at an end token, or at the model's longest text.
void generate(LanguageModel& model, const Tensor& prompt, int64_t count, const Sampling& sampling,
              const std::function<void(int64_t)>& emit);

}  // namespace finetune
