// layer_norm, rms_norm, group_norm and batch_norm, which share one Operator.
#include "weft/ops/normalization.hpp"

#include <functional>
#include <limits>

#include "kernels/memory.hpp"
#include "ops/autocast.hpp"
#include "ops/moments.hpp"
#include "ops/operator.hpp"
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

Variable count_of(const Variable& values, DimSet dims) {
  return runtime::size_argument(trace::numel(trace::reduced_shape(values.shape(), ~dims, false)), values.dtype());
}

struct NormalizationForm {
  enum class Kind : uint8_t { layer, rms, group, batch };

  Kind kind = Kind::layer;
  DimSet dims = 0;     // The reduced dims. A group norm's are those after the channels.
  int64_t groups = 0;  // These two are a group norm's.
  int64_t channels = 0;
  bool has_weight = false;
  bool has_bias = false;
};

// The elements that are standardised together.
struct Population {
  DimSet dims = 0;
  int64_t groups = 0;
  bool is_on_gpu = false;

  // A group's sum is taken by channels first, and is then repeated for each. So every pass over the values has vectors
  // as long as they have channels, even if those are last in memory and a group has only a few.
  Variable sum(const Variable& terms) const {
    Variable sums = dims == 0 ? terms : reduce(ScalarOp::add, terms, dims, true);
    if (groups == 0) return sums;
    const Shape grouped{sums.shape()[0], groups, sums.shape()[1].constant() / groups};
    return reshape(ad::expand(reduce(ScalarOp::add, reshape(sums, grouped), trace::only_dim(2), true), grouped),
                   sums.shape());
  }

  Variable count(const Variable& values) const {
    const Size in_dims = trace::numel(trace::reduced_shape(values.shape(), ~dims, false));
    return runtime::size_argument(groups == 0 ? in_dims : in_dims * (values.shape()[1].constant() / groups),
                                  values.dtype());
  }

  // On a GPU, dividing a finished sum would take a launch of its own.
  Variable mean(const Variable& terms) const {
    return is_on_gpu ? sum(terms * (1 / count(terms))) : sum(terms) / count(terms);
  }

  // On a GPU the first pass cannot fuse with the convolution before it, so a batch norm's reads only a part of the
  // batch. The mean of one part in n lies within sqrt(n) standard deviations of the whole's, so that loses at most
  // log2(n) bits of the variance, and none if the examples are alike.
  runtime::Moments moments(const Variable& values) const {
    constexpr int64_t kParts = 16;
    const bool is_sampled = is_on_gpu && trace::contains(dims, 0) && values.shape()[0].is_constant() &&
                            values.shape()[0].constant() >= kParts;
    const Variable sample =
        is_sampled
            ? piece(values, {.dim = 0, .start = 0, .length = kernels::ceil_div(values.shape()[0].constant(), kParts)})
            : values;
    return runtime::moments_of(values, std::bind_front(&Population::sum, *this), count(values), mean(sample));
  }
};

// The standardised values are `deviations * scale`. They have a mean square of 1, and a mean of 0 if centred.
struct Standardised {
  Standardised(const Variable& values, const Variable& eps, const Population& population, bool is_centred)
      : deviations(values) {
    Variable variance;
    if (is_centred) {
      const runtime::Moments moments = population.moments(values);
      deviations = values - moments.mean;
      variance = moments.squared_deviations / population.count(values);
    } else {
      variance = population.mean(values * values);
    }
    scale = 1 / pointwise(ScalarOp::sqrt, variance + eps);
  }

  Variable deviations;
  Variable scale;
};

DimSet dims_after_channels(int rank) { return trace::all_dims(rank) & ~trace::all_dims(2); }

// The closed-form VJP, whose two sums share one pass over the data. It records the moments again instead of saving
// them, and common-subexpression elimination merges them with the forward pass's. The operands are the values and eps,
// and the attribute is the dims, or else the groups.
template <bool kIsCentred, bool kIsGrouped, bool kIsOnGpu>
ad::Gradients standardise_gradients(const ad::VjpContext& at) {
  const Population population{
      .dims = kIsGrouped ? dims_after_channels(at.gradient.rank()) : static_cast<DimSet>(at.attribute()),
      .groups = kIsGrouped ? at.attribute() : 0,
      .is_on_gpu = kIsOnGpu};
  const Standardised again(at.saved[0], at.saved[1], population, kIsCentred);
  const Variable result = again.deviations * again.scale;
  const Variable centred = kIsCentred ? at.gradient - population.mean(at.gradient) : at.gradient;
  return (centred - (result * population.mean(at.gradient * result))) * again.scale;
}

