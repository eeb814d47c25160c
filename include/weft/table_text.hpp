// Figures and columns for the tables that weft prints. All is ASCII, so that a byte is a column wide.
#pragma once

#include <string>
#include <vector>

namespace weft::detail {

std::string three_digits(double number);

/// To three digits, with a unit: "1.25 ms", "36.5 KiB".
std::string seconds_text(double seconds);
std::string bytes_text(double bytes);

/// Aligns columns. `alignment` has an 'l' or an 'r' for each, and a row may stop short.
std::string table_text(const std::vector<std::vector<std::string>>& rows, const std::string& alignment);

}  // namespace weft::detail
