// The pages. Their sources are in page/, and cmake/pages.cmake builds each into one string.
#pragma once

#include <string>

#include "inspect/dump/report.hpp"

namespace weft::inspection {

extern const char* const kGraphPage;
extern const char* const kIndexPage;

// The index's line for a report whose files are called `stem`.html, `stem`.txt and so on.
std::string index_row(const Report& report, const std::string& stem);
std::string index_page(const std::string& rows, const std::string& footnote);

}  // namespace weft::inspection
