// Queues a plan's work on its device.
#pragma once

#include <map>
#include <memory>
#include <mutex>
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

  // Sets `outputs`. Waits for the device only to read back a size whose bound is too large to allocate, or if there is
  // a log. If it runs out of memory, it throws before changing any input.
  void run(std::span<const Data> inputs, std::span<const uint64_t> scalars, std::vector<Data>& outputs,
           const LaunchLog* log = nullptr);

 private:
  class Run;

  // A run's first layout depends only on the sizes that are its arguments, so it is kept and replayed.
  struct FirstLayout {
    Layout layout;
    Data table;
    Replay replay;
    int64_t last_use = 0;
  };

  FirstLayout& first_layout(const KnownSizes& sizes);
  void load_device_kernels(const Layout& layout);

  Plan plan_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const LoadedDeviceKernel>> loaded_;  // By id. Null until a layout uses it.
  std::map<std::vector<int64_t>, FirstLayout> first_layouts_;      // By sizes. The least recently used goes first.
  int64_t uses_ = 0;
  // Made on first need. Only the user's own memory can be misaligned.
  std::unique_ptr<Executor> for_misaligned_inputs_;
  std::vector<int64_t> words_;  // The table of the layout that is being queued.
};

}  // namespace weft::jit::cuda
