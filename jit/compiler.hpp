// The compiler: a trace in, a plan out.
#pragma once

#include <memory>
#include <vector>

#include "jit/meter.hpp"
#include "jit/options.hpp"
#include "jit/plan/executor.hpp"
#include "jit/simplify/simplify.hpp"

namespace weft::jit {

namespace cuda {
class Executor;
}

struct CompiledTrace {
  Options options;
  Plan plan;                             // For the CPU,
  std::shared_ptr<cuda::Executor> cuda;  // or else for a GPU.
  std::vector<Guard> guards;             // The plan is right only while these hold.
  std::shared_ptr<PlanMeter> meter;
  Clock::duration compile_time{};
  int64_t number = 0;  // The runtime's, for dumps and profiles.
};

// The compiler's intermediate forms, for dumps.
struct Workings {
  trace::Graph simplified;
  std::shared_ptr<const Schedule> schedule;
};

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Workings* workings = nullptr);

// The same, but it counts no plan, and its generated code comes from `compile_loop`.
CompiledTrace compile_with(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                           LoopCompiler compile_loop, Workings* workings);

// The plan that compile() would build. It leaves no mark on the cache of loops or on the counters.
CompiledTrace preview(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Workings& workings);

// As execute(), on whichever device the plan is for.
void run(const CompiledTrace& compiled, std::span<const Data> inputs, std::span<const uint64_t> scalars,
         std::vector<Data>& outputs, const LaunchLog* log = nullptr);

}  // namespace weft::jit
