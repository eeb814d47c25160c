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
  Plan plan;                             // For the CPU.
  std::shared_ptr<cuda::Executor> cuda;  // For a GPU, instead of `plan`.
  std::vector<Guard> guards;             // The plan is valid only while these hold.
  std::shared_ptr<PlanMeter> meter;
  Clock::duration compile_time{};
  int64_t number = 0;  // Assigned by the runtime, for dumps and profiles.
};

// The compiler's intermediate forms, for dumps.
struct Intermediates {
  trace::Graph simplified;
  std::shared_ptr<const Schedule> schedule;
};

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Intermediates* intermediates = nullptr);

// As compile(), but it ignores the memory budget, does not count the plan in the stats, and takes its loops from
// `compile_loop`.
CompiledTrace compile_with(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                           LoopCompiler compile_loop, Intermediates* intermediates);

// The plan that compile() would build, without touching the loop cache or the counters.
CompiledTrace preview(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Intermediates& intermediates);

// As execute(), on whichever device the plan is for.
void run(const CompiledTrace& compiled, std::span<const Data> inputs, std::span<const uint64_t> scalars,
         std::vector<Data>& outputs, const LaunchLog* log = nullptr, std::span<const Data> kept_weights = {});

}  // namespace weft::jit
