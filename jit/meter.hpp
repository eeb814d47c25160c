// The cost of each launch of a plan: the bytes that it moves, its flops, and its measured time.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "trace/scalar_op.hpp"
#include "trace/shape.hpp"

namespace weft::jit {

struct Schedule;

using Clock = std::chrono::steady_clock;

struct Work {
  // Counts each element of the inputs and of earlier launches' results once. Traffic within the launch is left out.
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;  // Of outputs, and of what later launches read.
  int64_t flops = 0;          // Two for each multiply-add of a matmul, and one for any other float op, even `exp`.
};

// One timed execution of a launch.
struct LaunchRun {
  int32_t launch = 0;
  Clock::time_point start{};
  Clock::time_point end{};
  Work work{};
  int64_t bytes_in_use = 0;  // By the whole process.
};

// Launches are numbered as in the schedule. A meter may outlive its plan, and is thread-safe.
class PlanMeter {
 public:
  struct MeanTime {
    int64_t runs = 0;
    double seconds = 0;
  };

  explicit PlanMeter(const Schedule& schedule);

  int32_t launch_count() const { return static_cast<int32_t>(launches_.size()); }

  // `symbols` needs values only for those that the launch mentions.
  Work work(int32_t launch, std::span<const int64_t> symbols) const;
  Work estimated_work(int32_t launch) const { return work(launch, symbol_hints_); }

  // The launch's largest kernel and its ops: "matmul [64, 10, 128] and 2 more: add max".
  std::string label(int32_t launch) const;

  // Launches are timed only while the process is being profiled or dumped.
  void add_runs(std::span<const LaunchRun> runs);
  MeanTime mean_time(int32_t launch) const;

 private:
  class Builder;

  // A sum of products of sizes. Those with symbols stay as lists, since multiplying them out would slow compiling.
  class Amount {
   public:
    // Adds weight * product(factors), for the runs on which `condition` >= 0.
    void add(int64_t weight, trace::ShapeRef factors, const trace::Size& condition);
    bool is_constant() const { return products_.empty(); }
    double at(std::span<const int64_t> symbols) const;

   private:
    struct Product {
      int64_t weight = 0;
      trace::Shape factors;
      trace::Size condition;
    };

    double constant_ = 0;
    std::vector<Product> products_;
  };

  // What a launch's kernels read or write of one buffer. Parts may overlap, so the buffer's size limits their sum.
  struct Traffic {
    Amount parts;
    trace::Size most;
  };

  struct Flow {
    double constant = 0;
    std::vector<Traffic> symbolic;

    double at(std::span<const int64_t> symbols) const;
  };

  struct LaunchMeter {
    Flow read;
    Flow written;
    Amount flops;

    std::string largest_kernel;
    trace::Shape largest_extents;
    int kernels = 0;
    trace::SmallVector<trace::ScalarOp, 8> ops;  // Each once, in order of first use.

    int64_t runs = 0;  // `mutex_` protects this and `time`.
    Clock::duration time{};
  };

  std::vector<int64_t> symbol_hints_;
  std::vector<LaunchMeter> launches_;
  mutable std::mutex mutex_;
};

}  // namespace weft::jit
