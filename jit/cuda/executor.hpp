// Queues a plan's work on its device.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "jit/cuda/kernel_cache.hpp"
#include "jit/cuda/replay.hpp"
#include "jit/plan/executor.hpp"

namespace weft::jit::cuda {

// A plan, and what it keeps from one run to the next. Threads that share one take turns.
class Executor {
 public:
  explicit Executor(Plan plan) : plan_(std::move(plan)), loaded_(plan_.device_kernels.size()) {}

  const Plan& plan() const { return plan_; }

  // Compiles the device kernels that a run with these scalars will need.
  void prepare(std::span<const uint64_t> scalars);

  // Sets `outputs`. It waits for the device only to count a size whose bound is too large, or if there is a log.
  // If it throws for want of memory, no input has been changed.
  void run(std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& outputs,
           const LaunchLog* log = nullptr);

 private:
  class Run;

  // The first stretch of a plan whose sizes are not arguments, which is the same on every run.
  struct FixedStretch {
    Layout layout;
    Data table;
    Replay replay;
  };

  void load_device_kernels(const Layout& layout);

  Plan plan_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const LoadedDeviceKernel>> loaded_;  // By launch. Null until a layout uses it.
  std::optional<FixedStretch> fixed_;
  std::vector<int64_t> words_;  // Of the stretch that is being queued.
};

}  // namespace weft::jit::cuda
