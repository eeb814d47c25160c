// The autograd graph. A GradNode is PyTorch's grad_fn. It owns only the values that its VJP reads, and drops them after
// a backward pass, so it can outlive an evaluation without holding the step's activations.
#pragma once

#include <atomic>
#include <memory>

#include "trace/callee.hpp"
#include "trace/range.hpp"
#include "trace/spin_lock.hpp"

// Automatic differentiation. weft::autograd is libtorch's public namespace, where Variable means Tensor.
namespace weft::ad {

using trace::Ref;
using trace::Shape;
using trace::ShapeRef;
using trace::Size;
using trace::Value;

struct GradNode;
struct Callbacks;
struct Vjp;

// A value, and its GradNode if it requires a gradient.
struct Variable {
  Value value;
  Ref<GradNode> grad_node;

  Variable() = default;
  explicit Variable(Value value, Ref<GradNode> grad_node = {})
      : value(std::move(value)), grad_node(std::move(grad_node)) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  const Shape& shape() const { return value.shape(); }
  int rank() const { return value.rank(); }
  ScalarType dtype() const { return value.dtype(); }
  Variable detached() const { return Variable(value); }
};

// A matrix's gradient as a list of rows, as an embedding gives. The rows that it does not list are zero.
struct RowGradient {
  Variable index;  // [n, 1]. The values of a row that is listed several times add up.
  Variable values;
  bool is_sparse = false;  // The program asked for a sparse gradient, and may see the list.
};
using SharedRows = std::shared_ptr<const RowGradient>;

// Where a leaf's gradient goes, or a retained one. The runtime implements it.
class GradientSink {
 public:
  virtual ~GradientSink() = default;
  // `rows`, if set, is the same gradient as a list.
  virtual void accumulate(const Variable& gradient, const SharedRows& rows) = 0;
};

struct GradNode : trace::Counted<GradNode> {
  GradNode(const trace::Op& op, ShapeRef shape);
  ~GradNode();

  bool is_leaf() const { return operands.empty(); }

  trace::SpinLock lock;  // Guards the saved values, `was_released`, the hooks, and the sink of all but a leaf.
  bool was_released = false;
  bool saves_only_constants = false;    // Then no pass releases them: `w * 0.5` serves any number of passes.
  std::atomic<bool> has_hooks{false};   // A hook was added, or retain_grad() was called.
  std::atomic<bool> has_tensor{false};  // It is some tensor's grad_fn: see claim_grad_node().
  // For a loss, these predict whether to speculate: see runtime/tensor/early_reads.hpp. They never affect results.
  std::atomic<bool> was_read_first{false};
  std::atomic<bool> was_differentiated{false};
  uint32_t sequence_number;  // Creation order within its thread. It wraps.
  trace::CallSite site = trace::last_call_site();
  trace::Op op;
  const Vjp* vjp = nullptr;  // If set, it overrides the primitive's VJP, and `op` gives only the dtype.
  int32_t attribute = 0;     // For that VJP, such as a dim.
  std::shared_ptr<const trace::Composite> callee;  // If a call made the value.
  Shape shape;
  trace::SmallVector<Variable, 2> operands;    // `value` is set only if it is saved.
  Value result;                                // Set only if it is saved.
  trace::SmallVector<trace::Range, 1> ranges;  // What a slice reads, an overwrite replaces, or each operand fills.
  std::weak_ptr<GradientSink> sink;            // Weak, since a gradient's own graph may lead back here.
  std::unique_ptr<Callbacks> callbacks;        // Rarely set.
};

// By this thread: the `sequence_number` of its latest.
uint32_t grad_nodes_made();

}  // namespace weft::ad
