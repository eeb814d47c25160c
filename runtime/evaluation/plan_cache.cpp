#include "runtime/evaluation/plan_cache.hpp"

#include <memory>
#include <mutex>

#include "inspect/profile/miss.hpp"
#include "runtime/evaluation/dynamic_shape_plans.hpp"
#include "trace/immortal.hpp"
#include "trace/lru_table.hpp"

namespace weft::runtime {
namespace {

// For each of the two tables. A plan's size follows its key's, at about six words a node.
constexpr size_t kMostKeys = 2048;
constexpr size_t kMostKeyWords = size_t{2} << 20;

class PlanCache {
 public:
  // Other threads go on while a plan is built. If two build for the same key, the later one stays.
  PlanPointer find_or_build(const trace::Key& key, std::vector<uint64_t>& scalars, const jit::Options& options) {
    const trace::Key::Hashes hashes = key.hashes();
    const auto is_wanted = [&](const Entry& entry) { return entry.options == options && entry.key == key; };
    GuardedPlans plans;
    DynamicPlansPointer shared;
    {
      const std::scoped_lock lock(mutex_);
      if (const Entry* const entry = entries_.find(hashes.of_whole, is_wanted)) {
        if (PlanPointer plan = entry->plans.find(scalars)) return plan;
        plans = entry->plans;
      } else if (options.uses(jit::Pass::any_size)) {
        shared = dynamic_plans_of(key, hashes.of_form, options);
      }
    }
    if (shared && shared->is_frequent(hashes.of_whole)) shared = nullptr;
    if (PlanPointer plan = shared ? shared->find(key, scalars) : nullptr) return plan;

    const trace::Graph graph = key.decode(scalars);
    if (shared) {
      PlanPointer plan = shared->learn(key, graph, scalars);
      weigh(shared, hashes.of_form);
      if (plan) return plan;
    }
    PlanPointer plan = plans.build(key, graph, scalars, options);
    Entry entry{.key = key, .options = options, .plans = std::move(plans)};
    const std::scoped_lock lock(mutex_);
    entries_.insert(hashes.of_whole, is_wanted, std::move(entry), key.size());
    return plan;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    entries_.clear();
    dynamic_plans_.clear();
  }

  void show_keys_to(inspection::MissExplainer& explainer) {
    const std::scoped_lock lock(mutex_);
    entries_.for_each(
        [&](const Entry& entry) { explainer.consider(entry.key, entry.options, entry.plans.newest().number); });
  }

 private:
  using DynamicPlansPointer = std::shared_ptr<DynamicShapePlans>;

  struct Entry {
    trace::Key key;
    jit::Options options;
    GuardedPlans plans;
  };

  // Needs the lock.
  DynamicPlansPointer dynamic_plans_of(const trace::Key& key, size_t hash, const jit::Options& options) {
    const auto is_wanted = [&](const DynamicPlansPointer& shared) { return shared->includes(key, options); };
    if (const DynamicPlansPointer* const shared = dynamic_plans_.find(hash, is_wanted)) return *shared;
    DynamicPlansPointer shared = std::make_shared<DynamicShapePlans>(key, options);
    dynamic_plans_.insert(hash, is_wanted, shared, 0);
    return shared;
  }

  void weigh(const DynamicPlansPointer& shared, size_t hash) {
    const size_t weight = shared->weight();
    const std::scoped_lock lock(mutex_);
    dynamic_plans_.insert(hash, [&](const DynamicPlansPointer& other) { return other == shared; }, shared, weight);
  }

  std::mutex mutex_;
  trace::LruTable<Entry> entries_{kMostKeys, kMostKeyWords};
  trace::LruTable<DynamicPlansPointer> dynamic_plans_{kMostKeys, kMostKeyWords};
};

}  // namespace

PlanPointer find_or_build_plan(const trace::Key& key, std::vector<uint64_t>& scalars, const jit::Options& options) {
  return trace::immortal<PlanCache>().find_or_build(key, scalars, options);
}

void clear_plan_cache() { trace::immortal<PlanCache>().clear(); }

std::string explain_miss(const trace::Key& key, const jit::Options& options) {
  inspection::MissExplainer explainer(key, options);
  trace::immortal<PlanCache>().show_keys_to(explainer);
  return explainer.text();
}

}  // namespace weft::runtime
