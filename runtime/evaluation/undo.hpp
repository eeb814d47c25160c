// Undoes the writes of a step that ran out of memory. Left pending, they would make every later step fail too.
#pragma once

#include <memory>
#include <span>

#include "runtime/evaluation/storage.hpp"

namespace weft::runtime {

void note_start_of_backward();

// Call with the storage's lock, before a write replaces its value.
void note_write(Storage& storage);

// Undoes every write since the first backward pass whose gradients cannot be computed, as if that call had thrown. Any
// other is undone only if it waits for a tensor that is larger than its target, and cannot be computed by itself
// either. Returns whether any was undone.
bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages);

}  // namespace weft::runtime
