// Puts what the recorder and the compiler know of some work into a report.
#pragma once

#include <cstdint>
#include <span>

#include "inspect/dump/report.hpp"
#include "jit/compiler.hpp"
#include "trace/capture.hpp"

namespace weft::inspection {

// The recorded trace alone. `notes` is by node.
Report report_of(const trace::Graph& graph, std::span<const uint64_t> scalars, std::span<const trace::NodeNote> notes);

// Adds what the compiler made of that graph: the simplified graph, the launches and their code, and the memory plan.
void add_plan(Report& report, const trace::Graph& graph, const jit::CompiledTrace& compiled,
              const jit::Intermediates& intermediates);

// Gives each launch the mean time of its runs so far.
void add_times(Report& report, const jit::PlanMeter& meter);

}  // namespace weft::inspection
