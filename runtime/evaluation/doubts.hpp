// Faults on a GPU. The host does not wait for a plan's checks, so what depends on one is in doubt until the device's
// report has arrived. Later plans take a doubted input's status along with it, so they need not wait either.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "jit/simplify/deferred_checks.hpp"
#include "trace/capture.hpp"

namespace weft::runtime {

// Call once a plan has been queued, with the evaluation lock, and while the capture's outputs still have their
// operands. Returns the doubt of each of those, or null.
std::vector<std::shared_ptr<const trace::Doubt>> make_doubts(const trace::Capture& capture,
                                                             const jit::DeferredChecks& deferred,
                                                             std::span<const trace::Data> results);

struct Verdict {
  std::shared_ptr<trace::Fault> fault;  // Null if every check has passed.
  bool is_spoilt = false;               // If it is not, and there is a fault, a write was dropped.
};

// Of a ready value. It waits for the device if it must.
Verdict verdict_on(const trace::Value& value);

// The first fault of the earliest of this thread's plans that has one which nobody has seen, or null. That plan's
// others are forgotten. It never waits, so it knows only of the reports that have arrived.
std::shared_ptr<trace::Fault> take_device_fault();

}  // namespace weft::runtime
