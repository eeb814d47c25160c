// Interns each call site: the current op and module, and the return addresses that lead to a node. The addresses are
// taken only in a program that has a line table, by following frame pointers, so no public function has to note its
// caller. Which of them is the user's is settled when dumping.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "trace/provenance.hpp"

namespace weft::trace {

CallSite current_call_site();
Caller caller_of(CallSite site);

// The executable or shared library that weft is linked into.
const std::string& program_file();
// Addresses within call instructions, as that file has them, innermost first.
std::vector<uint64_t> addresses_of(CallSite site);

}  // namespace weft::trace
