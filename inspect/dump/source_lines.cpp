#include "inspect/dump/source_lines.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

#include "inspect/dump/subprocess.hpp"
#include "trace/call_sites.hpp"
#include "weft/error.hpp"

namespace weft::inspection {
namespace {

struct Line {
  std::filesystem::path file;
  std::string number;
};

// addr2line writes "file:42", perhaps with a remark after it, or has a ? or 0 for a line that it does not know.
std::optional<Line> parse_line(const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) return std::nullopt;
  const std::string number = text.substr(colon + 1, text.find(' ', colon) - colon - 1);
  if (number == "?" || number == "0") return std::nullopt;
  return Line{.file = std::filesystem::path(text.substr(0, colon)).lexically_normal(), .number = number};
}

class LineTable {
 public:
  // Reading the program's debug information is slow, so each address is looked up once, and many together.
  bool learn(const std::set<uint64_t>& addresses) {
    std::vector<uint64_t> unknown;
    std::ostringstream request = plain_stream();
    for (const uint64_t address : addresses) {
      if (lines_.contains(address)) continue;
      unknown.push_back(address);
      request << std::hex << address << '\n';
    }
    if (unknown.empty()) return true;
    const std::optional<Finished> answer =
        run_program("graph", {"addr2line", "--addresses", "--inlines", "--exe", trace::program_file()}, request.str());
    if (!answer || !answer->has_succeeded) return false;

    for (const uint64_t address : unknown) lines_[address] = {};
    std::istringstream in(answer->output);
    size_t answered = 0;
    for (std::string text; std::getline(in, text);) {
      if (text.starts_with("0x") && text.find(':') == std::string::npos) {
        ++answered;
      } else if (const std::optional<Line> line = parse_line(text); line && answered - 1 < unknown.size()) {
        lines_[unknown[answered - 1]].push_back(*line);
      }
    }
    return true;
  }

  std::string users_line(std::span<const uint64_t> addresses) const {
    if (addresses.empty()) return {};
    // The innermost call is always in trace/, which shows where weft's sources were, if they have lines at all.
    const std::vector<Line>& own = lines_.at(addresses.front());
    const std::filesystem::path root = own.empty() ? "" : own.back().file.parent_path().parent_path();
    for (const uint64_t address : addresses) {
      for (const Line& line : lines_.at(address)) {
        if (!is_library(line.file, root)) return str(line.file.filename().string(), ':', line.number);
      }
    }
    return {};
  }

 private:
  static bool is_library(const std::filesystem::path& file, const std::filesystem::path& root) {
    const std::string text = file.string();
    const auto is_in_layer = [&](const char* layer) { return text.starts_with((root / layer).string()); };
    return text.find("include/weft/") != std::string::npos || text.find("include/c++/") != std::string::npos ||
           (!root.empty() &&
            std::ranges::any_of(std::array{"trace/", "autograd/", "runtime/", "ops/", "nn/"}, is_in_layer));
  }

  std::map<uint64_t, std::vector<Line>> lines_;  // A line for each inlined call, innermost first.
};

}  // namespace

std::optional<std::vector<std::string>> source_lines(std::span<const trace::CallSite> sites) {
  // Never destroyed, since a static tensor may be dumped at exit.
  static LineTable& table = *new LineTable;
  static std::mutex& mutex = *new std::mutex;

  std::map<trace::CallSite, std::vector<uint64_t>> calls;
  std::set<uint64_t> addresses;
  for (const trace::CallSite site : sites) {
    if (calls.contains(site)) continue;
    const std::vector<uint64_t>& chain = calls[site] = trace::addresses_of(site);
    addresses.insert(chain.begin(), chain.end());
  }
  const std::scoped_lock lock(mutex);
  if (!table.learn(addresses)) return std::nullopt;

  std::map<trace::CallSite, std::string> found;
  for (const auto& [site, chain] : calls) found[site] = table.users_line(chain);
  std::vector<std::string> lines;
  lines.reserve(sites.size());
  for (const trace::CallSite site : sites) lines.push_back(found.at(site));
  return lines;
}

}  // namespace weft::inspection
