#include "runtime/evaluation/external_calls.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <ranges>
#include <utility>

#include "kernels/memory.hpp"
#include "runtime/evaluation/deferred_errors.hpp"
#include "runtime/evaluation/evaluate.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "trace/builders.hpp"
#include "trace/immortal.hpp"

namespace weft::runtime {
namespace {

using trace::Node;
using trace::Primitive;
using trace::State;
using trace::Value;

thread_local constinit bool inside_call = false;

struct Order {
  std::mutex mutex;
  Value last;
};

Order& order() { return trace::immortal<Order>(); }

std::span<const Value> inputs_of(const Node& call) {
  return {call.operands.data(), static_cast<size_t>(call.op.count())};
}

bool is_pending(const Node& node, Primitive primitive) {
  return node.op.primitive == primitive && node.state.load(std::memory_order_relaxed) == State::pending;
}

// A batch's inputs are all in memory at once.
constexpr double kMostInputBytes = 64 << 20;

double pending_input_bytes(const Node& call) {
  double bytes = 0;
  for (const Value& input : inputs_of(call)) {
    if (is_ready(input)) continue;
    bytes +=
        static_cast<double>(size_hint(trace::numel(input.shape()))) * static_cast<double>(elementSize(input.dtype()));
  }
  return bytes;
}

// The last input is the error code of the others, which this returns.
int64_t run_or_skip(ExternalCall& call, std::span<const Value> inputs, std::vector<trace::Data>& results) {
  // Moved out, so that their captures are destroyed before the evaluation lock is taken again.
  const auto run = std::exchange(call.run, nullptr);
  const auto skip = std::exchange(call.skip, nullptr);
  const int64_t error_code = element_of(inputs.back(), 0);
  if (error_code == 0) {
    std::ranges::move(run(inputs.first(inputs.size() - 1)), results.begin());
  } else if (skip) {
    inside_call = false;  // The message may need a size.
    const std::string message = error_message(error_code);
    inside_call = true;
    skip(message);
  }
  return error_code;
}

void note_exception(const ExternalCall& call, const char* what) {
  report_at_next_read(failed_status(call.check_id, str(call.op_name, ": ", what), trace::kHost));
}

}  // namespace

RecordedCall record_call(const std::shared_ptr<ExternalCall>& call, std::span<const Value> inputs, bool is_ordered) {
  call->check_id = trace::new_check_id();
  // The error code is the last result. Its memory is taken now, so that running the call cannot fail for want of it.
  std::vector<trace::Data> results(call->output_count + 1);
  results.back() = kernels::allocate(elementSize(kInt64));
  trace::Status earlier;
  for (const Value& input : inputs) earlier = either(earlier, input.node().status);
  std::vector<Value> operands(inputs.begin(), inputs.end());
  operands.push_back(earlier ? earlier->code : ready_error_code(0));

  std::unique_lock lock(order().mutex, std::defer_lock);
  if (is_ordered) lock.lock();
  const Value node = trace::external(operands, is_ordered ? order().last : Value(), call);
  node.node().side->results = std::move(results);
  if (is_ordered) order().last = node;
  const Value code = trace::result(node, call->output_count, {.dtype = kInt64, .shape = {}});
  return {.node = node, .status = status_of_check(call->check_id, code)};
}

Value last_ordered_call() {
  const std::scoped_lock lock(order().mutex);
  if (order().last && is_ready(order().last)) order().last = {};
  return order().last;
}

bool skip_ordered_calls_unless(const std::function<bool(std::span<const Value> inputs)>& can_compute,
                               const std::string& reason) {
  CallBatch calls;
  if (const Value last = last_ordered_call()) {
    const auto lock = lock_nodes();
    for (const Value* call = &last; is_pending(call->node(), Primitive::external); call = &call->node().operands.back())
      calls.push_back(*call);
  }
  bool has_skipped = false;
  for (const Value& call : calls | std::views::reverse) {
    std::unique_lock lock = lock_nodes();
    const std::vector<Value> inputs = inputs_of(CallBatch{call});
    lock.unlock();
    if (can_compute(inputs)) continue;
    const trace::Status failed = failed_status(trace::new_check_id(), reason, trace::kHost);
    lock.lock();
    if (is_pending(call.node(), Primitive::external))
      std::fill_n(call.node().operands.begin(), inputs.size(), failed->code);
    has_skipped = true;
  }
  return has_skipped;
}

bool is_inside_call() { return inside_call; }

void invoke(const Node& node) noexcept {
  auto& call = trace::callee_of<ExternalCall>(node);
  inside_call = true;
  int64_t error_code = call.check_id;  // If the call throws.
  try {
    error_code = run_or_skip(call, inputs_of(node), node.side->results);
  } catch (const std::exception& error) {
    note_exception(call, error.what());
  } catch (...) {
    note_exception(call, "the callback threw something that is not a std::exception");
  }
  inside_call = false;
  std::memcpy(node.side->results.back().get(), &error_code, sizeof(error_code));
}

std::vector<CallBatch> batch_calls(const trace::Capture& capture) {
  std::vector<CallBatch> batches;
  std::vector<double> input_bytes;  // By batch.
  // For a call, its batch. For any other node, the first batch that it could be an input of.
  std::vector<size_t> batch_of;
  batch_of.reserve(capture.entries().size());
  for (const trace::Capture::Entry& entry : capture.entries()) {
    Node& node = *entry.node;
    size_t batch = 0;
    for (const Value& operand : node.operands) batch = std::max(batch, batch_of[operand.node().position]);
    if (is_pending(node, Primitive::result) && is_pending(node.operands.front().node(), Primitive::external)) ++batch;
    const bool is_call = is_pending(node, Primitive::external);
    while (is_call && batch < batches.size() && input_bytes[batch] > kMostInputBytes) ++batch;
    batch_of.push_back(batch);
    if (!is_call) continue;
    batches.resize(std::max(batches.size(), batch + 1));
    input_bytes.resize(batches.size());
    input_bytes[batch] += pending_input_bytes(node);
    batches[batch].emplace_back(trace::Ref<Node>(&node));
  }
  return batches;
}

std::vector<Value> inputs_of(const CallBatch& batch) {
  std::vector<Value> inputs;
  for (const Value& call : batch) {
    // Another thread may have run it since the batches were formed.
    if (!is_ready(call)) std::ranges::copy(inputs_of(call.node()), std::back_inserter(inputs));
  }
  return inputs;
}

}  // namespace weft::runtime
