// A byte-pair encoding, read from a tokenizer.json. It gives the ids that Hugging Face's tokenizers give.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "examples/finetune/json_file.hpp"
#include "examples/finetune/regex.hpp"

namespace finetune {

/// Takes the byte-level tokenizers of GPT-2, SmolLM and Llama 3, and the SentencePiece-style one of Llama 2.
class Tokenizer {
 public:
  /// Throws, and names the part, if the file uses one that this lacks.
  explicit Tokenizer(const std::filesystem::path& file);

  /// `text` must be valid UTF-8. No special token is added.
  std::vector<int64_t> encode(std::string_view text) const;
  /// A token's bytes, which may be only part of a character. An id beyond the vocabulary has none.
  std::string decode(int64_t id) const;
  /// The special tokens that the model expects before a text.
  const std::vector<int64_t>& prefix() const { return prefix_; }
  int64_t size() const { return std::ssize(texts_); }

 private:
  using Words = std::vector<std::string>;
  // One stage of normalizing or pre-tokenizing. `is_first` holds at the very start of the text.
  using Stage = std::function<void(const std::string& word, bool is_first, Words& results)>;
  using Rewrite = std::function<std::string(const std::string& word, bool is_first)>;

  struct Merge {
    size_t rank;
    int64_t result;
  };

  void add_stages(const Json& stage);
  void add_split(const std::string& pattern);
  void add_rewrite(const Rewrite& rewrite);
  void add_byte_level(const Json& stage);
  void add_metaspace(const Json& stage);
  void read_model(const Json& model);
  void read_added_tokens(const Json& tokens);
  void read_prefix(const Json& processor);
  int64_t id_of(const std::string& token) const;
  std::vector<int64_t> characters_of(const std::string& word) const;
  void encode_word(const std::string& word, std::vector<int64_t>& ids) const;

  std::vector<Stage> stages_;
  bool is_byte_level_ = false;
  bool falls_back_to_bytes_ = false;
  bool prefers_whole_words_ = false;
  std::unordered_map<std::string, int64_t> ids_;
  std::unordered_map<uint64_t, Merge> merges_;  // By the pair of ids.
  std::unordered_map<std::string, int64_t> added_ids_;
  Regex added_tokens_{""};
  std::vector<std::string> texts_;  // By id.
  std::vector<int64_t> prefix_;
};

}  // namespace finetune
