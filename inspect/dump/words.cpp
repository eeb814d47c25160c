#include "inspect/dump/words.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <boost/algorithm/string/join.hpp>
#include <iomanip>

#include "weft/error.hpp"

namespace weft::inspection {

std::string_view name_of(Phase phase) {
  return std::array{"forward", "backward", "update"}.at(static_cast<size_t>(phase));
}

std::string_view name_of(Kind kind) {
  constexpr std::array kNames{"input",     "number",    "view",    "split",    "join",
                              "pointwise", "reduction", "product", "indexing", "external"};
  static_assert(kNames.size() == static_cast<size_t>(Kind::external) + 1);
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view name_of(Role role) { return std::array{"none", "result", "update"}.at(static_cast<size_t>(role)); }

std::string_view name_of(Place place) {
  return std::array{"input", "output", "arena", "scratch", "own"}.at(static_cast<size_t>(place));
}

std::string type_of(const Node& node) {
  return node.dtype == kTuple ? node.dtype : node.dtype + '[' + boost::join(node.shape, ", ") + ']';
}

std::string bytes_text(int64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return str(std::setprecision(amount < 999 ? 3 : 4), amount, ' ', kUnits[unit]);
}

std::string counted(size_t count, std::string_view noun) {
  const char* const plural = noun.ends_with("ch") ? "es" : "s";
  return str(count, ' ', noun, count == 1 ? "" : plural);
}

std::string summary_of(const Report& report) {
  return str(counted(count_ops(report.recorded), "op"), " in ", counted(count_kernels(report), "kernel"), " and ",
             counted(report.launches.size(), "launch"));
}

size_t count_kernels(const Report& report) {
  size_t count = 0;
  for (const Launch& launch : report.launches) count += launch.kernels.size();
  return count;
}

size_t count_ops(const Trace& trace) {
  return std::ranges::count_if(trace.nodes,
                               [](const Node& node) { return node.kind != Kind::input && node.kind != Kind::number; });
}

size_t character_length(std::string_view text) {
  const auto first = static_cast<uint8_t>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;

  uint32_t code = first & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if (std::countl_one(static_cast<uint8_t>(next)) != 1) return 0;
    code = (code << 6) | (static_cast<uint8_t>(next) & 0x3FU);
  }
  constexpr std::array<uint32_t, 5> kLeastByLength{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool is_reserved = code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code < kLeastByLength[length] || is_surrogate || is_reserved ? 0 : length;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const auto first = static_cast<uint8_t>(text.front());
    if (first == '\n') {
      shown += "\\n";
    } else if (first == '\\') {
      shown += "\\\\";
    } else if (length == 0 || first < ' ' || first == 0x7F) {
      shown += str("\\x", std::hex, std::setfill('0'), std::setw(2), int{first});
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

std::string markup(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '&': escaped += "&amp;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace weft::inspection
