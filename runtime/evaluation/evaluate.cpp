#include "runtime/evaluation/evaluate.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "jit/counters.hpp"
#include "jit/plan/executor.hpp"
#include "runtime/evaluation/bystanders.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/faults.hpp"
#include "runtime/evaluation/plan_cache.hpp"
#include "runtime/evaluation/settings.hpp"
#include "runtime/profiling/observation.hpp"
#include "trace/capture.hpp"
#include "trace/value_range.hpp"

namespace weft::runtime {
namespace {

using trace::Capture;
using trace::Node;
using trace::State;
using trace::Value;

struct Shared {
  std::mutex mutex;
  std::condition_variable evaluation_ended;
  std::vector<std::unique_ptr<Capture>> idle_captures;
  size_t captures = 0;
};

// Never destroyed, since static tensors may be evaluated during exit.
Shared& shared() {
  static auto* const instance = new Shared();
  return *instance;
}

using trace::is_settled;

// Holds the lock, but for the time that a plan or an external call takes.
class Evaluation {
 public:
  explicit Evaluation(Observer* observer = nullptr) : observer_(observer), lock_(shared().mutex) {
    auto& idle = shared().idle_captures;
    if (idle.empty()) {
      idle.reserve(++shared().captures);  // So that giving it back cannot fail.
      capture_ = std::make_unique<Capture>();
    } else {
      capture_ = std::move(idle.back());
      idle.pop_back();
    }
  }
  Evaluation(const Evaluation&) = delete;
  Evaluation& operator=(const Evaluation&) = delete;

  ~Evaluation() {
    if (!lock_.owns_lock()) lock_.lock();
    release_outputs();
    shared().idle_captures.push_back(std::move(capture_));
  }

  void settle(std::span<const Value> roots, std::span<const Value> bystanders = {}) {
    std::vector<Value> pending(roots.begin(), roots.end());
    while (true) {
      std::erase_if(pending, is_settled);
      if (pending.empty()) return;
      capture_->collect(pending);
      if (capture_->has(State::running)) {
        capture_->clear();
        shared().evaluation_ended.wait(lock_);
      } else if (capture_->has_external_work()) {
        run_external_work();
      } else if (capture_->has(State::faulted)) {
        spread_faults(*capture_);
      } else if (!add_costly_bystanders(*capture_, std::exchange(bystanders, {}), pending)) {
        run();
      }
    }
  }

  Snapshot snapshot(std::span<const Value> roots) {
    capture_->collect(roots);
    capture_->preview_outputs(what_to_keep());
    Snapshot result{.graph = capture_->key.decode(capture_->scalars),
                    .roots = {},
                    .notes = capture_->notes(),
                    .inputs = capture_->inputs,
                    .scalars = capture_->scalars,
                    .why_no_plan = why_no_plan()};
    for (const Value& root : roots) {
      const bool is_update = !is_settled(root) && root.node().is_update.load(std::memory_order_relaxed);
      result.roots.push_back(
          {.node = root.node().position, .role = is_update ? trace::OutputRole::update : trace::OutputRole::result});
    }
    return result;
  }

 private:
  static trace::Keep what_to_keep() {
    return current_mode() == Mode::fused ? trace::Keep::worthwhile : trace::Keep::all;
  }

  const char* why_no_plan() const {
    if (capture_->has(State::running)) return "Another thread is computing part of this, so it has no plan yet.";
    if (capture_->has_external_work()) return "An external op cuts this into several plans. WEFT_DUMP shows each.";
    if (capture_->has(State::faulted)) return "This depends on a tensor that holds a fault, so it will not be run.";
    if (!capture_->outputs.empty()) return nullptr;
    return current_mode() == Mode::fused ? "These tensors have been computed already, so nothing is pending."
                                         : "Outside fused mode each op runs at its call, so nothing is pending.";
  }

  // No wave's inputs need a call that has not run, so this nests only once.
  void run_external_work() {
    std::vector<Wave> waves = plan_waves(*capture_);
    deliver_results(*capture_);
    capture_->clear();
    for (Wave& wave : waves) {
      settle(inputs_of(wave));
      for (const Value& call : std::exchange(wave, {})) run_call(call.node());
    }
  }

  void run_call(Node& call) {
    shared().evaluation_ended.wait(lock_, [&] { return call.state.load(std::memory_order_relaxed) != State::running; });
    if (call.state.load(std::memory_order_relaxed) != State::pending) return;
    call.state.store(State::running, std::memory_order_relaxed);
    lock_.unlock();
    std::shared_ptr<trace::Fault> fault = invoke(call);
    if (observer_ != nullptr) observer_->restart();
    lock_.lock();
    finish_call(call, std::move(fault));
    shared().evaluation_ended.notify_all();
  }

