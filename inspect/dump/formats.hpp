// The formats that a report is written in. docs/inspection.md describes each.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "inspect/dump/report.hpp"

namespace weft::inspection {

// It rises when a field goes or changes its meaning, but not when one is added.
constexpr int kJsonVersion = 1;

// Neither text has an address, a time or a scalar's value. The first has no launches or source lines either.
std::string to_text(const Trace& trace);
std::string to_text(const Report& report);

std::string to_dot(const Report& report);
std::string to_json(const Report& report);
std::string to_html(const Report& report);

// Runs Graphviz's `dot`, and throws if that is missing or fails.
std::string to_svg(const Report& report);

using Format = std::string (*)(const Report&);

// By the file's extension. Both begin their errors with `caller`.
Format format_for(std::string_view caller, const std::filesystem::path& path);
void write_file(std::string_view caller, const std::filesystem::path& path, std::string_view contents);

}  // namespace weft::inspection
