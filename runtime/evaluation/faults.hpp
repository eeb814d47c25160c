// Errors that only values show. A fault belongs to the nodes that depend on it, and is thrown when one is read.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "trace/capture.hpp"

namespace weft::runtime {

// A fault that this thread's next end of a step throws, unless something has by then.
std::shared_ptr<trace::Fault> new_fault(std::string message);

// `values` are a guard's witness, and then its numbers.
std::string complaint_text(const char* origin, const char* complaint, std::span<const int64_t> values);

// A new value that holds nothing but the fault.
trace::Value faulted_value(ScalarType dtype, trace::ShapeRef shape, trace::DeviceId device,
                           std::shared_ptr<trace::Fault> fault);

// These three need the evaluation lock.

void mark_faulted(trace::Node& node, std::shared_ptr<trace::Fault> fault);
// Marks a guard that failed with this witness. Its numbers have been evaluated.
void fail_guard(trace::Node& guard, int64_t witness, std::span<const trace::Value> numbers);
// Marks every captured node that depends on a fault, but turns a write of one back into the value that it replaced.
void spread_faults(const trace::Capture& capture);

// `value` has been evaluated. If it stands in for a dropped write, this throws unless the fault has been reported.
void throw_if_faulted(const trace::Value& value);
// The same, but it also waits for any checks that a GPU has yet to make.
void throw_if_found_faulty(const trace::Value& value);

// Throws the first fault that this thread found and nobody has seen, and forgets the rest. A GPU's faults of many
// steps may arrive together, so of those it forgets only the same plan's.
void throw_unreported_fault();

}  // namespace weft::runtime
