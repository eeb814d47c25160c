// Cuts fusion groups into blocks that fit in cache, and blocks into tasks for threads.
#pragma once

#include <span>
#include <vector>

#include "jit/schedule/schedule.hpp"

namespace weft::jit {

// How a fusion group is cut into blocks and tasks on one run. It has no tasks if it turns out empty.
struct Cuts {
  int64_t units = 1;
  int64_t block_units = 1;
  int64_t columns = 1;
  int64_t block_columns = 1;
  int64_t tasks = 1;

  int64_t row_blocks() const { return (units + block_units - 1) / block_units; }
  int64_t column_blocks() const { return (columns + block_columns - 1) / block_columns; }
  int64_t blocks() const { return row_blocks() * column_blocks(); }
};

// A launch's estimated cycles, and the number of threads that they justify.
struct LaunchCost {
  double cycles = 0;
  int threads = 1;
};

// The cuts depend only on the schedule and the symbols, so sums are formed in the same order on every run.
// It allocates nothing for kernels of the usual ranks.
class BlockChooser {
 public:
  BlockChooser(const Schedule& schedule, std::span<const int64_t> symbols)
      : kernels_(schedule.kernels), target_(schedule.target), symbols_(symbols) {}

  // Throws if a loop has too many points.
  Ints extents_of(const Kernel& kernel) const;
  double cycles(const FusionGroup& group) const;
  // Whether the group's sizes are data-dependent, so that nothing is known of how it compares with its neighbours.
  bool is_ragged(const FusionGroup& group) const { return !kernels_[group.kernels.front()].size_sources.empty(); }
  LaunchCost cost_of(double cycles) const;
  Cuts cut(const FusionGroup& group, double cycles, const LaunchCost& cost) const;

 private:
  int64_t parts_for_threads(const FusionGroup& group, double cycles, const LaunchCost& cost) const;
  void cut_into_rows(const FusionGroup& group, int64_t parts, int threads, Cuts& cuts) const;
  void cut_into_tiles(const FusionGroup& group, int64_t parts, int threads, Cuts& cuts) const;

  const std::vector<Kernel>& kernels_;
  const Target& target_;
  std::span<const int64_t> symbols_;
};

// Cuts the fusion groups whose extents are known, and marks the rest to be cut on each run.
void choose_blocks(Schedule& schedule);

}  // namespace weft::jit
