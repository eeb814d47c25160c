// Classification losses: nll_loss and cross_entropy.
#include "autograd/vjp.hpp"
#include "ops/losses.hpp"
#include "ops/native.hpp"
#include "runtime/tensor/value_checks.hpp"

namespace weft {
namespace {

using runtime::along_dim;
using runtime::combine;
using runtime::combine_evenly;
using runtime::may_equal;
using runtime::size_argument;
using runtime::sum_all;

// Log-probabilities, with their classes along one dim, and a weight for each class.
class ClassScores {
 public:
  ClassScores(const char* op, const Tensor& scores, const optional<Tensor>& weight)
      : op_(op),
        dtype_(scores.dtype()),
        dim_(scores.dim() == 1 ? 0 : 1),
        classes_(shape_of(scores)[dim_]),
        scores_(cast(read(scores), runtime::compute_dtype(dtype_))) {
    if (!weight || !weight->defined()) return;
    WEFT_CHECK(weight->dim() == 1 && may_equal(shape_of(*weight)[0], classes_), op, ": there are ", classes_,
               " classes, but the weight has shape ", weight->sizes());
    weights_ = along_dim(cast(runtime::with_size(op, read(*weight).detached(), 0, classes_), scores_.dtype()), dim_,
                         scores_.rank());
    scores_ = scores_ * weights_;
  }

  // The label is matched against each class, rather than used as an index, so the loss and its gradient fuse with the
  // softmax before them.
  Tensor loss_of_labels(const Tensor& target, int64_t reduction, int64_t ignore_index, double smoothing) const {
    const Shape samples = trace::reduced_shape(scores_.shape(), trace::only_dim(dim_), false);
    if (samples.empty() && target.dim() == 1 && may_equal(shape_of(target)[0], 1))
      return loss_of_labels(target.reshape({}), reduction, ignore_index, smoothing);
    WEFT_CHECK(may_equal(shape_of(target), samples), op_, ": an input of shape ",
               IntArrayRef(runtime::resolve(scores_.shape())), " needs a target of shape ",
               IntArrayRef(runtime::resolve(samples)), ", but got ", target.sizes());
    WEFT_CHECK(target.dtype() == kInt64 || target.dtype() == kUInt8, op_, ": the target must be int64, but it is ",
               dtype_name(target.dtype()));
    const Variable checked = runtime::checked_index(op_, target, classes_, /*allows_negative=*/false, ignore_index);
    const Variable labels =
        reshape(runtime::with_shape(op_, checked, samples), trace::with_extent(scores_.shape(), dim_, 1));
    const Variable is_ignored = labels == argument(ignore_index, kInt64);
    const ScalarType narrow = runtime::counting_dtype(classes_);
    const Variable is_label = select(is_ignored, ad::constant(narrow, -1), cast(labels, narrow)) ==
                              along_dim(Variable(trace::iota(narrow, classes_)), dim_, scores_.rank());

    const Variable scores = piecewise_linear_input(scores_);
    // Scores that are in memory have nothing to fuse with, so only those of the labels are read.
    Variable losses =
        is_ready(scores_.value) && is_at_most(1, classes_)
            ? -reshape(zero_where(is_ignored, gather(scores, dim_, zero_where(is_ignored, labels))), samples)
            : -sum_classes(only_where(is_label, scores));
    if (smoothing > 0) {
      const Variable spread = zero_where(reshape(is_ignored, samples), sum_classes(scores_));
      losses = (losses * number(1 - smoothing)) - (spread * share_of(smoothing));
    }
    const auto total_weight = [&] {
      return sum_all(weights_ ? only_where(is_label, weights_) : cast(~is_ignored, scores_.dtype()));
    };
    return wrap(cast(combine(op_, reduction, losses, total_weight), dtype_));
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
  Variable sum_classes(const Variable& values) const {
    return reduce(ScalarOp::add, values, trace::only_dim(dim_), false);
  }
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

}  // namespace weft
