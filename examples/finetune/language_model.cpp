#include "examples/finetune/language_model.hpp"

#include <array>

namespace finetune {
namespace {

namespace fs = std::filesystem;
using NamedTensors = weft::OrderedDict<std::string, Tensor>;

// The weights are merged and written a shard at a time, so saving needs only this much more memory.
constexpr size_t kShardBytes = size_t{64} << 20;

constexpr std::array kCopiedFiles{"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
                                  "generation_config.json"};

NamedTensors published_tensors(const LanguageModel& model) {
  NamedTensors tensors;
  for (const auto& item : model.named_modules({}, /*include_self=*/false)) {
    if (const auto* const projection = item.value()->as<Projection>()) {
      tensors.insert(item.key() + ".weight", projection->merged_weight());
      if (projection->bias().defined()) tensors.insert(item.key() + ".bias", projection->bias().detach());
      continue;
    }
    for (const auto& own : item.value()->named_parameters(/*recurse=*/false))
      tensors.insert(item.key() + '.' + own.key(), own->detach());
  }
  return tensors;
}

void write_json(const Json& json, const fs::path& path) {
  std::ofstream file(path);
  file << json.dump(2) << '\n';
  file.close();
  WEFT_CHECK(file, path.string(), ": cannot be written");
}

}  // namespace

Tensor LanguageModel::forward(const Tensor& ids, KvCache* cache) {
  const int64_t first = cache != nullptr ? cache->length : 0;
  if (cache != nullptr) {
    cache->layers.resize(blocks->size());
    cache->length += ids.size(1);
  }
  const Tensor positions = weft::arange(ids.size(1), ids.options()) + first;
  return head_(transform(ids, positions, cache != nullptr ? cache->layers.data() : nullptr));
}

void LanguageModel::add_head(const Json& config, const Weights& weights, bool is_tied_by_default, int64_t width) {
  head_ = field_or(config, "tie_word_embeddings", is_tied_by_default)
              ? tokens
              : Projection(register_module("lm_head", Projection(weights / "lm_head", width, vocabulary,
                                                                 ProjectionImpl::Options{.has_adapter = false})));
}

std::shared_ptr<LanguageModel> load_model(const fs::path& folder, const Method& method) {
  WEFT_CHECK(fs::is_directory(folder), folder.string(), ": is not a folder");
  return with_json_file(folder / "config.json", [&](const Json& config) {
    const auto kind = field_or<std::string>(config, "model_type", "unknown");
    WEFT_CHECK(kind == "gpt2" || kind == "llama", folder.string(), ": the model's type is '", kind,
               "', and only 'gpt2' and 'llama' can be fine-tuned");
    NamedTensors tensors;
    weft::load(tensors, folder.string());
    std::shared_ptr<LanguageModel> model = (kind == "gpt2" ? make_gpt2 : make_llama)(config, Weights(tensors, method));
    const Json ends = field_or(config, "eos_token_id", Json::array());
    model->end_tokens = ends.is_array() ? ends.get<std::vector<int64_t>>() : std::vector{ends.get<int64_t>()};
    return model;
  });
}

void save_model(const LanguageModel& model, const fs::path& source, const fs::path& folder) {
  const weft::NoGradGuard no_grad;
  std::vector<NamedTensors> shards(1);
  size_t shard_bytes = 0;
  size_t all_bytes = 0;
  for (const auto& item : published_tensors(model)) {
    if (shard_bytes > 0 && shard_bytes + item->nbytes() > kShardBytes) {
      shards.emplace_back();
      shard_bytes = 0;
    }
    shards.back().insert(item.key(), item.value());
    shard_bytes += item->nbytes();
    all_bytes += item->nbytes();
  }
  // With no index, a save that was cut short cannot be mistaken for a model.
  const fs::path index = folder / "model.safetensors.index.json";
  fs::remove(index);
  Json files;
  for (size_t i = 0; i < shards.size(); ++i) {
    const std::string name = weft::str("model-", i + 1, "-of-", shards.size(), ".safetensors");
    for (const std::string& key : shards[i].keys()) files[key] = name;
    weft::save(std::exchange(shards[i], NamedTensors()), (folder / name).string());
  }
  Json config = with_json_file(source / "config.json", [](const Json& json) { return json; });
  for (const char* key : {"dtype", "torch_dtype"}) {
    if (config.contains(key)) config[key] = "float32";
  }
  write_json(config, folder / "config.json");
  for (const char* name : kCopiedFiles) {
    if (fs::exists(source / name)) fs::copy_file(source / name, folder / name, fs::copy_options::overwrite_existing);
  }
  write_json({{"metadata", {{"total_size", all_bytes}}}, {"weight_map", files}}, index);
}

}  // namespace finetune
