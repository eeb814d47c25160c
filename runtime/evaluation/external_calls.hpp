// Calls of external ops. They run between plans, so the compiler never sees one: their inputs are one plan's outputs,
// and their results are the next plan's inputs.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "trace/capture.hpp"

namespace weft::runtime {

struct ExternalCall final : trace::Callee {
  std::string name() const override { return op_name; }

  std::string op_name;
  int64_t output_count = 0;
  std::function<std::vector<trace::Data>(std::span<const trace::Value> inputs)> run;  // The inputs are ready.
  std::function<void(const std::string& error)> skip;  // Optional. Replaces `run` if an input is poisoned.
  int64_t check_id = 0;                                // Of the error that `run` may throw.
};

// The node of a call, and the status of its results, which fails if the call throws or is skipped.
struct RecordedCall {
  trace::Value node;
  trace::Status status;
};

// An ordered call has the one before it as an operand, so whatever runs it runs them all, in order.
RecordedCall record_call(const std::shared_ptr<ExternalCall>& call, std::span<const trace::Value> inputs,
                         bool is_ordered);

// Nothing, if every ordered call has run.
trace::Value last_ordered_call();

// After running out of memory: poisons the inputs of each pending ordered call that cannot be computed, since it would
// block every later one. Returns whether there was any.
bool skip_ordered_calls_unless(const std::function<bool(std::span<const trace::Value> inputs)>& can_compute,
                               const std::string& reason);

// Whether this thread is in a call's callback.
bool is_inside_call();

// Runs a call that this thread has marked as running, and whose inputs are ready.
void invoke(const trace::Node& node) noexcept;

// The rest need the evaluation lock.

// Calls whose inputs one plan can compute, since they depend only on earlier batches. They are in execution order.
using CallBatch = std::vector<trace::Value>;

// Groups the captured calls into as few batches as possible, since each batch costs a plan.
std::vector<CallBatch> batch_calls(const trace::Capture& capture);

std::vector<trace::Value> inputs_of(const CallBatch& batch);

}  // namespace weft::runtime
