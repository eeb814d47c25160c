#include "weft/ops/normalization.hpp"

#include <limits>

#include "autograd/vjp.hpp"
#include "ops/moments.hpp"
#include "ops/reductions.hpp"
#include "weft/autograd.hpp"

namespace weft {
namespace {

using runtime::argument;
using runtime::DimSet;
using runtime::ScalarOp;
using runtime::Shape;
using runtime::shape_of;
using runtime::ShapeRef;
using runtime::Size;
using runtime::Variable;

constexpr ad::Vjp kNormalizationRule = ad::formula_rule("NormalizationBackward0");

// Makes values have a mean square of 1 over some dims, and perhaps a mean of 0.
class Standardiser {
 public:
  enum class Centre : uint8_t { mean, zero };

  struct Moments {
    Variable mean;
    Variable deviations;
    Variable variance;
    Variable scale;
  };

  Standardiser(const Variable& values, DimSet dims, Centre centre, double eps)
      : dims_(dims),
        centre_(centre),
        count_(
            runtime::size_argument(trace::numel(trace::reduced_shape(values.shape(), ~dims, false)), values.dtype())),
        eps_(argument(eps, values.dtype())) {}

  Moments moments(const Variable& values) const {
    Moments result;
    if (centre_ == Centre::mean) {
      const runtime::Moments central = runtime::moments_of(values, dims_, count_);
      result.mean = central.mean;
      result.deviations = values - central.mean;
      result.variance = central.squared_deviations / count_;
    } else {
      result.deviations = values;
      result.variance = mean_of(values * values);
    }
    result.scale = 1 / pointwise(ScalarOp::sqrt, result.variance + eps_);
    return result;
  }

  // The gradient's two sums share a pass. It records the moments again, and the planner finds that it has them.
  Variable standardised(const Variable& values, const Moments& known) const {
    const auto gradients = [self = *this](const ad::VjpContext& at, std::bitset<3> /*is_needed*/) {
      const Moments again = self.moments(at.saved[0]);
      const Variable result = again.deviations * again.scale;
      const Variable centred = again.mean ? at.gradient - self.mean_of(at.gradient) : at.gradient;
      return ad::Gradients{(centred - (result * self.mean_of(at.gradient * result))) * again.scale};
    };
    return with_formula(kNormalizationRule, known.deviations * known.scale, values, gradients);
  }
  Variable standardised(const Variable& values) const { return standardised(values, moments(values.detached())); }

  const Variable& count() const { return count_; }

 private:
  Variable mean_of(const Variable& values) const { return reduce(ScalarOp::add, values, dims_, true) / count_; }

  DimSet dims_;
  Centre centre_;
  Variable count_;
  Variable eps_;
};

// Reads an op's weight, bias and statistics, which all have one shape, and lines them up with its input.
class Parameters {
 public:
  Parameters(const char* op, const Tensor& input, ShapeRef shape, ShapeRef lined_up)
      : op_(op), input_(input), shape_(trace::to_shape(shape)), lined_up_(trace::to_shape(lined_up)) {}

  // Nothing if it is not given. As in PyTorch, float32 may go with a 16-bit input.
  Variable read(const char* role, const optional<Tensor>& parameter) const {
    if (!parameter || !parameter->defined()) return {};
    const ScalarType wide = runtime::compute_dtype(input_.dtype());
    WEFT_CHECK(runtime::may_equal(shape_of(*parameter), shape_), op_, ": for an input of shape ", input_.sizes(), ", ",
               role, " must have shape ", ShapeRef(shape_), ", but it has ", parameter->sizes());
    WEFT_CHECK(parameter->dtype() == input_.dtype() || parameter->dtype() == wide, op_, ": the input is ",
               dtype_name(input_.dtype()), ", but ", role, " is ", dtype_name(parameter->dtype()));
    runtime::check_same_device(op_, input_, *parameter);
    return reshape(cast(runtime::with_shape(op_, runtime::read(*parameter), shape_), wide), lined_up_);
  }

  // `order` is that of the result's dims in memory.
  Tensor finish(Variable result, const optional<Tensor>& weight, const optional<Tensor>& bias,
                IntArrayRef order) const {
    if (const Variable gain = read("weight", weight)) result = result * gain;
    if (const Variable shift = read("bias", bias)) result = result + shift;
    return runtime::TensorImpl::make(cast(result, input_.dtype()), order);
  }