  void run() {
    capture_->choose_outputs(what_to_keep());
    if (observer_ != nullptr && !dump_folder().empty()) observer_->node_notes = capture_->notes();
    jit::counters.evaluations.add(1);
    const int64_t ops = std::ssize(capture_->entries()) - std::ssize(capture_->inputs);
    jit::counters.ops_recorded.add(ops);
    for (const Value& output : capture_->outputs) output.node().state.store(State::running, std::memory_order_relaxed);
    is_running_ = true;

    lock_.unlock();
    const auto compiled = find_or_build_plan(capture_->key, capture_->scalars, current_options());
    std::vector<trace::Data> results;
    const std::optional<jit::FailedCheck> failed = execute(*compiled, ops, results);
    lock_.lock();

    if (failed) {
      const trace::NodeId checked = compiled->checked_nodes[failed->witness];
      const Value guard = std::ranges::find(capture_->guards, checked, &std::pair<trace::NodeId, Value>::first)->second;
      release_outputs();
      return explain_failure(guard.node(), failed->value);
    }
    for (size_t i = 0; i < results.size(); ++i) {
      Node& node = capture_->outputs[i].node();
      node.data = std::move(results[i]);
      node.operands.clear();
      node.may_fault.store(false, std::memory_order_relaxed);
      node.state.store(State::ready, std::memory_order_release);
    }
    release_outputs();
  }

  std::optional<jit::FailedCheck> execute(const jit::CompiledTrace& compiled, int64_t ops,
                                          std::vector<trace::Data>& results) {
    if (observer_ == nullptr) return jit::execute(compiled.plan, capture_->inputs, capture_->scalars, results);
    const jit::KernelLog log = observer_->note_plan(compiled, ops);
    const auto failed = jit::execute(compiled.plan, capture_->inputs, capture_->scalars, results, &log);
    observer_->note_end();
    return failed;
  }

  void explain_failure(Node& guard, int64_t witness) {
    // Another thread may find it first, before this or while the numbers are computed.
    if (guard.state.load(std::memory_order_relaxed) != State::pending) return;
    const std::vector<Value> numbers(guard.operands.begin() + 2, guard.operands.end());
    settle(numbers);
    if (guard.state.load(std::memory_order_relaxed) == State::pending) fail_guard(guard, witness, numbers);
  }

  // Outputs that got no result are pending again, so a failed run loses nothing.
  void release_outputs() {
    if (std::exchange(is_running_, false)) {
      for (const Value& output : capture_->outputs) {
        if (!is_settled(output)) output.node().state.store(State::pending, std::memory_order_relaxed);
      }
      shared().evaluation_ended.notify_all();
    }
    capture_->clear();
  }

  Observer* observer_;
  std::unique_lock<std::mutex> lock_;
  std::unique_ptr<Capture> capture_;
  bool is_running_ = false;
};

}  // namespace

void evaluate(std::span<const Value> roots, std::span<const Value> bystanders) {
  if (std::ranges::all_of(roots, is_settled)) return;
  WEFT_CHECK(!is_inside_call(), "an external op's callback may not compute tensors");
  if (!is_observed()) [[likely]]
    return Evaluation().settle(roots, bystanders);
  Observer observer;
  Evaluation(&observer).settle(roots, bystanders);
}

void evaluate_beneath_views(const Value& value) {
  Value source = value;
  {
    const std::scoped_lock lock(shared().mutex);
    while (!is_settled(source) && info(source.node().op.primitive).cost == trace::Cost::free) {
      if (source.node().operands.empty()) return;
      source = Value(source.node().operands.front());
    }
  }
  evaluate({&source, 1});
}

const trace::Data& data_of(const Value& value) {
  evaluate({&value, 1});
  throw_if_faulted(value);
  return value.node().data;
}

void pin(trace::Symbol& leaf) {
  const std::scoped_lock lock(shared().mutex);
  leaf.pinned = reinterpret_cast<const int64_t*>(leaf.source.node().data.get())[leaf.element];
}

std::optional<trace::Interval> known_range(const Value& value) {
  const std::scoped_lock lock(shared().mutex);
  return range_of_elements(value);
}

Snapshot snapshot(std::span<const Value> roots) { return Evaluation().snapshot(roots); }

}  // namespace weft::runtime
