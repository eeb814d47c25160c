// autograd::Function: adapts a user's backward function, on Tensors, to the backward pass, on Variables.
#include "weft/custom_function.hpp"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <mutex>
#include <optional>

#include "autograd/callbacks.hpp"
#include "runtime/evaluation/sizes.hpp"
#include "runtime/tensor/arguments.hpp"
#include "runtime/tensor/devices.hpp"

namespace weft {
namespace runtime {
namespace {

using ad::GradNode;
using autograd::variable_list;

std::optional<size_t> position_in(const variable_list& list, const Tensor& tensor) {
  const auto found = std::ranges::find_if(list, [&](const Tensor& other) { return other.is_same(tensor); });
  if (found == list.end()) return std::nullopt;
  return found - list.begin();
}

}  // namespace

class CustomFunction final : public ad::CustomVjp, public std::enable_shared_from_this<CustomFunction> {
 public:
  CustomFunction(std::string name, autograd::detail::FunctionCall::Backward backward)
      : name_(std::move(name)), backward_(std::move(backward)) {}

  std::string name() const override { return name_; }
  autograd::AutogradContext& context() { return context_; }

  void add_argument(const Tensor& tensor) {
    is_tensor_.push_back(tensor.defined());
    if (!tensor.defined()) return;
    inputs_.emplace_back(Value(), GradMode::is_enabled() ? tensor.impl()->grad_node() : nullptr);
    input_devices_.push_back(device_of(tensor));
    context_.needs_input_grad_.push_back(inputs_.back().grad_node != nullptr);
  }

  variable_list finish(const variable_list& outputs) {
    const variable_list non_differentiable = std::exchange(context_.non_differentiable_, {});
    const variable_list dirty = std::exchange(context_.dirty_, {});
    for (const Tensor& tensor : dirty) {
      WEFT_CHECK(position_in(outputs, tensor), name_, ": a tensor that is marked dirty must be returned");
    }
    const Ref<GradNode> call =
        ad::requires_grad(inputs_) ? custom_grad_node(shared_from_this(), std::exchange(inputs_, {})) : nullptr;

    variable_list results;
    results.reserve(outputs.size());
    for (const Tensor& output : outputs) {
      Output& known = outputs_.emplace_back();
      if (output.defined()) {
        known = {
            .dtype = output.dtype(),
            .shape = trace::to_shape(shape_of(output)),
            .device = device_of(output),
            .has_grad_fn = call && isDifferentiableType(output.dtype()) && !position_in(non_differentiable, output)};
      }
      const Ref<GradNode> grad_node = known.has_grad_fn ? output_grad_node(call, results.size()) : nullptr;
      results.push_back(with_grad_fn(output, grad_node, position_in(dirty, output).has_value()));
    }
    if (call) save(outputs, dirty);
    return results;
  }

  ad::Gradients apply(const ad::VjpContext& request) override {
    // Backward passes on several threads may reach this node, and they share `context_`.
    const std::scoped_lock lock(mutex_);
    const AutoGradMode mode(request.create_graph);
    WEFT_CHECK(!was_released_, name_,
               ": an earlier pass through this graph freed its saved values; give that pass retain_graph");
    context_.needs_input_grad_.assign(request.is_needed.begin(), request.is_needed.end());
    variable_list returned;
    {
      const ScopedSavedTensors scope(context_.saved_, saved_tensors(request));
      returned = backward_(&context_, output_gradients(request));
    }
    if (!request.retain_graph && !saved_.empty()) {
      saved_.clear();
      was_released_ = true;
    }
    return input_gradients(returned, request);
  }

 private:
  struct Output {
    std::optional<ScalarType> dtype;  // None if the output is undefined.
    Shape shape;
    DeviceId device = trace::kHost;
    bool has_grad_fn = false;
  };

  // An output's GradNode owns this object, so a saved output is stored by position, to avoid a reference cycle.
  struct Saved {
    Variable variable;
    std::optional<size_t> output;
  };

  // Puts the saved tensors in the context only while backward runs, since their GradNodes may own the context.
  class ScopedSavedTensors {
   public:
    ScopedSavedTensors(variable_list& slot, variable_list tensors)
        : slot_(slot), before_(std::exchange(slot, std::move(tensors))) {}
    ScopedSavedTensors(const ScopedSavedTensors&) = delete;
    ScopedSavedTensors& operator=(const ScopedSavedTensors&) = delete;
    ~ScopedSavedTensors() { slot_ = std::move(before_); }

   private:
    variable_list& slot_;
    variable_list before_;
  };

  Ref<GradNode> output_grad_node(Ref<GradNode> call, size_t position) const {
    const Output& output = outputs_[position];
    return result_grad_node(std::move(call), position, output.dtype.value_or(kFloat32), output.shape);
  }

  // Returns a lazy copy of the output, so that an input which is returned as it is keeps its own grad_fn.
  Tensor with_grad_fn(const Tensor& output, const Ref<GradNode>& grad_node, bool is_dirty) const {
    if (!grad_node) return output.requires_grad() && !is_dirty ? output.detach() : output;
    const Variable result(output.impl()->read(false).value, grad_node);
    if (!is_dirty) return TensorImpl::make(result, memory_order(output));
    output.impl()->write(name_.c_str(), result, Write::update);
    return output;
  }

