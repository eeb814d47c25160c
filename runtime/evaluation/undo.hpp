// Undoes the writes of a step that ran out of memory. Left pending, they would make every later step fail too.
#pragma once

#include <memory>
#include <span>

#include "runtime/evaluation/storage.hpp"

namespace weft::runtime {

// Undoes the pending writes that wait for a gradient, all alike, so that an optimizer's step is whole or absent. Any
// other is undone only if it waits for a tensor that is larger than its target, and cannot be computed by itself
// either. Returns whether any was undone.
bool undo_unaffordable_writes(std::span<const std::shared_ptr<Storage>> storages);

}  // namespace weft::runtime
