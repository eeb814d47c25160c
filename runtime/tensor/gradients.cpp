// The public autograd API: grad modes, Tensor's autograd methods, backward() and grad().
#include <unordered_set>
#include <utility>

#include "autograd/backward.hpp"
#include "autograd/callbacks.hpp"
#include "autograd/names.hpp"
#include "runtime/evaluation/progress.hpp"
#include "runtime/settings/settings.hpp"
#include "runtime/tensor/anomalies.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/early_reads.hpp"
#include "runtime/tensor/seeds.hpp"
#include "runtime/tensor/tensor_impl.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using ad::Variable;
using autograd::variable_list;
using runtime::make_seeds;
using runtime::may_equal;
using runtime::shape_of;

thread_local constinit bool grad_mode = true;

ad::BackwardOptions make_options(optional<bool> retain_graph, bool create_graph, int64_t& released_bytes) {
  ad::BackwardOptions options{.retain_graph = retain_graph.value_or(create_graph),
                              .create_graph = create_graph,
                              .may_use_cache = runtime::caches_backward_passes(),
                              .on_gradient = runtime::note_gradient,
                              .released_bytes = &released_bytes};
  runtime::watch_for_anomalies(options);
  return options;
}

}  // namespace

bool GradMode::is_enabled() { return grad_mode; }

void GradMode::set_enabled(bool enabled) { grad_mode = enabled; }

InferenceMode::InferenceMode(bool enabled)
    : grad_mode_(!enabled), previous_(std::exchange(runtime::in_inference_mode, enabled)) {}

InferenceMode::~InferenceMode() { runtime::in_inference_mode = previous_; }

bool InferenceMode::is_enabled() { return runtime::in_inference_mode; }

bool Tensor::requires_grad() const { return defined() && impl()->requires_grad(); }

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  impl()->set_requires_grad(requires_grad);
  return *this;
}

bool Tensor::is_leaf() const { return impl()->is_leaf(); }

void Tensor::backward(const Tensor& gradient, optional<bool> retain_graph, bool create_graph,
                      optional<TensorList> inputs) const {
  WEFT_CHECK(!inputs || !inputs->empty(), "backward: the list of inputs is empty");
  autograd::backward({*this}, {gradient}, retain_graph, create_graph, inputs.value_or(TensorList()).vec());
}

Tensor& Tensor::mutable_grad() const { return impl()->gradient(); }

std::shared_ptr<autograd::Node> Tensor::grad_fn() const {
  const trace::Ref<ad::GradNode> grad_node = impl()->grad_node();
  return grad_node && !grad_node->is_leaf() ? std::make_shared<autograd::Node>(name_of(*grad_node)) : nullptr;
}

void Tensor::retain_grad() const { impl()->retain_grad(); }

bool Tensor::retains_grad() const { return impl()->retains_grad(); }

unsigned Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  const trace::Ref<ad::GradNode> grad_node = impl()->grad_node();
  WEFT_CHECK(grad_node, "register_hook: the tensor does not require grad");
  return ad::add_hook(*grad_node, [hook = std::move(hook), order = runtime::dense_order(impl()->layout())](
                                      const Variable& gradient, bool create_graph) {
    const AutoGradMode mode(create_graph);
    const Tensor given = runtime::TensorImpl::make(gradient, order);
    const Tensor returned = hook(given);
    const Tensor& result = returned.defined() ? returned : given;
    WEFT_CHECK(may_equal(shape_of(result), gradient.shape()) && result.dtype() == gradient.dtype(),
               "register_hook: a hook turned a gradient of ", dtype_name(gradient.dtype()), given.sizes(),
               " into one of ", dtype_name(result.dtype()), result.sizes());
    runtime::check_same_device("register_hook", given, result);
    return runtime::with_shape("register_hook", result.impl()->read(create_graph), gradient.shape());
  });
}

void Tensor::remove_hook(unsigned position) const {
  const trace::Ref<ad::GradNode> grad_node = impl()->grad_node();
  WEFT_CHECK(grad_node && ad::remove_hook(*grad_node, position), "remove_hook: the tensor has no hook at position ",
             position);
}

const Tensor& Tensor::detach_() const {
  impl()->detach_in_place();
  return *this;
}

Tensor Tensor::detach() const { return impl()->detach(); }

void Tensor::set_data(const Tensor& source) const { impl()->set_data(*source.impl()); }

namespace autograd {
namespace {

// A tensor that is not a leaf retains its gradient, as in PyTorch. A leaf that is listed twice gets its gradient once.
void backward_to(const variable_list& inputs, const variable_list& tensors, const variable_list& grad_tensors,
                 optional<bool> retain_graph, bool create_graph) {
  for (const Tensor& input : inputs) {
    WEFT_CHECK(input.requires_grad(), "backward: an input does not require grad");
    input.retain_grad();
  }
  const variable_list gradients =
      grad(tensors, inputs, grad_tensors, retain_graph, create_graph, /*allow_unused=*/true);
  std::unordered_set<const runtime::TensorImpl*> seen;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (gradients[i].defined() && inputs[i].is_leaf() && seen.insert(inputs[i].unsafeGetTensorImpl()).second)
      inputs[i].impl()->add_to_gradient(gradients[i].impl()->read(create_graph));
  }
}

}  // namespace

void backward(const variable_list& tensors, const variable_list& grad_tensors, optional<bool> retain_graph,
              bool create_graph, const variable_list& inputs) {
  if (!inputs.empty()) return backward_to(inputs, tensors, grad_tensors, retain_graph, create_graph);
  int64_t released_bytes = 0;
  const ad::BackwardOptions options = make_options(retain_graph, create_graph, released_bytes);
  runtime::note_start_of_backward();
  runtime::count_backward_pass();
  const bool has_no_gradient = grad_tensors.empty() || (grad_tensors.size() == 1 && !grad_tensors[0].defined());
  const bool is_of_loss = tensors.size() == 1 && has_no_gradient && !create_graph && !options.observe;
  const std::vector<ad::Seed> seeds = make_seeds("backward", tensors, grad_tensors, create_graph);
  if (!is_of_loss || !runtime::finish_speculative_backward(seeds.front(), options))
    accumulate_gradients(seeds, options);
  runtime::note_end_of_backward(released_bytes);
}

variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs,
                   optional<bool> retain_graph, bool create_graph, bool allow_unused) {
  WEFT_CHECK(!inputs.empty(), "grad: the list of inputs is empty");
  std::vector<trace::Ref<ad::GradNode>> targets;
  for (const Tensor& input : inputs) {
    targets.push_back(input.impl()->grad_node());
    WEFT_CHECK(targets.back(), "grad: input ", targets.size() - 1, " does not require grad");
  }
  runtime::note_start_of_backward();
  runtime::count_backward_pass();
  int64_t released_bytes = 0;
  const ad::BackwardOptions options = make_options(retain_graph, create_graph, released_bytes);
  variable_list results;
  for (ad::Variable& gradient : gradients(make_seeds("grad", outputs, grad_outputs, create_graph), targets, options)) {
    WEFT_CHECK(gradient || allow_unused, "grad: the outputs do not depend on input ", results.size(),
               "; pass allow_unused if that is meant");
    results.push_back(gradient ? runtime::TensorImpl::make(
                                     std::move(gradient), runtime::dense_order(inputs[results.size()].impl()->layout()),
                                     runtime::Due::at_end_of_step)
                               : Tensor());
  }
  runtime::note_end_of_backward(released_bytes);
  return results;
}

}  // namespace autograd
}  // namespace weft