// For the CPU, and for a GPU.
template <bool kIsCentred, bool kIsGrouped = false>
constexpr std::array<ad::Vjp, 2> kStandardise{
    {{.saved = {.operands = 0b11}, .apply = standardise_gradients<kIsCentred, kIsGrouped, false>},
     {.saved = {.operands = 0b11}, .apply = standardise_gradients<kIsCentred, kIsGrouped, true>}}};

// The operands are the values, eps, and the weight and bias if there are any. The last two broadcast.
class Normalization final : public ops::Operator {
 public:
  using Kind = NormalizationForm::Kind;

  explicit Normalization(const NormalizationForm& form) : form_(form) {}

  std::string name() const override {
    constexpr std::array kNames{"layer_norm", "rms_norm", "group_norm", "batch_norm"};
    return kNames.at(static_cast<size_t>(form_.kind));
  }
  trace::Cost cost() const override { return trace::Cost::cheap; }

  ops::Attributes attributes() const override {
    return {{"kind", static_cast<int64_t>(form_.kind)},
            {"dim_mask", form_.dims},
            {"groups", form_.groups, form_.channels},
            {"affine", form_.has_weight, form_.has_bias}};
  }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    for (size_t i = 2; i < rule.operand_count(); ++i) rule.broadcast(rule.shape(i), rule.shape(0));
    for (size_t i = 0; i < rule.operand_count() && form_.kind == Kind::group; ++i) {
      if (i != 1) rule.equal(rule.shape(i)[1], form_.channels);
    }
    return {rule.type(0)};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const bool is_centred = form_.kind != Kind::rms;
    const bool is_on_gpu = call.target().is_cuda();
    const Standardised parts(call[0].detached(), call[1], {form_.dims, form_.groups, is_on_gpu}, is_centred);
    const auto& ungrouped = is_centred ? kStandardise<true> : kStandardise<false>;
    Variable result = with_vjp((form_.groups == 0 ? ungrouped : kStandardise<true, true>).at(is_on_gpu ? 1 : 0),
                               parts.deviations * parts.scale, {call[0], call[1]},
                               static_cast<int32_t>(form_.groups == 0 ? form_.dims : form_.groups));
    if (form_.has_weight) result = result * call[2];
    if (form_.has_bias) result = result + call.operands.back();
    return {result};
  }

 private:
  NormalizationForm form_;
};

