#include "runtime/evaluation/pending.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <utility>

#include "kernels/cuda/stream.hpp"
#include "kernels/memory.hpp"
#include "runtime/evaluation/budget.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/progress.hpp"
#include "runtime/evaluation/reads.hpp"
#include "runtime/evaluation/recovery.hpp"
#include "runtime/settings/cause.hpp"
#include "weft/execution.hpp"

namespace weft {
namespace runtime {
namespace {

using trace::Value;
using StorageList = std::vector<std::weak_ptr<Storage>>;

constexpr const char* kUnfusedOp = "an op outside fused mode";

thread_local constinit Budget budget;

// Since the last step that ended well. What is given up meanwhile belongs to the batch that has thrown already.
thread_local constinit bool has_thrown_out_of_memory = false;

void append(StorageList& list, const std::shared_ptr<Storage>& storage) {
  if (list.size() == list.capacity()) {
    // The list grows only if most of it is alive, so the sweeps cost O(1) an entry.
    std::erase_if(list, [](const std::weak_ptr<Storage>& entry) { return entry.expired(); });
    list.reserve(std::max<size_t>(256, 2 * list.size()));
  }
  list.emplace_back(storage);
}

// Calls `visit` on each storage that is still alive, with its lock.
template <class Visit>
void for_each_alive(const StorageList& list, const Visit& visit) {
  for (const std::weak_ptr<Storage>& entry : list) {
    const std::shared_ptr<Storage> storage = entry.lock();
    if (!storage) continue;
    const std::scoped_lock lock(storage->lock);
    visit(storage);
  }
}

void take_values(const StorageList& list, const void* owner, std::vector<Value>& values) {
  for_each_alive(list, [&](const std::shared_ptr<Storage>& storage) {
    if (storage->ends_step_of == owner) storage->ends_step_of = nullptr;
    if (storage->value && !is_ready(storage->value)) values.push_back(storage->value);
  });
}

struct Bystanders {
  std::vector<Value> values;
  StorageList storages;
  bool are_put_off = false;  // Then all are this step's, since none of the last step's is left.
};

// Also adds the storages that it moves to `found`.
void move_pending(StorageList& from, StorageList& to, Bystanders& found) {
  for_each_alive(from, [&](const std::shared_ptr<Storage>& storage) {
    // One that has been written to is due at the end of the step.
    if (!storage->value || is_ready(storage->value) || storage->ends_step_of != nullptr) return;
    found.values.push_back(storage->value);
    found.storages.emplace_back(storage);
    append(to, storage);
  });
  from.clear();
}

// Only synchronize() visits another thread's lists.
class PendingLists {
 public:
  void add(const std::shared_ptr<Storage>& storage, Due due) {
    if (due == Due::at_end_of_step) {
      const std::scoped_lock lock(storage->lock);
      if (std::exchange(storage->ends_step_of, this) == this) return;
    }
    try {
      const std::scoped_lock lock(lock_);
      append(due == Due::at_end_of_step ? step_ : recent_, storage);
    } catch (const std::bad_alloc&) {
      // A storage that is marked but not listed would be left out of every later step.
      const std::scoped_lock lock(storage->lock);
      storage->ends_step_of = nullptr;
      throw;
    }
  }

  StorageList take_step(std::vector<Value>& values) { return take(step_, values); }

  StorageList due_at_end_of_step() {
    const std::scoped_lock lock(lock_);
    return step_;
  }

  // Writes stay, since only the end of a step sees to what still needs the values that they replace.
  void add_results_of_step(std::vector<Value>& values) {
    const std::scoped_lock lock(lock_);
    for_each_alive(step_, [&](const std::shared_ptr<Storage>& storage) {
      if (storage->value && storage->version == 0) values.push_back(storage->value);
    });
  }

  // The values that this step has left pending, besides those that it must compute.
  //
  // Those of a step are most often the program's named temporaries, which would be computed for nothing. So if the last
  // step's have all gone, these are put off, and are shown with the next step's if they outlive it.
  Bystanders bystanders() {
    Bystanders found{.values = {}, .storages = {}, .are_put_off = trace::are_watched_nodes_gone()};
    const std::scoped_lock lock(lock_);
    StorageList earlier = std::exchange(put_off_, {});
    move_pending(recent_, found.are_put_off ? put_off_ : older_, found);
    trace::watch_nodes(found.values);
    move_pending(earlier, older_, found);
    return found;
  }

  // Returns those that were due at the end of the step.
  StorageList take_all(std::vector<Value>& values) {
    StorageList due = take(step_, values);
    for (StorageList* const list : {&older_, &put_off_, &recent_}) take(*list, values);
    return due;
  }

  std::atomic<bool> has_thread{true};

 private:
  StorageList take(StorageList& list, std::vector<Value>& values) {
    StorageList taken;
    {
      const std::scoped_lock lock(lock_);
      values.reserve(values.size() + list.size());  // So that no storage is dropped while it is marked as listed.
      taken.swap(list);
    }
    take_values(taken, this, values);
    return taken;
  }

