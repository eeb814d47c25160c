// An open-addressing hash set of ids, whose keys are stored elsewhere. With a node-based map, allocations and cache
// misses take a third of the time to plan a large graph.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace weft::jit {

class IdTable {
 public:
  explicit IdTable(size_t expected) : slots_(std::bit_ceil(2 * expected + 16)) {}

  // The id with this hash that `matches`. If there is none, `fresh` is added and returned.
  template <class Matches>
  int32_t find_or_add(size_t hash, int32_t fresh, const Matches& matches) {
    if (2 * count_ >= slots_.size()) grow();
    const auto tag = static_cast<uint32_t>((hash * 0x9e3779b97f4a7c15U) >> 32);
    Slot& slot = probe(tag, [&](const Slot& known) { return known.tag == tag && matches(known.id); });
    if (slot.id == kEmpty) {
      slot = {.tag = tag, .id = fresh};
      ++count_;
    }
    return slot.id;
  }

 private:
  static constexpr int32_t kEmpty = -1;

  struct Slot {
    uint32_t tag = 0;
    int32_t id = kEmpty;
  };

  template <class IsSought>
  Slot& probe(uint32_t tag, const IsSought& is_sought) {
    for (size_t position = tag;; ++position) {
      Slot& slot = slots_[position & (slots_.size() - 1)];
      if (slot.id == kEmpty || is_sought(slot)) return slot;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.id != kEmpty) probe(slot.tag, [](const Slot&) { return false; }) = slot;
    }
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace weft::jit
