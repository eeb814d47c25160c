#include "jit/compiler.hpp"

#include <chrono>

#include "jit/counters.hpp"
#include "jit/cuda/executor.hpp"
#include "jit/plan/build_plan.hpp"
#include "jit/schedule/blocks.hpp"
#include "jit/schedule/passes.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/schedule/split_reductions.hpp"
#include "jit/verify.hpp"

namespace weft::jit {
namespace {

Schedule make_schedule(trace::Graph& graph, const SizeFacts& facts, const Target& target) {
  assign_primitive_kernels(graph);
  Program program = lower(graph, facts, target);
  if (target.uses(Pass::fuse)) recompute_cheap_values(program, target);
  const Clusters clusters = cluster_terms(program, target);
  Schedule schedule = build_kernels(std::move(program), clusters, target);
  if (target.is_cuda()) split_reductions(schedule);
  form_launches(schedule, facts);
  if (!target.is_cuda()) choose_blocks(schedule);
  if (target.options.verifies) verify(schedule);
  return schedule;
}

}  // namespace

CompiledTrace compile_with(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                           LoopCompiler compile_loop, Intermediates* intermediates) {
  CompiledTrace compiled;
  compiled.options = options;
  if (options.verifies) verify(trace, Level::recorded, "recording");
  const Target target(options);
  Simplified simplified = simplify(expand_calls(trace, target, compile_loop), arguments, options);
  compiled.guards = std::move(simplified.guards);

  const SizeFacts facts(simplified.graph);
  const auto schedule = std::make_shared<const Schedule>(make_schedule(simplified.graph, facts, target));
  const auto input_count = static_cast<int32_t>(trace.input_is_donated.size());
  if (options.is_cuda()) {
    compiled.cuda = std::make_shared<cuda::Executor>(cuda::build_plan(schedule, input_count));
  } else {
    compiled.plan = build_plan(schedule, facts, input_count, compile_loop);
  }
  compiled.meter = std::make_shared<PlanMeter>(*schedule);
  if (intermediates != nullptr) *intermediates = {.simplified = std::move(simplified.graph), .schedule = schedule};
  return compiled;
}

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Intermediates* intermediates) {
  const auto start = Clock::now();
  CompiledTrace compiled = compile_with(trace, arguments, options, find_or_compile, intermediates);
  if (compiled.cuda) compiled.cuda->prepare(arguments.scalars);
  compiled.compile_time = Clock::now() - start;
  counters.plans_built.add(1);
  counters.compile_nanoseconds.add(std::chrono::nanoseconds(compiled.compile_time).count());
  return compiled;
}

CompiledTrace preview(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Intermediates& intermediates) {
  const auto compile_uncached = [](Loop loop, kernels::Isa isa) {
    return std::make_shared<const RunnableLoop>(std::move(loop), isa);
  };
  return compile_with(trace, arguments, options, compile_uncached, &intermediates);
}

void run(const CompiledTrace& compiled, std::span<const Data> inputs, std::span<const uint64_t> scalars,
         std::vector<Data>& outputs, const LaunchLog* log) {
  if (!compiled.cuda) return execute(compiled.plan, inputs, scalars, outputs, log);
  compiled.cuda->run(inputs, scalars, outputs, log);
}

}  // namespace weft::jit
