// Errors that are not known at their call: sizes that turn out to disagree, bad values on a GPU, and exceptions from
// external ops. trace/error_status.hpp tracks which values they poison. This file makes sure that they are thrown: each
// thread lists the checks that it has recorded, and looks at their error codes at its next read or end of a step.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trace/error_status.hpp"

namespace weft::runtime {

// An error reads "op: text". In the text, {0} stands for the offending value, and {1} to {9} for the numbers. Both
// strings are literals.
struct ErrorMessage {
  const char* op = nullptr;
  const char* text = nullptr;
  trace::Shape numbers{};

  // Formats the message, which evaluates any symbolic numbers.
  std::string with(int64_t offender) const;
};

// Records a check that fails if the bool `is_bad` is true. `offender` is an int64, and both have rank 0.
trace::Status record_assertion(const trace::Value& is_bad, const trace::Value& offender, ErrorMessage message);

// An error code in the host's memory.
trace::Value ready_error_code(int64_t id);

// A status that has failed already, for the check with this id.
trace::Status failed_status(int64_t id, std::string message, trace::DeviceId device);

// The message of a check that has failed.
std::string error_message(int64_t id);

// If `status` fails, this thread's next read on its device, or its next end of a step, will throw.
void report_at_next_read(const trace::Status& status);

// The same, for a status that cancels a write or a backward pass. One error cancels many writes, and is thrown once
// for them all. But if it had been thrown before this call, it is thrown again. Otherwise a poisoned running average
// could stop all training in silence.
void report_cancellation(const trace::Status& status);

// A status that fails if any unreported check of this thread's current step fails.
trace::Status unreported_errors(trace::DeviceId device);

// How many times any thread has thrown deferred errors.
int64_t deferred_throws();

// This thread's step. A later step has a higher number.
uint32_t step_number();
void start_next_step();

// Reporting takes three calls, so that the codes are computed by the caller's own plan, and come back from a GPU along
// with what it reads. Each takes the device of a read, or nothing for the end of a step.

using ReadDevice = std::optional<trace::DeviceId>;

void append_error_codes(std::vector<trace::Value>& roots, ReadDevice device);

// Call once the codes are evaluated. Starts their downloads and drops checks that passed. It neither waits nor throws.
void fetch_error_codes();

// Throws the first error that has not been thrown, and counts the others in its message. A read waits for its GPU's
// codes, and the end of a step takes those that have arrived.
void throw_deferred_errors(ReadDevice device);

// After running out of memory: gives up the checks whose codes cannot be computed.
void forget_checks_unless(const std::function<bool(const trace::Value& code)>& can_compute);

}  // namespace weft::runtime
