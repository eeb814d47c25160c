// User code in the backward pass: hooks, retained gradients and custom VJPs. A GradNode that has none of them pays only
// for a null pointer and a flag.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "autograd/vjp.hpp"

namespace weft::ad {

// Returns the gradient to propagate, of the same shape and dtype.
using Hook = std::function<Variable(const Variable& gradient, bool create_graph)>;

// The VJP of one call of a user's autograd::Function. It keeps its own saved values.
class CustomVjp {
 public:
  virtual ~CustomVjp() = default;
  virtual std::string name() const = 0;
  virtual Gradients apply(const VjpContext& context) = 0;
};

// A backward pass recorded before backward() was called. The root GradNode owns it, and keeps `grad_nodes` alive.
struct SpeculativeBackward {
  std::vector<GradNode*> grad_nodes;
  std::vector<std::tuple<GradNode*, Variable, SharedRows>> leaf_gradients;
};

struct Callbacks {
  std::vector<std::shared_ptr<Hook>> hooks{};  // A removed one leaves a null, so that positions stay.
  std::shared_ptr<CustomVjp> custom_vjp{};
  std::unique_ptr<SpeculativeBackward> speculative{};
};

// As tuple_grad_node().
Ref<GradNode> custom_grad_node(std::shared_ptr<CustomVjp> vjp, ArrayRef<Variable> inputs);

// Returns the hook's position.
unsigned add_hook(GradNode& grad_node, Hook hook);
// Returns whether a hook was ever added at `position`.
bool remove_hook(GradNode& grad_node, unsigned position);
// `target` is not yet shared.
void copy_hooks(GradNode& source, GradNode& target);
// In the order they were added, and with no lock held.
Variable run_hooks(GradNode& grad_node, Variable gradient, bool create_graph);

// For retain_grad(): the sink that receives a non-leaf's gradient, after its hooks.
void set_retaining_sink(GradNode& grad_node, std::weak_ptr<GradientSink> sink);
std::shared_ptr<GradientSink> retaining_sink(GradNode& grad_node);

}  // namespace weft::ad
