#include "runtime/evaluation/recovery.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "kernels/memory.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/progress.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

using trace::Node;
using trace::Value;

bool is_pending(const Node& node) { return node.state.load(std::memory_order_relaxed) != trace::State::ready; }

bool waits_for_larger_tensor(const Value& value) {
  const trace::Size own = trace::numel(value.shape());
  const auto is_larger = [&](const Node& node) {
    return is_pending(node) && !is_at_most(trace::numel(node.shape), own);
  };
  return !find_sources({&value, 1}, is_larger, 1).empty();
}

bool is_unaffordable(const Value& value) { return waits_for_larger_tensor(value) && !can_compute({&value, 1}); }

// The values that a storage can go back to. An old value is still alive only if the next is computed from it.
class Versions {
 public:
  explicit Versions(Storage& storage) : storage_(&storage) {
    {
      const std::scoped_lock lock(storage.lock);
      values_ = {storage.value};
      writes_ = storage.writes;
      version_ = storage.version;
    }
    for (size_t write = writes_.size(); values_.back() && write-- > 0;) {
      const auto is_replaced = [&](const Node& node) { return writes_[write].replaced.refers_to(node); };
      const std::vector<Value> found = find_sources({&values_.back(), 1}, is_replaced, 1);
      if (found.empty()) break;
      values_.push_back(found.front());
    }
    std::ranges::reverse(values_);
  }

  void add_by_pass(std::map<int64_t, std::vector<Value>>& written) const {
    for (size_t age = 0; age + 1 < values_.size(); ++age)
      written[writes_[writes_.size() - 1 - age].pass].push_back(values_[values_.size() - 1 - age]);
  }

  void drop_since(int64_t pass) {
    while (values_.size() > 1 && writes_.back().pass >= pass) drop_last();
  }

  void drop_unaffordable() {
    while (values_.size() > 1 && is_unaffordable(values_.back())) drop_last();
  }

  // Returns whether the storage went back. It does not if another thread has written to it meanwhile.
  bool restore() {
    const std::scoped_lock lock(storage_->lock);
    if (storage_->version != version_ || !storage_->value || storage_->writes.size() == writes_.size()) return false;
    std::swap(storage_->value, values_.back());
    storage_->writes = std::move(writes_);
    ++storage_->version;
    return true;
  }

 private:
  void drop_last() {
    values_.pop_back();
    writes_.pop_back();
  }

  Storage* storage_;
  std::vector<Value> values_;  // Oldest first. Counted from the back, values_[i] is the result of writes_[i].
  decltype(Storage::writes) writes_;
  uint64_t version_ = 0;
};

std::vector<Versions> versions_of(std::span<const std::shared_ptr<Storage>> storages) {
  std::vector<Versions> all;
  all.reserve(storages.size());
  for (const std::shared_ptr<Storage>& storage : storages) all.emplace_back(*storage);
  return all;
}

// A loop with no optimizer may have left good steps pending, ahead of the one that failed.
int64_t first_unaffordable_pass(const std::vector<Versions>& storages) {
  std::map<int64_t, std::vector<Value>> written;
  for (const Versions& versions : storages) versions.add_by_pass(written);
  const auto is_gradient = [](const Node& node) { return is_pending(node) && node.provenance.is_backward; };
  for (const auto& [pass, values] : written) {
    if (!can_compute(find_sources(values, is_gradient))) return pass;
  }
  return INT64_MAX;
}

}  // namespace

void note_write(Storage& storage) {
  if (is_ready(storage.value)) storage.writes.clear();
  storage.writes.push_back({.replaced = trace::WeakValue(storage.value), .pass = backward_passes()});
  storage.writes.back().replaced.mark_replaced();
}

bool can_compute(std::span<const Value> values, std::span<const Value> undo_log) {
  try {
    evaluate(values, {.undo_log = undo_log});
    return true;
  } catch (const kernels::OutOfMemory&) {
    return false;
  }
}

bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages, UndoLog* step) {
  const int64_t failed_pass = first_unaffordable_pass(versions_of(storages));
  bool has_undone = false;
  if (step != nullptr && (failed_pass != INT64_MAX || !can_compute(step->new_values(), step->old_values())))
    has_undone = step->undo();

  std::vector<Versions> all = versions_of(storages);
  for (Versions& versions : all) {
    versions.drop_since(failed_pass);
    versions.drop_unaffordable();
  }
  // This allocates nothing, so no failure can leave the step half undone.
  for (Versions& versions : all) has_undone |= versions.restore();
  return has_undone;
}

bool poison_if_unaffordable(Storage& storage, const std::string& reason) {
  std::unique_lock lock(storage.lock);
  const Value value = storage.value;
  const uint64_t version = storage.version;
  lock.unlock();
  if (!value || !is_unaffordable(value)) return false;
  const trace::Status status = failed_status(trace::new_check_id(), reason, storage.device);
  Value poisoned = with_status(trace::zero_filled(value.dtype(), value.shape()), status);
  lock.lock();
  if (storage.version != version || !storage.value) return false;
  storage.value = std::move(poisoned);
  storage.writes.clear();
  storage.note_change();
  return true;
}

}  // namespace weft::runtime
