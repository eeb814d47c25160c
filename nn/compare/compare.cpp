#include "weft/compare.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>

#include "nn/compare/snapshot.hpp"
#include "weft/cuda.hpp"
#include "weft/execution.hpp"
#include "weft/profiler.hpp"

namespace weft {
namespace {

using Clock = std::chrono::steady_clock;
using Step = std::function<std::vector<Tensor>()>;
using nn::NamedContents;

constexpr int kFewestTurns = 3;
constexpr int kMostTurns = 1000;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void summarise(std::vector<double> times, StepCost& cost) {
  std::ranges::sort(times);
  cost.lower_quartile = times[times.size() / 4];
  cost.seconds = times[times.size() / 2];
  cost.upper_quartile = times[times.size() * 3 / 4];
}

struct Outcome {
  std::vector<NamedContents> results;
  std::vector<NamedContents> state;
};

std::optional<Difference> difference_if_any_tensors(const std::vector<NamedContents>& fused,
                                                    const std::vector<NamedContents>& eager) {
  if (fused.empty() && eager.empty()) return std::nullopt;
  return largest_difference(fused, eager);
}

// Every turn starts from the snapshot, so both modes time the same steps, and training never drifts into numbers that
// are slower or faster than the user's own.
class ModeComparer {
 public:
  ModeComparer(const Step& step, nn::Snapshot& snapshot, const CompareOptions& options)
      : step_(step), snapshot_(snapshot), options_(options) {}

  Comparison run() {
    Comparison comparison;
    // Fused mode goes first, so that it finds no machine code that eager mode has paid for.
    comparison.fused = warm_up_and_count(Mode::fused);
    comparison.eager = warm_up_and_count(Mode::eager);
    check_results(comparison);
    time_by_turns(comparison);
    return comparison;
  }

 private:
  std::vector<Tensor> whole_step() const {
    std::vector<Tensor> results = step_();
    synchronize();
    end_step();
    return results;
  }

  StepCost warm_up_and_count(Mode mode) {
    snapshot_.restore();
    const ModeGuard guard(mode);
    const Profiler whole_turn;
    whole_step();
    const Profiler later_steps;
    for (int step = 0; step < options_.steps_per_turn; ++step) whole_step();

    const Profile counts = later_steps.profile();
    const KernelTotals& launches = counts.all_kernels;
    const double steps = options_.steps_per_turn;
    StepCost cost{
        .evaluations = static_cast<double>(counts.evaluations) / steps,
        .kernels = static_cast<double>(launches.runs) / steps,
        .bytes_moved = (static_cast<double>(launches.bytes_read) + static_cast<double>(launches.bytes_written)) / steps,
        .peak_bytes = counts.peak_bytes};
    for (const PlanProfile& plan : whole_turn.profile().plans) cost.compile_seconds += plan.compile_seconds;
    return cost;
  }

  Outcome outcome_of_one_step(Mode mode) {
    snapshot_.restore();
    const ModeGuard guard(mode);
    Outcome outcome;
    for (const Tensor& result : whole_step())
      outcome.results.push_back({.name = str("result ", outcome.results.size()), .contents = nn::contents_of(result)});
    outcome.state = snapshot_.current_contents();
    for (const auto* const list : {&outcome.state, &outcome.results}) {
      for (const NamedContents& each : *list) device_ = each.contents.device.is_cuda() ? each.contents.device : device_;
    }
    return outcome;
  }

  void check_results(Comparison& comparison) {
    const Outcome fused = outcome_of_one_step(Mode::fused);
    {
      const Outcome eager = outcome_of_one_step(Mode::eager);
      comparison.in_results = difference_if_any_tensors(fused.results, eager.results);
      comparison.in_state = difference_if_any_tensors(fused.state, eager.state);
    }
    const Outcome again = outcome_of_one_step(Mode::fused);
    comparison.is_repeatable = largest_difference(fused.results, again.results).absolute == 0 &&
                               largest_difference(fused.state, again.state).absolute == 0;
  }

  void take_turn(Mode mode, std::vector<double>& times) {
    snapshot_.restore();
    const ModeGuard guard(mode);
    // This one meets cold caches, and may have to make the optimizer's state.
    whole_step();
    for (int step = 0; step < options_.steps_per_turn; ++step) {
      times.push_back(time_one_step());
    }
  }

  // The GPU is idle at the start, so the time between its events includes any time that it waits for the host.
  double time_one_step() const {
    if (device_.is_cuda()) {
      const cuda::Timer timer(device_.index());
      whole_step();
      return timer.seconds();
    }
    const Clock::time_point start = Clock::now();
    whole_step();
    return seconds_since(start);
  }

  void time_by_turns(Comparison& comparison) {
    std::vector<double> fused;
    std::vector<double> eager;
    const Clock::time_point start = Clock::now();
    for (int turn = 0; turn < kFewestTurns || (turn < kMostTurns && seconds_since(start) < options_.seconds); ++turn) {
      take_turn(Mode::fused, fused);
      take_turn(Mode::eager, eager);
    }
    comparison.timed_steps = std::ssize(fused);
    summarise(std::move(fused), comparison.fused);
    summarise(std::move(eager), comparison.eager);
  }

  const Step& step_;
  nn::Snapshot& snapshot_;
  const CompareOptions& options_;
  Device device_ = kCPU;  // A GPU, if any result or state is on one.
};

}  // namespace

std::optional<int64_t> Comparison::steps_to_repay() const {
  if (fused.seconds >= eager.seconds) return std::nullopt;
  return static_cast<int64_t>(std::ceil(fused.compile_seconds / (eager.seconds - fused.seconds)));
}

Comparison detail::compare(const Step& step, const std::vector<StepState>& state, const CompareOptions& options) {
  WEFT_CHECK(options.seconds >= 0, "compare: seconds must be at least 0, but is ", options.seconds);
  WEFT_CHECK(options.steps_per_turn >= 1, "compare: steps_per_turn must be at least 1, but is ",
             options.steps_per_turn);
  // A deferred error in earlier work is the caller's, so it is thrown here rather than forgotten.
  synchronize();
  end_step();

  nn::Snapshot snapshot(state);
  Comparison comparison;
  try {
    comparison = ModeComparer(step, snapshot, options).run();
  } catch (...) {
    snapshot.restore();
    throw;
  }
  snapshot.restore();
  if (options.print) std::cout << comparison << std::flush;
  return comparison;
}

}  // namespace weft
