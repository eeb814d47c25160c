// Regular expressions over UTF-8, with Unicode's character classes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace finetune {

class Regex {
 public:
  explicit Regex(const std::string& pattern);

  struct Piece {
    std::string_view text;
    bool is_match = false;
  };
  /// The matches and the text between them, in order. `text` must be valid UTF-8.
  std::vector<Piece> split(std::string_view text) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

/// A pattern that matches just this text.
std::string escaped(std::string_view text);

/// The offset of the first byte that is not UTF-8, if there is one.
std::optional<size_t> find_invalid_utf8(std::string_view text);

}  // namespace finetune
