// A plan in the words of a report.
#pragma once

#include "inspect/dump/report.hpp"
#include "jit/compiler.hpp"

namespace weft::inspection {

// Fills in the target, kernels, boundaries, listings, schedule and memory, and the simplified nodes' kernels.
// The report has its two traces already.
void describe_plan(const jit::CompiledTrace& compiled, const jit::Workings& workings, Report& report);

}  // namespace weft::inspection
