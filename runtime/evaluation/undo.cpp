#include "runtime/evaluation/undo.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "kernels/memory.hpp"
#include "runtime/evaluation/evaluate.hpp"

namespace weft::runtime {
namespace {

using trace::Node;
using trace::Value;

thread_local constinit int64_t passes_begun = 0;

bool is_pending(const Node& node) { return node.state.load(std::memory_order_relaxed) < trace::State::ready; }

bool can_compute(std::span<const Value> values) {
  try {
    evaluate(values);
    return true;
  } catch (const kernels::OutOfMemory&) {
    return false;
  }
}

bool waits_for_larger_tensor(const Value& value) {
  const trace::Size own = trace::numel(value.shape());
  const auto is_larger = [&](const Node& node) {
    return is_pending(node) && !is_at_most(trace::numel(node.shape), own);
  };
  return !find_sources({&value, 1}, is_larger, 1).empty();
}

// The values that a storage can go back to. One is still there only if the next was computed from it.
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
      // A node that was made since may have a dead one's address, but no storage has held it.
      const auto is_replaced = [&](const Node& node) { return &node == writes_[write].replaced && node.is_replaced; };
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
    while (values_.size() > 1 && waits_for_larger_tensor(values_.back()) && !can_compute({&values_.back(), 1}))
      drop_last();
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
  std::vector<Value> values_;  // Oldest first. The last write made the last, and so on back.
  decltype(Storage::writes) writes_;
  uint64_t version_ = 0;
};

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

void note_start_of_backward() { ++passes_begun; }

void note_write(Storage& storage) {
  if (is_settled(storage.value)) storage.writes.clear();
  storage.writes.push_back({.replaced = &storage.value.node(), .pass = passes_begun});
  storage.value.node().is_replaced.store(true, std::memory_order_relaxed);
}

bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages) {
  std::vector<Versions> all;
  all.reserve(storages.size());
  for (const std::shared_ptr<Storage>& storage : storages) all.emplace_back(*storage);
  const int64_t failed_pass = first_unaffordable_pass(all);
  for (Versions& versions : all) {
    versions.drop_since(failed_pass);
    versions.drop_unaffordable();
  }
  // This allocates nothing, so no failure can leave the step half undone.
  bool has_undone = false;
  for (Versions& versions : all) has_undone |= versions.restore();
  return has_undone;
}

}  // namespace weft::runtime
