// The live graph, which ops record into. A node is owned by handles and by the pending nodes that use it, so its
// reference count gives exact liveness: whether anything outside an evaluation can still read it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "trace/counted.hpp"
#include "trace/primitive.hpp"
#include "trace/provenance.hpp"
#include "trace/shape.hpp"
#include "weft/device.hpp"

namespace weft::trace {

struct Node;
class Callee;

// A handle on a node's result. Results never change: an in-place op makes a new one.
class Value {
 public:
  Value() = default;
  explicit Value(Ref<Node> node) : node_(std::move(node)) {}

  explicit operator bool() const { return node_ != nullptr; }
  Node& node() const { return *node_; }
  const Shape& shape() const;
  int rank() const { return trace::rank(shape()); }
  ScalarType dtype() const;

 private:
  Ref<Node> node_;
};

// What a node shares with its WeakValues, like a shared_ptr's control block.
struct WeakAnchor : Counted<WeakAnchor> {
  std::atomic<bool> is_expired{false};
  std::atomic<bool> is_replaced{false};  // An in-place op has replaced it as a storage's value.
};

// Identifies a node without keeping it alive. A Value would change what an evaluation keeps, and which buffers it
// reuses.
class WeakValue {
 public:
  explicit WeakValue(const Value& value);

  bool refers_to(const Node& node) const;
  void mark_replaced() const { anchor_->is_replaced.store(true, std::memory_order_relaxed); }
  bool is_expired() const { return anchor_->is_expired.load(std::memory_order_relaxed); }

 private:
  Ref<WeakAnchor> anchor_;
};

template <>
inline constexpr bool kIsRelocatable<Value> = true;

using Operands = SmallVector<Value, 2>;

// Row-major elements, with whatever keeps them alive.
using Data = std::shared_ptr<std::byte>;

// The deleter of Data that must never be written, such as a mapped file. So its buffer is never donated.
struct ReadOnlyOwner {
  std::shared_ptr<const void> memory;
  void operator()(std::byte* /*elements*/) { memory = nullptr; }
};
inline bool is_read_only(const Data& data) { return std::get_deleter<ReadOnlyOwner>(data) != nullptr; }

// Says whether a value is poisoned: computed from data that failed a check. See error_status.hpp.
struct ErrorStatus : Counted<ErrorStatus> {
  Value code;  // An int64 of rank 0: zero, or the id of a check that failed. It has no status itself.
  int64_t id = 0;
  SmallVector<int64_t, 4> parts;        // Sorted ids of statuses whose failure implies this one's.
  std::atomic<bool> has_passed{false};  // A read from a GPU has shown the code to be zero.
};

// Null if nothing can have failed.
using Status = Ref<ErrorStatus>;

// A CUDA device's number, or one of these two.
using DeviceId = int8_t;
constexpr DeviceId kHost = -1;
// For a value that depends on no tensor, such as a number or an iota. It is computed on whichever device uses it, and
// stored only on the host.
constexpr DeviceId kUnplaced = -2;

inline Device to_device(DeviceId id) { return id < 0 ? Device(kCPU) : Device(kCUDA, id); }
[[noreturn]] void throw_mixed_devices(std::string_view op, DeviceId a, DeviceId b);

// The least and the greatest of some elements. long double holds every int64 and every double exactly.
struct ValueRange {
  long double lowest = 0;
  long double highest = 0;
};

struct KnownRange {
  std::optional<ValueRange> range;  // Empty until the elements are scanned.
  std::optional<int64_t> ignored;   // The scan passed over elements with this value.
};

// The fields that few nodes need.
struct SideRecord {
  static void* operator new(size_t /*size*/) { return Pool<sizeof(SideRecord)>::allocate(); }
  static void operator delete(void* memory) { Pool<sizeof(SideRecord)>::deallocate(memory); }

  std::shared_ptr<Callee> callee{};
  std::vector<Data> results{};           // Of a tuple that has run, until a capture moves each to its `result` node.
  KnownRange range{};                    // Of a ready node: what a scan of its elements has found.
  std::shared_ptr<void> packed_forms{};  // Of a ready node: see runtime/evaluation/kept_weights.hpp.
};

enum class State : uint8_t {
  pending,
  running,  // Some thread is computing it.
  ready,    // `data` is set, and stays so. The operands are gone.
};

// Any thread may read the dtype, shape, amount, device, status and atomic fields. Once a node is shared, the other
// fields need the evaluation lock, since an evaluation may change them. So recording never reads another node's
// operands.
struct Node : Counted<Node> {
  Node(const Op& op, ShapeRef shape);
  ~Node();

  // What a capture reads of every node comes first, and so shares a cache line.
  int32_t position = -1;  // Its index in the current capture.
  std::atomic<State> state{State::pending};
  std::atomic<bool> is_update{false};     // Made by an in-place op, so it may reuse the old value's buffer.
  std::atomic<bool> was_computed{false};  // An evaluation computed it without keeping it.
  DeviceId device = kUnplaced;
  // The latest step in which a deferred error could have cancelled a write that this node depends on, or 0.
  uint32_t cancellable_in_step = 0;
  Op op;
  Operands operands;
  Shape shape;
  Size amount;  // A piece's start, or the value of a `size`.
  Data data;
  Status status;
  std::unique_ptr<SideRecord> side;
  const Provenance provenance;
  std::atomic<Label> label{kNoLabel};
  std::atomic<bool> is_trained{false};          // The latest op to read it as a tensor recorded its gradient.
  std::atomic<bool> was_differentiated{false};  // For a huge value: a plan with a backward pass computed it.
  const uint32_t serial;                        // Creation order within its thread. It wraps.
  std::atomic<WeakAnchor*> anchor{nullptr};     // Owned. The first WeakValue makes it.
};

inline const Shape& Value::shape() const { return node_->shape; }
inline ScalarType Value::dtype() const { return node_->op.dtype; }
// The device that computes and stores the value if it is a root.
inline DeviceId evaluation_device(const Value& value) { return std::max(value.node().device, kHost); }

inline bool is_ready(const Value& value) { return value.node().state.load(std::memory_order_acquire) == State::ready; }

// `Kind` must be the subclass that the node's primitive names.
template <class Kind>
Kind& callee_of(const Node& node) {
  return static_cast<Kind&>(*node.side->callee);
}

// Stores a node's result and releases its operands. Needs the evaluation lock.
void make_ready(Node& node, Data data);

inline bool is_replaced(const Node& node) {
  const WeakAnchor* const anchor = node.anchor.load(std::memory_order_acquire);
  return anchor != nullptr && anchor->is_replaced.load(std::memory_order_relaxed);
}

inline Label label_of(const Value& value) { return value.node().label.load(std::memory_order_relaxed); }
// kNoLabel leaves the current label unchanged.
inline void give_label(const Value& value, Label label) {
  if (label != kNoLabel) value.node().label.store(label, std::memory_order_relaxed);
}

// The nodes that this thread has made, less those that it has destroyed.
int64_t live_nodes();
// The `serial` of the next node that this thread makes.
uint32_t next_serial();

}  // namespace weft::trace
