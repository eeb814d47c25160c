#include "runtime/evaluation/evaluate.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "inspect/profile/observation.hpp"
#include "jit/counters.hpp"
#include "jit/memory_budget.hpp"
#include "kernels/code_memory.hpp"
#include "kernels/cuda/memory.hpp"
#include "kernels/cuda/stream.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/kept_weights.hpp"
#include "runtime/evaluation/live_outs.hpp"
#include "runtime/evaluation/plan_cache.hpp"
#include "runtime/settings/cause.hpp"
#include "runtime/settings/settings.hpp"
#include "trace/capture.hpp"
#include "trace/immortal.hpp"

namespace weft::runtime {
namespace {

using inspection::Observer;
using trace::Capture;
using trace::evaluation_device;
using trace::is_ready;
using trace::Node;
using trace::State;
using trace::Value;

struct Shared {
  std::mutex mutex;
  std::condition_variable evaluation_ended;
  std::vector<std::unique_ptr<Capture>> idle_captures;
  size_t captures = 0;
};

Shared& shared() { return trace::immortal<Shared>(); }

// ". Its largest buffers are those of blocks.0.mlp (4096 bytes), ..."
std::string largest_buffers(std::span<const jit::OverBudget::Buffer> buffers, std::span<const trace::NodeNote> notes) {
  constexpr size_t kMostNamed = 5;
  std::map<std::string, int64_t> by_module;
  for (const auto& [node, bytes] : buffers) {
    const trace::CallSite site = notes[node].provenance.site;
    const std::string module = trace::module_of(site);
    const std::string_view op = trace::op_of(site);
    by_module[module.empty() ? std::string(op.empty() ? "other ops" : op) : module] += bytes;
  }
  std::vector<std::pair<std::string, int64_t>> sorted(by_module.begin(), by_module.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int64_t>::second);
  std::string text;
  for (const auto& [name, bytes] : std::span(sorted).first(std::min(sorted.size(), kMostNamed)))
    text += str(text.empty() ? ". Its largest buffers are those of " : ", ", name, " (", bytes, " bytes)");
  return text;
}

// Holds the evaluation lock, except while a plan or an external call runs.
class Evaluation {
 public:
  explicit Evaluation(Observer* observer = nullptr, std::span<const Value> transient = {})
      : observer_(observer), transient_(transient), lock_(shared().mutex) {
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

  void compute(std::span<const Value> roots, std::span<const Value> live_outs = {},
               std::span<const Value> undo_log = {}) {
    Roots pending(roots.begin(), roots.end());
    if (std::ranges::adjacent_find(pending, std::not_equal_to(), evaluation_device) != pending.end()) {
      // The host goes last, so that it computes while the GPUs do.
      std::ranges::stable_sort(pending, std::greater(), evaluation_device);
      for (Value* first = pending.begin(); first != pending.end();) {
        Value* const end =
            std::ranges::upper_bound(pending, evaluation_device(*first), std::greater(), evaluation_device);
        compute({std::exchange(first, end), end}, live_outs, undo_log);
      }
      return;
    }
    while (true) {
      pending.erase(std::ranges::remove_if(pending, is_ready).begin(), pending.end());
      if (pending.empty()) return;
      capture_->collect(pending);
      if (capture_->has_running_nodes()) {
        capture_->clear();
        shared().evaluation_ended.wait(lock_);
      } else if (std::ranges::all_of(pending, is_ready)) {
        return;
      } else if (capture_->has_external_work()) {
        run_external_work();
      } else if (!add_costly_live_outs(*capture_, std::exchange(live_outs, {}), pending)) {
        capture_->ignore_handles(undo_log);
        try_to_run();
      }
    }
  }

  Snapshot snapshot(std::span<const Value> roots) {
    for (const Value& root : roots) {
      if (evaluation_device(root) != evaluation_device(roots.front()))
        trace::throw_mixed_devices("graph", evaluation_device(roots.front()), evaluation_device(root));
    }
    capture_->collect(roots);
    capture_->choose_outputs(what_to_keep(), /*will_run=*/false);
    upload_foreign_nodes();
    Snapshot result{.graph = capture_->key.decode(capture_->scalars),
                    .roots = {},
                    .notes = capture_->notes(),
                    .inputs = capture_->inputs,
                    .scalars = capture_->scalars,
                    .device = capture_->device(),
                    .why_no_plan = why_no_plan()};
    const std::vector<trace::NodeId> ids = capture_->graph_ids();
    for (const Value& root : roots) {
      const bool is_update = !is_ready(root) && root.node().is_update.load(std::memory_order_relaxed);
      result.roots.push_back({.node = ids[root.node().position],
                              .role = is_update ? trace::OutputRole::update : trace::OutputRole::result});
    }
    return result;
  }

 private:
  static trace::Keep what_to_keep() {
    if (current_mode() != Mode::fused) return trace::Keep::all;
    return jit::memory_budget != 0 ? trace::Keep::affordable : trace::Keep::worthwhile;
  }

  const char* why_no_plan() const {
    if (capture_->has_running_nodes()) return "Another thread is computing part of this, so it has no plan yet.";
    if (capture_->has_external_work()) return "An external op cuts this into several plans. WEFT_DUMP shows each.";
    if (!capture_->outputs.empty()) return nullptr;
    return current_mode() == Mode::fused ? "These tensors have been computed already, so nothing is pending."
                                         : "Outside fused mode each op runs at its call, so nothing is pending.";
  }

  // A batch's inputs depend only on calls that have run, so the recursion is one level deep.
  void run_external_work() {
    std::vector<CallBatch> batches = batch_calls(*capture_);
    capture_->clear();
    for (CallBatch& batch : batches) {
      compute(inputs_of(batch));
      for (const Value& call : std::exchange(batch, {})) run_call(call.node());
    }
  }

  void run_call(Node& call) {
    shared().evaluation_ended.wait(lock_, [&] { return call.state.load(std::memory_order_relaxed) != State::running; });
    if (call.state.load(std::memory_order_relaxed) != State::pending) return;
    call.state.store(State::running, std::memory_order_relaxed);
    lock_.unlock();
    invoke(call);
    if (observer_ != nullptr) observer_->restart();
    lock_.lock();
    make_ready(call, nullptr);
    shared().evaluation_ended.notify_all();
  }

  // A value with no device of its own, such as an iota, may have been stored on the host before a GPU's plan needs it.
  void upload_foreign_nodes() {
    for (const trace::NodeId id : capture_->foreign_nodes) {
      const Node& node = *capture_->entries()[id].node;
      const trace::DeviceId device = capture_->device();
      if (node.device != trace::kUnplaced) trace::throw_mixed_devices("eval", device, node.device);
      const int64_t bytes = specialized(trace::numel(node.shape)).constant() * elementSize(node.op.dtype);
      const trace::Data copy = kernels::cuda::allocate(device, bytes);
      kernels::cuda::Stream(device).upload(kernels::cuda::address_of(copy.get()),
                                           {node.data.get(), static_cast<size_t>(bytes)});
      std::ranges::replace(capture_->inputs, node.data, copy);
    }
  }

  // Leaves the work pending if a second try can succeed. The interpreter takes over when a sandbox begins to refuse
  // generated code, and the packed weights are released when memory runs out.
  void try_to_run() {
    try {
      run();
    } catch (const kernels::CodeRefused&) {
      if (!lock_.owns_lock()) lock_.lock();
      release_outputs();
    } catch (const jit::OverBudget& error) {
      lock_.lock();
      throw kernels::OutOfMemory(error.what() + largest_buffers(error.buffers, capture_->notes()));
    } catch (const kernels::OutOfMemory&) {
      if (!jit::PackedForms::release_all()) throw;
      if (!lock_.owns_lock()) lock_.lock();
      release_outputs();
    }
  }

  void run() {
    capture_->mark_transient(transient_);
    capture_->choose_outputs(what_to_keep());
    upload_foreign_nodes();
    if (observer_ != nullptr) observer_->note_capture(*capture_);
    jit::counters.evaluations.add(1);
    const int64_t ops = capture_->key.node_count() - std::ssize(capture_->inputs);
    jit::counters.ops_recorded.add(ops);
    capture_->start_running();
    is_running_ = true;

    lock_.unlock();
    const auto compiled = find_or_build_plan(capture_->key, capture_->scalars, current_options(capture_->device()));
    execute(*compiled, ops, capture_->results);
    lock_.lock();
    capture_->prefetch_nodes();

    capture_->deliver();
    release_outputs();
  }

  void execute(const jit::CompiledTrace& compiled, int64_t ops, std::vector<trace::Data>& results) {
    const std::vector<trace::Data> weights = kept_weights(compiled.plan, *capture_);
    if (observer_ == nullptr) return jit::run(compiled, capture_->inputs, capture_->scalars, results, nullptr, weights);
    const jit::LaunchLog log = observer_->note_plan(compiled, ops);
    jit::run(compiled, capture_->inputs, capture_->scalars, results, &log, weights);
    observer_->note_end();
  }

  void release_outputs() {
    if (std::exchange(is_running_, false)) {
      capture_->stop_running();
      shared().evaluation_ended.notify_all();
    }
    capture_->clear();
  }

  Observer* observer_;
  std::span<const Value> transient_;
  std::unique_lock<std::mutex> lock_;
  std::unique_ptr<Capture> capture_;
  bool is_running_ = false;
};

}  // namespace

void evaluate(std::span<const Value> roots, const OtherHandles& others) {
  if (std::ranges::all_of(roots, is_ready)) return;
  WEFT_CHECK(!is_inside_call(), "an external op's callback may not compute tensors");
  if (!inspection::is_observed()) [[likely]]
    return Evaluation(nullptr, others.transient).compute(roots, others.live_outs, others.undo_log);
  Observer observer(Cause::current());
  Evaluation(&observer, others.transient).compute(roots, others.live_outs, others.undo_log);
}

std::unique_lock<std::mutex> lock_nodes() { return std::unique_lock(shared().mutex); }

void evaluate_beneath_views(const Value& value) {
  Value source = value;
  {
    const std::scoped_lock lock(shared().mutex);
    while (!is_ready(source) && info(source.node().op.primitive).cost == trace::Cost::free) {
      if (source.node().operands.empty()) return;
      source = Value(source.node().operands.front());
    }
  }
  evaluate({&source, 1});
}

std::vector<Value> find_sources(std::span<const Value> values, const std::function<bool(const Node&)>& is_wanted,
                                size_t most) {
  const std::scoped_lock lock(shared().mutex);
  std::vector<Node*> queue;
  std::unordered_set<const Node*> seen;
  const auto enqueue = [&](std::span<const Value> more) {
    for (const Value& value : more) {
      if (seen.insert(&value.node()).second) queue.push_back(&value.node());
    }
  };
  enqueue(values);
  std::vector<Value> found;
  for (size_t next = 0; next < queue.size() && found.size() < most; ++next) {
    if (is_wanted(*queue[next])) {
      found.emplace_back(trace::Ref<Node>(queue[next]));
    } else {
      enqueue(queue[next]->operands);
    }
  }
  return found;
}

Snapshot snapshot(std::span<const Value> roots) { return Evaluation().snapshot(roots); }

}  // namespace weft::runtime
