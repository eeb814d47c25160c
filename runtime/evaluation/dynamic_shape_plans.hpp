// Automatic dynamic shapes, as in torch.compile: once a graph has been seen at several sizes, one plan serves them all.
#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/evaluation/frequent_keys.hpp"
#include "runtime/evaluation/guarded_plans.hpp"
#include "trace/size_pattern.hpp"

namespace weft::runtime {

// The plans for the keys of one form. Thread-safe: while one thread builds a plan, the others wait. Whenever a plan is
// returned, the values of its symbols have been appended to `scalars`.
class DynamicShapePlans {
 public:
  DynamicShapePlans(trace::Key first, const jit::Options& options) : form_(std::move(first)), options_(options) {}

  bool includes(const trace::Key& key, const jit::Options& options) const {
    return options_ == options && form_.has_form_of(key);
  }

  // Counts a use of the key with this hash. True if the key is frequent enough to deserve a specialized plan.
  bool is_frequent(size_t hash);

  // Null unless the key fits a pattern that has been found.
  PlanPointer find(const trace::Key& key, std::vector<uint64_t>& scalars);

  // Adds a key that fits no pattern as a sample, and tries to generalise. Null if the key needs a specialized plan.
  PlanPointer learn(const trace::Key& key, const trace::Graph& graph, std::vector<uint64_t>& scalars);

  // In the units of a key's size.
  size_t weight() const;

 private:
  enum class Broadcast : uint8_t { either, yes, no };

  // A symbolic extent never broadcasts, so keys that broadcast in different dims cannot share a plan.
  struct Branch {
    std::vector<Broadcast> broadcasts;
    std::vector<trace::Sample> samples{};
    std::optional<trace::SizePattern> pattern{};
    GuardedPlans plans{};
    int keys_to_skip = 0;  // After a failure to find a pattern.
    int failures = 0;
  };

  static std::vector<Broadcast> broadcasts_in(const trace::Graph& graph);
  Branch& branch_for(const std::vector<Broadcast>& broadcasts);
  bool widen(Branch& branch) const;
  PlanPointer serve(const trace::Key& key, std::vector<uint64_t>& scalars);

  const trace::Key form_;
  const jit::Options options_;
  mutable std::mutex mutex_;
  std::optional<std::vector<uint64_t>> first_scalars_;  // Those of `form_`, until it becomes a sample.
  FrequentKeys frequent_keys_;
  std::list<Branch> branches_;  // The most recently used comes first.
};

}  // namespace weft::runtime
