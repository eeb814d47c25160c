#include "runtime/evaluation/faults.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "runtime/evaluation/doubts.hpp"
#include "trace/builders.hpp"

namespace weft::runtime {
namespace {

using trace::Fault;
using trace::Node;
using trace::State;

using Faults = std::vector<std::shared_ptr<Fault>>;

// Null once the thread is ending, when the destructors of other objects may still evaluate.
Faults* found_faults() {
  static thread_local constinit bool is_gone = false;
  struct List {
    ~List() { is_gone = true; }
    Faults faults;
  };
  if (is_gone) return nullptr;
  static thread_local List list;
  return &list.faults;
}

bool is_faulted(const trace::Value& value) {
  return value.node().state.load(std::memory_order_acquire) == State::faulted;
}

[[noreturn]] void report(Fault& fault) {
  fault.reported = true;
  throw Error(fault.message);
}

// Leaves a write with the one of its two values that no fault has reached. If both are spared, it may yet meet another.
void heal(Node& write, const std::shared_ptr<Fault>& spoilt_by) {
  if (!spoilt_by && !is_faulted(write.operands[1])) return;
  write.operands.erase(write.operands.begin() + (spoilt_by ? 0 : 1));
  write.op.primitive = trace::Primitive::reshape;
  write.fault = spoilt_by;
}

}  // namespace

std::string complaint_text(const char* origin, const char* complaint, std::span<const int64_t> values) {
  std::string text = complaint;
  for (size_t i = 0; i < values.size(); ++i) boost::replace_all(text, str('{', i, '}'), std::to_string(values[i]));
  return str(origin, ": ", text);
}

trace::Value faulted_value(ScalarType dtype, trace::ShapeRef shape, trace::DeviceId device,
                           std::shared_ptr<Fault> fault) {
  trace::Value value = trace::input(dtype, shape, nullptr, device);
  value.node().may_fault.store(true, std::memory_order_relaxed);
  mark_faulted(value.node(), std::move(fault));
  return value;
}

std::shared_ptr<Fault> new_fault(std::string message) {
  auto fault = std::make_shared<Fault>();
  fault->message = std::move(message);
  if (Faults* const found = found_faults()) {
    if (found->size() == found->capacity()) {
      std::erase_if(*found, [](const std::shared_ptr<Fault>& known) { return known->reported.load(); });
    }
    found->push_back(fault);
  }
  return fault;
}

void mark_faulted(Node& node, std::shared_ptr<Fault> fault) {
  node.fault = std::move(fault);
  node.operands.clear();
  node.state.store(State::faulted, std::memory_order_release);
}

void fail_guard(Node& guard, int64_t witness, std::span<const trace::Value> numbers) {
  std::vector<int64_t> values{witness};
  for (const trace::Value& number : numbers) {
    if (is_faulted(number)) return mark_faulted(guard, number.node().fault);
    values.push_back(*reinterpret_cast<const int64_t*>(number.node().data.get()));
  }
  mark_faulted(guard, new_fault(complaint_text(guard.origin, guard.complaint, values)));
}

void spread_faults(const trace::Capture& capture) {
  // Dropping operands would destroy nodes that are still to be visited.
  std::vector<trace::Value> alive;
  for (const trace::Capture::Entry& entry : capture.entries()) alive.emplace_back(trace::Ref<Node>(entry.node));

  // What was computed from a dropped write is spoilt too, though the write itself is healed.
  std::vector<std::shared_ptr<Fault>> spoilt_by(alive.size());
  for (size_t id = 0; id < alive.size(); ++id) {
    Node& node = alive[id].node();
    if (is_faulted(alive[id])) spoilt_by[id] = node.fault;
    const bool is_write = node.op.primitive == trace::Primitive::write;
    for (const trace::Value& operand : node.operands) {
      if (!spoilt_by[id]) spoilt_by[id] = spoilt_by[operand.node().position];
      if (is_write) break;
    }
    if (is_settled(alive[id])) continue;
    for_each_leaf(node, [&](const trace::Symbol& leaf) {
      if (!spoilt_by[id] && !leaf.is_pinned()) spoilt_by[id] = spoilt_by[leaf.source.node().position];
    });

    if (is_write) {
      heal(node, spoilt_by[id]);
    } else if (spoilt_by[id]) {
      mark_faulted(node, spoilt_by[id]);
    }
  }
}

void throw_if_faulted(const trace::Value& value) {
  const std::shared_ptr<Fault>& fault = value.node().fault;
  if (fault && (is_faulted(value) || !fault->reported)) report(*fault);
}

void throw_if_found_faulty(const trace::Value& value) {
  throw_if_faulted(value);
  const auto [fault, is_spoilt] = verdict_on(value);
  if (fault && (is_spoilt || !fault->reported)) report(*fault);
}

void throw_unreported_fault() {
  Faults* const found = found_faults();
  if (found == nullptr) return;
  for (const std::shared_ptr<Fault>& fault : std::exchange(*found, {})) {
    if (!fault->reported) report(*fault);
  }
  if (const std::shared_ptr<Fault> fault = take_device_fault()) report(*fault);
}

}  // namespace weft::runtime
