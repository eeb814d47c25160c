// Custom autograd functions. `forward` and `backward` record ordinary ops, so they fuse with the surrounding work.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/autograd.hpp"
#include "weft/ivalue.hpp"

namespace weft {
namespace runtime {
class CustomFunction;
}

namespace autograd {

/// What one call's `forward` hands to its `backward`.
class AutogradContext {
 public:
  /// `backward` sees these as they were when `forward` returned, however they change later. Some may be undefined.
  void save_for_backward(variable_list tensors) { saved_ = std::move(tensors); }
  variable_list get_saved_variables() const { return saved_; }

  /// Whether a gradient is wanted for this input. Only the tensor arguments that are defined are counted.
  bool needs_input_grad(size_t input) const;

  /// These outputs will not require grad.
  void mark_non_differentiable(const variable_list& outputs) { non_differentiable_ = outputs; }
  /// `forward` has changed these inputs in place, and returns them.
  void mark_dirty(const variable_list& inputs) { dirty_ = inputs; }
  /// Whether an output that no gradient reached gets zeros, which is the default, or an undefined tensor.
  void set_materialize_grads(bool materialize) { materializes_ = materialize; }

  /// For anything else. A tensor here is a plain handle: it shows later changes, and backward does not free it.
  std::unordered_map<std::string, IValue> saved_data;

 private:
  friend runtime::CustomFunction;

  variable_list saved_;
  variable_list non_differentiable_;
  variable_list dirty_;
  std::vector<bool> needs_input_grad_;
  bool materializes_ = true;
};

namespace detail {

/// One call of a custom function, from its arguments to its outputs.
class FunctionCall {
 public:
  using Backward = std::function<variable_list(AutogradContext*, variable_list)>;

  FunctionCall(std::string name, Backward backward);

  template <class T>
  void add_argument(const T& argument) {
    if constexpr (std::is_same_v<T, Tensor>) {
      add_tensor(argument);
    } else if constexpr (std::is_same_v<T, optional<Tensor>>) {
      add_tensor(argument.value_or(Tensor()));
    } else if constexpr (std::is_same_v<T, TensorList> || std::is_same_v<T, variable_list>) {
      for (const Tensor& tensor : argument) add_tensor(tensor);
    } else {
      add_tensor(Tensor());
    }
  }

  AutogradContext* context() const;

  /// Attaches the outputs to the autograd graph.
  variable_list finish(const variable_list& outputs) const;

 private:
  void add_tensor(const Tensor& tensor);

  std::shared_ptr<runtime::CustomFunction> function_;
};

std::string function_name(const std::type_info& type);

}  // namespace detail

/// Derive `T` from this, give it two static functions, and call `T::apply(arguments...)`.
///
///     struct Cube : Function<Cube> {
///       static Tensor forward(AutogradContext* context, const Tensor& x) {
///         context->save_for_backward({x});
///         return x * x * x;
///       }
///       static variable_list backward(AutogradContext* context, variable_list gradients) {
///         return {gradients[0] * 3 * context->get_saved_variables()[0].square()};
///       }
///     };
///
/// `forward` returns a `Tensor` or a `variable_list`. `backward` returns a gradient for each argument, and for each
/// tensor of a list; it is undefined for an argument that is not a tensor, and may be for any other.
template <class T>
struct Function {  // NOLINT(bugprone-crtp-constructor-accessibility): it is never constructed.
  template <class... Arguments>
  static auto apply(Arguments&&... arguments) {
    // Never destroyed, since a static object's destructor may call this.
    static const auto* const name = new std::string(detail::function_name(typeid(T)));
    detail::FunctionCall call(*name, &T::backward);
    (call.add_argument(arguments), ...);
    const auto outputs = [&] {
      const NoGradGuard no_grad;
      return T::forward(call.context(), std::forward<Arguments>(arguments)...);
    }();
    if constexpr (std::is_same_v<decltype(outputs), const Tensor>) {
      return Tensor(call.finish({outputs}).front());
    } else {
      return call.finish(outputs);
    }
  }
};

}  // namespace autograd
}  // namespace weft
