#include "inspect/profile/recorder.hpp"

#include <algorithm>
#include <fstream>
#include <functional>

#include "kernels/memory.hpp"
#include "weft/error.hpp"

namespace weft {
namespace inspection {
namespace {

double seconds_in(Clock::duration time) { return std::chrono::duration<double>(time).count(); }

Clock::duration compile_time(const Observation& observation) {
  return observation.miss.empty() ? Clock::duration() : observation.plan->compile_time;
}

void add_saturating(int64_t& total, int64_t amount) { total += std::min(amount, INT64_MAX - total); }

void add_run(KernelTotals& totals, const jit::LaunchRun& run) {
  ++totals.runs;
  totals.seconds += seconds_in(run.end - run.start);
  add_saturating(totals.bytes_read, run.work.bytes_read);
  add_saturating(totals.bytes_written, run.work.bytes_written);
  add_saturating(totals.flops, run.work.flops);
}

}  // namespace

Recorder::Recorder(const Limits& limits) : limits_(limits), bytes_at_start_(kernels::bytes_in_use()) {
  add_listener(*this);
}

void Recorder::stop() {
  remove_listener(*this);
  const std::scoped_lock lock(mutex_);
  if (!end_) end_ = Clock::now();
}

Profile Recorder::profile() const {
  std::unique_lock lock(mutex_);
  Profile profile = profile_;
  profile.seconds = seconds_in(end_.value_or(Clock::now()) - start_);
  lock.unlock();
  std::ranges::stable_sort(profile.kernels, std::greater(), &KernelProfile::seconds);
  std::ranges::stable_sort(profile.causes, std::greater(), &CauseProfile::seconds);
  std::ranges::sort(profile.plans, {}, &PlanProfile::plan);
  return profile;
}

void Recorder::write_trace(std::ostream& out) const {
  const std::scoped_lock lock(mutex_);
  write_chrome_trace(out, timeline_, profile_.plans, profile_.kernels);
}

void Recorder::add(const Observation& observation) {
  if (observation.start < start_) return;
  const std::scoped_lock lock(mutex_);
  add_to_totals(observation);
  add_to_cause(observation);
  const Rows* const rows = rows_for(observation);
  if (rows != nullptr) {
    PlanProfile& plan = profile_.plans[rows->plan];
    ++plan.runs;
    // Another thread's run of a new plan may end before that of its builder.
    if (!observation.miss.empty()) plan.miss = observation.miss;
    for (const jit::LaunchRun& run : observation.launches)
      add_run(profile_.kernels[rows->first_launch + run.launch], run);
  }
  if (rows != nullptr && timeline_.events.size() < limits_.events) {
    add_events(observation, *rows);
  } else {
    ++timeline_.dropped_evaluations;
  }
}

void Recorder::add_to_totals(const Observation& observation) {
  Clock::duration launching = observation.end - observation.start - compile_time(observation);
  for (const jit::LaunchRun& run : observation.launches) {
    add_run(profile_.all_kernels, run);
    launching -= run.end - run.start;
    profile_.peak_bytes = std::max(profile_.peak_bytes, run.bytes_in_use - bytes_at_start_);
  }
  ++profile_.evaluations;
  if (!observation.miss.empty()) ++profile_.plans_built;
  profile_.recording_seconds += seconds_in(observation.start - std::max(observation.recording_start, start_));
  profile_.compile_seconds += seconds_in(compile_time(observation));
  profile_.launch_seconds += seconds_in(launching);
}

void Recorder::add_to_cause(const Observation& observation) {
  std::vector<CauseProfile>& causes = profile_.causes;
  auto cause = std::ranges::find(causes, std::string_view(observation.cause), &CauseProfile::cause);
  if (cause == causes.end()) cause = causes.insert(cause, {.cause = observation.cause});
  ++cause->evaluations;
  cause->seconds += seconds_in(observation.end - observation.start);
}

// Null if the plan is new, and the lists are full.
const Recorder::Rows* Recorder::rows_for(const Observation& observation) {
  const jit::CompiledTrace& plan = *observation.plan;
  if (const auto known = rows_.find(plan.number); known != rows_.end()) return &known->second;
  if (std::max(profile_.kernels.size(), profile_.plans.size()) >= limits_.launches) return nullptr;

  const Rows rows{.plan = profile_.plans.size(), .first_launch = profile_.kernels.size()};
  profile_.plans.push_back(
      {.plan = plan.number, .compile_seconds = seconds_in(plan.compile_time), .cause = observation.cause, .miss = {}});
  for (int32_t launch = 0; launch < plan.meter->launch_count(); ++launch)
    profile_.kernels.push_back({KernelTotals(), plan.number, launch, plan.meter->label(launch)});
  return &(rows_[plan.number] = rows);
}

void Recorder::add_events(const Observation& observation, const Rows& rows) {
  const auto add_span = [&](Event::Kind kind, Clock::time_point start, Clock::time_point end) -> Event& {
    return timeline_.events.emplace_back(Event{.kind = kind,
                                               .thread = observation.thread,
                                               .start = std::chrono::nanoseconds(start - start_).count(),
                                               .end = std::chrono::nanoseconds(end - start_).count(),
                                               .row = rows.plan,
                                               .cause = observation.cause,
                                               .ops = observation.ops});
  };
  const Clock::time_point recording_start = std::max(observation.recording_start, start_);
  if (recording_start < observation.start) add_span(Event::Kind::recording, recording_start, observation.start);
  add_span(Event::Kind::evaluation, observation.start, observation.end);
  if (!observation.miss.empty())
    add_span(Event::Kind::compiling, observation.plan_found - compile_time(observation), observation.plan_found);
  for (const jit::LaunchRun& run : observation.launches) {
    Event& event = add_span(Event::Kind::launch, run.start, run.end);
    event.row = rows.first_launch + run.launch;
    event.work = run.work;
    event.bytes_in_use = run.bytes_in_use;
  }
}

}  // namespace inspection

Profiler::Profiler() : recorder_(std::make_unique<inspection::Recorder>(inspection::Recorder::Limits())) {}

Profiler::~Profiler() = default;

void Profiler::stop() { recorder_->stop(); }

Profile Profiler::profile() const { return recorder_->profile(); }

void Profiler::save_trace(const std::string& path) const {
  std::ofstream file(path);
  recorder_->write_trace(file);
  file.close();
  WEFT_CHECK(file.good(), "save_trace: cannot write ", path);
}

}  // namespace weft
