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
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/external_calls.hpp"
#include "runtime/evaluation/faults.hpp"
#include "runtime/evaluation/undo.hpp"
#include "runtime/settings/cause.hpp"
#include "weft/execution.hpp"

namespace weft {
namespace runtime {
namespace {

using trace::Value;
using StorageList = std::vector<std::weak_ptr<Storage>>;

constexpr const char* kUnfusedOp = "an op outside fused mode";

thread_local constinit Budget budget;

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

// Also adds the values of the storages that it moves to `values`.
void move_pending(StorageList& from, StorageList& to, std::vector<Value>& values) {
  for_each_alive(from, [&](const std::shared_ptr<Storage>& storage) {
    // One that has been written to is due at the end of the step.
    if (!storage->value || is_settled(storage->value) || storage->ends_step_of != nullptr) return;
    values.push_back(storage->value);
    append(to, storage);
  });
  from.clear();
}

struct Bystanders {
  std::vector<Value> values;
  bool are_put_off = false;  // Then all are this step's, since none of the last step's is left.
};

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
    Bystanders found{.values = {}, .are_put_off = trace::are_watched_nodes_gone()};
    const std::scoped_lock lock(lock_);
    StorageList earlier = std::exchange(put_off_, {});
    move_pending(recent_, found.are_put_off ? put_off_ : older_, found.values);
    trace::watch_nodes(found.values);
    move_pending(earlier, older_, found.values);
    return found;
  }

  void take_all(std::vector<Value>& values) {
    for (StorageList* const list : {&step_, &older_, &put_off_, &recent_}) take(*list, values);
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
    for (const Value& call : ordered_work()) data_of(call);
  } catch (const std::exception& error) {
    std::cerr << "weft: an ordered op failed at exit: " << error.what() << '\n';
  }
}

bool undo_writes(const StorageList& due) {
  std::vector<std::shared_ptr<Storage>> written;
  for_each_alive(due, [&](const std::shared_ptr<Storage>& storage) {
    if (!storage->writes.empty()) written.push_back(storage);
  });
  return undo_unaffordable_writes(written);
}

void finish_step() {
  std::vector<Value> values = ordered_work();
  auto [bystanders, are_put_off] = own_lists().bystanders();
  const StorageList due = own_lists().take_step(values);
  // A fault is reported by the end of its step, whether or not anything reads it.
  std::ranges::copy_if(bystanders, std::back_inserter(values), trace::may_fault);
  if (are_put_off) bystanders.clear();
  try {
    evaluate(values, bystanders);
  } catch (const kernels::OutOfMemory& error) {
    if (undo_writes(due)) fail(error.what(), "; the step's writes are undone, so zero the gradients before the next");
    throw;
  }
  values.clear();
  bystanders.clear();
  budget.note_step_finished();
}

// `also` is pending, but belongs to no storage yet.
void keep_within_budget(const Value& also) {
  if (!budget.is_spent()) [[likely]]
    return;
  const Cause cause("the budget for pending work");
  std::vector<Value> values = ordered_work();
  values.push_back(also);
  own_lists().take_all(values);
  evaluate(values);
  values.clear();
  budget.note_everything_computed();
}

}  // namespace

void note_new_value(const std::shared_ptr<Storage>& storage, const Value& value, Due due) {
  if (current_mode() != Mode::fused) {
    const Cause cause(kUnfusedOp);
    evaluate({&value, 1});
    throw_if_faulted(value);
    return;
  }
  if (!is_ready(value)) own_lists().add(storage, due);
  keep_within_budget(value);
}

void note_ordered_call(const Value& call) {
  if (current_mode() != Mode::fused) {
    const Cause cause(kUnfusedOp);
    data_of(call);
    return;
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

void evaluate_with_step_so_far(const Value& value) {
  std::vector<Value> values{value};
  own_lists().add_results_of_step(values);
  evaluate(values);
}

void note_end_of_backward() {
  if (!budget.is_spent_by_earlier_steps()) return;
  const Cause cause("the budget for pending work, after backward()");
  finish_step();
}

}  // namespace runtime

void end_step() {
  const runtime::Cause cause("end_step() or an optimizer");
  runtime::finish_step();
  runtime::throw_unreported_fault();
}

void synchronize() {
  const runtime::Cause cause("synchronize()");
  std::vector<trace::Value> values = runtime::ordered_work();
  {
    const std::scoped_lock lock(runtime::all_lists().mutex);
    for (const auto& lists : runtime::all_lists().lists) lists->take_all(values);
  }
  runtime::evaluate(values);
  kernels::cuda::synchronize_used_devices();
}

}  // namespace weft
