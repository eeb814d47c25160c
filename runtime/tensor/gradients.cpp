// Autograd's public face.
#include <utility>

#include "autograd/backward.hpp"
#include "autograd/callbacks.hpp"
#include "autograd/names.hpp"
#include "runtime/ops/agreement.hpp"
#include "runtime/tensor/devices.hpp"
#include "runtime/tensor/memory_access.hpp"
#include "runtime/tensor/tensor_impl.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using autograd::Traced;
using autograd::variable_list;
using runtime::may_equal;
using runtime::shape_of;

thread_local constinit bool grad_mode = true;
thread_local constinit bool inference_mode = false;

std::vector<autograd::Seed> make_seeds(const char* op, const variable_list& outputs, const variable_list& gradients,
                                       bool create_graph) {
  WEFT_CHECK(gradients.empty() || gradients.size() == outputs.size(), op, ": got ", gradients.size(), " gradients for ",
             outputs.size(), " tensors");
  const trace::BackwardScope scope(trace::current_provenance().site);
  std::vector<autograd::Seed> seeds;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    const trace::DeviceId device = runtime::device_of(output);
    autograd::Seed seed{.history = output.impl()->history(), .gradient = {}};
    WEFT_CHECK(seed.history, op, ": tensor ", i, " does not require grad, and has no history");
    if (gradients.empty() || !gradients[i].defined()) {
      const trace::Size count = trace::numel(shape_of(output));
      WEFT_CHECK(may_equal(count, 1), op, ": a tensor of shape ", output.sizes(), " needs an explicit gradient");
      WEFT_CHECK(!output.is_complex(), op, ": a complex tensor needs an explicit gradient");
      const Traced check = runtime::check_equal(op, "a tensor of {1} elements needs an explicit gradient", count, 1);
      const Traced one = autograd::constant(output.dtype() == kFloat64 ? kFloat64 : kFloat32, 1);
      seed.gradient = expand(runtime::under(check, one), shape_of(output));
    } else {
      WEFT_CHECK(may_equal(shape_of(gradients[i]), shape_of(output)), op, ": gradient ", i, " has shape ",
                 gradients[i].sizes(), ", but its tensor has ", output.sizes());
      WEFT_CHECK(gradients[i].is_complex() == output.is_complex(), op, ": gradient ", i, " is ",
                 dtype_name(gradients[i].dtype()), ", but its tensor is ", dtype_name(output.dtype()));
      const Traced given = runtime::as_operand(op, device, gradients[i].impl()->read(create_graph));
      seed.gradient = runtime::with_shape(op, given, shape_of(output));
    }
    seed.gradient = cast(seed.gradient, output.dtype());
    seed.gradient.value = trace::placed(std::move(seed.gradient.value), device);
    // A gradient need not read the values that a fault spoilt, but it must not be applied as if there were none.
    if (const trace::Value whole = runtime::storage_value(*output.impl()))
      seed.gradient.value = trace::after(std::move(seed.gradient.value), whole);
    seeds.push_back(std::move(seed));
  }
  return seeds;
}

autograd::BackwardOptions make_options(optional<bool> retain_graph, bool create_graph) {
  return {.retain_graph = retain_graph.value_or(create_graph),
          .create_graph = create_graph,
          .on_gradient = runtime::note_gradient};
}

}  // namespace

bool GradMode::is_enabled() { return grad_mode; }

void GradMode::set_enabled(bool enabled) { grad_mode = enabled; }

InferenceMode::InferenceMode(bool enabled) : grad_mode_(!enabled), previous_(std::exchange(inference_mode, enabled)) {}

InferenceMode::~InferenceMode() { inference_mode = previous_; }

bool InferenceMode::is_enabled() { return inference_mode; }

bool Tensor::requires_grad() const { return defined() && impl()->requires_grad(); }

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  impl()->set_requires_grad(requires_grad);
  return *this;
}

bool Tensor::is_leaf() const { return impl()->is_leaf(); }

void Tensor::backward(const Tensor& gradient, optional<bool> retain_graph, bool create_graph) const {
  autograd::backward({*this}, {gradient}, retain_graph, create_graph);
}

Tensor& Tensor::mutable_grad() const { return impl()->gradient(); }

std::shared_ptr<autograd::Node> Tensor::grad_fn() const {
  const trace::Ref<autograd::History> history = impl()->history();
  return history && !history->is_leaf() ? std::make_shared<autograd::Node>(name_of(*history)) : nullptr;
}

void Tensor::retain_grad() const { impl()->retain_grad(); }

bool Tensor::retains_grad() const { return impl()->retains_grad(); }

unsigned Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  const trace::Ref<autograd::History> history = impl()->history();
  WEFT_CHECK(history, "register_hook: the tensor does not require grad");
  return autograd::add_hook(*history, [hook = std::move(hook)](const Traced& gradient, bool create_graph) {
    const AutoGradMode mode(create_graph);
    const Tensor given = runtime::wrap(gradient);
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
  const trace::Ref<autograd::History> history = impl()->history();
  WEFT_CHECK(history && autograd::remove_hook(*history, position), "remove_hook: the tensor has no hook at position ",
             position);
}

const Tensor& Tensor::detach_() const {
  impl()->drop_history();
  return *this;
}

Tensor Tensor::detach() const { return impl()->detach(); }

void Tensor::set_data(const Tensor& source) const { impl()->set_data(*source.impl()); }

namespace autograd {

void backward(const variable_list& tensors, const variable_list& grad_tensors, optional<bool> retain_graph,
              bool create_graph) {
  accumulate_gradients(make_seeds("backward", tensors, grad_tensors, create_graph),
                       make_options(retain_graph, create_graph));
  runtime::note_end_of_backward();
}

variable_list grad(const variable_list& outputs, const variable_list& inputs, const variable_list& grad_outputs,
                   optional<bool> retain_graph, bool create_graph, bool allow_unused) {
  WEFT_CHECK(!inputs.empty(), "grad: the list of inputs is empty");
  std::vector<Ref<History>> targets;
  for (const Tensor& input : inputs) {
    targets.push_back(input.impl()->history());
    WEFT_CHECK(targets.back(), "grad: input ", targets.size() - 1, " does not require grad");
  }
  variable_list results;
  for (Traced& gradient : gradients(make_seeds("grad", outputs, grad_outputs, create_graph), targets,
                                    make_options(retain_graph, create_graph))) {
    WEFT_CHECK(gradient || allow_unused, "grad: the outputs do not depend on input ", results.size(),
               "; pass allow_unused if that is meant");
    results.push_back(gradient ? runtime::TensorImpl::make(std::move(gradient), {}, runtime::Due::at_end_of_step)
                               : Tensor());
  }
  runtime::note_end_of_backward();
  return results;
}

}  // namespace autograd
}  // namespace weft
