#include "weft/table_text.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "inspect/dump/words.hpp"
#include "weft/error.hpp"

namespace weft::detail {

std::string three_digits(double number) {
  int decimals = 0;
  if (number < 99.95) decimals = number < 9.995 ? 2 : 1;
  return str(std::fixed, std::setprecision(decimals), number);
}

std::string seconds_text(double seconds) {
  if (seconds < 999.5e-9) return str(std::llround(seconds * 1e9), " ns");
  if (seconds < 999.5e-6) return three_digits(seconds * 1e6) + " us";
  return seconds < 0.9995 ? three_digits(seconds * 1e3) + " ms" : three_digits(seconds) + " s";
}

std::string bytes_text(double bytes) { return inspection::bytes_text(std::llround(bytes)); }

std::string table_text(const std::vector<std::vector<std::string>>& rows, const std::string& alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths.at(column) = std::max(widths.at(column), row[column].size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths[column] - row[column].size(), ' ');
      line += "  " + (alignment[column] == 'l' ? row[column] + padding : padding + row[column]);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace weft::detail
