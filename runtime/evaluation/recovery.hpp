// Recovery from running out of memory. Pending work that can never be computed would make every later step fail too, so
// it is undone or poisoned.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/evaluation/storage.hpp"
#include "runtime/evaluation/undo_log.hpp"

namespace weft::runtime {

// Call with the storage's lock, before a write replaces its value.
void note_write(Storage& storage);

// Evaluates them, unless memory runs out.
bool can_compute(std::span<const trace::Value> values, std::span<const trace::Value> undo_log = {});

// Undoes every write since the first backward pass whose gradients cannot be computed, as if that call had thrown. The
// writes of `step`, which may be null, are all computed or all undone. Any other write is undone only if it is
// unaffordable: it depends on a pending tensor larger than its target, and evaluating it alone runs out of memory.
// Returns whether any write was undone.
bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages, UndoLog* step);

// Poisons the storage if its value is unaffordable, and returns whether it did.
bool poison_if_unaffordable(Storage& storage, const std::string& reason);

}  // namespace weft::runtime
