#include "runtime/evaluation/pending.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <ranges>
#include <utility>

#include "jit/memory_budget.hpp"
#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/budget.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/progress.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/recovery.hpp"
#include "runtime/settings/cause.hpp"
#include "trace/immortal.hpp"
#include "weft/execution.hpp"

namespace weft {
namespace runtime {
namespace {

using trace::Value;
using StorageList = std::vector<std::weak_ptr<Storage>>;

constexpr const char* kUnfusedOp = "an op outside fused mode";

thread_local constinit Budget budget;

// Whether this thread has thrown for lack of memory since its last successful step. Work that is given up meanwhile
// belongs to the batch that failed, so it is not reported again.
thread_local constinit bool has_thrown_out_of_memory = false;

bool has_pending_value(const Storage& storage) { return storage.value && !is_ready(storage.stored_form()); }

// Calls `visit` under the storage's lock, if it is still alive.
template <class Visit>
void if_alive(const std::weak_ptr<Storage>& entry, const Visit& visit) {
  const std::shared_ptr<Storage> storage = entry.lock();
  if (!storage) return;
  const std::scoped_lock lock(storage->lock);
  visit(*storage);
}

// What a thread's list hands over to an evaluation, besides its roots.
struct Taken {
  StorageList due;
  std::vector<Value> live_outs;  // To consider now: see live_outs.hpp.
  StorageList live_out_storages;
};

// The storages that one thread has left pending, oldest first. Only synchronize() visits another thread's list.
class PendingList {
 public:
  void add(const std::shared_ptr<Storage>& storage, Due due) {
    const std::scoped_lock lock(lock_);
    if (entries_.size() == entries_.capacity()) {
      // The list grows only if most of it is alive, so the sweeps cost O(1) an entry.
      drop_expired_from(0);
      entries_.reserve(std::max<size_t>(256, 2 * entries_.size()));
    }
    if (due == Due::at_end_of_step) {
      const std::scoped_lock storage_lock(storage->lock);
      if (std::exchange(storage->ends_step_of, this) == this) return;
    }
    entries_.emplace_back(storage, due == Due::at_end_of_step ? Role::due : Role::fresh);
  }

  StorageList due_at_end_of_step() {
    const std::scoped_lock lock(lock_);
    StorageList due;
    for (const Entry& entry : entries_) {
      if (entry.role == Role::due) due.push_back(entry.storage);
    }
    return due;
  }

  // Notes what is due now, for add_due_at_mark().
  void mark_due() {
    marked_ = due_at_end_of_step();
    serial_at_mark_ = trace::next_serial();
  }

  // A storage that has been written since the mark, as a batch norm's statistics are, may depend on later work. Its
  // earlier value is taken instead, which would otherwise keep the activations that it is computed from.
  void add_due_at_mark(std::vector<Value>& roots) {
    const auto is_earlier = [&](const trace::Node& node) {
      return static_cast<int32_t>(node.serial - serial_at_mark_) < 0;
    };
    std::vector<Value> later;
    for (const std::weak_ptr<Storage>& entry : std::exchange(marked_, {})) {
      if_alive(entry, [&](const Storage& storage) {
        if (!has_pending_value(storage) || storage.rows) return;
        (is_earlier(storage.value.node()) ? roots : later).push_back(storage.value);
      });
    }
    for (Value& source : find_sources(later, is_earlier)) {
      if (source.node().is_update.load(std::memory_order_relaxed)) roots.push_back(std::move(source));
    }
  }

  void note_partial_update(const std::shared_ptr<Storage>& storage) { partly_updated_ = storage; }

  void note_checkpoint() { has_checkpoint_ = true; }

