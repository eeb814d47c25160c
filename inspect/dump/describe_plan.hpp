// Adds a compiled plan to a report.
#pragma once

#include "inspect/dump/report.hpp"
#include "jit/compiler.hpp"

namespace weft::inspection {

// Fills in the target, launches, boundaries, listings, schedule and memory, and the simplified nodes' launches. The
// report must have its two traces already.
void describe_plan(const jit::CompiledTrace& compiled, const jit::Intermediates& intermediates, Report& report);

}  // namespace weft::inspection
