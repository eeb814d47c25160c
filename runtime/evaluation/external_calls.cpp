#include "runtime/evaluation/external_calls.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/evaluation/faults.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

using trace::Fault;
using trace::Node;
using trace::Primitive;
using trace::State;
using trace::Value;

thread_local constinit bool inside_call = false;

struct Order {
  std::mutex mutex;
  Value last;
};

// Never destroyed, since ordered calls run during exit.
Order& order() {
  static auto* const instance = new Order();
  return *instance;
}

ExternalCall& call_of(const Node& node) { return *reinterpret_cast<ExternalCall*>(node.data.get()); }

std::span<const Value> inputs_of(const Node& call) {
  return {call.operands.data(), static_cast<size_t>(call.op.detail)};
}

bool is_pending(const Node& node, Primitive primitive) {
  return node.op.primitive == primitive && node.state.load(std::memory_order_relaxed) == State::pending;
}

// A wave's inputs are all in memory at once.
constexpr double kMostInputBytes = 64 << 20;

double pending_input_bytes(const Node& call) {
  double bytes = 0;
  for (const Value& input : inputs_of(call)) {
    if (is_settled(input)) continue;
    bytes +=
        static_cast<double>(typical(trace::numel(input.shape()))) * static_cast<double>(elementSize(input.dtype()));
  }
  return bytes;
}

std::shared_ptr<Fault> run_or_skip(ExternalCall& call, std::span<const Value> inputs) {
  // What the callbacks own goes with them, before the lock is taken again.
  const auto run = std::exchange(call.run, nullptr);
  const auto skip = std::exchange(call.skip, nullptr);
  const auto faulted = std::ranges::find_if_not(inputs, trace::is_ready);
  if (faulted == inputs.end()) {
    call.results = run(inputs);
    return nullptr;
  }
  if (skip) skip(faulted->node().fault->message);
  return faulted->node().fault;
}

}  // namespace

Value record_call(ExternalCall call, std::span<const Value> inputs, bool is_ordered) {
  const auto owner = std::make_shared<ExternalCall>(std::move(call));
  trace::Data data(owner, reinterpret_cast<std::byte*>(owner.get()));
  if (!is_ordered) return trace::external(inputs, {}, std::move(data));
  const std::scoped_lock lock(order().mutex);
  order().last = trace::external(inputs, order().last, std::move(data));
  return order().last;
}

Value last_ordered_call() {
  const std::scoped_lock lock(order().mutex);
  if (order().last && is_settled(order().last)) order().last = {};
  return order().last;
}

bool is_inside_call() { return inside_call; }

std::shared_ptr<Fault> invoke(const Node& call) noexcept {
  std::shared_ptr<Fault> fault;
  inside_call = true;
  try {
    fault = run_or_skip(call_of(call), inputs_of(call));
  } catch (const std::exception& error) {
    fault = new_fault(str(call_of(call).name, ": ", error.what()));
  } catch (...) {
    fault = new_fault(str(call_of(call).name, ": the callback threw something that is not a std::exception"));
  }
  inside_call = false;
  return fault;
}

std::vector<Wave> plan_waves(const trace::Capture& capture) {
  std::vector<Wave> waves;
  std::vector<double> input_bytes;  // By wave.
  // For a call, its wave. For any other node, the first wave that it could be an input of.
  std::vector<size_t> wave_of;
  wave_of.reserve(capture.entries().size());
  for (const trace::Capture::Entry& entry : capture.entries()) {
    Node& node = *entry.node;
    size_t wave = 0;
    for (const Value& operand : node.operands) wave = std::max(wave, wave_of[operand.node().position]);
    if (is_pending(node, Primitive::external_result) && !is_settled(node.operands.front())) ++wave;
    const bool is_call = is_pending(node, Primitive::external);
    while (is_call && wave < waves.size() && input_bytes[wave] > kMostInputBytes) ++wave;
    wave_of.push_back(wave);
    if (!is_call) continue;
    waves.resize(std::max(waves.size(), wave + 1));
    input_bytes.resize(waves.size());
    input_bytes[wave] += pending_input_bytes(node);
    waves[wave].emplace_back(trace::Ref<Node>(&node));
  }
  return waves;
}

std::vector<Value> inputs_of(const Wave& wave) {
  std::vector<Value> inputs;
  for (const Value& call : wave) {
    // Another thread may have run it since the waves were planned.
    if (!is_settled(call)) std::ranges::copy(inputs_of(call.node()), std::back_inserter(inputs));
  }
  return inputs;
}

void finish_call(Node& call, std::shared_ptr<Fault> fault) {
  if (fault) return mark_faulted(call, std::move(fault));
  call.operands.clear();
  call.state.store(State::ready, std::memory_order_release);
}

void deliver_results(const trace::Capture& capture) {
  // Operands come first, so a call that dies with its last result has been passed by then.
  for (const trace::Capture::Entry& entry : capture.entries()) {
    Node& result = *entry.node;
    if (!is_pending(result, Primitive::external_result) || !is_settled(result.operands.front())) continue;
    const Node& call = result.operands.front().node();
    if (call.fault) {
      mark_faulted(result, call.fault);
      continue;
    }
    result.data = std::move(call_of(call).results[result.op.detail]);
    result.operands.clear();
    result.may_fault.store(false, std::memory_order_relaxed);
    result.state.store(State::ready, std::memory_order_release);
  }
}

}  // namespace weft::runtime
