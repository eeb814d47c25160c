// How the backward pass reaches user code: hooks, retained gradients, and rules of the user's own. A history that has
// none of them pays for a null pointer and a flag.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "autograd/rules.hpp"

namespace weft::autograd {

// Returns the gradient to go on with, of the same shape and dtype.
using Hook = std::function<Traced(const Traced& gradient, bool create_graph)>;

// Both are empty for an output that no gradient reached.
struct CustomOutput {
  Ref<History> history;
  Traced gradient;
};

struct CustomRequest {
  History& call;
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
  virtual std::vector<Traced> gradients(const CustomRequest& request) = 0;
};

// A backward pass that was recorded before it was asked for. The history that holds it keeps the others alive.
struct Rehearsal {
  std::vector<History*> histories;
  std::vector<std::pair<History*, Traced>> leaf_gradients;
};

struct Callbacks {
  std::vector<std::shared_ptr<Hook>> hooks{};  // A removed one leaves a null, so that positions stay.
  std::shared_ptr<CustomRule> rule{};
  Formula formula{};
  std::unique_ptr<Rehearsal> rehearsal{};
};

// A call has one history, which no tensor holds, and each of its outputs has another that leads to it.
Ref<History> call_history(std::shared_ptr<CustomRule> rule, std::span<const Ref<History>> inputs);
Ref<History> output_history(Ref<History> call, size_t position, ScalarType dtype, ShapeRef shape);
inline bool is_call(const History& history) { return history.op.primitive == trace::Primitive::external; }

// Returns the hook's position.
unsigned add_hook(History& history, Hook hook);
// Returns whether a hook was ever added at `position`.
bool remove_hook(History& history, unsigned position);
// `target` is not yet shared.
void copy_hooks(History& source, History& target);
// In the order they were added, and with no lock held.
Traced run_hooks(History& history, Traced gradient, bool create_graph);

// Where the gradient of a history that is not a leaf is kept, after its hooks.
void set_retaining_sink(History& history, std::weak_ptr<GradientSink> sink);
std::shared_ptr<GradientSink> retaining_sink(History& history);

}  // namespace weft::autograd
