#include "runtime/evaluation/guarded_plans.hpp"

#include <algorithm>

#include "inspect/process_dump.hpp"
#include "inspect/profile/miss.hpp"
#include "inspect/profile/observation.hpp"
#include "jit/memory_budget.hpp"
#include "runtime/evaluation/plan_cache.hpp"

namespace weft::runtime {
namespace {

// Starts that take only this many values, as when a program alternates between two halves, get a plan for each.
constexpr size_t kMostSpecialisedPlans = 2;

}  // namespace

PlanPointer GuardedPlans::find(std::span<const uint64_t> scalars) const {
  for (const PlanPointer& plan : plans_) {
    const auto holds = [&](jit::Guard guard) { return guard.holds(scalars); };
    if (std::ranges::all_of(plan->guards, holds) && jit::fits_budget(*plan, scalars)) return plan;
  }
  return nullptr;
}

PlanPointer GuardedPlans::build(const trace::Key& key, const trace::Graph& graph, std::span<const uint64_t> scalars,
                                const jit::Options& options) {
  if (inspection::Observer* const observer = inspection::Observer::current())
    observer->note_miss(explain(key, graph, scalars, options));

  varies_.resize(scalars.size());
  if (plans_.size() >= kMostSpecialisedPlans) {
    // Stop specializing on the scalars whose guards failed, and replace the last general plan.
    for (const PlanPointer& plan : plans_) {
      for (const jit::Guard& guard : plan->guards) {
        if (!guard.holds(scalars)) varies_[guard.scalar] = true;
      }
    }
    plans_.resize(kMostSpecialisedPlans);
  }
  const jit::Arguments arguments{.scalars = scalars, .varies = varies_};
  jit::CompiledTrace compiled = inspection::compile_and_dump(graph, arguments, options);
  return plans_.emplace_back(std::make_shared<const jit::CompiledTrace>(std::move(compiled)));
}

std::string GuardedPlans::explain(const trace::Key& key, const trace::Graph& graph, std::span<const uint64_t> scalars,
                                  const jit::Options& options) const {
  if (!plans_.empty()) return inspection::explain_failed_guards(graph, scalars, newest());
  const bool is_general =
      std::ranges::count(graph.symbols, trace::GraphSymbol::kArgument, &trace::GraphSymbol::source) > 0;
  return explain_miss(key, options) + (is_general ? " Sizes keep changing, so this plan takes them as arguments." : "");
}

}  // namespace weft::runtime
