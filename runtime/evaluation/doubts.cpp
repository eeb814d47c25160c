#include "runtime/evaluation/doubts.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "kernels/cuda/stream.hpp"
#include "runtime/evaluation/faults.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

using jit::DeferredChecks;
using trace::Fault;
using Report = std::shared_ptr<const kernels::cuda::StagedCopy>;

// One guard that a device checks. It is safe to use from many threads.
class DeviceCheck {
 public:
  DeviceCheck(Report report, const DeferredChecks::Check& check, const trace::Node& guard)
      : report_(std::move(report)), check_(check), origin_(guard.origin), complaint_(guard.complaint) {}

  bool is_cleared() const { return is_cleared_.load(std::memory_order_acquire); }

  bool has_verdict() {
    const std::scoped_lock lock(mutex_);
    return !report_ || report_->done.has_passed();
  }

  // Null if it has passed. This waits, unless it has a verdict.
  std::shared_ptr<Fault> fault() {
    std::unique_lock lock(mutex_);
    if (const Report report = report_) {
      lock.unlock();
      if (!report->done.has_passed()) report->done.wait();
      lock.lock();
    }
    if (report_) read(*std::exchange(report_, nullptr));
    return fault_;
  }

 private:
  void read(const kernels::cuda::StagedCopy& report) {
    const std::span words(reinterpret_cast<const int64_t*>(report.pinned.get()) + check_.first_word, check_.word_count);
    if (words.front() == trace::kNoFault) return is_cleared_.store(true, std::memory_order_release);
    fault_ = std::make_shared<Fault>();
    fault_->message = complaint_text(origin_, complaint_, words);
  }

  std::mutex mutex_;
  Report report_;  // Until it has been read.
  DeferredChecks::Check check_;
  const char* origin_;
  const char* complaint_;
  std::atomic<bool> is_cleared_{false};
  std::shared_ptr<Fault> fault_;
};

using Checks = std::vector<std::shared_ptr<DeviceCheck>>;

struct DoubtedChecks final : trace::Doubt {
  bool is_cleared() const override { return was_found_clear; }

  // Only a read sets this. Were it set when the reports arrive, which plans are built would depend on timing.
  mutable std::atomic<bool> was_found_clear{false};
  Checks checks;  // Earlier ones first.
};

const Checks& checks_of(const trace::Doubt& doubt) { return static_cast<const DoubtedChecks&>(doubt).checks; }

// Every check that has no verdict yet, so that a fault is reported even if nothing reads what it spoilt.
class OpenChecks {
 public:
  void add(int device, Checks checks) {
    const std::scoped_lock lock(mutex_);
    read_arrived_reports();
    if (!checks.empty()) open_[device].push_back({.thread = std::this_thread::get_id(), .checks = std::move(checks)});
  }

  std::shared_ptr<Fault> take_own_fault() {
    const std::scoped_lock lock(mutex_);
    read_arrived_reports();
    const auto own = std::ranges::find(failed_, std::this_thread::get_id(), &Run::thread);
    if (own == failed_.end()) return nullptr;
    std::shared_ptr<Fault> fault = own->first_unseen_fault();
    failed_.erase(own);
    return fault;
  }

 private:
  // The checks of one run of a plan, which share a report.
  struct Run {
    std::thread::id thread;
    Checks checks;

    std::shared_ptr<Fault> first_unseen_fault() const {
      std::shared_ptr<Fault> first;
      for (const std::shared_ptr<DeviceCheck>& check : checks) {
        std::shared_ptr<Fault> fault = check->fault();
        if (!first && fault && !fault->reported) first = std::move(fault);
      }
      return first;
    }
  };

  void read_arrived_reports() {
    for (auto& [device, runs] : open_) {
      for (; !runs.empty() && runs.front().checks.front()->has_verdict(); runs.pop_front())
        failed_.push_back(std::move(runs.front()));
    }
    std::erase_if(failed_, [](const Run& run) { return !run.first_unseen_fault(); });
  }

  std::mutex mutex_;
  std::map<int, std::deque<Run>> open_;  // By device, in the order of its stream.
  std::vector<Run> failed_;
};

