// Notices a key that makes up a large share of those that are seen.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

namespace weft::runtime {

// The Misra-Gries heavy-hitters summary: a stream of many different keys never makes one of them look frequent.
class FrequentKeys {
 public:
  // Counts one use. Returns true, and resets the key's count, once the key has been frequent for long enough.
  bool is_frequent_after_use(size_t hash) {
    auto* slot = std::ranges::find(slots_, hash, &Slot::hash);
    if (slot == slots_.end()) slot = std::ranges::find(slots_, 0, &Slot::lead);
    if (slot == slots_.end()) {
      for (Slot& other : slots_) --other.lead;
      return false;
    }
    slot->hash = hash;
    if (++slot->lead < kLeadNeeded) return false;
    *slot = {};
    return true;
  }

 private:
  struct Slot {
    size_t hash = 0;
    int lead = 0;
  };

  // A plan costs about as much to build as this many small steps take to run.
  static constexpr int kLeadNeeded = 64;

  std::array<Slot, 6> slots_{};
};

}  // namespace weft::runtime