// Returns the mean and the unbiased variance of its operand, for a batch norm's running statistics.
// Common-subexpression elimination merges these sums with the norm's own.
class BatchStatistics final : public ops::Operator {
 public:
  std::string name() const override { return "batch_norm_statistics"; }
  ops::Attributes attributes() const override { return {}; }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    const trace::ValueType type{.dtype = rule.type(0).dtype,
                                .shape = trace::reduced_shape(rule.shape(0), ~trace::only_dim(1), true)};
    return {type, type};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const DimSet dims = trace::all_dims(call[0].rank()) & ~trace::only_dim(1);
    const Variable count = count_of(call[0], dims);
    const runtime::Moments moments = Population{.dims = dims, .is_on_gpu = call.target().is_cuda()}.moments(call[0]);
    return {moments.mean, moments.squared_deviations / count * (count / (count - 1))};
  }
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
  Tensor normalise(const Variable& values, NormalizationForm form, const optional<Tensor>& weight,
                   const optional<Tensor>& bias, double eps, IntArrayRef order) const {
    ops::Variables operands{values, argument(eps, values.dtype())};
    const auto add = [&](Variable parameter) { return parameter && operands.emplace_back(std::move(parameter)); };
    form.has_weight = add(read("weight", weight));
    form.has_bias = add(read("bias", bias));
    return finish(ops::call<Normalization>(operands, form).front(), order);
  }

  Tensor finish(const Variable& result, IntArrayRef order) const {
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

Tensor normalise_last_dims(const char* op, Normalization::Kind kind, const Tensor& input, IntArrayRef normalized_shape,
                           const optional<Tensor>& weight, const optional<Tensor>& bias, double eps) {
  const trace::OpScope scope(op);
  const Shape last = runtime::requested_shape(op, normalized_shape);
  const int lead = static_cast<int>(input.dim() - std::ssize(last));
  WEFT_CHECK(!last.empty() && lead >= 0 && runtime::may_equal(shape_of(input).slice(lead), last), op,
             ": normalized_shape ", normalized_shape, " is not the end of the input's shape, ", input.sizes());
  Variable values = runtime::read_floating(op, input, input.dtype());
  for (int dim = lead; dim < values.rank(); ++dim) values = runtime::with_size(op, values, dim, last[dim - lead]);
  const NormalizationForm form{.kind = kind, .dims = trace::all_dims(values.rank()) & ~trace::all_dims(lead)};
  // As in PyTorch, layer_norm's result is row-major whatever its input is.
  const runtime::Ints order = kind == Normalization::Kind::layer ? runtime::Ints() : runtime::suggested_order(input);
  return Parameters(op, input, last, last).normalise(values, form, weight, bias, eps, order);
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
  WEFT_AUTOCAST(Tensor, "layer_norm", layer_norm, input, normalized_shape, weight, bias, eps)
  return normalise_last_dims("layer_norm", Normalization::Kind::layer, input, normalized_shape, weight, bias, eps);
}

Tensor rms_norm(const Tensor& input, IntArrayRef normalized_shape, const optional<Tensor>& weight,
                optional<double> eps) {
  WEFT_AUTOCAST(Tensor, "rms_norm", rms_norm, input, normalized_shape, weight, eps)
  const double usual =
      input.dtype() == kFloat64 ? std::numeric_limits<double>::epsilon() : std::numeric_limits<float>::epsilon();
  return normalise_last_dims("rms_norm", Normalization::Kind::rms, input, normalized_shape, weight, nullopt,
                             eps.value_or(usual));
}

Tensor group_norm(const Tensor& input, int64_t num_groups, const optional<Tensor>& weight, const optional<Tensor>& bias,
                  double eps, bool /*cudnn_enabled*/) {
  WEFT_AUTOCAST(Tensor, "group_norm", group_norm, input, num_groups, weight, bias, eps)
  const char* const op = "group_norm";
  const trace::OpScope scope(op);
  Variable values = read_channels(op, input);
  const int64_t channels = input.size(1);
  WEFT_CHECK(num_groups > 0 && channels % num_groups == 0, op, ": the ", channels, " channels of shape ", input.sizes(),
             " cannot be divided into ", num_groups, " groups");
  WEFT_CHECK(trace::numel(shape_of(input).slice(1)) != 0, op, ": only the batch may be empty, but the shape is ",
             input.sizes());
  values = runtime::with_size(op, values, 1, channels);
  WEFT_CHECK(num_groups <= INT32_MAX, op, ": ", num_groups, " groups are too many");
  const NormalizationForm form{.kind = Normalization::Kind::group,
                               .dims = dims_after_channels(values.rank()),
                               .groups = num_groups,
                               .channels = channels};
  return parameters_by_channel(op, input, values)
      .normalise(values, form, weight, bias, eps, runtime::suggested_order(input));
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
    Variable result = (values - old_mean) * scale;
    if (const Variable gain = parameters.read("weight", weight)) result = result * gain;
    if (const Variable shift = parameters.read("bias", bias)) result = result + shift;
    return parameters.finish(result, runtime::suggested_order(input));
  }

  const DimSet dims = trace::all_dims(values.rank()) & ~trace::only_dim(1);
  Tensor result = parameters.normalise(values, {.kind = Normalization::Kind::batch, .dims = dims}, weight, bias, eps,
                                       runtime::suggested_order(input));
  if (!old_mean && !old_variance) return result;
  const ops::Variables batch = ops::call<BatchStatistics>({values.detached()});
  const Variable count = count_of(values, dims);
  if (running_mean && old_mean) move_towards(*running_mean, old_mean, batch[0], count, momentum);
  if (running_var && old_variance) move_towards(*running_var, old_variance, batch[1], count, momentum);
  return result;
}

}  // namespace weft
