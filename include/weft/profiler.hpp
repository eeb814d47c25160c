// Where the time goes: recording, compiling, and each launch.
//
// A launch is a parallel region that runs one or more kernels: loop nests, matmuls or library calls. It is the unit
// that is timed, so every type and field here with "kernel" in its name describes launches.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <vector>

namespace weft {

namespace inspection {
class Recorder;
}

/// The runs of some launches. Every number is a total, and is for the sizes that each run had.
struct KernelTotals {
  int64_t runs = 0;
  double seconds = 0;
  int64_t bytes_read = 0;  ///< What passes between a launch's own kernels, in registers or cache, is not counted.
  int64_t bytes_written = 0;
  int64_t flops = 0;  ///< Two for each multiply-add of a matmul, and one for any other floating-point op, even `exp`.
};

struct KernelProfile : KernelTotals {
  int64_t plan = 0;    ///< Plans are numbered in the order that they are built, as `WEFT_DUMP` numbers them.
  int32_t kernel = 0;  ///< The launch's index in the plan.
  std::string label;   ///< Its largest kernel, how many more it has, and their ops.
};

struct PlanProfile {
  int64_t plan = 0;
  int64_t runs = 0;
  double compile_seconds = 0;  ///< What it took to build, even if that was before the profile began.
  std::string cause;           ///< What forced its first run in the profile.
  /// What differed from the nearest cached plan. Empty unless it was built during the profile.
  std::string miss;
};

/// The evaluations that one kind of call forced, such as `item()`.
struct CauseProfile {
  std::string cause;
  int64_t evaluations = 0;
  double seconds = 0;
};

/// Times are summed over the threads that call weft, so with several of those they may exceed `seconds`.
struct Profile {
  double seconds = 0;            ///< From start to end, by the clock.
  double recording_seconds = 0;  ///< Between evaluations: recording, differentiating, and the program's own code.
  double compile_seconds = 0;    ///< Building plans, their machine code included.
  double launch_seconds = 0;     ///< Overhead before the launches: capturing the graph, finding its plan, allocating.
  KernelTotals all_kernels;
  int64_t evaluations = 0;
  int64_t plans_built = 0;
  int64_t peak_bytes = 0;  ///< Most tensor and scratch memory in use at any launch, above the level at the start.

  /// These list the first 20,000 launches and their plans. The totals above count them all.
  std::vector<KernelProfile> kernels;  ///< The one that took longest comes first.
  std::vector<PlanProfile> plans;      ///< In order of their numbers.
  std::vector<CauseProfile> causes;    ///< The one that took longest comes first.

  /// As `<<` prints it, but with at most this many rows in each table.
  std::string text(size_t most_rows = 20) const;
};

std::ostream& operator<<(std::ostream& out, const Profile& profile);

/// Watches every thread's evaluations, from its construction until `stop()` or the end of its scope. It evaluates
/// nothing itself, so call `synchronize()` first if earlier work is pending. Several may run at once.
class Profiler {
 public:
  Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  void stop();

  /// What has been seen so far.
  Profile profile() const;

  /// Writes the first 200,000 events in Chrome's trace format, which ui.perfetto.dev opens.
  void save_trace(const std::string& path) const;

 private:
  std::unique_ptr<inspection::Recorder> recorder_;
};

}  // namespace weft
