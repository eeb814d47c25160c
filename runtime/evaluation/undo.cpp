#include "runtime/evaluation/undo.hpp"

#include <mutex>

#include "kernels/memory.hpp"
#include "runtime/evaluation/evaluate.hpp"

namespace weft::runtime {
namespace {

using trace::Node;
using trace::Value;
using ValueTest = bool (*)(const Value&);

bool is_pending(const Node& node) { return node.state.load(std::memory_order_relaxed) < trace::State::ready; }

bool waits_for_gradient(const Value& value) {
  return static_cast<bool>(
      find_source(value, [](const Node& node) { return is_pending(node) && node.provenance.is_backward; }));
}

bool waits_for_larger_tensor(const Value& value) {
  const trace::Size own = trace::numel(value.shape());
  const auto is_larger = [&](const Node& node) {
    return is_pending(node) && !is_at_most(trace::numel(node.shape), own);
  };
  return static_cast<bool>(find_source(value, is_larger));
}

bool is_unaffordable(const Value& value) {
  if (!waits_for_larger_tensor(value)) return false;
  try {
    evaluate({&value, 1});
    return false;
  } catch (const kernels::OutOfMemory&) {
    return true;
  }
}

// Goes back to the storage's latest value that passes. A value is still there only if the next was computed from it.
bool undo_while(Storage& storage, ValueTest must_go) {
  std::unique_lock lock(storage.lock);
  Value value = storage.value;
  auto replaced = storage.replaced;
  const uint64_t version = storage.version;
  lock.unlock();
  if (!value || replaced.empty() || !must_go(value)) return false;

  do {
    if (replaced.empty()) return false;
    // A node that was made since may have a dead one's address, but no storage has held it.
    value = find_source(value, [&](const Node& node) { return &node == replaced.back() && node.is_replaced; });
    if (!value) return false;
    replaced.pop_back();
  } while (must_go(value));

  lock.lock();
  if (storage.version != version) return false;
  std::swap(storage.value, value);
  storage.replaced = std::move(replaced);
  ++storage.version;
  return true;
}

}  // namespace

bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages) {
  bool has_undone = false;
  for (const ValueTest must_go : {waits_for_gradient, is_unaffordable}) {
    for (const std::shared_ptr<Storage>& storage : storages) has_undone |= undo_while(*storage, must_go);
  }
  return has_undone;
}

}  // namespace weft::runtime
