// Classification losses: nll_loss and cross_entropy.
#include "autograd/vjp.hpp"
#include "ops/losses.hpp"
#include "ops/native.hpp"
#include "ops/operator.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::along_dim;
using runtime::combine;
using runtime::combine_evenly;
using runtime::may_equal;
using runtime::size_argument;
using runtime::sum_all;

int class_dim(int rank) { return rank == 1 ? 0 : 1; }

Shape samples_of(ShapeRef scores) {
  return trace::reduced_shape(scores, trace::only_dim(class_dim(trace::rank(scores))), false);
}

Variable sum_classes(const Variable& values) {
  return reduce(ScalarOp::add, values, trace::only_dim(class_dim(values.rank())), false);
}

// Its operands are the weighted scores, the labels and the ignored label. Then come the weights, if there are any, and
// with smoothing, the label's share of a loss and each class's.
class NllLoss final : public ops::Operator {
 public:
  struct Form {
    int64_t reduction = Reduction::Mean;
    bool has_weights = false;
    bool is_smoothed = false;
    // Read only the label's score. Otherwise the label is compared with each class, which fuses with a softmax.
    bool gathers = false;
    ScalarType counting_dtype = kInt64;
  };

  explicit NllLoss(const Form& form) : form_(form) {}

  std::string name() const override { return "nll_loss"; }

  ops::Attributes attributes() const override {
    return {{"reduction", form_.reduction},
            {"has_weights", form_.has_weights},
            {"is_smoothed", form_.is_smoothed},
            {"gathers", form_.gathers},
            {"has_many_classes", form_.counting_dtype == kInt64}};
  }

  ops::ValueTypes shape_rule(const ops::ShapeRule& rule) const override {
    Shape samples = samples_of(rule.shape(0));
    rule.same(rule.shape(1), samples);
    if (form_.has_weights) rule.broadcast(rule.shape(3), rule.shape(0));
    return {{.dtype = rule.type(0).dtype, .shape = form_.reduction == Reduction::None ? std::move(samples) : Shape()}};
  }

  ops::Variables decompose(const ops::Call& call) const override {
    const Variable scores = piecewise_linear_input(call[0]);
    const int dim = class_dim(scores.rank());
    const Shape& samples = call[1].shape();
    const Variable labels = reshape(call[1], trace::with_extent(scores.shape(), dim, 1));
    const Variable is_ignored = labels == call[2];
    const ScalarType narrow = form_.counting_dtype;
    const Variable is_label = select(is_ignored, ad::constant(narrow, -1), cast(labels, narrow)) ==
                              along_dim(Variable(trace::iota(narrow, scores.shape()[dim])), dim, scores.rank());
    Variable losses =
        form_.gathers ? -reshape(zero_where(is_ignored, gather(scores, dim, zero_where(is_ignored, labels))), samples)
                      : -sum_classes(only_where(is_label, scores));
    if (form_.is_smoothed) {
      const Variable spread = zero_where(reshape(is_ignored, samples), sum_classes(scores));
      losses = (losses * call[call.operands.size() - 2]) - (spread * call.operands.back());
    }
    const auto total_weight = [&] {
      return sum_all(form_.has_weights ? only_where(is_label, call[3]) : cast(~is_ignored, scores.dtype()));
    };
    return {combine("nll_loss", form_.reduction, losses, total_weight)};
  }

 private:
  Form form_;
};

// Log-probabilities, with their classes along one dim, and a weight for each class.
class ClassScores {
 public:
  ClassScores(const char* op, const Tensor& scores, const optional<Tensor>& weight)
      : op_(op),
        dtype_(scores.dtype()),
        dim_(class_dim(static_cast<int>(scores.dim()))),
        classes_(shape_of(scores)[dim_]),
        scores_(cast(read(scores), runtime::compute_dtype(dtype_))) {
    if (!weight || !weight->defined()) return;
    WEFT_CHECK(weight->dim() == 1 && may_equal(shape_of(*weight)[0], classes_), op, ": there are ", classes_,
               " classes, but the weight has shape ", weight->sizes());
    weights_ = along_dim(cast(runtime::with_size(op, read(*weight).detached(), 0, classes_), scores_.dtype()), dim_,
                         scores_.rank());
    scores_ = scores_ * weights_;
  }

