// The writes of an optimizer's step, so that they can all be undone if any fails.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/evaluation/storage.hpp"

namespace weft::runtime {

class UndoLog {
 public:
  // The log that this thread's writes go to, or null.
  static UndoLog*& current();

  // Call with the storage's lock, before `value` replaces its own.
  void add(const std::shared_ptr<Storage>& storage, const trace::Value& value);

  std::span<const trace::Value> old_values() const { return old_values_; }
  std::vector<trace::Value> new_values() const;

  // Undoes every write, or none if one has been computed, since that may have overwritten an old value's buffer.
  // It allocates nothing. Returns whether they are undone, now or by an earlier call.
  bool undo() noexcept;

  // While the log is current, every write on this status's device is cancelled if it fails.
  trace::Status condition;
  trace::Value is_cancelled;  // has_failed(condition), recorded once for all the writes.

 private:
  struct Write {
    std::shared_ptr<Storage> storage;
    trace::WeakValue written;
  };

  std::vector<Write> writes_;
  std::vector<trace::Value> old_values_;  // By write.
  bool is_undone_ = false;
};

}  // namespace weft::runtime