  // A read computes only what it needs, except in two cases, where it also considers these values as live-outs.
  std::vector<Value> live_outs_for_read() {
    // A pending value that reads the old contents of a partly updated storage would force the update to copy them.
    constexpr size_t kMostReaders = 256;
    bool has_partial_update = false;
    if_alive(partly_updated_, [&](const Storage& storage) { has_partial_update = has_pending_value(storage); });
    // A pending write, as of a batch norm's statistics, would keep the activation that a checkpoint or the
    // memory budget has dropped.
    const bool has_checkpoint =
        std::exchange(has_checkpoint_, false) ||
        (jit::memory_budget != 0 && std::exchange(grad_nodes_at_read_, ad::grad_nodes_made()) != ad::grad_nodes_made());
    std::vector<Value> values;
    if (!has_partial_update && !has_checkpoint) return values;
    const std::scoped_lock lock(lock_);
    const size_t first = has_checkpoint ? 0 : entries_.size() - std::min(entries_.size(), kMostReaders);
    for (Entry& entry : std::span(entries_).subspan(first)) {
      if (!has_partial_update && entry.role != Role::due) continue;
      if_alive(entry.storage, [&](const Storage& storage) {
        if (!has_pending_value(storage) && entry.role != Role::due) return entry.storage.reset();
        if (has_pending_value(storage) && !storage.was_updated_in_part) values.push_back(storage.stored_form());
      });
    }
    drop_expired_from(first);
    return values;
  }

  // Adds the gradients and one-element results recorded since the last call. Writes wait for the end of the step, which
  // alone handles the live-out values that read their old buffers.
  void add_results_of_step(std::vector<Value>& roots) {
    const std::scoped_lock lock(lock_);
    for (const Entry& entry : std::span(entries_).subspan(first_unread_)) {
      if (entry.role != Role::due) continue;
      if_alive(entry.storage, [&](const Storage& storage) {
        if (storage.value && storage.version == 0) roots.push_back(storage.value);
      });
    }
    first_unread_ = entries_.size();
  }

  // Adds what is due to `roots`. It skips the `left_pending` entries, so a step's cost does not grow with their number.
  Taken take_step(std::vector<Value>& roots) {
    const std::scoped_lock lock(lock_);
    const bool defers = !last_live_outs_.empty() && std::ranges::all_of(last_live_outs_, &trace::WeakValue::is_expired);
    last_live_outs_.clear();
    const auto first =
        std::ranges::partition_point(entries_, [](Role role) { return role == Role::left_pending; }, &Entry::role);
    Taken taken;
    for (Entry& entry : std::span(first, entries_.end())) {
      if_alive(entry.storage, [&](Storage& storage) {
        if (entry.role == Role::due) return take(entry, storage, roots, taken);
        // A storage that has been written to has a second entry, which is due.
        if (!has_pending_value(storage) || storage.ends_step_of != nullptr) return entry.storage.reset();
        if (entry.role == Role::fresh) last_live_outs_.emplace_back(storage.value);
        if (defers) return;
        taken.live_outs.push_back(storage.stored_form());
        taken.live_out_storages.push_back(entry.storage);
      });
    }
    // Entries go only now, so that none is lost if an allocation above fails.
    const auto is_done = [](const Entry& entry) { return entry.role == Role::due || entry.storage.expired(); };
    const auto end = std::remove_if(first, entries_.end(), is_done);
    for (Entry& entry : std::span(first, end)) entry.role = defers ? Role::deferred : Role::left_pending;
    entries_.erase(end, entries_.end());
    first_unread_ = entries_.size();
    return taken;
  }

  // Adds every pending value to `roots`.
  Taken take_all(std::vector<Value>& roots) {
    const std::scoped_lock lock(lock_);
    Taken taken;
    for (const Entry& entry : entries_)
      if_alive(entry.storage, [&](Storage& storage) { take(entry, storage, roots, taken); });
    entries_ = std::vector<Entry>();
    first_unread_ = 0;
    return taken;
  }

  std::atomic<bool> has_thread{true};

 private:
  // The `left_pending` entries come first in the list.
  enum class Role : uint8_t {
    left_pending,  // An old live-out value. Only a read, the budget or synchronize() computes it.
    deferred,      // A live-out value of the previous step, presumed to be a temporary.
    fresh,         // Made in this step, and due when it is read.
    due,           // At the end of this step.
  };

  struct Entry {
    Entry(const std::shared_ptr<Storage>& storage, Role role) : storage(storage), role(role) {}

