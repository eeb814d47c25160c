// The words, numbers and escapes that the formats share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "inspect/dump/report.hpp"

namespace weft::inspection {

std::string_view name_of(Phase phase);
std::string_view name_of(Kind kind);
std::string_view name_of(Role role);
std::string_view name_of(Place place);

std::string type_of(const Node& node);                     // "float32[2, s0]"
std::string bytes_text(int64_t bytes);                     // "1.5 MiB"
std::string counted(size_t count, std::string_view noun);  // "1 launch", "2 launches"
std::string summary_of(const Report& report);              // "40 ops in 7 kernels and 2 launches"

// Over all the launches.
size_t count_kernels(const Report& report);

// Every node that is neither an input nor a number.
size_t count_ops(const Trace& trace);

// The length of the UTF-8 character that `text` starts with, or 0 if it starts with none that XML allows.
size_t character_length(std::string_view text);

// Valid UTF-8 on one line: backslashes, control characters and stray bytes are written as C writes them.
std::string printable(std::string_view text);

// The same, as text or an attribute's value in HTML or XML.
std::string markup(std::string_view text);

}  // namespace weft::inspection
