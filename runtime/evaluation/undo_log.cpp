#include "runtime/evaluation/undo_log.hpp"

#include <algorithm>
#include <mutex>

namespace weft::runtime {

UndoLog*& UndoLog::current() {
  static thread_local constinit UndoLog* log = nullptr;
  return log;
}

void UndoLog::add(const std::shared_ptr<Storage>& storage, const trace::Value& value) {
  // Room in both lists comes first, so that they stay in step if there is none.
  if (writes_.size() == writes_.capacity()) {
    const size_t capacity = std::max<size_t>(64, 2 * writes_.size());
    old_values_.reserve(capacity);
    writes_.reserve(capacity);
  }
  writes_.push_back({.storage = storage, .written = trace::WeakValue(value)});
  old_values_.push_back(storage->value);
}

std::vector<trace::Value> UndoLog::new_values() const {
  std::vector<trace::Value> values;
  for (const Write& write : writes_) {
    const std::scoped_lock lock(write.storage->lock);
    if (write.storage->value) values.push_back(write.storage->value);
  }
  return values;
}

bool UndoLog::undo() noexcept {
  const auto has_run = [](const Write& write) {
    const std::scoped_lock lock(write.storage->lock);
    return !write.storage->value || is_ready(write.storage->value);
  };
  if (is_undone_ || std::ranges::any_of(writes_, has_run)) return is_undone_;
  for (; !writes_.empty(); writes_.pop_back(), old_values_.pop_back()) {
    Storage& storage = *writes_.back().storage;
    const std::scoped_lock lock(storage.lock);
    // Another thread may have written since.
    if (!storage.value || !writes_.back().written.refers_to(storage.value.node())) continue;
    std::swap(storage.value, old_values_.back());
    if (!storage.writes.empty()) storage.writes.pop_back();
    ++storage.version;
  }
  return is_undone_ = true;
}

}  // namespace weft::runtime
