// The compiler: a trace in, a plan out.
#pragma once

#include <memory>
#include <vector>

#include "jit/meter.hpp"
#include "jit/options.hpp"
#include "jit/plan/plan.hpp"
#include "jit/simplify/simplify.hpp"

namespace weft::jit {

struct CompiledTrace {
  Plan plan;
  std::vector<Guard> guards;                 // The plan is right only while these hold.
  std::vector<trace::NodeId> checked_nodes;  // By witness.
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

// The plan that compile() would build. It leaves no mark on the cache of loops or on the counters.
CompiledTrace preview(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Workings& workings);

}  // namespace weft::jit
