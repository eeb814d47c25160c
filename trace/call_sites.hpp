// Interns call sites: the current op, the current module, and the stack of return addresses. The stack is walked by
// frame pointers, and only if the program has a DWARF line table. A dump later picks out the user's frame.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/provenance.hpp"

namespace weft::trace {

bool has_line_table();
CallSite current_call_site();
Caller caller_of(CallSite site);

// The executable or shared library that weft is linked into.
const std::string& program_file();
// The call instructions on the site's stack, innermost first, as addresses in program_file().
std::vector<uint64_t> addresses_of(CallSite site);

}  // namespace weft::trace
