#include "runtime/evaluation/dynamic_shape_plans.hpp"

#include <algorithm>
#include <utility>

#include "jit/memory_budget.hpp"
#include "trace/generalise.hpp"
#include "trace/shape_rules.hpp"

namespace weft::runtime {
namespace {

using trace::Sample;

// Enough for a training batch, a short last one and a test batch to have plans of their own.
constexpr size_t kMostSpecialisedKeys = 3;

constexpr size_t kMostBranches = 16;
constexpr size_t kMostSamples = 128;
constexpr int kMostDoublings = 6;
constexpr int64_t kMostGrowth = 16;

std::vector<bool> varying_scalars(const std::vector<Sample>& samples) {
  const std::vector<uint64_t>& first = samples.front().scalars;
  std::vector<bool> varies(first.size());
  for (size_t i = 0; i < first.size(); ++i)
    varies[i] = std::ranges::any_of(samples, [&](const Sample& sample) { return sample.scalars[i] != first[i]; });
  return varies;
}

// A plan's loop order suits its size hints, which may be far too small, as at the start of a growing sequence.
bool is_outgrown(const trace::SizePattern& pattern, std::span<const uint64_t> scalars) {
  int64_t largest = 0;
  int64_t largest_hint = 1;
  for (size_t i = 0; i < pattern.symbols.size(); ++i) {
    largest = std::max(largest, static_cast<int64_t>(scalars[pattern.scalar_count + i]));
    largest_hint = std::max(largest_hint, size_hint(pattern.symbols[i]));
  }
  return largest / kMostGrowth > largest_hint;
}

}  // namespace

bool DynamicShapePlans::is_frequent(size_t hash) {
  const std::scoped_lock lock(mutex_);
  return frequent_keys_.is_frequent_after_use(hash);
}

PlanPointer DynamicShapePlans::find(const trace::Key& key, std::vector<uint64_t>& scalars) {
  const std::scoped_lock lock(mutex_);
  return serve(key, scalars);
}

PlanPointer DynamicShapePlans::learn(const trace::Key& key, const trace::Graph& graph, std::vector<uint64_t>& scalars) {
  const std::scoped_lock lock(mutex_);
  // Another thread may have just found the pattern.
  if (PlanPointer plan = serve(key, scalars)) return plan;

  // Most forms only ever have one key, so that is not examined until another comes.
  if (branches_.empty() && key == form_) {
    first_scalars_ = scalars;
    return nullptr;
  }
  if (const auto first_scalars = std::exchange(first_scalars_, std::nullopt))
    branch_for(broadcasts_in(form_.decode(*first_scalars))).samples.push_back(trace::sample_of(form_, *first_scalars));

  Branch& branch = branch_for(broadcasts_in(graph));
  std::vector<Sample>& samples = branch.samples;
  if (samples.size() == kMostSamples) samples.erase(samples.begin());
  samples.push_back(trace::sample_of(key, scalars));
  if (samples.size() <= kMostSpecialisedKeys) return nullptr;
  if (widen(branch)) return serve(key, scalars);

  // No pattern fits every sample. Drop the newest if the others had a pattern, and otherwise the oldest.
  samples.erase(branch.pattern ? samples.end() - 1 : samples.begin());
  return nullptr;
}

size_t DynamicShapePlans::weight() const {
  const std::scoped_lock lock(mutex_);
  // A plan takes many times the memory of its key, or of a sample.
  constexpr size_t kSamplesPerPlan = 16;
  size_t plans = 0;
  size_t samples = 1;
  for (const Branch& branch : branches_) {
    plans += branch.pattern ? 1 : 0;
    samples += branch.samples.size();
  }
  return form_.size() * ((plans * kSamplesPerPlan) + samples) / kSamplesPerPlan;
}

std::vector<DynamicShapePlans::Broadcast> DynamicShapePlans::broadcasts_in(const trace::Graph& graph) {
  std::vector<Broadcast> broadcasts;
  for_each_agreement(graph, [&](const trace::Agreement& agreement) {
    if (!agreement.may_broadcast) return;
    const Broadcast of_one = agreement.needed == 1 ? Broadcast::either : Broadcast::yes;
    broadcasts.push_back(agreement.given == 1 ? of_one : Broadcast::no);
  });
  return broadcasts;
}

DynamicShapePlans::Branch& DynamicShapePlans::branch_for(const std::vector<Broadcast>& broadcasts) {
  const auto agree = [](Broadcast a, Broadcast b) {
    return a == b || a == Broadcast::either || b == Broadcast::either;
  };
  for (Branch& branch : branches_) {
    if (!std::ranges::equal(branch.broadcasts, broadcasts, agree)) continue;
    std::ranges::transform(branch.broadcasts, broadcasts, branch.broadcasts.begin(),
                           [](Broadcast a, Broadcast b) { return a == Broadcast::either ? b : a; });
    return branch;
  }
  if (branches_.size() == kMostBranches) branches_.pop_back();
  branches_.push_front({.broadcasts = broadcasts});
  return branches_.front();
}

bool DynamicShapePlans::widen(Branch& branch) const {
  if (branch.keys_to_skip > 0) {
    --branch.keys_to_skip;
    return false;
  }
  std::optional<trace::SizePattern> pattern = trace::generalise(form_, branch.samples);
  if (!pattern) {
    branch.failures = std::min(branch.failures + 1, kMostDoublings);
    branch.keys_to_skip = (1 << branch.failures) - 1;
    return false;
  }
  branch.failures = 0;
  branch.pattern = std::move(pattern);
  branch.plans = GuardedPlans(varying_scalars(branch.samples));
  return true;
}

PlanPointer DynamicShapePlans::serve(const trace::Key& key, std::vector<uint64_t>& scalars) {
  for (auto branch = branches_.begin(); branch != branches_.end(); ++branch) {
    std::optional<trace::SizePattern>& pattern = branch->pattern;
    if (!pattern || !pattern->match(key.numbers(), scalars)) continue;
    branches_.splice(branches_.begin(), branches_, branch);
    if (is_outgrown(*pattern, scalars)) {
      pattern->take_as_hint(scalars);
      branch->plans = GuardedPlans(varying_scalars(branch->samples));
    }
    if (PlanPointer plan = branch->plans.find(scalars)) return plan;
    // A plan is fitted to the memory budget at its hints.
    if (jit::memory_budget != 0) pattern->take_as_hint(scalars);
    try {
      return branch->plans.build(key, pattern->graph(key, scalars), scalars, options_);
    } catch (const jit::OverBudget&) {
      // A plan for these sizes alone may fit, since it can cut its blocks to suit them.
      scalars.resize(pattern->scalar_count);
      return nullptr;
    }
  }
  return nullptr;
}

}  // namespace weft::runtime
