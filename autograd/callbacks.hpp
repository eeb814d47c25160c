// How the backward pass reaches user code: hooks, retained gradients, and rules of the user's own. A history that has
// none of them pays for a null pointer and a flag.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "autograd/vjp.hpp"

namespace weft::ad {

// Returns the gradient to go on with, of the same shape and dtype.
using Hook = std::function<Variable(const Variable& gradient, bool create_graph)>;

// Both are empty for an output that no gradient reached.
struct CustomOutput {
  Ref<GradNode> grad_node;
  Variable gradient;
};

struct CustomRequest {
  GradNode& call;
  std::vector<CustomOutput> outputs;
  std::vector<bool> is_needed;  // By input.
  bool retain_graph = false;
  bool create_graph = false;
};

// The gradient of one call, with any number of inputs and outputs. It keeps its own saved values.
class CustomRule {
 public:
  virtual ~CustomRule() = default;
  virtual std::string name() const = 0;
  virtual size_t output_count() const = 0;
  // For each input: a gradient of its shape and dtype, or nothing.
  virtual std::vector<Variable> gradients(const CustomRequest& request) = 0;
};

// A backward pass that was recorded before it was asked for. The history that holds it keeps the others alive.
struct SpeculativeBackward {
  std::vector<GradNode*> grad_nodes;
  std::vector<std::pair<GradNode*, Variable>> leaf_gradients;
};

struct Callbacks {
  std::vector<std::shared_ptr<Hook>> hooks{};  // A removed one leaves a null, so that positions stay.
  std::shared_ptr<CustomRule> rule{};
  Formula formula{};
  std::unique_ptr<SpeculativeBackward> speculative{};
};

// A call has one history, which no tensor holds, and each of its outputs has another that leads to it.
Ref<GradNode> call_history(std::shared_ptr<CustomRule> rule, std::span<const Ref<GradNode>> inputs);
Ref<GradNode> output_history(Ref<GradNode> call, size_t position, ScalarType dtype, ShapeRef shape);
inline bool is_call(const GradNode& grad_node) { return grad_node.op.primitive == trace::Primitive::external; }

// Returns the hook's position.
unsigned add_hook(GradNode& grad_node, Hook hook);
// Returns whether a hook was ever added at `position`.
bool remove_hook(GradNode& grad_node, unsigned position);
// `target` is not yet shared.
void copy_hooks(GradNode& source, GradNode& target);
// In the order they were added, and with no lock held.
Variable run_hooks(GradNode& grad_node, Variable gradient, bool create_graph);

// Where the gradient of a history that is not a leaf is kept, after its hooks.
void set_retaining_sink(GradNode& grad_node, std::weak_ptr<GradientSink> sink);
std::shared_ptr<GradientSink> retaining_sink(GradNode& grad_node);

}  // namespace weft::ad
