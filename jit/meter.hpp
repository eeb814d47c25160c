// What each kernel of a plan does, in bytes and operations, and how long it has taken.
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
  // Of inputs and of earlier kernels' results, each element once. What passes between a kernel's stages is left out.
  int64_t bytes_read = 0;
  int64_t bytes_written = 0;  // Of outputs, and of what later kernels read.
  int64_t flops = 0;          // Two for each term of a product, and one for any other floating-point op, even `exp`.
};

// One launch, with the sizes that it had.
struct KernelRun {
  int32_t kernel = 0;
  Clock::time_point start{};
  Clock::time_point end{};
  Work work{};
  int64_t bytes_in_use = 0;  // By the whole process.
};

// Kernels are numbered as in the schedule. It may outlive its plan, and is safe to use from many threads.
class PlanMeter {
 public:
  struct MeanTime {
    int64_t runs = 0;
    double seconds = 0;
  };

  explicit PlanMeter(const Schedule& schedule);

  int32_t kernel_count() const { return static_cast<int32_t>(kernels_.size()); }

  // `symbols` needs values only for those that the kernel mentions.
  Work work(int32_t kernel, std::span<const int64_t> symbols) const;
  Work typical_work(int32_t kernel) const { return work(kernel, typical_symbols_); }

  // Its largest stage and its ops: "matmul [64, 10, 128] and 2 more: add max".
  std::string label(int32_t kernel) const;

  // Launches are timed only while the process is being profiled or dumped.
  void add_runs(std::span<const KernelRun> runs);
  MeanTime mean_time(int32_t kernel) const;

 private:
  class Builder;

  // A sum of products of sizes. Those with symbols stay as lists, since multiplying them out would slow compiling.
  class Amount {
   public:
    // It counts only when `condition` is not negative.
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

  // What a kernel's stages read or write of one buffer. Parts may overlap, so the buffer's size limits their sum.
  struct Traffic {
    Amount parts;
    trace::Size most;
  };

  struct Flow {
    double constant = 0;
    std::vector<Traffic> symbolic;

    double at(std::span<const int64_t> symbols) const;
  };

  struct KernelMeter {
    Flow read;
    Flow written;
    Amount flops;

    std::string largest_stage;
    trace::Shape largest_extents;
    int stages = 0;
    trace::SmallVector<trace::ScalarOp, 8> ops;  // Each once, in order of first use.

    int64_t runs = 0;  // These two need the lock.
    Clock::duration time{};
  };

  std::vector<int64_t> typical_symbols_;
  std::vector<KernelMeter> kernels_;
  mutable std::mutex mutex_;
};

}  // namespace weft::jit