  trace::SpinLock lock_;
  StorageList step_;
  StorageList recent_;  // Due when read, and made in this step.
  StorageList put_off_;
  StorageList older_;
};

// Never destroyed. A new thread takes over the lists of one that has ended.
struct AllLists {
  std::mutex mutex;
  std::vector<std::unique_ptr<PendingLists>> lists;
};

AllLists& all_lists() {
  static auto* const instance = new AllLists();
  return *instance;
}

PendingLists* claim_lists() {
  const std::scoped_lock lock(all_lists().mutex);
  for (const auto& lists : all_lists().lists) {
    if (!lists->has_thread.exchange(true)) return lists.get();
  }
  return all_lists().lists.emplace_back(std::make_unique<PendingLists>()).get();
}

PendingLists& own_lists() {
  static thread_local constinit PendingLists* lists = nullptr;
  struct LeaveAtThreadExit {
    ~LeaveAtThreadExit() { lists->has_thread = false; }
  };
  if (lists == nullptr) [[unlikely]] {
    lists = claim_lists();
    static thread_local const LeaveAtThreadExit leave;
  }
  return *lists;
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

// Gives up what cannot be computed among `candidates`, and throws if that is news. The values in `spared` stay
// pending for another try, unless they are gradients, which the next backward pass would add to.
// Returns whether an ordered call is to be skipped.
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
  take_values(due, nullptr, values);
  append_error_codes(values, std::nullopt);
  try {
    evaluate(values);
  } catch (const kernels::OutOfMemory&) {
    if (has_thrown_out_of_memory) return;
    note_out_of_memory();
    throw;
  }
}

void finish_step(UndoLog* step) {
  std::vector<Value> values = ordered_work();
  Bystanders bystanders = own_lists().bystanders();
  StorageList due = own_lists().take_step(values);
  append_error_codes(values, std::nullopt);
  if (bystanders.are_put_off) bystanders = {};
  try {
    evaluate(values, {.bystanders = bystanders.values,
                      .undo_log = step != nullptr ? step->old_values() : std::span<const Value>()});
  } catch (const kernels::OutOfMemory& error) {
    values.clear();
    bystanders.values.clear();
    bystanders.storages.insert(bystanders.storages.begin(), due.begin(), due.end());
    const bool has_skipped = recover(error, bystanders.storages, {}, step);
    finish_after_recovery(due);
    if (has_skipped) {
      note_out_of_memory();
      throw;
    }
  }
  values.clear();
  bystanders.values.clear();
  fetch_error_codes();
  has_thrown_out_of_memory = false;
  budget.note_step_finished();
}

// `also` is pending, but belongs to no storage yet.
void keep_within_budget(const Value& also) {
  if (!budget.is_spent()) [[likely]]
    return;
  // An optimizer's writes must not run in part.
  if (UndoLog::current() != nullptr) return;
  const Cause cause("the budget for pending work");
  std::vector<Value> values = ordered_work();
  values.push_back(also);
  const StorageList due = own_lists().take_all(values);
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
  if (!is_ready(value)) own_lists().add(storage, due);
  keep_within_budget(value);
}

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

void evaluate_or_recover(std::span<const Value> values, const OtherHandles& others) {
  try {
    evaluate(values, others);
  } catch (const kernels::OutOfMemory& error) {
    recover(error, own_lists().due_at_end_of_step(), values, nullptr);
    note_out_of_memory();
    throw;
  }
}

void evaluate_with_error_codes(std::span<const Value> values, trace::DeviceId device, const OtherHandles& others) {
  std::vector<Value> roots;
  append_error_codes(roots, device);
  if (roots.empty()) return evaluate_or_recover(values, others);
  roots.insert(roots.begin(), values.begin(), values.end());
  evaluate_or_recover(roots, others);
}

void evaluate_with_step_so_far(const Value& value) {
  std::vector<Value> values{value};
  own_lists().add_results_of_step(values);
  append_error_codes(values, std::max(value.node().device, trace::kHost));
  try {
    evaluate(values);
  } catch (const kernels::OutOfMemory& error) {
    // The read goes on without the others.
    values.resize(1);
    recover(error, own_lists().due_at_end_of_step(), values, nullptr);
  }
}

void end_step(UndoLog* step) {
  const Cause cause("end_step() or an optimizer");
  struct NextStep {
    ~NextStep() {
      start_next_step();
      count_end_of_step();
    }
  } const next_step;
  finish_step(step);
  throw_deferred_errors(std::nullopt);
}

void note_end_of_backward() {
  if (!budget.is_spent_by_earlier_steps()) return;
  const Cause cause("the budget for pending work, after backward()");
  finish_step(nullptr);
}

}  // namespace runtime

void end_step() { runtime::end_step(nullptr); }

void synchronize() {
  const runtime::Cause cause("synchronize()");
  std::vector<trace::Value> values = runtime::ordered_work();
  {
    const std::scoped_lock lock(runtime::all_lists().mutex);
    for (const auto& lists : runtime::all_lists().lists) lists->take_all(values);
  }
  runtime::append_error_codes(values, std::nullopt);
  runtime::evaluate(values);
  runtime::fetch_error_codes();
  kernels::cuda::synchronize_used_devices();
}

}  // namespace weft