  Tensor loss_of_labels(const Tensor& target, int64_t reduction, int64_t ignore_index, double smoothing) const {
    const Shape samples = samples_of(scores_.shape());
    if (samples.empty() && target.dim() == 1 && may_equal(shape_of(target)[0], 1))
      return loss_of_labels(target.reshape({}), reduction, ignore_index, smoothing);
    WEFT_CHECK(may_equal(shape_of(target), samples), op_, ": an input of shape ",
               IntArrayRef(runtime::resolve(scores_.shape())), " needs a target of shape ",
               IntArrayRef(runtime::resolve(samples)), ", but got ", target.sizes());
    WEFT_CHECK(target.dtype() == kInt64 || target.dtype() == kUInt8, op_, ": the target must be int64, but it is ",
               dtype_name(target.dtype()));
    runtime::check_reduction(op_, reduction);
    ops::Variables operands{scores_};
    operands.push_back(runtime::with_shape(
        op_, runtime::checked_index(op_, target, classes_, /*allows_negative=*/false, ignore_index), samples));
    operands.push_back(argument(ignore_index, kInt64));
    if (weights_) operands.push_back(weights_);
    if (smoothing > 0) {
      operands.push_back(number(1 - smoothing));
      operands.push_back(share_of(smoothing));
    }
    // Scores that are in memory have nothing to fuse with, so only those of the labels are read.
    const NllLoss::Form form{.reduction = reduction,
                             .has_weights = static_cast<bool>(weights_),
                             .is_smoothed = smoothing > 0,
                             .gathers = is_ready(scores_.value) && is_at_most(1, classes_),
                             .counting_dtype = runtime::counting_dtype(classes_)};
    return wrap(cast(std::move(ops::call<NllLoss>(operands, form).front()), dtype_));
  }

  Tensor loss_of_probabilities(const Tensor& target, int64_t reduction, double smoothing) const {
    WEFT_CHECK(target.is_floating_point(), op_, ": a target in the input's shape must hold probabilities, but it is ",
               dtype_name(target.dtype()));
    const ScalarType result = promoteTypes(dtype_, target.dtype());
    const ScalarType wide = runtime::compute_dtype(result);
    Variable probabilities = cast(runtime::with_shape(op_, read(target), scores_.shape()), wide);
    if (smoothing > 0)
      probabilities = (probabilities * argument(1 - smoothing, wide)) + cast(share_of(smoothing), wide);
    return wrap(cast(combine_evenly(op_, reduction, -sum_classes(cast(scores_, wide) * probabilities)), result));
  }

 private:
  Variable number(double value) const { return argument(value, scores_.dtype()); }

  // `whole` divided by the number of classes.
  Variable share_of(double whole) const {
    if (classes_.is_constant()) return number(whole / static_cast<double>(classes_.constant()));
    return cast(argument(whole, kFloat64) / size_argument(classes_, kFloat64), scores_.dtype());
  }

  const char* op_;
  ScalarType dtype_;
  int dim_;
  trace::Size classes_;
  Variable scores_;  // Already multiplied by the class weights.
  Variable weights_;
};

void check_scores(const char* op, const Tensor& input, const Tensor& target, const optional<Tensor>& weight) {
  runtime::check_same_device(op, input, target);
  if (weight && weight->defined()) runtime::check_same_device(op, input, *weight);
  WEFT_CHECK(input.dim() >= 1 && input.is_floating_point(), op,
             ": the input must be floating, with a dim of classes, but it is ", dtype_name(input.dtype()),
             input.sizes());
}

}  // namespace

Tensor native::nll_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                        int64_t ignore_index) {
  check_scores("nll_loss", input, target, weight);
  return ClassScores("nll_loss", input, weight).loss_of_labels(target, reduction, ignore_index, 0);
}

Tensor native::nll_loss_nd(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                           int64_t ignore_index) {
  return weft::nll_loss(input, target, weight, reduction, ignore_index);
}

Tensor native::cross_entropy_loss(const Tensor& input, const Tensor& target, const optional<Tensor>& weight,
                                  int64_t reduction, int64_t ignore_index, double label_smoothing) {
  check_scores("cross_entropy", input, target, weight);
  WEFT_CHECK(label_smoothing >= 0 && label_smoothing <= 1,
             "cross_entropy: label_smoothing must be from 0 to 1, but it is ", label_smoothing);
  const ClassScores scores("cross_entropy", input.log_softmax(input.dim() == 1 ? 0 : 1), weight);
  const bool is_lone_label = input.dim() == 1 && !target.is_floating_point();
  if (is_lone_label || !may_equal(shape_of(target), shape_of(input)))
    return scores.loss_of_labels(target, reduction, ignore_index, label_smoothing);
  WEFT_CHECK(ignore_index < 0, "cross_entropy: ignore_index cannot be used with probabilities");
  return scores.loss_of_probabilities(target, reduction, label_smoothing);
}

Tensor native::nll_loss2d(const Tensor& input, const Tensor& target, const optional<Tensor>& weight, int64_t reduction,
                          int64_t ignore_index) {
  WEFT_CHECK(input.dim() == 4, "nll_loss2d: the input must be [N, C, H, W], but its shape is ", input.sizes());
  return weft::nll_loss_nd(input, target, weight, reduction, ignore_index);
}

}  // namespace weft
