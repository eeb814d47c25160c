// A decoder-only transformer, loaded from and saved to a folder in the layout of Python's transformers.
#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "examples/finetune/json_file.hpp"
#include "examples/finetune/layers.hpp"

namespace finetune {

/// What generation keeps of the tokens so far.
struct KvCache {
  std::vector<KeyValues> layers;
  int64_t length = 0;
};

class LanguageModel : public nn::Module {
 public:
  /// From ids of [batch, length] to logits of [batch, length, vocabulary]. With a cache, they follow those in it.
  Tensor forward(const Tensor& ids, KvCache* cache = nullptr);

  int64_t vocabulary = 0;
  int64_t longest_text = 0;
  std::vector<int64_t> end_tokens;

 protected:
  /// Call once `tokens` is set. The head is the same table, unless the model has its own.
  void add_head(const Json& config, const Weights& weights, bool is_tied_by_default, int64_t width);

  Projection tokens{nullptr};
  nn::ModuleList blocks;

 private:
  /// The last hidden states. `past` is null, or has an entry for each block.
  virtual Tensor transform(const Tensor& ids, const Tensor& positions, KeyValues* past) = 0;

  Projection head_{nullptr};
};

std::shared_ptr<LanguageModel> make_gpt2(const Json& config, const Weights& weights);
std::shared_ptr<LanguageModel> make_llama(const Json& config, const Weights& weights);

/// Throws, and names the cause, unless the folder holds a GPT-2 or a Llama.
std::shared_ptr<LanguageModel> load_model(const std::filesystem::path& folder, const Method& method);

/// Writes float32 weights, with any adapters merged in, and copies the settings and the tokenizer from `source`.
void save_model(const LanguageModel& model, const std::filesystem::path& source, const std::filesystem::path& folder);

}  // namespace finetune
