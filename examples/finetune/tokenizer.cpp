#include "examples/finetune/tokenizer.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <queue>

namespace finetune {
namespace {

constexpr const char* kGpt2Words = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr std::string_view kSpaceMark = "▁";

size_t character_length(char first) { return std::max(std::countl_one(static_cast<unsigned char>(first)), 1); }

// A byte-level vocabulary spells each byte as a visible character. Most are themselves, and the rest count from U+0100.
const std::array<std::string, 256>& byte_spellings() {
  static const std::array<std::string, 256> spellings = [] {
    std::array<std::string, 256> all;
    int next = 256;
    for (int byte = 0; byte < 256; ++byte) {
      const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const int code = is_visible ? byte : next++;
      all[byte] = code < 0x80
                      ? std::string(1, static_cast<char>(code))
                      : std::string{static_cast<char>(0xC0 | (code >> 6)), static_cast<char>(0x80 | (code & 0x3F))};
    }
    return all;
  }();
  return spellings;
}

std::string bytes_spelled_by(const std::string& token) {
  std::string bytes;
  for (size_t at = 0; at < token.size(); at += character_length(token[at])) {
    const auto* const found = std::ranges::find(byte_spellings(), token.substr(at, character_length(token[at])));
    bytes += static_cast<char>(found - byte_spellings().begin());
  }
  return bytes;
}

// How a SentencePiece vocabulary names a byte.
std::string byte_token(int byte) {
  std::array<char, 8> name{};
  std::snprintf(name.data(), name.size(), "<0x%02X>", static_cast<unsigned char>(byte));
  return name.data();
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

uint64_t pair_of(int64_t left, int64_t right) {
  return (static_cast<uint64_t>(left) << 32) | static_cast<uint64_t>(right);
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& file) {
  with_json_file(file, [&](const Json& json) {
    add_stages(json.value("normalizer", Json()));
    add_stages(json.value("pre_tokenizer", Json()));
    read_model(json.at("model"));
    read_added_tokens(json.value("added_tokens", Json::array()));
    read_prefix(json.value("post_processor", Json()));
  });
}

void Tokenizer::add_split(const std::string& pattern) {
  stages_.emplace_back([regex = Regex(pattern)](const std::string& word, bool /*is_first*/, Words& results) {
    for (const Regex::Piece& piece : regex.split(word)) results.emplace_back(piece.text);
  });
}

void Tokenizer::add_rewrite(const Rewrite& rewrite) {
  stages_.emplace_back([rewrite](const std::string& word, bool is_first, Words& results) {
    results.push_back(rewrite(word, is_first));
  });
}

void Tokenizer::add_byte_level(const Json& stage) {
  is_byte_level_ = true;
  if (stage.value("add_prefix_space", false))
    add_rewrite([](const std::string& word, bool /*is_first*/) { return word.starts_with(' ') ? word : ' ' + word; });
  if (stage.value("use_regex", true)) add_split(kGpt2Words);
  add_rewrite([](const std::string& word, bool /*is_first*/) {
    std::string spelled;
    for (const char byte : word) spelled += byte_spellings()[static_cast<unsigned char>(byte)];
    return spelled;
  });
}

void Tokenizer::add_metaspace(const Json& stage) {
  add_rewrite([scheme = stage.value("prepend_scheme", "always"), mark = stage.at("replacement").get<std::string>()](
                  const std::string& word, bool is_first) {
    const std::string marked = replaced(word, " ", mark);
    const bool prepends = scheme == "always" || (scheme == "first" && is_first);
    return prepends && !marked.starts_with(mark) ? mark + marked : marked;
  });
}

void Tokenizer::add_stages(const Json& stage) {
  if (stage.is_null()) return;
  const std::string type = stage.at("type");
  if (type == "Sequence") {
    for (const Json& each : stage.at(stage.contains("normalizers") ? "normalizers" : "pretokenizers")) add_stages(each);
  } else if (type == "Digits") {
    add_split(stage.value("individual_digits", false) ? R"(\p{N})" : R"(\p{N}+)");
  } else if (type == "Split" && stage.at("behavior") == "Isolated") {
    const Json& pattern = stage.at("pattern");
    add_split(pattern.contains("Regex") ? pattern.at("Regex").get<std::string>()
                                        : escaped(pattern.at("String").get<std::string>()));
  } else if (type == "ByteLevel") {
    add_byte_level(stage);
  } else if (type == "Prepend") {
    add_rewrite([start = stage.at("prepend").get<std::string>()](const std::string& word, bool /*is_first*/) {
      return start + word;
    });
  } else if (type == "Replace" && !stage.at("pattern").value("String", "").empty()) {
    add_rewrite(
        [from = stage.at("pattern").at("String").get<std::string>(), to = stage.at("content").get<std::string>()](
            const std::string& word, bool /*is_first*/) { return replaced(word, from, to); });
  } else if (type == "Metaspace" && !stage.value("split", true)) {
    add_metaspace(stage);
  } else {
    weft::fail("tokenizer.json: this stage is not supported: ", stage.dump());
  }
}

int64_t Tokenizer::id_of(const std::string& token) const {
  const auto found = ids_.find(token);
  WEFT_CHECK(found != ids_.end(), "tokenizer.json: the vocabulary has no token '", token, '\'');
  return found->second;
}

void Tokenizer::read_model(const Json& model) {
  WEFT_CHECK(model.value("type", "BPE") == "BPE" && model.contains("merges") &&
                 field_or<std::string>(model, "continuing_subword_prefix", "").empty() &&
                 field_or<std::string>(model, "end_of_word_suffix", "").empty(),
             "tokenizer.json: only a byte-pair encoding with no affixes is supported");
  falls_back_to_bytes_ = model.value("byte_fallback", false);
  prefers_whole_words_ = model.value("ignore_merges", false);
  ids_ = model.at("vocab").get<decltype(ids_)>();
  texts_.resize(ids_.size());
  for (const auto& [token, id] : ids_) {
    WEFT_CHECK(id >= 0 && id < size(), "tokenizer.json: the id of '", token, "' is outside the vocabulary");
    texts_[id] = is_byte_level_ ? bytes_spelled_by(token) : replaced(token, kSpaceMark, " ");
  }
  for (int byte = 0; falls_back_to_bytes_ && byte < 256; ++byte)
    texts_[id_of(byte_token(byte))] = std::string(1, static_cast<char>(byte));
  for (const Json& merge : model.at("merges")) {
    // Older files join the pair with a space.
    const std::string first = merge.is_string() ? merge : merge.at(0);
    const std::string left = merge.is_string() ? first.substr(0, first.find(' ')) : first;
    const std::string right = merge.is_string() ? first.substr(first.find(' ') + 1) : merge.at(1).get<std::string>();
    merges_.try_emplace(pair_of(id_of(left), id_of(right)),
                        Merge{.rank = merges_.size(), .result = id_of(left + right)});
  }
}

void Tokenizer::read_added_tokens(const Json& tokens) {
  const int64_t most = size() + std::ssize(tokens);
  std::vector<std::string> contents;
  for (const Json& token : tokens) {
    const std::string content = token.at("content");
    const int64_t id = token.at("id");
    WEFT_CHECK(id >= 0 && id < most && !token.value("lstrip", false) && !token.value("rstrip", false) &&
                   !token.value("single_word", false),
               "tokenizer.json: this added token is not supported: ", token.dump());
    texts_.resize(std::max(size(), id + 1));
    texts_[id] = content;
    added_ids_[content] = id;
    contents.push_back(content);
  }
  // The first alternative that matches wins, and it must be the longest.
  std::ranges::sort(contents, std::greater(), &std::string::size);
  std::string pattern;
  for (const std::string& content : contents) pattern += (pattern.empty() ? "" : "|") + escaped(content);
  added_tokens_ = Regex(pattern);
}

void Tokenizer::read_prefix(const Json& processor) {
  if (processor.is_null()) return;
  for (const Json& each : processor.value("processors", Json::array())) read_prefix(each);
  for (const Json& item : processor.value("single", Json::array())) {
    if (!item.contains("SpecialToken")) break;
    for (const int64_t id :
         processor.at("special_tokens").at(item.at("SpecialToken").at("id").get<std::string>()).at("ids"))
      prefix_.push_back(id);
  }
}

// As in Hugging Face's, a character that has no token is dropped.
std::vector<int64_t> Tokenizer::characters_of(const std::string& word) const {
  std::vector<int64_t> ids;
  for (size_t at = 0; at < word.size(); at += character_length(word[at])) {
    const std::string character = word.substr(at, character_length(word[at]));
    if (const auto found = ids_.find(character); found != ids_.end()) {
      ids.push_back(found->second);
    } else if (falls_back_to_bytes_) {
      for (const char byte : character) ids.push_back(id_of(byte_token(byte)));
    }
  }
  return ids;
}

// Merges the pair of lowest rank until none is left. A word may be a whole file, so the candidates are in a heap.
void Tokenizer::encode_word(const std::string& word, std::vector<int64_t>& ids) const {
  if (const auto whole = ids_.find(word); prefers_whole_words_ && whole != ids_.end()) {
    ids.push_back(whole->second);
    return;
  }
  constexpr int64_t kMerged = -1;
  struct Symbol {
    int64_t id, previous, next;
  };
  std::vector<Symbol> symbols;
  for (const int64_t id : characters_of(word))
    symbols.push_back({.id = id, .previous = std::ssize(symbols) - 1, .next = std::ssize(symbols) + 1});
  const auto merge_at = [&](int64_t left) -> const Merge* {
    if (left < 0 || symbols[left].id == kMerged || symbols[left].next == std::ssize(symbols)) return nullptr;
    const auto found = merges_.find(pair_of(symbols[left].id, symbols[symbols[left].next].id));
    return found != merges_.end() ? &found->second : nullptr;
  };
  using Candidate = std::pair<size_t, int64_t>;  // A rank and a position.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](int64_t left) {
    if (const Merge* const merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int64_t left = 0; left < std::ssize(symbols); ++left) consider(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* const merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;
    Symbol& right = symbols[symbols[left].next];
    symbols[left].id = merge->result;
    symbols[left].next = right.next;
    right.id = kMerged;
    if (right.next < std::ssize(symbols)) symbols[right.next].previous = left;
    consider(symbols[left].previous);
    consider(left);
  }
  for (const Symbol& symbol : symbols) {
    if (symbol.id != kMerged) ids.push_back(symbol.id);
  }
}

std::vector<int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<int64_t> ids;
  for (const auto& [piece, is_added] : added_tokens_.split(text)) {
    if (is_added) {
      ids.push_back(added_ids_.at(std::string(piece)));
      continue;
    }
    Words words{std::string(piece)};
    for (const Stage& stage : stages_) {
      Words results;
      for (const std::string& word : words) stage(word, piece.data() == text.data() && results.empty(), results);
      words = std::move(results);
    }
    for (const std::string& word : words) encode_word(word, ids);
  }
  return ids;
}

std::string Tokenizer::decode(int64_t id) const { return id >= 0 && id < size() ? texts_[id] : std::string(); }

}  // namespace finetune
