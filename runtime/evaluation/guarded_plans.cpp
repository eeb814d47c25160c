#include "runtime/evaluation/guarded_plans.hpp"

#include <algorithm>

#include "runtime/evaluation/dump.hpp"

namespace weft::runtime {
namespace {

// Starts that take only this many values, as when a program alternates between two halves, get a plan for each.
constexpr size_t kMostSpecialisedPlans = 2;

}  // namespace

PlanPointer GuardedPlans::find(std::span<const uint64_t> scalars) const {
  for (const PlanPointer& plan : plans_) {
    if (std::ranges::all_of(plan->guards, [&](jit::Guard guard) { return guard.holds(scalars); })) return plan;
  }
  return nullptr;
}

PlanPointer GuardedPlans::build(const trace::Graph& graph, std::span<const uint64_t> scalars,
                                const jit::Options& options) {
  varies_.resize(scalars.size());
  if (plans_.size() >= kMostSpecialisedPlans) {
    // Makes way for a plan that assumes only what all the others agree on.
    for (const PlanPointer& plan : plans_) {
      for (const jit::Guard& guard : plan->guards) {
        if (!guard.holds(scalars)) varies_[guard.scalar] = true;
      }
    }
    plans_.resize(kMostSpecialisedPlans);
  }
  const jit::Arguments arguments{.scalars = scalars, .varies = varies_};
  return plans_.emplace_back(std::make_shared<const jit::CompiledTrace>(compile_and_dump(graph, arguments, options)));
}

}  // namespace weft::runtime