    std::weak_ptr<Storage> storage;
    Role role;
  };

  void drop_expired_from(size_t first) {
    const auto expired =
        std::ranges::remove_if(entries_ | std::views::drop(first), &std::weak_ptr<Storage>::expired, &Entry::storage);
    entries_.erase(expired.begin(), expired.end());
    first_unread_ = std::min(first_unread_, first);
  }

  void take(const Entry& entry, Storage& storage, std::vector<Value>& roots, Taken& taken) const {
    if (has_pending_value(storage) && !storage.rows) roots.push_back(storage.stored_form());
    if (entry.role != Role::due) return;
    taken.due.push_back(entry.storage);
    if (storage.ends_step_of == this) storage.ends_step_of = nullptr;
  }

  trace::SpinLock lock_;  // It is taken before a storage's.
  std::vector<Entry> entries_;
  size_t first_unread_ = 0;  // Where add_results_of_step() resumes.
  // Values, not storages: `mean = mean * 0.9 + x` drops the old storage, but the old value lives on as an operand.
  std::vector<trace::WeakValue> last_live_outs_;
  // Only the list's own thread uses these.
  StorageList marked_;
  uint32_t serial_at_mark_ = 0;
  std::weak_ptr<Storage> partly_updated_;
  bool has_checkpoint_ = false;
  uint32_t grad_nodes_at_read_ = 0;
};

// A new thread takes over the list of one that has ended.
struct AllLists {
  std::mutex mutex;
  std::vector<std::unique_ptr<PendingList>> lists;
};

AllLists& all_lists() { return trace::immortal<AllLists>(); }

PendingList* claim_list() {
  const std::scoped_lock lock(all_lists().mutex);
  for (const auto& list : all_lists().lists) {
    if (!list->has_thread.exchange(true)) return list.get();
  }
  return all_lists().lists.emplace_back(std::make_unique<PendingList>()).get();
}

PendingList& own_list() {
  static thread_local constinit PendingList* list = nullptr;
  struct LeaveAtThreadExit {
    ~LeaveAtThreadExit() { list->has_thread = false; }
  };
  if (list == nullptr) [[unlikely]] {
    list = claim_list();
    static thread_local const LeaveAtThreadExit leave;
  }
  return *list;
}

// A list to add roots to: it starts with the ordered calls that have not run.
std::vector<Value> ordered_work() {
  Value last = last_ordered_call();
  if (!last) return {};
  return {std::move(last)};
}

// A forked child must not repeat the calls that its parent left pending.
constinit std::atomic<pid_t> last_caller{0};

void flush_at_exit() {
  if (getpid() != last_caller) return;
  const Cause cause("the end of the program");
  try {
    const std::vector<Value> calls = ordered_work();
    if (!calls.empty()) read_values(calls, trace::kHost);
  } catch (const std::exception& error) {
    std::cerr << "weft: an ordered op failed at exit: " << error.what() << '\n';
  }
}

// Call just before throwing it.
void note_out_of_memory() {
  has_thrown_out_of_memory = true;
  count_deferred_error();
}

// Gives up what cannot be computed among `candidates`, and throws unless that has been reported.
// The values in `spared` stay pending for another try, unless they are gradients, which the next backward pass would
// add to. Returns whether an ordered call is to be skipped.
bool recover(const kernels::OutOfMemory& error, const StorageList& candidates, std::span<const Value> spared,
             UndoLog* step) {
  std::vector<std::shared_ptr<Storage>> storages;
  for (const std::weak_ptr<Storage>& entry : candidates) {
    if (std::shared_ptr<Storage> storage = entry.lock()) storages.push_back(std::move(storage));
  }
  const std::string reason = str("this tensor was never computed: ", error.what());
  const bool has_skipped =
      skip_ordered_calls_unless([](std::span<const Value> inputs) { return can_compute(inputs); }, reason);
  const bool has_undone = undo_unaffordable_writes(storages, step);
  bool has_poisoned = false;
  for (const std::shared_ptr<Storage>& storage : storages) {
    const auto is_held = [&](const Value& value) {
      const std::scoped_lock lock(storage->lock);
      return storage->value && &storage->value.node() == &value.node() && !value.node().provenance.is_backward;
    };
    if (std::ranges::none_of(spared, is_held)) has_poisoned |= poison_if_unaffordable(*storage, reason);
  }
  forget_checks_unless([](const Value& code) { return can_compute({&code, 1}); });
  if (!has_undone && (!has_poisoned || has_thrown_out_of_memory)) return has_skipped;
  note_out_of_memory();
  fail(error.what(), has_undone ? "; the writes that needed it are undone" : "");
}

// Runs the work that was due when memory ran out, now that the unaffordable part has been given up.
void finish_after_recovery(const StorageList& due) {
  std::vector<Value> values = ordered_work();
  for (const std::weak_ptr<Storage>& entry : due) {
    if_alive(entry, [&](const Storage& storage) {
      if (has_pending_value(storage)) values.push_back(storage.value);
    });
  }
  append_error_codes(values, std::nullopt);
  try {
    evaluate(values);
  } catch (const kernels::OutOfMemory&) {
    if (has_thrown_out_of_memory) return;
    note_out_of_memory();
    throw;
  }
}

// A plan follows the order of its roots. In the first step the parameters are listed before their gradients, since they
// were initialized in it. That order would leave the weights' gradients, and all that they read, until the end.
void sort_by_age(std::vector<Value>& roots) {
  const auto age = [now = trace::next_serial()](const Value& root) { return now - root.node().serial; };
  if (!std::ranges::is_sorted(roots, std::greater(), age)) std::ranges::stable_sort(roots, std::greater(), age);
}

void finish_step(UndoLog* step) {
  std::vector<Value> values = ordered_work();
  Taken taken = own_list().take_step(values);
  sort_by_age(values);
  append_error_codes(values, std::nullopt);
  try {
    evaluate(values, {.live_outs = taken.live_outs,
                      .undo_log = step != nullptr ? step->old_values() : std::span<const Value>()});
  } catch (const kernels::OutOfMemory& error) {
    values.clear();
    taken.live_outs.clear();
    StorageList& candidates = taken.live_out_storages;
    candidates.insert(candidates.begin(), taken.due.begin(), taken.due.end());
    const bool has_skipped = recover(error, candidates, {}, step);
    finish_after_recovery(taken.due);
    if (has_skipped) {
      note_out_of_memory();
      throw;
    }
  }
  values.clear();
  taken.live_outs.clear();
  fetch_error_codes();
  has_thrown_out_of_memory = false;
  budget.note_step_finished();
}

// `also` is pending, but belongs to no storage yet.
void keep_within_budget(const Value& also) {
  if (!budget.is_spent(also.node())) [[likely]]
    return;
  // An optimizer's writes must not run in part.
  if (UndoLog::current() != nullptr) return;
  const Cause cause("the budget for pending work");
  std::vector<Value> values = ordered_work();
  values.push_back(also);
  const StorageList due = own_list().take_all(values).due;
  append_error_codes(values, std::nullopt);
  try {
    evaluate(values);
  } catch (const kernels::OutOfMemory& error) {
    values.clear();
    budget.note_everything_computed();
    recover(error, due, {}, nullptr);
    note_out_of_memory();
    throw;
  }
  values.clear();
  fetch_error_codes();
  budget.note_everything_computed();
}

}  // namespace

void note_new_value(const std::shared_ptr<Storage>& storage, const Value& value, Due due) {
  if (current_mode() != Mode::fused) {
    const Cause cause(kUnfusedOp);
    return read_without_waiting({&value, 1});
  }
  if (!is_ready(value)) own_list().add(storage, due);
  keep_within_budget(value);
}

void note_partial_update(const std::shared_ptr<Storage>& storage, const Value& value, size_t count) {
  // Each is a launch of its own, so a longer run gains nothing from one plan. Runs of one length share their plan.
  constexpr size_t kLongestRun = 64;
  own_list().note_partial_update(storage);
  if (count < kLongestRun || UndoLog::current() != nullptr || is_inside_call()) return;
  const Cause cause("a long run of writes to small parts of a tensor");
  evaluate_or_recover({&value, 1});
}

void note_checkpoint() { own_list().note_checkpoint(); }

void note_ordered_call(const Value& call) {
  if (current_mode() != Mode::fused) {
    const Cause cause(kUnfusedOp);
    return read_without_waiting({&call, 1});
  }
  last_caller = getpid();
  static std::once_flag registered;
  std::call_once(registered,
                 [] { WEFT_CHECK(std::atexit(flush_at_exit) == 0, "external op: cannot register with atexit"); });
  keep_within_budget(call);
}

void note_gradient(const Value& gradient) {
  if (current_mode() == Mode::fused) {
    keep_within_budget(gradient);
  } else {
    const Cause cause(kUnfusedOp);
    evaluate_beneath_views(gradient);
  }
}

void evaluate_or_recover(std::span<const Value> values, std::span<const Value> transient) {
  try {
    const std::vector<Value> live_outs = own_list().live_outs_for_read();
    evaluate(values, {.live_outs = live_outs, .transient = transient});
    budget.note_evaluation();
  } catch (const kernels::OutOfMemory& error) {
    recover(error, own_list().due_at_end_of_step(), values, nullptr);
    note_out_of_memory();
    throw;
  }
}

void evaluate_with_error_codes(std::span<const Value> values, trace::DeviceId device,
                               std::span<const Value> transient) {
  std::vector<Value> roots;
  append_error_codes(roots, device);
  if (roots.empty()) return evaluate_or_recover(values, transient);
  roots.insert(roots.begin(), values.begin(), values.end());
  evaluate_or_recover(roots, transient);
}

void evaluate_with_step_so_far(const Value& value) {
  std::vector<Value> values{value};
  own_list().add_results_of_step(values);
  // A large pass that adds to earlier gradients must run too, or this read would store all its activations.
  own_list().add_due_at_mark(values);
  append_error_codes(values, evaluation_device(value));
  try {
    evaluate(values, {.live_outs = own_list().live_outs_for_read()});
  } catch (const kernels::OutOfMemory& error) {
    // The read goes on without the others.
    values.resize(1);
    recover(error, own_list().due_at_end_of_step(), values, nullptr);
  }
}

void end_step(UndoLog* step) {
  const Cause cause("end_step() or an optimizer");
  struct NextStep {
    ~NextStep() {
      budget.note_end_of_step();
      start_next_step();
      count_end_of_step();
    }
  } const next_step;
  finish_step(step);
  throw_deferred_errors(std::nullopt);
}

void note_start_of_backward() {
  if (current_mode() != Mode::fused || UndoLog::current() != nullptr || !budget.must_run_earlier_passes()) return;
  const Cause cause("the budget for pending work, before backward()");
  std::vector<Value> values;
  own_list().add_due_at_mark(values);
  evaluate_or_recover(values);
}

void note_end_of_backward(int64_t saved_bytes) {
  if (current_mode() != Mode::fused) return;
  const bool is_heavy = budget.add_saved_bytes(saved_bytes);
  if (budget.is_spent_by_earlier_steps() || (is_heavy && budget.is_accumulating() && UndoLog::current() == nullptr)) {
    const Cause cause("the budget for pending work, after backward()");
    finish_step(nullptr);
  } else if (is_heavy) {
    own_list().mark_due();
  }
}

}  // namespace runtime

void end_step() { runtime::end_step(nullptr); }

void synchronize() {
  const runtime::Cause cause("synchronize()");
  std::vector<trace::Value> values = runtime::ordered_work();
  {
    const std::scoped_lock lock(runtime::all_lists().mutex);
    for (const auto& list : runtime::all_lists().lists) list->take_all(values);
  }
  runtime::append_error_codes(values, std::nullopt);
  runtime::evaluate(values);
  runtime::fetch_error_codes();
  kernels::cuda::synchronize_used_devices();
}

}  // namespace weft
