// Evaluates values whose elements are about to be used. These functions throw rather than expose a poisoned value.
#pragma once

#include <functional>
#include <span>

#include "runtime/evaluation/evaluate.hpp"

namespace weft::runtime {

// A read by the program, of values on `device`. It throws if one is poisoned, and otherwise throws the deferred errors
// of this thread on that device, once. `download` is called before that, so that a GPU is waited for only once.
void read_values(std::span<const trace::Value> values, trace::DeviceId device,
                 const std::function<void()>& download = {});

// For eval(), and ops outside fused mode: a read of the values on the host. It leaves those on a GPU queued.
void read_without_waiting(std::span<const trace::Value> values);

// For internal reads, such as of a size. Unless a value is poisoned, the thread's other checks stay pending.
void evaluate_or_throw(std::span<const trace::Value> values);

// The same for one value. Returns its elements.
const trace::Data& data_of(const trace::Value& value);

}  // namespace weft::runtime
