// Runs a plan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/meter.hpp"
#include "jit/plan/plan.hpp"

namespace weft::jit {

using Data = std::shared_ptr<std::byte>;

// Where launches are timed to.
struct LaunchLog {
  const PlanMeter& meter;
  std::vector<LaunchRun>& runs;
};

// The state of a plan while it runs. execute() drives one through each phase, and a loop through each iteration.
class PlanRun {
 public:
  PlanRun(const Plan& plan, std::span<const uint64_t> scalars);

  std::span<const int64_t> symbols() const { return {symbols_.data(), symbols_.size()}; }

  // Says where an input, an output or another allocation is. See Base.
  void bind(size_t base, const std::byte* memory);
  // Reads the phase's sizes, lays it out, and allocates its arena, unless the last one is still there and will do.
  void prepare(const Phase& phase);
  void launch(const Phase& phase, size_t first_launch, const LaunchLog* log = nullptr);
  void release_arena();

 private:
  void run_tasks(const LaunchProgram& launch, const LaunchLayout& layout) const;

  const Plan& plan_;
  std::span<const uint64_t> scalars_;
  SmallVector<int64_t, 32> bases_;
  SmallVector<int64_t, 16> symbols_;
  SmallVector<int64_t, 4> sizes_;
  const Layout* layout_ = nullptr;  // The phase's, or else this run's own.
  Layout own_layout_;
  Data arena_;  // Each thread's scratch follows it.
  int64_t arena_bytes_ = 0;
  int64_t worker_bytes_ = 0;
  bool separates_places_;
  std::vector<Data> separate_places_;
};

// Sets `outputs`. If this throws, no input has been changed.
void execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
             std::vector<Data>& outputs, const LaunchLog* log = nullptr);

}  // namespace weft::jit
