#include "runtime/evaluation/plan_cache.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "runtime/evaluation/dump.hpp"

namespace weft::runtime {
namespace {

using PlanPointer = std::shared_ptr<const jit::CompiledTrace>;

// A plan's size follows its key's, at about six words a node.
constexpr size_t kMostKeys = 2048;
constexpr size_t kMostKeyWords = size_t{2} << 20;

// Starts that take only this many values, as when a program alternates between two halves, get a plan for each.
constexpr size_t kMostSpecialisedPlans = 2;

class PlanCache {
 public:
  PlanPointer find_or_build(const trace::Key& key, std::span<const uint64_t> scalars, const jit::Options& options) {
    const size_t hash = key.hash();
    Entry entry;
    {
      const std::scoped_lock lock(mutex_);
      if (const auto slot = find(hash, key, options); slot != by_hash_.end()) {
        entries_.splice(entries_.begin(), entries_, slot->second);
        for (const PlanPointer& plan : slot->second->plans) {
          if (std::ranges::all_of(plan->guards, [&](jit::Guard guard) { return guard.holds(scalars); })) return plan;
        }
        entry = *slot->second;
      } else {
        entry = {
            .hash = hash, .key = key, .options = options, .varies = std::vector<bool>(scalars.size()), .plans = {}};
      }
    }

    // Other threads go on meanwhile. If two build for the same key, the later one stays.
    if (entry.plans.size() >= kMostSpecialisedPlans) generalise(entry, scalars);
    const jit::Arguments arguments{.scalars = scalars, .varies = entry.varies};
    PlanPointer plan = entry.plans.emplace_back(
        std::make_shared<const jit::CompiledTrace>(compile_and_dump(key.decode(scalars), arguments, options)));
    insert(std::move(entry));
    return plan;
  }

 private:
  struct Entry {
    size_t hash = 0;
    trace::Key key;
    jit::Options options;
    std::vector<bool> varies;  // By scalar. No later plan for this key assumes the value of one that does.
    std::vector<PlanPointer> plans;
  };
  using Index = std::unordered_multimap<size_t, std::list<Entry>::iterator>;

  // Makes way for a plan that assumes only what all the others agree on.
  static void generalise(Entry& entry, std::span<const uint64_t> scalars) {
    for (const PlanPointer& plan : entry.plans) {
      for (const jit::Guard& guard : plan->guards) {
        if (!guard.holds(scalars)) entry.varies[guard.scalar] = true;
      }
    }
    entry.plans.resize(kMostSpecialisedPlans);
  }

  Index::iterator find(size_t hash, const trace::Key& key, const jit::Options& options) {
    const auto [first, last] = by_hash_.equal_range(hash);
    const auto match = std::find_if(
        first, last, [&](const auto& slot) { return slot.second->options == options && slot.second->key == key; });
    return match == last ? by_hash_.end() : match;
  }

  void erase(const Entry& like) {
    const auto slot = find(like.hash, like.key, like.options);
    if (slot == by_hash_.end()) return;
    key_words_ -= like.key.size();
    entries_.erase(slot->second);
    by_hash_.erase(slot);
  }

  void insert(Entry entry) {
    const std::scoped_lock lock(mutex_);
    erase(entry);
    while (!entries_.empty() && (entries_.size() >= kMostKeys || key_words_ + entry.key.size() > kMostKeyWords))
      erase(entries_.back());
    key_words_ += entry.key.size();
    entries_.push_front(std::move(entry));
    by_hash_.emplace(entries_.front().hash, entries_.begin());
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // The most recently used comes first.
  Index by_hash_;
  size_t key_words_ = 0;
};

}  // namespace

PlanPointer find_or_build_plan(const trace::Key& key, std::span<const uint64_t> scalars, const jit::Options& options) {
  // Never destroyed, since static tensors may be evaluated during exit.
  static auto* const cache = new PlanCache();
  return cache->find_or_build(key, scalars, options);
}

}  // namespace weft::runtime
