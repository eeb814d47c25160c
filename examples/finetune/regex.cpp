#include "examples/finetune/regex.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <cctype>
#include <weft/error.hpp>

namespace finetune {
namespace {

using MatchData = std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)>;

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

std::string message_for(int error) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(error, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

std::shared_ptr<pcre2_code> compile(const std::string& pattern) {
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* const code =
      pcre2_compile(units_of(pattern), pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr);
  WEFT_CHECK(code != nullptr, "the tokenizer's pattern '", pattern, "' is not valid: ", message_for(error));
  return {code, pcre2_code_free};
}

MatchData new_match_data() { return {pcre2_match_data_create(1, nullptr), pcre2_match_data_free}; }

}  // namespace

Regex::Regex(const std::string& pattern) : code_(compile(pattern)) {}

std::vector<Regex::Piece> Regex::split(std::string_view text) const {
  const MatchData match = new_match_data();
  const PCRE2_SIZE* const bounds = pcre2_get_ovector_pointer(match.get());
  std::vector<Piece> pieces;
  size_t done = 0;
  while (done < text.size()) {
    const int result = pcre2_match(code_.get(), units_of(text), text.size(), done, PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY,
                                   match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    WEFT_CHECK(result >= 0, "the tokenizer's pattern failed: ", message_for(result));
    if (bounds[0] > done) pieces.push_back({.text = text.substr(done, bounds[0] - done)});
    pieces.push_back({.text = text.substr(bounds[0], bounds[1] - bounds[0]), .is_match = true});
    done = bounds[1];
  }
  if (done < text.size()) pieces.push_back({.text = text.substr(done)});
  return pieces;
}

std::string escaped(std::string_view text) {
  std::string pattern;
  for (const char byte : text) {
    if (std::ispunct(static_cast<unsigned char>(byte)) != 0) pattern += '\\';
    pattern += byte;
  }
  return pattern;
}

std::optional<size_t> find_invalid_utf8(std::string_view text) {
  const MatchData match = new_match_data();
  if (text.empty() || pcre2_match(compile("").get(), units_of(text), text.size(), 0, 0, match.get(), nullptr) >= 0)
    return std::nullopt;
  return pcre2_get_startchar(match.get());
}

}  // namespace finetune
