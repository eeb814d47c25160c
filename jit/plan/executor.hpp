// Runs a plan.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "jit/meter.hpp"
#include "jit/plan/worker.hpp"
#include "kernels/memory.hpp"

namespace weft::jit {

using Data = std::shared_ptr<std::byte>;

// Collects the timings of launches, for profiles and dumps.
struct LaunchLog {
  const PlanMeter& meter;
  std::vector<LaunchRun>& runs;
};

// The state of a running plan. execute() steps it through the phases, and a for loop through its iterations.
class PlanRun {
 public:
  PlanRun(const Plan& plan, std::span<const uint64_t> scalars, std::span<const Data> kept_weights = {});

  std::span<const int64_t> symbols() const { return {symbols_.data(), symbols_.size()}; }

  // Sets the base pointer of an input, an output or another allocation. See Base.
  void bind(size_t base, const std::byte* memory) { bases_[base] = address_of(memory); }
  // Reads the phase's sizes, lays it out, and allocates its arena unless the previous one is large enough.
  void prepare(const Phase& phase);
  void launch(const Phase& phase, size_t first_launch, const LaunchLog* log = nullptr);
  void release_arena();
  // Undoes the partial updates of inputs.
  void roll_back() const { journal_.roll_back(); }

 private:
  void run_tasks(const LaunchProgram& launch, const LaunchLayout& layout);

  const Plan& plan_;
  std::span<const uint64_t> scalars_;
  std::span<const Data> kept_weights_;
  SmallVector<int64_t, 32> bases_;
  SmallVector<int64_t, 16> symbols_;
  SmallVector<int64_t, 4> sizes_;
  const Layout* layout_ = nullptr;  // The phase's, or else this run's own.
  Layout own_layout_;
  Data arena_;  // Each thread's scratch follows it.
  // In place of `arena_`, for a plan so small that allocating would be much of its time.
  alignas(kernels::kAlignment) std::array<std::byte, 2048> small_arena_;
  int64_t arena_bytes_ = 0;
  int64_t worker_bytes_ = 0;
  kernels::Journal journal_;
  bool separates_slots_;
  std::vector<Data> separate_slots_;
};

// Sets `outputs`. If this throws, no input has been changed.
// `kept_weights` is empty, or has for each of the plan's weights its packed form or null.
void execute(const Plan& plan, std::span<const Data> inputs, std::span<const uint64_t> scalars,
             std::vector<Data>& outputs, const LaunchLog* log = nullptr, std::span<const Data> kept_weights = {});

}  // namespace weft::jit
