#include "jit/compiler.hpp"

#include <chrono>

#include "jit/counters.hpp"
#include "jit/cuda/executor.hpp"
#include "jit/memory_budget.hpp"
#include "jit/plan/build_plan.hpp"
#include "jit/schedule/blocks.hpp"
#include "jit/schedule/passes.hpp"
#include "jit/schedule/primitive_kernels.hpp"
#include "jit/schedule/split_reductions.hpp"
#include "jit/verify.hpp"

namespace weft::jit {
namespace {

Schedule make_schedule(trace::Graph& graph, const SizeFacts& facts, const Target& target) {
  assign_primitive_kernels(graph, target);
  Program program = lower(graph, facts, target);
  Clusters clusters = cluster_terms(program, target);
  if (target.is_cuda() && target.uses(Pass::fuse)) rematerialize(program, clusters, target);
  Schedule schedule = build_kernels(std::move(program), clusters, target);
  if (target.is_cuda()) split_reductions(schedule);
  if (target.uses(Pass::in_place)) alias_updates(schedule);
  form_launches(schedule, facts);
  if (!target.is_cuda()) choose_blocks(schedule);
  if (target.options.verifies) verify(schedule);
  return schedule;
}

CompiledTrace compile_for(const Target& target, const trace::Graph& trace, const Arguments& arguments,
                          LoopCompiler compile_loop, Intermediates* intermediates) {
  const Options& options = target.options;
  CompiledTrace compiled;
  compiled.options = options;
  if (options.verifies) verify(trace, Level::recorded, "recording");
  Simplified simplified = simplify(expand_calls(trace, target, compile_loop), arguments, target);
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

}  // namespace

CompiledTrace compile_with(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                           LoopCompiler compile_loop, Intermediates* intermediates) {
  return compile_for(Target(options), trace, arguments, compile_loop, intermediates);
}

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Intermediates* intermediates) {
  const auto start = Clock::now();
  const auto attempt = [&](const Target& target, Intermediates& forms) {
    return compile_for(target, trace, arguments, find_or_compile, &forms);
  };
  Intermediates unwanted;
  CompiledTrace compiled =
      compile_within_budget(options, attempt, intermediates != nullptr ? *intermediates : unwanted);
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
         std::vector<Data>& outputs, const LaunchLog* log, std::span<const Data> kept_weights) {
  if (!compiled.cuda) return execute(compiled.plan, inputs, scalars, outputs, log, kept_weights);
  compiled.cuda->run(inputs, scalars, outputs, log);
}

}  // namespace weft::jit
