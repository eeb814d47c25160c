#include "inspect/dump/formats.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include "weft/error.hpp"

namespace weft::inspection {

Format format_for(std::string_view caller, const std::filesystem::path& path) {
  const std::filesystem::path extension = path.extension();
  if (extension == ".txt") return to_text;
  if (extension == ".dot") return to_dot;
  if (extension == ".svg") return to_svg;
  if (extension == ".json") return to_json;
  if (extension == ".html") return to_html;
  fail(caller, ": ", path, " names no format; end it with .txt, .dot, .svg, .json or .html");
}

void write_file(std::string_view caller, const std::filesystem::path& path, std::string_view contents) {
  std::FILE* const file = std::fopen(path.c_str(), "we");
  const bool is_written = file != nullptr && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool is_closed = file != nullptr && std::fclose(file) == 0;
  const std::error_code error(errno, std::generic_category());
  WEFT_CHECK(is_written && is_closed, caller, ": cannot write ", path, ": ", error.message());
}

}  // namespace weft::inspection
