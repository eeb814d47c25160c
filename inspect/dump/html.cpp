#include "inspect/dump/html.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "inspect/dump/formats.hpp"
#include "inspect/dump/words.hpp"
#include "weft/error.hpp"
#include "weft/table_text.hpp"

namespace weft::inspection {
namespace {

std::string filled(std::string page, std::string_view marker, std::string_view text) {
  return std::move(page.replace(page.find(marker), marker.size(), text));
}

}  // namespace

// The JSON lies in a script element, which "</script>" in a user's label would end.
std::string to_html(const Report& report) {
  return filled(kGraphPage, "\"@REPORT@\"", boost::replace_all_copy(to_json(report), "<", "\\u003c"));
}

std::string index_row(const Report& report, const std::string& stem) {
  const auto link = [&](const char* extension, std::string_view text) {
    return str("<a href=\"", markup(stem), '.', extension, "\">", markup(text), "</a> ");
  };
  const auto number = [](const auto& value) { return str("<td class=\"number\">", value, "</td>"); };
  int64_t bytes = 0;
  int64_t runs = 0;
  double seconds = 0;
  for (const Launch& launch : report.launches) {
    bytes += launch.bytes_read + launch.bytes_written;
    runs = std::max(runs, launch.runs);
    seconds += launch.seconds;
  }
  const std::string times = runs == 0 ? number("") + number("") : number(runs) + number(detail::seconds_text(seconds));
  return str("<tr><td class=\"tight\">", link("html", stem), "</td>", number(count_ops(report.recorded)),
             number(count_kernels(report)), number(report.launches.size()), number(bytes_text(bytes)), times, "<td>",
             markup(report.cause), "</td><td>", markup(report.miss), "</td><td class=\"tight\">", link("txt", "text"),
             link("json", "JSON"), link("dot", "DOT"), "</td></tr>\n");
}

std::string index_page(const std::string& rows, const std::string& footnote) {
  return filled(filled(kIndexPage, "@FOOTNOTE@", markup(footnote)), "<!--@ROWS@-->", rows);
}

}  // namespace weft::inspection