 private:
  const char* op_;
  const Tensor& input_;
  Shape shape_;
  Shape lined_up_;
};

Parameters parameters_by_channel(const char* op, const Tensor& input, const Variable& values) {
  const Size& channels = values.shape()[1];
  return {op, input, channels, trace::with_extent(Shape(values.rank(), 1), 1, channels)};
}

Tensor normalise_last_dims(const char* op, Standardiser::Centre centre, const Tensor& input,
                           IntArrayRef normalized_shape, const optional<Tensor>& weight, const optional<Tensor>& bias,
                           double eps) {
  const trace::OpScope scope(op);
  const Shape last = runtime::requested_shape(op, normalized_shape);
  const int lead = static_cast<int>(input.dim() - std::ssize(last));
  WEFT_CHECK(!last.empty() && lead >= 0 && runtime::may_equal(shape_of(input).slice(lead), last), op,
             ": normalized_shape ", normalized_shape, " is not the end of the input's shape, ", input.sizes());
  Variable values = runtime::read_floating(op, input, input.dtype());
  for (int dim = lead; dim < values.rank(); ++dim) values = runtime::with_size(op, values, dim, last[dim - lead]);
  const Standardiser standardiser(values, trace::all_dims(values.rank()) & ~trace::all_dims(lead), centre, eps);
  // As in PyTorch, layer_norm's result is row-major whatever its input is.
  const runtime::Ints order = centre == Standardiser::Centre::mean ? runtime::Ints() : runtime::suggested_order(input);
  return Parameters(op, input, last, last).finish(standardiser.standardised(values), weight, bias, order);
}

Variable read_channels(const char* op, const Tensor& input) {
  WEFT_CHECK(input.dim() >= 2, op, ": the input must be [N, C, ...], but its shape is ", input.sizes());
  return runtime::read_floating(op, input, input.dtype());
}

// A batch that turns out empty has no statistics, and leaves the running ones as they are.
void move_towards(const Tensor& running, const Variable& old, const Variable& batch, const Variable& count,
                  double momentum) {
  const Variable moved = (old * argument(1 - momentum, old.dtype())) + (batch * argument(momentum, old.dtype()));
  const Variable kept = select(count == zero_like(count), old, moved).detached();
  const NoGradGuard no_grad;
  running.copy_(runtime::wrap(reshape(kept, {trace::numel(kept.shape())})));
}

}  // namespace

Tensor layer_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight,
                  const optional<Tensor>& bias, double eps, bool /*cudnn_enable*/) {
  return normalise_last_dims("layer_norm", Standardiser::Centre::mean, input, normalized_shape, weight, bias, eps);
}

Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight,
                optional<double> eps) {
  const double usual =
      input.dtype() == kFloat64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return normalise_last_dims("rms_norm", Standardiser::Centre::zero, input, normalized_shape, weight, nullopt,
                             eps.value_or(usual));
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  double eps, bool /*cudnn_enabled*/) {
  const char* const op = "group_norm";
  const trace::OpScope scope(op);
  Variable values = read_channels(op, input);
  const int64_t channels = input.size(1);
  WEFT_CHECK(num_groups > 0 && channels % num_groups == 0, op, ": the ", channels, " channels of shape ", input.sizes(),
             " cannot be divided into ", num_groups, " groups");
  WEFT_CHECK(trace::numel(shape_of(input).slice(1)) != 0, op, ": only the batch may be empty, but the shape is ",
             input.sizes());
  values = runtime::with_size(op, values, 1, channels);
  Shape grouped = trace::with_extent(values.shape(), 1, channels / num_groups);
  grouped.insert(grouped.begin() + 1, num_groups);
  trace::check_shape(op, grouped);
  const Variable groups = reshape(values, grouped);
  const DimSet dims = trace::all_dims(groups.rank()) & ~trace::all_dims(2);
  const Variable result = Standardiser(groups, dims, Standardiser::Centre::mean, eps).standardised(groups);
  return parameters_by_channel(op, input, values)
      .finish(reshape(result, values.shape()), weight, bias, runtime::suggested_order(input));
}

Tensor batch_norm(const Tensor& input, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  const optional<Tensor>& running_mean, const optional<Tensor>& running_var, bool training,
                  double momentum, double eps, bool /*cudnn_enabled*/) {
  const char* const op = "batch_norm";
  const trace::OpScope scope(op);
  // libtorch lets an empty vector through.
  if (input.dim() == 1 && shape_of(input)[0] == 0) return input.clone();
  const Variable values = read_channels(op, input);
  const Parameters parameters = parameters_by_channel(op, input, values);
  const Variable old_mean = parameters.read("running_mean", running_mean).detached();
  const Variable old_variance = parameters.read("running_var", running_var).detached();
  if (!training) {
    WEFT_CHECK(old_mean && old_variance, op, ": outside training, running_mean and running_var must be given");
    const Variable scale = 1 / pointwise(ScalarOp::sqrt, old_variance + argument(eps, values.dtype()));
    return parameters.finish((values - old_mean) * scale, weight, bias, runtime::suggested_order(input));
  }

  const DimSet dims = trace::all_dims(values.rank()) & ~trace::only_dim(1);
  const Standardiser standardiser(values, dims, Standardiser::Centre::mean, eps);
  const Standardiser::Moments moments = standardiser.moments(values.detached());
  Tensor result =
      parameters.finish(standardiser.standardised(values, moments), weight, bias, runtime::suggested_order(input));
  const Variable& count = standardiser.count();
  if (running_mean && old_mean) move_towards(*running_mean, old_mean, moments.mean, count, momentum);
  if (running_var && old_variance)
    move_towards(*running_var, old_variance, moments.variance * (count / (count - 1)), count, momentum);
  return result;
}

}  // namespace weft
