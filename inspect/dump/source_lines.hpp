// From call sites to the lines of the user's program.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "trace/provenance.hpp"

namespace weft::inspection {

// For each site, "model.cpp:42": its innermost call that lies outside weft and the standard library, or else "".
// Nothing if binutils' `addr2line` is needed and cannot be run.
std::optional<std::vector<std::string>> source_lines(std::span<const trace::CallSite> sites);

}  // namespace weft::inspection
