#include "kernels/sorter.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "kernels/memory.hpp"
#include "kernels/tuning.hpp"
#include "kernels/vectorised.hpp"

namespace weft::kernels {
namespace {

constexpr size_t kMostToPassOver = 64;  // One for each bit of a word.

int bits_in(uint64_t number) { return static_cast<int>(std::bit_width(number)); }

struct KeyRange {
  KeyRange(Isa isa, std::span<const int64_t> keys) {
    run_vectorised(isa, [&] {
      int64_t lowest = keys.front();
      int64_t highest = lowest;
      for (const int64_t key : keys) {
        lowest = std::min(lowest, key);
        highest = std::max(highest, key);
      }
      least = lowest;
      width = above_least(highest);
    });
  }

  uint64_t above_least(int64_t key) const { return static_cast<uint64_t>(key) - static_cast<uint64_t>(least); }

  int64_t least = 0;
  uint64_t width = 0;  // From the least to the greatest.
};

// Quadratic, but with no branch to mispredict. Each lane of a vector counts the keys that go before one key.
template <class Key, size_t kVectorBytes>
struct RankSort {
  static constexpr size_t kLanes = kVectorBytes / sizeof(Key);
  using Vector = typename Vectors<Key, kLanes>::Vector;
  static constexpr size_t kMostKeys = kLanes * tuning::kMostRankedKeysPerLane;

  // NOLINTNEXTLINE(readability-non-const-parameter): it misses a write whose subscript depends on the template.
  static void run(std::span<const int64_t> given, int64_t* order, int64_t step) {
    std::array<Key, kMostKeys> keys;  // NOLINT(*-member-init): only those in use are set.
    const size_t size = given.size();
    std::ranges::transform(given, keys.begin(), [](int64_t key) { return static_cast<Key>(key); });
    std::fill(keys.begin() + size, keys.begin() + round_up(std::ssize(given), kLanes), 0);
    Vector lanes{};
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] = static_cast<Key>(lane);
    for (size_t first = 0; first < size; first += kLanes) {
      const size_t count = std::min(kLanes, size - first);
      Vector own;
      std::memcpy(&own, &keys[first], sizeof own);
      // A comparison gives -1 where it holds. Of equal keys, the earlier goes first.
      Vector ranks = Vector{} + static_cast<Key>(first);
#pragma GCC unroll 4
      for (size_t j = 0; j < first; ++j) ranks += keys[j] > own;
      for (size_t j = 0; j < count; ++j) {
        // GCC would take the bitwise ops of comparisons lane by lane, with AVX-512.
        const Vector is_later = (static_cast<Key>(j) - lanes) >> std::numeric_limits<Key>::digits;
        ranks -= keys[first + j] < own;
        ranks = keys[first + j] == own ? ranks - is_later : ranks;
      }
#pragma GCC unroll 4
      for (size_t j = first + count; j < size; ++j) ranks -= keys[j] < own;
      for (size_t lane = 0; lane < count; ++lane) order[ranks[lane] * step] = static_cast<int64_t>(first + lane);
    }
  }
};

// Returns false if there are too many keys.
template <class Key>
bool rank_sort(Isa isa, std::span<const int64_t> keys, int64_t* order, int64_t step) {
  const auto attempt = [&]<class Sort>(Sort) {
    if (keys.size() > Sort::kMostKeys) return false;
    run_vectorised(isa, [&] { Sort::run(keys, order, step); });
    return true;
  };
  if (isa == Isa::avx512) return attempt(RankSort<Key, 64>());
  return isa == Isa::avx2 ? attempt(RankSort<Key, 32>()) : attempt(RankSort<Key, 2 * sizeof(int32_t)>());
}

// The first position from `start` on whose key is below the threshold, or else the end.
size_t next_below(std::span<const int64_t> keys, size_t start, int64_t threshold) {
  constexpr size_t kBlock = 16;
  for (; start + kBlock <= keys.size(); start += kBlock) {
    int64_t least = threshold;
    for (size_t i = 0; i < kBlock; ++i) least = std::min(least, keys[start + i]);
    if (least < threshold) break;
  }
  while (start < keys.size() && keys[start] >= threshold) ++start;
  return start;
}

// One branchless pass for each key that is wanted.
void selection_sort(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step) {
  uint64_t left = ~uint64_t{0} >> (kMostToPassOver - keys.size());
  for (size_t rank = 0; rank < wanted; ++rank) {
    int64_t best = std::countr_zero(left);
    int64_t least = keys[best];
    for (uint64_t rest = left & (left - 1); rest != 0; rest &= rest - 1) {
      const int64_t position = std::countr_zero(rest);
      best += (position - best) & -int64_t{keys[position] < least};
      least = std::min(least, keys[position]);
    }
    order[rank * step] = best;
    left &= ~(uint64_t{1} << best);
  }
}

}  // namespace

void Sorter::find_order(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step) {
  if (wanted == 0) return;
  if (keys.size() <= kMostToPassOver && wanted <= std::min(keys.size() / 2, tuning::kMostPasses))
    return selection_sort(keys, wanted, order, step);
  if ((has_narrow_keys_ ? rank_sort<int32_t> : rank_sort<int64_t>)(isa_, keys, order, step)) return;
  if (wanted <= keys.size() / tuning::kLeastKeysPerStreamed) return select_smallest(keys, wanted, order, step);
  if (wanted <= keys.size() / tuning::kLeastKeysPerSelected) return radix_select(keys, wanted, order, step);
  radix_sort(keys, order, step);
}

