#include "inspect/profile/observation.hpp"

#include <atomic>
#include <mutex>
#include <new>

#include "inspect/dump/plan_folder.hpp"
#include "inspect/profile/process_profile.hpp"

namespace weft::inspection {
namespace {

struct Listeners {
  std::mutex mutex;
  std::vector<Listener*> list;
};

// Never destroyed, since static tensors may be evaluated during exit.
Listeners& listeners() {
  static auto* const instance = new Listeners();
  return *instance;
}

constinit std::atomic<bool> has_listeners{false};

// These have no destructors, since a thread may evaluate while it ends.
thread_local constinit Clock::time_point last_evaluation_end{};
thread_local constinit Observer* current_observer = nullptr;

int32_t thread_number() {
  static constinit std::atomic<int32_t> threads{0};
  static thread_local const int32_t number = ++threads;
  return number;
}

}  // namespace

void add_listener(Listener& listener) {
  // Starts this thread's recording time. For other threads it starts only at their first evaluation.
  if (last_evaluation_end == Clock::time_point()) last_evaluation_end = Clock::now();
  const std::scoped_lock lock(listeners().mutex);
  listeners().list.push_back(&listener);
  has_listeners = true;
}

void remove_listener(Listener& listener) {
  const std::scoped_lock lock(listeners().mutex);
  std::erase(listeners().list, &listener);
  has_listeners = !listeners().list.empty();
}

bool is_observed() {
  static const bool is_dumped = [] {
    start_process_profile();
    return !dump_folder().empty();
  }();
  return is_dumped || has_listeners.load(std::memory_order_relaxed);
}

Observer::Observer(const char* cause) : observation_{.cause = cause, .start = Clock::now()} { current_observer = this; }

Observer::~Observer() { current_observer = nullptr; }

void Observer::note_capture(const trace::Capture& capture) {
  if (!dump_folder().empty()) node_notes_ = capture.notes();
}

Observer* Observer::current() { return current_observer; }

void Observer::leave_out(Clock::duration time) {
  observation_.start += time;
  if (last_evaluation_end != Clock::time_point()) last_evaluation_end += time;
}

jit::LaunchLog Observer::note_plan(const jit::CompiledTrace& plan, int64_t ops) {
  observation_.plan_found = Clock::now();
  observation_.plan = &plan;
  observation_.ops = ops;
  observation_.launches.clear();
  // Reserved now, because a plan must not throw bad_alloc once it has overwritten a donated input.
  observation_.launches.reserve(plan.meter->launch_count());
  return {.meter = *plan.meter, .runs = observation_.launches};
}

void Observer::note_end() noexcept {
  observation_.end = Clock::now();
  observation_.thread = thread_number();
  observation_.recording_start = last_evaluation_end == Clock::time_point() ? observation_.start : last_evaluation_end;
  observation_.plan->meter->add_runs(observation_.launches);
  try {
    const std::scoped_lock lock(listeners().mutex);
    for (Listener* const listener : listeners().list) listener->add(observation_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a profile may have a gap.
  }
  observation_.miss.clear();
  // The time spent in listeners is left out of the profile.
  last_evaluation_end = observation_.start = Clock::now();
}

}  // namespace weft::inspection
