// The storage that views share. Writes are functionalized: a storage holds its contents as one immutable value, and a
// write replaces that value, so pending ops keep the one that they read. Once the user has its address, through
// data_ptr() or from_blob(), the storage is externally aliased and holds plain memory instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "trace/node.hpp"
#include "trace/spin_lock.hpp"

namespace weft::runtime {

// Externally aliased memory, and the layout of the storage's contents in it.
struct AliasedMemory {
  trace::Data data;
  ScalarType dtype;
  trace::Ints shape;
  trace::Ints strides;
};

struct DerivedSizes;
struct GradientRows;
struct PossibleView;

// See runtime/tensor/possible_view.hpp.
struct PossibleViews {
  std::shared_ptr<PossibleView> as_copy;
  std::vector<std::weak_ptr<PossibleView>> as_either_side;
};

// What out-of-memory recovery needs to undo a write.
struct PendingWrite {
  trace::WeakValue replaced;  // Weak, so that the write can take over the old buffer.
  int64_t pass = 0;           // How many backward passes its thread had begun.
};

// `lock` protects every field, and the autograd state of the tensors on this storage.
struct Storage {
  // Not `= default`, which would make value-initialization clear it all first, with a slow string instruction.
  Storage() noexcept {}  // NOLINT(*-use-equals-default)

  trace::SpinLock lock;
  trace::SpinLock writer;  // See WriterLock. It is taken before `lock`.
  trace::Value value;      // In memory order: tensors' strides are positions in its row-major elements.
  std::unique_ptr<const AliasedMemory> aliased;  // Set once, in place of the value.
  trace::DeviceId device = trace::kHost;         // It never changes, so it needs no lock.
  bool cancels_poisoned_writes = true;
  bool was_updated_in_part = false;                   // The last write changed a small part, in place.
  std::atomic<bool> has_possible_views{false};        // Lets most writes skip the lock.
  uint64_t version = 0;                               // Rises when the value changes.
  const void* ends_step_of = nullptr;                 // The PendingList whose next end_step() will compute it.
  std::shared_ptr<const DerivedSizes> derived_sizes;  // See ops/shared_sizes.hpp.
  trace::SmallVector<PendingWrite, 2> writes;         // Oldest first.
  std::unique_ptr<PossibleViews> possible_views;

  std::weak_ptr<Storage> listed_in;  // The gradient whose rows this holds, if any. It is set before this is shared.

  // Other forms of the value, which last until it is written. While there is one, the value itself stays pending.
  std::shared_ptr<const GradientRows> rows;  // See runtime/tensor/gradient_rows.hpp.
  trace::Value spare_capacity;               // A longer array that begins with the value: see ops/append.hpp.
  int8_t joined_dim = -1;                    // Set if a cat along this dim made the value.

  // Call at each write.
  void note_change() {
    ++version;
    rows = nullptr;
    spare_capacity = {};
    joined_dim = -1;
  }

  // What must be computed for the contents to be in memory.
  const trace::Value& stored_form() const { return spare_capacity ? spare_capacity : value; }
};

// Whether the storage's contents are in memory, or will have to be: the program has kept them across an evaluation.
// Needs its lock.
inline bool is_persistent(const Storage& storage) {
  return storage.was_updated_in_part || is_ready(storage.stored_form()) ||
         storage.value.node().was_computed.load(std::memory_order_relaxed);
}

// Held by every write. An op such as index_add_ holds it from reading the old value to storing the new one, or it would
// put back the rows that another thread has written meanwhile. A thread may nest them on one storage.
class WriterLock {
 public:
  explicit WriterLock(Storage& storage) : outer_(std::exchange(held_, &storage)) {
    if (held_ != outer_) held_->writer.lock();
  }
  WriterLock(const WriterLock&) = delete;
  WriterLock& operator=(const WriterLock&) = delete;
  ~WriterLock() {
    if (held_ != outer_) held_->writer.unlock();
    held_ = outer_;
  }

 private:
  static inline thread_local constinit Storage* held_ = nullptr;

  Storage* outer_;
};

}  // namespace weft::runtime
