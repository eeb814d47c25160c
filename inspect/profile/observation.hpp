// How an evaluation is watched. While nothing profiles or dumps, that costs one load and a few branches.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "jit/compiler.hpp"
#include "jit/plan/executor.hpp"
#include "trace/capture.hpp"

namespace weft::inspection {

using jit::Clock;

// One run of a plan, with what led up to it.
struct Observation {
  int32_t thread = 0;  // From 1, in order of first evaluation.
  const char* cause = "";
  int64_t ops = 0;
  const jit::CompiledTrace* plan = nullptr;
  std::string miss{};  // Empty unless the plan was built for this evaluation.

  Clock::time_point recording_start{};  // When the thread's last evaluation ended.
  Clock::time_point start{};
  Clock::time_point plan_found{};
  Clock::time_point end{};
  std::vector<jit::LaunchRun> launches{};
};

class Listener {
 public:
  virtual ~Listener() = default;

  // Called on the thread that evaluated, and for one observation at a time.
  virtual void add(const Observation& observation) = 0;
};

// Between these two calls, `listener` hears of each evaluation that ends. It need not be listening to be removed.
void add_listener(Listener& listener);
void remove_listener(Listener& listener);

// Whether anything profiles or dumps. The first call acts on WEFT_PROFILE, and throws if its file cannot be written.
bool is_observed();

// Follows the runs of one call of evaluate().
class Observer {
 public:
  // `cause` names the call that forced the evaluation, and must outlive every profile.
  explicit Observer(const char* cause);
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer();

  // That of this thread's evaluation, or null if it is not watched.
  static Observer* current();

  // Keeps the nodes' labels and call sites, if plans are dumped.
  void note_capture(const trace::Capture& capture);

  // Says why a plan is being built.
  void note_miss(std::string miss) { observation_.miss = std::move(miss); }

  // The time until now was the program's own, as an external op's callback is.
  void restart() { observation_.start = Clock::now(); }

  // Leaves time that was spent writing a dump out of the profile.
  void leave_out(Clock::duration time);

  // Returns the log for the executor. The plan must live until note_end().
  jit::LaunchLog note_plan(const jit::CompiledTrace& plan, int64_t ops);
  // Never throws, since the results of the run must still reach their nodes.
  void note_end() noexcept;

  const Observation& observation() const { return observation_; }
  std::span<const trace::NodeNote> node_notes() const { return node_notes_; }

 private:
  Observation observation_;
  std::vector<trace::NodeNote> node_notes_;
};

}  // namespace weft::inspection
