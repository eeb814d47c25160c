#include "jit/compiler.hpp"

#include <chrono>
#include <set>
#include <sstream>

#include "jit/counters.hpp"
#include "jit/plan/build_plan.hpp"
#include "jit/schedule/blocks.hpp"
#include "jit/schedule/groups.hpp"
#include "jit/schedule/lower.hpp"
#include "jit/schedule/stages.hpp"
#include "jit/schedule/strands.hpp"
#include "jit/x86/matmul_compiler.hpp"

namespace weft::jit {
namespace {

Schedule make_schedule(const trace::Graph& graph, const SizeFacts& facts, const Options& options) {
  Program program = lower(graph, facts, options);
  const Groups groups = group_terms(program, options);
  Schedule schedule = build_stages(std::move(program), groups, options);
  form_kernels(schedule, facts, options);
  choose_blocks(schedule, options);
  return schedule;
}

std::string list_code(const Schedule& schedule, const Plan& plan, kernels::Isa isa) {
  const bool has_assembly = isa != kernels::Isa::portable;
  std::ostringstream out;
  std::set<const RunnableLoop*> listed;
  for (size_t kernel = 0; kernel < plan.launches.size(); ++kernel) {
    for (const StrandProgram& strand : plan.launches[kernel].strands) {
      for (const Call& call : strand.calls) {
        const auto* const loop = std::get_if<LoopCall>(&call);
        if (loop == nullptr || !listed.insert(loop->loop.get()).second) continue;
        out << "== loop of kernel " << kernel << ", first used by stage " << loop->stage << " ==\n"
            << to_text(loop->loop->loop()) << '\n';
        if (loop->loop->isa() != kernels::Isa::portable) out << x86::loop_assembly(loop->loop->loop(), isa) << '\n';
      }
    }
  }
  std::set<ScalarType> product_dtypes;
  for (const Stage& stage : schedule.stages) {
    if (stage.kind == StageKind::matmul) product_dtypes.insert(stage.operands.back().dtype);
  }
  for (const ScalarType dtype : product_dtypes) {
    if (!has_assembly || !isFloatingType(dtype)) continue;
    out << "== register tile of " << dtype_name(dtype) << " products ==\n" << x86::tile_assembly(dtype, isa) << '\n';
  }
  return out.str();
}

}  // namespace

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Listings* listings) {
  const auto start = Clock::now();
  Simplified simplified = simplify(trace, arguments, options);
  const SizeFacts facts(simplified.graph);
  const auto schedule = std::make_shared<const Schedule>(make_schedule(simplified.graph, facts, options));
  CompiledTrace compiled{.plan = build_plan(schedule, facts, static_cast<int32_t>(trace.input_expires.size()), options),
                         .guards = std::move(simplified.guards),
                         .checked_nodes = std::move(simplified.checked_nodes),
                         .meter = std::make_shared<PlanMeter>(*schedule)};
  compiled.compile_time = Clock::now() - start;
  counters.plans_built.add(1);
  counters.compile_nanoseconds.add(std::chrono::nanoseconds(compiled.compile_time).count());

  if (listings != nullptr) {
    *listings = {.simplified = to_text(simplified.graph),
                 .schedule = to_text(*schedule),
                 .code = list_code(*schedule, compiled.plan, options.isa)};
  }
  return compiled;
}

}  // namespace weft::jit
