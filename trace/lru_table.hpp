// A hash table that is bounded in count and in weight, and drops what was least recently used.
#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <unordered_map>
#include <utility>

namespace weft::trace {

// An entry is found by its hash, and then by a predicate.
template <class Entry>
class LruTable {
 public:
  LruTable(size_t most_entries, size_t most_weight) : most_entries_(most_entries), most_weight_(most_weight) {}

  // Null if there is none. A hit becomes the most recently used entry.
  template <class Predicate>
  Entry* find(size_t hash, const Predicate& is_wanted) {
    const auto slot = find_slot(hash, is_wanted);
    if (slot == by_hash_.end()) return nullptr;
    items_.splice(items_.begin(), items_, slot->second);
    return &slot->second->entry;
  }

  // Visits the most recently used first, and leaves the order unchanged.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Item& item : items_) visit(item.entry);
  }

  // Replaces the entry that satisfies `is_replaced`, if any. Even an overweight entry stays until the next insertion.
  template <class Predicate>
  void insert(size_t hash, const Predicate& is_replaced, Entry entry, size_t weight) {
    if (const auto slot = find_slot(hash, is_replaced); slot != by_hash_.end()) erase(slot);
    while (!items_.empty() && (items_.size() >= most_entries_ || weight_ + weight > most_weight_)) {
      const Item& oldest = items_.back();
      erase(find_slot(oldest.hash, [&](const Entry& other) { return &other == &oldest.entry; }));
    }
    // Splice last, so that a failed allocation leaves no item unindexed.
    std::list<Item> added;
    added.push_back({.hash = hash, .weight = weight, .entry = std::move(entry)});
    by_hash_.emplace(hash, added.begin());
    items_.splice(items_.begin(), added);
    weight_ += weight;
  }

  void clear() {
    by_hash_.clear();
    items_.clear();
    weight_ = 0;
  }

 private:
  struct Item {
    size_t hash = 0;
    size_t weight = 0;
    Entry entry;
  };
  using Index = std::unordered_multimap<size_t, typename std::list<Item>::iterator>;

  template <class Predicate>
  typename Index::iterator find_slot(size_t hash, const Predicate& is_wanted) {
    const auto [first, last] = by_hash_.equal_range(hash);
    const auto match = std::find_if(first, last, [&](const auto& slot) { return is_wanted(slot.second->entry); });
    return match == last ? by_hash_.end() : match;
  }

  void erase(typename Index::iterator slot) {
    weight_ -= slot->second->weight;
    items_.erase(slot->second);
    by_hash_.erase(slot);
  }

  size_t most_entries_;
  size_t most_weight_;
  size_t weight_ = 0;
  std::list<Item> items_;  // The most recently used comes first.
  Index by_hash_;
};

}  // namespace weft::trace
