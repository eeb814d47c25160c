// When to evaluate. Each thread lists the storages that it has left pending, without keeping them alive.
#pragma once

#include <memory>
#include <span>

#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/storage.hpp"
#include "runtime/evaluation/undo_log.hpp"

namespace weft::runtime {

enum class Due : uint8_t {
  when_read,
  at_end_of_step,  // A write, a gradient, or a result of one element.
};

// Call after giving a storage a new value, without its lock. Outside fused mode, this computes the value.
void note_new_value(const std::shared_ptr<Storage>& storage, const trace::Value& value, Due due);

// Call after note_new_value(), for a write that changes a small part in place. The storage has `count` writes pending.
void note_partial_update(const std::shared_ptr<Storage>& storage, const trace::Value& value, size_t count);

// Call at the end of a checkpointed region.
void note_checkpoint();

// Call with each ordered external node. Outside fused mode, this runs it.
void note_ordered_call(const trace::Value& call);

// Call with each gradient while a backward pass is recorded.
void note_gradient(const trace::Value& gradient);

// Evaluates the values. If memory runs out, it first gives up whatever else this thread has due and cannot compute, so
// that the next step can run. `transient` is as in OtherHandles.
void evaluate_or_recover(std::span<const trace::Value> values, std::span<const trace::Value> transient = {});

// The same, and the plan also computes the error codes that a read on `device` reports.
void evaluate_with_error_codes(std::span<const trace::Value> values, trace::DeviceId device,
                               std::span<const trace::Value> transient = {});

// Evaluates `value`, and the gradients and one-element results that are due at the end of this thread's step.
void evaluate_with_step_so_far(const trace::Value& value);

// end_step(). If memory runs out, the writes in `step`, which may be null, are all undone or all kept.
void end_step(UndoLog* step);

// Call before and after a backward pass. Those points recur on every step, so evaluating there gives graphs that
// repeat. The pass has released `saved_bytes` of saved values, which its plan will have to hold at once.
void note_start_of_backward();
void note_end_of_backward(int64_t saved_bytes);

}  // namespace weft::runtime
