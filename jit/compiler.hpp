// The compiler: a trace in, a plan out.
#pragma once

#include <memory>
#include <string>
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

// The compiler's intermediate forms, as text.
struct Listings {
  std::string simplified;
  std::string schedule;
  std::string code;  // Each loop's IR and assembly, and the tiles of any products.
};

CompiledTrace compile(const trace::Graph& trace, const Arguments& arguments, const Options& options,
                      Listings* listings = nullptr);

}  // namespace weft::jit
