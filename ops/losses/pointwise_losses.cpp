// Losses that compare an input with its target element by element.
#include "autograd/vjp.hpp"
#include "ops/activations.hpp"
#include "ops/elementwise.hpp"
#include "ops/losses.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using ad::constant;

// `formula` takes the input and the target, which broadcast, in the compute dtype.
template <class Formula>
Tensor loss_of(const char* op, const Tensor& input, const Tensor& target, int64_t reduction, const Formula& formula) {
  const Operand first(input);
  const Operand second(target);
  const runtime::Elementwise common(op, runtime::Promotion::only_float, {&first, &second});
  const Variable losses = formula(common(first), common(second));
  if (reduction == Reduction::None) return common.finish(losses);
  return wrap(cast(runtime::combine_evenly(op, reduction, losses), common.dtype()));
}

// Nothing if it is not given.
Variable read_weight(const char* op, const optional<Tensor>& weight, const Tensor& input, const Variable& losses) {
  if (!weight || !weight->defined()) return {};
  WEFT_CHECK(runtime::may_broadcast_to(shape_of(*weight), losses.shape()), op, ": a weight of shape ", weight->sizes(),
             " does not broadcast to the input's, ", input.sizes());
  const Variable elements = runtime::as_operand(op, runtime::device_of(input), read(*weight).detached());
  return cast(runtime::fitted_to_broadcast(op, elements, losses.shape()), losses.dtype());
}

Variable weighted(const char* op, const optional<Tensor>& weight, const Tensor& input, const Variable& losses) {
  const Variable factors = read_weight(op, weight, input, losses);
  return factors ? losses * factors : losses;
}

void check_same_shape(const char* op, const Tensor& input, const Tensor& target) {
  WEFT_CHECK(runtime::may_equal(shape_of(input), shape_of(target)), op, ": the input has shape ", input.sizes(),
             ", but the target has ", target.sizes());
}

// 0.5 * error² / divisor up to `knee`, and beyond it a line with the given `slope`, which is knee / divisor. A NaN
// takes the quadratic branch, so its gradient is NaN. Where that branch is not taken it is fed zeros, since an overflow
// would make its gradient 0 * inf.
Variable huber(const Variable& error, const Variable& knee, const Variable& divisor, const Variable& slope) {
  const Variable size = pointwise(ScalarOp::abs, error);
  const Variable is_far = knee <= size;
  const Variable near = zero_where(is_far, error);
  return select(is_far, (size - (knee * 0.5)) * slope, near * near * 0.5 / divisor);
}

Variable floored_log(const Variable& logarithm) {
  return pointwise(ScalarOp::max, logarithm, constant(logarithm.dtype(), -100));
}

// The lower limits are PyTorch's. They keep the loss and gradient finite when p is exactly 0 or 1 and wrong.
Variable cross_entropy_of(const Variable& p, const Variable& target) {
  constexpr auto kGradients = [](const ad::VjpContext& at) {
    const Variable& saved = at.saved[0];
    const Variable spread = pointwise(ScalarOp::max, (1 - saved) * saved, constant(saved.dtype(), 1e-12));
    ad::Gradients result{sum_to(at.gradient * (saved - at.saved[1]) / spread, saved.shape())};
    if (at.is_needed[1]) {
      const Variable odds = pointwise(ScalarOp::log1p, -saved) - pointwise(ScalarOp::log, saved);
      result.push_back(sum_to(at.gradient * odds, at.saved[1].shape()));
    }
    return result;
  };
  static constexpr ad::Vjp kVjp{
      .saved = {.operands = 0b11}, .apply = kGradients, .name = "BinaryCrossEntropyBackward0"};
  const Variable checked = runtime::depending_on(
      p.detached(), runtime::check_reals({p, target}, 0, 1, "binary_cross_entropy",
                                         "an element of the input or the target is not from 0 to 1"));
  const Variable y = target.detached();
  const Variable losses = ((y - 1) * floored_log(pointwise(ScalarOp::log1p, -checked))) -
                          (y * floored_log(pointwise(ScalarOp::log, checked)));
  return with_vjp(kVjp, losses, {Variable(checked.value, p.grad_node), target});
}

}  // namespace

Tensor native::mse_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  runtime::check_can_save("mse_loss", &input, &target);
  return loss_of("mse_loss", input, target, reduction, [](const Variable& x, const Variable& y) {
    const Variable error = x - y;
    return error * error;
  });
}

Tensor native::l1_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  return loss_of("l1_loss", input, target, reduction,
                 [](const Variable& x, const Variable& y) { return pointwise(ScalarOp::abs, x - y); });
}

Tensor native::smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta) {
  WEFT_CHECK(beta >= 0, "smooth_l1_loss: beta must be at least 0, but it is ", beta);
  return loss_of("smooth_l1_loss", input, target, reduction, [&](const Variable& x, const Variable& y) {
    const Variable knee = argument(beta, x.dtype());
    return huber(x - y, knee, knee, constant(x.dtype(), 1));
  });
}

Tensor native::huber_loss(const Tensor& input, const Tensor& target, int64_t reduction, double delta) {
  WEFT_CHECK(delta > 0, "huber_loss: delta must be above 0, but it is ", delta);
  return loss_of("huber_loss", input, target, reduction, [&](const Variable& x, const Variable& y) {
    const Variable knee = argument(delta, x.dtype());
    return huber(x - y, knee, constant(x.dtype(), 1), knee);
  });
}

Tensor native::binary_cross_entropy(const Tensor& input, const Tensor& target, const optional<Tensor>& weight,
                                    int64_t reduction) {
  const char* const op = "binary_cross_entropy";
  // As in libtorch, dims of size 1 are passed over.
  if (!runtime::may_equal(shape_of(input), shape_of(target)) && input.squeeze().sizes() == target.squeeze().sizes())
    return weft::binary_cross_entropy(input, target.reshape_as(input), weight, reduction);
  check_same_shape(op, input, target);
  return loss_of(op, input, target, reduction, [&](const Variable& p, const Variable& y) {
    return weighted(op, weight, input, cross_entropy_of(p, y));
  });
}

Tensor native::binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                                const optional<Tensor>& weight, const optional<Tensor>& pos_weight,
                                                int64_t reduction) {
  const char* const op = "binary_cross_entropy_with_logits";
  check_same_shape(op, input, target);
  return loss_of(op, input, target, reduction, [&](const Variable& x, const Variable& y) {
    // The loss is a linear term for each sign of x, plus log(1 + exp(-|x|)). In this form the gradient of a confident,
    // correct answer comes from the logarithm alone, rather than from subtracting two numbers near 1.
    const Variable is_negative = x < zero_like(x);
    const Variable boost = read_weight(op, pos_weight, input, x);
    const Variable line = x * select(is_negative, boost ? -(y * boost) : -y, 1 - y);
    const Variable tail = -runtime::log_of_sigmoid(select(is_negative, -x, x));
    return weighted(op, weight, input, line + (boost ? tail * (((boost - 1) * y) + 1) : tail));
  });
}

Tensor native::kl_div(const Tensor& input, const Tensor& target, int64_t reduction, bool log_target) {
  return loss_of("kl_div", input, target, reduction, [&](const Variable& x, const Variable& y) {
    if (log_target) return pointwise(ScalarOp::exp, y) * (y - x);
    return zero_where(y == zero_like(y), y * pointwise(ScalarOp::log, y)) - (y * x);
  });
}

}  // namespace weft
