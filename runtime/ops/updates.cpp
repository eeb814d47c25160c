#include "weft/ops/updates.hpp"

#include "runtime/ops/agreement.hpp"
#include "runtime/ops/arguments.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using runtime::argument;
using runtime::ScalarOp;
using runtime::shape_of;
using runtime::Traced;

constexpr const char* kAdam = "adam_update_";

// It serves every parameter of one dtype and device, so that they share its numbers.
class AdamFormula {
 public:
  AdamFormula(const Tensor& parameter, const AdamFactors& factors, const Operand& rate, const Operand& eps)
      : dtype_(runtime::compute_dtype(parameter.dtype())),
        device_(runtime::device_of(parameter)),
        beta1_(argument(factors.beta1, dtype_)),
        rest1_(argument(1 - factors.beta1, dtype_)),
        beta2_(argument(factors.beta2, dtype_)),
        rest2_(argument(1 - factors.beta2, dtype_)),
        penalty_(factors.penalty == 0 ? Traced() : argument(factors.penalty, dtype_)),
        kept_(factors.decay == 0 ? Traced() : argument(1 - factors.decay, dtype_)),
        rate_(number(rate)),
        eps_(number(eps)) {}

  bool serves(const Tensor& parameter) const {
    return runtime::compute_dtype(parameter.dtype()) == dtype_ && runtime::device_of(parameter) == device_;
  }

  void update(const AdamTensors& own) const {
    const auto read = [&](const Tensor& tensor) {
      WEFT_CHECK(tensor.defined(), kAdam, ": a gradient or a mean is an undefined tensor");
      WEFT_CHECK(runtime::may_equal(shape_of(tensor), shape_of(own.parameter)), kAdam, ": a parameter has shape ",
                 own.parameter.sizes(), ", but its gradient or state has ", tensor.sizes());
      runtime::check_floating(kAdam, tensor.dtype());
      return cast(runtime::with_shape(kAdam, tensor.impl()->read(false), shape_of(own.parameter)), dtype_);
    };
    const auto write = [](const Tensor& tensor, const Traced& value) {
      tensor.impl()->write(kAdam, runtime::with_shape(kAdam, cast(value, tensor.dtype()), shape_of(tensor)));
    };
    const Traced parameter = read(own.parameter);
    const Traced gradient = penalty_ ? read(own.gradient) + (penalty_ * parameter) : read(own.gradient);
    const Traced mean = (read(own.mean) * beta1_) + (gradient * rest1_);
    const Traced latest = (read(own.mean_square) * beta2_) + (rest2_ * gradient * gradient);
    const bool keeps_largest = own.largest_mean_square.defined();
    const Traced square = keeps_largest ? pointwise(ScalarOp::max, read(own.largest_mean_square), latest) : latest;
    const Traced step = rate_ * mean / (pointwise(ScalarOp::sqrt, square) + eps_);
    const Traced moved = (kept_ ? parameter * kept_ : parameter) - step;
    own.parameter.impl()->check_write(kAdam, false);
    write(own.mean, mean);
    write(own.mean_square, latest);
    if (keeps_largest) write(own.largest_mean_square, square);
    write(own.parameter, moved);
  }

 private:
  Traced number(const Operand& operand) const {
    const Tensor* const tensor = operand.tensor();
    if (tensor == nullptr) return argument(operand.scalar(), dtype_);
    WEFT_CHECK(tensor->dim() == 0, kAdam, ": the rate and eps must have rank 0, but one has shape ", tensor->sizes());
    return cast(runtime::as_operand(kAdam, device_, tensor->impl()->read(false)), dtype_);
  }

  ScalarType dtype_;
  trace::DeviceId device_;
  Traced beta1_, rest1_, beta2_, rest2_, penalty_, kept_, rate_, eps_;
};

}  // namespace

void adam_update_(ArrayRef<AdamTensors> tensors, const AdamFactors& factors, const Operand& rate, const Operand& eps) {
  const NoGradGuard no_grad;
  optional<AdamFormula> formula;
  for (const AdamTensors& own : tensors) {
    runtime::check_floating(kAdam, own.parameter.dtype());
    if (!formula || !formula->serves(own.parameter)) formula.emplace(own.parameter, factors, rate, eps);
    formula->update(own);
  }
}

}  // namespace weft
