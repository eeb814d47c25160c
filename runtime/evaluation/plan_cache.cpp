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
constexpr size_t kMostPlans = 2048;
constexpr size_t kMostKeyWords = size_t{2} << 20;

class PlanCache {
 public:
  PlanPointer find_or_build(const trace::Key& key, std::span<const uint64_t> scalars, const jit::Options& options) {
    const size_t hash = key.hash();
    std::vector<bool> varies;
    {
      const std::scoped_lock lock(mutex_);
      if (const auto slot = find(hash, key, options); slot != by_hash_.end()) {
        entries_.splice(entries_.begin(), entries_, slot->second);
        Entry& entry = *slot->second;
        if (check_guards(entry, scalars)) return entry.plan;
        varies = entry.varies;
      }
    }

    // Other threads go on meanwhile. If two build the same plan, the later one stays.
    varies.resize(scalars.size());
    auto plan = std::make_shared<const jit::CompiledTrace>(
        compile_and_dump(key.decode(), {.scalars = scalars, .varies = varies}, options));
    insert({.hash = hash, .key = key, .options = options, .varies = std::move(varies), .plan = plan});
    return plan;
  }

 private:
  struct Entry {
    size_t hash = 0;
    trace::Key key;
    jit::Options options;
    std::vector<bool> varies;  // Scalars that have broken a guard. No later plan for this key assumes them.
    PlanPointer plan;
  };
  using Index = std::unordered_multimap<size_t, std::list<Entry>::iterator>;

  static bool check_guards(Entry& entry, std::span<const uint64_t> scalars) {
    bool all_hold = true;
    for (const jit::Guard& guard : entry.plan->guards) {
      if (scalars[guard.scalar] == guard.bits) continue;
      entry.varies[guard.scalar] = true;
      all_hold = false;
    }
    return all_hold;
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
    while (!entries_.empty() && (entries_.size() >= kMostPlans || key_words_ + entry.key.size() > kMostKeyWords))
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