// Top-k selection. Collects the keys below a threshold, which is the kth smallest so far. Whenever there are 2k
// candidates, the best k are kept and the threshold tightens, so the time is linear for any order of input.
void Sorter::select_smallest(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step) {
  const auto keep_the_best = [&] {
    std::ranges::nth_element(candidates_, candidates_.begin() + static_cast<int64_t>(wanted) - 1);
    candidates_.resize(wanted);
    return candidates_.back().first;
  };
  candidates_.clear();
  for (size_t i = 0; i < wanted; ++i) candidates_.emplace_back(keys[i], i);
  int64_t threshold = keep_the_best();
  for (size_t i = wanted; i < keys.size(); ++i) {
    if (keys[i] >= threshold) run_vectorised(isa_, [&] { i = next_below(keys, i, threshold); });
    if (i == keys.size()) break;
    candidates_.emplace_back(keys[i], i);
    if (candidates_.size() == 2 * wanted) threshold = keep_the_best();
  }
  keep_the_best();
  std::ranges::sort(candidates_);
  for (size_t rank = 0; rank < wanted; ++rank) order[rank * step] = candidates_[rank].second;
}

// Each round counts the keys in equal ranges, and drops the ranges that lie past the last key wanted. The rest are then
// sorted. Nothing here branches on a key.
void Sorter::radix_select(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step) {
  constexpr int kDigitBits = 8;
  kept_keys_.assign(keys.begin(), keys.end());
  kept_positions_.resize(keys.size());
  std::iota(kept_positions_.begin(), kept_positions_.end(), 0);
  for (size_t before = SIZE_MAX; kept_keys_.size() > 2 * wanted && kept_keys_.size() <= before / 2;) {
    before = kept_keys_.size();
    const KeyRange range(isa_, kept_keys_);
    const int shift = std::max(bits_in(range.width) - kDigitBits, 0);
    std::array<size_t, 1 << kDigitBits> counts{};
    for (const int64_t key : kept_keys_) ++counts[range.above_least(key) >> shift];
    uint64_t digits = 0;
    for (size_t total = 0; total < wanted;) total += counts[digits++];
    size_t kept = 0;
    for (size_t i = 0; i < before; ++i) {
      const int64_t key = kept_keys_[i];
      kept_keys_[kept] = key;
      kept_positions_[kept] = kept_positions_[i];
      kept += (range.above_least(key) >> shift) < digits ? 1 : 0;
    }
    kept_keys_.resize(kept);
  }
  kept_order_.resize(kept_keys_.size());
  find_order(kept_keys_, kept_keys_.size(), kept_order_.data(), 1);
  for (size_t rank = 0; rank < wanted; ++rank) order[rank * step] = kept_positions_[kept_order_[rank]];
}

void Sorter::radix_sort(std::span<const int64_t> keys, int64_t* order, int64_t step) {
  const KeyRange range(isa_, keys);
  if (range.width < std::min(keys.size() * 2, tuning::kMostCountedKeys))
    return counting_sort(keys, range.least, range.width + 1, order, step);

  const int position_bits = bits_in(keys.size() - 1);
  const int key_bits = std::min({bits_in(range.width), tuning::kMostKeyBits, 64 - position_bits});
  const int dropped_bits = bits_in(range.width) - key_bits;

  items_.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i)
    items_[i] = ((range.above_least(keys[i]) >> dropped_bits) << position_bits) | i;
  sort_by_bits(position_bits, key_bits);
  if (dropped_bits > 0) break_ties(keys, position_bits);

  const uint64_t position_mask = (uint64_t{1} << position_bits) - 1;
  for (const uint64_t item : items_) {
    *order = static_cast<int64_t>(item & position_mask);
    order += step;
  }
}

// For few different keys, such as the numbers of experts or classes.
void Sorter::counting_sort(std::span<const int64_t> keys, int64_t least, size_t range, int64_t* order, int64_t step) {
  offsets_.assign(range, 0);
  for (const int64_t key : keys) ++offsets_[key - least];
  std::exclusive_scan(offsets_.begin(), offsets_.end(), offsets_.begin(), int64_t{0});
  int64_t position = 0;
  for (const int64_t key : keys) order[offsets_[key - least]++ * step] = position++;
}

// A counting sort for each digit, from the lowest.
void Sorter::sort_by_bits(int first_bit, int bits) {
  const int64_t passes = ceil_div(bits, std::min(bits_in(items_.size()) + 1, tuning::kMostDigitBits));
  const int64_t digit_bits = ceil_div(bits, passes);
  const uint64_t digit_mask = (uint64_t{1} << digit_bits) - 1;
  spare_.resize(items_.size());
  for (int64_t shift = first_bit; shift < first_bit + bits; shift += digit_bits) {
    offsets_.assign(digit_mask + 1, 0);
    for (const uint64_t item : items_) ++offsets_[(item >> shift) & digit_mask];
    std::exclusive_scan(offsets_.begin(), offsets_.end(), offsets_.begin(), int64_t{0});
    for (const uint64_t item : items_) spare_[offsets_[(item >> shift) & digit_mask]++] = item;
    std::swap(items_, spare_);
  }
}

void Sorter::break_ties(std::span<const int64_t> keys, int position_bits) {
  const uint64_t position_mask = (uint64_t{1} << position_bits) - 1;
  const auto whole_key = [&](uint64_t item) { return std::pair(keys[item & position_mask], item); };
  for (auto first = items_.begin(); first != items_.end();) {
    const auto last = std::find_if(first, items_.end(), [&](uint64_t item) { return (item ^ *first) > position_mask; });
    if (last - first > 1) std::ranges::sort(first, last, {}, whole_key);
    first = last;
  }
}

}  // namespace weft::kernels
