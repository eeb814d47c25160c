// A stable argsort of integer keys, which picks its algorithm by their number and range.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/isa.hpp"

namespace weft::kernels {

// Keeps its buffers from one list to the next.
class Sorter {
 public:
  // Narrow keys all fit in 32 bits, so a vector holds twice as many.
  Sorter(Isa isa, bool has_narrow_keys) : isa_(isa), has_narrow_keys_(has_narrow_keys) {}

  // Sets order[i * step] to the position of the ith smallest key, for every i below `wanted` at least.
  void find_order(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step);

 private:
  void select_smallest(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step);
  void radix_select(std::span<const int64_t> keys, size_t wanted, int64_t* order, int64_t step);
  void radix_sort(std::span<const int64_t> keys, int64_t* order, int64_t step);
  void counting_sort(std::span<const int64_t> keys, int64_t least, size_t range, int64_t* order, int64_t step);
  void sort_by_bits(int first_bit, int bits);
  void break_ties(std::span<const int64_t> keys, int position_bits);

  Isa isa_;
  bool has_narrow_keys_;
  // Each item is the leading bits of a key, above the key's position.
  std::vector<uint64_t> items_;
  std::vector<uint64_t> spare_;
  std::vector<int64_t> offsets_;
  std::vector<std::pair<int64_t, int64_t>> candidates_;           // Keys and their positions.
  std::vector<int64_t> kept_keys_, kept_positions_, kept_order_;  // For radix_select().
};

}  // namespace weft::kernels