// Never destroyed, since static tensors may be evaluated during exit.
OpenChecks& open_checks() {
  static auto* const instance = new OpenChecks();
  return *instance;
}

// A guard that stays pending may be run again by a later plan. It keeps its first check, so it is reported only once.
Checks start_checks(const trace::Capture& capture, const DeferredChecks& deferred, const trace::Data& words) {
  const DeferredChecks::Check& last = deferred.checks.back();
  const Report report =
      kernels::cuda::Stream(capture.device())
          .read_back(kernels::cuda::address_of(words.get()), (last.first_word + last.word_count) * elementSize(kInt64));
  std::map<trace::NodeId, trace::Node*> guards;
  for (const auto& [id, guard] : capture.guards) guards[id] = &guard.node();
  Checks checks;
  Checks fresh;
  for (const DeferredChecks::Check& check : deferred.checks) {
    trace::Node& guard = *guards.at(check.guard);
    const bool is_settled = guard.state.load(std::memory_order_relaxed) >= trace::State::ready;
    if (guard.doubt && !is_settled) {
      checks.push_back(checks_of(*guard.doubt).front());
      continue;
    }
    checks.push_back(fresh.emplace_back(std::make_shared<DeviceCheck>(report, check, guard)));
    if (is_settled) continue;
    auto own = std::make_shared<DoubtedChecks>();
    own->checks = {checks.back()};
    guard.doubt = std::move(own);
  }
  open_checks().add(capture.device(), std::move(fresh));
  return checks;
}

// The checks of earlier plans that have failed, or may yet. A running total stays in doubt for ever, and this keeps its
// list short.
Checks inherited_checks(const trace::Capture& capture, const DeferredChecks::Doubt& doubt) {
  Checks checks;
  for (const trace::NodeId input : doubt.inputs) {
    const auto known = std::ranges::find(capture.doubts, input, &trace::Capture::DoubtedInput::node);
    for (const std::shared_ptr<DeviceCheck>& check : checks_of(*known->doubt)) {
      if (!check->is_cleared() && std::ranges::find(checks, check) == checks.end()) checks.push_back(check);
    }
  }
  return checks;
}

}  // namespace

std::vector<std::shared_ptr<const trace::Doubt>> make_doubts(const trace::Capture& capture,
                                                             const DeferredChecks& deferred,
                                                             std::span<const trace::Data> results) {
  const Checks checks = deferred.checks.empty() ? Checks() : start_checks(capture, deferred, results[deferred.report]);
  std::vector<std::shared_ptr<const trace::Doubt>> distinct;
  for (const DeferredChecks::Doubt& planned : deferred.doubts) {
    auto doubt = std::make_shared<DoubtedChecks>();
    doubt->checks = inherited_checks(capture, planned);
    for (const int32_t check : planned.checks) doubt->checks.push_back(checks[check]);
    if (planned.status != DeferredChecks::kAbsent)
      doubt->status = trace::input(kBool, {}, results[planned.status], capture.device());
    distinct.push_back(std::move(doubt));
  }
  std::vector<std::shared_ptr<const trace::Doubt>> by_output;
  by_output.reserve(deferred.doubt_of_output.size());
  for (const int32_t doubt : deferred.doubt_of_output)
    by_output.push_back(doubt == DeferredChecks::kAbsent ? nullptr : distinct[doubt]);
  return by_output;
}

Verdict verdict_on(const trace::Value& value) {
  const trace::Node& node = value.node();
  if (!node.doubt) return {};
  Verdict verdict;
  for (const std::shared_ptr<DeviceCheck>& check : checks_of(*node.doubt)) {
    if (!verdict.fault) verdict.fault = check->fault();
  }
  if (!verdict.fault) static_cast<const DoubtedChecks&>(*node.doubt).was_found_clear = true;
  if (verdict.fault && node.doubt->status) {
    const auto status = kernels::cuda::address_of(node.doubt->status.node().data.get());
    kernels::cuda::download(node.device, status, std::as_writable_bytes(std::span(&verdict.is_spoilt, 1)));
  }
  return verdict;
}

std::shared_ptr<Fault> take_device_fault() { return open_checks().take_own_fault(); }

}  // namespace weft::runtime