  void save(const variable_list& outputs, const variable_list& dirty) {
    for (const Tensor& tensor : std::exchange(context_.saved_, {})) {
      if (tensor.defined() && tensor.is_inference()) runtime::refuse_to_save("save_for_backward");
      Saved& saved = saved_.emplace_back();
      if (!tensor.defined()) continue;
      saved.variable = tensor.impl()->read(true);
      // An input that is also returned stays an input, unless the call has changed it.
      const std::optional<size_t> position = position_in(outputs, tensor);
      const bool is_input = saved.variable.grad_node && !position_in(dirty, tensor);
      if (position && outputs_[*position].has_grad_fn && !is_input)
        saved = {.variable = saved.variable.detached(), .output = position};
    }
  }

  variable_list saved_tensors(const ad::VjpContext& request) const {
    variable_list tensors;
    for (const auto& [variable, output] : saved_) {
      Tensor& tensor = tensors.emplace_back();
      if (!variable) continue;
      Ref<GradNode> grad_node = variable.grad_node;
      if (output && *output < request.results.size()) grad_node = request.results[*output].grad_node;
      if (output && !grad_node) grad_node = output_grad_node(&request.grad_node, *output);
      tensor = wrap(variable.detached());
      tensor.impl()->share_grad_fn(std::move(grad_node));
    }
    return tensors;
  }

  variable_list output_gradients(const ad::VjpContext& request) const {
    variable_list gradients;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      Variable gradient = request.gradient_of(i);
      const std::optional<ScalarType>& dtype = outputs_[i].dtype;
      if (!gradient && dtype && context_.materializes_)
        gradient = moved_to(outputs_[i].device, ad::zeros(*dtype, outputs_[i].shape));
      gradients.push_back(gradient ? wrap(std::move(gradient)) : Tensor());
    }
    return gradients;
  }

  ad::Gradients input_gradients(const variable_list& returned, const ad::VjpContext& request) const {
    // As in libtorch, undefined gradients may be left over.
    size_t count = returned.size();
    while (count > is_tensor_.size() && !returned[count - 1].defined()) --count;
    WEFT_CHECK(count == is_tensor_.size(), name_, ": backward returned ", returned.size(), " gradients for ",
               is_tensor_.size(), " arguments");
    ad::Gradients gradients;
    for (size_t argument = 0; argument < count; ++argument) {
      const Tensor& gradient = returned[argument];
      WEFT_CHECK(is_tensor_[argument] || !gradient.defined(), name_, ": backward returned a gradient for argument ",
                 argument, ", which is not a tensor");
      if (!is_tensor_[argument]) continue;
      const Ref<GradNode>& input = request.grad_node.operands[gradients.size()].grad_node;
      if (!input || !gradient.defined()) {
        gradients.emplace_back();
        continue;
      }
      // A number from the host may have joined work on a GPU.
      const DeviceId device = input_devices_[gradients.size()];
      if (device != device_of(gradient) && !input->shape.empty())
        trace::throw_mixed_devices(name_, device, device_of(gradient));
      gradients.push_back(moved_to(device, fitted(gradient, *input, argument)));
    }
    return gradients;
  }

  // As in libtorch, a broadcast is undone and the dtype is converted.
  Variable fitted(const Tensor& gradient, const GradNode& input, size_t argument) const {
    // For symbolic sizes, whether a dim was broadcast depends on their values.
    if (!trace::broadcasts_to(input.shape, shape_of(gradient))) {
      resolve(input.shape);
      resolve(shape_of(gradient));
    }
    WEFT_CHECK(trace::broadcasts_to(input.shape, shape_of(gradient)), name_, ": the gradient for argument ", argument,
               " has shape ", gradient.sizes(), ", but the argument has ", IntArrayRef(resolve(input.shape)));
    WEFT_CHECK(isDifferentiableType(gradient.dtype()) && gradient.is_complex() == isComplexType(input.op.dtype), name_,
               ": the gradient for argument ", argument, " is ", dtype_name(gradient.dtype()), ", but the argument is ",
               dtype_name(input.op.dtype));
    return cast(sum_to(read(gradient), input.shape), input.op.dtype);
  }

  std::string name_;
  autograd::detail::FunctionCall::Backward backward_;
  autograd::AutogradContext context_;
  std::vector<bool> is_tensor_;   // By argument.
  std::vector<Variable> inputs_;  // Until the call's GradNode takes them.
  std::vector<DeviceId> input_devices_;
  std::vector<Output> outputs_;
  std::vector<Saved> saved_;
  bool was_released_ = false;
  std::recursive_mutex mutex_;
};

}  // namespace runtime

namespace autograd {

bool AutogradContext::needs_input_grad(size_t input) const {
  WEFT_CHECK(input < needs_input_grad_.size(), "needs_input_grad: asked about input ", input, ", but the function has ",
             needs_input_grad_.size(), " tensor arguments");
  return needs_input_grad_[input];
}

namespace detail {

FunctionCall::FunctionCall(std::string name, Backward backward)
    : function_(std::make_shared<runtime::CustomFunction>(std::move(name), std::move(backward))) {}

void FunctionCall::add_tensor(const Tensor& tensor) { function_->add_argument(tensor); }

AutogradContext* FunctionCall::context() const { return &function_->context(); }

variable_list FunctionCall::finish(const variable_list& outputs) const { return function_->finish(outputs); }

std::string function_name(const std::type_info& type) {
  return str("CppNode<", boost::core::demangle(type.name()), '>');
}

}  // namespace detail
}  // namespace autograd
}  // namespace weft
